"""How surprising few errors would be among cases in groups, by their effective number.

The cases count as the fewer independent ones that would vary as much (Korn and Graubard 1998).
Unlike the test in `evidence` that is an approximation, but it needs only some tens of groups. It is
made cautious in two ways, since few groups often lack the worst kind:

- The group with the most errors counts twice.
- A group's cases are taken to be at least as alike as all errors show, accepted or not.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betainc

from ambiguity.methods.intervals import few_units_factor

ROUNDING = 1e-9


class Sums(NamedTuple):
    """Over groups with e errors among n cases, after each step."""

    groups: np.ndarray
    e: np.ndarray
    n: np.ndarray
    ee: np.ndarray
    en: np.ndarray
    nn: np.ndarray

    def with_group(self, e: np.ndarray, n: np.ndarray) -> "Sums":
        added = (1, e, n, e * e, e * n, n * n)
        return Sums(*(own + more for own, more in zip(self, added, strict=True)))

    def effective_size(self) -> np.ndarray:
        """NaN where no group differs from another."""
        rate = self.e / self.n
        squares = self.ee - 2 * rate * self.en + rate**2 * self.nn
        squares = np.where(squares > ROUNDING * self.nn, squares, np.nan)
        return rate * (1 - rate) * self.n**2 / squares * (self.groups - 1) / self.groups


def p_values(
    errors: np.ndarray,
    cases: np.ndarray,
    groups: np.ndarray | None,
    *,
    at: np.ndarray,
    risk: float,
    stretch: float = 1,
) -> np.ndarray:
    """For the error rate so far, `at` some steps, each of which adds 0 or 1 `errors` and `cases`.

    With `groups`, the rate must be low both by case and with each group weighing the same. Without,
    the test is the exact binomial one. `stretch` supposes that many times the cases.
    """
    if groups is None:
        counted = np.cumsum(cases)[at]
        return binomial(stretch * np.cumsum(errors)[at], stretch * counted, risk)
    sizes = np.bincount(groups, cases)[groups]
    weightings = [np.ones(len(groups)), 1 / sizes] if np.ptp(sizes) else [np.ones(len(groups))]
    found = []
    for weights in weightings:
        rate, size = _rate_and_size(weights * errors, weights * cases, groups)
        found.append(binomial(stretch * size[at] * rate[at], stretch * size[at], risk))
    return np.max(found, axis=0)


def binomial(errors: np.ndarray | float, size: np.ndarray, risk: float | np.ndarray) -> np.ndarray:
    """The chance of so few errors. The counts need not be whole."""
    rights = size - errors
    return np.where(rights > 0, betainc(rights.clip(ROUNDING), errors + 1, 1 - risk), 1)


def _rate_and_size(
    errors: np.ndarray, cases: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """After each step. The first must add a case."""
    e, n = pd.DataFrame({"e": errors, "n": cases}).groupby(groups).cumsum().to_numpy().T
    e_before, n_before = e - errors, n - cases
    steps = (
        n_before < ROUNDING,
        errors,
        cases,
        e * e - e_before * e_before,
        e * n - e_before * n_before,
        n * n - n_before * n_before,
    )
    sums = Sums(*map(np.cumsum, steps))
    if_independent = np.cumsum(cases**2) / sums.n**2  # variances of a mean, over one case's
    if_identical = sums.nn / sums.n**2
    in_the_end = np.nan_to_num(1 / sums.effective_size()[-1].clip(1))
    room = max(if_identical[-1] - if_independent[-1], ROUNDING * if_identical[-1])
    likeness = np.clip((in_the_end - if_independent[-1]) / room, 0, 1)
    at_most = 1 / (if_independent + likeness * (if_identical - if_independent))

    widened = sums.with_group(np.maximum.accumulate(e), sums.nn / sums.n)
    size = np.fmin(at_most, widened.effective_size())
    few_groups = few_units_factor(sums.groups)
    return (widened.e / widened.n).clip(0, 1), np.nan_to_num(size * few_groups)
