"""Clock times in a table of stages. EDF's clock is local and has no zone, so these are too."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from ambiguity.checks import InputError
from ambiguity.sleep.signals.header import NO_DATE

HOUR = 3600  # seconds
DAY = 24 * HOUR
CHANGE_HOURS = (23, 0, 1, 2, 3)  # those that some country skips in spring or repeats in autumn
GIVE_OFFSETS = (
    "Give onsets in seconds, or times with their offset from UTC, as in 2024-03-31T03:00:00+02:00."
)
LONGEST_STEP = 18 * HOUR  # from one row to the next: a day awake
SECONDS = r"([0-5]\d(?:[.,]\d+)?)\s?(?:([ap])\.?m\.?)?"
CLOCK = re.compile(rf"(?<![\d:])(\d{{1,2}}):([0-5]\d):{SECONDS}", re.IGNORECASE)
# Only at the end of a cell, since a date may have dots too.
DOTTED_CLOCK = re.compile(rf"(?<![\d.])([01]?\d|2[0-4])\.([0-5]\d)\.{SECONDS}$", re.IGNORECASE)
BARE_DATE = re.compile(r"\d{4}-\d\d-\d\d")  # how a workbook's cell spells midnight
UTC = re.compile(r"\d ?(?:z|utc|gmt|[+-]00:?(?:00)?)$", re.IGNORECASE)
DATE_ORDERS = ["%d {month} {year}", "{month} %d {year}", "{year} {month} %d"]
DATE_FORMATS = [
    order.format(month=month, year=year)
    for order in DATE_ORDERS
    for month in ("%m", "%b", "%B")
    for year in ("%Y", "%y")
]
FIRST_YEAR = 1970  # spreadsheets and parsers put a bare time of day in 1899, 1900 or 1904


@dataclass(frozen=True)
class UnclearDate:
    """A date such as 01/03/2020. It cannot place a scoring, but it can rule a recording out."""

    text: str
    readings: frozenset[date]


@dataclass(frozen=True)
class Origin:
    """The clock time from which a scoring counts its seconds."""

    moment: datetime  # on NO_DATE if the date is absent or unclear
    unclear_date: UnclearDate | None = None
    follows_clock: bool = False  # True if the rows' times jump when the clocks change


def find_clock(text: str) -> re.Match[str] | None:
    return CLOCK.search(text) or DOTTED_CLOCK.search(text)


def read_clock_times(texts: list[str]) -> tuple[np.ndarray, Origin]:
    """Seconds after the first of `texts`, and that first time."""
    if UTC.search(texts[0]) and UTC.search(texts[-1]):  # else it is London's night in spring
        raise InputError(
            f"{texts[0]!r} is in UTC, but a recording's clock is local and names no zone."
            " Give local times, or seconds from the start of the recording."
        )
    if moments := _iso_moments(texts):
        elapsed = np.array([(moment - moments[0]).total_seconds() for moment in moments])
        return elapsed, Origin(moments[0].replace(tzinfo=None), follows_clock=not moments[0].tzinfo)
    seconds = np.array([time_of_day(text) for text in texts])
    first = datetime.combine(NO_DATE, time()) + timedelta(seconds=seconds[0] % DAY)
    clock = find_clock(texts[0])
    day = read_date(texts[0][: clock.start()]) if clock else None
    return _elapsed(seconds), Origin(first, day, follows_clock=True)


def is_skipped_somewhere(moment: datetime) -> bool:
    """Whether any country's clocks spring over this local time."""
    local = (moment.replace(tzinfo=ZoneInfo(name)) for name in available_timezones())
    # In a skipped hour, the two folds have the offsets from before and after the change.
    return any(each.replace(fold=1).timestamp() < each.timestamp() for each in local)


def read_date(text: str) -> UnclearDate | None:
    """Every day that `text` may mean, or None if it is no date."""
    spelt = text.strip(" ,-T")
    words = " ".join(re.findall(r"\d+|[^\W\d]+", spelt)[-3:])  # less the day of the week
    readings = set()
    for pattern in DATE_FORMATS:
        with suppress(ValueError):
            readings.add(datetime.strptime(words, pattern).date())
    dates = frozenset(reading for reading in readings if reading.year >= FIRST_YEAR)
    return UnclearDate(spelt, dates) if dates and NO_DATE not in dates else None


def time_of_day(text: str) -> float:
    """Seconds after midnight."""
    if BARE_DATE.fullmatch(text):
        return 0.0
    if not (match := find_clock(text)):
        raise InputError(f"a time must be seconds or hh:mm:ss, got {text[:40]!r}.")
    hour, minute, second, half = match.groups()
    hours = int(hour)
    if half:
        hours = hours % 12 + (12 if half.lower() == "p" else 0)
    return HOUR * hours + 60 * int(minute) + float(second.replace(",", "."))


def _iso_moments(texts: list[str]) -> list[datetime]:
    """The times, if all have a true date in ISO order."""
    try:
        moments = [datetime.fromisoformat(text) for text in texts]
    except ValueError:
        return []
    zones_differ = len({moment.tzinfo is None for moment in moments}) > 1
    return [] if zones_differ or moments[0].year < FIRST_YEAR else moments


def _elapsed(seconds: np.ndarray) -> np.ndarray:
    """From times of day. A step back is midnight, unless rows are out of order.

    Such a row would add a whole day. Then each row is placed nearest to the one before it.
    """
    in_order = np.append(0, np.cumsum(np.diff(seconds) % DAY))
    if in_order[-1] < DAY and np.diff(in_order).max(initial=0) < LONGEST_STEP:
        return in_order
    return np.unwrap(seconds, period=DAY) - seconds[0]
