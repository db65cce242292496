"""The widest threshold on a score that keeps a promised error rate (Learn then Test)."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ambiguity.checks import InputError
from ambiguity.methods.referral import evidence
from ambiguity.methods.referral.cases import Cases, Risk, checked_share

START_RATIO = 2.0  # about this many times more cases are accepted at each start than at the last
GROUP_SLACK = 1.5  # a large group is never free of errors, so the first start takes more of them
COPIES = 1.15 ** np.arange(1, 50)  # multiples of the groups at hand, tried to see what it takes
ROUNDING = 1e-6  # of a sum of cases' weights


@dataclass(frozen=True)
class Referral:
    """Accept a case whose score is at most `threshold`; refer the others."""

    threshold: float  # -inf if nothing is safe
    promised: bool  # False for too few groups: the threshold then treats cases as independent
    units: int  # the cases, or groups, that calibration had
    needed: int | None  # about how many it would take, when those were too few


def referral_threshold(
    scores: Any, correct: Any, *, risk: float, level: float = 0.95, groups: Any = None
) -> float:
    """The widest threshold whose error among accepted cases is at most `risk`.

    `scores` (N,) rise with doubt, and `correct` (N,) says which predictions were right, on cases
    that neither training nor the choice of score has seen. Accept a new case if its score is at
    most the result, which is -inf if nothing is safe or the cases are too few to tell. The promise
    holds for a share `level` of calibration sets, and only for new data like the old.

    Where cases are correlated (a patient's visits, a night's epochs), pass `groups` (N,). Groups
    are then the units, and each weighs the same in the error rate.
    Reference: Angelopoulos et al., Learn then Test (2022).

    >>> referral_threshold(range(100), [True] * 80 + [False] * 20, risk=0.05)
    79.0
    """
    risk = checked_share("risk", risk)
    alpha = 1 - checked_share("level", level)
    cases = Cases.of(scores, correct, groups=groups)
    if not len(cases):
        raise InputError("scores must hold at least one case, got none.")
    return promised_threshold(cases, Risk.of(risk), alpha)


def calibrate(
    scores: Any,
    correct: Any,
    labels: Any,
    *,
    risk: Risk,
    level: float = 0.95,
    groups: Any = None,
    eligible: Any = None,
) -> Referral:
    """`referral_threshold`, with what it rests on, and an estimate where groups are too few.

    A class that `risk` names and `labels` lacks has too few cases.

    A case that is not `eligible` is referred whatever its score. It still counts in the size of
    its class and of its group, so that the promise is about the whole rule.
    """
    alpha = 1 - checked_share("level", level)
    cases = Cases.of(scores, correct, labels, groups=groups, eligible=eligible)
    units = cases.units
    threshold = promised_threshold(cases, risk, alpha)
    if threshold > -np.inf:
        return Referral(threshold, promised=True, units=units, needed=None)

    needed = _fewest_units(cases, risk, alpha)
    if cases.groups is not None:
        estimate = promised_threshold(replace(cases, groups=None), risk, alpha)
        if estimate > -np.inf:
            needed = max(needed, _groups_to_bear_out(cases, risk, alpha))
        if needed > units:
            return Referral(estimate, promised=False, units=units, needed=needed)
    return Referral(-np.inf, promised=True, units=units, needed=needed if needed > units else None)


def promised_threshold(cases: Cases, risk: Risk, alpha: float, *, copies: float = 1) -> float:
    """The widest score that passes at level 1 − `alpha`, were there `copies` of each group."""
    ends = cases.ends
    if not len(ends):
        return -np.inf
    passed = np.ones(len(ends), bool)
    if risk.overall:
        passed &= _accepted_error_passes(cases, risk.overall, alpha, copies)
    # Each class's loss only grows with the threshold, so one of them is first to exceed its risk,
    # and only that one's test must not err: none needs a correction.
    for name, share in risk.by_class.items():
        p_values = _class_p_values(cases, name, share, copies)[ends]
        passed &= np.logical_and.accumulate(p_values <= alpha)
    return float(cases.scores[ends][passed].max(initial=-np.inf))


def _class_p_values(cases: Cases, name: str, risk: float, copies: float) -> np.ndarray:
    member = cases.labels == name
    if not member.any():
        return np.ones(len(member))
    if cases.groups is None:
        return evidence.binomial_p_values(cases.wrong & member, member.sum(), risk)
    groups = cases.groups[member]
    losses = cases.wrong[member] / np.bincount(groups)[groups]
    # A first step of nothing stands for the thresholds below this class's first case.
    steps = np.append(0, -losses)
    products = evidence.log_products(steps, np.append(groups[0], groups), start=risk, risk=risk)
    return evidence.group_p_values(copies * products)[np.cumsum(member)]


def _accepted_error_passes(cases: Cases, risk: float, alpha: float, copies: float) -> np.ndarray:
    """Which distinct scores pass, by fixed-sequence tests from a few starts.

    Each start has an equal part of `alpha`. A sequence widens the threshold until a test fails;
    if it gets as far as the next start, it hands its part on (the fallback procedure).
    """
    accepted, p_values = _accepted_error_p_values(cases, risk, copies)
    wanted = _starts(accepted[-1], risk, alpha, grouped=cases.groups is not None)
    starts = np.unique(np.searchsorted(accepted, np.minimum(wanted, accepted[-1]) - ROUNDING))
    passed = np.zeros(len(accepted), dtype=bool)
    parts = 0
    for start, stop in pairwise([*starts, len(accepted)]):
        handed_on = start > 0 and passed[start - 1]
        parts = parts + 1 if handed_on else 1
        allowed = alpha * parts / len(starts)
        passed[start:stop] = np.logical_and.accumulate(p_values[start:stop] <= allowed)
    return passed


def _accepted_error_p_values(
    cases: Cases, risk: float, copies: float
) -> tuple[np.ndarray, np.ndarray]:
    """At each distinct score: how many units are accepted, and the p-value of their error."""
    if cases.groups is None:
        accepted = np.arange(1, len(cases) + 1)
        p_values = evidence.binomial_p_values(cases.wrong, accepted, risk)
    else:
        weights = 1 / np.bincount(cases.groups)[cases.groups]
        accepted = copies * np.cumsum(weights)
        steps = weights * (risk - cases.wrong)
        products = evidence.log_products(steps, cases.groups, start=0, risk=risk)
        p_values = evidence.group_p_values(copies * products)
    return accepted[cases.ends], p_values[cases.ends]


def _starts(units: float, risk: float, alpha: float, *, grouped: bool) -> np.ndarray:
    """How many units are accepted at each start: from the fewest that could pass, to all."""
    room = max(1, units / evidence.fewest(risk, alpha, grouped=grouped))
    count = 1 + int(np.log(room) / np.log(START_RATIO))
    first = evidence.fewest(risk, alpha / count, grouped=grouped)
    return np.geomspace(GROUP_SLACK * first if grouped else first, units, count)


def _groups_to_bear_out(cases: Cases, risk: Risk, alpha: float) -> int:
    """How many groups like these would give a promise; 0 if no number would."""
    for copies in COPIES:
        if promised_threshold(cases, risk, alpha, copies=copies) > -np.inf:
            return math.ceil(cases.units * copies)
    return 0


def _fewest_units(cases: Cases, risk: Risk, alpha: float) -> int:
    """How many units it takes even if none is wrong, with classes as common as they are here."""
    grouped = cases.groups is not None
    unit = np.arange(len(cases)) if cases.groups is None else cases.groups
    needs = [evidence.fewest(risk.overall, alpha, grouped=grouped)] if risk.overall else []
    for name, share in risk.by_class.items():
        having = len(np.unique(unit[cases.labels == name]))
        of_class = evidence.fewest(share, alpha, grouped=grouped)
        needs.append(math.ceil(of_class * max(1, cases.units) / max(1, having)))
    return max(needs)
