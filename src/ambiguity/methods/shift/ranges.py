"""The values that each column may take: a range, the categories seen, and whether gaps occur.

Each rule is tried on the training rows themselves, a fold at a time against the other folds. One
that would flag too many of them is widened or dropped, since new rows would fare no better.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from ambiguity.methods.intervals import effective_sample_size
from ambiguity.methods.shift.columns import Column, commonest_levels, written

NEW_LEVELS = 0.006  # the share of clean rows that may be flagged for a category, in all columns
RARE_ROWS = 3  # a category with about so few rows hints at others that have none yet
MOST_NAMED = 3  # columns in one row's reason

FALSE_ALARMS = 0.002  # the share of clean rows that each rule may flag
ROWS_FOR_ONE_ALARM = 150  # from so many rows on, a single alarm does not count against a rule
# A limit lies beyond the training range by so many times the way from the median to that end.
REACHES = np.array([0.5, 1, 2, 4, 8, 16, 64, 256])
SETTLED_ROWS = 400  # fewer independent rows show less of a column's tails, and the reach grows
FEWEST_FOR_SIGN = 20  # independent values, that show a column to be positive by more than chance
ABSURD = 200  # times smaller than any value but 0
SMALLER = (5, 20, 100)  # a number is tiny if it is so many times smaller than any but 0

# The gaps that a category's rows would have by chance, for having none to mean something.
FEWEST_EXPECTED = 10
MOST_LEVELS = 20  # of a column, that are tried


@dataclass(frozen=True)
class _Span:
    """Where some rows' values lie, in each column."""

    low: np.ndarray
    middle: np.ndarray
    high: np.ndarray

    def widened(self, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A side with no spread, as below a column that is mostly 0, takes the whole width."""
        width = self.high - self.low
        below = np.where(self.middle > self.low, self.middle - self.low, width)
        above = np.where(self.high > self.middle, self.high - self.middle, width)
        return self.low - reach * below, self.high + reach * above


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
            complete_beside=_gap_rules(values, categorical, folds, groups),
            levels=_closed_levels(values, categorical, folds, worth),
        )

    def reasons(self, values: np.ndarray, columns: Sequence[Column]) -> np.ndarray:
        gaps = np.isnan(values)
        odd = (values < self.floor) | (values > self.ceiling)
        odd |= (values != 0) & (np.abs(values) < self.tiny)
        odd |= np.where(gaps, self.complete, self.empty)
        odd[:, self.complete_beside[:, 0]] |= _gap_breaches(values, self.complete_beside)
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
    return effective_sample_size(column[present], groups[present])


def limits(
    values: np.ndarray, folds: np.ndarray, worth: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The floor, the ceiling and the least magnitude of columns that each have some numbers.

    `worth` (D,) is how many independent values each has.
    """
    floor, ceiling = _widened_range(values, folds, worth)
    expected_low, expected_high = _prediction_interval(values, worth)
    floor = np.minimum(floor, expected_low)
    ceiling = np.maximum(ceiling, expected_high)

    # An amount that was never negative, or never 0, shows a code for "missing" by its sign.
    shown = worth >= FEWEST_FOR_SIGN
    tiny = np.where(shown, _tiny(values, folds), 0)
    # Where 0 itself is usual, a small value is within the range, unless it is absurdly small.
    smallest = np.nan_to_num(np.fmin.reduce(np.where(values == 0, np.nan, np.abs(values))))
    is_between = (np.fmin.reduce(values) <= 0) & (np.fmax.reduce(values) >= 0)
    tiny = np.where(is_between, np.minimum(tiny, smallest / ABSURD), tiny)
    floor = np.where(shown & never(values < 0, folds), np.maximum(floor, 0), floor)
    if len(values) >= ROWS_FOR_ONE_ALARM:
        floor = np.where(shown & never(values <= 0, folds), np.maximum(floor, tiny), floor)
    return floor, ceiling, tiny


def never(happens: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """The columns in which a thing never `happens`; none if it often turns up in a new column."""
    in_fold = np.array([happens[folds == fold].any(axis=0) for fold in np.unique(folds)])
    folds_with_it = in_fold.sum(axis=0)
    return (folds_with_it == 0) & _rare(happens[:, folds_with_it == 1])


def _rare(alarms: np.ndarray) -> bool:
    """Whether few enough rows of (N, D) raise an alarm in any column."""
    allowed = FALSE_ALARMS * len(alarms)
    if len(alarms) >= ROWS_FOR_ONE_ALARM:
        allowed = max(1, allowed)
    return bool(alarms.any(axis=1).sum() <= allowed)


def _widened_range(
    values: np.ndarray, folds: np.ndarray, worth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    whole = _Span(np.fmin.reduce(values), np.nanmedian(values, axis=0), np.fmax.reduce(values))
    low = _least_of_other_folds(values, folds)
    high = -_least_of_other_folds(-values, folds)
    others = _Span(low, np.clip(whole.middle, low, high), high)  # (folds, D)
    constant = (low == high)[folds]
    caution = np.maximum(1, np.sqrt(SETTLED_ROWS / worth))
    for reach in REACHES[:, None] * caution:
        floors, ceilings = others.widened(reach)
        outside = (values < floors[folds]) | (values > ceilings[folds])
        if _rare(outside & ~constant):
            break
    floor, ceiling = whole.widened(reach)
    stays_constant = (worth >= ROWS_FOR_ONE_ALARM) & _rare(outside & constant)
    unchecked = (whole.low == whole.high) & ~stays_constant
    return np.where(unchecked, -np.inf, floor), np.where(unchecked, np.inf, ceiling)


def _tiny(values: np.ndarray, folds: np.ndarray) -> np.ndarray:
    magnitudes = np.where(values == 0, np.nan, np.abs(values))
    of_others = _least_of_other_folds(magnitudes, folds)[folds]
    caution = max(1, SETTLED_ROWS / len(values))
    for smaller in SMALLER:
        if _rare(magnitudes < of_others / (caution * smaller)):
            return np.nan_to_num(np.fmin.reduce(magnitudes)) / (caution * smaller)
    return np.zeros(values.shape[1])


def _least_of_other_folds(values: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """(folds, D), NaN where the other folds have no value."""
    count = folds.max() + 1
    least = np.array([np.fmin.reduce(values[folds == fold]) for fold in range(count)])
    return np.array([np.fmin.reduce(np.delete(least, fold, axis=0)) for fold in range(count)])


def _prediction_interval(values: np.ndarray, worth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Student's, which is wide where few rows, or few groups, show a column's range."""
    tail = FALSE_ALARMS / (2 * values.shape[1])
    factor = -stdtrit(np.maximum(worth - 1, 1), tail) * np.sqrt(1 + 1 / worth)
    mean = np.nanmean(values, axis=0)
    width = factor * np.nanstd(values, axis=0)
    return mean - width, mean + width


def _gap_rules(
    values: np.ndarray, categorical: np.ndarray, folds: np.ndarray, groups: np.ndarray | None
) -> np.ndarray:
    """(R, 3): a column, and the column and index of the commonest category in which it is complete.

    `categorical` are the indices of the columns of categories.
    """
    gapped = np.flatnonzero(np.isnan(values).any(axis=0))
    gaps = np.isnan(values[:, gapped])
    independent_gaps = np.array(
        [gap.mean() * effective_sample_size(gap.astype(float), groups) for gap in gaps.T]
    )
    rules = np.zeros((len(gapped), 3), dtype=np.int64)
    best_share = np.zeros(len(gapped))
    for other in categorical:
        for level in commonest_levels(values[:, other], MOST_LEVELS):
            members = values[:, other] == level
            share = members.mean()
            telling = (share * independent_gaps >= FEWEST_EXPECTED) & (gapped != other)
            # A rule with one exception is kept for now, to show `never` how often such rules fail.
            better = telling & (gaps[members].sum(axis=0) <= 1) & (share > best_share)
            rules[better, 1:] = (other, level)
            best_share[better] = share
    rules[:, 0] = gapped
    rules = rules[best_share > 0]
    return rules[never(_gap_breaches(values, rules), folds)]


def _gap_breaches(values: np.ndarray, rules: np.ndarray) -> np.ndarray:
    """(N, R): where a row has a gap that a rule of `complete_beside` rules out."""
    columns, others, levels = rules.T
    return np.isnan(values[:, columns]) & (values[:, others] == levels)
