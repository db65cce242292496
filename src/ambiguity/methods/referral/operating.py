"""Power and sample size of the threshold's test, estimated by the bootstrap.

`held_out` are cases that the model which scored them has not seen, the more the better.
"""

import math
from collections.abc import Iterator

import numpy as np

from ambiguity.methods.referral.bounds import ALPHA, GROUPS_TO_PROMISE
from ambiguity.methods.referral.cases import Cases
from ambiguity.methods.referral.threshold import estimated_threshold, safe_threshold

MOST_DRAWS = 200
FEWEST_DRAWS = 20
DRAWN_CASES = 400_000  # in all the draws of one size, which bounds the time
TOLERATED_EMPTY = 0.2  # a size is enough when no more of its draws than this accept nothing
GROWTH = 1.4  # from one size that is tried to the next
FIRST_UNITS = 10
MOST_CASES = 100_000  # no larger calibration set is tried
MOST_EXTRAPOLATION = 30  # nor one that is more than this many times the cases at hand


def empty_share(held_out: Cases, risk: float, units: int, *, seed: int = 0) -> float:
    """Return the share of bootstrap samples of `units` cases or groups that accept nothing."""
    if not len(held_out) or not units:
        return 1.0
    draws = _draw_count(held_out, units)
    return sum(_draws_are_empty(held_out, risk, units, draws, seed)) / draws


def units_needed(held_out: Cases, risk: float, units: int = 0, *, seed: int = 0) -> int | None:
    """Return about how many calibration cases or groups give the test of `risk` a power of 80%.

    The search starts above the `units` at hand. None means that no size within its limits is
    enough.
    """
    if estimated_threshold(held_out, risk) == -np.inf:
        return None
    most_cases = min(MOST_CASES, MOST_EXTRAPOLATION * len(held_out))
    most_units = most_cases * held_out.units / len(held_out)
    min_units = FIRST_UNITS if held_out.groups is None else GROUPS_TO_PROMISE
    units = max(min_units, math.ceil(GROWTH * units))
    while units <= most_units:
        if _mostly_accepts(held_out, risk, units, seed):
            return units
        units = math.ceil(GROWTH * units)
    return None


def _mostly_accepts(held_out: Cases, risk: float, units: int, seed: int) -> bool:
    """Return whether enough bootstrap samples accept something, stopping once too many do not."""
    draws = _draw_count(held_out, units)
    empty = 0
    for is_empty in _draws_are_empty(held_out, risk, units, draws, seed):
        empty += is_empty
        if empty > TOLERATED_EMPTY * draws:
            return False
    return True


def _draw_count(held_out: Cases, units: int) -> int:
    cases = units * len(held_out) / held_out.units
    return int(np.clip(DRAWN_CASES / cases, FEWEST_DRAWS, MOST_DRAWS))


def _draws_are_empty(
    cases: Cases, risk: float, units: int, draws: int, seed: int
) -> Iterator[bool]:
    rng = np.random.default_rng(seed)
    for _ in range(draws):
        yield safe_threshold(_bootstrap_sample(cases, units, rng), risk, ALPHA) == -np.inf


def _bootstrap_sample(cases: Cases, units: int, rng: np.random.Generator) -> Cases:
    """Draw `units` cases or groups with replacement. Each copy of a group is a new group."""
    if cases.groups is None:
        rows = np.sort(rng.integers(len(cases), size=units))
        return Cases(cases.scores[rows], cases.wrong[rows], groups=None)
    group_count = cases.groups.max() + 1  # the codes are consecutive
    copies = np.bincount(rng.integers(group_count, size=units), minlength=group_count)
    rows = np.repeat(np.arange(len(cases)), copies[cases.groups])
    which_copy = np.arange(len(rows)) - np.searchsorted(rows, rows)
    first_code = np.cumsum(copies) - copies
    groups = first_code[cases.groups[rows]] + which_copy
    return Cases(cases.scores[rows], cases.wrong[rows], groups)
