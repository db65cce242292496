"""How often a model is right at each of its own confidences, which may be on any scale."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import isotonic_regression

MOST_STEPS = 20  # in which the share of right answers is measured
LEAST_STEP_ROWS = 30
RISE = 0.001  # from the lowest confidence to the highest, so that their order is never lost


@dataclass(frozen=True)
class Sureness:
    """Only the order of the confidences counts, and equal ones get equal chances."""

    confidences: np.ndarray  # distinct and rising
    chances: np.ndarray  # of being right, rising too

    @classmethod
    def fit(cls, confidence: np.ndarray, correct: np.ndarray) -> Self:
        if not len(confidence):
            return cls(np.zeros(1), np.zeros(1))
        values, places, sizes = np.unique(confidence, return_inverse=True, return_counts=True)
        ranks = (sizes.cumsum() - sizes / 2) / len(confidence)
        count = np.clip(len(confidence) // LEAST_STEP_ROWS, 1, MOST_STEPS)
        _, steps, rows = np.unique(
            (ranks * count).astype(int)[places], return_inverse=True, return_counts=True
        )
        shares = isotonic_regression(np.bincount(steps, correct) / rows, weights=rows).x
        chances = np.interp(ranks, np.bincount(steps, ranks[places]) / rows, shares)
        return cls(values, (1 - 2 * RISE) * chances + RISE * (ranks + 0.5))

    def __call__(self, confidence: np.ndarray) -> np.ndarray:
        """A confidence that is new counts as the next lower one, and NaN gives 0."""
        places = np.searchsorted(self.confidences, confidence, side="right") - 1
        return np.where(np.isnan(confidence), 0, self.chances[places.clip(0)])
