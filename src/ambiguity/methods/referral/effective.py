"""Binomial tests of an error rate among clustered cases, at their effective sample size.

The effective sample size is the number of independent cases whose error rate would have the same
variance (Korn and Graubard 1998). Unlike the test in `evidence` this is an approximation, but it
needs only some tens of groups. A sample of few groups often lacks the worst kind of group, so the
test is made conservative in two ways:

- The group with the most errors counts twice.
- The intraclass correlation is taken to be at least that of all cases, accepted or not.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betainc

from ambiguity.methods.intervals import few_units_factor

ROUNDING = 1e-9
RATES = np.arange(1, 1000) / 1000  # an upper bound is rounded up to one of these


class GroupSums(NamedTuple):
    """Running sums over the groups, where a group has e errors among n cases so far.

    `groups` counts the groups, and `ee`, `en` and `nn` are the sums of e², e·n and n².
    """

    groups: np.ndarray
    e: np.ndarray
    n: np.ndarray
    ee: np.ndarray
    en: np.ndarray
    nn: np.ndarray

    def with_group(self, e: np.ndarray, n: np.ndarray) -> "GroupSums":
        """Return the sums with one further group of `e` errors among `n` cases."""
        added = (1, e, n, e * e, e * n, n * n)
        return GroupSums(*(own + more for own, more in zip(self, added, strict=True)))

    def effective_size(self) -> np.ndarray:
        """Return p(1 − p) over the cluster-robust variance of the error rate p.

        It is NaN where all groups have the same rate, so that this variance is 0.
        """
        rate = self.e / self.n
        residual_squares = self.ee - 2 * rate * self.en + rate**2 * self.nn
        residual_squares = np.where(residual_squares > ROUNDING * self.nn, residual_squares, np.nan)
        return rate * (1 - rate) * self.n**2 / residual_squares * (self.groups - 1) / self.groups


class Counts(NamedTuple):
    """Errors among so many independent cases, after each of some steps.

    Both have the shape (weightings, steps). Groups of unequal size have two weightings, by case and
    by group, and the worse of them counts.
    """

    errors: np.ndarray
    sizes: np.ndarray

    def p_values(self, risk: float | np.ndarray) -> np.ndarray:
        """Return p-values for the null hypothesis that the error rate exceeds `risk`."""
        return binomial_p_value(self.errors, self.sizes, risk).max(axis=0)

    def keep_on_average(self, risk: float) -> np.ndarray:
        """Return whether the rate would be within `risk` even if one more case were an error.

        This is the finite-sample correction of conformal prediction.
        """
        return np.all(self.errors + 1 <= risk * (self.sizes + 1) + ROUNDING, axis=0)

    def upper_bound(self, alpha: float) -> float:
        """Return Clopper and Pearson's one-sided bound on the error rate after the last step."""
        last = Counts(self.errors[:, -1:], self.sizes[:, -1:])
        return float(RATES[last.p_values(RATES) <= alpha].min(initial=1))


def counts(
    errors: np.ndarray,
    cases: np.ndarray,
    groups: np.ndarray | None,
    *,
    at: np.ndarray,
    size_factor: float = 1,
) -> Counts:
    """Return the errors and cases so far: as they are, or with `groups` at their effective size.

    Each step adds 0 or 1 to the `errors` and to the `cases`, and `at` has the steps to count after.
    `size_factor` multiplies the sample size and keeps the rate.
    """
    if groups is None:
        by_weighting = [(np.cumsum(errors), np.cumsum(cases))]
    else:
        by_weighting = []
        sizes = np.bincount(groups, cases)[groups]
        for weights in [1, 1 / sizes] if np.ptp(sizes) else [1]:
            rate, size = _rate_and_effective_size(
                weights * errors.astype(float), weights * cases.astype(float), groups
            )
            by_weighting.append((rate * size, size))
    return Counts(*size_factor * np.stack(by_weighting, axis=1)[..., at])


def binomial_p_value(
    errors: np.ndarray | float, size: np.ndarray, risk: float | np.ndarray
) -> np.ndarray:
    """Return P(X ≤ errors) for X ~ Binomial(size, risk). The counts need not be whole."""
    successes = size - errors
    return np.where(successes > 0, betainc(successes.clip(ROUNDING), errors + 1, 1 - risk), 1)


def _rate_and_effective_size(
    errors: np.ndarray, cases: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the conservative error rate and effective sample size after each step.

    The first step must add a case.
    """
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
    sums = GroupSums(*map(np.cumsum, steps))
    # Variances of the error rate, relative to that of one case, if the cases of a group were
    # independent and if they were identical. The observed one lies between the two.
    variance_if_independent = np.cumsum(cases**2) / sums.n**2
    variance_if_identical = sums.nn / sums.n**2
    variance_range = variance_if_identical - variance_if_independent
    final_variance = np.nan_to_num(1 / sums.effective_size()[-1].clip(1))
    final_excess = final_variance - variance_if_independent[-1]
    final_range = max(variance_range[-1], ROUNDING * variance_if_identical[-1])
    intraclass_correlation = np.clip(final_excess / final_range, 0, 1)
    size_limit = 1 / (variance_if_independent + intraclass_correlation * variance_range)

    most_errors = np.maximum.accumulate(e)
    typical_group_size = sums.nn / sums.n
    with_worst_group = sums.with_group(most_errors, typical_group_size)
    size = np.fmin(size_limit, with_worst_group.effective_size())
    small_sample_factor = few_units_factor(sums.groups)
    rate = (with_worst_group.e / with_worst_group.n).clip(0, 1)
    return rate, np.nan_to_num(size * small_sample_factor)
