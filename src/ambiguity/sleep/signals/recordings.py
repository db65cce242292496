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
from ambiguity.sleep.signals.channels import (
    MICROVOLT,
    Channel,
    Fallback,
    Piece,
    choose,
    fallback,
    numbered,
)
from ambiguity.sleep.signals.header import (
    NO_DATE,
    RANGES,
    Event,
    Header,
    Signal,
    Timeline,
    read_bytes,
    read_header,
    read_timeline,
)
from ambiguity.sleep.signals.names import MNE_SUFFIXES, suffix_of

JOINS = ("new segment", "boundary", "bad boundary")  # BrainVision's, EEGLAB's and mne's marker
TRIGGER = re.compile(r"S {1,2}\d+")  # BrainVision's "S  2", which EEGLAB keeps without its type

MICRO = [b"uv", "µv".encode("latin-1"), "µv".encode(), "μv".encode(), "μv".encode("shift-jis")]
MICROVOLTS = {b"v": 1e6, b"mv": 1e3, b"nv": 1e-3} | dict.fromkeys(MICRO, 1.0)
SHORTEST_GAP = 0.01  # seconds
SHORTEST_UNDECLARED_GAP = 1.0  # in a file that says that it is continuous, stamps may be rough


@dataclass(frozen=True)
class Recorded:
    path: Path
    channel: Channel
    start: datetime  # local clock time of the first sample
    annotations: list[Event]  # their times leave out the pauses of `joins`
    labels: list[str]  # of all its channels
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
        labels=labels,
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
        labels=raw.ch_names,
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


def read_channel(
    header: Header, timeline: Timeline, channel: str | Sequence[str] | None = None
) -> Channel:
    """The channel, or the difference of two, that `channel` names."""
    signals = dict(zip(numbered([s.label for s in header.channels]), header.channels, strict=True))
    try:
        if not signals:
            raise InputError("holds annotations but no signal. Is it the hypnogram?")
        if not 0 < header.record_seconds < np.inf:
            raise InputError(f"its header gives records of {header.record_seconds:g} s.")
        labels = choose(list(signals), channel)
        first, *references = (signals[label] for label in labels)
        samples = _samples(header, first)
        for reference in references:
            _check_alike(header, first, reference)
            samples -= _samples(header, reference)
        breaks = _breaks(header, timeline.record_onsets)
    except InputError as error:
        raise InputError(f"{header.path}: {error}") from None
    onsets = np.nan_to_num(timeline.record_onsets)
    pieces = [
        Piece(float(onsets[begin]), samples[begin * first.samples : end * first.samples])
        for begin, end in pairwise([0, *breaks, header.records])
    ]
    return Channel(
        labels=labels,
        rate=first.samples / header.record_seconds,
        pieces=pieces,
        unit=MICROVOLT if first.unit.lower() in MICROVOLTS else first.unit.decode("latin-1"),
    )


def _samples(header: Header, signal: Signal) -> np.ndarray:
    """The stored integers, mapped from the digital range onto the physical one.

    They are decoded here because mne takes the units "uv" and a blank for volts, and because a
    fault in another channel stops it.
    """
    lowest, highest, digital_lowest, digital_highest = _ranges(signal)
    gain = (highest - lowest) / (digital_highest - digital_lowest)
    samples = _integers(read_bytes(header, signal), header.is_bdf) * gain
    samples += lowest - digital_lowest * gain
    samples *= MICROVOLTS.get(signal.unit.lower(), 1.0)
    return samples


def _integers(stored: np.ndarray, is_bdf: bool) -> np.ndarray:
    """Little-endian and signed: 16 bits in EDF, and 24 in BDF."""
    if not is_bdf:
        return stored.view("<i2").ravel()
    widened = np.pad(stored.reshape(-1, 3), [(0, 0), (1, 0)])  # a lowest byte of 0
    return widened.view("<i4").ravel() >> 8


def _ranges(signal: Signal) -> list[float]:
    refusal = f"channel {signal.label!r} is a dummy, or its header is damaged"
    limits = []
    for name, text in zip(RANGES, signal.ranges, strict=True):
        try:
            limits.append(float(text.replace(",", ".")))
        except ValueError:
            limits.append(np.nan)
        if not np.isfinite(limits[-1]):
            raise InputError(f"{refusal}: its {name} is {text!r}, which is no number.")
    for kind, (lowest, highest) in [("physical", limits[:2]), ("digital", limits[2:])]:
        if lowest == highest:
            raise InputError(f"{refusal}: its {kind} minimum and maximum are both {lowest:g}.")
    return limits


def _check_alike(header: Header, first: Signal, second: Signal) -> None:
    refusal = f"{second.label!r} cannot be subtracted from {first.label!r}"
    if first.samples != second.samples:
        rates = (f"{signal.samples / header.record_seconds:g} Hz" for signal in (second, first))
        raise InputError(f"{refusal}: their rates are {' and '.join(rates)}.")
    units = [signal.unit.lower() for signal in (second, first)]
    if units[0] != units[1] and not all(unit in MICROVOLTS for unit in units):
        shown = (repr(signal.unit.decode("latin-1")) for signal in (second, first))
        raise InputError(f"{refusal}: their units are {' and '.join(shown)}.")


def _breaks(header: Header, onsets: np.ndarray) -> list[int]:
    """The records that come after a gap."""
    pauses = np.diff(onsets) - header.record_seconds
    slack = SHORTEST_GAP if header.may_have_gaps else SHORTEST_UNDECLARED_GAP
    if header.may_have_gaps and not (pauses > -slack).all():
        raise InputError("is marked as having gaps, but its records' times are missing or overlap.")
    return (np.flatnonzero(pauses > slack) + 1).tolist()
