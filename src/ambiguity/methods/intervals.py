"""Confidence intervals for rows that may come in groups, all from one cluster-robust variance.

An estimate's *influence* values (N,) say how far each row moves it, and sum to 0. Those of a mean
are the rows' deviations from it, divided by N. The variance is the leave-one-group-out jackknife of
those values. An unbounded estimate then gets Student's interval. One between 0 and 1 gets Clopper
and Pearson's at the effective sample size (Korn and Graubard 1998), which stays within those ends.

`groups` are (N,) codes of the independent units. With None, each row is one.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit  # scipy.stats takes half a second to import

LEVEL = 0.95
TAIL = (1 - LEVEL) / 2
# By chance alone, an AUROC varies as a proportion of three times its smaller side does. A higher
# effective sample size than that means only that the few cases of that side happened to agree.
MOST_AUROC_SIZE_PER_CASE = 3


class Estimate(NamedTuple):
    """A value with its 95% confidence interval."""

    value: float
    low: float
    high: float


UNKNOWN = Estimate(np.nan, np.nan, np.nan)


def cluster_variance(influence: np.ndarray, groups: np.ndarray | None) -> float:
    """The variance of an estimate, which is never less than independent rows would give it.

    It is NaN for a single group, which shows nothing of how groups differ.
    """
    codes = _codes(groups, len(influence))
    shares = np.bincount(codes) / len(codes)
    if len(shares) < 2:
        return np.nan
    without_each_group = np.bincount(codes, influence) / (1 - shares)
    jackknife = (len(shares) - 1) * np.mean(without_each_group**2)
    return float(max(jackknife, influence @ influence))


def margin_of_error(
    influence: np.ndarray, groups: np.ndarray | None, level: float = LEVEL
) -> float:
    """Half the width of Student's confidence interval. It is NaN for a single group."""
    degrees_of_freedom = _count(groups, len(influence)) - 1
    quantile = stdtrit(degrees_of_freedom, (1 + level) / 2)
    return float(quantile * np.sqrt(cluster_variance(influence, groups)))


def effective_sample_size(values: np.ndarray, groups: np.ndarray | None) -> float:
    """How many independent values would give a mean of the same variance as these.

    It lies between the number of groups and the number of values.
    """
    units = _count(groups, len(values))
    if groups is None or units < 2 or np.ptp(values) == 0:
        return len(values)
    influence = (values - values.mean()) / len(values)
    size = np.var(values) / cluster_variance(influence, groups)
    return float(np.clip(size, units, len(values)))


def proportion(flags: np.ndarray, groups: np.ndarray | None = None) -> Estimate:
    """The share of the rows that are flagged. One group gives the interval from 0 to 1."""
    if not len(flags):
        return UNKNOWN
    share = float(np.mean(flags))
    units = _count(groups, len(flags))
    if units == 1 < len(flags):
        return Estimate(share, 0.0, 1.0)
    if units == len(flags) or share in (0, 1):  # then nothing shows how alike a group's rows are
        return _clopper_pearson(share, units)
    size = effective_sample_size(flags.astype(float), groups)
    return _clopper_pearson(share, size * few_units_factor(units) / few_units_factor(len(flags)))


def bounded_estimate(
    value: float,
    influence: np.ndarray,
    groups: np.ndarray | None,
    *,
    units: int | None = None,
    most_size: float = np.inf,
) -> Estimate:
    """Any estimate between 0 and 1, with the interval of a proportion that varies as much.

    `units` are the independent cases or groups that show its variance, by default all.
    """
    units = units or _count(groups, len(influence))
    if units < 2 or value in (0, 1) or not influence.any():
        return _clopper_pearson(value, units)
    size = value * (1 - value) / cluster_variance(influence, groups) * few_units_factor(units)
    return _clopper_pearson(value, min(size, most_size))


def auroc(
    scores: np.ndarray, is_positive: np.ndarray, groups: np.ndarray | None = None
) -> Estimate:
    """The chance that a positive case scores above a negative one, where a tie counts half.

    The influence values are those of DeLong and others (1988).
    """
    positives, negatives = scores[is_positive], scores[~is_positive]
    if not len(positives) or not len(negatives):
        return UNKNOWN
    placements = np.empty(len(scores))  # the share of a case's pairs that are in the right order
    placements[is_positive] = _share_below(positives, negatives)
    placements[~is_positive] = 1 - _share_below(negatives, positives)
    value = float(placements[is_positive].mean())
    influence = (placements - value) / np.where(is_positive, len(positives), len(negatives))
    codes = _codes(groups, len(scores))
    units = min(len(np.unique(codes[side])) for side in (is_positive, ~is_positive))
    most_size = MOST_AUROC_SIZE_PER_CASE * min(len(positives), len(negatives))
    return bounded_estimate(value, influence, groups, units=units, most_size=most_size)


