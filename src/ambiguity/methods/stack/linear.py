"""Linear and kernel learners, which are quick however many classes there are."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC
from sklearn.utils import gen_batches

from ambiguity.methods.stack.fitted import (
    Kernel,
    Network,
    TokenView,
    TokenWeights,
    laplace_kernel,
    squared_distances,
)
from ambiguity.methods.stack.tokens import Vocabulary
from ambiguity.methods.stack.views import class_means

LEAST_RIDGE = 1e-6
KERNEL_RIDGES = (0.03, 1.0)  # for clean labels, and for noisy ones
LEAST_KERNEL_WIDTH = 1e-3
GRAM_JITTER = 1e-5  # of the mean on a diagonal; added to it, so that float32 sums stay solvable
LEAST_RATIO = 0.05  # a class's probability over its prior
BLOCK_ROWS = 4096

WIDE_RIDGES = (0.3, 0.01)  # for each column: for noisy labels, and for clean ones
LEAST_DEVIATION = 1e-4  # of a column of shares
NATS_PER_INDICATOR = 10.0  # about; the stack's weights set the scale

MOST_TOKENS = 200_000
MOST_TOKEN_WEIGHTS = 6_000_000  # tokens × classes, which bounds the size of a stored stack
PENALTIES = (0.03, 0.5)  # a support vector machine's C: for noisy labels, and for clean ones
NATS_PER_MARGIN = 4.0  # about; the stack's weights set the scale


def fit_linear(points: np.ndarray, labels: np.ndarray) -> Network:
    """Return a linear discriminant analysis, whose covariance is shrunk where rows are few."""
    counts = np.bincount(labels)
    means = class_means(points, labels)
    residuals = (points - means[labels]).astype(np.float64)
    rows, width = residuals.shape
    covariance = residuals.T @ residuals / rows
    ridge = covariance.diagonal().mean() * width / rows + LEAST_RIDGE
    weights = np.linalg.solve(covariance + ridge * np.eye(width), means.T)  # (D, K)
    biases = np.log(counts) - (means.T * weights).sum(axis=0) / 2
    return Network((weights,), (biases,))


def fit_kernels(points: np.ndarray, labels: np.ndarray, count: int, seed: int) -> list[Kernel]:
    """Return a kernel ridge regression for each ridge, by Nyström's method on `count` rows."""
    landmarks = points[np.random.default_rng(seed).permutation(len(points))[:count]]
    mean_distance = np.sqrt(squared_distances(landmarks, landmarks)).mean()
    width = np.array(mean_distance + LEAST_KERNEL_WIDTH)
    among_landmarks = laplace_kernel(landmarks, landmarks, width)
    centre = among_landmarks.mean(axis=0)
    priors = np.bincount(labels) / len(labels)
    gram = np.zeros(among_landmarks.shape)
    sums = np.zeros((len(landmarks), len(priors)))
    for rows in gen_batches(len(points), BLOCK_ROWS):
        basis = laplace_kernel(points[rows], landmarks, width) - centre
        indicators = labels[rows, None] == np.arange(len(priors))
        gram += basis.T @ basis
        sums += basis.T @ (indicators - priors).astype(np.float32)
    gram += (GRAM_JITTER * gram.diagonal().mean() + LEAST_RIDGE) * np.eye(len(gram))
    kernels = []
    for ridge in KERNEL_RIDGES:
        weights = np.linalg.solve(gram + ridge * among_landmarks, sums).astype(np.float32)
        biases = priors - centre @ weights
        kernels.append(Kernel(landmarks, width, weights, biases, floor=LEAST_RATIO * priors))
    return kernels


def fit_ridges(points: np.ndarray, labels: np.ndarray) -> list[Network]:
    """Return a ridge regression of the class indicators for each ridge, on very many columns.

    The columns are standardised within the weights. With fewer rows, the dual problem is solved.
    """
    mean = points.mean(axis=0)
    scale = points.std(axis=0) + LEAST_DEVIATION
    points = (points - mean) / scale
    rows, width = points.shape
    priors = np.bincount(labels) / rows
    targets = (labels[:, None] == np.arange(len(priors))) - priors
    is_dual = rows < width
    gram = (points @ points.T if is_dual else points.T @ points).astype(float)
    sums = targets if is_dual else points.T @ targets.astype(np.float32)
    learners = []
    for ridge in WIDE_RIDGES:
        solved = np.linalg.solve(gram + ridge * width * np.eye(len(gram)), sums).astype(np.float32)
        weights = NATS_PER_INDICATOR * (points.T @ solved if is_dual else solved) / scale[:, None]
        biases = NATS_PER_INDICATOR * priors - mean.astype(float) @ weights
        learners.append(Network((weights,), (biases,)))
    return learners


def fit_token_view(
    counts: sparse.csr_array, labels: np.ndarray, seed: int, *, smoothed: bool
) -> TokenView:
    """Return one-versus-rest linear support vector machines on TF-IDF."""
    classes = labels.max() + 1
    vocabulary = Vocabulary.fit(counts, min(MOST_TOKENS, MOST_TOKEN_WEIGHTS // classes))
    points = vocabulary(counts)
    learners = []
    for penalty in PENALTIES if smoothed else PENALTIES[-1:]:
        weights = np.zeros((len(vocabulary), classes), np.float16)
        biases = np.zeros(classes)
        if len(vocabulary) and classes > 1:
            machine = LinearSVC(C=penalty, dual=True, tol=0.1, random_state=seed)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                warnings.filterwarnings("ignore", message="The number of unique classes")
                machine.fit(points, labels)
            fitted = slice(classes - len(machine.coef_), None)  # of two classes, only the second
            weights[:, fitted] = NATS_PER_MARGIN * machine.coef_.T
            biases[fitted] = NATS_PER_MARGIN * machine.intercept_
        learners.append(TokenWeights(weights, biases))
    return TokenView(vocabulary, tuple(learners))
