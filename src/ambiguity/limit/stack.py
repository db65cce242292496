"""One calibrated opinion from many learners' out-of-fold predictions.

    p = (1 − noise) · softmax(bias + Σ weightₘ · evidenceₘ) + noise · prior,   weightₘ ≥ 0

Summing logarithms lets learners that each see a part of the signal add up to more than any one.
The noise term lets a boundary be sharp although some labels on each side are wrong.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

MOST_VALUES = 200_000  # rows × classes that the few weights are fitted on
LEAST_ROWS = 5000
LASSO = 1.0  # nats for a unit of weight, so that chance alone earns a learner none
RIDGE = 2.0  # shares weight among learners that do equally well


def stacked(evidence: np.ndarray, labels: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """Probabilities (N, K) from evidence (learners, K, N), by weights fitted on other folds."""
    _, classes, rows = evidence.shape
    priors = np.bincount(labels)[:, None] / rows
    probabilities = np.empty((rows, classes))
    order = np.random.default_rng(0).permutation(rows)
    for held_out in np.unique(fold):
        others = order[fold[order] != held_out][: max(LEAST_ROWS, MOST_VALUES // classes)]
        parameters = _fit(evidence.take(others, axis=2).astype(np.float32), labels[others], priors)
        own = evidence.compress(fold == held_out, axis=2).astype(np.float32)
        pooled = _pooled(parameters, own, priors)
        probabilities[fold == held_out] = (pooled + parameters[-1] * (priors - pooled)).T
    return probabilities


def _pooled(parameters: np.ndarray, evidence: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """(K, N), before the noise. `parameters` are the weights, the biases and the noise."""
    weights, biases = parameters[: len(evidence)], parameters[len(evidence) : -1]
    total = np.tensordot(weights.astype(evidence.dtype), evidence, axes=1)
    return softmax(total + biases[:, None] + np.log(priors), axis=0)


def _fit(evidence: np.ndarray, labels: np.ndarray, priors: np.ndarray) -> np.ndarray:
    learners, classes, rows = evidence.shape
    start = np.concatenate([np.full(learners, 0.5 / learners), np.zeros(classes), [0.01]])
    bounds = [(0, None)] * learners + [(None, None)] * classes + [(1 / rows, 0.95)]
    arguments = (evidence, labels, priors)
    options = {"maxiter": 100, "ftol": 1e-7}
    return minimize(_loss, start, arguments, "L-BFGS-B", True, bounds=bounds, options=options).x


def _loss(
    parameters: np.ndarray, evidence: np.ndarray, labels: np.ndarray, priors: np.ndarray
) -> tuple[float, np.ndarray]:
    """Penalised negative log likelihood for each row, and its gradient."""
    learners, _, rows = evidence.shape
    truth, noise = (labels, np.arange(rows)), parameters[-1]
    pooled = _pooled(parameters, evidence, priors)
    clean, prior = pooled[truth], priors[labels, 0]
    likelihood = (1 - noise) * clean + noise * prior
    pooled[truth] -= 1
    slopes = pooled * ((1 - noise) * clean / likelihood)  # (K, N), by the logits
    by_weight = evidence.reshape(learners, -1) @ slopes.astype(evidence.dtype).ravel()
    by_noise = ((clean - prior) / likelihood).sum()
    gradient = np.concatenate([by_weight + LASSO, slopes.sum(axis=1), [by_noise]])
    gradient[:-1] += 2 * RIDGE * parameters[:-1]
    penalty = LASSO * parameters[:learners].sum() + RIDGE * np.square(parameters[:-1]).sum()
    return (penalty - np.log(likelihood).sum()) / rows, gradient / rows
