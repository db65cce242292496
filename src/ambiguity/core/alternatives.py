"""What other aims would decide: the way on where a rule decides little."""

import shlex
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.core.calibration import Calibrated
from ambiguity.core.predictions import LabelledPredictions
from ambiguity.core.rule import Rule
from ambiguity.methods.referral.cases import USUAL_RISK, Risk

RISKS = (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3)
CAPACITIES = (0.3, 0.5)
LITTLE = 0.5  # a rule that decides less than this share is shown with its alternatives
FEWEST_ALTERNATIVES = 3


@dataclass(frozen=True)
class Alternative:
    """What a run with another aim reports."""

    rule: Rule
    accepted: float
    accepted_error: float | None
    worst_class: str  # of which the largest share is missed
    worst_missed: float

    @classmethod
    def of(cls, rule: Rule, accepted: np.ndarray, rows: LabelledPredictions) -> "Alternative":
        missed = pd.Series(accepted & ~rows.correct).groupby(rows.label_names).mean()
        error = float(np.mean(~rows.correct[accepted])) if accepted.any() else None
        return cls(rule, float(accepted.mean()), error, str(missed.idxmax()), float(missed.max()))


def alternatives(calibrated: Calibrated) -> list[Alternative]:
    """Return the rule without its bounds on classes, and where it decides little also other ones.

    Those are the rule on average, the smallest higher risk that decides half, and a capacity. Where
    fewer than three of all these apply, further risks and capacities fill up.
    """
    calibration, outcomes = calibrated.calibration, calibrated.outcomes
    assert calibrated.decider.rule
    own = calibrated.decider.rule.risk
    aims = []
    if own.protects_classes and not own.capacity:
        aims.append(replace(own, protects_classes=False))
    rules = list(map(calibration.rule_for, aims))
    if outcomes.accepted.mean() < LITTLE:
        if not own.on_average:
            asked = own.at(USUAL_RISK) if own.capacity else own
            rules.insert(0, calibration.rule_for(replace(asked, on_average=True)))
        rules += _at_a_higher_risk(calibrated, own)
        capacities = [share for share in CAPACITIES if share != own.capacity]
        for capacity in capacities[: max(1, FEWEST_ALTERNATIVES - len(rules))]:
            rules.append(calibration.rule_for(own.with_capacity(capacity)))
    if not rules:
        return []
    return [
        Alternative.of(rule, accepted, outcomes.predictions)
        for rule, accepted in zip(rules, calibration.accepted_by(rules), strict=True)
    ]


def _at_a_higher_risk(calibrated: Calibrated, own: Risk) -> list[Rule]:
    """The rule at the smallest usual risk that decides half, or else at that which decides most."""
    predictions = calibrated.outcomes.predictions
    lowest = 0 if own.capacity else own.overall or max(own.by_class.values())
    shares = []
    rules = []
    for level in (level for level in RISKS if level > lowest):
        rules.append(calibrated.calibration.rule_for(own.at(level, on_average=own.on_average)))
        shares.append(np.mean(rules[-1].accepts(predictions) & predictions.is_familiar))
        if shares[-1] >= LITTLE:
            break
    if not any(shares):
        return rules[-1:]
    return [rules[np.argmax(shares)]]


def as_settings(risk: Risk) -> dict[str, Any]:
    """Return an aim as the keys of a study, which are also the estimator's parameters."""
    settings: dict[str, Any] = {}
    if risk.capacity:
        settings["capacity"] = risk.capacity
    else:
        settings["risk"] = risk.overall or risk.by_class
    if not risk.bounds_classes:
        settings["protect_classes"] = False
    if risk.on_average:
        settings["on_average"] = True
    if risk.only:
        settings["only"] = risk.only
    return settings


def as_flags(risk: Risk) -> str:
    """Return an aim as the flags of `analyze`. The usual risk needs none beside another flag."""
    words = []
    if risk.capacity:
        words += ["--capacity", f"{risk.capacity:g}"]
    elif risk.by_class:
        for name, share in risk.by_class.items():
            words += ["--risk", f"{name}={share:g}"]
    elif risk.overall != USUAL_RISK or (risk.protects_classes and not risk.on_average):
        words += ["--risk", f"{risk.overall:g}"]
    if not risk.bounds_classes:
        words.append("--overall-only")
    if risk.on_average:
        words.append("--on-average")
    for name in risk.only:
        words += ["--only", name]
    return shlex.join(words)
