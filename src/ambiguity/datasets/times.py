"""Columns that say when a row came: dates in any usual spelling, and numbers that count up."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from pandas.tseries.api import guess_datetime_format

from ambiguity.checks import InputError

DATE = re.compile(r"\d[-/.]\d+[-/.]\d|^\d{4}[-/]\d\d$|[^\W\d]{3}.* \d{4}|\d[- ][^\W\d]{3}-\d")
NAME_OF_A_TIME = re.compile(
    r"(.*[\W_])?(date|datetime|timestamp)|(time|day|week|month|year|period|step|batch|visit)"
    r"([\W_]?(index|idx|id|no|nr|number))?",
    re.IGNORECASE,
)
NAME_OF_A_BIRTH = re.compile(r"birth|born|dob", re.IGNORECASE)
SECONDS_SINCE_1970 = (6e8, 4e9)  # from 1989 to 2096
DENSE = 0.8  # the share of its range that a counter fills


def as_times(values: pd.Series) -> np.ndarray:
    """Numbers that rise with time, for a column that the user says is one."""
    if values.hasnans:
        raise InputError(
            f"the time {values.name!r} is empty in data row {values.isna().argmax() + 1}."
        )
    numbers = _numbers(values)
    if numbers is not None:
        return numbers
    readings = _readings(values)
    if not readings:
        raise InputError(
            f"the time {values.name!r} must be numbers, or dates in one spelling such as "
            f"2024-01-31. It begins with {values.iloc[0]!r}."
        )
    if len(readings) > 1:
        raise InputError(
            f"in the time {values.name!r}, {values.iloc[0]!r} may have the day or the month first. "
            "Write the dates as 2024-01-31."
        )
    return readings[0]


def as_dates(values: pd.Series) -> np.ndarray | None:
    """The same for a column that is plainly of dates, or that counts up and is called a time."""
    name = str(values.name)
    if values.hasnans or NAME_OF_A_BIRTH.search(name) or values.nunique() < 2:
        return None
    numbers = _numbers(values)
    if numbers is None:
        readings = _readings(values)
        return readings[0] if len(readings) == 1 else None
    if not NAME_OF_A_TIME.fullmatch(name):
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


def _readings(values: pd.Series) -> list[np.ndarray]:
    """Each order in time that the text allows. If one is that of the file, it is the only one."""
    first = str(values.iloc[0])
    if not DATE.search(first):
        return []
    formats: list[str | None] = ["ISO8601"]
    if not re.match(r"\d{4}", first):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # that the day is not where it was sought
            formats = [guess_datetime_format(first, dayfirst=flag) for flag in (False, True)]
        if short := re.fullmatch(
            r"\d\d?([-/.])\d\d?[-/.]\d\d", first
        ):  # which pandas does not guess
            formats = [short[1].join([*pair, "%y"]) for pair in (("%m", "%d"), ("%d", "%m"))]
    readings = []
    for spelling in filter(None, dict.fromkeys(formats)):
        moments = pd.to_datetime(values, format=spelling, errors="coerce", utc=True)
        if not moments.hasnans:
            readings.append(moments.rank(method="dense").to_numpy())
    if len(readings) == 2 and np.array_equal(*readings):
        return readings[:1]
    return [each for each in readings if _rises(each)] or readings
