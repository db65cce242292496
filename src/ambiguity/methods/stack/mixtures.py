"""A mixture of normal distributions for each class, fitted by expectation–maximisation.

A normal log density is linear in the products xᵢxⱼ, and so are the statistics that fit it. With
those products tabulated, each half of an iteration is one matrix product for all components.
"""

from functools import cache

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import kmeans_plusplus

from ambiguity.methods.stack.fitted import Mixture, products, relative

COMPONENTS = (1, 2, 5, 12)
SPARE_ROWS = 5  # that a component needs beyond one for each feature
ITERATIONS = 20
SETTLED = 0.005  # the share of rows that still change component
MOST_ROWS = 10_000  # of a class
LEAST_VARIANCE = 1e-3  # of a standardised feature; discrete ones would otherwise have none
MOST_PRIOR_WEIGHT = 1e3  # reached by a component that has lost all its rows

_upper_triangle = cache(np.triu_indices)


def fit_mixtures(points: np.ndarray, labels: np.ndarray, seed: int) -> list[Mixture]:
    """One learner for each number of components."""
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
    """For each number of components that the rows allow, coefficients (components, products)."""
    points = points[np.random.default_rng(seed).permutation(len(points))[:MOST_ROWS]]
    rows, width = points.shape
    sizes = np.minimum(COMPONENTS, max(1, rows // (width + SPARE_ROWS)))
    centres, _ = kmeans_plusplus(points, sizes.max(), random_state=seed)
    table = products(points)
    by_size = {size: _fit(points, table, centres[:size]) for size in set(sizes)}
    return [by_size[size] for size in sizes]


def _fit(points: np.ndarray, table: np.ndarray, centres: np.ndarray) -> np.ndarray:
    distances = cdist(centres, points, metric="sqeuclidean")
    nearest = distances == distances.min(axis=0)
    shares = relative(np.where(nearest, 0, -np.inf).astype(np.float32))  # (components, N)
    # The variances that components would have if they cut the class into equal cubes.
    prior = points.var(axis=0, dtype=float) / len(centres) ** (2 / points.shape[1])
    for _ in range(ITERATIONS):
        coefficients = _coefficients(_moments(shares @ table.T, prior), shares.sum(axis=1))
        before = shares
        shares = relative(coefficients @ table)
        shares /= shares.sum(axis=0)
        if np.abs(shares - before).sum() < SETTLED * len(points):
            break
    return coefficients


def _moments(sums: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """From each component's sums of products, the mean of (x, 1)(x, 1)ᵀ: (components, D+1, D+1).

    Covariances are drawn towards the variances `prior`, as if by D more points.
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
    """Of the products in each component's weighted log density, up to a term that all share.

    The inverse of the moments is the form (x − μ)ᵀ Σ⁻¹ (x − μ) + 1. Their determinant is Σ's.
    """
    rows, columns = _upper_triangle(moments.shape[1])
    occurrences = np.where(rows == columns, 1, 2)  # of a product in the symmetric form
    coefficients = -np.linalg.inv(moments)[:, rows, columns] * occurrences / 2
    log_weights = np.log(counts / counts.sum())
    coefficients[:, -1] += log_weights - np.linalg.slogdet(moments).logabsdet / 2
    return coefficients.astype(np.float32)
