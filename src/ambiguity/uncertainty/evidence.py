"""How surprising few errors would be if the true rate were above a risk: finite-sample p-values.

Cases come sorted by score, and there is a p-value for accepting all up to each one.
"""

import numpy as np
import pandas as pd
from scipy.special import bdtr, logsumexp

# Each bet stakes one of these shares of its money, at worst, on every group.
# Large groups vary little and reward a bold stake; the others are for small or uneven ones.
STAKES = np.array([0.98, 0.7, 0.4, 0.15])
PURSES = np.array([0.55, 0.15, 0.15, 0.15])  # how the money is divided among the bets


def binomial(wrong: np.ndarray, trials: np.ndarray | int, risk: float) -> np.ndarray:
    """Exact p-values for independent cases: the chance of so few errors in `trials`."""
    return bdtr(np.cumsum(wrong), trials, risk)


def log_wealth(gains: np.ndarray, groups: np.ndarray, start: float, risk: float) -> np.ndarray:
    """(stakes, N): the logarithm of what betting on every group has made, after each case.

    A group's score is `start` plus the `gains` of its cases so far. It is at least risk − 1, and
    its mean is at most 0 if the risk is exceeded, so that no stake is then expected to pay.
    """
    after = start + pd.Series(gains).groupby(groups).cumsum().to_numpy()
    stakes = STAKES[:, None] / (1 - risk)
    steps = np.log1p(stakes * after) - np.log1p(stakes * (after - gains))
    return len(np.unique(groups)) * np.log1p(stakes * start) + steps.cumsum(axis=1)


def betting(log_wealth: np.ndarray) -> np.ndarray:
    """p-values for independent groups: by Markov's inequality, one over the wealth."""
    return np.exp(-np.maximum(logsumexp(log_wealth, b=PURSES[:, None], axis=0), 0))


def fewest(risk: float, alpha: float, grouped: bool) -> int:
    """The fewest cases or groups, all accepted and right, that give a p-value of `alpha`."""
    cases = max(1, int(np.ceil(np.log(alpha) / np.log1p(-risk))))
    if not grouped:
        return cases
    growth = np.log1p(STAKES * risk / (1 - risk))[:, None]
    low, high = cases - 1, int(np.ceil(-np.log(alpha * PURSES[0]) / growth[0, 0]))
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if betting(growth * middle)[0] <= alpha else (middle, high)
    return high
