"""The rule for a given capacity: people take the most doubtful cases, and the rest is decided.

The threshold is a quantile of the scores and knows no label. So the error rates that result need no
search, and each gets a plain upper confidence bound.
"""

import math
from dataclasses import replace

import numpy as np

from ambiguity.methods.referral import effective
from ambiguity.methods.referral.bounds import ALPHA, GROUPS_TO_PROMISE, Bounds
from ambiguity.methods.referral.cases import Answers, Risk


def bounds_for_capacity(answers: Answers, capacity: float) -> Bounds:
    """Return the lowest threshold that refers at most this share of new cases, on average.

    It is infinite if the cases that any rule refers are already more than that.
    """
    scores = np.append(np.sort(answers.scores), np.inf)
    rank = math.ceil((1 - capacity) * len(scores) - effective.ROUNDING)
    return Bounds(float(scores[max(rank, 1) - 1]), np.full(len(answers.classes), np.inf), [])


def risk_at_capacity(answers: Answers, aim: Risk) -> Risk:
    """Return the aim with upper bounds on the error rates of its rule, which all hold together.

    The error among accepted cases has half of the level, and the classes share the rest. A class
    gets no bound if it lies in too few groups, or if all of it may be missed.
    """
    assert aim.capacity
    accepted = bounds_for_capacity(answers, aim.capacity).accepts(answers)
    missed = accepted & answers.wrong
    members = {
        name: answers.labels == label
        for label, name in enumerate(answers.classes)
        if aim.protects_classes and aim.can_miss(name)
    }
    if (groups := answers.groups) is not None:
        members = {
            name: rows
            for name, rows in members.items()
            if len(np.unique(groups[rows])) >= GROUPS_TO_PROMISE
        }
    alpha = ALPHA / (1 + bool(members))
    by_class = {
        name: _upper_bound(missed, rows, groups, alpha / len(members))
        for name, rows in members.items()
    }
    return replace(
        aim,
        overall=_upper_bound(missed, accepted, groups, alpha),
        by_class={name: bound for name, bound in by_class.items() if bound < 1},
    )


def _upper_bound(
    missed: np.ndarray, among: np.ndarray, groups: np.ndarray | None, alpha: float
) -> float:
    if not among.any():
        return 1.0
    own_groups = None if groups is None else groups[among]
    counts = effective.counts(missed[among], among[among], own_groups, at=np.array([-1]))
    return counts.upper_bound(alpha)
