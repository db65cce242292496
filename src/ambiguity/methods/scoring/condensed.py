"""Sampled probabilities, checked and reduced to what the scores need."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ambiguity.arrays import as_array, as_numbers
from ambiguity.checks import InputError, check_count

BLOCK = 1 << 18  # elements at a time: the work stays in cache, and memory does not grow with N
HISTOGRAMS_ALIVE = 4  # for each row, while two of them are compared
MOST_BINS = 1_000_000
SUM_TOLERANCE = 1e-2  # admits probabilities that were rounded to half precision


class Condensed(NamedTuple):
    """What the scores need of (N, T, K) samples: moments, and the passes of the top L classes."""

    leading: np.ndarray  # (N, L) classes, by falling mean
    passes: np.ndarray  # (N, L, T) their probabilities
    mean: np.ndarray  # (N, K)
    variance: np.ndarray  # (N,) over the passes, averaged over all K classes
    pass_entropy: np.ndarray  # (N,) the mean entropy of a single pass


def condense(samples: np.ndarray, keep: int | None = None) -> Condensed:
    """Return the passes of each row's `keep` most probable classes, and the moments of all."""
    mean = mean_of_passes(samples)
    leading = by_falling_mean(mean)[:, :keep]
    deviations = samples - mean[:, None].astype(samples.dtype)
    return Condensed(
        leading=leading,
        passes=samples[np.arange(len(samples))[:, None], :, leading],
        mean=mean,
        variance=np.square(deviations).mean(axis=(1, 2), dtype=np.float64),
        pass_entropy=entropy(samples.reshape(len(samples), -1)) / samples.shape[1],
    )


def checked_blocks(samples: Any, bins: int) -> Iterator[np.ndarray]:
    """Yield blocks of rows of the (N, T, K) `samples`, each checked to hold probabilities."""
    if check_count("bins", bins) > MOST_BINS:
        raise InputError(f"bins must be at most {MOST_BINS:,}, got {bins:,}.")
    array = as_array("samples", samples)
    if array.ndim != 3 or 0 in array.shape or array.shape[2] < 2:
        raise InputError(
            "samples must have the shape (N, T, K) of samples, passes and at least 2 classes, "
            f"got {array.shape}."
        )
    row_size = max(array[0].size, HISTOGRAMS_ALIVE * bins)
    rows = max(1, BLOCK // row_size)
    for start in range(0, len(array), rows):
        block = array[start : start + rows]
        if block.dtype not in (np.float32, np.float64):
            block = as_numbers("samples", block).astype(np.float64)
        _check_probabilities(block, start)
        yield block


def _check_probabilities(block: np.ndarray, first_row: int) -> None:
    low, high = block.min(), block.max()
    if not np.isfinite([low, high]).all():
        row = first_row + np.argwhere(~np.isfinite(block))[0, 0]
        raise InputError(f"samples must be finite, got NaN or infinite values, first in row {row}.")
    if low < 0 or high > 1 + 1e-6:
        raise InputError(
            f"samples must be probabilities in [0, 1], got values from {low:.3g} to {high:.3g}. "
            "If they are logits, apply a softmax over the last axis."
        )
    sums = block.reshape(-1, block.shape[2]) @ np.ones(block.shape[2], block.dtype)
    worst = sums[np.abs(sums - 1).argmax()]
    if abs(worst - 1) > SUM_TOLERANCE:
        raise InputError(
            f"samples must be probabilities that sum to 1 over the last axis, got a sum of "
            f"{worst:.3g}. The axes are (N, T, K): samples, passes, classes. Are these logits?"
        )


def mean_of_passes(samples: np.ndarray) -> np.ndarray:
    """Return the mean (N, K) over the passes, in float64.

    A matrix product is far faster than a sum over the middle axis.
    """
    return np.ones(samples.shape[1]) @ samples.astype(np.float64, copy=False) / samples.shape[1]


def by_falling_mean(mean: np.ndarray) -> np.ndarray:
    """Return each row's class indices (N, K), from the most probable to the least."""
    return np.argsort(-mean, axis=1, kind="stable")


def entropy(probabilities: np.ndarray) -> np.ndarray:
    """Return the Shannon entropy (N,) of each row, in nats."""
    logs = np.log(np.maximum(probabilities, np.finfo(probabilities.dtype).tiny))
    return np.abs((probabilities * logs).sum(axis=1, dtype=np.float64))
