"""Families that the estimator was not developed on, to show whether it was fitted to the others.

Whoever changes the estimator on their account should move them to `problems` and write new ones.
"""

from collections.abc import Callable

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax

from benchmarks.suite.problems import Problem, among, blobs, independent, mixture, noisy, rule


def seen_as(problem: Problem, change: Callable[[np.ndarray], np.ndarray]) -> Problem:
    """The problem after a one-to-one change of its features, which keeps the limit."""

    def draw(random, size):
        points, posteriors = problem(random, size)
        return change(points), posteriors

    return draw


def fixed(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).normal(size=shape)


def markov_chain(x: np.ndarray) -> np.ndarray:
    return expit(0.9 * ((x[1:] == x[:-1]).sum(axis=0) - 7))


def nearest_prototype(x: np.ndarray) -> np.ndarray:
    return noisy(cdist(x.T, fixed(21, len(x))).argmin(axis=1) % 7, 7, 0.15)


def grades(x: np.ndarray) -> np.ndarray:
    severity = x[0] + np.abs(x[1]) * x[2] + np.maximum(x[3], x[4])
    below = expit(3 * (np.linspace(-1.5, 2.5, 7) - severity[:, None]))
    return np.diff(below, prepend=0, append=1)


def rules_of_thumb(x: np.ndarray) -> np.ndarray:
    return 0.12 + 0.76 * x[:15].reshape(5, 3, -1).all(axis=1).any(axis=0)


def noisier_outside(x: np.ndarray) -> np.ndarray:
    return expit((x[0] - x[1] ** 2 + 0.7) / (0.1 + np.abs(x[2] * x[3])))


HELD_OUT: dict[str, Problem] = {
    "Sparse logistic, 100 features": rule("normal", 100, lambda x: expit(fixed(8) @ x[:8])),
    "Dense logistic, 60 features": rule("normal", 60, lambda x: expit(0.3 * fixed(60) @ x)),
    "Runs in a sequence": rule("bits", 15, markov_chain),
    "Any of five rules": rule("bits", 25, rules_of_thumb),
    "Nearest prototype": rule("normal", 5, nearest_prototype),
    "Eight ordered grades": rule("normal", 9, grades),
    "Oblique ripples": rule("uniform", 8, lambda x: expit(2.5 * np.sin(2 * fixed(8) @ x))),
    "Largest of five": rule("uniform", 12, lambda x: softmax(6 * np.abs(x[:5]), axis=0).T),
    "Uneven label noise": rule("normal", 7, noisier_outside),
    "Angles": independent([[stats.vonmises(1.2, turn * k) for k in (1, 2)] for turn in range(4)]),
    "Gamma and beta": independent(
        [[stats.gamma(a, scale=1 / a), stats.beta(a, a)] * 4 for a in (0.7, 1.5)]
    ),
    "Nested cubes": among(independent([[stats.uniform(-r, 2 * r)] * 6 for r in (1, 1.15)]), 4),
    "A curved sheet in 30 dimensions": seen_as(
        blobs(20, 3, 3, 1.5, components=3), lambda x: np.tanh(x @ fixed(3, 30) / 3 + fixed(30))
    ),
    "Exponentials on wild scales": seen_as(
        blobs(21, 2, 6, 0.3), lambda x: np.exp(2 * x) * np.logspace(-6, 6, 6)
    ),
    "1% positives in two pockets": mixture(
        [
            [stats.multivariate_normal(np.zeros(6))],
            [stats.multivariate_normal(mean, 0.3) for mean in fixed(2, 6)],
        ],
        [0.99, 0.01],
    ),
}
