"""The meta-learner: non-negative weights that pool the learners' out-of-fold predictions."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from ambiguity.methods.stack.fitted import Pooling
from ambiguity.methods.stack.folds import Folded

# The few weights are fitted on about this many rows × classes, within these numbers of rows.
MOST_VALUES = 200_000
LEAST_ROWS = 2000
LASSO = 1.0  # nats for a unit of weight, so that chance alone earns a learner none
RIDGE = 2.0  # shares weight among learners that do equally well
INITIAL_TOTAL_WEIGHT = 0.5
INITIAL_NOISE = 0.01
MOST_NOISE = 0.95


def pooling_rows(classes: int) -> int:
    """Return how many rows are enough to fit the weights."""
    return max(LEAST_ROWS, MOST_VALUES // classes)


def stacked(log_ratios: np.ndarray, data: Folded) -> np.ndarray:
    """Return cross-fitted probabilities (N, K) from out-of-fold log ratios (learners, K, N)."""
    probabilities = np.empty((len(data.labels), len(data.priors)))
    for fold in data.folds:
        held_out = data.fold == fold
        pooling = fit_pooling(
            log_ratios,
            data.labels,
            data.priors,
            rows=np.flatnonzero(~held_out),
            pretrained_sample_size=data.pretrained_sample_size,
        )
        probabilities[held_out] = pooling.probabilities(log_ratios.compress(held_out, axis=2))
    return probabilities


def fit_pooling(
    log_ratios: np.ndarray,
    labels: np.ndarray,
    priors: np.ndarray,
    *,
    rows: np.ndarray,
    pretrained_sample_size: int | None = None,
) -> Pooling:
    """Return the pooling of greatest likelihood on `rows`, under an elastic-net penalty.

    The penalty shrinks the weights towards 0. With `pretrained_sample_size`, the last learner is a
    pretrained model, whose weight is shrunk towards 1, and the rows count as only that many.
    """
    learners, classes, _ = log_ratios.shape
    rows = np.random.default_rng(0).permutation(rows)[: pooling_rows(classes)]
    initial_weights = np.full(learners, INITIAL_TOTAL_WEIGHT / learners)
    prior_weights = np.zeros(learners)
    if pretrained_sample_size:
        prior_weights[-1] = 1
        initial_weights = prior_weights
    sample_size = min(len(rows), pretrained_sample_size or len(rows))
    least_noise = 1 / (len(rows) + 1)
    sample = log_ratios.take(rows, axis=2).astype(np.float32)
    best = minimize(
        _loss,
        x0=np.concatenate([initial_weights, np.zeros(classes), [INITIAL_NOISE]]),
        args=(sample, labels[rows], priors, prior_weights, sample_size),
        method="L-BFGS-B",
        jac=True,
        bounds=[(0, None)] * learners + [(None, None)] * classes + [(least_noise, MOST_NOISE)],
        options={"maxiter": 100, "ftol": 1e-7},
    )
    return _as_pooling(best.x, priors)


def _as_pooling(parameters: np.ndarray, priors: np.ndarray) -> Pooling:
    weights, biases, noise = np.split(parameters, [-len(priors) - 1, -1])
    return Pooling(weights, biases, noise, priors)


def _loss(
    parameters: np.ndarray,
    log_ratios: np.ndarray,
    labels: np.ndarray,
    priors: np.ndarray,
    prior_weights: np.ndarray,
    sample_size: int,
) -> tuple[float, np.ndarray]:
    """Return the mean penalised negative log likelihood, and its gradient.

    The weights are shrunk to `prior_weights`, as firmly as if there were `sample_size` rows.
    """
    learners, _, rows = log_ratios.shape
    pooling = _as_pooling(parameters, priors)
    weights = pooling.weights
    biases = pooling.biases
    noise = pooling.noise
    logits = np.tensordot(weights.astype(np.float32), log_ratios, axes=1)  # (K, N)
    clean = softmax(logits + (biases + np.log(priors))[:, None], axis=0)
    truth = (labels, np.arange(rows))
    clean_likelihood = clean[truth]
    likelihood = (1 - noise) * clean_likelihood + noise * priors[labels]
    departure = weights - prior_weights
    lasso = LASSO * rows / sample_size * (prior_weights == 0)
    ridge = RIDGE * rows / sample_size
    penalty = lasso @ weights + ridge * (departure @ departure + biases @ biases)

    by_logit = clean  # the gradient of each row's loss, (K, N)
    by_logit[truth] -= 1
    by_logit *= (1 - noise) * clean_likelihood / likelihood
    by_weight = log_ratios.reshape(learners, -1) @ by_logit.astype(np.float32).ravel()
    gradient = np.concatenate(
        [
            by_weight + lasso + 2 * ridge * departure,
            by_logit.sum(axis=1) + 2 * ridge * biases,
            [((clean_likelihood - priors[labels]) / likelihood).sum()],
        ]
    )
    return (penalty - np.log(likelihood).sum()) / rows, gradient / rows
