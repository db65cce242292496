"""Significance levels for a binomial test that is repeated as its sample grows (alpha spending).

A wider threshold accepts all that a narrower one does, so the tests of all thresholds are the
interim looks of one group sequential test. By each look, a part of the level in proportion to its
size may have been spent (Lan and DeMets 1983). Unlike in a fixed sequence, a test that fails ends
nothing, so a few confident errors cannot keep a wide and safe threshold from passing.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.special import gammaln

from ambiguity.methods.referral.effective import ROUNDING, binomial_p_value

TAIL = 8  # a count further from its mean than so many standard deviations, and cases, is left out


@lru_cache(maxsize=256)
def nominal_levels(sizes: tuple[int, ...], risk: float, alpha: float) -> np.ndarray:
    """Return a level for the binomial test after each of these rising numbers of cases.

    If every case is an error with the probability `risk`, the chance that any p-value is within
    its level is at most `alpha`. That chance is computed exactly, from the distribution of the
    number of errors in the samples that have passed no test so far.
    """
    unpassed = np.ones(1)  # that distribution, from `fewest` errors upwards
    fewest = 0
    spent = 0.0
    too_many = np.empty(len(sizes))  # the fewest errors that fail each test
    affordable = np.empty(len(sizes))  # the part of their chance that the level still had room for
    for look, (size, added) in enumerate(
        zip(sizes, np.diff(sizes, prepend=0).tolist(), strict=True)
    ):
        fewest_added, step = _binomial(added, risk)
        fewest += fewest_added
        unpassed = np.convolve(unpassed, step)[: _likely_counts(size, risk).stop - fewest]
        would_spend = spent + unpassed.cumsum()
        budget = alpha * size / sizes[-1]
        passing = min(int(would_spend.searchsorted(budget, "right")), len(unpassed) - 1)
        spent = would_spend[passing] - unpassed[passing]
        fewest += passing
        unpassed = unpassed[passing:]
        too_many[look] = fewest
        affordable[look] = (budget - spent) / unpassed[0]
    # Effective counts need not be whole, so a level lies between those of two whole counts.
    cases = np.array(sizes, float)
    highest = np.where(too_many > 0, binomial_p_value((too_many - 1).clip(0), cases, risk), 0)
    step_up = binomial_p_value(too_many, cases, risk) - highest
    return highest + affordable.clip(0, 1 - math.sqrt(ROUNDING)) * step_up


@lru_cache(maxsize=1024)
def _binomial(size: int, risk: float) -> tuple[int, np.ndarray]:
    """Return the lowest likely number of errors, and the probabilities from there upwards."""
    errors = np.array(_likely_counts(size, risk))
    ways = gammaln(size + 1) - gammaln(errors + 1) - gammaln(size - errors + 1)
    logs = ways + errors * math.log(risk) + (size - errors) * math.log1p(-risk)
    return int(errors[0]), np.exp(logs)


def _likely_counts(size: int, risk: float) -> range:
    reach = TAIL * (1 + math.sqrt(size * risk * (1 - risk)))
    return range(max(0, int(size * risk - reach)), min(size, int(size * risk + reach)) + 1)
