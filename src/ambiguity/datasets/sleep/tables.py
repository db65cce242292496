"""Hypnograms as tables: a row for each epoch, each stretch or each change of stage."""

import re
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, listing
from ambiguity.datasets import sheets
from ambiguity.datasets.sleep.clock import CLOCK, read_clock_times
from ambiguity.datasets.sleep.scoring import Scoring, from_list, from_stages, stage_events
from ambiguity.datasets.sleep.stages import EPOCH, STAGES, UNSCORED, Codes, is_integer, stage_of

# Column names as `_split` leaves them, the likeliest first.
ONSETS = ["onset", "start", "starttime", "begin", "time", "clocktime", "timestamp", "datetime"]
ONSETS += ["onsettime", "elapsed", "elapsedtime", "seconds", "second", "sec"]
DURATIONS = ["duration", "length", "dur"]
ENDS = ["end", "endtime", "stop", "stoptime"]
EPOCHS = ["epoch", "epochnumber", "epochno", "epochindex"]
TIMES = ONSETS + DURATIONS + ENDS + EPOCHS
EVENTS = ["trialtype", "description", "annotation", "event", "label", "value", "score", "state"]
UNITS = {"ms": 1e-3, "min": 60, "minutes": 60, "h": 3600, "hours": 3600, "epochs": EPOCH}
UNITS |= dict.fromkeys(["s", "sec", "secs", "seconds"], 1)
SCORERS = "stagehum"  # beside `stage_ai` in BIDS data sets
HEADERLESS = {2: ["onset", "stage"], 3: ["onset", "duration", "stage"]}
MOST_COLUMNS = 1000


def read_table(path: Path, codes: Codes, column: str | None = None) -> Scoring:
    """The scoring in a delimited or Excel table, whose columns are known by their names."""
    cells = sheets.read_sheet(path, text=map(str, range(MOST_COLUMNS)), header=False)
    if cells.shape[1] == 1:
        return from_list(below_title(cells["0"].tolist(), codes), codes)
    frame = _named(path, cells)
    name = sheets.column(frame, column, path) if column else _stage_column(frame, codes)
    if frame[name].isna().all():
        raise InputError(f"column {name!r} is empty.")
    values = frame[name].fillna(UNSCORED).tolist()
    if onset := _find(frame, ONSETS):
        onsets, start = _times(frame, onset)
        durations = _durations(frame, onsets, start)
    elif epoch := _find(frame, EPOCHS):
        numbers, _ = _times(frame, epoch)
        onsets, start = (numbers - min(numbers.min(), 1)) * EPOCH, None  # counted from 0 or 1
        durations = np.zeros(len(onsets))
    else:
        return from_list(values, codes)
    events = list(zip(onsets, durations, values, strict=True))
    if _split(name)[0] in EVENTS and not all(is_integer(v) or v == UNSCORED for v in values):
        told = [event for event in events if event[2] not in (UNSCORED, "n/a")]
        events = stage_events(told, codes) or events
    return from_stages(events, codes, start)


def below_title(values: list[str], codes: Codes) -> list[str]:
    """A list of stages less the lines above it. A short or repeated value is never a title."""
    counts = Counter(values)
    for index, value in enumerate(values):
        if stage_of(value, codes) or is_integer(value) or len(value) < 4 or counts[value] > 1:
            return values[index:]
    return values


def _named(path: Path, cells: pd.DataFrame) -> pd.DataFrame:
    """The table again, now with names, and with numbers in the columns that hold times."""
    top = cells.iloc[0].fillna(sheets.UNNAMED).tolist()
    is_data = any(CLOCK.search(cell) or stage_of(cell, {}) in STAGES for cell in top)
    header = not (is_data or re.fullmatch(r"[-+−]?[\d.,]+", top[0]))
    if not header and len(top) not in HEADERLESS:
        raise InputError(f"has {len(top)} columns and no header. Name them: onset, stage.")
    names = top if header else HEADERLESS[len(top)]
    keys = top if header else list(cells)
    text = [key for key, name in zip(keys, names, strict=True) if _split(name)[0] not in TIMES]
    return sheets.read_sheet(path, text=text, header=header).set_axis(names, axis=1)


def _split(name: str) -> tuple[str, float]:
    """A column's name and its unit in seconds: "Start time (min)" gives ("starttime", 60)."""
    words = re.findall(r"[^\W_]+", re.sub(r"hh:mm\S*", "", name.casefold()))
    if len(words) > 1 and words[-1] in UNITS:
        return "".join(words[:-1]), UNITS[words[-1]]
    return "".join(words), 1


def _find(frame: pd.DataFrame, wanted: list[str]) -> str | None:
    return next((name for word in wanted for name in frame if _split(name)[0] == word), None)


def _stage_column(frame: pd.DataFrame, codes: Codes) -> str:
    if scorers := _find(frame, [SCORERS]):
        return scorers
    others = [name for name in frame if _split(name)[0] not in [*TIMES, "unnamed"]]
    called = [name for name in others if re.search("stag|hypno", name, re.IGNORECASE)]
    spelt = [name for name in others if _names_stages(frame[name], codes)]
    events = [name for name in others if _split(name)[0] in EVENTS]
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


def _times(frame: pd.DataFrame, name: str) -> tuple[np.ndarray, datetime | None]:
    """Seconds, and the clock time that they count from if the column gives clock times."""
    values = frame[name]
    if values.isna().any():
        raise InputError(f"column {name!r} is empty in row {values.isna().argmax() + 1}.")
    if pd.api.types.is_numeric_dtype(values):
        return values.to_numpy(float) * _split(name)[1], None
    return read_clock_times(values.tolist())


def _durations(frame: pd.DataFrame, onsets: np.ndarray, start: datetime | None) -> np.ndarray:
    if name := _find(frame, DURATIONS):
        if not pd.api.types.is_numeric_dtype(frame[name]):
            return _spans(frame[name])
        return frame[name].fillna(0).to_numpy(float) * _split(name)[1]
    if name := _find(frame, ENDS):
        ends, first_end = _times(frame, name)
        if start and first_end:
            ends = ends + ((first_end - start) % timedelta(days=1)).total_seconds()
        return ends - onsets
    return np.zeros(len(onsets))


def _spans(values: pd.Series) -> np.ndarray:
    spans = pd.to_timedelta(values.fillna("0s"), errors="coerce")
    if spans.isna().any():
        value = values[spans.isna()].iloc[0]
        raise InputError(f"a duration must be seconds or hh:mm:ss, got {value!r}.")
    return spans.dt.total_seconds().to_numpy()
