"""A recording and its scoring, as epochs of one channel."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from os import PathLike
from pathlib import Path

import numpy as np

from ambiguity.checks import InputError
from ambiguity.datasets.sleep.alignment import align, grid_offset, stages_at
from ambiguity.datasets.sleep.edf import Channel, read_channel
from ambiguity.datasets.sleep.header import read_header, read_timeline
from ambiguity.datasets.sleep.hypnogram import read_hypnogram
from ambiguity.datasets.sleep.scoring import Scoring, from_stages, stage_events
from ambiguity.datasets.sleep.stages import EPOCH, UNSCORED, Stages, read_codes


@dataclass(frozen=True, eq=False)
class Night:
    """Every whole 30 s epoch of one channel. No epoch spans a gap in the recording.

    Attributes:
        epochs: (E, samples), in µV where the file gives a unit of voltage, else as stored.
        rate: The channel's own sampling rate, in Hz.
        onsets: (E,) seconds after `start`.
        stages: (E,) of "W", "N1", "N2", "N3", "REM" and, if unscored or flat, "?".
        start: The local clock time of the first sample, with no time zone. A date that the file
            withholds is 1 January 1985.
        channel: The label that was read, or "A minus B" for a derivation.
    """

    epochs: np.ndarray
    rate: float
    onsets: np.ndarray
    stages: np.ndarray
    start: datetime
    channel: str

    @property
    def flat(self) -> np.ndarray:
        """(E,) True where the signal never changes, as when an electrode is off."""
        return np.ptp(self.epochs, axis=1) == 0


def read_night(
    recording: str | PathLike[str],
    hypnogram: str | PathLike[str] | None = None,
    *,
    channel: str | Sequence[str] | None = None,
    stages: Stages = None,
    stage_column: str | None = None,
) -> Night:
    """Read one channel of an EDF, EDF+ or BDF file, and align its scoring by time.

    Args:
        recording: The file of signals.
        hypnogram: EDF+ annotations, NSRR or Profusion XML, a table such as BIDS events, or a
            stage a line. Without it, the recording's own annotations are used, if any.
        channel: A label, a derivation such as "C4-M1", or a list of these, of which the first
            that the file has is read. By default a central derivation, or the first EEG channel.
        stages: What the file's codes mean: a map such as {0: "W", 1: "N1"}, or one of "aasm",
            "rk", "ucd" and "dynamo". Names in AASM or R&K spelling need none.
        stage_column: The column to read, in a table with the stages of several scorers.

    Raises:
        ValueError: With the file and the cause, also when the scoring does not fit the recording.

    Times are taken at their word: a scoring of another night of the same length goes unnoticed
    unless both files give a date.
    """
    codes = read_codes(stages)
    header = read_header(_path("recording", recording))
    timeline = read_timeline(header)
    signal = read_channel(header, timeline, channel)
    scoring, files = None, str(header.path)
    if hypnogram is not None:
        scoring = read_hypnogram(_path("hypnogram", hypnogram), codes, stage_column)
        files = f"{hypnogram} with {header.path}"
    try:
        if scoring is None and (events := stage_events(timeline.annotations, codes)):
            scoring = from_stages(events, codes)
        return _cut(signal, timeline.start, scoring)
    except InputError as error:
        raise InputError(f"{files}: {error}") from None


def read_unscored(recording: Path, channel: str | Sequence[str] | None) -> Night:
    """The night as if nobody had scored it, whatever its annotations say."""
    header = read_header(recording)
    timeline = read_timeline(header)
    signal = read_channel(header, timeline, channel)
    try:
        return _cut(signal, timeline.start, None)
    except InputError as error:
        raise InputError(f"{recording}: {error}") from None


def _cut(channel: Channel, start: datetime, scoring: Scoring | None) -> Night:
    """Epochs on the scorer's grid, which need not begin with the recording."""
    if scoring is not None:
        scoring = align(scoring, start, channel.seconds)
    length = round(EPOCH * channel.rate)  # samples
    if length < 2:
        raise InputError(f"channel {channel.name!r} has a rate of only {channel.rate:g} Hz.")
    onsets, epochs = [], []
    for begin, samples in channel.pieces:
        if len(samples) < length:
            continue
        end = begin + len(samples) / channel.rate
        offset = grid_offset(scoring, begin, end) if scoring else 0.0
        for onset in offset + EPOCH * np.arange((begin - offset) // EPOCH, end / EPOCH):
            first = round((onset - begin) * channel.rate)
            if 0 <= first <= len(samples) - length:
                onsets.append(round(onset, 6))
                epochs.append(samples[first : first + length])
    if not epochs:
        raise InputError(_too_short(channel))
    times = np.array(onsets)
    stages = stages_at(scoring, times) if scoring else np.full(len(times), UNSCORED, dtype="U3")
    night = Night(np.stack(epochs), channel.rate, times, stages, start, channel.name)
    night.stages[night.flat] = UNSCORED
    return night


def _too_short(channel: Channel) -> str:
    message = f"holds no whole epoch of {EPOCH} s: it lasts {channel.seconds:g} s"
    if len(channel.pieces) == 1:
        return f"{message}."
    longest = max(len(piece.samples) for piece in channel.pieces) / channel.rate
    return f"{message}, and its gaps leave at most {longest:g} s in one piece."


def _path(name: str, value: str | PathLike[str]) -> Path:
    if not isinstance(value, str | PathLike):
        raise InputError(f"{name} must be the path of a file, got {type(value).__name__}.")
    return Path(value).expanduser()
