"""Accuracy and risk on unlabelled rows, estimated from the model's calibrated confidence.

The mean confidence estimates the accuracy under covariate shift within the old rows' support.
Outside that support it is optimistic, so the estimate is shrunk towards chance level.
"""

import numpy as np

from ambiguity.methods.intervals import Estimate
from ambiguity.methods.referral.cases import Risk
from ambiguity.methods.shift.batches import HARMFUL, Shift

STANDARD_ERRORS = 1.96
CHANGED_MARGIN = 0.25  # of the expected error, for what a changed batch may hide


def estimated_accuracy(
    confidences: np.ndarray, shift: Shift, classes: int, old_units: int
) -> Estimate:
    """Return the expected accuracy of a batch, with an interval that widens with its shift.

    `confidences` (N,) are calibrated probabilities of being right, and `old_units` is the number of
    cases or groups that they were calibrated on.
    """
    mean_confidence = float(confidences.mean())
    above_chance = max(0, mean_confidence - 1 / classes)
    accuracy_at_risk = shift.harm * above_chance if shift.differences else 0
    calibration_variance = mean_confidence * (1 - mean_confidence) / max(old_units, 1)
    sampling_variance = np.mean(confidences * (1 - confidences)) / len(confidences)
    margin = STANDARD_ERRORS * (calibration_variance + sampling_variance) ** 0.5
    if shift.differences:
        margin += CHANGED_MARGIN * (1 - mean_confidence)
    ends = [mean_confidence - 2 * accuracy_at_risk - margin, mean_confidence + margin]
    low, high = np.clip(ends, 0, 1).tolist()
    return Estimate(mean_confidence - accuracy_at_risk / 2, low, high)


def rows_to_refer(
    confidences: np.ndarray, accepted: np.ndarray, risk: Risk, harm: float
) -> np.ndarray:
    """Return which accepted rows to refer, so that the others' expected error meets the risk.

    The least confident go first. The target falls with the batch's `harm`, to half the risk at
    `HARMFUL`.
    """
    target_risk = (risk.overall or min(risk.by_class.values())) / (1 + harm / HARMFUL)
    error_probabilities = np.sort(1 - confidences[accepted])
    accepted_counts = np.arange(1, len(error_probabilities) + 1)
    meets_target = error_probabilities.cumsum() <= target_risk * accepted_counts
    first_referred = error_probabilities[~meets_target].min(initial=np.inf)
    return accepted & (1 - confidences >= first_referred)
