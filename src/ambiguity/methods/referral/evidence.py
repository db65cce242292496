"""A test by betting that the error rate of independent groups is within a risk.

Cases come sorted by score, and there is a p-value for accepting all up to each one.

Each group has a *margin*: how far its error stays below the risk. If the risk is exceeded,
the mean margin is at most 0. The product of 1 + λ·margin over independent groups then has a mean
of at most 1, for any fixed λ that keeps each factor positive, and so has a weighted mean of such
products. This *evidence* is an e-value, so by Markov's inequality one over it is a p-value.

Reference: Agrawal and Ramdas, Cover meets Robbins while Betting on Bounded Data,
arXiv:2604.20172, section 1, where the product is the wealth of a bettor.
"""

import math
from bisect import bisect_left

import numpy as np
import pandas as pd

# Each λ, as a share of the largest that is allowed. Any choice gives a valid test. Large groups
# vary little and gain most from a λ near the largest; the others are for small or uneven groups.
BET_FRACTIONS = np.array([0.98, 0.7, 0.4, 0.15])
WEIGHTS = np.array([0.55, 0.15, 0.15, 0.15])  # of each λ's product in the mean


def log_products(steps: np.ndarray, groups: np.ndarray, risk: float) -> np.ndarray:
    """Return (bets, N) logarithms of the product over all groups, after each case.

    A group's margin is the sum of the `steps` of its cases so far. It is at least risk − 1.
    """
    after = pd.Series(steps).groupby(groups).cumsum().to_numpy()
    before = after - steps
    lambdas = BET_FRACTIONS[:, None] / (1 - risk)
    return (np.log1p(lambdas * after) - np.log1p(lambdas * before)).cumsum(axis=1)


def group_p_values(log_products: np.ndarray) -> np.ndarray:
    """Return p-values for independent groups: one over the e-value, and at most 1."""
    log_evidence = np.logaddexp.reduce(log_products + np.log(WEIGHTS)[:, None], axis=0)
    return np.exp(-np.maximum(log_evidence, 0))


def min_sample_size(risk: float, alpha: float, *, grouped: bool = False) -> int:
    """Return the fewest cases or groups, all accepted and right, with a p-value within `alpha`."""
    cases = max(1, math.ceil(np.log(alpha) / np.log1p(-risk)))
    if not grouped:
        return cases
    per_group = np.log1p(BET_FRACTIONS * risk / (1 - risk))[:, None]
    enough_for_first = math.ceil(-np.log(alpha * WEIGHTS[0]) / per_group[0, 0])

    def suffice(groups: int) -> bool:
        return bool(group_p_values(groups * per_group)[0] <= alpha)

    return bisect_left(range(enough_for_first), True, lo=cases, key=suffice)
