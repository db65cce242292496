"""A run's referral rule: a score chosen on some predictions, and a threshold set on others."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ambiguity.checks import InputError
from ambiguity.runs.predictions import group_codes
from ambiguity.runs.roles import Roles
from ambiguity.specs.uncertainty import RuleSpec
from ambiguity.uncertainty.evaluation import ranking
from ambiguity.uncertainty.referral import calibrate
from ambiguity.uncertainty.scores import SCORES


@dataclass(frozen=True)
class Rule:
    """Accept a case whose score is at most the threshold. Each field is a result column."""

    risk: float | None  # None for a risk by class
    risk_by_class: str | None  # in words
    referral_score: str
    calibration_unit: str  # "case" or "group"
    threshold: float  # -inf accepts nothing
    promised: bool
    calibration_size: int
    calibration_needed: float | None  # the fewest units that could do, where there were fewer

    def doubts(self, predictions: pd.DataFrame) -> pd.Series:
        return predictions[self.referral_score] > self.threshold


@dataclass(frozen=True)
class Outcome:
    """What a rule does, overall and to the rarest class. These too are columns of `uncertainty`."""

    referral_test_size: int
    accepted: float
    accepted_error: float
    rarest_class: str
    rarest_size: int
    rarest_missed: int


def make_rule(roles: Roles, spec: RuleSpec, *, leaks: bool) -> Rule:
    score = spec.score or best_score(roles.choosing)
    rows = roles.calibrating
    if rows[score].isna().any():
        raise InputError(f"`score: {score}` needs the passes of all classes. Raise `kept_classes`.")
    groups = group_codes(rows)
    found = calibrate(rows[score], rows["correct"], rows["label"], risk=spec.risk, groups=groups)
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


def outcome(test: pd.DataFrame, rule: Rule, rarest: str) -> Outcome:
    accepted = test[~rule.doubts(test)]
    return Outcome(
        referral_test_size=len(test),
        accepted=len(accepted) / len(test) if len(test) else np.nan,
        accepted_error=1 - accepted["correct"].mean() if len(accepted) else np.nan,
        rarest_class=rarest,
        rarest_size=int((test["label"] == rarest).sum()),
        rarest_missed=int(((accepted["label"] == rarest) & ~accepted["correct"]).sum()),
    )


def _in_words(risks: dict[str, float]) -> str:
    return ", ".join(f"{100 * share:g}% of “{name}”" for name, share in risks.items())
