"""A run's referral rule: a score chosen on some predictions, and a threshold set on others.

The promise holds only if the predictions that set the threshold served for nothing before, and its
measured outcome is honest only on yet other predictions. `Roles` keeps them apart.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ambiguity.checks import InputError
from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.splits import Provenance, group_codes
from ambiguity.decisions.specs import RuleSpec
from ambiguity.methods.referral.cases import Risk
from ambiguity.methods.referral.threshold import calibrate
from ambiguity.methods.scoring.evaluation import ranking
from ambiguity.methods.scoring.scores import SCORES


@dataclass(frozen=True)
class Roles:
    """Tables of predictions, indexed as the rows of the data set are."""

    choosing: pd.DataFrame  # the score to refer by
    calibrating: pd.DataFrame  # the threshold
    judging: pd.DataFrame  # what the rule accepts, and how much of that is wrong
    reported: pd.DataFrame  # in the `predictions` table
    unseen: pd.DataFrame  # the final model's, on rows outside its training: what is usual for it
    has_calibration: bool  # if not, other rows stand in, and the threshold is only an estimate


@dataclass(frozen=True, kw_only=True)
class Rule:
    """Accept a familiar case whose score is at most the threshold."""

    risk: Risk
    referral_score: str
    calibration_unit: str  # "case" or "group"
    threshold: float  # -inf accepts nothing
    promised: bool
    calibration_size: int
    calibration_needed: float | None  # the fewest units that could do, where there were fewer
    coverage: float  # of the prediction sets
    coverage_by_class: bool

    @property
    def accepts_any(self) -> bool:
        return self.threshold > -np.inf

    @property
    def has_groups(self) -> bool:
        return self.calibration_unit == "group"


def make_rule(roles: Roles, spec: RuleSpec, provenance: Provenance) -> Rule:
    score = spec.score or best_score(roles.choosing)
    rows = roles.calibrating
    if rows[score].isna().any():
        raise InputError(
            f"`score: {score}` needs passes that this run lacks. Choose `doubt` or `entropy`, or "
            "for `bc_max` raise `kept_classes`."
        )
    groups = group_codes(rows)
    found = calibrate(
        rows[score],
        rows["correct"],
        rows["label"],
        risk=spec.risk,
        groups=groups,
        eligible=is_familiar(rows),
    )
    return Rule(
        risk=spec.risk,
        referral_score=score,
        calibration_unit="case" if groups is None else "group",
        threshold=found.threshold,
        promised=bool(found.promised) and roles.has_calibration and provenance.allows_a_promise,
        calibration_size=found.units if roles.has_calibration else 0,
        calibration_needed=float(found.needed) if len(rows) and found.needed else None,
        coverage=spec.coverage,
        coverage_by_class=spec.coverage_by_class,
    )


def best_score(predictions: pd.DataFrame) -> str:
    """The score with the highest AUROC for errors; plain confidence where none can be told."""
    correct = predictions["correct"].to_numpy()
    if correct.all() or not correct.any():
        return "doubt"
    usable = [name for name in reversed(SCORES) if predictions[name].notna().all()]
    return max(usable, key=lambda name: ranking(predictions[name].to_numpy(), correct).auroc())


def is_familiar(predictions: pd.DataFrame) -> pd.Series:
    return predictions["unfamiliar_because"] == ""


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
    if provenance.by_time:  # any other row was predicted with the help of later ones
        reported = calibration_and_test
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
