"""How far chance can move a mean over rows, such as the lead of one model over another."""

import numpy as np
from scipy.special import ndtri, stdtrit  # scipy.stats takes half a second to import

LEVEL = 0.95  # of the intervals


def margin(influence: np.ndarray, groups: np.ndarray, level: float) -> float:
    """Half the width of a confidence interval, with groups as the independent units."""
    totals = np.bincount(groups, weights=influence)
    count = len(totals)
    variance = max(totals @ totals * count / (count - 1), influence @ influence)
    quantile_of_t = stdtrit(count - 1, (1 + level) / 2)
    return float(quantile_of_t * np.sqrt(variance))


def unseen_share(rows: float) -> float:
    """The share of rows that can hide behind none seen in this many, by Wilson's interval."""
    squared = ndtri((1 + LEVEL) / 2) ** 2
    return squared / (rows + squared)


def mean_with_margin(
    values: np.ndarray, groups: np.ndarray | None, classes: np.ndarray | None = None
) -> tuple[float, float]:
    """With `classes`, each of those counts the same. A single group gives a margin of NaN."""
    codes = np.zeros(len(values), int) if classes is None else _codes(classes)
    weights = _weights(codes)
    means = np.bincount(codes, values) / np.bincount(codes)
    units = np.arange(len(values)) if groups is None else _codes(groups)
    spread = margin(weights * (values - means[codes]), units, LEVEL) if units.any() else np.nan
    return float(means.mean()), spread


def lead(
    is_right: np.ndarray,
    is_other_right: np.ndarray,
    groups: np.ndarray | None,
    classes: np.ndarray | None = None,
) -> tuple[float, float]:
    """Of one model's accuracy over another's on the same rows, and its margin."""
    mean, spread = mean_with_margin(is_right.astype(float) - is_other_right, groups, classes)
    rows = len(is_right) if classes is None else 1 / np.square(_weights(_codes(classes))).sum()
    # Two models that agree on every one of a few rows may still differ on others.
    return mean, float(np.hypot(spread, unseen_share(rows)))


def _codes(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def _weights(codes: np.ndarray) -> np.ndarray:
    sizes = np.bincount(codes)
    return 1 / (len(sizes) * sizes[codes])
