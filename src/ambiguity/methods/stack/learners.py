"""Learners with different blind spots, each at several levels of complexity.

None is tuned on its own: the stack weighs every level by its out-of-fold predictions. So no rows
are set aside for validation, and nothing is tuned on a group that it was trained on.
"""

import math
from dataclasses import replace

import numpy as np
from sklearn.utils import gen_batches

from ambiguity.methods.stack.fitted import (
    Committee,
    Kernel,
    Network,
    View,
    bumps,
    squared_distances,
)
from ambiguity.methods.stack.folds import Folded
from ambiguity.methods.stack.mixtures import fit_mixtures
from ambiguity.methods.stack.perceptrons import PerceptronSettings, fit_networks
from ambiguity.methods.stack.screening import best_columns, column_evidence, relevant_columns
from ambiguity.methods.stack.steps import Selection
from ambiguity.methods.stack.trees import fit_boosted, fit_forest
from ambiguity.methods.stack.views import (
    Examples,
    Seen,
    compact_columns,
    fit_encoding,
    focused,
    narrowed,
    tamed,
)

MOST_BROAD = 128  # principal components stand in for more columns than this
MOST_FOCUSED = 32
MIXTURE_WIDTH = 32
MOST_BOOSTED_COLUMNS = 128
BROAD_LANDMARKS = 1000
FOCUSED_LANDMARKS = 400
DEEP_TREES = 48
DEEP_LEAVES = 10_000  # at most in a tree, which bounds the size of a stored stack
SMOOTH_TREES = 24
MOST_BOOSTED_CLASSES = 20  # boosting grows a tree for each class in each round
MOST_MIXTURE_CLASSES = 200
DEEP_TRIED_PER_ROOT = 1.5  # a cut of a deep tree tries this many times √columns
SMOOTH_LEAF_PER_ROOT = 0.04  # a leaf of a smooth tree holds this many times √rows

# The networks are kept after several lengths of training, as learners from smooth to detailed.
STAGES = (1, 3, 9, 27)  # multiples of the first stage's steps
STEPS_PER_ROOT = 0.6  # the first stage takes this many times √rows
LEAST_STEPS = 20
BATCHES_AN_EPOCH = 40
BATCH_ROWS = (32, 512)
SPARSITY = 0.2  # over √rows, which is how the slope of a useless input's weights falls

LEAST_RIDGE = 1e-6
KERNEL_RIDGES = (0.03, 1.0)  # for clean labels, and for noisy ones
LEAST_KERNEL_WIDTH = 1e-3
GRAM_JITTER = 1e-5  # of the mean on a diagonal; added to it, so that float32 sums stay solvable
LEAST_ODDS = 0.05  # a class's probability over its prior
BLOCK_ROWS = 4096


def fit_committees(data: Folded, fraction: float = 1.0, device: str = "cpu") -> list[Committee]:
    """For each fold, the learners fitted on a share of the rows outside it."""
    committees = []
    examples = []
    for fold in data.folds:
        committee, own_examples = _without_networks(data, data.training_rows(fold, fraction))
        committees.append(committee)
        examples += own_examples
    # The networks of all folds train as one model, which is much faster.
    settings = _network_settings(max(len(own.labels) for own in examples))
    networks = iter(fit_networks(examples, settings, seed=data.seed, device=device))
    return [_with_networks(committee, [next(networks), next(networks)]) for committee in committees]


def held_out_evidence(data: Folded, committees: list[Committee], rows: np.ndarray) -> np.ndarray:
    """(learners, K, rows): the evidence on each row from the committee that never saw it."""
    places = [np.flatnonzero(data.fold[rows] == fold) for fold in data.folds]
    parts = [
        committee.evidence(data.features[rows[own]]).astype(np.float16)
        for committee, own in zip(committees, places, strict=True)
    ]
    return np.concatenate(parts, axis=2).take(np.argsort(np.concatenate(places)), axis=2)


