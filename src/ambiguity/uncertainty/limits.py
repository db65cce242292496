"""How far beyond the training values a number may lie, and how near to 0, and still be familiar."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

FALSE_ALARMS = 0.002  # the share of clean rows that each rule may flag
ROWS_FOR_ONE_ALARM = 150  # from so many rows on, a single alarm does not count against a rule
# A limit lies beyond the training range by so many times the way from the median to that end.
REACHES = np.array([0.5, 1, 2, 4, 8, 16, 64, 256])
SETTLED_ROWS = 400  # fewer independent rows show less of a column's tails, and the reach grows
FEWEST_FOR_SIGN = 20  # independent values, that show a column to be positive by more than chance
SMALLER = (5, 20, 100)  # a number is tiny if it is so many times smaller than any but 0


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
