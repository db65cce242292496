"""Two views of a fold's features for the learners: all of them, and the few that matter."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri
from sklearn.utils.extmath import randomized_svd

from ambiguity.limit.perceptrons import Task
from ambiguity.limit.screening import relevant_columns

MOST_BROAD = 128  # principal components stand in for more columns than this
MOST_FOCUSED = 32
LINEAR_WITHIN = 4.0  # standard deviations
HEAVY_KURTOSIS = 6.0  # a normal distribution has 3
QUANTILES = 64


def broad_view(task: Task) -> Task:
    """Every column, standardised, with outliers pulled in."""
    return leading_components(standardised(_tamed(task)), MOST_BROAD)


def focused_view(task: Task) -> Task:
    """The relevant columns, standardised, with skewed and heavy-tailed ones made normal."""
    columns = relevant_columns(task.train, task.labels, MOST_FOCUSED)
    train, test = (points[:, columns].astype(np.float64) for points in (task.train, task.test))
    kurtosis = np.mean(standardised(Task(train, task.labels, train[:1])).train ** 4, axis=0)
    levels = (np.arange(QUANTILES) + 0.5) / QUANTILES
    for column in np.flatnonzero(kurtosis > HEAVY_KURTOSIS):
        knots, tied = np.unique(np.quantile(train[:, column], levels), return_inverse=True)
        if len(knots) > QUANTILES // 4:  # a few values, one of them rare, are no heavy tail
            scores = ndtri(np.bincount(tied, levels) / np.bincount(tied))
            for points in (train, test):
                points[:, column] = np.interp(points[:, column], knots, scores)
    return standardised(Task(train, task.labels, test))


def standardised(task: Task) -> Task:
    """Mean 0 and variance 1 on the training rows, as float32. Constant columns become 0."""
    mean, spread = task.train.mean(axis=0, dtype=float), task.train.std(axis=0, dtype=float)
    spread[task.train.min(axis=0) == task.train.max(axis=0)] = np.inf
    train, test = (
        np.clip((points - mean) / spread, -1e4, 1e4).astype(np.float32)
        for points in (task.train, task.test)
    )
    return Task(train, task.labels, test)


def leading_components(task: Task, most: int) -> Task:
    """Centred columns as they are, or their first principal components if they are too many."""
    if task.train.shape[1] <= most:
        return task
    _, _, axes = randomized_svd(task.train, most, n_iter=2, random_state=0)
    train = task.train @ axes.T
    spread = train.std() or 1.0  # one for all: whitening would blow up the noise
    return replace(task, train=train / spread, test=task.test @ axes.T / spread)


def _tamed(task: Task) -> Task:
    """Linear in the bulk of each column and logarithmic beyond it."""
    sample = task.train[:: -(-len(task.train) // 2000)].astype(np.float64)
    low, centre, high = np.quantile(sample, [0.05, 0.5, 0.95], axis=0)
    spread = np.where(high > low, (high - low) / (2 * ndtri(0.95)), sample.std(axis=0))
    spread[spread == 0] = 1.0

    def tame(points: np.ndarray) -> np.ndarray:
        scores = (points - centre) / spread
        far = np.abs(scores) > LINEAR_WITHIN
        beyond = np.log1p(np.abs(scores[far]) - LINEAR_WITHIN)
        scores[far] = np.copysign(LINEAR_WITHIN + beyond, scores[far])
        return scores.astype(np.float32)

    return replace(task, train=tame(task.train), test=tame(task.test))
