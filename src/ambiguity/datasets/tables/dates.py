"""Dates in any usual spelling, as moments. What could be read in two ways is never guessed.

A cell is split into its day and its time of day. pandas reads each distinct day by every one of
`FORMATS`, and the column as a whole then shows which of them is meant.
"""

import calendar
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ambiguity.datasets.dataset import Layout
from ambiguity.datasets.tables.numerals import BLANKS, SPREADSHEET_ERROR, STRAY_CELLS, STRAY_SHARE

YEAR_FIRST = "%y %m %d"
DAY_FIRST = ("%d %m %Y", "%d %m %y")
MONTH_FIRST = ("%m %d %Y", "%m %d %y")
CONTESTED = (*DAY_FIRST, *MONTH_FIRST, YEAR_FIRST)  # more than one of these can fit a cell
MONTH_NAMED = ("%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y", "%Y %b %d", "%b %Y")
FORMATS = (*CONTESTED, *MONTH_NAMED, "%Y %m %d", "%Y %m", "%m %Y")
SEPARATORS = "-/. "

# These are for Arrow's regular expressions.
CLOCK = (
    r"(?i)^(?P<before>.*?)(?:(?:T|,? at |[\s,:_-]+)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:\.\d+)?))?[\s\x{202f}]?(?P<half>[AP]\.?M\.?)?"
    r" ?(?:Z|UTC|[A-Z]{1,3}T)?"
    r"(?: ?(?P<sign>[-+])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?(?P<after> \d{4})?)?$"
)
# ISO 8601's times without colons, and their spellings with them.
ISO_DAY = r"^(\d{8}|\d{4}-\d\d-\d\d)"
ISO_END = r"((?:\.\d+)?(?:Z|[-+][\d:]+)?)$"
COMPACT_CLOCKS = {
    rf"{ISO_DAY}[T_ ]?(\d\d)(\d\d)(\d\d){ISO_END}": r"\1 \2:\3:\4\5",
    rf"{ISO_DAY}[T ](\d\d)(\d\d){ISO_END}": r"\1 \2:\3\4",
    rf"{ISO_DAY}[T ](\d\d){ISO_END}": r"\1 \2:00\3",
}
HAS_DIGIT = r"\d"
# These are for Python's.
LOOKS_LIKE_A_DATE = re.compile(
    r"\d[-/.] ?\d+[-/.] ?\d|^\d{4}[-/]\d\d$|^\d\d?/\d{4}$|^(19|20)\d\d[01]\d[0-3]\d(?!\d{1,5}$)"
    rf"|(?<![a-z])({'|'.join(calendar.month_abbr[1:])})[a-z]*\W*\d\d?(\d\d|\w*\W+\d\d|$)",
    re.IGNORECASE,
)
COMPACT_DAY = re.compile(r"^(\d{4})(\d\d)(\d\d)(?:\.0)?$")
FILLERS = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+|(?<=\d)(st|nd|rd|th)\b( of)?")
MONTHS = {name.lower(): name[:3] for name in (*calendar.month_name[1:], "Sept")}
NAME_OF_A_BIRTH = re.compile(r"birth|born|dob", re.IGNORECASE)
NULL_DATE = re.compile(r"0+ 0+ 0+|9+ 9+ 9+")  # as databases write a date that they lack

TWO_READINGS = "may have the day or the month first, or the year"
PROBES = 20  # cells, of which most must look like dates for a column to be read
# Outside these years, a date such as 9999-12-31 says that there is none.
YEARS = (pd.Timestamp.min.year, pd.Timestamp.max.year)
FEWEST_DAYS = 10  # distinct ones, that show which of two numbers is the day and which the year
SHORTEST_MONTH = 28
TAIL = 0.01  # the share of dates at each end that a column's range leaves out
EPOCH = pd.Timestamp("1970-01-01").as_unit("us")
DAY = 86_400  # seconds
# The features that a date gives, each with the seconds after which it comes round again.
PARTS = {
    "": np.inf,
    "hour": DAY,
    "weekday": 7 * DAY,
    "day of the month": 31 * DAY,
    "day of the year": 365 * DAY,
}


