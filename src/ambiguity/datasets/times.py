"""Columns that say when a row came: dates in any usual spelling, and numbers that count up."""

import re

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ambiguity.checks import InputError
from ambiguity.datasets.tables.dates import (
    NAME_OF_A_BIRTH,
    TWO_READINGS,
    Dates,
    find_dates,
)
from ambiguity.datasets.tables.numerals import STRAY_CELLS

NAME_OF_A_TIME = re.compile(
    r"(.*[\W_])?(date|datetime|timestamp)|(time|day|week|month|year|period|step|batch|visit)"
    r"([\W_]?(index|idx|id|no|nr|number))?",
    re.IGNORECASE,
)
SECONDS_SINCE_1970 = (6e8, 4e9)  # from 1989 to 2096
DENSE = 0.8  # the share of its range that a counter fills


def as_times(values: pd.Series) -> np.ndarray:
    """Numbers that rise with time, for a column that the user says is one."""
    if values.hasnans:
        raise InputError(
            f"the time {values.name!r} is empty in data row {values.isna().argmax() + 1}."
        )
    dates = find_dates(values)
    if dates is None:
        if (numbers := _numbers(values)) is not None:
            return numbers
        words = values[pd.to_numeric(values, errors="coerce").isna()]
        raise InputError(
            f"the time {values.name!r} must be numbers, or dates such as "
            f"2024-01-31. It has {words.iloc[0]!r}."
        )
    if (is_undated := dates.moments.isna() & ~dates.is_unclear).any():
        raise InputError(
            f"the time {values.name!r} is {values[is_undated].iloc[0]!r} in data row "
            f"{is_undated.argmax() + 1}, which is no date that a row can have come on."
        )
    if (order := _order(dates)) is None:
        raise InputError(
            f"in the time {values.name!r}, {values[dates.is_unclear].iloc[0]!r} {TWO_READINGS}. "
            "Write the dates as 2024-01-31."
        )
    return order


def as_dates(values: pd.Series) -> np.ndarray | None:
    """The same for a column that is plainly of dates, or that counts up and is called a time.

    A rare row without a date is taken to have come with the row above it.
    """
    name = str(values.name)
    if NAME_OF_A_BIRTH.search(name) or values.nunique() < 2:
        return None
    if dates := find_dates(values):
        is_undated = dates.moments.isna() & ~dates.is_unclear
        return _order(dates) if is_undated.sum() <= STRAY_CELLS else None
    numbers = None if values.hasnans else _numbers(values)
    if numbers is None or not NAME_OF_A_TIME.fullmatch(name):
        return None
    low, high = SECONDS_SINCE_1970
    is_a_stamp = any(
        low * unit < numbers.min() and numbers.max() < high * unit for unit in (1, 1e3)
    )
    return numbers if is_a_stamp or _rises(numbers) or _counts(numbers) else None


def as_counter(values: pd.Series) -> np.ndarray | None:
    """The numbers of a column that counts the rows."""
    numbers = None if values.hasnans else _numbers(values)
    return numbers if numbers is not None and _counts(numbers) else None


def _numbers(values: pd.Series) -> np.ndarray | None:
    if is_numeric_dtype(values):
        return values.to_numpy(float)
    if pd.to_numeric(values.iloc[:100], errors="coerce").hasnans:
        return None
    numbers = pd.to_numeric(values, errors="coerce")
    return None if numbers.hasnans else numbers.to_numpy(float)


def _rises(numbers: np.ndarray) -> bool:
    return bool((np.diff(numbers) >= 0).all())


def _counts(numbers: np.ndarray) -> bool:
    is_dense = len(numbers) >= DENSE * (np.ptp(numbers) + 1)
    return is_dense and not (numbers % 1).any() and len(np.unique(numbers)) == len(numbers)


def _order(dates: Dates) -> np.ndarray | None:
    """The rows' ranks in time, or None if those depend on how unclear dates are read."""
    first, *others = (
        (moments - dates.offsets).ffill().bfill().rank(method="dense").to_numpy()
        for moments in dates.rivals or [dates.moments]
    )
    return first if all(np.array_equal(first, other) for other in others) else None
