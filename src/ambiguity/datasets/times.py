"""Columns that say when a row came: dates in any usual spelling, and numbers that count up."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from pandas.tseries.api import guess_datetime_format

from ambiguity.checks import InputError

DATE = re.compile(
    r"\d[-/.]\d+[-/.]\d|^\d{4}[-/]\d\d$|^\d\d?/\d{4}$|[^\W\d]{3}.* \d{4}|\d[- ][^\W\d]{3}-\d"
)
NAME_OF_A_TIME = re.compile(
    r"(.*[\W_])?(date|datetime|timestamp)|(time|day|week|month|year|period|step|batch|visit)"
    r"([\W_]?(index|idx|id|no|nr|number))?",
    re.IGNORECASE,
)
NAME_OF_A_BIRTH = re.compile(r"birth|born|dob", re.IGNORECASE)
SECONDS_SINCE_1970 = (6e8, 4e9)  # from 1989 to 2096
SHORT_YEAR = re.compile(r"^(\d\d?[-/. ](?:\d\d?|[^\W\d]{3})[-/. ])(\d\d)(?!\d)")
TWELVE_HOURS = re.compile(r"\b\d\d?(:\d\d(?::\d\d)? ?)[AP]M", re.IGNORECASE)
ORDINAL = re.compile(r"(?<=\d)(st|nd|rd|th)\b")
ZONE = re.compile(r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|[+-]\d\d:?\d\d)$")
PROBES = 20  # cells that must look like dates, for all to be read as such
MOST_SPELLINGS = 4  # in one column
DAY = 86_400  # seconds
# The features that a date gives, each with the seconds after which it comes round again.
PARTS = {
    "": np.inf,
    "hour": DAY,
    "weekday": 7 * DAY,
    "day of the month": 31 * DAY,
    "day of the year": 365 * DAY,
}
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
    orders = _orders(values)
    if not orders:
        raise InputError(
            f"the time {values.name!r} must be numbers, or dates such as "
            f"2024-01-31. It begins with {values.iloc[0]!r}."
        )
    if len(orders) > 1:
        raise InputError(
            f"in the time {values.name!r}, {values.iloc[0]!r} may have the day or the month first. "
            "Write the dates as 2024-01-31."
        )
    return orders[0]


def as_dates(values: pd.Series) -> np.ndarray | None:
    """The same for a column that is plainly of dates, or that counts up and is called a time."""
    name = str(values.name)
    if values.hasnans or NAME_OF_A_BIRTH.search(name) or values.nunique() < 2:
        return None
    numbers = _numbers(values)
    if numbers is None:
        orders = _orders(values)
        return orders[0] if len(orders) == 1 else None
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


def _orders(values: pd.Series) -> list[np.ndarray]:
    """Each order in time that the text allows. If one is that of the file, it is the only one."""
    ranks = [moments.rank(method="dense").to_numpy() for moments in readings(values).values()]
    return ranks[:1] if len(ranks) == 2 and np.array_equal(*ranks) else ranks


def readings(
    values: pd.Series, *, wall_clock: bool = False, by_order: bool = True
) -> dict[bool | None, pd.Series]:
    """The moments that the filled cells may mean, by whether the day comes before the month.

    It is empty if they are no dates, and has two entries only where nothing tells which is meant.
    The key is None where that makes no difference. A `wall_clock` heeds no time zone.
    `by_order` lets it tell that the dates rise in only one reading.
    """
    present = values.dropna().astype("str")
    if present.empty or not present.iloc[:PROBES].str.contains(DATE).all():
        return {}
    present = present.str.replace(ORDINAL, "", regex=True)
    if wall_clock:
        present = present.str.replace(ZONE, r"\1", regex=True)
    found: dict[bool | None, pd.Series] = {}
    for day_first in (False, True):
        moments = _parsed(present, day_first)
        if moments is not None:
            found[day_first] = moments.dt.tz_localize(None).reindex(values.index)
    if len(found) == 2 and found[False].equals(found[True]):
        return {None: found[False]}
    rising = {key: each for key, each in found.items() if each.dropna().is_monotonic_increasing}
    return rising if rising and by_order else found


def _parsed(texts: pd.Series, day_first: bool) -> pd.Series | None:
    """Cells may differ in spelling, as when a spreadsheet leaves out a time of midnight."""
    moments = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
    for _ in range(MOST_SPELLINGS):
        left = texts[moments.isna()]
        if left.empty:
            return moments
        spelling = _spelling(left.iloc[0], day_first)
        if spelling is None:
            return None
        moments = moments.fillna(pd.to_datetime(left, format=spelling, errors="coerce", utc=True))
    return None if moments.hasnans else moments


def _spelling(text: str, day_first: bool) -> str | None:
    """Its format, unless that has the day and the month as numbers in the other order."""
    # pandas guesses no format for a year of two digits, an afternoon, or a month without a day.
    longer = SHORT_YEAR.sub(r"\g<1>20\2", text)
    guessed = TWELVE_HOURS.sub(r"06\1AM", longer)
    is_year_first = bool(re.match(r"\d{4}", text))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # that the day is not where it was sought
        spelling = guess_datetime_format(guessed, dayfirst=day_first and not is_year_first)
    if month := re.fullmatch(r"(\w+)([ /])\d{4}", text):
        code = "%m" if month[1].isdecimal() else "%b" if len(month[1]) == 3 else "%B"
        return f"{code}{month[2]}%Y"
    if spelling is None:
        return None
    has_numbers = "%m" in spelling and "%d" in spelling and not is_year_first
    if has_numbers and (spelling.index("%d") < spelling.index("%m")) != day_first:
        return None
    return spelling if longer == text else spelling.replace("%Y", "%y")


def part_of(moments: pd.Series, part: str) -> np.ndarray:
    """One of `PARTS` as numbers. The part "" is the moment itself, in seconds since 1970."""
    time = moments.dt
    numbers = {
        "": (moments - pd.Timestamp(0)).dt.total_seconds(),
        "hour": time.hour + time.minute / 60,
        "weekday": time.day_of_week,
        "day of the month": time.day,
        "day of the year": time.day_of_year,
    }
    return numbers[part].to_numpy(float, na_value=np.nan)
