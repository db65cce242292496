"""Two normal classes with their exact limit, and the paper's two examples of them in a plane."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr

from ambiguity.checks import check_choice

LIMIT_DRAWS = 40_000  # posteriors lie in [½, 1], so the standard error is 0.00125 at most


MARGIN = 5.0  # standard deviations of grid around the means
# The cells of an integral over x₁ divide π, and so lie symmetric about each turn of sin and cos.
CELLS_PER_PI = 1000
CELLS_A_SIDE = 10 * CELLS_PER_PI
TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": np.positive,
    "sin": np.sin,
    "sgn": np.sign,
    "cos": np.cos,
}


@dataclass(frozen=True)
class Plane:
    """Two classes' densities on a grid, and what the ideal classifier makes of them."""

    x1: np.ndarray  # (W,)
    x2: np.ndarray  # (H,)
    densities: np.ndarray  # (2, H, W)
    decisions: np.ndarray  # (H, W), the class with the higher density

    @property
    def confusion_densities(self) -> np.ndarray:
        """(true class, assigned class, H, W)"""
        return self.densities[:, None] * np.stack([self.decisions == 0, self.decisions == 1])

    @property
    def confusion(self) -> np.ndarray:
        """(true class, assigned class); each row sums to 1."""
        mass = self.confusion_densities.sum(axis=(2, 3))
        return mass / mass.sum(axis=1, keepdims=True)

    @property
    def limit(self) -> float:
        return float(self.confusion.diagonal().mean())


@dataclass(frozen=True)
class Normal:
    """Held by its principal axes, so that a nearly singular covariance loses no precision."""

    mean: np.ndarray  # (D,)
    variances: np.ndarray  # (D,) along the axes
    axes: np.ndarray  # (D, D), one in each column

    def draw(self, size: int, random: np.random.Generator) -> np.ndarray:
        # The symmetric root is the same whichever signs LAPACK gives the axes.
        root = self.axes * np.sqrt(self.variances) @ self.axes.T
        return self.mean + random.standard_normal((size, len(self.mean))) @ root

    def log_density(self, points: np.ndarray) -> np.ndarray:
        squares = np.square((points - self.mean) @ self.axes) @ (1 / self.variances)
        return -(squares + np.log(2 * np.pi * self.variances).sum()) / 2


Pair = tuple[Normal, Normal]


def draw_labelled(
    pair: Pair, size: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Features (size, D) and labels, half from each class, in random order."""
    labels = random.permutation(np.arange(size) % 2)
    features = np.empty((size, len(pair[0].mean)))
    for label, normal in enumerate(pair):
        features[labels == label] = normal.draw(int(np.sum(labels == label)), random)
    return features, labels


def exact_limit(pair: Pair, random: np.random.Generator) -> float:
    """The mean of the larger true posterior over fresh draws."""
    points = np.concatenate([normal.draw(LIMIT_DRAWS // 2, random) for normal in pair])
    log_ratio = pair[1].log_density(points) - pair[0].log_density(points)
    return float(expit(np.abs(log_ratio)).mean())


def example_pair(distance: float, correlation: float = 0.6) -> Pair:
    """Unit variances and means `distance` apart along x₁. Only class 1 is correlated."""
    return _unit_normal(-distance / 2, correlation=0.0), _unit_normal(distance / 2, correlation)


def _unit_normal(shift: float, correlation: float) -> Normal:
    variances, axes = np.linalg.eigh([[1, correlation], [correlation, 1]])
    return Normal(mean=np.array([shift, 0]), variances=variances, axes=axes)


def plane(pair: Pair, points: int = 400) -> Plane:
    means = np.stack([normal.mean for normal in pair])
    x1, x2 = np.linspace(means.min(axis=0) - MARGIN, means.max(axis=0) + MARGIN, points).T
    grid = np.stack(np.meshgrid(x1, x2), axis=-1)
    logs = np.stack([normal.log_density(grid) for normal in pair])
    return Plane(x1, x2, np.exp(logs), logs.argmax(axis=0))


def transformed_samples(size: int, seed: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """One sample of two uncorrelated classes, a unit apart, under each transform; its labels."""
    pair = example_pair(1.0, correlation=0.0)
    features, labels = draw_labelled(pair, size, np.random.default_rng(seed))
    return {name: transform(features) for name, transform in TRANSFORMS.items()}, labels


def transformed_limit(transform: str, distance: float = 1.0) -> float:
    """The limit of two uncorrelated classes `distance` apart, once each feature is transformed.

    Only x₁ tells the classes apart. A transform merges the points that it maps to one value, so
    each class's mass is summed over them before the larger is taken.
    """
    check_choice("transform", transform, TRANSFORMS)
    edges = np.pi / CELLS_PER_PI * np.arange(-CELLS_A_SIDE, CELLS_A_SIDE + 1)
    values = TRANSFORMS[transform]((edges[:-1] + edges[1:]) / 2)
    _, merged = np.unique(values.round(decimals=9), return_inverse=True)
    means = (-distance / 2, distance / 2)
    masses = [np.bincount(merged, weights=np.diff(ndtr(edges - mean))) for mean in means]
    return float(np.maximum(*masses).sum() / 2)
