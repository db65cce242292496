"""The Bhattacharyya coefficient of two classes' probabilities over the passes."""

import numpy as np

LEAST_VARIANCE = 1e-12  # a float32 probability near 1 resolves no finer spread


def histograms(probabilities: np.ndarray, bins: int) -> np.ndarray:
    """Counts (N, bins) of (N, T) values in equal bins on [0, 1], with 1 in the last."""
    values = probabilities.astype(np.float64, copy=False)
    index = np.minimum((values * bins).astype(np.intp), bins - 1)
    if probabilities.dtype == np.float64:  # the product can round across an edge; float32's cannot
        edges = np.append(np.linspace(0, 1, bins + 1)[:-1], np.inf)
        index -= values < edges[index]
        index += values >= edges[index + 1]
    index += np.arange(len(index))[:, None] * bins
    return np.bincount(index.ravel(), minlength=len(index) * bins).reshape(-1, bins)


def overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Bhattacharyya coefficient of two histograms per sample: 0 apart, 1 identical."""
    passes = first[0].sum()
    return np.sqrt(first * second).sum(axis=1) / passes


def gaussian_overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The same coefficient, in closed form, for normal distributions fitted to (N, T) values."""
    gap = first.mean(axis=1, dtype=np.float64) - second.mean(axis=1, dtype=np.float64)
    one = np.maximum(first.var(axis=1, dtype=np.float64), LEAST_VARIANCE)
    other = np.maximum(second.var(axis=1, dtype=np.float64), LEAST_VARIANCE)
    alike = np.minimum(2 * np.sqrt(one * other) / (one + other), 1)
    return np.sqrt(alike) * np.exp(-(gap**2) / (4 * (one + other)))
