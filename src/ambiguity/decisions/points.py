"""Operating points: what a run would decide and miss at other risks, in each class."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.core.alternatives import RISKS
from ambiguity.core.calibration import Calibrated
from ambiguity.datasets.dataset import in_natural_order


@dataclass(frozen=True)
class ClassCounts:
    """The cases of one true class, or of all."""

    name: str
    size: int
    accepted: int
    missed: int  # accepted, and wrong


@dataclass(frozen=True)
class OperatingPoint:
    """What a run at this risk reports, with or without `on_average`."""

    risk: float
    promised: bool
    threshold: float
    classes: list[ClassCounts]
    on_average: bool = False
    unprotected: list[str] = field(default_factory=list)
    exceeding: list[str] = field(default_factory=list)  # classes with more misses than the risk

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
            "on_average": self.on_average,
            "threshold": self.threshold,
            "accepted": self.accepted,
            "accepted_error": total.missed / total.accepted if total.accepted else np.nan,
            "unprotected": json.dumps(self.unprotected, ensure_ascii=False),
            "exceeding": json.dumps(self.exceeding, ensure_ascii=False),
        }


def operating_points(calibrated: Calibrated) -> list[OperatingPoint]:
    """The default rule and that on average, for each of the usual risks and for the run's own."""
    assert calibrated.decider.rule
    own = calibrated.decider.rule.risk
    levels = {*RISKS} if own.capacity or not own.overall else {*RISKS, own.overall}
    rules = [
        calibrated.calibration.rule_for(own.at(level, on_average=on_average))
        for level in sorted(levels)
        for on_average in (False, True)
    ]
    predictions = calibrated.outcomes.predictions
    points = []
    for rule, accepted in zip(rules, calibrated.calibration.accepted_by(rules), strict=True):
        level, on_average = rule.risk.overall, rule.risk.on_average
        assert level
        classes = count_by_class(predictions.label_names, predictions.correct, accepted)
        point = OperatingPoint(
            risk=level,
            # A rule that accepts nothing keeps any promise.
            promised=not on_average and (rule.promised or not rule.accepts_any),
            threshold=rule.threshold,
            classes=classes,
            on_average=on_average,
            unprotected=rule.unprotected if rule.accepts_any else [],
            exceeding=[each.name for each in classes if each.missed > level * each.size],
        )
        points.append(point)
    return points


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
