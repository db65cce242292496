"""The referral rule from labelled predictions: a cutoff for each class, then a score threshold.

The cutoffs bound each class's miss rate, and the threshold bounds the error among accepted cases.
The significance level is split in half between the two kinds (Bonferroni). As in Holm's method, a
bound that holds without referring anything passes its part of the level on to the others.
"""

import math
from dataclasses import dataclass

import numpy as np

from ambiguity.methods.referral import effective
from ambiguity.methods.referral.cases import Answers, Cases, Risk
from ambiguity.methods.referral.cutoffs import Misses, rules_out_rivals
from ambiguity.methods.referral.threshold import safe_threshold, threshold_on_average

ALPHA = 0.05  # the family-wise error rate: the share of calibration sets where any bound may fail
GROUPS_TO_DECIDE = 10  # the fewest for an estimated rule; fewer do not show how groups differ
GROUPS_TO_PROMISE = 30  # the fewest for a rule that rests on hypothesis tests


@dataclass(frozen=True)
class Bounds:
    threshold: float  # -inf accepts nothing
    cutoffs: np.ndarray  # (K,); infinite for a class that needs none
    protected: list[int]  # the classes whose miss rates are bounded, and not only estimated

    def accepts(self, answers: Answers) -> np.ndarray:
        """Return (N,) flags of the cases that are within the threshold and all the cutoffs."""
        is_within_threshold = (answers.scores <= self.threshold) & (answers.scores < np.inf)
        return is_within_threshold & rules_out_rivals(
            answers.probabilities, answers.predicted, self.cutoffs
        )


def safe_bounds(answers: Answers, risk: Risk, size_factor: float = 1) -> Bounds:
    """Return the most permissive bounds that pass their hypothesis tests.

    The tests treat the sample as `size_factor` times as large as it is, with the same error rates.
    """
    misses = _misses_by_class(answers, risk, size_factor=size_factor)
    threshold_binds = risk.overall is not None
    protected = _protected_classes(misses, answers, ALPHA / (1 + threshold_binds), size_factor)
    unprotected = {label: misses[label] for label in misses.keys() - protected}
    allowed = _estimated_allowances(answers, risk, unprotected)
    binding = set(protected)
    threshold = np.inf
    while True:  # until no further bound turns out to be slack and frees its part of the level
        bounds_before = len(binding) + threshold_binds
        class_alpha = ALPHA / (1 + threshold_binds) / max(len(binding), 1)
        allowed |= {label: misses[label].allowed_by_test(class_alpha) for label in binding}
        binding = {label for label in binding if allowed[label] < len(misses[label].rows)}
        cutoffs, cases = _apply_cutoffs(answers, misses, allowed)
        if risk.overall:
            threshold_alpha = ALPHA / (1 + bool(binding))
            threshold = safe_threshold(
                cases, risk.overall, threshold_alpha, size_factor=size_factor
            )
            threshold_binds &= bool((cases.scores[cases.ends] > threshold).any())
        if not binding or len(binding) + threshold_binds == bounds_before:
            return Bounds(threshold, cutoffs, protected)


def bounds_on_average(answers: Answers, risk: Risk, size_factor: float = 1) -> Bounds:
    """Return the most permissive bounds that keep the risk in expectation over calibration sets."""
    misses = _misses_by_class(answers, risk, size_factor)
    allowed = _estimated_allowances(answers, risk, misses)
    cutoffs, cases = _apply_cutoffs(answers, misses, allowed)
    threshold = threshold_on_average(cases, risk.overall, size_factor) if risk.overall else np.inf
    protected = [label for label in misses if allowed[label] == misses[label].allowed_on_average()]
    return Bounds(threshold, cutoffs, protected)


def _misses_by_class(answers: Answers, risk: Risk, size_factor: float = 1) -> dict[int, Misses]:
    return {
        label: Misses.of(answers, label, class_risk, size_factor)
        for label, name in enumerate(answers.classes)
        if (class_risk := risk.of_class(name)) and risk.can_miss(name)
    }


def _protected_classes(
    misses: dict[int, Misses], answers: Answers, alpha: float, size_factor: float
) -> list[int]:
    """Return the largest set of classes whose tests can share `alpha`, taking large classes first.

    Each protected class causes referrals for its own outliers. The more classes are protected, the
    more misses each must therefore be able to afford, or few cases would be left to accept.
    """
    min_units = 0 if answers.groups is None else GROUPS_TO_PROMISE / size_factor
    eligible = [label for label, each in misses.items() if each.units >= min_units]
    eligible.sort(key=lambda label: misses[label].p_values[0])
    sizes = np.array([misses[label].effective_size for label in eligible])
    risks = np.array([misses[label].risk for label in eligible])
    for count in range(len(eligible), 0, -1):
        affordable_misses = max(0, int(math.log2(count)) - 1)
        p_values = effective.binomial_p_value(affordable_misses, sizes[:count], risks[:count])
        splits_a_tie = count < len(eligible) and sizes[count] == sizes[count - 1]
        if p_values.max() <= alpha / count and not splits_a_tie:
            return sorted(eligible[:count])
    return []


def _estimated_allowances(
    answers: Answers, risk: Risk, misses: dict[int, Misses]
) -> dict[int, int]:
    """Return how many cases of each class may be missed, by point estimate.

    A class that the user named keeps its risk however many referrals that takes.
    """
    allowed = {}
    for label, each in misses.items():
        allowed[label] = max(each.allowed_on_average(), 0)
        if risk.protects_classes and allowed[label] < len(each.rows):
            is_rival = (answers.predicted != label) & (answers.scores < np.inf)
            rivals = answers.probabilities[is_rival, label]
            allowed[label] = each.allowed_if_informative(rivals, ALPHA / len(misses))
    return allowed


def _apply_cutoffs(
    answers: Answers, misses: dict[int, Misses], allowed: dict[int, int]
) -> tuple[np.ndarray, Cases]:
    """Return the cutoffs that allow so many misses, and the cases left for the threshold."""
    cutoffs = np.full(len(answers.classes), np.inf)
    for label, count in allowed.items():
        cutoffs[label] = misses[label].cutoffs[count]
    eligible = rules_out_rivals(answers.probabilities, answers.predicted, cutoffs)
    for label, count in allowed.items():
        # A cutoff stops just short of an error. Omitting it would bias the error rate low.
        eligible[misses[label].rows[count : count + 1]] = True
    return cutoffs, answers.cases(eligible)
