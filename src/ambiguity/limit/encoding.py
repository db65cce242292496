"""How a table's missing values and categories become numbers, learnt from training rows alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ambiguity.arrays import as_points
from ambiguity.checks import InputError
from ambiguity.limit.fitted.steps import LARGEST, MISSING, Encoding, Rates

MOST_FLAGS = 64  # of a column; its rarer categories raise no flag, like those never seen
LEAST_RATED_ROWS = 10  # a rarer category's rate would give its own rows' labels away
MOST_RATED_CLASSES = 3  # the commonest
NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")  # as pandas calls them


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


def fit_encoding(
    features: np.ndarray, categorical: Sequence[int], labels: np.ndarray | None = None
) -> Encoding:
    """A missing number becomes its column's median. A missing category is one of its own.

    With `labels`, a column of more than two categories also gets the classes' rates in them.
    """
    numeric = np.setdiff1d(np.arange(features.shape[1]), categorical)
    has_gaps = np.isnan(features).any(axis=0)
    flagged = {column: _flagged(features[:, column]) for column in categorical}
    flags = [(column, category) for column in categorical for category in flagged[column]]
    flagged_columns, flagged_categories = np.array(flags, np.int64).reshape(-1, 2).T
    rates = []
    if labels is not None:
        rates = [_rates(features, column, labels) for column in flagged if len(flagged[column]) > 1]
    return Encoding(
        numeric=numeric,
        fill=np.array([_median(features[:, column]) for column in numeric]),
        gaps=numeric[has_gaps[numeric]],
        rates=tuple(rates),
        flagged_columns=flagged_columns,
        flagged_categories=flagged_categories,
    )


def compact_columns(encoding: Encoding, width: int) -> np.ndarray:
    """Of the `width` encoded columns, all but the flags that rates can stand in for."""
    rated = np.isin(encoding.flagged_columns, [own.column for own in encoding.rates])
    first_flag = width - len(rated)
    return np.delete(np.arange(width), first_flag + np.flatnonzero(rated))


def encoded_width(features: np.ndarray, categorical: Sequence[int]) -> int:
    """About how many columns the encoding makes of these features."""
    return features.shape[1] + sum(len(_flagged(features[:, column])) for column in categorical)


def _rates(features: np.ndarray, column: int, labels: np.ndarray) -> Rates:
    priors = np.bincount(labels) / len(labels)
    rated = np.argsort(-priors, kind="stable")[: np.clip(len(priors) - 1, 1, MOST_RATED_CLASSES)]
    values = np.nan_to_num(features[:, column], nan=MISSING)
    categories, members, sizes = np.unique(values, return_inverse=True, return_counts=True)
    counts = np.column_stack([np.bincount(members, weights=labels == label) for label in rated])
    # Each rate is drawn towards the prior, as if by that many more rows.
    rates = (counts + LEAST_RATED_ROWS * priors[rated]) / (sizes[:, None] + LEAST_RATED_ROWS)
    common = sizes >= LEAST_RATED_ROWS
    return Rates(np.array(column), categories[common], np.vstack([rates[common], priors[rated]]))


def _median(values: np.ndarray) -> float:
    present = values[~np.isnan(values)].astype(np.float64)
    return float(np.median(present.clip(-LARGEST, LARGEST))) if len(present) else 0.0


def _flagged(values: np.ndarray) -> np.ndarray:
    """The commonest categories. Of two, the rarer one says it all."""
    categories, counts = np.unique(np.nan_to_num(values, nan=MISSING), return_counts=True)
    by_count = categories[np.argsort(-counts, kind="stable")]
    return by_count[1:] if len(by_count) == 2 else np.sort(by_count[:MOST_FLAGS])
