"""Classification problems whose true posterior, and so whose limit, is known.

A problem draws points with their posteriors (N, K). Labels are then drawn from the posteriors,
and the limit is the mean of the largest posterior over many fresh points.
"""

from collections.abc import Callable

import numpy as np
from scipy import stats
from scipy.special import expit, logsumexp, softmax

Random = np.random.Generator
Problem = Callable[[Random, int], tuple[np.ndarray, np.ndarray]]


def mixture(classes: list[list], priors: list[float] | None = None) -> Problem:
    """Each class is an equal mixture of frozen SciPy distributions."""
    shares = np.array(priors or [1 / len(classes)] * len(classes))
    parts = [part for components in classes for part in components]
    weights = [s / len(c) for s, c in zip(shares, classes, strict=True) for _ in c]

    def draw(random, size):
        counts = random.multinomial(size, weights)
        drawn = [p.rvs(n + 2, random_state=random)[:n] for p, n in zip(parts, counts, strict=True)]
        points = random.permutation(np.concatenate(drawn))
        logs = [logsumexp([p.logpdf(points) for p in c], axis=0, b=1 / len(c)) for c in classes]
        return points.reshape(size, -1), softmax(np.transpose(logs) + np.log(shares), axis=1)

    return draw


def independent(classes: list[list]) -> Problem:
    """Each class is a list of one-dimensional distributions, one for each feature."""

    def draw(random, size):
        labels = random.integers(len(classes), size=size)
        drawn = np.array([[p.rvs(size, random_state=random) for p in c] for c in classes])
        points = drawn[labels, :, np.arange(size)]
        logs = [
            sum(
                (p.logpmf if hasattr(p, "logpmf") else p.logpdf)(column)
                for p, column in zip(c, points.T, strict=True)
            )
            for c in classes
        ]
        return points, softmax(np.transpose(logs), axis=1)

    return draw


def rule(source: str, width: int, posterior: Callable) -> Problem:
    """Features from one source, and a posterior of their columns: (N,) for two classes."""

    def draw(random, size):
        points = {
            "normal": lambda shape: random.normal(size=shape),
            "uniform": lambda shape: random.uniform(-1, 1, shape),
            "bits": lambda shape: random.integers(2, size=shape),
            "levels": lambda shape: random.integers(5, size=shape),
        }[source]((size, width))
        p = posterior(points.T)
        return points, np.stack([1 - p, p], axis=1) if p.ndim == 1 else p

    return draw


def among(problem: Problem, irrelevant: int, rotate: bool = False) -> Problem:
    """The problem with normal noise columns added, and optionally all columns mixed."""

    def draw(random, size):
        points, posteriors = problem(random, size)
        points = np.hstack([points, random.normal(0, points.std(), (size, irrelevant))])
        if rotate:
            points = points @ stats.ortho_group.rvs(points.shape[1], random_state=0)
        return points, posteriors

    return draw


def noisy(labels: np.ndarray, classes: int, redrawn: float) -> np.ndarray:
    """Posteriors of sure labels, a share of which is redrawn at random."""
    return np.eye(classes)[labels.astype(int)] * (1 - redrawn) + redrawn / classes


def blobs(seed, classes, width, spread, *, components=1, tails=None, priors=None) -> Problem:
    """Normal or Student-t components with random means and covariances."""
    random = np.random.default_rng(seed)

    def component():
        mean = random.normal(0, spread, width)
        shape = stats.wishart.rvs(4 * width, np.eye(width) / (4 * width), random_state=random)
        if tails:
            return stats.multivariate_t(mean, shape, df=tails)
        return stats.multivariate_normal(mean, shape)

    return mixture([[component() for _ in range(components)] for _ in range(classes)], priors)


def shifted(width: int, distance: float, priors: list[float] | None = None) -> Problem:
    means = [np.zeros(width), np.full(width, distance / width**0.5)]
    return mixture([[stats.multivariate_normal(mean)] for mean in means], priors)


def curves(paths: list[np.ndarray], spread: float) -> Problem:
    """Each class is normal noise around points along a path in the complex plane."""
    return mixture(
        [[stats.multivariate_normal([z.real, z.imag], spread**2) for z in path] for path in paths]
    )


def spirals(arms: int, spread: float) -> Problem:
    turn = np.linspace(0.15, 1, 30)
    return curves(
        [turn * np.exp(2j * np.pi * (1.5 * turn + k / arms)) for k in range(arms)], spread
    )


def moons(spread: float) -> Problem:
    arc = np.exp(1j * np.linspace(0, np.pi, 15))
    return curves([arc, 1 + 0.5j - arc], spread)


def teacher(seed: int, width: int, classes: int, gain: float) -> Problem:
    """The posterior is a random tanh network."""
    random = np.random.default_rng(seed)
    first = random.normal(0, 1.5 / width**0.5, (12, width))
    second = random.normal(0, gain / 12**0.5, (classes, 12))
    return rule("normal", width, lambda x: softmax(second @ np.tanh(first @ x), axis=0).T)


def seven_segments(flipped: float) -> Problem:
    digits = [0x3F, 0x06, 0x5B, 0x4F, 0x66, 0x6D, 0x7D, 0x07, 0x7F, 0x6F]
    lit = [[abs((digit >> bit & 1) - flipped) for bit in range(7)] for digit in digits]
    return independent([[stats.bernoulli(p) for p in row + [0.5] * 10] for row in lit])


def chessboard(x: np.ndarray) -> np.ndarray:
    return noisy(np.floor(2 * x[:2]).sum(axis=0) % 2, 2, 0.2)


