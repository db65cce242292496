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
    has_calibration: bool  # if not, other rows stand in, and the threshold is only an estimate


def assign_roles(data: Dataset, own: pd.DataFrame, out_of_fold: pd.DataFrame | None) -> Roles:
    """`own` are the predictions of the run's model, and `out_of_fold` those of its folds'."""
    split = data.rows["split"][own.index]
    validation = own[split == "validation"]
    calibration = own[split == "calibration"]
    test = own[split == "test"]
    stand_in = validation if out_of_fold is None else out_of_fold
    return Roles(
        choosing=validation,
        calibrating=stand_in if calibration.empty else calibration,
        judging=test,
        reported=_reported(data, test, out_of_fold),
        has_calibration=not calibration.empty,
    )


def _reported(data: Dataset, test: pd.DataFrame, out_of_fold: pd.DataFrame | None) -> pd.DataFrame:
    if out_of_fold is None:
        return test
    if Provenance.of(data.facts).given_test:  # which the folds leave out
        return pd.concat([out_of_fold, test]).sort_index()
    return out_of_fold
