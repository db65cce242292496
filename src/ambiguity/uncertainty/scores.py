"""Uncertainty scores from sampled probabilities. All of them rise with doubt.

The BC uncertainty is that of "Leveraging the Bhattacharyya coefficient for uncertainty
quantification in deep neural networks", equations 16 to 18.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ambiguity.arrays import as_array, as_numbers
from ambiguity.checks import InputError, check_count
from ambiguity.uncertainty.names import SCORES
from ambiguity.uncertainty.overlap import gaussian_overlap, histograms, overlap

BLOCK = 1 << 18  # elements at a time: the work stays in cache, and memory does not grow with N
MOST_BINS = 1_000_000
SUM_TOLERANCE = 1e-2  # admits probabilities that were rounded to half precision


class Condensed(NamedTuple):
    """All that scoring needs of (N, T, K) samples, with the passes of L ≤ K leading classes."""

    leading: np.ndarray  # (N, L) classes, by falling mean
    passes: np.ndarray  # (N, L, T) their probabilities
    mean: np.ndarray  # (N, K)
    variance: np.ndarray  # (N,) over the passes, averaged over all K classes
    pass_entropy: np.ndarray  # (N,) the mean entropy of a single pass


def bc_uncertainty(samples: Any, *, bins: int = 100) -> np.ndarray:
    """Overlap (N,) of the two leading classes in (N, T, K) probabilities: 0 sure, 1 undecided.

    Use about as many bins as passes, or fewer. With many more, two histograms rarely share a
    bin, and nearly every sample scores 0.

    >>> bc_uncertainty([[[0.9, 0.1], [0.8, 0.2]], [[0.6, 0.4], [0.4, 0.6]]], bins=4).tolist()
    [0.0, 1.0]
    """
    parts = []
    for block in checked_blocks(samples, bins):
        rows, order = np.arange(len(block)), _by_mean(_mean(block))
        first, second = (histograms(block[rows, :, order[:, rank]], bins) for rank in (0, 1))
        parts.append(overlap(first, second))
    return np.concatenate(parts)


def uncertainty_scores(samples: Any, *, bins: int = 100) -> pd.DataFrame:
    """The predicted class's index and every score, a row for each of (N, T, K) probabilities.

    `bc` is the overlap of the two leading classes, `bc_max` the first class's largest overlap
    with any rival, and `bc_gaussian` a form without bins. `variance` is over the passes and
    averaged over classes. `entropy` (of the mean) and `mutual_information` are in nats, and
    `doubt` is 1 minus the highest mean probability.
    """
    parts = [score(condense(block), bins) for block in checked_blocks(samples, bins)]
    return pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})


def suitable_bins(passes: int) -> int:
    """As many bins as passes, as in the paper, up to its 100."""
    return max(2, min(passes, 100))


def bins_warning(bins: int, passes: int) -> str | None:
    """Why BC would mislead with these bins, if it would."""
    if 1 < bins <= 2 * passes:
        return None
    effect = "every BC is 1" if bins == 1 else "histograms seldom share a bin, and BC is mostly 0"
    return f"With {bins} bins for {passes} passes, {effect}. Use {suitable_bins(passes)} bins."


def condense(samples: np.ndarray, keep: int | None = None) -> Condensed:
    """Keep the passes of each sample's `keep` leading classes, and moments of all."""
    mean = _mean(samples)
    leading = _by_mean(mean)[:, :keep]
    deviations = samples - mean[:, None].astype(samples.dtype)
    return Condensed(
        leading=leading,
        passes=samples[np.arange(len(samples))[:, None], :, leading],
        mean=mean,
        variance=np.square(deviations).mean(axis=(1, 2), dtype=np.float64),
        pass_entropy=_entropy(samples.reshape(len(samples), -1)) / samples.shape[1],
    )


def score(samples: Condensed, bins: int) -> dict[str, np.ndarray]:
    """The columns of `uncertainty_scores`. `bc_max` is NaN if some classes' passes were cut."""
    first, *rivals = samples.passes.swapaxes(0, 1)  # each (N, T)
    whole = len(rivals) + 1 == samples.mean.shape[1]
    counts = histograms(first, bins)
    overlaps = [
        overlap(counts, histograms(rival, bins)) for rival in rivals[: None if whole else 1]
    ]
    entropy = _entropy(samples.mean)
    scores = {
        "bc": overlaps[0],
        "bc_max": np.max(overlaps, axis=0) if whole else np.full(len(first), np.nan),
        "bc_gaussian": gaussian_overlap(first, rivals[0]),
        "variance": samples.variance,
        "entropy": entropy,
        "mutual_information": np.maximum(entropy - samples.pass_entropy, 0),
        "doubt": 1 - samples.mean.max(axis=1),
    }
    return {"predicted": samples.leading[:, 0]} | {name: scores[name] for name in SCORES}


def checked_blocks(samples: Any, bins: int) -> Iterator[np.ndarray]:
    """Blocks of rows, each checked to hold probabilities."""
    if check_count("bins", bins) > MOST_BINS:
        raise InputError(f"bins must be at most {MOST_BINS:,}, got {bins:,}.")
    array = as_array("samples", samples)
    if array.ndim != 3 or 0 in array.shape or array.shape[2] < 2:
        raise InputError(
            "samples must have the shape (N, T, K) of samples, passes and at least 2 classes, "
            f"got {array.shape}."
        )
    rows = max(1, BLOCK // max(array[0].size, 4 * bins))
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


def _mean(samples: np.ndarray) -> np.ndarray:
    """Over the passes, in float64. A matrix product is far faster than a middle axis's sum."""
    return np.ones(samples.shape[1]) @ samples.astype(np.float64, copy=False) / samples.shape[1]


def _by_mean(mean: np.ndarray) -> np.ndarray:
    return np.argsort(-mean, axis=1, kind="stable")


def _entropy(probabilities: np.ndarray) -> np.ndarray:
    logs = np.log(np.maximum(probabilities, np.finfo(probabilities.dtype).tiny))
    return np.abs((probabilities * logs).sum(axis=1, dtype=np.float64))
