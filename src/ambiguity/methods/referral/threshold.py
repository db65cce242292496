"""The widest threshold on a score that keeps a promised error rate (Learn then Test)."""

from itertools import pairwise
from typing import Any

import numpy as np

from ambiguity.checks import InputError
from ambiguity.methods.referral import effective, evidence
from ambiguity.methods.referral.cases import Cases, checked_share
from ambiguity.methods.referral.spending import nominal_levels

START_RATIO = 2.0  # about this many times more cases are accepted at each start than at the last
GROUP_SLACK = 1.5  # a large group is never free of errors, so the first start takes more of them
FIRST_GROUPS = 4  # in `safe_threshold`, a start has at least the cases of so many groups
MOST_LOOKS = 200  # of a group sequential test; more candidate thresholds are evenly subsampled
MOST_TESTS = 5000  # likewise, of the fixed sequences in `safe_threshold`
ROUNDING = 1e-6  # of a sum of cases' weights


def referral_threshold(
    scores: Any, correct: Any, *, risk: float, level: float = 0.95, groups: Any = None
) -> float:
    """Return the widest threshold whose error among accepted cases is at most `risk`.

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
    ends = cases.ends
    if cases.groups is None:
        accepted, p_values = ends + 1, error_counts(cases, ends).p_values(risk)
    else:
        weights = 1 / np.bincount(cases.groups)[cases.groups]
        products = evidence.log_products(weights * (risk - cases.wrong), cases.groups, risk)
        accepted, p_values = np.cumsum(weights)[ends], evidence.group_p_values(products)[ends]
    starts = _sequence_starts(accepted[-1], risk, alpha, of_groups=cases.groups is not None)
    passed = _fixed_sequence_tests(p_values, accepted, starts, alpha)
    return float(cases.scores[ends][passed].max(initial=-np.inf))


def safe_threshold(cases: Cases, risk: float, alpha: float, size_factor: float = 1) -> float:
    """Return the widest threshold that passes Learn then Test at level `alpha`, or -inf.

    Independent cases get exact binomial tests with alpha spending. Groups count by their effective
    sample size. Their p-values move together from one threshold to the next, which alpha spending
    would not allow for, so they are tested in fixed sequences. The tests treat the sample as
    `size_factor` times as large as it is, with the same error rates.
    """
    ends = cases.ends
    if not len(ends):
        return -np.inf
    most = MOST_LOOKS if cases.groups is None else MOST_TESTS
    if len(ends) > most:
        evenly = np.linspace(ends[0], ends[-1], most)
        ends = ends[np.unique(np.searchsorted(ends, evenly, side="right") - 1)]
    p_values = error_counts(cases, ends, size_factor).p_values(risk)
    accepted = size_factor * (ends + 1)
    if cases.groups is None:
        passed = p_values <= nominal_levels(tuple(map(round, accepted.tolist())), risk, alpha)
    else:
        min_accepted = FIRST_GROUPS * size_factor * len(cases) / cases.units
        starts = _sequence_starts(accepted[-1], risk, alpha, min_accepted=min_accepted)
        passed = _fixed_sequence_tests(p_values, accepted, starts, alpha)
    return float(cases.scores[ends][passed].max(initial=-np.inf))


def threshold_on_average(cases: Cases, risk: float, size_factor: float = 1) -> float:
    """Return the widest threshold that keeps `risk` in expectation, or -inf.

    This is conformal selection (Jin and Candès 2023) for a large batch of new cases. The conformal
    p-value of a score is (1 + the errors up to it) / (N + 1), and the Benjamini–Hochberg procedure
    accepts up to the last score whose p-value is within `risk` times the share accepted. That share
    is taken from these cases, so that no decision depends on the other cases of its batch.
    """
    ends = cases.ends
    if not len(ends):
        return -np.inf
    keeps_risk = error_counts(cases, ends, size_factor).keep_on_average(risk)
    return float(cases.scores[ends][keeps_risk].max(initial=-np.inf))


def estimated_threshold(cases: Cases, risk: float) -> float:
    """Return the widest threshold that meets `risk` in sample, or -inf. It has no guarantee.

    It must accept 1/`risk` cases, since fewer cannot show so low a rate even roughly.
    """
    ends = cases.ends
    accepted = ends + 1
    errors = np.cumsum(cases.wrong)[ends]
    meets_risk = (errors <= risk * accepted) & (accepted >= 1 / risk)
    return float(cases.scores[ends][meets_risk].max(initial=-np.inf))


def error_counts(cases: Cases, ends: np.ndarray, size_factor: float = 1) -> effective.Counts:
    """Return the errors among the cases up to each of the indices `ends`."""
    steps = np.ones(len(cases))
    return effective.counts(cases.wrong, steps, cases.groups, at=ends, size_factor=size_factor)


def _fixed_sequence_tests(
    p_values: np.ndarray, accepted: np.ndarray, starts: np.ndarray, alpha: float
) -> np.ndarray:
    """Return which thresholds pass, by fixed-sequence testing from several `starts`.

    Each start has an equal part of `alpha`. A sequence widens the threshold until a test fails;
    if it gets as far as the next start, it hands its part on (the fallback procedure).
    """
    starts = np.unique(np.searchsorted(accepted, np.minimum(starts, accepted[-1]) - ROUNDING))
    passed = np.zeros(len(accepted), dtype=bool)
    parts = 0
    for start, stop in pairwise([*starts, len(accepted)]):
        inherits_level = start > 0 and passed[start - 1]
        parts = parts + 1 if inherits_level else 1
        level = alpha * parts / len(starts)
        passed[start:stop] = np.logical_and.accumulate(p_values[start:stop] <= level)
    return passed


def _sequence_starts(
    units: float, risk: float, alpha: float, *, min_accepted: float = 0, of_groups: bool = False
) -> np.ndarray:
    """Return the number of accepted units at which each sequence of tests starts.

    The numbers rise geometrically from the fewest that could pass a test to all `units`.
    """
    size_ratio = max(
        1, units / max(min_accepted, evidence.min_sample_size(risk, alpha, grouped=of_groups))
    )
    count = 1 + int(np.log(size_ratio) / np.log(START_RATIO))
    first = max(min_accepted, evidence.min_sample_size(risk, alpha / count, grouped=of_groups))
    return np.geomspace(GROUP_SLACK * first if of_groups else first, units, count)
