"""The learners that one linear system fits: a linear discriminant and kernel regression."""

import numpy as np
from sklearn.utils import gen_batches

from ambiguity.limit.fitted.learners import Kernel, Network, bumps, squared_distances

LEAST_RIDGE = 1e-6
LANDMARKS = 300
NEAR = 0.02  # the quantile of the distances between landmarks that counts as near
LEAST_WIDTH = 1e-3
LEAST_EIGENVALUE = 1e-5  # of the largest; below it, float32 holds only rounding
LEAST_ODDS = 0.05  # a class's probability over its prior
BLOCK_ROWS = 4096


def fit_linear(points: np.ndarray, labels: np.ndarray) -> Network:
    """Linear discriminant analysis, with the shared covariance shrunk where rows are few."""
    counts = np.bincount(labels)
    means = np.stack([points[labels == label].mean(axis=0) for label in range(len(counts))])
    offsets = (points - means[labels]).astype(np.float64)
    rows, width = offsets.shape
    covariance = offsets.T @ offsets / rows
    ridge = covariance.diagonal().mean() * width / rows + LEAST_RIDGE
    weights = np.linalg.solve(covariance + ridge * np.eye(width), means.T)  # (D, K)
    biases = np.log(counts) - (means.T * weights).sum(axis=0) / 2
    return Network((weights,), (biases,))


def fit_kernels(points: np.ndarray, labels: np.ndarray, seed: int) -> list[Kernel]:
    """Kernel ridge regression of the class indicators on random landmarks, wide and narrow."""
    landmarks = points[np.random.default_rng(seed).permutation(len(points))[:LANDMARKS]]
    apart = squared_distances(landmarks, landmarks)
    wide = apart.mean() + LEAST_WIDTH
    narrow = (np.quantile(apart, NEAR, axis=1).mean() + LEAST_WIDTH) / 2
    return [_kernel(points, labels, landmarks, np.array(width)) for width in (wide, narrow)]


def _kernel(
    points: np.ndarray, labels: np.ndarray, landmarks: np.ndarray, width: np.ndarray
) -> Kernel:
    priors = np.bincount(labels) / len(labels)
    values, vectors = np.linalg.eigh(bumps(landmarks, landmarks, width).astype(np.float64))
    kept = values > LEAST_EIGENVALUE * values[-1]
    whiten = (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32)
    gram = np.eye(whiten.shape[1])  # the ridge
    sums = np.zeros((whiten.shape[1], len(priors)))
    for rows in gen_batches(len(points), BLOCK_ROWS):
        basis = bumps(points[rows], landmarks, width) @ whiten
        indicators = labels[rows, None] == np.arange(len(priors))
        gram += basis.T @ basis
        sums += basis.T @ (indicators - priors).astype(np.float32)
    weights = (whiten @ np.linalg.solve(gram, sums)).astype(np.float32)
    return Kernel(landmarks, width, weights, priors, floor=LEAST_ODDS * priors)
