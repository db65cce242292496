"""A cutoff on each class's own probability, below which a case may be decided as another class.

A case of a class is *missed* if it is accepted with another answer. Those misses only grow with the
class's cutoff, so one sequence of tests from the lowest needs no correction.
"""

import math
from dataclasses import dataclass

import numpy as np

from ambiguity.methods.referral import effective
from ambiguity.methods.referral.cases import Answers

ROUNDING = 1e-9


def rules_out_rivals(
    probabilities: np.ndarray, predicted: np.ndarray, cutoffs: np.ndarray
) -> np.ndarray:
    """Whether every class but the predicted one stays below its cutoff."""
    reaches = probabilities >= cutoffs
    reaches[np.arange(len(predicted)), predicted] = False
    return np.logical_not(reaches.any(axis=1))


@dataclass(frozen=True)
class Misses:
    """The cases of one class that could be missed, in the order in which a cutoff lets them by."""

    size: int  # of the class
    units: int  # its groups, or else its cases
    risk: float
    rows: np.ndarray
    cutoffs: np.ndarray  # the highest that misses none of them, one, and so on up to all
    p_values: np.ndarray  # for each cutoff, that more than `risk` of the class is missed

    @classmethod
    def of(cls, answers: Answers, label: int, risk: float, stretch: float = 1) -> "Misses":
        members = np.flatnonzero(answers.labels == label)
        is_at_stake = (answers.predicted[members] != label) & (answers.scores[members] < np.inf)
        rows = members[is_at_stake]
        rows = rows[np.argsort(answers.probabilities[rows, label], kind="stable")]
        cutoffs = np.append(answers.probabilities[rows, label], np.inf)
        if not len(members):
            return cls(0, 0, risk, rows, cutoffs, np.ones(1))
        # The steps first count the whole class, and then its misses.
        steps = np.concatenate([members, rows])
        is_miss = np.arange(len(steps)) >= len(members)
        groups = None if answers.groups is None else answers.groups[steps]
        at = np.arange(len(members) - 1, len(steps))
        p_values = effective.p_values(is_miss, ~is_miss, groups, at=at, risk=risk, stretch=stretch)
        units = len(members) if groups is None else len(np.unique(groups))
        return cls(len(members), units, risk, rows, cutoffs, p_values)

    @property
    def worth(self) -> float:
        """The independent cases that the class is worth."""
        return math.log(max(self.p_values[0], np.finfo(float).tiny)) / math.log1p(-self.risk)

    def promised(self, alpha: float) -> int:
        """How many may be missed under a promise, which must be possible with none."""
        return int(np.logical_and.accumulate(self.p_values <= alpha).sum()) - 1

    def estimated(self) -> int:
        """How many may be missed so that new cases keep the risk on average."""
        allowed = math.floor(self.risk * (self.size + 1) + ROUNDING) - 1
        return min(max(allowed, 0), len(self.rows))

    def worthwhile(self, rivals: np.ndarray, alpha: float) -> int:
        """`estimated`, or more where that would refer many cases for a class that cannot be told.

        `rivals` are the class's probabilities in the cases that could be decided as another. A
        cutoff may refer as many as the class has, and more only if it catches the class's cases
        better than chance.
        """
        referred = len(rivals) - np.searchsorted(np.sort(rivals), self.cutoffs)
        missed = np.arange(len(self.cutoffs))
        at_stake = np.full(len(missed), float(len(self.rows)))
        by_chance = effective.binomial(missed, at_stake, 1 - referred / max(len(rivals), 1))
        is_worthwhile = (referred <= self.size) | (by_chance <= alpha)
        return self.estimated() + int(is_worthwhile[self.estimated() :].argmax())
