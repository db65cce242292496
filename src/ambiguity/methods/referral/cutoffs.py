"""A cutoff on each class's own probability, below which a case may be accepted as another class.

A case of a class is *missed* if it is accepted with another prediction. The miss rate rises
monotonically with the class's cutoff, so fixed-sequence testing from the lowest cutoff needs no
correction for multiple tests.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ambiguity.methods.referral import effective
from ambiguity.methods.referral.cases import Answers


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
    counts: effective.Counts  # of the misses at each of those cutoffs

    @classmethod
    def of(cls, answers: Answers, label: int, risk: float, size_factor: float = 1) -> "Misses":
        members = np.flatnonzero(answers.labels == label)
        can_be_missed = (answers.predicted[members] != label) & (answers.scores[members] < np.inf)
        rows = members[can_be_missed]
        rows = rows[np.argsort(answers.probabilities[rows, label], kind="stable")]
        cutoffs = np.append(answers.probabilities[rows, label], np.inf)
        if not len(members):
            return cls(0, 0, risk, rows, cutoffs, effective.Counts(*np.zeros((2, 1, 1))))
        # The steps first count the whole class, and then its misses.
        steps = np.concatenate([members, rows])
        is_miss = np.arange(len(steps)) >= len(members)
        groups = None if answers.groups is None else answers.groups[steps]
        at = np.arange(len(members) - 1, len(steps))
        counts = effective.counts(is_miss, ~is_miss, groups, at=at, size_factor=size_factor)
        units = len(members) if groups is None else len(np.unique(groups))
        return cls(len(members), units, risk, rows, cutoffs, counts)

    @cached_property
    def p_values(self) -> np.ndarray:
        """At each cutoff, for the null hypothesis that the miss rate exceeds `risk`."""
        return self.counts.p_values(self.risk)

    @property
    def effective_size(self) -> float:
        """The class's effective sample size n, from the p-value (1 − risk)ⁿ of having no misses."""
        return math.log(max(self.p_values[0], np.finfo(float).tiny)) / math.log1p(-self.risk)

    def allowed_by_test(self, alpha: float) -> int:
        """Return the most misses that pass the test at level `alpha`. Zero misses must pass it."""
        return int(np.logical_and.accumulate(self.p_values <= alpha).sum()) - 1

    def allowed_on_average(self) -> int:
        """Return the most misses that keep the expected miss rate of new cases within the risk.

        This is conformal risk control. The result is -1 if the class is too small even for none.
        """
        return int(np.logical_and.accumulate(self.counts.keep_on_average(self.risk)).sum()) - 1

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
        fewest = max(self.allowed_on_average(), 0)
        return fewest + int(is_justified[fewest:].argmax())
