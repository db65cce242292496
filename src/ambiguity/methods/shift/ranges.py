"""Per-column checks on a new row: a range, the categories seen, and whether values are missing.

Each rule is cross-validated on the training rows. One that would flag too many held-out rows is
widened or dropped, since new rows would fare no better.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from ambiguity.methods.intervals import effective_sample_size
from ambiguity.methods.shift.columns import Column, commonest_levels, format_number

NEW_CATEGORY_RATE = 0.006  # the share of clean rows that may be flagged for any new category
RARE_ROWS = 3  # a category with about so few rows hints at others that have none yet
MOST_NAMED = 3  # columns in one row's reason

FALSE_ALARM_RATE = 0.002  # the share of clean rows that each rule may flag
ROWS_FOR_ONE_ALARM = 150  # from so many rows on, a single alarm does not count against a rule
# A fence lies beyond the training range by so many times the distance from the median to that end.
FENCE_FACTORS = np.array([0.5, 1, 2, 4, 8, 16, 64, 256])
ROWS_FOR_TAILS = 400  # fewer independent rows show less of the tails, so the fences widen
FEWEST_FOR_SIGN = 20  # independent values, that show a column to be positive by more than chance
TINY_RATIOS = (5, 20, 100)  # a number is tiny if it is so many times smaller than any but 0
TINY_RATIO_AROUND_ZERO = 200  # the least such ratio in a column whose range includes 0

# A category must be expected to have so many missing values, for having none to be significant.
FEWEST_EXPECTED = 10
MOST_LEVELS = 20  # of a column, that are tried


@dataclass(frozen=True)
class _Spread:
    """The minimum, median and maximum of each column."""

    low: np.ndarray
    median: np.ndarray
    high: np.ndarray

    def widened(self, factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper fences, `factor` times each side's spread beyond the range.

        A side with no spread, as below a column that is mostly 0, uses the whole range.
        """
        width = self.high - self.low
        below = np.where(self.median > self.low, self.median - self.low, width)
        above = np.where(self.high > self.median, self.high - self.median, width)
        return self.low - factor * below, self.high + factor * above


