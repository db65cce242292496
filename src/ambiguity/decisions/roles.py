"""Which of a run's predictions serve for what, so that none is judged by a rule that it has set."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.splits import Provenance

# What a rule rests on: rows that the model never saw, each row out of fold, or too little.
Basis = Literal["held-out", "cross-validated", "estimate"]


@dataclass(frozen=True)
class Roles:
    """Tables of predictions, indexed as the rows of the data set are."""

    choosing: pd.DataFrame  # the score to refer by
    calibrating: pd.DataFrame  # the rule and the sets
    reported: pd.DataFrame  # in the `predictions` table, and in every figure
    unseen: pd.DataFrame  # what is usual for the final model on new rows
    basis: Basis


def assign_roles(
    data: Dataset, taught: pd.Index, own: pd.DataFrame, out_of_fold: pd.DataFrame | None = None
) -> Roles:
    """`own` are the predictions of the run's model, and `out_of_fold` those of its folds' models.

    The model has learnt from the rows `taught`, and some kinds also predict those as if unseen.
    """
    provenance = Provenance.of(data.facts)
    splits = data.rows["split"]

    def of(predictions: pd.DataFrame, *names: str) -> pd.DataFrame:
        return predictions[splits[predictions.index].isin(names)]

    has_every_row = not of(own, "train").empty
    if provenance.by_time:  # any other row was predicted with the help of later ones
        reported = of(own, "calibration", "test")
    elif out_of_fold is None:
        reported = own if has_every_row else of(own, "test")
    elif provenance.given_test:  # which the folds leave out
        reported = pd.concat([out_of_fold, of(own, "test")]).sort_index()
    else:
        reported = out_of_fold

    free = [] if provenance.reserved_test and not provenance.by_time else ["test"]
    every = own if out_of_fold is None else out_of_fold
    has_learnt_all = splits[taught].isin(["calibration", "test"]).any()
    is_given = taught.empty and has_every_row
    basis: Basis = "cross-validated" if has_learnt_all else "held-out"
    choosing = of(own, "train", "validation")
    if has_learnt_all or (is_given and "calibration" not in provenance.set_aside(learns=False)):
        choosing = calibrating = of(every, "train", "validation", "calibration", *free)
    elif not of(own, "calibration").empty:
        calibrating = of(own, "calibration", *(free if has_every_row else []))
    else:
        basis = "estimate"
        calibrating = reported if provenance.by_time else of(every, "train", "validation")
    unseen = (
        calibrating if has_learnt_all else own if is_given else own.drop(of(own, "train").index)
    )
    if not provenance.allows_a_promise:
        basis = "estimate"
    return Roles(choosing, calibrating, reported, unseen, basis)
