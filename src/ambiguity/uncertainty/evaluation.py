"""How well a score ranks errors last, and how well probabilities are calibrated.

BC is exactly 0 for many samples. So tied scores are always one group here: none of them can be
accepted without the others, and their order cannot flatter a score.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

RESAMPLES = 200
CALIBRATION_BINS = 15
LEAST_PROBABILITY = 1e-12  # bounds the log loss of a class that a model rules out


class Ranking(NamedTuple):
    """Weights of the right and the wrong predictions at each distinct score, from the lowest."""

    right: np.ndarray
    wrong: np.ndarray

    def auroc(self) -> float:
        """The chance that an error scores above a right answer; a tie counts half."""
        pairs = self.right.sum() * self.wrong.sum()
        below = np.cumsum(self.right) - self.right / 2
        return float(self.wrong @ below / pairs) if pairs else np.nan

    def risk_coverage(self) -> tuple[np.ndarray, np.ndarray]:
        """The share accepted at each threshold, and the error among the accepted."""
        accepted = np.cumsum(self.right + self.wrong)
        return accepted / accepted[-1], np.cumsum(self.wrong) / np.maximum(accepted, 1)

    def aurc(self) -> float:
        """The area under that curve: a tied group has its threshold's risk throughout."""
        coverage, risk = self.risk_coverage()
        return float(np.diff(coverage, prepend=0) @ risk)


def ranking(scores: np.ndarray, correct: np.ndarray) -> Ranking:
    return _weighted(np.unique(scores, return_inverse=True)[1], correct, np.ones(len(scores)))


def compare_scores(
    scores: Mapping[str, np.ndarray], correct: np.ndarray, groups: np.ndarray | None = None
) -> pd.DataFrame:
    """A row per score: AUROC for errors and AURC, with 95% bootstrap intervals, and the tied share.

    `groups` are codes from 0, and are resampled whole. With one group there is no interval.
    """
    units = np.arange(len(correct)) if groups is None else groups
    count, rng = units.max() + 1, np.random.default_rng(0)
    ranks = {
        name: np.unique(v, return_inverse=True)[1]
        for name, v in scores.items()
        if not np.isnan(v).any()
    }
    resampled = np.full((RESAMPLES, len(ranks), 2), np.nan)
    for measures in resampled if count > 1 else ():
        weights = np.bincount(rng.integers(count, size=count), minlength=count)[units].astype(float)
        for pair, rank in zip(measures, ranks.values(), strict=True):
            drawn = _weighted(rank, correct, weights)
            pair[:] = drawn.auroc(), drawn.aurc()
    rows = []
    for index, (name, rank) in enumerate(ranks.items()):
        whole = ranking(rank, correct)
        row = {"score": name, "tied": np.bincount(rank).max() / len(rank)}
        for column, (measure, value) in enumerate(
            {"auroc": whole.auroc(), "aurc": whole.aurc()}.items()
        ):
            low, high = pd.Series(resampled[:, index, column]).quantile([0.025, 0.975])
            row |= {measure: value, f"{measure}_low": low, f"{measure}_high": high}
        rows.append(row)
    return pd.DataFrame(rows)


def reliability(confidence: np.ndarray, correct: np.ndarray) -> pd.DataFrame:
    """Mean confidence, accuracy and share of the samples, in each occupied one of 15 equal bins."""
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    grouped = pd.DataFrame({"confidence": confidence, "accuracy": correct}).groupby(bins)
    return grouped.mean().assign(share=grouped.size() / len(bins))


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """The expected gap between confidence and accuracy."""
    table = reliability(confidence, correct)
    return float((table["confidence"] - table["accuracy"]).abs() @ table["share"])


def against_labels(mean: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """Per sample, from (N, K) probabilities. A label of -1 is a class that the model lacks."""
    probability = np.where(labels >= 0, mean[np.arange(len(mean)), labels], 0)
    return {
        "label_probability": probability,
        "brier": np.square(mean).sum(axis=1) - 2 * probability + 1,
    }


def log_loss(label_probability: np.ndarray) -> float:
    return float(-np.log(np.maximum(label_probability, LEAST_PROBABILITY)).mean())


def _weighted(ranks: np.ndarray, correct: np.ndarray, weights: np.ndarray) -> Ranking:
    both = np.bincount(2 * ranks + correct, weights, minlength=2 * ranks.max() + 2)
    return Ranking(right=both[1::2], wrong=both[0::2])
