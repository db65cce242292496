"""Uncertainty scores from sampled probabilities. All of them rise with doubt.

The BC uncertainty is that of "Leveraging the Bhattacharyya coefficient for uncertainty
quantification in deep neural networks", equations 16 to 18.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from ambiguity.arrays import as_array
from ambiguity.methods.scoring.condensed import (
    BLOCK,
    Condensed,
    by_falling_mean,
    checked_blocks,
    condense,
    entropy,
    mean_of_passes,
)

PAPERS_BINS = 100
LEAST_PASSES = 20  # for BC, which cannot see a rival that leads less often than in one pass

LEAST_VARIANCE = 1e-12  # a float32 probability near 1 resolves no finer spread


@dataclass(frozen=True)
class Score:
    label: str  # its name within a sentence
    colour: str  # in every figure
    # Without what it needs, a score is null: the mean probabilities alone, the passes of the
    # leading classes, their histograms, or the histograms of every class.
    needs: Literal["mean", "passes", "histograms", "all histograms"]
    compute: Callable[[Condensed, int], np.ndarray]  # (N,) from the samples and the number of bins


def _bc(samples: Condensed, bins: int) -> np.ndarray:
    first = histograms(samples.passes[:, 0], bins)
    return overlap(first, histograms(samples.passes[:, 1], bins))


def _bc_max(samples: Condensed, bins: int) -> np.ndarray:
    rows, classes, passes = samples.passes.shape
    step = max(1, BLOCK // (rows * bins))  # rivals at a time
    first = histograms(samples.passes[:, 0], bins)[:, None]
    overlaps = []
    for start in range(1, classes, step):
        rivals = histograms(samples.passes[:, start : start + step].reshape(-1, passes), bins)
        overlaps.append(overlap(first, rivals.reshape(rows, -1, bins)))
    return np.hstack(overlaps).max(axis=1)


def _bc_gaussian(samples: Condensed, bins: int) -> np.ndarray:
    return gaussian_overlap(samples.passes[:, 0], samples.passes[:, 1])


def _variance(samples: Condensed, bins: int) -> np.ndarray:
    return samples.variance


def _entropy(samples: Condensed, bins: int) -> np.ndarray:
    return entropy(samples.mean)


def _mutual_information(samples: Condensed, bins: int) -> np.ndarray:
    return np.maximum(entropy(samples.mean) - samples.pass_entropy, 0)


def _doubt(samples: Condensed, bins: int) -> np.ndarray:
    return 1 - samples.mean.max(axis=1)


# By the name of its column. Where scores rank errors equally well, the last is chosen to refer by.
SCORES = {
    "bc": Score("BC", "#0072B2", "histograms", _bc),
    "bc_max": Score("BC over all rivals", "#E69F00", "all histograms", _bc_max),
    "bc_gaussian": Score("Gaussian BC", "#009E73", "passes", _bc_gaussian),
    "variance": Score("variance", "#D55E00", "passes", _variance),
    "entropy": Score("entropy", "#CC79A7", "mean", _entropy),
    "mutual_information": Score("mutual information", "#56B4E9", "passes", _mutual_information),
    "doubt": Score("plain confidence", "#555555", "mean", _doubt),
}


def axis_label(name: str) -> str:
    """Return what a figure calls the values of a score, which rise with doubt."""
    label = "1 − confidence" if name == "doubt" else SCORES[name].label
    return label[0].upper() + label[1:]


def bc_uncertainty(samples: Any, *, bins: int = 100) -> np.ndarray:
    """Overlap (N,) of the two leading classes in (N, T, K) probabilities: 0 sure, 1 undecided.

    Use about as many bins as passes, or fewer. With many more, two histograms rarely share a
    bin, and nearly every sample scores 0.

    >>> bc_uncertainty([[[0.9, 0.1], [0.8, 0.2]], [[0.6, 0.4], [0.4, 0.6]]], bins=4).tolist()
    [0.0, 1.0]
    """
    parts = []
    for block in checked_blocks(samples, bins):
        rows = np.arange(len(block))
        order = by_falling_mean(mean_of_passes(block))
        first = histograms(block[rows, :, order[:, 0]], bins)
        second = histograms(block[rows, :, order[:, 1]], bins)
        parts.append(overlap(first, second))
    return np.concatenate(parts)


def uncertainty_scores(samples: Any, *, bins: int = 100) -> pd.DataFrame:
    """The predicted class's index and every score, a row for each of (N, T, K) probabilities.

    `bc` is the overlap of the two leading classes, `bc_max` the first class's largest overlap
    with any rival, and `bc_gaussian` a form without bins. `variance` is over the passes and
    averaged over classes. `entropy` (of the mean) and `mutual_information` are in nats, and
    `doubt` is 1 minus the highest mean probability. Probabilities (N, K) have no passes, so all
    but `entropy` and `doubt` are NaN for them.

    >>> uncertainty_scores([[0.75, 0.25], [0.5, 0.5]])["doubt"].tolist()
    [0.25, 0.5]
    """
    array = as_array("samples", samples)
    has_passes = array.ndim != 2
    blocks = checked_blocks(array if has_passes else array[:, None], bins)
    parts = [score(condense(block), bins, has_passes=has_passes) for block in blocks]
    return pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})


def score(samples: Condensed, bins: int, *, has_passes: bool = True) -> dict[str, np.ndarray]:
    """Return the columns of `uncertainty_scores` for one block of rows. 0 bins give no BC."""
    rows, classes = samples.mean.shape
    is_available = {
        "mean": True,
        "passes": has_passes,
        "histograms": has_passes and bins > 0,
        "all histograms": has_passes and bins > 0 and samples.passes.shape[1] == classes,
    }
    columns = {"predicted": samples.leading[:, 0]}
    for name, each in SCORES.items():
        columns[name] = (
            each.compute(samples, bins) if is_available[each.needs] else np.full(rows, np.nan)
        )
    return columns


def suitable_bins(passes: int) -> int:
    """Return as many bins as passes, as in the paper, but at least 2 and at most its 100."""
    return max(2, min(passes, PAPERS_BINS))


def default_bins(passes: int) -> int:
    """Return the bins of a run that asks for none: 0, and so no BC, if it has too few passes."""
    return suitable_bins(passes) if passes >= LEAST_PASSES else 0


def bins_warning(bins: int, passes: int) -> str | None:
    """Return a warning if BC would mislead with so many bins or so few passes, or else None."""
    if 1 < bins <= 2 * passes:
        if passes >= LEAST_PASSES:
            return None
        return f"With only {passes} passes, BC misses many errors. Use `bc_gaussian` or `doubt`."
    effect = "every BC is 1" if bins == 1 else "histograms seldom share a bin, and BC is mostly 0"
    return f"With {bins} bins for {passes} passes, {effect}. Use {suitable_bins(passes)} bins."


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
    return np.sqrt(first * second).sum(axis=-1) / passes


def gaussian_overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the Bhattacharyya coefficient (N,) of normal distributions fitted to (N, T) values."""
    mean_difference = first.mean(axis=1, dtype=np.float64) - second.mean(axis=1, dtype=np.float64)
    first_variance = np.maximum(first.var(axis=1, dtype=np.float64), LEAST_VARIANCE)
    second_variance = np.maximum(second.var(axis=1, dtype=np.float64), LEAST_VARIANCE)
    variance_sum = first_variance + second_variance
    variance_term = np.minimum(2 * np.sqrt(first_variance * second_variance) / variance_sum, 1)
    return np.sqrt(variance_term) * np.exp(-(mean_difference**2) / (4 * variance_sum))