@dataclass(frozen=True)
class Settled:
    """What training showed of a column of dates."""

    spellings: Collection[str]  # such as %d/%m/%Y, of those that could be read in another way
    years: tuple[float, float] | None = None  # its range; results of format 3 have none

    @classmethod
    def of(cls, trained: Layout, column: str) -> "Settled | None":
        """None for a column that was not one of dates."""
        if column in trained.date_years:
            low, high = trained.date_years[column]
            return cls(trained.date_spellings[column], (low, high))
        is_of_dates = any(column in trained.columns_of(name) for name in trained.dates)
        if is_of_dates or column in trained.day_first:
            return cls.by_order(trained.day_first.get(column))
        return None

    @classmethod
    def by_order(cls, day_first: bool | None) -> "Settled":
        """For results that hold only whether the day came before the month."""
        formats = () if day_first is None else DAY_FIRST if day_first else MONTH_FIRST
        return cls([each.replace(" ", mark) for each in formats for mark in SEPARATORS])


@dataclass(frozen=True)
class Dates:
    """A column as it was read. A cell that is missing, unclear or stray has no moment."""

    moments: pd.Series  # by the clock on the wall
    offsets: pd.Series  # of that clock from UTC
    is_unclear: np.ndarray  # the cell fits several readings
    is_stray: np.ndarray  # it is filled, and fits none
    spellings: list[str]
    rivals: list[pd.Series]  # the moments by each reading, if some cells are unclear

    @property
    def years(self) -> list[float]:
        """The range of nearly all moments, which a few placeholders such as 1900 do not widen."""
        return as_years(self.moments).quantile([TAIL, 1 - TAIL]).tolist()

    def spellings_after(self, earlier: Collection[str]) -> list[str]:
        """Its own, and those `earlier` ones that it does not contradict."""
        shapes = {(each[2], "%Y" in each) for each in self.spellings}
        return [each for each in earlier if (each[2], "%Y" in each) not in shapes] + self.spellings

    @property
    def has_one_reading(self) -> bool:
        """Whether at most a rare cell is unclear."""
        return _are_slips(self.is_unclear.sum(), self.moments.count())


def part_of(moments: pd.Series, part: str) -> np.ndarray:
    """One of `PARTS` as numbers. The part "" is the moment itself, in seconds since 1970."""
    time = moments.dt
    numbers = {
        "": (moments - EPOCH).dt.total_seconds(),
        "hour": time.hour + time.minute / 60,
        "weekday": time.day_of_week,
        "day of the month": time.day,
        "day of the year": time.day_of_year,
    }
    return numbers[part].to_numpy(float, na_value=np.nan)


def as_years(moments: pd.Series) -> pd.Series:
    return moments.dt.year + (moments.dt.day_of_year - 1) / 366


def look_like_dates(cells: Iterable[object]) -> bool:
    """Whether most of those with a digit do. It is a quick test for the first cells of a column."""
    texts = [text for text in map(str, cells) if any(map(str.isdigit, text))]
    return 2 * sum(bool(LOOKS_LIKE_A_DATE.search(text)) for text in texts) > len(texts)


def probes(cells: pa.ChunkedArray) -> list[object]:
    """The first cells or, if those are words that could hide dates, the first distinct ones."""
    first = cells[:PROBES].drop_null().to_pylist()
    if any(any(map(str.isdigit, str(cell))) for cell in first):
        return first
    is_text = pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)
    return (pc.unique(cells) if is_text else cells).drop_null()[:PROBES].to_pylist()


def find_dates(values: pd.Series) -> Dates | None:
    """A column of text as dates, or None if it is something else.

    Words such as "TBD" may stand among dates, but other cells with digits only as rare slips.
    """
    if values.dtype != "str" or not look_like_dates(probes(pa.chunked_array([pa.array(values)]))):
        return None
    found = read_dates(values)
    strays = values[found.is_stray]
    dated = values[found.moments.notna() | found.is_unclear]
    slips = strays.str.contains(HAS_DIGIT).sum()
    is_of_dates = strays.nunique() < dated.nunique() and _are_slips(slips, len(dated))
    return found if is_of_dates else None


