"""The values that each column may take: a range, the categories seen, and whether gaps occur.

Each rule is tried on the training rows themselves, a fold at a time against the other folds. One
that would flag too many of them is widened or dropped, since new rows would fare no better.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from ambiguity.uncertainty.columns import Column, written
from ambiguity.uncertainty.rates import effective_rows

FALSE_ALARMS = 0.002  # the share of clean rows that each rule may flag
NEW_LEVELS = 0.005  # and the share that may be flagged for their category, in all columns together
ROWS_FOR_ONE_ALARM = 100  # from so many rows on, a single alarm does not count against a rule
UNSEEN_ROWS = 0.5  # are expected to break a column's constancy, in as many rows again
# A limit lies beyond the training range by so many times the way from the median to that end.
REACHES = (0.5, 1, 2, 4, 8, 16, 64, 256)
SETTLED_ROWS = 400  # fewer show less of a column's tails, and the reach grows
MOST_NAMED = 3  # columns in one row's reason


@dataclass(frozen=True)
class Ranges:
    lowest: np.ndarray  # (D,) of the training values; NaN where there was none
    highest: np.ndarray
    floor: np.ndarray  # (D,): a value below this, or above the ceiling, is unfamiliar
    ceiling: np.ndarray
    complete: np.ndarray  # (D,): whether a gap is unfamiliar
    empty: np.ndarray  # (D,): whether anything but a gap is
    levels: np.ndarray  # (L, 2): column and index of the categories seen, where others are rare

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        columns: Sequence[Column],
        folds: np.ndarray,
        groups: np.ndarray | None,
    ) -> "Ranges":
        allowed = FALSE_ALARMS * len(values)
        if len(values) >= ROWS_FOR_ONE_ALARM:
            allowed = max(1, allowed)
        numeric = np.array([column.levels is None for column in columns], dtype=bool)
        floor = np.full(len(columns), -np.inf)
        ceiling = np.full(len(columns), np.inf)
        gaps = np.isnan(values)
        ranged = numeric & ~gaps.all(axis=0)
        if ranged.any():
            floor[ranged], ceiling[ranged] = _limits(values[:, ranged], folds, groups, allowed)
        return cls(
            lowest=np.fmin.reduce(values),
            highest=np.fmax.reduce(values),
            floor=floor,
            ceiling=ceiling,
            complete=_never(gaps, folds, allowed),
            empty=_never(~gaps, folds, allowed),
            levels=_closed_levels(values, np.flatnonzero(~numeric), folds),
        )

    def reasons(self, values: np.ndarray, columns: Sequence[Column]) -> np.ndarray:
        gaps = np.isnan(values)
        odd = (values < self.floor) | (values > self.ceiling)
        odd |= np.where(gaps, self.complete, self.empty)
        for index in np.unique(self.levels[:, 0]):
            seen = self.levels[self.levels[:, 0] == index, 1]
            odd[:, index] |= ~gaps[:, index] & ~np.isin(values[:, index], seen)
        reasons = np.full(len(values), "", dtype=object)
        for row in np.flatnonzero(odd.any(axis=1)):
            indices = np.flatnonzero(odd[row])
            named = [self._reason(i, columns[i], values[row, i]) for i in indices[:MOST_NAMED]]
            if len(indices) > MOST_NAMED:
                named.append(f"And {len(indices) - MOST_NAMED:,} more")
            reasons[row] = ". ".join(named)
        return reasons

    def _reason(self, index: int, column: Column, value: float) -> str:
        if np.isnan(value):
            return f"{column.name} is missing; training always had it"
        if column.levels is not None:
            return f"{column.name} is {column.level(int(value))}, which training never had"
        if self.empty[index]:
            return f"{column.name} is {written(value)}; training never had a value"
        low, high = written(self.lowest[index]), written(self.highest[index])
        known = f"only {low}" if low == high else f"{low} to {high}"
        return f"{column.name} is {written(value)}; training had {known}"


@dataclass(frozen=True)
class _Span:
    """Where some rows' values lie, in each column."""

    low: np.ndarray
    middle: np.ndarray
    high: np.ndarray

    def widened(self, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """A side with no spread, as below a column that is mostly 0, borrows the other side's."""
        below = np.where(self.middle > self.low, self.middle - self.low, self.high - self.low)
        above = np.where(self.high > self.middle, self.high - self.middle, self.high - self.low)
        return self.low - reach * below, self.high + reach * above

    def ratio_floor(self, reach: float) -> np.ndarray:
        """The floor on a logarithmic scale, which sees a far too small or a negative amount."""
        ratio = np.divide(self.low, self.middle, out=np.zeros_like(self.low), where=self.low > 0)
        ratio[ratio == 1] = 0  # no spread to go by
        return np.where(self.low >= 0, self.low * ratio ** (2 * reach), -np.inf)


def _limits(
    values: np.ndarray, folds: np.ndarray, groups: np.ndarray | None, allowed: float
) -> tuple[np.ndarray, np.ndarray]:
    """The floor and ceiling of columns of numbers, each of which has some."""
    whole = _Span(np.fmin.reduce(values), np.nanmedian(values, axis=0), np.fmax.reduce(values))
    trials = _trials(values, folds, whole.middle)
    for reach in np.array(REACHES) * max(1, np.sqrt(SETTLED_ROWS / len(values))):
        if sum(_outside(held, span, reach, varied=True) for held, span in trials) <= allowed:
            break
    floor, ceiling = whole.widened(reach)
    worth = np.array([_worth(column, groups) for column in values.T])
    expected_low, expected_high = _normal_limits(values, worth)
    floor = np.minimum(floor, expected_low)
    ceiling = np.maximum(ceiling, expected_high)

    too_small = sum((held < span.ratio_floor(reach)).any(axis=1).sum() for held, span in trials)
    if too_small <= allowed:
        ratio_floor = whole.ratio_floor(reach)
        positive = whole.low > 0
        log_low, _ = _normal_limits(np.log(values[:, positive]), worth[positive])
        ratio_floor[positive] = np.minimum(ratio_floor[positive], np.exp(log_low))
        floor = np.maximum(floor, ratio_floor)

    constant = whole.low == whole.high
    surprises = sum(_outside(held, span, reach, varied=False) for held, span in trials)
    if max(surprises, UNSEEN_ROWS) > allowed:
        floor[constant] = -np.inf
        ceiling[constant] = np.inf
    return floor, ceiling


def _trials(
    values: np.ndarray, folds: np.ndarray, middle: np.ndarray
) -> list[tuple[np.ndarray, _Span]]:
    """Each fold's values, with the span of the other folds'."""
    parts = [values[folds == fold] for fold in np.unique(folds)]
    lows = np.array([np.fmin.reduce(part) for part in parts])
    highs = np.array([np.fmax.reduce(part) for part in parts])
    trials = []
    for fold, part in enumerate(parts):
        low = np.fmin.reduce(np.delete(lows, fold, axis=0))
        high = np.fmax.reduce(np.delete(highs, fold, axis=0))
        trials.append((part, _Span(low, np.clip(middle, low, high), high)))
    return trials


def _outside(held: np.ndarray, span: _Span, reach: float, *, varied: bool) -> int:
    """How many rows leave the widened span, in the columns that `varied` or in the constant."""
    floor, ceiling = span.widened(reach)
    outside = (held < floor) | (held > ceiling)
    return int((outside & ((span.low < span.high) == varied)).any(axis=1).sum())


def _worth(column: np.ndarray, groups: np.ndarray | None) -> float:
    present = ~np.isnan(column)
    return effective_rows(column[present], None if groups is None else groups[present])


def _normal_limits(values: np.ndarray, worth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Student's prediction interval: wide where few rows, or few groups, show a column's range."""
    tail = FALSE_ALARMS / (2 * max(1, values.shape[1]))
    factor = -stdtrit(np.maximum(worth - 1, 1), tail) * np.sqrt(1 + 1 / worth)
    mean = np.nanmean(values, axis=0)
    width = factor * np.nanstd(values, axis=0)
    return mean - width, mean + width


def _never(happens: np.ndarray, folds: np.ndarray, allowed: float) -> np.ndarray:
    """The columns in which a thing never `happens`; none if it often turns up in a new column."""
    in_fold = np.array([happens[folds == fold].any(axis=0) for fold in np.unique(folds)])
    surprises = happens[:, in_fold.sum(axis=0) == 1].any(axis=1).sum()
    return ~in_fold.any(axis=0) & (surprises <= allowed)


def _closed_levels(values: np.ndarray, indices: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """The categories seen, but not in columns such as a surname, where new ones are ordinary."""
    surprises = np.array([_expected_surprises(values[:, index], folds) for index in indices])
    order = np.argsort(surprises, kind="stable")
    affordable = np.cumsum(surprises[order]) <= NEW_LEVELS * len(values)
    levels = []
    for index in indices[order[affordable]]:
        seen = np.unique(values[:, index])
        levels += [(index, level) for level in seen[~np.isnan(seen)]]
    return np.array(levels, dtype=np.int64).reshape(-1, 2)


def _expected_surprises(column: np.ndarray, folds: np.ndarray) -> float:
    """About how many of as many new rows would have a new category.

    These are the rows whose category no other fold has (Good and Turing's estimate), and a little
    more where a category has only two rows or is the only one.
    """
    present = ~np.isnan(column)
    _, levels = np.unique(column[present], return_inverse=True)
    counts = np.zeros((levels.max(initial=0) + 1, folds.max() + 1), dtype=np.int64)
    np.add.at(counts, (levels, folds[present]), 1)
    in_one_fold = counts[np.count_nonzero(counts, axis=1) == 1].sum()
    hints = np.count_nonzero(counts.sum(axis=1) == 2) + (len(counts) == 1)
    return float(in_one_fold + UNSEEN_ROWS * hints)
