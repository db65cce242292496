"""Luna's `.annot` files, as https://github.com/remnrem/luna-doc describes them."""

import math
import re
from dataclasses import dataclass

from ambiguity.checks import InputError
from ambiguity.sleep.scorings.clock import DAY, Origin, find_clock, read_clock_times, time_of_day
from ambiguity.sleep.signals.header import Event
from ambiguity.sleep.stages import EPOCH

LAYOUTS = {
    6: ["class", "instance", "channel", "start", "stop", "meta"],
    4: ["class", "instance", "start", "stop"],
    3: ["class", "start", "stop"],
}
NUMBER = r"\d+(?:\.\d*)?"
EPOCH_CODE = re.compile(rf"e:(\d+)(?::({NUMBER}))?(?::({NUMBER}))?")  # number, length, step
ELAPSED = "0+"  # before hh:mm:ss that is no clock time
UNTIL_NEXT = "..."
ABSENT = "."


@dataclass(frozen=True)
class Row:
    text: str
    start: str
    stop: str


def read_annot(text: str) -> tuple[list[Event], Origin | None]:
    """All events, and the clock time that they count from if the file gives clock times."""
    lines = [line.strip() for line in text.splitlines()]
    rows = [_row(line) for line in lines if line and not line.startswith("#")]
    rows = [row for row in rows if row.start.casefold() != "start"]
    if not rows:
        return [], None
    by_clock = {_is_clock(row.start) for row in rows}
    if len(by_clock) > 1:
        raise InputError("mixes clock times with elapsed ones. Luna's WRITE-ANNOTS gives one kind.")
    origin = None
    if True in by_clock:
        elapsed, origin = read_clock_times([row.start for row in rows])
        onsets = elapsed.tolist()
    else:
        onsets = [_interval(row.start)[0] for row in rows]
    following = [*onsets[1:], None]
    events = [
        (onset, _duration(row, onset, after), row.text)
        for row, onset, after in zip(rows, onsets, following, strict=True)
    ]
    return events, origin


def _row(line: str) -> Row:
    values = [value.strip() for value in line.split("\t" if "\t" in line else None)]
    if len(values) not in LAYOUTS:
        raise InputError(f"a row of an .annot file has 3, 4 or 6 cells, got {line[:60]!r}.")
    cells = dict(zip(LAYOUTS[len(values)], values, strict=True))
    is_generic = cells["class"].casefold() == "sleepstage"  # then the instance names the stage
    text = cells.get("instance", ABSENT) if is_generic else cells["class"]
    return Row(text, cells["start"], cells["stop"])


def _is_clock(time: str) -> bool:
    return not time.startswith((ELAPSED, "e:")) and find_clock(time) is not None


def _interval(time: str) -> tuple[float, float]:
    """The first and last second of an epoch such as `e:2`. Any other time is both."""
    if match := EPOCH_CODE.fullmatch(time):
        length = float(match[2] or EPOCH)
        onset = (int(match[1]) - 1) * float(match[3] or length)
        return onset, onset + length
    try:
        seconds = time_of_day(time) if time.startswith(ELAPSED) else float(time)
    except ValueError:
        raise InputError(f"{time[:40]!r} is no time that an .annot file may hold.") from None
    return seconds, seconds


def _duration(row: Row, onset: float, following: float | None) -> float:
    if row.stop == UNTIL_NEXT:
        return math.inf if following is None else following - onset
    if row.stop.startswith("+"):
        return _interval(row.stop)[1]
    if row.stop == ABSENT:
        return 0.0 if _is_clock(row.start) else _interval(row.start)[1] - onset
    if _is_clock(row.start):
        return (time_of_day(row.stop) - time_of_day(row.start)) % DAY
    return _interval(row.stop)[1] - onset
