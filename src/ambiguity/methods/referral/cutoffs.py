"""A cutoff on each class's own probability, below which a case may be accepted as another class.

A case of a class is *missed* if it is accepted with another prediction. The miss rate rises
monotonically with the class's cutoff, so fixed-sequence testing from the lowest cutoff needs no
correction for multiple tests.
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
    """Return (N,) flags of the rows where every class but the predicted one is below its cutoff."""
    reaches = probabilities >= cutoffs
    reaches[np.arange(len(predicted)), predicted] = False
    return np.logical_not(reaches.any(axis=1))


@dataclass(frozen=True)
class Misses:
    """The misclassified cases of one class, in the order in which a rising cutoff accepts them."""

    size: int  # the number of cases in the class
    units: int  # the number of its groups, or without groups of its cases
    risk: float
    rows: np.ndarray  # (M,) indices of the misclassified cases
    cutoffs: np.ndarray  # (M + 1,) the highest cutoff that misses 0, 1, ..., M of them
    p_values: np.ndarray  # (M + 1,) for the null hypothesis that the miss rate exceeds `risk`

    @classmethod
    def of(cls, answers: Answers, label: int, risk: float, size_factor: float = 1) -> "Misses":
        members = np.flatnonzero(answers.labels == label)
        can_be_missed = (answers.predicted[members] != label) & (answers.scores[members] < np.inf)
        rows = members[can_be_missed]
        rows = rows[np.argsort(answers.probabilities[rows, label], kind="stable")]
        cutoffs = np.append(answers.probabilities[rows, label], np.inf)
        if not len(members):
            return cls(0, 0, risk, rows, cutoffs, np.ones(1))
        # The steps first count the whole class, and then its misses.
        steps = np.concatenate([members, rows])
        is_miss = np.arange(len(steps)) >= len(members)
        groups = None if answers.groups is None else answers.groups[steps]
        at = np.arange(len(members) - 1, len(steps))
        p_values = effective.p_values(
            is_miss, ~is_miss, groups, at=at, risk=risk, size_factor=size_factor
        )
        units = len(members) if groups is None else len(np.unique(groups))
        return cls(len(members), units, risk, rows, cutoffs, p_values)

    @property
    def effective_size(self) -> float:
        """The class's effective sample size n, from the p-value (1 − risk)ⁿ of having no misses."""
        return math.log(max(self.p_values[0], np.finfo(float).tiny)) / math.log1p(-self.risk)

    def allowed_by_test(self, alpha: float) -> int:
        """Return the most misses that pass the test at level `alpha`. Zero misses must pass it."""
        return int(np.logical_and.accumulate(self.p_values <= alpha).sum()) - 1

    def allowed_on_average(self) -> int:
        """Return the most misses that keep the expected miss rate of new cases within the risk.

        This is the finite-sample correction of split conformal prediction.
        """
        allowed = math.floor(self.risk * (self.size + 1) + ROUNDING) - 1
        return min(max(allowed, 0), len(self.rows))

    def allowed_if_informative(self, rivals: np.ndarray, alpha: float) -> int:
        """Return `allowed_on_average`, or more misses if the model cannot detect this class.

        `rivals` are the class's probabilities in the cases that are predicted as another class. A
        cutoff may refer as many cases as the class has. It may refer more only if a binomial test
        at level `alpha` shows that it catches the class's cases better than referring at random
        would.
        """
        referred = len(rivals) - np.searchsorted(np.sort(rivals), self.cutoffs)
        missed = np.arange(len(self.cutoffs))
        trials = np.full(len(missed), float(len(self.rows)))
        share_accepted = 1 - referred / max(len(rivals), 1)
        p_values = effective.binomial_p_value(missed, trials, share_accepted)
        is_justified = (referred <= self.size) | (p_values <= alpha)
        fewest = self.allowed_on_average()
        return fewest + int(is_justified[fewest:].argmax())
