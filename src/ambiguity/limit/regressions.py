"""The learners that one linear system fits: a linear discriminant and kernel regression."""

import numpy as np
from sklearn.utils import gen_batches

from ambiguity.limit.fitted.learners import Kernel, Network, bumps, squared_distances

LEAST_RIDGE = 1e-6
KERNEL_RIDGES = (0.03, 1.0)  # for clean labels, and for noisy ones
LEAST_WIDTH = 1e-3
ROUNDING = 1e-5  # of the mean on a diagonal; added to it, so that float32 sums stay solvable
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


def fit_kernels(points: np.ndarray, labels: np.ndarray, count: int, seed: int) -> list[Kernel]:
    """Kernel ridge regression of the class indicators on `count` random landmarks, by ridge."""
    landmarks = points[np.random.default_rng(seed).permutation(len(points))[:count]]
    width = np.array(np.sqrt(squared_distances(landmarks, landmarks)).mean() + LEAST_WIDTH)
    among_landmarks = bumps(landmarks, landmarks, width)
    centre = among_landmarks.mean(axis=0)
    priors = np.bincount(labels) / len(labels)
    gram = np.zeros(among_landmarks.shape)
    sums = np.zeros((len(landmarks), len(priors)))
    for rows in gen_batches(len(points), BLOCK_ROWS):
        basis = bumps(points[rows], landmarks, width) - centre
        indicators = labels[rows, None] == np.arange(len(priors))
        gram += basis.T @ basis
        sums += basis.T @ (indicators - priors).astype(np.float32)
    gram += (ROUNDING * gram.diagonal().mean() + LEAST_RIDGE) * np.eye(len(gram))
    kernels = []
    for ridge in KERNEL_RIDGES:
        weights = np.linalg.solve(gram + ridge * among_landmarks, sums).astype(np.float32)
        biases = priors - centre @ weights
        kernels.append(Kernel(landmarks, width, weights, biases, floor=LEAST_ODDS * priors))
    return kernels
