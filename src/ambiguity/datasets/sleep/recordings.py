"""What a night needs of a recording, whatever its format: one channel, the start and the events."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ambiguity.checks import InputError
from ambiguity.datasets.sleep.channels import (
    MICROVOLT,
    Channel,
    Fallback,
    Piece,
    choose,
    fallback,
    numbered,
)
from ambiguity.datasets.sleep.edf import SHORTEST_UNDECLARED_GAP, read_channel
from ambiguity.datasets.sleep.header import NO_DATE, read_header, read_timeline
from ambiguity.datasets.sleep.names import MNE_SUFFIXES, suffix_of
from ambiguity.datasets.sleep.scoring import Event

JOINS = ("new segment", "boundary", "bad boundary")  # BrainVision's, EEGLAB's and mne's marker
TRIGGER = re.compile(r"S {1,2}\d+")  # BrainVision's "S  2", which EEGLAB keeps without its type


@dataclass(frozen=True)
class Recorded:
    path: Path
    channel: Channel
    start: datetime  # local clock time of the first sample
    annotations: list[Event]  # their times leave out the pauses of `joins`
    is_simulated: bool = False
    fallback: Fallback | None = None
    # Where a file's samples run on over a pause: the seconds of samples before it, and its length
    # in seconds, which is NaN if the file does not tell. EDF+ keeps time itself, and has none.
    joins: dict[float, float] = field(default_factory=dict)


def read_recording(path: Path, channel: str | Sequence[str] | None) -> Recorded:
    """A file is taken for EDF or BDF unless its name says that it is of another format."""
    if suffix_of(path) in MNE_SUFFIXES:
        return _read_with_mne(path, channel)
    header = read_header(path)
    timeline = read_timeline(header)
    labels = numbered([signal.label for signal in header.channels])
    return Recorded(
        path=path,
        channel=read_channel(header, timeline, channel),
        start=timeline.start,
        annotations=timeline.annotations,
        is_simulated=header.is_simulated,
        fallback=fallback(labels, channel),
    )


def _read_with_mne(path: Path, channel: str | Sequence[str] | None) -> Recorded:
    from mne.io import read_raw
    from mne.io.constants import FIFF

    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    try:
        raw = read_raw(path, verbose="error")
        labels = choose(raw.ch_names, channel)
        picks = [raw.ch_names.index(label) for label in labels]
        signals = raw.get_data(picks, verbose="error")
        pauses = _pauses(path, raw)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # mne's readers raise whatever a damaged file makes them run into
        raise InputError(f"{path}: mne cannot read it: {error}") from None
    samples = signals[0] - signals[1:].sum(axis=0)
    samples[~np.isfinite(samples)] = 0  # so that what was cut out is flat
    in_volts = all(raw.info["chs"][pick]["unit"] == FIFF.FIFF_UNIT_V for pick in picks)
    if in_volts:
        samples *= 1e6
    rate = raw.info["sfreq"]
    gaps = {0: 0.0} | {sample: pause for sample, pause in pauses.items() if pause > 0}
    onsets = np.array(list(gaps)) / rate + np.cumsum(list(gaps.values()))
    pieces = list(map(Piece, onsets.tolist(), np.split(samples, list(gaps)[1:])))
    return Recorded(
        path=path,
        channel=Channel(labels, rate, pieces, MICROVOLT if in_volts else ""),
        start=_start(raw),
        annotations=_annotations(raw),
        fallback=fallback(raw.ch_names, channel),
        joins={sample / rate: pause for sample, pause in pauses.items()},
    )


def _start(raw: Any) -> datetime:
    """mne calls every clock UTC, also where the file gives local time. It is kept as it reads."""
    if raw.info["meas_date"] is None:
        return datetime.combine(NO_DATE, time())
    return raw.info["meas_date"].replace(tzinfo=None) + timedelta(seconds=raw.first_time)


def _annotations(raw: Any) -> list[Event]:
    """mne counts from the start of the acquisition, and puts BrainVision's type before the text."""
    found = raw.annotations
    onsets = np.round(found.onset - raw.first_time, 6)
    texts = [str(text).removeprefix("Comment/") for text in found.description]
    if raw.filenames[0].suffix.lower() in (".set", ".fdt"):
        texts = [f"Stimulus/{text}" if TRIGGER.fullmatch(text) else text for text in texts]
    return list(zip(onsets.tolist(), found.duration.tolist(), texts, strict=True))


def _pauses(path: Path, raw: Any) -> dict[int, float]:
    """The seconds that passed before each sample that follows a join, or NaN, in order."""
    from mne import read_annotations

    rate = raw.info["sfreq"]
    is_eeglab = suffix_of(path) == ".set"
    # A boundary of EEGLAB's lasts as long as what was cut out, which `raw` clips to its own end.
    marks = read_annotations(path) if is_eeglab else raw.annotations
    pauses: dict[int, float] = {}
    for onset, duration, text in zip(marks.onset, marks.duration, marks.description, strict=True):
        if str(text).removeprefix("Comment/").lower().startswith(JOINS):
            sample = int(np.ceil((onset - raw.first_time) * rate - 0.25))  # some lie between two
            is_told = is_eeglab and duration * rate > 1.5
            pauses[sample] = pauses.get(sample, 0) + (duration if is_told else np.nan)
    for (earlier, begun), (sample, resumed) in pairwise(sorted(_time_stamps(path).items())):
        pause = resumed - begun - (sample - earlier) / rate
        if abs(pause) < SHORTEST_UNDECLARED_GAP:
            pauses.pop(sample, None)
        else:
            pauses[sample] = round(pause, 6) if pause > 0 else np.nan
    return {sample: pauses[sample] for sample in sorted(pauses) if 0 < sample < raw.n_times}


def _time_stamps(path: Path) -> dict[int, float]:
    """The clock, in seconds, at the samples where BrainVision or Persyst note it. mne drops it."""
    suffix = suffix_of(path)
    if suffix not in (".vhdr", ".ahdr", ".lay"):
        return {}
    header = path.read_text("utf-8", errors="replace")
    if suffix == ".lay":
        section = header.lower().partition("[sampletimes]")[2].partition("[")[0]
        return {int(at): float(clock) for at, clock in re.findall(r"(\d+)=([\d.]+)", section)}
    named = [path.parent / name.strip() for name in re.findall(r"(?im)^MarkerFile=(.+)", header)]
    files = [file for file in (*named, path.with_suffix(".vmrk")) if file.is_file()]
    markers = files[0].read_text("latin-1") if files else ""
    stamps = {}
    for position, stamp in re.findall(r"(?m)^Mk\d+=New Segment,[^,]*,(\d+),.*,(\d{20})", markers):
        with suppress(ValueError):  # all zeros, where the time is withheld
            moment = datetime.strptime(stamp, "%Y%m%d%H%M%S%f")
            stamps[int(position) - 1] = (moment - datetime.combine(NO_DATE, time())).total_seconds()
    return stamps