@dataclass(frozen=True)
class Ranges:
    """The rules for D columns. The names of the fields are those of stored arrays."""

    lowest: np.ndarray  # (D,) of the training values; NaN where there was none
    highest: np.ndarray
    floor: np.ndarray  # (D,): a value below this, or above the ceiling, is unfamiliar
    ceiling: np.ndarray
    tiny: np.ndarray  # (D,): and so is one nearer to 0 than this, unless it is 0
    complete: np.ndarray  # (D,): whether a missing value is unfamiliar
    empty: np.ndarray  # (D,): whether any value that is not missing is unfamiliar
    complete_beside: np.ndarray  # (R, 3): see `_missingness_rules`
    levels: np.ndarray  # (L, 2): column and code of the categories seen, where new ones are rare

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        columns: Sequence[Column],
        folds: np.ndarray,
        groups: np.ndarray | None,
    ) -> "Ranges":
        is_missing = np.isnan(values)
        numeric = np.array([column.levels is None for column in columns], dtype=bool)
        categorical = np.flatnonzero(~numeric)
        has_numbers = numeric & ~is_missing.all(axis=0)
        effective_size = np.array([_effective_size(column, groups) for column in values.T])
        floor = np.full(len(columns), -np.inf)
        ceiling = np.full(len(columns), np.inf)
        tiny = np.zeros(len(columns))
        if has_numbers.any():
            found = _numeric_limits(values[:, has_numbers], folds, effective_size[has_numbers])
            floor[has_numbers], ceiling[has_numbers], tiny[has_numbers] = found
        return cls(
            lowest=np.fmin.reduce(values),
            highest=np.fmax.reduce(values),
            floor=floor,
            ceiling=ceiling,
            tiny=tiny,
            complete=_never_occurs(is_missing, folds),
            empty=_never_occurs(~is_missing, folds),
            complete_beside=_missingness_rules(values, categorical, folds, groups),
            levels=_closed_levels(values, categorical, folds, effective_size),
        )

    def reasons(self, values: np.ndarray, columns: Sequence[Column]) -> np.ndarray:
        """Return (N,) texts that name the rules which each row breaks, and are empty if none."""
        is_missing = np.isnan(values)
        is_flagged = (values < self.floor) | (values > self.ceiling)
        is_flagged |= (values != 0) & (np.abs(values) < self.tiny)
        is_flagged |= np.where(is_missing, self.complete, self.empty)
        is_flagged[:, self.complete_beside[:, 0]] |= _missingness_violations(
            values, self.complete_beside
        )
        for index, seen in self._sorted_levels.items():
            nearest = seen.take(seen.searchsorted(values[:, index]), mode="clip")
            is_flagged[:, index] |= ~is_missing[:, index] & (nearest != values[:, index])
        reasons = np.full(len(values), "", dtype=object)
        for row in np.flatnonzero(is_flagged.any(axis=1)):
            indices = np.flatnonzero(is_flagged[row])
            named = [self._reason(i, columns, values[row, i]) for i in indices[:MOST_NAMED]]
            if len(indices) > MOST_NAMED:
                named.append(f"And {len(indices) - MOST_NAMED:,} more")
            reasons[row] = ". ".join(named)
        return reasons

    @cached_property
    def _sorted_levels(self) -> dict[int, np.ndarray]:
        columns, codes = self.levels.T
        return {index: np.sort(codes[columns == index]) for index in np.unique(columns).tolist()}

    def _reason(self, index: int, columns: Sequence[Column], value: float) -> str:
        column = columns[index]
        if np.isnan(value):
            missing = f"{column.name} is missing; training always had it"
            for incomplete, other, level in self.complete_beside:
                if incomplete == index:
                    return f"{missing} where {columns[other].name} is {columns[other].level(level)}"
            return missing
        if column.levels is not None:
            return f"{column.name} is {column.level(int(value))}, which training never had"
        stated = f"{column.name} is {format_number(value)}"
        low = self.lowest[index]
        high = self.highest[index]
        if self.empty[index]:
            return f"{stated}; training never had a value"
        if low == high:
            return f"{stated}; training had only {format_number(low)}"
        if low < value < high:
            return f"{stated}; training had no value so small, other than 0"
        return f"{stated}; training had {format_number(low)} to {format_number(high)}"


def _closed_levels(
    values: np.ndarray, indices: np.ndarray, folds: np.ndarray, effective_size: np.ndarray
) -> np.ndarray:
    """Return (L, 2) columns and codes of the categories seen, where new categories are rare.

    That leaves out columns such as a surname, in which new categories are ordinary.
    """
    unseen_rates = np.array(
        [_unseen_category_rate(values[:, i], folds, effective_size[i]) for i in indices]
    )
    order = np.argsort(unseen_rates, kind="stable")
    affordable = np.cumsum(unseen_rates[order]) <= NEW_CATEGORY_RATE
    levels = []
    for index in indices[order[affordable]]:
        seen = np.unique(values[:, index])
        levels += [(index, level) for level in seen[~np.isnan(seen)]]
    return np.array(levels, dtype=np.int64).reshape(-1, 2)


def _unseen_category_rate(column: np.ndarray, folds: np.ndarray, effective_size: float) -> float:
    """Return the estimated share of new rows that would have a category not seen in training.

    It is the share of rows whose category no other fold has (the Good–Turing estimate). A
    pseudo-count is added for what a small sample may hide, and is larger the rarer the rarest
    category is.
    """
    present = ~np.isnan(column)
    _, levels = np.unique(column[present], return_inverse=True)
    counts = np.zeros((levels.max(initial=0) + 1, folds.max() + 1), dtype=np.int64)
    np.add.at(counts, (levels, folds[present]), 1)
    in_one_fold = counts[np.count_nonzero(counts, axis=1) == 1].sum() / len(column)
    rarest = effective_size * counts.sum(axis=1).min() / len(column) if len(counts) > 1 else 0
    pseudo_count = 1 / (1 + (rarest / RARE_ROWS) ** 2)  # up to one row
    return float(in_one_fold + pseudo_count / effective_size)


