"""Learners with different blind spots, each at several levels of complexity.

None is tuned on its own: the stack weighs every level by its out-of-fold predictions. So no rows
are set aside for validation, and nothing is tuned on a group that it was trained on.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from scipy.special import log_softmax
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from ambiguity.limit.bayes import GaussianBayes, NaiveBayes
from ambiguity.limit.folds import Folded
from ambiguity.limit.mixtures import mixture_logits
from ambiguity.limit.perceptrons import Recipe, Task, perceptron_logits
from ambiguity.limit.views import broad_view, focused_view, leading_components

MOST_EVIDENCE = 12.0  # nats against a class; a wrong model can be wrong by thousands
MIXTURE_WIDTH = 32
LANDMARKS = 300
FOREST_TREES = 30
BLOCK_ROWS = 8192
MOST_BOOSTED_CLASSES = 20  # boosting grows a tree for each class in each round


def out_of_fold_evidence(data: Folded, fraction: float, device: str) -> np.ndarray:
    """(learners, K, N): log of each learner's probability over the class's prior."""
    classes = len(data.classes)
    views = [(broad_view(t), focused_view(t)) for t in (data.task(f, fraction) for f in data.folds)]
    tasks = [view for pair in views for view in pair]
    recipe = _recipe(max(len(task.train) for task in tasks))
    networks = perceptron_logits(tasks, classes, recipe, seed=data.seed, device=device)
    evidence = None
    for fold, pair in enumerate(views):
        present, labels = np.unique(pair[0].labels, return_inverse=True)
        logits = [stage[:, present] for both in networks[2 * fold : 2 * fold + 2] for stage in both]
        broad, focused = (replace(view, labels=labels) for view in pair)
        logits += _shallow_logits(broad, focused, classes, data.seed)
        if evidence is None:  # a class that the training groups lack is ruled out
            evidence = np.full((len(logits), classes, len(data.labels)), -MOST_EVIDENCE, np.float16)
        log_priors = np.log(np.bincount(labels) / len(labels))
        place = np.ix_(present, data.fold == fold)
        for learner, values in zip(evidence, logits, strict=True):
            learner[place] = np.maximum(log_softmax(values, axis=1) - log_priors, -MOST_EVIDENCE).T
    return np.asarray(evidence)


def _recipe(rows: int) -> Recipe:
    steps = max(20, round(rows**0.5 * 0.6))
    return Recipe(
        hidden=(48, 48),
        smooth=True,
        gain=3.0,
        steps=(steps, 3 * steps, 9 * steps, 27 * steps),
        batch=int(np.clip(rows // 40, 32, 512)),
        rate=0.03,
        decay=0.03,
        sparsity=0.2 / rows**0.5,
    )


def _shallow_logits(broad: Task, focused: Task, classes: int, seed: int) -> Iterator[np.ndarray]:
    for task in (broad, focused):
        yield _linear_logits(task)
        yield GaussianBayes().fit(task.train, task.labels).predict_log_proba(task.test)
        yield from mixture_logits(leading_components(task, MIXTURE_WIDTH), seed)
        yield from _kernel_logits(task, seed)
    yield NaiveBayes().fit(focused.train, focused.labels).predict_log_proba(focused.test)
    yield _forest_logits(focused, seed)
    if classes <= MOST_BOOSTED_CLASSES:
        yield from _boosted_logits(focused, seed)


def _linear_logits(task: Task) -> np.ndarray:
    """Linear discriminant analysis, with the shared covariance shrunk where rows are few."""
    counts = np.bincount(task.labels)
    means = np.stack([task.train[task.labels == k].mean(axis=0) for k in range(len(counts))])
    offsets = (task.train - means[task.labels]).astype(np.float64)
    rows, width = offsets.shape
    covariance = offsets.T @ offsets / rows
    ridge = covariance.diagonal().mean() * width / rows + 1e-6
    weights = np.linalg.solve(covariance + ridge * np.eye(width), means.T)  # (D, K)
    return task.test @ weights - (means.T * weights).sum(axis=0) / 2 + np.log(counts)


def _kernel_logits(task: Task, seed: int) -> Iterator[np.ndarray]:
    """Kernel ridge regression of the class indicators on random landmarks, wide and narrow."""
    train, test = torch.from_numpy(task.train), torch.from_numpy(task.test)
    landmarks = train[np.random.default_rng(seed).permutation(len(train))[:LANDMARKS]]
    targets = torch.nn.functional.one_hot(torch.from_numpy(task.labels)).float()
    priors = targets.mean(dim=0)
    apart = torch.cdist(landmarks, landmarks).square()
    typical = apart.mean().item() + 1e-3
    near = apart.quantile(0.02, dim=1).mean().item() + 1e-3

    def kernel(points: torch.Tensor, scale: float) -> torch.Tensor:
        return torch.cdist(points, landmarks).square_().div_(-scale).clamp_(min=-30).exp_()

    for scale in (typical, near / 2):
        values, vectors = torch.linalg.eigh(kernel(landmarks, scale).double())
        kept = values > 1e-5 * values[-1]
        whiten = (vectors[:, kept] / values[kept].sqrt()).float()
        gram, sums = torch.eye(whiten.shape[1]), torch.zeros(whiten.shape[1], len(priors))
        for points, wanted in zip(train.split(BLOCK_ROWS), targets.split(BLOCK_ROWS), strict=True):
            basis = kernel(points, scale) @ whiten
            gram += basis.T @ basis
            sums += basis.T @ (wanted - priors)
        weights = whiten @ torch.linalg.solve(gram, sums)
        fitted = torch.cat([kernel(points, scale) @ weights for points in test.split(BLOCK_ROWS)])
        yield (fitted + priors).clamp(min=priors / 20).log().numpy()


def _forest_logits(task: Task, seed: int) -> np.ndarray:
    """Trees with random cuts, which get into interactions where no single cut gains anything."""
    rows = len(task.train)
    model = ExtraTreesClassifier(
        FOREST_TREES,
        min_samples_leaf=max(1, round(rows**0.5 / 25)),
        max_features=0.5,
        random_state=seed % 2**32,
    )
    probabilities = model.fit(task.train, task.labels).predict_proba(task.test)
    return np.log(probabilities + np.bincount(task.labels) / rows / FOREST_TREES)


def _boosted_logits(task: Task, seed: int) -> list[np.ndarray]:
    """Gradient-boosted trees after a quarter of their rounds, and after all."""
    classes = task.labels.max() + 1
    if classes == 1:
        return [np.zeros((len(task.test), 1))] * 2
    trees = np.clip(len(task.train) ** 0.5, 16, 200)
    stage = max(3, round(trees / 4 / (1 if classes == 2 else classes**0.6)))
    model = HistGradientBoostingClassifier(
        learning_rate=min(0.3, 3 / stage),
        max_iter=4 * stage,
        max_leaf_nodes=int(np.clip(len(task.train) ** 0.3, 4, 32)),
        min_samples_leaf=int(np.clip(len(task.train) // 20, 2, 20)),
        l2_regularization=3.0,
        early_stopping=False,
        random_state=seed % 2**32,
    )
    with threadpool_limits(1, "openmp"):  # trees this small leave threads waiting for each other
        model.fit(task.train, task.labels)
        stages = islice(model.staged_predict_proba(task.test), stage - 1, None, 3 * stage)
        return [np.log(probabilities + 1e-12) for probabilities in stages]
