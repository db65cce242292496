"""What a run would decide and miss at other risks, in each class."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.datasets.dataset import in_natural_order
from ambiguity.decisions.decider import Decider
from ambiguity.decisions.roles import Roles
from ambiguity.decisions.rule import as_answers
from ambiguity.methods.referral.bounds import GROUPS_TO_PROMISE, estimated_bounds, safe_bounds

RISKS = (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3)


@dataclass(frozen=True)
class Decided:
    """Of the cases of one true class, or of all."""

    name: str
    size: int
    accepted: int
    missed: int  # accepted, and wrong


@dataclass(frozen=True)
class Point:
    """A rule that could be promised had its risk been chosen beforehand, or an estimate of one."""

    risk: float
    promised: bool
    threshold: float
    classes: list[Decided]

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


def operating_points(decider: Decider, roles: Roles, decided: pd.DataFrame) -> list[Point]:
    """Two for each risk. The promise at the run's own is its rule, as that has `decided`."""
    rule = decider.rule
    assert rule
    calibrating, reported = (
        as_answers(rows, rule.referral_score, decider.trained.classes, decider.costs)
        for rows in (roles.calibrating, decided)
    )
    has_enough = not rule.has_groups or rule.calibration_size >= GROUPS_TO_PROMISE
    count = Tally(decided)
    points: list[Point] = []
    for level in sorted({*RISKS, rule.risk.overall or RISKS[0]}):
        risk = rule.risk.at(level)
        promise = Point(level, True, -np.inf, count(np.zeros(len(decided), bool)))
        if level == rule.risk.overall and rule.promised:
            promise = replace(promise, threshold=rule.threshold, classes=count(~decided["refer"]))
        elif roles.basis != "estimate" and has_enough:
            safe = safe_bounds(calibrating, risk)
            promise = Point(level, True, safe.threshold, count(safe.accepts(reported)))
            # A rule that keeps a smaller risk keeps this one too.
            earlier = (replace(point, risk=level) for point in points if point.promised)
            promise = max([promise, *earlier], key=lambda point: point.accepted)
        estimate = estimated_bounds(reported, risk)
        points += [
            promise,
            Point(level, False, estimate.threshold, count(estimate.accepts(reported))),
        ]
    return points


class Tally:
    """Counts, in each true class, those of some predictions that are accepted and missed."""

    def __init__(self, predictions: pd.DataFrame) -> None:
        self._classes = in_natural_order(predictions["label"].unique())
        self._labels = pd.Index(self._classes).get_indexer(predictions["label"])
        self._wrong = ~predictions["correct"].to_numpy(dtype=bool)

    def __call__(self, accepted: np.ndarray | pd.Series) -> list[Decided]:
        flags = np.asarray(accepted)
        counts = [
            np.bincount(self._labels[rows], minlength=len(self._classes)).tolist()
            for rows in (slice(None), flags, flags & self._wrong)
        ]
        return [Decided(*each) for each in zip(self._classes, *counts, strict=True)]


def in_all(name: str, classes: list[Decided]) -> Decided:
    return Decided(
        name=name,
        size=sum(each.size for each in classes),
        accepted=sum(each.accepted for each in classes),
        missed=sum(each.missed for each in classes),
    )


def most_missed(classes: list[Decided], most: int) -> list[Decided]:
    """Those of which the largest share is missed, and else the largest, in their own order."""
    ranked = sorted(classes, key=lambda each: (each.missed / each.size, each.size), reverse=True)
    kept = set(ranked[:most])
    return [each for each in classes if each in kept]
