"""The preprocessing of a fold's encoded rows for each learner, fitted on training rows alone."""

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
    RobustScaling,
    Standardisation,
    Step,
)

HEAVY_KURTOSIS = 6.0  # a normal distribution has 3
QUANTILES = 64
LEAST_KNOTS = QUANTILES // 4  # fewer distinct values, one of them rare, are no heavy tail
ROBUST_ROWS = 2000  # enough to find a column's median and scale
SCALE_QUANTILES = (0.05, 0.95)

OUTLIER = 50  # robust z-score beyond which a row does not shape the whitening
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
class Transformed:
    """Training rows after some steps, and those steps, which new rows must then go through."""

    points: np.ndarray
    steps: tuple[Step, ...] = ()

    def then(self, step: Step) -> Self:
        return type(self)(step(self.points), (*self.steps, step))


def robust_scaled(data: Transformed) -> Transformed:
    """Return every column standardised, after its outliers have been compressed and clipped."""
    data = data.then(_robust_scaling(data.points))
    standard = _standardisation(data.points)
    # A rare indicator's z-score would outweigh all else, so two values are put 2 apart.
    lowest = data.points.min(axis=0)
    highest = data.points.max(axis=0)
    is_extreme = (data.points == lowest) | (data.points == highest)
    is_binary = is_extreme.all(axis=0) & (lowest < highest)
    scale = np.where(is_binary, (highest - lowest) / 2, standard.scale)
    return data.then(Standardisation(standard.mean, scale))


def gaussianised(data: Transformed) -> Transformed:
    """Return the columns standardised, with heavy-tailed ones replaced by their normal scores."""
    return robust_scaled(data.then(_normal_scores(data.points)))


def pca_reduced(data: Transformed, most: int) -> Transformed:
    """Return centred columns as they are, or their `most` principal components if they are more."""
    if data.points.shape[1] <= most:
        return data
    from sklearn.utils.extmath import randomized_svd  # slow to import, and planning needs none

    _, _, axes = randomized_svd(data.points, most, n_iter=2, random_state=0)
    scale = (data.points @ axes.T).std() or 1.0  # one for all: whitening would blow up the noise
    return data.then(Projection(np.ascontiguousarray(axes.T / scale)))


def whitened(data: Transformed, labels: np.ndarray, most: int) -> Transformed:
    """Return at most `most` columns, whitened by the pooled within-class covariance.

    Spectra and body measurements mostly vary with one size, and differ in the small remainder.
    """
    robust = _robust_scaling(data.points)
    # Without its logarithmic tails, since any bend would spoil the remainder.
    data = data.then(Standardisation(robust.centre, robust.scale))
    is_inlier = np.abs(data.points).max(axis=1) < OUTLIER
    data = pca_reduced(data, most)
    classes = labels.max() + 1
    points = data.points
    if len(np.unique(labels[is_inlier])) == classes:
        points = points[is_inlier]
        labels = labels[is_inlier]
    residuals = (points - class_means(points, labels)[labels]).astype(float)
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    # Too few rows leave directions without variance. Those get the least that can be estimated.
    rank = np.clip((len(residuals) - classes) // 2, 1, len(variances))
    floor = max(variances[-rank], LEAST_VARIANCE)
    return robust_scaled(data.then(Projection(axes / np.sqrt(variances.clip(floor)))))


def discriminant_reduced(data: Transformed, labels: np.ndarray, most: int) -> Transformed:
    """Return the `most` directions of whitened rows in which the classes differ most.

    The criterion adds those of two methods of sufficient dimension reduction: sliced inverse
    regression for the classes' means, and sliced average variance estimation for their covariances.
    """
    width = data.points.shape[1]
    if width <= most:
        return data
    criterion = np.zeros((width, width))
    total_covariance = np.cov(data.points.T, bias=True)
    for label, prior in enumerate(np.bincount(labels) / len(labels)):
        points = data.points[labels == label]
        mean = points.mean(axis=0, dtype=float)
        difference = np.cov(points.T, bias=True) - total_covariance
        criterion += prior * (np.outer(mean, mean) + difference @ difference / 2)
    _, axes = np.linalg.eigh(criterion)
    return data.then(Projection(np.ascontiguousarray(axes[:, -most:])))


def class_means(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.stack([points[labels == label].mean(axis=0) for label in range(labels.max() + 1)])


def standardised(task: Task, most_columns: int | None = None) -> Task:
    """Return the task as float32 z-scores, or as at most `most_columns` principal components."""
    train = Transformed(task.train).then(_standardisation(task.train))
    if most_columns is not None:
        train = pca_reduced(train, most_columns)
    test = task.test
    for step in train.steps:
        test = step(test)
    return Task(train.points, task.labels, test)


def _standardisation(points: np.ndarray) -> Standardisation:
    scale = points.std(axis=0, dtype=float)
    scale[points.min(axis=0) == points.max(axis=0)] = np.inf
    return Standardisation(points.mean(axis=0, dtype=float), scale)


def _robust_scaling(points: np.ndarray) -> RobustScaling:
    """The scale is an interquantile range, in units that give a normal column its deviation."""
    sample = points[:: math.ceil(len(points) / ROBUST_ROWS)]
    lower, upper = SCALE_QUANTILES
    low, median, high = np.quantile(sample, [lower, 0.5, upper], axis=0)
    scale = (high - low) / (ndtri(upper) - ndtri(lower))
    for column in np.flatnonzero(scale == 0):  # nearly all its values are one and the same
        distances = np.abs(points[:, column] - median[column])
        scale[column] = np.median(distances[distances > 0]) if distances.any() else 1.0
    return RobustScaling(median, scale)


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
            midranks = np.bincount(tied, weights=levels) / np.bincount(tied)
            all_scores.append(ndtri(midranks))
    return NormalScores(np.array(columns, np.int64), tuple(all_knots), tuple(all_scores))


def _kurtosis(values: np.ndarray) -> float:
    offsets = values - values.mean()
    squares = np.square(offsets / np.abs(offsets).max())  # scaled, so that no power overflows
    return np.square(squares).mean() / squares.mean() ** 2


def as_features(features: Any) -> tuple[np.ndarray, list[int]]:
    """Return floats (N, D), and the columns that hold the indices of categories.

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
