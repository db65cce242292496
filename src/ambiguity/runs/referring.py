"""A run's referral rule: a score chosen on some predictions, and a threshold set on others."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ambiguity.checks import InputError
from ambiguity.datasets.dealing import group_codes
from ambiguity.runs.roles import Roles
from ambiguity.specs.uncertainty import RuleSpec
from ambiguity.uncertainty.evaluation import ranking
from ambiguity.uncertainty.referral import calibrate
from ambiguity.uncertainty.scores import SCORES


@dataclass(frozen=True)
class Rule:
    """Accept a familiar case whose score is at most the threshold.

    Each field is a column of the `uncertainty` table.
    """

    risk: float | None  # None for a risk by class
    risk_by_class: str | None  # in words
    referral_score: str
    calibration_unit: str  # "case" or "group"
    threshold: float  # -inf accepts nothing
    promised: bool
    calibration_size: int
    calibration_needed: float | None  # the fewest units that could do, where there were fewer


def make_rule(roles: Roles, spec: RuleSpec, *, leaks: bool) -> Rule:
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
        risk=None if isinstance(spec.risk, dict) else spec.risk,
        risk_by_class=_in_words(spec.risk) if isinstance(spec.risk, dict) else None,
        referral_score=score,
        calibration_unit="case" if groups is None else "group",
        threshold=found.threshold,
        promised=found.promised and roles.has_calibration and not leaks,
        calibration_size=found.units if roles.has_calibration else 0,
        calibration_needed=found.needed if len(rows) else None,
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


def decided(predictions: pd.DataFrame, rule: Rule | None, *, shifted: bool = False) -> pd.DataFrame:
    """The predictions with `refer` and `refer_reason`. Without a rule, all are in doubt."""
    sure = np.zeros(len(predictions), bool)
    if rule:
        sure = (predictions[rule.referral_score] <= rule.threshold).to_numpy()
    applies = {  # in order of precedence
        "unfamiliar": ~is_familiar(predictions),
        "shift": np.full(len(predictions), shifted),
        "doubt": ~sure,
    }
    reasons = np.select(list(applies.values()), list(applies), default="")
    return predictions.assign(refer=reasons != "", refer_reason=reasons)


def _in_words(risks: dict[str, float]) -> str:
    return ", ".join(f"{100 * share:g}% of “{name}”" for name, share in risks.items())
