"""What to expect of new rows without labels, from each answer's chance of being right.

That holds where only the mix of cases has changed. As far as the old data do not cover the new, it
is too hopeful, and is drawn towards guessing.
"""

from typing import NamedTuple

import numpy as np

from ambiguity.methods.referral.cases import Risk
from ambiguity.methods.shift.batches import HARMFUL, Shift, ShiftVerdict

STANDARD_ERRORS = 1.96
CHANGED_MARGIN = 0.25  # of the expected error, for what a changed batch may hide


class Estimate(NamedTuple):
    accuracy: float
    low: float
    high: float


def estimated_accuracy(chances: np.ndarray, shift: Shift, classes: int, old_units: int) -> Estimate:
    """`old_units` are the cases or groups that showed the `chances`."""
    hopeful = float(chances.mean())
    at_stake = shift.harm * max(0, hopeful - 1 / classes) if shift.differences else 0
    spread = hopeful * (1 - hopeful) / max(old_units, 1) + np.mean(chances * (1 - chances)) / len(
        chances
    )
    margin = STANDARD_ERRORS * spread**0.5
    if shift.verdict in (ShiftVerdict.CHANGED, ShiftVerdict.SHIFTED):
        margin += CHANGED_MARGIN * (1 - hopeful)
    low, high = np.clip([hopeful - 2 * at_stake - margin, hopeful + margin], 0, 1).tolist()
    return Estimate(hopeful - at_stake / 2, low, high)


def too_doubtful(chances: np.ndarray, accepted: np.ndarray, risk: Risk, harm: float) -> np.ndarray:
    """The accepted rows to refer after all, so that the others may be expected to keep the risk.

    That is lowered with the batch's harm, to half at `HARMFUL`.
    """
    aim = (risk.overall or min(risk.by_class.values())) / (1 + harm / HARMFUL)
    errors = np.sort(1 - chances[accepted])
    is_kept = errors.cumsum() <= aim * np.arange(1, len(errors) + 1)
    first_referred = errors[~is_kept].min(initial=np.inf)
    return accepted & (1 - chances >= first_referred)