def _without_networks(data: Folded, rows: np.ndarray) -> tuple[Committee, list[Examples]]:
    """A committee, and the examples for the networks of its first two views."""
    seed = data.seed % 2**32  # scikit-learn takes no larger one
    classes = len(data.classes)
    _, labels = np.unique(data.labels[rows], return_inverse=True)
    encoding = fit_encoding(data.features[rows], data.categorical, labels)
    encoded = Seen(encoding(data.features[rows]))
    compact = encoded.then(Selection(compact_columns(encoding, encoded.points.shape[1])))
    evidence = column_evidence(compact.points, labels)
    broad = narrowed(tamed(encoded), MOST_BROAD)
    focus = focused(compact, relevant_columns(evidence, MOST_FOCUSED))

    views = [
        _regressions(broad, labels, BROAD_LANDMARKS, seed),
        _regressions(focus, labels, FOCUSED_LANDMARKS, seed),
        _deep_forest(tamed(compact), labels, seed),
        _smooth_forest(focus, labels, seed),
    ]
    if classes <= MOST_MIXTURE_CLASSES:
        for seen in (narrowed(broad, MIXTURE_WIDTH), focus):
            views.append(View(seen.steps, tuple(fit_mixtures(seen.points, labels, seed))))
    if classes <= MOST_BOOSTED_CLASSES:
        seen = compact.then(Selection(best_columns(evidence, MOST_BOOSTED_COLUMNS)))
        views.append(View(seen.steps, tuple(fit_boosted(seen.points, labels, seed))))

    counts = np.bincount(data.labels[rows], minlength=classes)
    examples = [Examples(seen.points, labels) for seen in (broad, focus)]
    return Committee(encoding, tuple(views), counts), examples


def _regressions(seen: Seen, labels: np.ndarray, landmarks: int, seed: int) -> View:
    kernels = fit_kernels(seen.points, labels, landmarks, seed)
    return View(seen.steps, (fit_linear(seen.points, labels), *kernels))


def _deep_forest(seen: Seen, labels: np.ndarray, seed: int) -> View:
    """Grown to single rows, for labels that near neighbours share."""
    rows, width = seen.points.shape
    leaf_rows = math.ceil(rows / DEEP_LEAVES)
    tried = round(DEEP_TRIED_PER_ROOT * width**0.5)
    forest = fit_forest(
        seen.points, labels, trees=DEEP_TREES, leaf_rows=leaf_rows, tried=tried, seed=seed
    )
    return View(seen.steps, (forest,))


def _smooth_forest(seen: Seen, labels: np.ndarray, seed: int) -> View:
    """With leaves that average noisy labels: of 4 rows among 10,000, and of 12 among 100,000."""
    rows, width = seen.points.shape
    leaf_rows = max(2, round(SMOOTH_LEAF_PER_ROOT * rows**0.5))
    tried = math.ceil(width / 2)
    forest = fit_forest(
        seen.points, labels, trees=SMOOTH_TREES, leaf_rows=leaf_rows, tried=tried, seed=seed
    )
    return View(seen.steps, (forest,))


def _with_networks(committee: Committee, networks: list[list[Network]]) -> Committee:
    views = list(committee.views)
    for number, stages in enumerate(networks):
        views[number] = View(views[number].steps, (*views[number].learners, *stages))
    return replace(committee, views=tuple(views))


def _network_settings(rows: int) -> PerceptronSettings:
    steps = max(LEAST_STEPS, round(STEPS_PER_ROOT * rows**0.5))
    return PerceptronSettings(
        hidden=(48, 48),
        smooth=True,
        gain=3.0,
        steps=tuple(stage * steps for stage in STAGES),
        batch=int(np.clip(rows // BATCHES_AN_EPOCH, *BATCH_ROWS)),
        rate=0.03,
        decay=0.03,
        sparsity=SPARSITY / rows**0.5,
    )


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
    width = np.array(np.sqrt(squared_distances(landmarks, landmarks)).mean() + LEAST_KERNEL_WIDTH)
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
    gram += (GRAM_JITTER * gram.diagonal().mean() + LEAST_RIDGE) * np.eye(len(gram))
    kernels = []
    for ridge in KERNEL_RIDGES:
        weights = np.linalg.solve(gram + ridge * among_landmarks, sums).astype(np.float32)
        biases = priors - centre @ weights
        kernels.append(Kernel(landmarks, width, weights, biases, floor=LEAST_ODDS * priors))
    return kernels
