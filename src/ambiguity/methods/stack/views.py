"""How a fold's features become what its learners see. Each step is learnt from training rows."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api import types
from scipy.special import ndtri

from ambiguity.arrays import as_points
from ambiguity.checks import InputError
from ambiguity.methods.stack.steps import (
    NormalScores,
    Projection,
    Selection,
    Standardisation,
    Step,
    Taming,
)

HEAVY_KURTOSIS = 6.0  # a normal distribution has 3
QUANTILES = 64
LEAST_KNOTS = QUANTILES // 4  # fewer distinct values, one of them rare, are no heavy tail
TAMING_ROWS = 2000  # enough to find the bulk of a column
BULK = (0.05, 0.95)  # quantiles

STRAY = 50  # spreads from the centre of a column, beyond which a row does not shape the whitening
LEAST_VARIANCE = 1e-7  # of standardised rows along an axis; less is float32's rounding

NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")  # as pandas calls them


@dataclass(frozen=True)
class Examples:
    """What a model learns from."""

    train: np.ndarray  # (N, D)
    labels: np.ndarray  # (N,) codes


@dataclass(frozen=True)
class Task(Examples):
    """Examples, and the rows that the model then predicts."""

    test: np.ndarray  # (N', D)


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
    return seen.then(Standardisation(scaling.mean, spread))


def focused(seen: Seen, columns: np.ndarray) -> Seen:
    """Some columns, standardised, with skewed and heavy-tailed ones made normal."""
    seen = seen.then(Selection(columns))
    return tamed(seen.then(_normal_scores(seen.points)))


def narrowed(seen: Seen, most: int) -> Seen:
    """Centred columns as they are, or their first principal components if they are too many."""
    if seen.points.shape[1] <= most:
        return seen
    from sklearn.utils.extmath import randomized_svd  # slow to import, and planning needs none

    _, _, axes = randomized_svd(seen.points, most, n_iter=2, random_state=0)
    spread = (seen.points @ axes.T).std() or 1.0  # one for all: whitening would blow up the noise
    return seen.then(Projection(np.ascontiguousarray(axes.T / spread)))


def whitened(seen: Seen, labels: np.ndarray, most: int) -> Seen:
    """So that the classes spread alike in all directions, however little the rows do in some.

    Spectra and body measurements mostly vary with one size, and differ in the small remainder.
    """
    bulk = _taming(seen.points)
    seen = seen.then(
        Standardisation(bulk.centre, bulk.spread)
    )  # any bend would spoil the remainder
    is_usual = np.abs(seen.points).max(axis=1) < STRAY
    seen = narrowed(seen, most)
    rows = is_usual if len(np.unique(labels[is_usual])) > labels.max() else slice(None)
    offsets = (
        seen.points[rows] - class_means(seen.points[rows], labels[rows])[labels[rows]]
    ).astype(float)
    variances, axes = np.linalg.eigh(offsets.T @ offsets / len(offsets))
    # Too few rows leave directions without any spread. Those are only as narrow as the narrowest.
    rank = max(1, min(len(variances), (len(offsets) - labels.max() - 1) // 2))
    least = max(variances[-rank], LEAST_VARIANCE)
    return tamed(seen.then(Projection(axes / np.sqrt(variances.clip(least)))))


def telling(seen: Seen, labels: np.ndarray, most: int) -> Seen:
    """The directions of whitened rows in which the classes differ most, in mean or in spread."""
    width = seen.points.shape[1]
    if width <= most:
        return seen
    differences = np.zeros((width, width))
    pooled = np.cov(seen.points.T, bias=True)
    for label, share in enumerate(np.bincount(labels) / len(labels)):
        own = seen.points[labels == label]
        mean = own.mean(axis=0, dtype=float)
        change = np.cov(own.T, bias=True) - pooled
        differences += share * (np.outer(mean, mean) + change @ change / 2)
    return seen.then(Projection(np.ascontiguousarray(np.linalg.eigh(differences)[1][:, -most:])))


def class_means(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.stack([points[labels == label].mean(axis=0) for label in range(labels.max() + 1)])


def standardised(task: Task, most_columns: int | None = None) -> Task:
    """Mean 0 and variance 1 on the training rows, as float32, and narrowed if that is asked."""
    seen = Seen(task.train).then(_scaling(task.train))
    if most_columns is not None:
        seen = narrowed(seen, most_columns)
    test = task.test
    for step in seen.steps:
        test = step(test)
    return Task(seen.points, task.labels, test)


def _scaling(points: np.ndarray) -> Standardisation:
    spread = points.std(axis=0, dtype=float)
    spread[points.min(axis=0) == points.max(axis=0)] = np.inf
    return Standardisation(points.mean(axis=0, dtype=float), spread)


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


def as_features(features: Any) -> tuple[np.ndarray, list[int]]:
    """Floats (N, D), and the columns that hold the indices of categories.

    Only a data frame may have categories and missing values.
    """
    if not isinstance(features, pd.DataFrame):
        points = as_points("features", features)
        return points.astype(np.result_type(points.dtype, np.float32), copy=False), []
    if features.empty:
        raise InputError(f"features must have rows and features, got shape {features.shape}.")
    values = np.empty(features.shape)
    categorical = []
    for number, (name, column) in enumerate(features.infer_objects().items()):
        if column.dtype == object and types.infer_dtype(column) in NUMBERS:
            column = pd.to_numeric(column)
        if types.is_numeric_dtype(column):
            values[:, number] = column.to_numpy(dtype=float, na_value=np.nan)
        elif column.dtype.kind in "mM":  # durations and dates
            values[:, number] = (column - column.min()).dt.total_seconds()
        else:
            codes, _ = pd.factorize(column.astype("string"), sort=True)
            values[:, number] = np.where(codes < 0, np.nan, codes)
            categorical.append(number)
        if np.isinf(values[:, number]).any():
            raise InputError(f"features must be finite, but column {name!r} has infinite values.")
    return values, categorical
