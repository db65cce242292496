"""Operating points: what a run would decide and miss at other risks, in each class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.core.calibration import FOLDS, Calibrated
from ambiguity.core.rule import as_answers
from ambiguity.datasets.dataset import in_natural_order
from ambiguity.methods.folds import assign_folds
from ambiguity.methods.referral.bounds import estimated_bounds
from ambiguity.methods.referral.cases import Answers, Risk

RISKS = (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3)


@dataclass(frozen=True)
class ClassCounts:
    """The cases of one true class, or of all."""

    name: str
    size: int
    accepted: int
    missed: int  # accepted, and wrong


@dataclass(frozen=True)
class OperatingPoint:
    """The rule that a run at this risk would promise, or an estimate with no allowance for luck."""

    risk: float
    promised: bool
    threshold: float
    classes: list[ClassCounts]

    @property
    def accepted(self) -> float:
        total = in_all("", self.classes)
        return total.accepted / total.size

    def columns(self) -> dict[str, Any]:
        """As a row of `operating_points`."""
        total = in_all("", self.classes)
        return {
            "risk": self.risk,
            "promised": self.promised,
            "threshold": self.threshold,
            "accepted": self.accepted,
            "accepted_error": total.missed / total.accepted if total.accepted else np.nan,
        }


def operating_points(calibrated: Calibrated) -> list[OperatingPoint]:
    """A promise and an estimate for each of the usual risks, and for the run's own."""
    own_rule = calibrated.decider.rule
    assert own_rule
    predictions = calibrated.outcomes.predictions
    answers = as_answers(predictions, own_rule.referral_score)
    folds = assign_folds(predictions.labels, predictions.groups, count=FOLDS)

    def counts(accepted: np.ndarray | bool) -> list[ClassCounts]:
        return count_by_class(predictions.label_names, predictions.correct, accepted)

    points = []
    for level in sorted({*RISKS, own_rule.risk.overall or RISKS[0]}):
        risk = own_rule.risk.at(level)
        promise = OperatingPoint(level, True, -np.inf, counts(False))
        if calibrated.calibration.scheme.basis != "estimate":
            decider, outcomes = calibrated.calibration.cross_fit(risk)
            if decider.rule and decider.rule.promised:
                threshold = decider.rule.threshold
                promise = OperatingPoint(level, True, threshold, counts(outcomes.accepted))
        threshold, accepted = _estimate(answers, risk, folds)
        points += [promise, OperatingPoint(level, False, threshold, counts(accepted))]
    return points


def _estimate(answers: Answers, risk: Risk, folds: np.ndarray) -> tuple[float, np.ndarray]:
    """The widest threshold that these rows allow, and which rows the other folds' would accept."""
    threshold = estimated_bounds(answers, risk).threshold
    accepted = np.zeros(len(folds), bool)
    for fold in np.unique(folds) if threshold > -np.inf else ():
        own = folds == fold
        accepted[own] = estimated_bounds(answers.at(~own), risk).accepts(answers.at(own))
    return threshold, accepted


def count_by_class(labels: Any, correct: Any, accepted: Any) -> list[ClassCounts]:
    """For each true class, how many of its cases there are, are accepted, and are missed."""
    cases = pd.DataFrame({"label": labels, "correct": correct, "accepted": accepted})
    cases = cases.assign(size=1, missed=cases["accepted"] & ~cases["correct"])
    counts = cases.groupby("label")[["size", "accepted", "missed"]].sum()
    return [
        ClassCounts(name, *counts.loc[name].tolist()) for name in in_natural_order(counts.index)
    ]


def in_all(name: str, classes: list[ClassCounts]) -> ClassCounts:
    return ClassCounts(
        name=name,
        size=sum(each.size for each in classes),
        accepted=sum(each.accepted for each in classes),
        missed=sum(each.missed for each in classes),
    )


def most_missed(classes: list[ClassCounts], most: int) -> list[ClassCounts]:
    """Those of which the largest share is missed, and else the largest, in their own order."""
    ranked = sorted(classes, key=lambda each: (each.missed / each.size, each.size), reverse=True)
    kept = set(ranked[:most])
    return [each for each in classes if each in kept]
