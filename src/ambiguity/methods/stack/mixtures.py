"""A Gaussian mixture for each class, fitted by expectation–maximisation (EM).

A normal log density is linear in the products xᵢxⱼ, and so are the statistics that fit it. With
those products tabulated, each half of an iteration is one matrix product for all components.
scikit-learn's `GaussianMixture` is as accurate, but makes the whole stack a quarter to a third
slower to fit (docs/benchmarks.md).
"""

from functools import cache

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import kmeans_plusplus

from ambiguity.methods.stack.fitted import Mixture, quadratic_features, shifted_exp

COMPONENTS = (1, 2, 5, 12)
SPARE_ROWS = 5  # that a component needs beyond one for each feature
ITERATIONS = 20
TOLERANCE = 0.005  # the share of rows that still change component
MOST_ROWS = 10_000  # of a class
LEAST_VARIANCE = 1e-3  # of a standardised feature; discrete ones would otherwise have none
MOST_PRIOR_WEIGHT = 1e3  # reached by a component that has lost all its rows

_upper_triangle = cache(np.triu_indices)


def fit_mixtures(points: np.ndarray, labels: np.ndarray, seed: int) -> list[Mixture]:
    """Return one learner for each number of components."""
    counts = np.bincount(labels)
    by_class = [_class_mixtures(points[labels == label], seed) for label in range(len(counts))]
    return [
        Mixture(
            coefficients=np.vstack(mixtures),
            sizes=np.array([len(mixture) for mixture in mixtures]),
            log_priors=np.log(counts / counts.sum()),
        )
        for mixtures in zip(*by_class, strict=True)
    ]


def _class_mixtures(points: np.ndarray, seed: int) -> list[np.ndarray]:
    """Return the coefficients of a mixture for each number of components that the rows allow."""
    points = points[np.random.default_rng(seed).permutation(len(points))[:MOST_ROWS]]
    rows, width = points.shape
    sizes = np.minimum(COMPONENTS, max(1, rows // (width + SPARE_ROWS)))
    centres, _ = kmeans_plusplus(points, sizes.max(), random_state=seed)
    features = quadratic_features(points)
    by_size = {size: _fit(points, features, centres[:size]) for size in set(sizes)}
    return [by_size[size] for size in sizes]


def _fit(points: np.ndarray, features: np.ndarray, centres: np.ndarray) -> np.ndarray:
    distances = cdist(centres, points, metric="sqeuclidean")
    nearest = distances == distances.min(axis=0)  # (components, N)
    responsibilities = shifted_exp(np.where(nearest, 0, -np.inf).astype(np.float32))
    # The variances that components would have if they cut the class into equal cubes.
    prior = points.var(axis=0, dtype=float) / len(centres) ** (2 / points.shape[1])
    for _ in range(ITERATIONS):
        moments = _moments(responsibilities @ features.T, prior)
        coefficients = _coefficients(moments, responsibilities.sum(axis=1))
        previous = responsibilities
        responsibilities = shifted_exp(coefficients @ features)
        responsibilities /= responsibilities.sum(axis=0)
        if np.abs(responsibilities - previous).sum() < TOLERANCE * len(points):
            break
    return coefficients


def _moments(sums: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return each component's mean of (x, 1)(x, 1)ᵀ, as (components, D + 1, D + 1).

    Covariances are shrunk towards the variances `prior`, as if by D more points.
    """
    width = len(prior)
    counts = sums[:, -1:].astype(float)  # the last product is 1 · 1
    rows, columns = _upper_triangle(width + 1)
    moments = np.empty((len(sums), width + 1, width + 1))
    moments[:, rows, columns] = sums / counts
    moments[:, columns, rows] = sums / counts
    diagonal = np.arange(width)
    prior_weight = np.minimum(width / counts, MOST_PRIOR_WEIGHT)
    moments[:, diagonal, diagonal] += prior_weight * prior + LEAST_VARIANCE
    return moments


def _coefficients(moments: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return each weighted log density as coefficients of the products, up to a shared term.

    The inverse of the moments is the form (x − μ)ᵀ Σ⁻¹ (x − μ) + 1. Their determinant is Σ's.
    """
    rows, columns = _upper_triangle(moments.shape[1])
    occurrences = np.where(rows == columns, 1, 2)  # of a product in the symmetric form
    coefficients = -np.linalg.inv(moments)[:, rows, columns] * occurrences / 2
    log_weights = np.log(counts / counts.sum())
    coefficients[:, -1] += log_weights - np.linalg.slogdet(moments).logabsdet / 2
    return coefficients.astype(np.float32)
