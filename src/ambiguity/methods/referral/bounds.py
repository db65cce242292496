"""The whole rule from labelled answers: a cutoff for each class, and then a threshold on a score.

The cutoffs bound each class's misses, and the threshold the error among accepted cases. Each
kind has half of the chance that a promise may break. As in Holm's method, a bound that passes with
no limit at all hands its part on to the others.
"""

import math
from dataclasses import dataclass

import numpy as np

from ambiguity.methods.referral import effective
from ambiguity.methods.referral.cases import Answers, Cases, Risk
from ambiguity.methods.referral.cutoffs import Misses, rules_out_rivals
from ambiguity.methods.referral.threshold import estimated_threshold, safe_threshold

ALPHA = 0.05  # the share of calibration sets for which any part of a promise may fail
GROUPS_TO_DECIDE = 10  # by estimate; fewer do not show how groups differ
GROUPS_TO_PROMISE = 30


@dataclass(frozen=True)
class Bounds:
    threshold: float  # -inf accepts nothing
    cutoffs: np.ndarray  # (K,); infinite for a class that needs none
    protected: list[int]  # the classes whose cutoffs rest on a test, and on no estimate

    def accepts(self, answers: Answers) -> np.ndarray:
        is_sure = (answers.scores <= self.threshold) & (answers.scores < np.inf)
        return is_sure & rules_out_rivals(answers.probabilities, answers.predicted, self.cutoffs)


def safe_bounds(answers: Answers, risk: Risk, stretch: float = 1) -> Bounds:
    """The widest that pass their tests, were there `stretch` times the answers."""
    misses = _misses(answers, risk, stretch)
    threshold_binds = risk.overall is not None
    protected = _protected(misses, answers, ALPHA / (1 + threshold_binds), stretch)
    allowed = _estimates(answers, risk, {key: misses[key] for key in misses.keys() - protected})
    binding = set(protected)
    threshold = np.inf
    while True:
        before = len(binding) + threshold_binds
        for_each_class = ALPHA / (1 + threshold_binds) / max(len(binding), 1)
        allowed |= {label: misses[label].promised(for_each_class) for label in binding}
        binding = {label for label in binding if allowed[label] < len(misses[label].rows)}
        cutoffs, cases = _within_cutoffs(answers, misses, allowed)
        if risk.overall:
            threshold = safe_threshold(cases, risk.overall, ALPHA / (1 + bool(binding)), stretch)
            threshold_binds &= bool((cases.scores[cases.ends] > threshold).any())
        if not binding or len(binding) + threshold_binds == before:
            return Bounds(threshold, cutoffs, protected)


def estimated_bounds(answers: Answers, risk: Risk) -> Bounds:
    """The widest that keep the risk on these very answers. They promise nothing."""
    misses = _misses(answers, risk)
    cutoffs, cases = _within_cutoffs(answers, misses, _estimates(answers, risk, misses))
    threshold = estimated_threshold(cases, risk.overall) if risk.overall else np.inf
    return Bounds(threshold, cutoffs, protected=[])


def _misses(answers: Answers, risk: Risk, stretch: float = 1) -> dict[int, Misses]:
    return {
        label: Misses.of(answers, label, share, stretch)
        for label, name in enumerate(answers.classes)
        if (share := risk.of_class(name))
    }


def _protected(
    misses: dict[int, Misses], answers: Answers, alpha: float, stretch: float
) -> list[int]:
    """The most classes that can share `alpha`, from the largest down.

    Each class refers cases for its own strays. So the more they are, the more misses each must be
    able to afford, or little would be left to decide.
    """
    least_units = 0 if answers.groups is None else GROUPS_TO_PROMISE / stretch
    able = [label for label, each in misses.items() if each.units >= least_units]
    able.sort(key=lambda label: misses[label].p_values[0])
    worths = np.array([misses[label].worth for label in able])
    risks = np.array([misses[label].risk for label in able])
    for count in range(len(able), 0, -1):
        spare = max(0, int(math.log2(count)) - 1)
        p_values = effective.binomial(spare, worths[:count], risks[:count])
        splits_a_tie = count < len(able) and worths[count] == worths[count - 1]
        if p_values.max() <= alpha / count and not splits_a_tie:
            return sorted(able[:count])
    return []


def _estimates(answers: Answers, risk: Risk, misses: dict[int, Misses]) -> dict[int, int]:
    """How many of each class may be missed. One that the user names is served at any price."""
    allowed = {}
    for label, each in misses.items():
        allowed[label] = each.estimated()
        if risk.protects_classes and allowed[label] < len(each.rows):
            is_rival = (answers.predicted != label) & (answers.scores < np.inf)
            rivals = answers.probabilities[is_rival, label]
            allowed[label] = each.worthwhile(rivals, ALPHA / len(misses))
    return allowed


def _within_cutoffs(
    answers: Answers, misses: dict[int, Misses], allowed: dict[int, int]
) -> tuple[np.ndarray, Cases]:
    """The cutoffs that allow so many misses, and the cases that they leave to the threshold."""
    cutoffs = np.full(len(answers.classes), np.inf)
    for label, count in allowed.items():
        cutoffs[label] = misses[label].cutoffs[count]
    eligible = rules_out_rivals(answers.probabilities, answers.predicted, cutoffs)
    for label, count in allowed.items():
        # A cutoff stops just short of an error. Leaving that one out would flatter the rest.
        eligible[misses[label].rows[count : count + 1]] = True
    return cutoffs, answers.cases(eligible)
