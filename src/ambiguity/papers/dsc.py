"""The DSC model of Metzner et al. (2022): random pairs of normal classes with a known limit."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from ambiguity.checks import InputError, check_choice, check_count
from ambiguity.limit.names import LARGEST_SEPARATION, REPAIRS
from ambiguity.papers.normals import Normal, draw_labelled, exact_limit

LEAST_VARIANCE = 1e-6  # at a correlation of 2 the matrix is singular


@dataclass(frozen=True)
class DSC:
    features: np.ndarray  # (size, dimensions)
    labels: np.ndarray  # (size,) of 0 and 1
    limit: float  # the accuracy of the classifier that knows both densities
    repaired: float  # the share of the two classes' matrices that were no covariances as drawn


def make_dsc(
    dimensions: int,
    separation: float,
    correlation: float,
    *,
    size: int = 10_000,
    seed: int = 0,
    repair: str = "absolute",
) -> DSC:
    """Draw two normal classes at random, then `size` labelled vectors from them.

    Class 0 has mean 0, and each of class 1's means is uniform on [0, `separation`]. Variances
    are 1. Each class has its own covariances, uniform on [max(0, C − 1), min(1, C)] for a
    `correlation` C from 0 (independent features) to 2 (identical ones).

    Such a matrix often has negative eigenvalues. `repair` takes their "absolute" values, which
    reproduces the paper, or will "clip" them, which leaves a class in a thin slab and so raises
    the limit. `.limit` is that of the repaired classes, to a standard error of 0.00125 or less.

    >>> data = make_dsc(5, 0.0, 0.0, size=100)
    >>> data.features.shape, data.limit
    ((100, 5), 0.5)
    """
    dimensions = check_count("dimensions", dimensions)
    size = check_count("size", size, least=2)
    _check_between("separation", separation, LARGEST_SEPARATION)
    _check_between("correlation", correlation, 2)
    check_choice("repair", repair, REPAIRS)
    # Separate streams, so that the classes and their limit do not depend on the size.
    parameters, rows, fresh = np.random.default_rng(check_count("seed", seed, least=0)).spawn(3)
    means = np.zeros(dimensions), parameters.uniform(0, separation, dimensions)
    normals = []
    repaired = []
    for mean in means:
        variances, axes = np.linalg.eigh(_matrix(dimensions, correlation, parameters))
        repaired.append(variances[0] < -LEAST_VARIANCE)
        if repair == "absolute":
            variances = np.abs(variances)
        normals.append(Normal(mean, np.maximum(variances, LEAST_VARIANCE), axes))
    pair = normals[0], normals[1]
    features, labels = draw_labelled(pair, size, rows)
    return DSC(features, labels, limit=exact_limit(pair, fresh), repaired=float(np.mean(repaired)))


def rms_correlation(features: np.ndarray, labels: np.ndarray) -> float:
    """Root mean square of the covariances between features within classes; NaN for one feature.

    That is the paper's definition. Variances are 1, but for what a repair adds to them.
    """
    if features.shape[1] == 1:
        return float("nan")
    pairs = np.triu_indices(features.shape[1], k=1)
    within = [np.cov(features[labels == label].T)[pairs] for label in np.unique(labels)]
    return float(np.sqrt(np.mean(np.square(within))))


def _matrix(dimensions: int, correlation: float, random: np.random.Generator) -> np.ndarray:
    low = max(0, correlation - 1)
    high = min(1, correlation)
    upper = np.triu(random.uniform(low, high, size=(dimensions, dimensions)), k=1)
    return upper + upper.T + np.eye(dimensions)


def _check_between(name: str, value: float, highest: float) -> None:
    if not isinstance(value, Real) or not 0 <= value <= highest:
        raise InputError(f"{name} must be a number from 0 to {highest:g}, got {value!r}.")
