"""Which of a run's predictions serve for what.

The promise of a referral rule holds only if the predictions that set its threshold served for
nothing before, and its measured outcome is honest only on yet other predictions.
"""

from dataclasses import dataclass

import pandas as pd

from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.splits import Provenance


@dataclass(frozen=True)
class Roles:
    """Tables of predictions, indexed as the rows of the data set are."""

    choosing: pd.DataFrame  # the score to refer by
    calibrating: pd.DataFrame  # the threshold
    judging: pd.DataFrame  # what the rule accepts, and how much of that is wrong
    reported: pd.DataFrame  # in the `predictions` table
    unseen: pd.DataFrame  # the final model's, on rows outside its training: what is usual for it
    has_calibration: bool  # if not, other rows stand in, and the threshold is only an estimate


def assign_roles(data: Dataset, own: pd.DataFrame, out_of_fold: pd.DataFrame | None) -> Roles:
    """`own` are the predictions of the run's model, and `out_of_fold` those of its folds' models.

    Some predictors also predict their training rows as if unseen. Those rows then judge the rule,
    which frees the test split to calibrate it, unless the user has reserved that split.
    """
    provenance = Provenance.of(data.facts)
    split = data.rows["split"][own.index]
    training = own[split.isin(["train", "validation"])]
    calibration = own[split == "calibration"]
    test = own[split == "test"]
    has_every_row = (split == "train").any()

    if out_of_fold is None:
        reported = own if has_every_row else test
    elif provenance.given_test:  # which the folds leave out
        reported = pd.concat([out_of_fold, test]).sort_index()
    else:
        reported = out_of_fold

    calibration_and_test = own[split.isin(["calibration", "test"])]
    calibrating, judging = calibration, test
    if calibration.empty:
        calibrating = training if out_of_fold is None else out_of_fold
    elif has_every_row and not provenance.reserved_test:
        calibrating, judging = calibration_and_test, training
    return Roles(
        choosing=training,
        calibrating=calibrating,
        judging=judging,
        reported=reported,
        unseen=calibration_and_test if has_every_row else own,
        has_calibration=not calibration.empty,
    )
