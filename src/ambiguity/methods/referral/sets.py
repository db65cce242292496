"""The classes that are still in question for each row: split conformal prediction sets."""

import math
from typing import Any

import numpy as np

from ambiguity.arrays import as_numbers
from ambiguity.checks import InputError
from ambiguity.methods.referral.cases import checked_share

ROUNDING = 1e-9  # so that 10 × 0.9 counts as 9
SUM_TOLERANCE = 0.02  # probabilities are often saved with two or three decimals


def prediction_sets(
    probabilities: Any,
    *,
    calibration: Any,
    labels: Any,
    coverage: float = 0.9,
    by_class: bool = False,
) -> np.ndarray:
    """Return the split conformal prediction set of each row, as booleans (N, K).

    `probabilities` (N, K) are those of the new rows. `calibration` (M, K) are the same model's on
    rows that it was not trained on, and `labels` (M,) are those rows' class indices.

    A set holds the true class for at least a share `coverage` of new rows like the calibration
    rows, on average over calibration sets. With `by_class`, that holds for the rows of each class.
    A set always holds the predicted class, and every class for which the rows are too few to tell.

    >>> held_out = [[0.9, 0.1]] * 8 + [[0.3, 0.7]] * 2
    >>> prediction_sets([[0.6, 0.4], [0.8, 0.2]], calibration=held_out, labels=[0] * 10).tolist()
    [[True, True], [True, False]]
    """
    probabilities = _checked_probabilities("probabilities", probabilities)
    calibration = _checked_probabilities("calibration", calibration)
    if probabilities.shape[1] != calibration.shape[1]:
        raise InputError(
            "probabilities and calibration must have the same classes, "
            f"got shapes {probabilities.shape} and {calibration.shape}."
        )
    coverage = checked_share("coverage", coverage, example=0.9)
    labels = _checked_labels(labels, calibration)
    true_probabilities = calibration[np.arange(len(labels)), labels]
    pools = [labels == each for each in range(calibration.shape[1])] if by_class else [labels >= 0]
    cutoffs = np.array([_conformal_quantile(true_probabilities[pool], coverage) for pool in pools])
    return sets_from_cutoffs(probabilities, cutoffs, probabilities.argmax(axis=1))


def set_cutoffs(
    calibration: np.ndarray, labels: np.ndarray, *, coverage: float, by_class: bool
) -> np.ndarray:
    """Return the probability (K,) that each class must reach to be in a prediction set.

    With `by_class` the cutoffs are class-conditional (Mondrian). Classes that are too small for a
    cutoff of their own share one, as many of them would otherwise fill every set. A label of -1
    stands for a class that the model lacks. No set can hold those, so the coverage of the others is
    raised to make up for them.
    """
    is_known = labels >= 0
    labels = labels[is_known]
    true_probabilities = calibration[np.flatnonzero(is_known), labels]
    coverage = coverage * len(is_known) / max(len(labels), 1)
    sizes = np.bincount(labels, minlength=calibration.shape[1])
    is_large_enough = (sizes + 1) * coverage - ROUNDING <= sizes
    has_own_cutoff = is_large_enough & by_class
    pooled = true_probabilities[~has_own_cutoff[labels]]
    cutoffs = np.full(len(sizes), _conformal_quantile(pooled, coverage))
    for label in np.flatnonzero(has_own_cutoff):
        cutoffs[label] = _conformal_quantile(true_probabilities[labels == label], coverage)
    return cutoffs


def sets_from_cutoffs(
    probabilities: np.ndarray, cutoffs: np.ndarray, predicted: np.ndarray
) -> np.ndarray:
    """Return booleans (N, K) for the classes that reach their cutoff, and the predicted one."""
    return (probabilities >= cutoffs) | (predicted[:, None] == np.arange(probabilities.shape[1]))


def _conformal_quantile(true_probabilities: np.ndarray, coverage: float) -> float:
    """Return the ⌈(M + 1) · coverage⌉-th largest of M probabilities, or 0 if M is too small.

    By exchangeability, a new row is equally likely to take any of the M + 1 ranks among them.
    """
    covered = max(1, math.ceil((len(true_probabilities) + 1) * coverage - ROUNDING))
    if covered > len(true_probabilities):
        return 0.0
    return float(np.sort(true_probabilities)[-covered])


def _checked_probabilities(name: str, values: Any) -> np.ndarray:
    array = as_numbers(name, values)
    if array.ndim != 2 or array.shape[1] < 2:
        raise InputError(f"{name} must have shape (N, K), a column a class, got {array.shape}.")
    sums = array.sum(axis=1, dtype=float)
    is_invalid = (array < 0).any(axis=1) | (np.abs(sums - 1) > SUM_TOLERANCE + ROUNDING)
    if is_invalid.any():
        row = is_invalid.argmax()
        raise InputError(
            f"{name} must be at least 0 and sum to 1 in each row, and row {row} does "
            "not. Apply a softmax to logits first."
        )
    return array


def _checked_labels(values: Any, calibration: np.ndarray) -> np.ndarray:
    labels = as_numbers("labels", values)
    rows, classes = calibration.shape
    if labels.shape != (rows,):
        raise InputError(
            f"labels must have one value for each of {rows} calibration rows, got {labels.shape}."
        )
    invalid = labels[~np.isin(labels, np.arange(classes))]
    if len(invalid):
        raise InputError(f"labels must be class indices from 0 to {classes - 1}, got {invalid[0]}.")
    return labels.astype(np.intp)
