"""Clock times in a table of stages. EDF's clock is local and has no zone, so these are too."""

import re
from datetime import datetime, time, timedelta

import numpy as np

from ambiguity.checks import InputError
from ambiguity.datasets.sleep.header import NO_DATE

DAY = 86_400  # seconds
CLOCK = re.compile(
    r"(?<![\d:])(\d{1,2}):([0-5]\d):([0-5]\d(?:[.,]\d+)?)\s?(?:([ap])\.?m)?",
    re.IGNORECASE,
)
UTC = re.compile(r"\d ?(?:z|utc|gmt|[+-]00:?(?:00)?)$", re.IGNORECASE)


def read_clock_times(texts: list[str]) -> tuple[np.ndarray, datetime]:
    """Seconds after the first of `texts`, and that first time.

    Only a date in ISO order is read. With any other, or none, the rows must be in order, and a
    step back in the time of day is midnight.
    """
    if UTC.search(texts[0]):
        raise InputError(
            f"{texts[0]!r} is in UTC, but a recording's clock is local and names no zone."
            " Give local times, or seconds from the start of the recording."
        )
    try:
        moments = [datetime.fromisoformat(text) for text in texts]
        elapsed = np.array([(moment - moments[0]).total_seconds() for moment in moments])
    except (ValueError, TypeError):
        seconds = np.array([_time_of_day(text) for text in texts])
        elapsed = np.append(0, np.cumsum(np.diff(seconds) % DAY))
        return elapsed, datetime.combine(NO_DATE, time()) + timedelta(seconds=seconds[0] % DAY)
    return elapsed, moments[0].replace(tzinfo=None)


def _time_of_day(text: str) -> float:
    if not (match := CLOCK.search(text)):
        raise InputError(f"a time must be seconds or hh:mm:ss, got {text[:40]!r}.")
    hour, minute, second, half = match.groups()
    hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
    return 3600 * hours + 60 * int(minute) + float(second.replace(",", "."))
