"""The widest threshold on a score that keeps a promised error rate (Learn then Test)."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ambiguity.arrays import as_codes, as_numbers
from ambiguity.checks import InputError
from ambiguity.uncertainty.evidence import betting, binomial, fewest, log_wealth

START_RATIO = 2.0  # about this many times more cases are accepted at each start than at the last
COPIES = 1.15 ** np.arange(1, 50)  # multiples of the groups at hand, tried to see what it takes


@dataclass(frozen=True)
class Referral:
    """Accept a case whose score is at most `threshold`; refer the others."""

    threshold: float  # -inf if nothing is safe
    promised: bool  # False for too few groups: the threshold then treats cases as independent
    units: int  # the cases, or groups, that calibration had
    needed: int | None  # about how many it would take, when those were too few


@dataclass(frozen=True)
class _Cases:
    """Calibration cases in order of score."""

    scores: np.ndarray
    wrong: np.ndarray
    labels: np.ndarray
    groups: np.ndarray | None  # codes from 0; None where cases are independent

    @property
    def ends(self) -> np.ndarray:
        """The last case of each score: ties are accepted or referred together."""
        return np.flatnonzero(np.append(self.scores[1:] != self.scores[:-1], True))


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
    risk, alpha = _share("risk", risk), 1 - _share("level", level)
    cases = _sorted_cases(scores, correct, None, groups)
    if not len(cases.scores):
        raise InputError("scores must hold at least one case, got none.")
    return _threshold(cases, risk, alpha)


def calibrate(
    scores: Any,
    correct: Any,
    labels: Any,
    *,
    risk: float | Mapping[str, float],
    level: float = 0.95,
    groups: Any = None,
) -> Referral:
    """`referral_threshold`, with what it rests on, and an estimate where groups are too few.

    A map as `risk` bounds, for each true class in `labels` that it names, the share of that class
    that is accepted wrongly. A class that `labels` lacks has too few cases.
    """
    risk, alpha = _risks(risk), 1 - _share("level", level)
    cases = _sorted_cases(scores, correct, labels, groups)
    units = len(cases.scores) if cases.groups is None else len(np.unique(cases.groups))
    if (threshold := _threshold(cases, risk, alpha)) > -np.inf:
        return Referral(threshold, True, units, None)
    needed = _fewest_units(cases, risk, alpha, units)
    if cases.groups is not None:
        estimate = _threshold(_Cases(cases.scores, cases.wrong, cases.labels, None), risk, alpha)
        if estimate > -np.inf:  # would more groups like these bear it out?
            enough = (more for more in COPIES if _threshold(cases, risk, alpha, more) > -np.inf)
            needed = max(needed, int(np.ceil(units * next(enough, 0))))
        if needed > units:
            return Referral(estimate, False, units, needed)
    return Referral(-np.inf, True, units, needed if needed > units else None)


def _threshold(
    cases: _Cases, risk: float | dict[str, float], alpha: float, copies: float = 1
) -> float:
    """The widest score that passes, were there `copies` of each group."""
    if not len(cases.scores):
        return -np.inf
    if isinstance(risk, dict):
        # Each class's loss only grows with the threshold, so one of them is first to exceed its
        # risk, and only that one's test must not err: none needs a correction.
        passes = [_class_p_values(cases, name, risk[name], copies) <= alpha for name in risk]
        passed = np.logical_and.accumulate(np.all(passes, axis=0)[cases.ends])
    else:
        passed = _accepted_error_passes(cases, risk, alpha, copies)
    return float(cases.scores[cases.ends][passed].max(initial=-np.inf))


def _class_p_values(cases: _Cases, name: str, risk: float, copies: float) -> np.ndarray:
    member = cases.labels == name
    if not member.any():
        return np.ones(len(member))
    if cases.groups is None:
        return binomial(cases.wrong & member, member.sum(), risk)
    groups = cases.groups[member]
    losses = cases.wrong[member] / np.bincount(groups)[groups]
    # A first step of nothing stands for the thresholds below this class's first case.
    wealth = log_wealth(np.append(0, -losses), np.append(groups[0], groups), risk, risk)
    return betting(copies * wealth)[np.cumsum(member)]


def _accepted_error_passes(cases: _Cases, risk: float, alpha: float, copies: float) -> np.ndarray:
    """Which distinct scores pass, by fixed-sequence tests from a few starts.

    Each start has an equal part of `alpha`. A sequence widens the threshold until a test fails;
    if it gets as far as the next start, it hands its part on (the fallback procedure).
    """
    if cases.groups is None:
        accepted = np.arange(1, len(cases.wrong) + 1)
        p_values = binomial(cases.wrong, accepted, risk)
    else:
        weights = 1 / np.bincount(cases.groups)[cases.groups]
        accepted = copies * np.cumsum(weights)  # in groups
        gains = weights * (risk - cases.wrong)
        p_values = betting(copies * log_wealth(gains, cases.groups, 0, risk))
    accepted, p_values = accepted[cases.ends], p_values[cases.ends]
    starts = _starts(accepted[-1], risk, alpha, grouped=cases.groups is not None)
    places = np.unique(np.searchsorted(accepted, np.minimum(starts, accepted[-1]) - 1e-6))
    passed, parts = np.zeros(len(accepted), dtype=bool), 0
    for start, stop in zip(places, [*places[1:], len(accepted)], strict=True):
        parts = parts + 1 if start and passed[start - 1] else 1
        allowed = alpha * parts / len(places)
        passed[start:stop] = np.logical_and.accumulate(p_values[start:stop] <= allowed)
    return passed


def _starts(units: float, risk: float, alpha: float, grouped: bool) -> np.ndarray:
    """How many units are accepted at each start: from the fewest that could pass, to all."""
    slack = 1.5 if grouped else 1  # a large group is never free of errors
    count = 1 + int(np.log(max(1, units / fewest(risk, alpha, grouped))) / np.log(START_RATIO))
    return np.geomspace(slack * fewest(risk, alpha / count, grouped), units, count)


def _fewest_units(cases: _Cases, risk: float | dict[str, float], alpha: float, units: int) -> int:
    """How many units it takes even if none is wrong, with classes as common as they are here."""
    grouped = cases.groups is not None
    if not isinstance(risk, dict):
        return fewest(risk, alpha, grouped)
    unit = np.arange(units) if cases.groups is None else cases.groups
    having = {name: max(1, len(np.unique(unit[cases.labels == name]))) for name in risk}
    return max(
        int(np.ceil(fewest(risk[name], alpha, grouped) * max(1, units) / having[name]))
        for name in risk
    )


def _sorted_cases(scores: Any, correct: Any, labels: Any, groups: Any) -> _Cases:
    scores, correct = as_numbers("scores", scores), as_numbers("correct", correct)
    if scores.ndim != 1 or correct.shape != scores.shape:
        raise InputError(
            f"scores and correct must both have shape (N,), got {scores.shape} and {correct.shape}."
        )
    if len(others := correct[(correct != 0) & (correct != 1)]):
        raise InputError(f"correct must hold True and False, or 1 and 0, got {others[0]}.")
    count, order = len(scores), np.argsort(scores, kind="stable")
    codes, names = as_codes("labels", np.zeros(count) if labels is None else labels, count)
    if groups is not None:
        groups, group_names = as_codes("groups", groups, count)
        groups = None if 0 < len(group_names) == count else groups[order]
    spelt = np.array([str(name) for name in names], dtype=object)
    return _Cases(scores[order].astype(float), correct[order] == 0, spelt[codes[order]], groups)


def _risks(risk: float | Mapping[str, float]) -> float | dict[str, float]:
    if not isinstance(risk, Mapping):
        return _share("risk", risk)
    if not risk:
        raise InputError("risk must name at least one class, got an empty map.")
    return {str(name): _share(f"risk of class {name!r}", share) for name, share in risk.items()}


def _share(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 1e-9 <= float(value) <= 1 - 1e-9:
        raise InputError(f"{name} must be a number between 0 and 1, such as 0.05, got {value!r}.")
    return float(value)