def read_dates(values: pd.Series, settled: Settled | None = None) -> Dates:
    """Text as dates. New rows are read as training `settled`, unless they show another spelling."""
    codes, texts, clock, offsets = _split(values)
    days = pd.Series([_fields(text) for text in texts], dtype="str")
    table = pd.DataFrame(
        {each: pd.to_datetime(days, format=each, errors="coerce") for each in FORMATS}
    ).astype("datetime64[us]")
    if settled and not settled.years:
        table = table.drop(columns=YEAR_FIRST)

    table, spellings = _without_refuted(table, texts, codes, settled)
    is_unclear = (table.min(axis=1) < table.max(axis=1)).to_numpy()

    chosen = table.min(axis=1)
    is_short = table.filter(like="%y").notna().any(axis=1)
    if is_short.any() and not (settled and not settled.years):
        last = _last_year(chosen[is_short & ~is_unclear].dt.year, str(values.name), settled)
        chosen = chosen.mask(is_short, _in_century(chosen, last))
    is_null = chosen.notna() & ~chosen.dt.year.between(*YEARS)
    is_null |= np.array([_is_blank(*each) for each in zip(texts, days, strict=True)])

    def by_row(by_day: pd.Series) -> pd.Series:
        return pd.Series(by_day.mask(is_null).to_numpy()[codes] + clock, values.index)

    moments = by_row(chosen.mask(is_unclear))
    contested = table.columns[table[is_unclear].notna().any()]
    return Dates(
        moments,
        pd.Series(offsets, values.index),
        is_unclear[codes],
        moments.isna().to_numpy() & ~(is_unclear | is_null.to_numpy())[codes],
        spellings,
        [by_row(table[name].fillna(chosen)) for name in contested],
    )


def _without_refuted(
    table: pd.DataFrame, texts: list[str], codes: np.ndarray, settled: Settled | None
) -> tuple[pd.DataFrame, list[str]]:
    """The distinct days by each format, less the readings that the column speaks against.

    Days with the same separator and length of year are judged together. Where one format is left
    for such days, it is among the spellings that are also returned.
    """
    spellings = []
    separators = np.array([next((mark for mark in text if mark in "-/."), " ") for text in texts])
    counts = np.bincount(codes, minlength=len(table))
    for mark, year in product(np.unique(separators).tolist(), ("%Y", "%y")):
        own = table.filter([each for each in CONTESTED if year in each])
        own = own[(separators == mark) & own.notna().any(axis=1)]
        if own.empty:
            continue
        known = [name for name in own if settled and _spelt(name, mark) in settled.spellings]
        formats = _plausible(own, counts[own.index], known)
        if not settled:  # a few new rows are often in order by chance
            formats = _rising(own[formats], codes) or formats
        table.loc[own.index, own.columns.difference(formats)] = pd.NaT
        spellings += [_spelt(formats[0], mark)] if len(formats) == 1 else []
    return table, spellings


def _split(values: pd.Series) -> tuple[np.ndarray, list[str], np.ndarray, np.ndarray]:
    """Each cell's index among the distinct days, those days, its time of day and its offset."""
    cells = pc.utf8_trim_whitespace(pa.array(values.fillna("").to_numpy(object), pa.string()))
    for compact, with_colons in COMPACT_CLOCKS.items():
        cells = pc.replace_substring_regex(cells, compact, with_colons)
    parts = pc.extract_regex(pc.replace_substring(cells, "\n", " "), CLOCK)

    def number(name: str) -> np.ndarray:
        digits = pc.utf8_lpad(parts.field(name), 1, "0")
        return digits.cast(pa.float64()).to_numpy()

    def starts(name: str, start: str) -> np.ndarray:
        found = pc.starts_with(parts.field(name), start, ignore_case=True)
        return found.to_numpy(zero_copy_only=False)

    hour, minute = number("hour"), number("minute")
    is_afternoon = starts("half", "p")
    hour = np.where(is_afternoon | starts("half", "a"), hour % 12 + 12 * is_afternoon, hour)
    seconds = 3600 * hour + 60 * minute + number("second")
    seconds[(hour > 24) | (minute > 59)] = np.nan
    zone = 3600 * number("zone_hour") + 60 * number("zone_minute")
    days = pc.binary_join_element_wise(parts.field("before"), parts.field("after"), "")
    encoded = days.dictionary_encode()
    clock, offsets = (
        np.round(1e6 * each).astype("timedelta64[us]")
        for each in (seconds, np.where(starts("sign", "-"), -zone, zone))
    )
    return encoded.indices.to_numpy(), encoded.dictionary.to_pylist(), clock, offsets


