"""How often a model is right at each of its own confidences, which may be on any scale."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy  # which loads `optimize` only when it is used

MOST_STEPS = 20  # in which the share of right answers is measured
LEAST_STEP_ROWS = 30
GRID = np.linspace(0, 1, 1001)
RISE = 0.001  # from the lowest confidence to the highest, so that their order is never lost


@dataclass(frozen=True)
class IsotonicCalibration:
    """Only the order of the confidences counts, and equal ones get equal chances."""

    confidences: np.ndarray  # distinct and rising
    chances: np.ndarray  # of being right, rising too

    @classmethod
    def fit(cls, confidence: np.ndarray, correct: np.ndarray) -> Self:
        if not len(confidence):
            return cls(np.zeros(1), np.zeros(1))
        values, places, sizes = np.unique(confidence, return_inverse=True, return_counts=True)
        ranks = (sizes.cumsum() - sizes / 2) / len(confidence)
        chances = np.interp(ranks, *_steps(ranks[places], correct))
        return cls(values, (1 - 2 * RISE) * chances + RISE * (ranks + 0.5))

    @classmethod
    def of_probabilities(cls, confidence: np.ndarray, correct: np.ndarray) -> Self:
        """Below the confidences at hand, the chance falls to 0 as the model's own does."""
        middles, shares = _steps(confidence, correct)
        return cls(GRID, np.interp(GRID, np.append(0, middles), np.append(0, shares)))

    def __call__(self, confidence: np.ndarray) -> np.ndarray:
        """A confidence that is new counts as the next lower one, and NaN gives 0."""
        places = np.searchsorted(self.confidences, confidence, side="right") - 1
        return np.where(np.isnan(confidence), 0, self.chances[places.clip(0)])


def _steps(values: np.ndarray, correct: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean value and the share of right answers in steps of about equal size, both rising."""
    count = np.clip(len(values) // LEAST_STEP_ROWS, 1, MOST_STEPS)
    below = np.searchsorted(np.sort(values), values)  # so that ties share a step
    _, steps, rows = np.unique(
        below * count // len(values), return_inverse=True, return_counts=True
    )
    # Half an error in each step keeps one without any from being certain.
    shares = scipy.optimize.isotonic_regression(
        np.bincount(steps, correct) / (rows + 0.5), weights=rows
    ).x
    return np.bincount(steps, values) / rows, shares