def decision_tree(x: np.ndarray) -> np.ndarray:
    left = np.where(x[1] > -0.4, np.where(x[2] > 0.3, 0.9, 0.25), 0.7)
    return np.where(x[0] > 0.1, left, np.where(x[3] * x[4] > 0.1, 0.85, 0.1))


def friedman(x: np.ndarray) -> np.ndarray:
    u = (x + 1) / 2
    value = 10 * np.sin(np.pi * u[0] * u[1]) + 20 * (u[2] - 0.5) ** 2 + 10 * u[3] + 5 * u[4]
    return expit((value - 14.4) / 2)


def lookup(x: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).dirichlet(np.full(3, 0.5), (5, 5, 5))[x[0], x[1], x[2]]


def sectors(x: np.ndarray) -> np.ndarray:
    angle = np.arctan2(x[1], x[0]) + np.hypot(x[0], x[1])
    return noisy(np.floor(angle * 3 / np.pi) % 6, 6, 0.25)


PROBLEMS: dict[str, Problem] = {
    "Normal, shifted": shifted(2, 1.0),
    "Normal, a faint shift in every feature": shifted(20, 0.8),
    "Normal, nearly apart": shifted(10, 4.5),
    "Normal, covariances alone differ": blobs(0, 2, 10, 0.0),
    "Normal, five classes": blobs(1, 5, 8, 0.5),
    "Normal, ten classes": blobs(2, 10, 20, 0.25),
    "Mixture in a plane": blobs(3, 2, 2, 3.0, components=8),
    "Mixture of twelve": blobs(4, 2, 10, 0.7, components=6),
    "Mixture, four classes": blobs(5, 4, 5, 1.2, components=3),
    "Mixture, rotated among noise": among(blobs(6, 3, 3, 2.0, components=4), 12, rotate=True),
    "Moons": moons(0.35),
    "Spirals": spirals(2, 0.1),
    "Three spirals among noise": among(spirals(3, 0.07), 8),
    "Sphere": rule("normal", 10, lambda x: expit((x**2).sum(axis=0) - 9.3)),
    "Rings": rule("normal", 3, lambda x: expit(3 * np.sin(5 * np.hypot(x[0], x[1])))),
    "Wave": rule("uniform", 6, lambda x: expit(5 * (x[1] - 0.6 * np.sin(7 * x[0])))),
    "Twisted sectors": rule("normal", 4, sectors),
    "Random network": teacher(7, 15, 4, 3.0),
    "Exclusive or among noise": rule("normal", 20, lambda x: expit(4 * x[0] * x[1])),
    "Chessboard among noise": rule("uniform", 12, chessboard),
    "Parity of four bits": rule("bits", 16, lambda x: noisy(x[:4].sum(axis=0) % 2, 2, 0.3)),
    "Sum of products": rule("normal", 20, lambda x: expit((x[:4] * x[4:8]).sum(axis=0))),
    "Friedman's function": rule("uniform", 10, friedman),
    "Decision tree": rule("uniform", 15, decision_tree),
    "Student t": blobs(8, 2, 8, 0.4, tails=3),
    "Student t mixture": blobs(9, 3, 4, 1.5, components=2, tails=1.5),
    "Cauchy features": independent([[stats.cauchy(shift)] * 6 for shift in (0, 0.8)]),
    "Log-normal features": independent([[stats.lognorm(s)] * 5 for s in (1.2, 1.8, 2.7)]),
    "Seven-segment digits": seven_segments(0.1),
    "Counts": independent([[stats.poisson(r * m) for r in (0.2, 1, 3, 8)] for m in (1, 1.4, 2)]),
    "Table of categories": rule("levels", 8, lookup),
    "8% positives, normal": shifted(10, 1.5, [0.92, 0.08]),
    "3% positives, mixture": blobs(10, 2, 5, 1.3, components=3, priors=[0.97, 0.03]),
    "Five unequal classes": blobs(11, 5, 6, 0.6, priors=[0.6, 0.2, 0.12, 0.05, 0.03]),
    "No signal": rule("normal", 20, lambda x: np.full(x.shape[1], 0.5)),
    "No signal, unequal classes": rule(
        "normal", 5, lambda x: np.tile([0.6, 0.3, 0.1], (len(x.T), 1))
    ),
}


def draw_labels(random: Random, posteriors: np.ndarray) -> np.ndarray:
    return (random.random((len(posteriors), 1)) > posteriors.cumsum(axis=1)[:, :-1]).sum(axis=1)


def true_limits(problem: Problem, size: int = 400_000) -> dict[str, float]:
    """Each metric at the limit, to a standard error under 0.001."""
    _, posteriors = problem(np.random.default_rng(12345), size)
    priors = posteriors.mean(axis=0)
    limits = {
        "accuracy": posteriors.max(axis=1).mean(),
        "balanced_accuracy": (posteriors / priors).max(axis=1).mean() / len(priors),
    }
    if len(priors) == 2:
        negative, positive = (posteriors[np.argsort(posteriors[:, 1])] / (size * priors)).T
        limits["auroc"] = positive @ (negative.cumsum() - negative / 2)
    return limits


def patients(random: Random, distance: float) -> tuple:
    """900 rows of 150 patients, 8% of whom are ill: features, labels, groups and true limits.

    Half of each feature's variance is the patient's own, which gives the patient away to any
    method that ignores groups. A row of a new patient is still normal with unit variances.
    """
    groups = np.arange(150).repeat(6)
    labels = (groups < 12).astype(int)
    noise = (random.normal(size=(150, 8))[groups] + random.normal(size=(900, 8))) / 2**0.5
    points = noise + labels[:, None] * distance / 8**0.5
    return points, labels, groups, true_limits(shifted(8, distance, [0.92, 0.08]))
