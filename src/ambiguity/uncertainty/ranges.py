"""The values that each column may take: a range, the categories seen, and whether gaps occur.

Each rule is tried on the training rows themselves, a fold at a time against the other folds. One
that would flag too many of them is widened or dropped, since new rows would fare no better.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ambiguity.uncertainty.columns import Column, written
from ambiguity.uncertainty.gaps import breaches, complete_beside
from ambiguity.uncertainty.limits import limits, never
from ambiguity.uncertainty.rates import effective_rows

NEW_LEVELS = 0.006  # the share of clean rows that may be flagged for a category, in all columns
RARE_ROWS = 3  # a category with about so few rows hints at others that have none yet
MOST_NAMED = 3  # columns in one row's reason


@dataclass(frozen=True)
class Ranges:
    lowest: np.ndarray  # (D,) of the training values; NaN where there was none
    highest: np.ndarray
    floor: np.ndarray  # (D,): a value below this, or above the ceiling, is unfamiliar
    ceiling: np.ndarray
    tiny: np.ndarray  # (D,): and so is one nearer to 0 than this, unless it is 0
    complete: np.ndarray  # (D,): whether a gap is unfamiliar
    empty: np.ndarray  # (D,): whether anything but a gap is
    complete_beside: np.ndarray  # (R, 3): columns whose gap is unfamiliar only beside a category
    levels: np.ndarray  # (L, 2): column and index of the categories seen, where others are rare

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        columns: Sequence[Column],
        folds: np.ndarray,
        groups: np.ndarray | None,
    ) -> "Ranges":
        gaps = np.isnan(values)
        numeric = np.array([column.levels is None for column in columns], dtype=bool)
        categorical = np.flatnonzero(~numeric)
        ranged = numeric & ~gaps.all(axis=0)
        worth = np.array([_worth(column, groups) for column in values.T])
        floor = np.full(len(columns), -np.inf)
        ceiling = np.full(len(columns), np.inf)
        tiny = np.zeros(len(columns))
        if ranged.any():
            found = limits(values[:, ranged], folds, worth[ranged])
            floor[ranged], ceiling[ranged], tiny[ranged] = found
        return cls(
            lowest=np.fmin.reduce(values),
            highest=np.fmax.reduce(values),
            floor=floor,
            ceiling=ceiling,
            tiny=tiny,
            complete=never(gaps, folds),
            empty=never(~gaps, folds),
            complete_beside=complete_beside(values, categorical, folds, groups),
            levels=_closed_levels(values, categorical, folds, worth),
        )

    def reasons(self, values: np.ndarray, columns: Sequence[Column]) -> np.ndarray:
        gaps = np.isnan(values)
        odd = (values < self.floor) | (values > self.ceiling)
        odd |= (values != 0) & (np.abs(values) < self.tiny)
        odd |= np.where(gaps, self.complete, self.empty)
        odd[:, self.complete_beside[:, 0]] |= breaches(values, self.complete_beside)
        for index in np.unique(self.levels[:, 0]):
            seen = self.levels[self.levels[:, 0] == index, 1]
            odd[:, index] |= ~gaps[:, index] & ~np.isin(values[:, index], seen)
        reasons = np.full(len(values), "", dtype=object)
        for row in np.flatnonzero(odd.any(axis=1)):
            indices = np.flatnonzero(odd[row])
            named = [self._reason(i, columns, values[row, i]) for i in indices[:MOST_NAMED]]
            if len(indices) > MOST_NAMED:
                named.append(f"And {len(indices) - MOST_NAMED:,} more")
            reasons[row] = ". ".join(named)
        return reasons

    def _reason(self, index: int, columns: Sequence[Column], value: float) -> str:
        column = columns[index]
        if np.isnan(value):
            missing = f"{column.name} is missing; training always had it"
            for gapped, other, level in self.complete_beside:
                if gapped == index:
                    return f"{missing} where {columns[other].name} is {columns[other].level(level)}"
            return missing
        if column.levels is not None:
            return f"{column.name} is {column.level(int(value))}, which training never had"
        stated = f"{column.name} is {written(value)}"
        low = self.lowest[index]
        high = self.highest[index]
        if self.empty[index]:
            return f"{stated}; training never had a value"
        if low == high:
            return f"{stated}; training had only {written(low)}"
        if low < value < high:
            return f"{stated}; training had no value so small, other than 0"
        return f"{stated}; training had {written(low)} to {written(high)}"


def _closed_levels(
    values: np.ndarray, indices: np.ndarray, folds: np.ndarray, worth: np.ndarray
) -> np.ndarray:
    """The categories seen, but not in columns such as a surname, where new ones are ordinary."""
    surprises = np.array([_expected_surprises(values[:, i], folds, worth[i]) for i in indices])
    order = np.argsort(surprises, kind="stable")
    affordable = np.cumsum(surprises[order]) <= NEW_LEVELS
    levels = []
    for index in indices[order[affordable]]:
        seen = np.unique(values[:, index])
        levels += [(index, level) for level in seen[~np.isnan(seen)]]
    return np.array(levels, dtype=np.int64).reshape(-1, 2)


def _expected_surprises(column: np.ndarray, folds: np.ndarray, worth: float) -> float:
    """About what share of new rows would have a new category.

    It is the share whose category no other fold has (Good and Turing's estimate). A little is added
    for what so few independent rows may hide: the more, the rarer the rarest category is.
    """
    present = ~np.isnan(column)
    _, levels = np.unique(column[present], return_inverse=True)
    counts = np.zeros((levels.max(initial=0) + 1, folds.max() + 1), dtype=np.int64)
    np.add.at(counts, (levels, folds[present]), 1)
    in_one_fold = counts[np.count_nonzero(counts, axis=1) == 1].sum() / len(column)
    rarest = worth * counts.sum(axis=1).min() / len(column) if len(counts) > 1 else 0
    hidden = 1 / (1 + (rarest / RARE_ROWS) ** 2)  # up to one row
    return float(in_one_fold + hidden / worth)


def _worth(column: np.ndarray, groups: np.ndarray | None) -> float:
    """How many independent values a column has. A patient's age counts once for all visits."""
    present = ~np.isnan(column)
    if groups is None or not present.any():
        return max(1, present.sum())
    if np.ptp(column[present]) == 0:
        return len(np.unique(groups))
    return effective_rows(column[present], groups[present])
