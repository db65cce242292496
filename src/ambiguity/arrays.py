"""Arrays, tensors, data frames and lists, taken alike and checked once. Imports no torch."""

from typing import Any

import numpy as np
import pandas as pd

from ambiguity.checks import InputError


def as_array(name: str, values: Any) -> np.ndarray:
    """`values` as a NumPy array, without a copy where none is needed."""
    if hasattr(values, "detach"):  # a tensor, on any device
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:  # NumPy has no bfloat16
            values = values.float()
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be a rectangular array: {error}") from None


def as_numbers(name: str, values: Any) -> np.ndarray:
    """Finite real numbers of any shape, in their own dtype where that is numeric."""
    array = as_array(name, values)
    if array.dtype == object:  # as from a data frame with columns of several types
        try:
            array = np.where(pd.isna(array), np.nan, array).astype(np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must hold numbers only: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, got dtype {array.dtype}.")
    if array.size and not np.isfinite([array.min(), array.max()]).all():
        row = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0, 0]
        raise InputError(f"{name} must be finite, got NaN or infinite values, first in row {row}.")
    return array


def as_points(name: str, values: Any) -> np.ndarray:
    """Finite numbers as (N, D): a vector is one feature, and images are flattened."""
    array = as_numbers(name, values)
    if array.ndim == 0 or array.size == 0:
        raise InputError(f"{name} must have rows and features, got shape {array.shape}.")
    return array.reshape(len(array), -1)


def as_codes(name: str, values: Any, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Labels or groups as (codes from 0, the sorted names that they stand for)."""
    array = as_array(name, values)
    if array.shape not in [(rows,), (rows, 1)]:
        raise InputError(f"{name} must have one value for each of {rows} rows, got {array.shape}.")
    codes, names = pd.factorize(array.reshape(rows), sort=True)
    if (codes < 0).any():
        raise InputError(f"{name} must have no missing value, got one in row {codes.argmin()}.")
    return codes, names
