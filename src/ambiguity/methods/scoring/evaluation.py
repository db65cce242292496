"""How well a score ranks errors last, and how well probabilities are calibrated.

BC is exactly 0 for many samples. So tied scores are always taken together here: none of them can
be accepted without the others, and their order cannot flatter a score.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from ambiguity.methods import intervals
from ambiguity.methods.intervals import Estimate

CALIBRATION_BINS = 15
LEAST_PROBABILITY = 1e-12  # bounds the log loss of a class that a model rules out


class Ranking(NamedTuple):
    """The counts of right and of wrong predictions at each distinct score, from the lowest."""

    right: np.ndarray
    wrong: np.ndarray

    def auroc(self) -> float:
        """The chance that an error scores above a right answer, where a tie counts half."""
        pairs = self.right.sum() * self.wrong.sum()
        below = np.cumsum(self.right) - self.right / 2
        return float(self.wrong @ below / pairs) if pairs else np.nan

    def risk_coverage(self) -> tuple[np.ndarray, np.ndarray]:
        """The share that is accepted at each threshold, and the error among the accepted."""
        accepted = np.cumsum(self.right + self.wrong)
        return accepted / accepted[-1], np.cumsum(self.wrong) / accepted

    def aurc(self) -> float:
        """The area under the risk–coverage curve. Ties have their threshold's risk throughout."""
        coverage, risk = self.risk_coverage()
        return float(np.diff(coverage, prepend=0) @ risk)


def ranking(scores: np.ndarray, correct: np.ndarray) -> Ranking:
    ranks = _dense_ranks(scores)
    return Ranking(right=np.bincount(ranks, correct), wrong=np.bincount(ranks, ~correct))


def aurc(scores: np.ndarray, correct: np.ndarray, groups: np.ndarray | None = None) -> Estimate:
    """The area under the risk–coverage curve, which is the mean risk at each row's own score.

    A row adds its own term to that mean, and also moves the risk at every higher score.
    """
    ranks = _dense_ranks(scores)
    ranked = ranking(ranks, correct)
    coverage, risk = ranked.risk_coverage()
    area = ranked.aurc()
    leverage = np.diff(coverage, prepend=0) / coverage  # of a row on each threshold's term

    def from_own_score_up(values: np.ndarray) -> np.ndarray:
        return values[::-1].cumsum()[::-1][ranks]

    on_higher_scores = ~correct * from_own_score_up(leverage) - from_own_score_up(leverage * risk)
    influence = (risk[ranks] - area + on_higher_scores) / len(scores)
    return intervals.bounded_estimate(area, influence, groups)


def compare_scores(
    scores: Mapping[str, np.ndarray], correct: np.ndarray, groups: np.ndarray | None = None
) -> pd.DataFrame:
    """A row for each score without NaN: its AUROC for errors, its AURC, and the largest tie.

    The two measures have 95% confidence intervals, unless all rows are of one group.
    """
    has_intervals = groups is None or np.ptp(groups) > 0
    rows = []
    for name, values in scores.items():
        if np.isnan(values).any():
            continue
        row = {"score": name, "tied": np.bincount(_dense_ranks(values)).max() / len(values)}
        measures = {
            "auroc": intervals.auroc(values, ~correct, groups),
            "aurc": aurc(values, correct, groups),
        }
        for measure, estimate in measures.items():
            row[measure] = estimate.value
            row[f"{measure}_low"] = estimate.low if has_intervals else np.nan
            row[f"{measure}_high"] = estimate.high if has_intervals else np.nan
        rows.append(row)
    return pd.DataFrame(rows)


def reliability(confidence: np.ndarray, correct: np.ndarray) -> pd.DataFrame:
    """Mean confidence, accuracy and share of the samples, in each occupied one of 15 equal bins."""
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    grouped = pd.DataFrame({"confidence": confidence, "accuracy": correct}).groupby(bins)
    return grouped.mean().assign(share=grouped.size() / len(bins))


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy."""
    table = reliability(confidence, correct)
    return float((table["confidence"] - table["accuracy"]).abs() @ table["share"])


def against_labels(probabilities: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """The probability of each row's label, and the row's Brier score.

    `probabilities` are (N, K). A label of -1 is a class that the model lacks.
    """
    of_label = probability_of(labels, probabilities)
    return {
        "label_probability": of_label,
        "brier": np.square(probabilities).sum(axis=1) - 2 * of_label + 1,
    }


def probability_of(classes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each row's probability (N,) of the class that `classes` (N,) names for it, and 0 for -1."""
    return np.where(classes < 0, 0, probabilities[np.arange(len(classes)), classes])


def log_loss(label_probability: np.ndarray) -> float:
    return float(-np.log(np.maximum(label_probability, LEAST_PROBABILITY)).mean())


def _dense_ranks(scores: np.ndarray) -> np.ndarray:
    """Each score's index among the distinct ones."""
    return np.unique(scores, return_inverse=True)[1]
