"""What a referral rule would do at other risks, with more cases, or after another draw of them.

`held_out` are cases that the model which scored them has not seen, the more the better.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ambiguity.methods.referral.cases import Cases, Risk
from ambiguity.methods.referral.threshold import promised_threshold

RISKS = (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3)
ALPHA = 0.05  # the share of calibration sets for which a promise may fail
MOST_DRAWS = 200
FEWEST_DRAWS = 20
DRAWN_CASES = 400_000  # in all the draws of one size, which bounds the time
TOLERATED_EMPTY = 0.2  # a size is enough when no more of its draws than this accept nothing
GROWTH = 1.4  # from one size that is tried to the next
FIRST_UNITS = 10
MOST_CASES = 100_000  # no larger calibration set is tried
MOST_EXTRAPOLATION = 30  # nor one that is more than this many times the cases at hand


@dataclass(frozen=True)
class Point:
    """A row of `operating_points`. A share of no cases is NaN."""

    risk: float
    promised: bool
    threshold: float
    accepted: float
    accepted_error: float


def operating_points(
    calibration: Cases, held_out: Cases, risk: float | None = None
) -> pd.DataFrame:
    """Two rows for each of `RISKS`, and for a further `risk` among accepted cases.

    Where `promised` is true, `threshold` is the one that `calibration` could promise, had that
    risk been chosen beforehand. Otherwise it is estimated from `held_out`. In both, `accepted` and
    `accepted_error` are measured on `held_out`.
    """
    rows = []
    for each in sorted({*RISKS, risk} if risk else RISKS):
        thresholds = {
            True: promised_threshold(calibration, Risk.of(each), ALPHA),
            False: estimated_threshold(held_out, Risk.of(each)),
        }
        for promised, threshold in thresholds.items():
            wrong = held_out.wrong[held_out.scores <= threshold]
            accepted = len(wrong) / len(held_out) if len(held_out) else np.nan
            error = wrong.mean() if len(wrong) else np.nan
            rows.append(Point(each, promised, threshold, accepted, error))
    return pd.DataFrame(rows)


def estimated_threshold(held_out: Cases, risk: Risk) -> float:
    """The widest threshold that keeps `risk` on these very cases, or -inf. It promises nothing.

    It must accept 1/`risk` cases, since fewer cannot show so low a rate even roughly.
    """
    kept = np.ones(len(held_out), dtype=bool)
    if risk.overall:
        accepted = np.arange(1, len(held_out) + 1)
        kept &= np.cumsum(held_out.wrong) <= risk.overall * accepted
        kept &= accepted >= 1 / risk.overall
    for name, share in risk.by_class.items():
        member = held_out.labels == name
        kept &= member.any() & (np.cumsum(held_out.wrong & member) <= share * member.sum())
    ends = held_out.ends
    return float(held_out.scores[ends][kept[ends]].max(initial=-np.inf))


def empty_share(held_out: Cases, risk: Risk, units: int, *, seed: int = 0) -> float:
    """The share of calibration sets that accept nothing, of `units` cases or groups like these."""
    if not len(held_out) or not units:
        return 1.0
    draws = _draw_count(held_out, units)
    return sum(_draws_are_empty(held_out, risk, units, draws, seed)) / draws


def units_needed(held_out: Cases, risk: Risk, units: int = 0, *, seed: int = 0) -> int | None:
    """About how many calibration cases or groups like these promise `risk` four times in five.

    The search starts above the `units` at hand. None means that no number in reach would do.
    """
    if estimated_threshold(held_out, risk) == -np.inf:
        return None
    most_cases = min(MOST_CASES, MOST_EXTRAPOLATION * len(held_out))
    most_units = most_cases * held_out.units / len(held_out)
    units = max(FIRST_UNITS, math.ceil(GROWTH * units))
    while units <= most_units:
        if _mostly_accepts(held_out, risk, units, seed):
            return units
        units = math.ceil(GROWTH * units)
    return None


def _mostly_accepts(held_out: Cases, risk: Risk, units: int, seed: int) -> bool:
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


def _draws_are_empty(cases: Cases, risk: Risk, units: int, draws: int, seed: int) -> Iterator[bool]:
    rng = np.random.default_rng(seed)
    for _ in range(draws):
        yield promised_threshold(_redrawn(cases, units, rng), risk, ALPHA) == -np.inf


def _redrawn(cases: Cases, units: int, rng: np.random.Generator) -> Cases:
    """`units` cases or groups, drawn with replacement. Each copy of a group is a new group."""
    if cases.groups is None:
        rows = np.sort(rng.integers(len(cases), size=units))
        return Cases(cases.scores[rows], cases.wrong[rows], cases.labels[rows], groups=None)
    available = cases.groups.max() + 1
    copies = np.bincount(rng.integers(available, size=units), minlength=available)
    rows = np.repeat(np.arange(len(cases)), copies[cases.groups])
    which_copy = np.arange(len(rows)) - np.searchsorted(rows, rows)
    first_code = np.cumsum(copies) - copies
    groups = first_code[cases.groups[rows]] + which_copy
    return Cases(cases.scores[rows], cases.wrong[rows], cases.labels[rows], groups)
