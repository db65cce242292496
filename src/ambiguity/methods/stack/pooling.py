"""The weights that pool many learners' out-of-fold evidence into one calibrated opinion."""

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
FIRST_TOTAL_WEIGHT = 0.5
FIRST_NOISE = 0.01
MOST_NOISE = 0.95


def weighing_rows(classes: int) -> int:
    """How many rows are enough to fit the weights."""
    return max(LEAST_ROWS, MOST_VALUES // classes)


def stacked(evidence: np.ndarray, data: Folded) -> np.ndarray:
    """Probabilities (N, K) from evidence (learners, K, N), by weights fitted on other folds."""
    probabilities = np.empty((len(data.labels), len(data.priors)))
    for held_out in data.folds:
        own = data.fold == held_out
        pooling = fit_pooling(
            evidence,
            data.labels,
            data.priors,
            rows=np.flatnonzero(~own),
            against_opinion=data.weight_against_opinion,
        )
        probabilities[own] = pooling.probabilities(evidence.compress(own, axis=2))
    return probabilities


def fit_pooling(
    evidence: np.ndarray,
    labels: np.ndarray,
    priors: np.ndarray,
    *,
    rows: np.ndarray,
    against_opinion: int | None = None,
) -> Pooling:
    """The pooling under which the labels of `rows` are likeliest, less a penalty on its weights.

    Where the last learner is a pretrained model's opinion, the penalty is on departing from that,
    and the rows count only as so many `against_opinion`.
    """
    learners, classes, _ = evidence.shape
    rows = np.random.default_rng(0).permutation(rows)[: weighing_rows(classes)]
    first_weights = np.full(learners, FIRST_TOTAL_WEIGHT / learners)
    home = np.zeros(learners)
    if against_opinion:
        home[-1] = 1
        first_weights = home
    worth = min(len(rows), against_opinion or len(rows))
    least_noise = 1 / (len(rows) + 1)
    best = minimize(
        _loss,
        x0=np.concatenate([first_weights, np.zeros(classes), [FIRST_NOISE]]),
        args=(evidence.take(rows, axis=2).astype(np.float32), labels[rows], priors, home, worth),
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
    evidence: np.ndarray,
    labels: np.ndarray,
    priors: np.ndarray,
    home: np.ndarray,
    worth: int,
) -> tuple[float, np.ndarray]:
    """Penalised negative log likelihood for each row, and its gradient.

    The weights are drawn towards `home`, as firmly as if there were only `worth` rows.
    """
    learners, _, rows = evidence.shape
    pooling = _as_pooling(parameters, priors)
    weights = pooling.weights
    biases = pooling.biases
    noise = pooling.noise
    logits = np.tensordot(weights.astype(np.float32), evidence, axes=1)  # (K, N)
    clean = softmax(logits + (biases + np.log(priors))[:, None], axis=0)
    truth = (labels, np.arange(rows))
    clean_likelihood = clean[truth]
    likelihood = (1 - noise) * clean_likelihood + noise * priors[labels]
    away = weights - home
    lasso = LASSO * rows / worth * (home == 0)
    ridge = RIDGE * rows / worth
    penalty = lasso @ weights + ridge * (away @ away + biases @ biases)

    by_logit = clean  # the slope of each row's loss, (K, N)
    by_logit[truth] -= 1
    by_logit *= (1 - noise) * clean_likelihood / likelihood
    by_weight = evidence.reshape(learners, -1) @ by_logit.astype(np.float32).ravel()
    gradient = np.concatenate(
        [
            by_weight + lasso + 2 * ridge * away,
            by_logit.sum(axis=1) + 2 * ridge * biases,
            [((clean_likelihood - priors[labels]) / likelihood).sum()],
        ]
    )
    return (penalty - np.log(likelihood).sum()) / rows, gradient / rows