def sensitivity_at(
    specificity: float,
    scores: np.ndarray,
    is_positive: np.ndarray,
    groups: np.ndarray | None = None,
) -> Estimate:
    """The share of the positive cases above the lowest threshold that has this specificity.

    The threshold is itself an estimate. So the interval joins that of the share with the shares
    at the ends of the specificity's interval, by Newcombe's (1998) square-and-add method.
    """
    positives, negatives = scores[is_positive], scores[~is_positive]
    if not len(positives) or not len(negatives):
        return UNKNOWN

    def is_found(at: float) -> np.ndarray:
        return positives > np.quantile(negatives, at, method="inverted_cdf")

    value, low, high = proportion(
        is_found(specificity), None if groups is None else groups[is_positive]
    )
    is_cleared = negatives <= np.quantile(negatives, specificity, method="inverted_cdf")
    size = effective_sample_size(
        is_cleared.astype(float), None if groups is None else groups[~is_positive]
    )
    _, lenient, strict = _clopper_pearson(specificity, size)
    below = np.hypot(value - low, value - is_found(strict).mean())
    above = np.hypot(high - value, is_found(lenient).mean() - value)
    return Estimate(value, float(max(0, value - below)), float(min(1, value + above)))


def mean_with_margin(
    values: np.ndarray, groups: np.ndarray | None, classes: np.ndarray | None = None
) -> tuple[float, float]:
    """A mean and its margin of error. With `classes`, it is the mean of the classes' own means."""
    codes = np.zeros(len(values), int) if classes is None else _codes(classes, len(values))
    means = np.bincount(codes, values) / np.bincount(codes)
    influence = _balancing_weights(codes) * (values - means[codes])
    return float(means.mean()), margin_of_error(influence, groups)


def accuracy_difference(
    is_right: np.ndarray,
    is_other_right: np.ndarray,
    groups: np.ndarray | None,
    classes: np.ndarray | None = None,
) -> tuple[float, float]:
    """One model's accuracy less another's on the same rows, and the margin of error of that.

    With `classes`, it is the difference in balanced accuracy.
    """
    difference, margin = mean_with_margin(is_right.astype(float) - is_other_right, groups, classes)
    size = len(is_right)
    if classes is not None:  # Kish's effective sample size
        size = 1 / np.square(_balancing_weights(_codes(classes, size))).sum()
    # Two models that agree on every one of a few rows may still differ on others.
    return difference, float(np.hypot(margin, wilson_upper_bound(size)))


def wilson_upper_bound(size: float) -> float:
    """The upper end of Wilson's interval for a proportion, when none of `size` rows is flagged."""
    squared = ndtri(TAIL) ** 2
    return squared / (size + squared)


def few_units_factor(units: np.ndarray | int) -> np.ndarray:
    """By which an effective sample size shrinks, as its variance is estimated from so few units."""
    return (ndtri(TAIL) / stdtrit(units - 1, TAIL)) ** 2


def _clopper_pearson(share: float, size: float) -> Estimate:
    """The counts need not be whole."""
    flagged = size * share
    others = size - flagged
    low = betaincinv(flagged, others + 1, TAIL) if flagged > 0 else 0
    high = betaincinv(flagged + 1, others, 1 - TAIL) if others > 0 else 1
    return Estimate(share, float(low), float(high))


def _share_below(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """For each value, the share of `among` that is lower. A tie counts half."""
    among = np.sort(among)
    ranks = np.searchsorted(among, values) + np.searchsorted(among, values, side="right")
    return ranks / (2 * len(among))


def _codes(groups: np.ndarray | None, rows: int) -> np.ndarray:
    """Codes from 0, without gaps."""
    return np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]


def _count(groups: np.ndarray | None, rows: int) -> int:
    return rows if groups is None else len(np.unique(groups))


def _balancing_weights(codes: np.ndarray) -> np.ndarray:
    """Weights of the rows that sum to 1, with an equal part for each class."""
    sizes = np.bincount(codes)
    return 1 / (len(sizes) * sizes[codes])