def _effective_size(column: np.ndarray, groups: np.ndarray | None) -> float:
    """Return a column's effective sample size. A patient's age counts once for all visits."""
    present = ~np.isnan(column)
    if groups is None or not present.any():
        return max(1, present.sum())
    if np.ptp(column[present]) == 0:
        return len(np.unique(groups))
    return effective_sample_size(column[present], groups[present])


def _numeric_limits(
    values: np.ndarray, folds: np.ndarray, effective_size: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the floor, the ceiling and the least magnitude (D,) of columns of numbers.

    The floor and ceiling are the wider of the cross-validated fences and a prediction interval.
    `effective_size` (D,) is each column's effective sample size.
    """
    floor, ceiling = _fences(values, folds, effective_size)
    expected_low, expected_high = _prediction_interval(values, effective_size)
    floor = np.minimum(floor, expected_low)
    ceiling = np.maximum(ceiling, expected_high)

    has_enough_values = effective_size >= FEWEST_FOR_SIGN
    tiny = np.where(has_enough_values, _min_magnitude(values, folds), 0)
    # Where the range includes 0, a small value lies within it, unless it is extremely small.
    smallest = np.nan_to_num(np.fmin.reduce(_nonzero_magnitudes(values)))
    spans_zero = (np.fmin.reduce(values) <= 0) & (np.fmax.reduce(values) >= 0)
    tiny = np.where(spans_zero, np.minimum(tiny, smallest / TINY_RATIO_AROUND_ZERO), tiny)

    # In an amount that was never negative, or never 0, such a value is likely a code for "missing".
    is_non_negative = has_enough_values & _never_occurs(values < 0, folds)
    floor = np.where(is_non_negative, np.maximum(floor, 0), floor)
    if len(values) >= ROWS_FOR_ONE_ALARM:
        is_positive = has_enough_values & _never_occurs(values <= 0, folds)
        floor = np.where(is_positive, np.maximum(floor, tiny), floor)
    return floor, ceiling, tiny


def _nonzero_magnitudes(values: np.ndarray) -> np.ndarray:
    return np.where(values == 0, np.nan, np.abs(values))


def _never_occurs(occurs: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return (D,) flags of the columns in which the event `occurs` (N, D) in no row.

    An event that only one fold has in a column would have been a false alarm when that fold was
    held out. If those are too frequent, no column is flagged.
    """
    in_fold = np.array([occurs[folds == fold].any(axis=0) for fold in np.unique(folds)])
    fold_counts = in_fold.sum(axis=0)
    return (fold_counts == 0) & _is_within_false_alarm_rate(occurs[:, fold_counts == 1])


def _is_within_false_alarm_rate(alarms: np.ndarray) -> bool:
    """Return whether few enough rows of `alarms` (N, D) have an alarm in any column."""
    allowed = FALSE_ALARM_RATE * len(alarms)
    if len(alarms) >= ROWS_FOR_ONE_ALARM:
        allowed = max(1, allowed)
    return bool(alarms.any(axis=1).sum() <= allowed)


def _fences(
    values: np.ndarray, folds: np.ndarray, effective_size: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the narrowest lower and upper fences (D,) with few false alarms out of fold.

    A constant column gets none, unless there is enough evidence that it stays constant.
    """
    whole = _Spread(np.fmin.reduce(values), np.nanmedian(values, axis=0), np.fmax.reduce(values))
    low = _out_of_fold_minimum(values, folds)
    high = -_out_of_fold_minimum(-values, folds)
    others = _Spread(low, np.clip(whole.median, low, high), high)  # (folds, D)
    constant = (low == high)[folds]
    inflation = np.maximum(1, np.sqrt(ROWS_FOR_TAILS / effective_size))
    for factor in FENCE_FACTORS[:, None] * inflation:
        floors, ceilings = others.widened(factor)
        outside = (values < floors[folds]) | (values > ceilings[folds])
        if _is_within_false_alarm_rate(outside & ~constant):
            break
    floor, ceiling = whole.widened(factor)
    stays_constant = (effective_size >= ROWS_FOR_ONE_ALARM) & _is_within_false_alarm_rate(
        outside & constant
    )
    unchecked = (whole.low == whole.high) & ~stays_constant
    return np.where(unchecked, -np.inf, floor), np.where(unchecked, np.inf, ceiling)


def _min_magnitude(values: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return the magnitude (D,) below which a value other than 0 is flagged; 0 for no such rule."""
    magnitudes = _nonzero_magnitudes(values)
    out_of_fold = _out_of_fold_minimum(magnitudes, folds)[folds]
    inflation = max(1, ROWS_FOR_TAILS / len(values))
    for ratio in TINY_RATIOS:
        if _is_within_false_alarm_rate(magnitudes < out_of_fold / (inflation * ratio)):
            return np.nan_to_num(np.fmin.reduce(magnitudes)) / (inflation * ratio)
    return np.zeros(values.shape[1])


def _out_of_fold_minimum(values: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return the minimum (folds, D) over all other folds, or NaN where they have no value."""
    count = folds.max() + 1
    least = np.array([np.fmin.reduce(values[folds == fold]) for fold in range(count)])
    return np.array([np.fmin.reduce(np.delete(least, fold, axis=0)) for fold in range(count)])


def _prediction_interval(
    values: np.ndarray, effective_size: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return Student's prediction interval (D,) for a new value, with Bonferroni's correction.

    It is wide where few rows, or few groups, show a column's range.
    """
    tail = FALSE_ALARM_RATE / (2 * values.shape[1])
    factor = -stdtrit(np.maximum(effective_size - 1, 1), tail) * np.sqrt(1 + 1 / effective_size)
    mean = np.nanmean(values, axis=0)
    width = factor * np.nanstd(values, axis=0)
    return mean - width, mean + width


def _missingness_rules(
    values: np.ndarray, categorical: np.ndarray, folds: np.ndarray, groups: np.ndarray | None
) -> np.ndarray:
    """Return (R, 3) rules of the form "this column is never missing in that category".

    A rule has the column's index, and the column index and code of the commonest such category.
    `categorical` are the indices of the columns of categories.
    """
    incomplete = np.flatnonzero(np.isnan(values).any(axis=0))
    is_missing = np.isnan(values[:, incomplete])
    effective_missing = np.array(
        [
            missing.mean() * effective_sample_size(missing.astype(float), groups)
            for missing in is_missing.T
        ]
    )
    rules = np.zeros((len(incomplete), 3), dtype=np.int64)
    best_share = np.zeros(len(incomplete))
    for other in categorical:
        for level in commonest_levels(values[:, other], MOST_LEVELS):
            members = values[:, other] == level
            share = members.mean()
            has_power = (share * effective_missing >= FEWEST_EXPECTED) & (incomplete != other)
            # A rule with one exception stays for now, so that it counts as a false alarm below.
            better = has_power & (is_missing[members].sum(axis=0) <= 1) & (share > best_share)
            rules[better, 1:] = (other, level)
            best_share[better] = share
    rules[:, 0] = incomplete
    rules = rules[best_share > 0]
    return rules[_never_occurs(_missingness_violations(values, rules), folds)]


def _missingness_violations(values: np.ndarray, rules: np.ndarray) -> np.ndarray:
    """Return (N, R) flags of the rows with a missing value that one of the `rules` forbids."""
    columns, others, levels = rules.T
    return np.isnan(values[:, columns]) & (values[:, others] == levels)
