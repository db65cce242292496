"""Hypnograms as tables: a row for each epoch, each stretch or each change of stage."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, listing
from ambiguity.datasets.tables import sheets
from ambiguity.sleep.scorings.clock import DAY, Origin, find_clock, read_clock_times, read_date
from ambiguity.sleep.scorings.scoring import (
    JITTER,
    Reading,
    Scoring,
    from_list,
    from_stages,
    stage_events,
)
from ambiguity.sleep.stages import ALL_STAGES, EPOCH, UNSCORED, Codes, is_integer, stage_of

HEADERLESS = {2: ["time", "stage"], 3: ["onset", "duration", "stage"]}
SHORTEST_TITLE = 4  # characters; a shorter line is more likely a stage in an unknown code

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


@dataclass(frozen=True)
class Times:
    """Of each row, in seconds. A duration of 0 is none."""

    onsets: np.ndarray
    durations: np.ndarray
    origin: Origin | None = None
    assumed_epoch: float | None = None
    may_be_ends: bool = False


def read_table(path: Path, reading: Reading) -> Scoring:
    """The scoring in a delimited or Excel table, whose columns are known by their names."""
    codes = reading.codes
    headless = sheets.open_sheet(path, header=False)
    cells = headless.frame(text=headless.names)
    if cells.shape[1] == 1:
        return from_list(below_title(cells.iloc[:, 0].tolist(), codes), reading)
    frame = _named(path, cells)
    if reading.stage_column:
        name = sheets.column(frame, reading.stage_column, path)
    else:
        name = stage_column(frame, codes)
    if frame[name].isna().all():
        raise InputError(f"column {name!r} is empty.")
    frame = _without_other_events(frame, name, codes)
    values = frame[name].fillna(UNSCORED).tolist()
    if (times := _row_times(frame, reading)) is None:
        return from_list(values, reading)
    if np.isinf(times.durations).any():
        raise InputError("a duration or an end is infinite.")
    events = list(zip(times.onsets, times.durations, values, strict=True))
    are_codes = all(is_integer(value) or value == UNSCORED for value in values)
    if plain_name(name) in EVENTS and not are_codes:
        told = [event for event in events if event[2] not in (UNSCORED, "n/a")]
        events = stage_events(told, codes) or events
    scoring = from_stages(events, reading, times.origin)
    return replace(scoring, assumed_epoch=times.assumed_epoch, may_be_ends=times.may_be_ends)


def below_title(values: list[str], codes: Codes) -> list[str]:
    """A list of stages less the lines above it. A short or repeated value is never a title."""
    counts = Counter(values)
    for index, value in enumerate(values):
        is_code = is_integer(value) or len(value) < SHORTEST_TITLE or counts[value] > 1
        if is_code or stage_of(value, codes):
            return values[index:]
    return values


def _named(path: Path, cells: pd.DataFrame) -> pd.DataFrame:
    """The table again, now with names, and with numbers in the columns that hold times."""
    top = cells.iloc[0].fillna(sheets.UNNAMED).tolist()
    is_data = any(find_clock(cell) or stage_of(cell, {}) in ALL_STAGES for cell in top)
    header = not (is_data or re.fullmatch(r"[-+−]?[\d.,]+", top[0]))
    if not header and len(top) not in HEADERLESS:
        raise InputError(f"has {len(top)} columns and no header. Name them: onset, stage.")
    names = top if header else HEADERLESS[len(top)]
    keys = top if header else list(cells)
    roles = dict(zip(keys, map(plain_name, names), strict=True))
    text = [key for key, role in roles.items() if role not in TIMES]
    return sheets.read_sheet(path, text=text, header=header).set_axis(names, axis=1)


def _without_other_events(frame: pd.DataFrame, stages: str, codes: Codes) -> pd.DataFrame:
    """RemLogic lists all events, each beside the stage in which it begins."""
    events = find(frame, ["event"])
    if events is None or events == stages:
        return frame
    texts = frame[events].dropna().unique()
    named = [text for text in texts if not is_integer(text) and stage_of(text, codes)]
    if not any(text.casefold().startswith("sleep") for text in named):  # as in SLEEP-S2
        return frame
    is_stage = frame[events].isin(named) | frame[events].isna()
    return frame[is_stage].reset_index(drop=True)


def _row_times(frame: pd.DataFrame, reading: Reading) -> Times | None:
    """None if the table has no column of times."""
    durations = _durations(frame, reading)
    end = find(frame, ENDS)
    if start := find(frame, STARTS + MOMENTS):
        onsets, origin = _times(frame, start, reading)
        if durations is None and end:
            durations = _until(onsets, origin, *_times(frame, end, reading))
        if durations is not None:
            return Times(onsets, durations, origin)
        is_vague = plain_name(start) in MOMENTS
        return Times(onsets, np.zeros(len(onsets)), origin, may_be_ends=is_vague)
    if end:
        return _from_ends(*_times(frame, end, reading), durations)
    if epoch := find(frame, EPOCHS):
        return _from_epoch_numbers(_times(frame, epoch, reading)[0], durations, reading)
    if durations is not None:
        return Times(np.cumsum(durations) - durations, durations)
    return None


def _until(
    onsets: np.ndarray, origin: Origin | None, ends: np.ndarray, ends_origin: Origin | None
) -> np.ndarray:
    if origin and ends_origin:
        between = (ends_origin.moment - origin.moment).total_seconds()
        return (ends + between - onsets).round(6) % DAY
    if origin or ends_origin:
        raise InputError("starts and ends must both be seconds, or both be clock times.")
    return ends - onsets


def _from_ends(ends: np.ndarray, origin: Origin | None, durations: np.ndarray | None) -> Times:
    """Without durations, each row begins where the one before it ends."""
    if durations is not None:
        return Times(ends - durations, durations, origin)
    steps = np.diff(ends)
    if not (steps > 0).all():
        raise InputError("a table with ends alone must be in order of time.")
    step = np.median(steps) if len(steps) else np.inf
    if step < EPOCH + JITTER and np.mean(np.abs(steps - step) < JITTER) > 0.5:  # a row an epoch
        return Times(ends - step, np.full(len(ends), step), origin)
    if origin:
        raise InputError("does not say when its first row begins. Add a column `start`.")
    durations = np.append(ends[0], steps)
    return Times(ends - durations, durations)


def _from_epoch_numbers(
    numbers: np.ndarray, durations: np.ndarray | None, reading: Reading
) -> Times:
    """They count from 1, or from 0 if there is a 0."""
    indices = numbers - min(numbers.min(), 1)
    length = reading.row_seconds
    if durations is None or not durations.any():
        return Times(indices * length, np.zeros(len(indices)), assumed_epoch=length)
    # The duration of a row that the very next epoch follows is the length of an epoch.
    lengths = durations[:-1][(np.diff(indices) == 1) & (durations[:-1] > 0)]
    if len(lengths) and np.ptp(lengths) > JITTER:  # so the numbers count rows, and not epochs
        if (np.diff(indices) != 1).any():
            raise InputError("its epochs differ in duration. Give it a column `onset`.")
        return Times(np.cumsum(durations) - durations, durations)
    length = float(lengths[0]) if len(lengths) else length
    return Times(indices * length, durations)


def _times(frame: pd.DataFrame, name: str, reading: Reading) -> tuple[np.ndarray, Origin | None]:
    """Seconds, and the clock time that they count from if the column gives clock times."""
    values = frame[name]
    if values.isna().any():
        raise InputError(f"column {name!r} is empty in row {values.isna().argmax() + 1}.")
    if pd.api.types.is_numeric_dtype(values):
        return values.to_numpy(float) * unit_seconds(name, reading.row_seconds), None
    seconds, origin = read_clock_times(values.tolist())
    if (dates := find(frame, DATES)) and pd.notna(first := frame[dates].iloc[0]):
        origin = replace(origin, unclear_date=read_date(first))
    return seconds, origin


def _durations(frame: pd.DataFrame, reading: Reading) -> np.ndarray | None:
    if not (name := find(frame, DURATIONS)):
        return None
    values = frame[name]
    if pd.api.types.is_numeric_dtype(values):
        return values.fillna(0).to_numpy(float) * unit_seconds(name, reading.row_seconds)
    spans = pd.to_timedelta(values.fillna("0s"), errors="coerce")
    if spans.isna().any():
        value = values[spans.isna()].iloc[0]
        raise InputError(f"a duration must be seconds or hh:mm:ss, got {value!r}.")
    return spans.dt.total_seconds().to_numpy()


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
    return any(stage_of(word, codes) in ALL_STAGES for word in words)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"hh[:.]mm\S*", "", name.casefold()))


def _has_unit(words: list[str]) -> bool:
    return len(words) > 1 and words[-1] in (*UNITS, "epochs")
