"""Two equally likely normal classes: their samples, their densities and their exact limit."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

LIMIT_DRAWS = 40_000  # posteriors lie in [½, 1], so the standard error is 0.00125 at most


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
