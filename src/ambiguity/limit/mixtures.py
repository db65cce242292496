"""A mixture of normal distributions for each class, fitted by expectation–maximisation.

A normal log density is linear in the products xᵢxⱼ, and so are the statistics that fit it. With
those products tabulated, each half of an iteration is one matrix product for all components.
"""

from functools import cache

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import kmeans_plusplus
from sklearn.utils import gen_batches

from ambiguity.limit.perceptrons import Task

COMPONENTS = (2, 5, 12)
ITERATIONS = 20
SETTLED = 0.005  # the share of rows that still change component
MOST_ROWS = 10_000  # of a class
BLOCK_ROWS = 4096
LEAST_VARIANCE = 1e-3  # of a standardised feature; discrete ones would otherwise have none


def mixture_logits(task: Task, seed: int) -> list[np.ndarray]:
    """Log joint densities (N', K), for each number of components."""
    counts = np.bincount(task.labels)
    fitted = []  # for each class and number of components, coefficients (components, products)
    for label in range(len(counts)):
        points = task.train[task.labels == label]
        points = points[np.random.default_rng(seed).permutation(len(points))[:MOST_ROWS]]
        rows, width = points.shape
        sizes = np.minimum(COMPONENTS, max(1, rows // (width + 5)))
        centres, _ = kmeans_plusplus(points, sizes.max(), random_state=seed % 2**32)
        products = _products(points)
        by_size = {size: _fit(points, products, centres[:size]) for size in set(sizes)}
        fitted += [by_size[size] for size in sizes]
    densities = np.empty((len(fitted), len(task.test)), np.float32)
    coefficients, ends = np.vstack(fitted), np.cumsum([len(mixture) for mixture in fitted])
    for block in gen_batches(len(task.test), BLOCK_ROWS):
        terms = np.split(coefficients @ _products(task.test[block]), ends[:-1])
        densities[:, block] = [t.max(axis=0) + np.log(_relative(t).sum(axis=0)) for t in terms]
    by_class = densities.reshape(len(counts), len(COMPONENTS), -1)
    return list(by_class.transpose(1, 2, 0) + np.log(counts))


def _products(points: np.ndarray) -> np.ndarray:
    """The upper triangle of (x, 1)(x, 1)ᵀ for each point, as (products, N)."""
    extended = np.ones((points.shape[1] + 1, len(points)), np.float32)
    extended[:-1] = points.T
    return np.vstack([row * extended[first:] for first, row in enumerate(extended)])


def _relative(logs: np.ndarray) -> np.ndarray:
    """Densities over each column's largest. The floor keeps out slow subnormal numbers."""
    return np.exp(np.maximum(logs - logs.max(axis=0), -30))


def _fit(points: np.ndarray, products: np.ndarray, centres: np.ndarray) -> np.ndarray:
    distances = cdist(centres, points, "sqeuclidean")
    shares = _relative(np.where(distances == distances.min(axis=0), 0, -np.inf).astype(np.float32))
    prior = points.var(axis=0, dtype=float) / len(centres) ** (2 / points.shape[1])
    for _ in range(ITERATIONS):
        coefficients = _coefficients(shares @ products.T, prior)
        shares, before = _relative(coefficients @ products), shares
        shares /= shares.sum(axis=0)
        if np.abs(shares - before).sum() < SETTLED * len(points):
            break
    return coefficients


def _coefficients(sums: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """From each component's sums of products, the coefficients of its weighted log density.

    Covariances are drawn towards the variances `prior`, as if by D more points.
    """
    width, counts = len(prior), sums[:, -1:].astype(float)
    upper, lower, features = *_triangle(width + 1), np.arange(width)
    moments = np.empty((len(sums), width + 1, width + 1))
    moments[:, upper, lower] = moments[:, lower, upper] = sums / counts
    moments[:, features, features] += np.minimum(width / counts, 1e3) * prior + LEAST_VARIANCE
    # The inverse of these second moments is the form (x − μ)ᵀ Σ⁻¹ (x − μ) + 1; their
    # determinant is that of Σ.
    coefficients = np.linalg.inv(moments)[:, upper, lower] * np.where(upper == lower, -0.5, -1)
    coefficients[:, -1] += np.log(counts[:, 0] / counts.sum()) - np.linalg.slogdet(moments)[1] / 2
    return coefficients.astype(np.float32)


_triangle = cache(np.triu_indices)
