"""How well a score ranks errors last, and how well probabilities are calibrated.

BC is exactly 0 for many samples. So tied scores are always one group here: none of them can be
accepted without the others, and their order cannot flatter a score.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

RESAMPLES = 200
INTERVAL = [0.025, 0.975]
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
    return _weighted(_ranks(scores), correct, np.ones(len(scores)))


def compare_scores(
    scores: Mapping[str, np.ndarray], correct: np.ndarray, groups: np.ndarray | None = None
) -> pd.DataFrame:
    """A row per score: AUROC for errors and AURC, with 95% bootstrap intervals, and the tied share.

    `groups` are codes from 0, and are resampled whole. With one group there is no interval.
    """
    ranks = {name: _ranks(values) for name, values in scores.items() if not np.isnan(values).any()}
    units = np.arange(len(correct)) if groups is None else groups
    resampled: dict[str, list[dict[str, float]]] = {name: [] for name in ranks}
    for weights in _bootstrap_weights(units):
        for name, rank in ranks.items():
            resampled[name].append(_measures(_weighted(rank, correct, weights)))
    rows = []
    for name, rank in ranks.items():
        row = {"score": name, "tied": np.bincount(rank).max() / len(rank)}
        for measure, value in _measures(ranking(rank, correct)).items():
            drawn = pd.Series([each[measure] for each in resampled[name]], dtype=float)
            low, high = drawn.quantile(INTERVAL)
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


def _ranks(scores: np.ndarray) -> np.ndarray:
    """Each score's place among the distinct ones, from 0."""
    _, ranks = np.unique(scores, return_inverse=True)
    return ranks


def _weighted(ranks: np.ndarray, correct: np.ndarray, weights: np.ndarray) -> Ranking:
    cells = 2 * ranks + correct  # in a table with a row for each rank, and columns wrong and right
    table = np.bincount(cells, weights, minlength=2 * (ranks.max() + 1)).reshape(-1, 2)
    return Ranking(right=table[:, 1], wrong=table[:, 0])


def _measures(ranked: Ranking) -> dict[str, float]:
    return {"auroc": ranked.auroc(), "aurc": ranked.aurc()}


def _bootstrap_weights(units: np.ndarray) -> Iterator[np.ndarray]:
    """For each resample, how often each row's unit was drawn. A single unit has no resamples."""
    count = units.max() + 1
    if count == 1:
        return
    rng = np.random.default_rng(0)
    for _ in range(RESAMPLES):
        drawn = np.bincount(rng.integers(count, size=count), minlength=count)
        yield drawn[units].astype(float)
