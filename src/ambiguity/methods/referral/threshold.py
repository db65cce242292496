"""The widest threshold on a score that keeps a promised error rate (Learn then Test)."""

from itertools import pairwise
from typing import Any

import numpy as np

from ambiguity.checks import InputError
from ambiguity.methods.referral import effective, evidence
from ambiguity.methods.referral.cases import Cases, checked_share

START_RATIO = 2.0  # about this many times more cases are accepted at each start than at the last
GROUP_SLACK = 1.5  # a large group is never free of errors, so the first start takes more of them
FIRST_GROUPS = 4  # by effective size, a start has at least the cases of so many groups
MOST_TESTS = 5000  # by effective size; among more scores, every so many are tried
ROUNDING = 1e-6  # of a sum of cases' weights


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
    if cases.groups is None:
        return safe_threshold(cases, risk, alpha)
    ends = cases.ends
    weights = 1 / np.bincount(cases.groups)[cases.groups]
    products = evidence.log_products(weights * (risk - cases.wrong), cases.groups, risk)
    accepted = np.cumsum(weights)[ends]
    starts = _starts(accepted[-1], risk, alpha, of_groups=True)
    passed = _passed(evidence.group_p_values(products)[ends], accepted, starts, alpha)
    return float(cases.scores[ends][passed].max(initial=-np.inf))


def safe_threshold(cases: Cases, risk: float, alpha: float, stretch: float = 1) -> float:
    """The widest score that passes at level 1 − `alpha`, were there `stretch` times the cases.

    For independent cases the tests are exact. Groups count by their `effective` size.
    """
    ends = cases.ends
    if not len(ends):
        return -np.inf
    ends = ends[:: -1 - len(ends) // MOST_TESTS][::-1]
    steps = np.ones(len(cases))
    p_values = effective.p_values(
        cases.wrong, steps, cases.groups, at=ends, risk=risk, stretch=stretch
    )
    accepted = stretch * (ends + 1)
    least = FIRST_GROUPS * stretch * len(cases) / cases.units
    passed = _passed(p_values, accepted, _starts(accepted[-1], risk, alpha, least=least), alpha)
    return float(cases.scores[ends][passed].max(initial=-np.inf))


def estimated_threshold(cases: Cases, risk: float) -> float:
    """The widest threshold that keeps `risk` on these very cases, or -inf. It promises nothing.

    It must accept 1/`risk` cases, since fewer cannot show so low a rate even roughly.
    """
    ends = cases.ends
    is_kept = (np.cumsum(cases.wrong)[ends] <= risk * (ends + 1)) & (ends + 1 >= 1 / risk)
    return float(cases.scores[ends][is_kept].max(initial=-np.inf))


def _passed(
    p_values: np.ndarray, accepted: np.ndarray, starts: np.ndarray, alpha: float
) -> np.ndarray:
    """Which thresholds pass, by fixed-sequence tests from a few numbers of accepted units.

    Each start has an equal part of `alpha`. A sequence widens the threshold until a test fails;
    if it gets as far as the next start, it hands its part on (the fallback procedure).
    """
    starts = np.unique(np.searchsorted(accepted, np.minimum(starts, accepted[-1]) - ROUNDING))
    passed = np.zeros(len(accepted), dtype=bool)
    parts = 0
    for start, stop in pairwise([*starts, len(accepted)]):
        handed_on = start > 0 and passed[start - 1]
        parts = parts + 1 if handed_on else 1
        allowed = alpha * parts / len(starts)
        passed[start:stop] = np.logical_and.accumulate(p_values[start:stop] <= allowed)
    return passed


def _starts(
    units: float, risk: float, alpha: float, *, least: float = 0, of_groups: bool = False
) -> np.ndarray:
    """How many units are accepted at each start: from the fewest that could pass, to all."""
    room = max(1, units / max(least, evidence.fewest(risk, alpha, grouped=of_groups)))
    count = 1 + int(np.log(room) / np.log(START_RATIO))
    first = max(least, evidence.fewest(risk, alpha / count, grouped=of_groups))
    return np.geomspace(GROUP_SLACK * first if of_groups else first, units, count)
