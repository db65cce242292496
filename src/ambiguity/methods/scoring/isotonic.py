"""Isotonic calibration: the probability of being right as a rising function of confidence."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy  # which loads `optimize` only when it is used

MAX_BINS = 20  # of about equal size, in which the accuracy is measured
MIN_BIN_ROWS = 30
GRID = np.linspace(0, 1, 1001)
TIE_BREAK_SLOPE = 0.001  # makes the fit strictly increasing, so that it keeps the ranking


@dataclass(frozen=True)
class IsotonicCalibration:
    """A rising step function from a confidence, on any scale, to the probability of being right."""

    confidences: np.ndarray  # distinct and rising
    probabilities: np.ndarray  # at each of them

    @classmethod
    def fit(cls, confidence: np.ndarray, correct: np.ndarray) -> Self:
        """Fit on the mid-ranks of the confidences, so that only their order counts."""
        if not len(confidence):
            return cls(np.zeros(1), np.zeros(1))
        values, inverse, sizes = np.unique(confidence, return_inverse=True, return_counts=True)
        ranks = (sizes.cumsum() - sizes / 2) / len(confidence)
        bin_ranks, accuracies = _binned_isotonic_regression(ranks[inverse], correct)
        calibrated = np.interp(ranks, bin_ranks, accuracies)
        increasing = (1 - 2 * TIE_BREAK_SLOPE) * calibrated + TIE_BREAK_SLOPE * (ranks + 0.5)
        return cls(values, increasing)

    @classmethod
    def of_probabilities(cls, confidence: np.ndarray, correct: np.ndarray) -> Self:
        """Fit on confidences in [0, 1]. Below the lowest bin, the fit falls linearly to 0."""
        bin_means, accuracies = _binned_isotonic_regression(confidence, correct)
        return cls(GRID, np.interp(GRID, np.append(0, bin_means), np.append(0, accuracies)))

    def __call__(self, confidence: np.ndarray) -> np.ndarray:
        """Return calibrated probabilities, from the next lower fitted confidence. NaN gives 0."""
        indices = np.searchsorted(self.confidences, confidence, side="right") - 1
        return np.where(np.isnan(confidence), 0, self.probabilities[indices.clip(0)])


def _binned_isotonic_regression(
    values: np.ndarray, correct: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean value and the isotonic fit of the accuracy in each equal-frequency bin."""
    count = np.clip(len(values) // MIN_BIN_ROWS, 1, MAX_BINS)
    below = np.searchsorted(np.sort(values), values)  # so that ties share a bin
    _, bins, rows = np.unique(below * count // len(values), return_inverse=True, return_counts=True)
    # A pseudo-count of half an error keeps a bin without errors below probability 1.
    smoothed = np.bincount(bins, correct) / (rows + 0.5)
    accuracies = scipy.optimize.isotonic_regression(smoothed, weights=rows).x
    return np.bincount(bins, values) / rows, accuracies
