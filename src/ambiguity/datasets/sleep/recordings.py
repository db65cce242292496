"""What a night needs of a recording, whatever its format: one channel, the start and the events."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from ambiguity.checks import InputError
from ambiguity.datasets.sleep.channels import (
    MICROVOLT,
    Channel,
    Piece,
    choice_warnings,
    choose,
    numbered,
)
from ambiguity.datasets.sleep.edf import read_channel
from ambiguity.datasets.sleep.header import NO_DATE, read_header, read_timeline
from ambiguity.datasets.sleep.names import MNE_SUFFIXES, suffix_of
from ambiguity.datasets.sleep.scoring import Event

JOINS = ("new segment", "boundary", "bad boundary")  # BrainVision's, EEGLAB's and mne's marker


@dataclass(frozen=True)
class Recorded:
    path: Path
    channel: Channel
    start: datetime  # local clock time of the first sample
    annotations: list[Event]
    is_simulated: bool = False
    warnings: list[str] = field(default_factory=list)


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
        warnings=choice_warnings(labels, channel),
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
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # mne's readers raise whatever a damaged file makes them run into
        raise InputError(f"{path}: mne cannot read it: {error}") from None
    samples = signals[0] - signals[1:].sum(axis=0)
    samples[~np.isfinite(samples)] = 0  # so that what was cut out is flat
    in_volts = all(raw.info["chs"][pick]["unit"] == FIFF.FIFF_UNIT_V for pick in picks)
    if in_volts:
        samples *= 1e6
    annotations = _annotations(raw)
    return Recorded(
        path=path,
        channel=Channel(
            labels, raw.info["sfreq"], [Piece(0.0, samples)], MICROVOLT if in_volts else ""
        ),
        start=_start(raw),
        annotations=annotations,
        warnings=choice_warnings(raw.ch_names, channel) + _joins(annotations),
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
    return list(zip(onsets.tolist(), found.duration.tolist(), texts, strict=True))


def _joins(annotations: list[Event]) -> list[str]:
    joins = [
        onset for onset, _, text in annotations if onset > 0 and text.lower().startswith(JOINS)
    ]
    if not joins:
        return []
    return [
        f"the recording is joined from pieces, first at {joins[0]:g} s. The pauses between them"
        " are not counted, so a scoring by clock time is out of step from there on."
    ]