def _fields(day: str) -> str:
    """The numbers and the month of a day, between spaces: "31 Jan 2024" for "31JAN2024"."""
    plain = FILLERS.sub("", COMPACT_DAY.sub(r"\1 \2 \3", day).lower())
    return " ".join(MONTHS.get(each, each) for each in re.findall(r"\d+|[^\W\d_]+", plain))


def _is_blank(text: str, fields: str) -> bool:
    is_a_word = text.lower() in ("", "nat", "0", *BLANKS) or re.match(SPREADSHEET_ERROR, text)
    return bool(is_a_word or NULL_DATE.fullmatch(fields))


def _spelt(spaced: str, separator: str) -> str:
    return spaced.replace(" ", separator)


def _are_slips(count: int, others: int) -> bool:
    return count < others and count <= max(STRAY_CELLS, STRAY_SHARE * others)


def _plausible(readings: pd.DataFrame, counts: np.ndarray, known: list[str]) -> list[str]:
    """The formats that no other refutes. `readings` has a row for each day, of `counts` cells.

    The format that is `known` stays the only one unless more than a rare cell speaks against it.
    """
    fits = readings.notna()

    def proof(name: str, other: str) -> int:
        return counts[fits[name] & ~fits[other]].sum()

    formats = [
        name
        for name in readings
        if not any(_are_slips(proof(name, other), proof(other, name)) for other in readings)
    ]
    if YEAR_FIRST in formats and len(formats) > 1:
        others = [name for name in formats if name != YEAR_FIRST]
        if _spans_months(readings[YEAR_FIRST]) and _has_the_days(readings[YEAR_FIRST]):
            return [YEAR_FIRST]
        if any(_has_the_days(readings[name]) for name in others):
            formats = others
    if len(known) != 1:
        return formats
    against = max(proof(name, known[0]) for name in formats)
    if against <= STRAY_SHARE * counts.sum():
        return known
    return formats if against > STRAY_CELLS else list(dict.fromkeys([*known, *formats]))


def _spans_months(reading: pd.Series) -> bool:
    """Otherwise its days may be the years of dates such as 31/12/22 and 01/07/30."""
    time = reading.dropna().dt
    return time.month.nunique() > 1 and time.day.min() < FEWEST_DAYS


def _has_the_days(reading: pd.Series) -> bool:
    """Whether its days vary as days do and far more than its years, as for 24-07-22 they must."""
    time = reading.dropna().dt
    is_varied = time.day.nunique() >= max(FEWEST_DAYS, 2 * time.year.nunique())
    return is_varied and (time.day.max() >= SHORTEST_MONTH or time.month.nunique() == 1)


def _rising(readings: pd.DataFrame, codes: np.ndarray) -> list[str]:
    """The formats by which the rows are in order of time."""
    return [
        name
        for name, days in readings.items()
        if readings.shape[1] > 1 and days.reindex(codes).dropna().is_monotonic_increasing
    ]


def _last_year(years: pd.Series, name: str, settled: Settled | None) -> int:
    """The last of the hundred years in which those of two digits lie.

    They lie around training's, or else close together and close to today. A year of the future
    counts as four times as far as one of the past, and nobody is born in it.
    """
    today = date.today().year
    is_a_birth = NAME_OF_A_BIRTH.search(name)
    if settled and settled.years:
        last = round(np.mean(settled.years)) + 50
        return min(last, today) if is_a_birth else last
    if years.empty:
        return today
    lasts = np.arange(today - 50, today + (1 if is_a_birth else 100))
    placed = lasts[:, None] - (lasts[:, None] - years.unique()) % 100
    ahead = placed.max(axis=1) - today
    return int(lasts[np.argmin(np.ptp(placed, axis=1) + np.maximum(2 * ahead, -ahead / 2))])


def _in_century(days: pd.Series, last: int) -> pd.Series:
    centuries = ((last - days.dt.year) // 100).fillna(0)
    for count in centuries.unique():
        days = days.mask(centuries == count, days + pd.DateOffset(years=100 * int(count)))
    return days
