"""What the columns of a hypnogram's table are called, and which of them holds the stages."""

import re

import pandas as pd

from ambiguity.checks import InputError, listing
from ambiguity.datasets.sleep.stages import STAGES, Codes, is_integer, stage_of

# Names as `plain_name` leaves them, the likeliest first.
STARTS = ["onset", "start", "starttime", "begin", "onsettime", "begintime", "epochstart", "from"]
MOMENTS = ["time", "clocktime", "clock", "timestamp", "datetime", "elapsed", "elapsedtime"]
MOMENTS += ["seconds", "second", "sec"]
DURATIONS = ["duration", "length", "dur"]
ENDS = ["end", "endtime", "stop", "stoptime", "timeend", "epochend", "until", "to"]
EPOCHS = ["epoch", "epochnumber", "epochno", "epochindex"]
TIMES = STARTS + MOMENTS + DURATIONS + ENDS + EPOCHS
DATES = ["date", "startdate"]
EVENTS = ["trialtype", "description", "annotation", "event", "label", "value", "score", "state"]
SCORERS = "stagehum"  # beside `stage_ai` in BIDS data sets
UNITS = {"ms": 1e-3, "min": 60, "minutes": 60, "h": 3600, "hours": 3600}
UNITS |= dict.fromkeys(["s", "sec", "secs", "seconds"], 1)


def plain_name(name: str) -> str:
    """Without unit, case and punctuation: "Start time (min)" gives "starttime"."""
    words = _words(name)
    return "".join(words[:-1] if _has_unit(words) else words)


def unit_seconds(name: str, epoch: float) -> float:
    """The seconds in the unit that a column's name ends in: 60 for "Start time (min)"."""
    words = _words(name)
    if not _has_unit(words):
        return 1
    return epoch if words[-1] == "epochs" else UNITS[words[-1]]


def find(frame: pd.DataFrame, wanted: list[str]) -> str | None:
    return next((name for word in wanted for name in frame if plain_name(name) == word), None)


def stage_column(frame: pd.DataFrame, codes: Codes) -> str:
    if scorers := find(frame, [SCORERS]):
        return scorers
    others = [name for name in frame if plain_name(name) not in [*TIMES, *DATES, "unnamed"]]
    called = [name for name in others if re.search("stag|hypno", name, re.IGNORECASE)]
    spelt = [name for name in others if _names_stages(frame[name], codes)]
    events = [name for name in others if plain_name(name) in EVENTS]
    candidates = called or spelt or events or others
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise InputError(f"has no column of stages, only: {listing(frame.columns)}.")
    choices = listing(candidates)
    raise InputError(f"which column holds the stages? Set `stage_column` to one of: {choices}.")


def _names_stages(values: pd.Series, codes: Codes) -> bool:
    words = [value for value in values.dropna().unique() if not is_integer(value)]
    return any(stage_of(word, codes) in STAGES for word in words)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"hh[:.]mm\S*", "", name.casefold()))


def _has_unit(words: list[str]) -> bool:
    return len(words) > 1 and words[-1] in (*UNITS, "epochs")
