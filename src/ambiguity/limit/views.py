"""Views of a fold's features for the learners: all of them, or the few that matter."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri
from sklearn.utils.extmath import randomized_svd

from ambiguity.limit.fitted.steps import NormalScores, Projection, Scaling, Selection, Step, Taming
from ambiguity.limit.tasks import Task

HEAVY_KURTOSIS = 6.0  # a normal distribution has 3
QUANTILES = 64
LEAST_KNOTS = QUANTILES // 4  # fewer distinct values, one of them rare, are no heavy tail
TAMING_ROWS = 2000  # enough to find the bulk of a column
BULK = (0.05, 0.95)  # quantiles


@dataclass(frozen=True)
class Seen:
    """Training rows as some steps show them, and those steps."""

    points: np.ndarray
    steps: tuple[Step, ...] = ()

    def then(self, step: Step) -> Self:
        return type(self)(step(self.points), (*self.steps, step))


def tamed(seen: Seen) -> Seen:
    """Every column standardised, with outliers pulled in."""
    seen = seen.then(_taming(seen.points))
    scaling = _scaling(seen.points)
    # A rare flag's standard score would outweigh all else, so two values are put 2 apart.
    lowest = seen.points.min(axis=0)
    highest = seen.points.max(axis=0)
    is_flag = ((seen.points == lowest) | (seen.points == highest)).all(axis=0) & (lowest < highest)
    spread = np.where(is_flag, (highest - lowest) / 2, scaling.spread)
    return seen.then(Scaling(scaling.mean, spread))


def focused(seen: Seen, columns: np.ndarray) -> Seen:
    """Some columns, standardised, with skewed and heavy-tailed ones made normal."""
    seen = seen.then(Selection(columns))
    return tamed(seen.then(_normal_scores(seen.points)))


def narrowed(seen: Seen, most: int) -> Seen:
    """Centred columns as they are, or their first principal components if they are too many."""
    if seen.points.shape[1] <= most:
        return seen
    _, _, axes = randomized_svd(seen.points, most, n_iter=2, random_state=0)
    spread = (seen.points @ axes.T).std() or 1.0  # one for all: whitening would blow up the noise
    return seen.then(Projection(np.ascontiguousarray(axes.T / spread)))


def standardised(task: Task, most_columns: int | None = None) -> Task:
    """Mean 0 and variance 1 on the training rows, as float32, and narrowed if that is asked."""
    seen = Seen(task.train).then(_scaling(task.train))
    if most_columns is not None:
        seen = narrowed(seen, most_columns)
    test = task.test
    for step in seen.steps:
        test = step(test)
    return Task(seen.points, task.labels, test)


def _scaling(points: np.ndarray) -> Scaling:
    spread = points.std(axis=0, dtype=float)
    spread[points.min(axis=0) == points.max(axis=0)] = np.inf
    return Scaling(points.mean(axis=0, dtype=float), spread)


def _taming(points: np.ndarray) -> Taming:
    sample = points[:: math.ceil(len(points) / TAMING_ROWS)]
    low, centre, high = np.quantile(sample, [BULK[0], 0.5, BULK[1]], axis=0)
    spread = (high - low) / (ndtri(BULK[1]) - ndtri(BULK[0]))  # a normal column's deviation
    for column in np.flatnonzero(spread == 0):  # nearly all its values are one and the same
        distances = np.abs(points[:, column] - centre[column])
        spread[column] = np.median(distances[distances > 0]) if distances.any() else 1.0
    return Taming(centre, spread)


def _normal_scores(points: np.ndarray) -> NormalScores:
    levels = (np.arange(QUANTILES) + 0.5) / QUANTILES
    columns = []
    all_knots = []
    all_scores = []
    for column, values in enumerate(points.T):
        knots, tied = np.unique(np.quantile(values, levels), return_inverse=True)
        if len(knots) > LEAST_KNOTS and _kurtosis(values) > HEAVY_KURTOSIS:
            columns.append(column)
            all_knots.append(knots)
            all_scores.append(ndtri(np.bincount(tied, weights=levels) / np.bincount(tied)))
    return NormalScores(np.array(columns, np.int64), tuple(all_knots), tuple(all_scores))


def _kurtosis(values: np.ndarray) -> float:
    offsets = values - values.mean()
    squares = np.square(offsets / np.abs(offsets).max())  # scaled, so that no power overflows
    return np.square(squares).mean() / squares.mean() ** 2
