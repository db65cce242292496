"""How a table's missing values and categories become numbers, learnt from training rows alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ambiguity.arrays import as_points
from ambiguity.checks import InputError
from ambiguity.limit.fitted.steps import LARGEST, MISSING, Encoding

MOST_FLAGS = 64  # of a column; its rarer categories raise no flag, like those never seen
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


def fit_encoding(features: np.ndarray, categorical: Sequence[int]) -> Encoding:
    """A missing number becomes its column's median. A missing category is one of its own."""
    numeric = np.setdiff1d(np.arange(features.shape[1]), categorical)
    has_gaps = np.isnan(features).any(axis=0)
    flags = [(column, value) for column in categorical for value in _commonest(features[:, column])]
    flagged_columns, flagged_categories = np.array(flags, np.int64).reshape(-1, 2).T
    return Encoding(
        numeric=numeric,
        fill=np.array([_median(features[:, column]) for column in numeric]),
        gaps=numeric[has_gaps[numeric]],
        flagged_columns=flagged_columns,
        flagged_categories=flagged_categories,
    )


def encoded_width(features: np.ndarray, categorical: Sequence[int]) -> int:
    """About how many columns the encoding makes of these features."""
    flags = sum(len(_commonest(features[:, column])) for column in categorical)
    return features.shape[1] - len(categorical) + flags


def _median(values: np.ndarray) -> float:
    present = values[~np.isnan(values)].astype(np.float64)
    return float(np.median(present.clip(-LARGEST, LARGEST))) if len(present) else 0.0


def _commonest(values: np.ndarray) -> np.ndarray:
    categories, counts = np.unique(np.nan_to_num(values, nan=MISSING), return_counts=True)
    return np.sort(categories[np.argsort(-counts, kind="stable")[:MOST_FLAGS]])
