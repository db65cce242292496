"""A recording and its scoring, as epochs of one channel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np

from ambiguity.checks import InputError, naming_missing_libraries
from ambiguity.sleep.artefacts import find_artefacts
from ambiguity.sleep.scorings.alignment import (
    align,
    counts_pauses,
    epoch_length,
    grid_offset,
    stages_at,
)
from ambiguity.sleep.scorings.hypnogram import read_hypnogram
from ambiguity.sleep.scorings.scoring import Reading, Scoring, from_stages, stage_events
from ambiguity.sleep.signals.channels import MICROVOLT, Channel, Piece
from ambiguity.sleep.signals.recordings import Recorded, read_recording
from ambiguity.sleep.stages import EPOCH, UNSCORED, Stages


@dataclass(frozen=True, eq=False)
class Night:
    """Every whole epoch of one channel. No epoch spans a gap in the recording.

    Attributes:
        epochs: (E, samples), in µV where the file gives a unit of voltage, else as stored.
        rate: The channel's own sampling rate, in Hz.
        onsets: (E,) seconds after `start`.
        stages: (E,) of "W", "N1", "N2", "N3", "REM" and, if unscored or flat, "?". A scoring
            may have "NREM" in place of N1 to N3.
        start: The local clock time of the first sample, with no time zone. A date that the file
            withholds is 1 January 1985.
        channel: The label that was read, or "A minus B" for a derivation.
        warnings: Reasons to doubt that the right channel was read. `read_night` refuses instead.
        notes: What else there is to know about the files, such as an unknown unit.
    """

    epochs: np.ndarray
    rate: float
    onsets: np.ndarray
    stages: np.ndarray
    start: datetime
    channel: str
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def seconds(self) -> int:
        """How long an epoch lasts: 30, or in a scoring with NREM as long as the scorer's."""
        return round(self.epochs.shape[1] / self.rate)

    @property
    def flat(self) -> np.ndarray:
        """(E,) True where the signal never changes, as when an electrode is off."""
        return np.ptp(self.epochs, axis=1) == 0

    @cached_property
    def artefacts(self) -> np.ndarray:
        """(E,) why an epoch is no EEG, such as "flat" or "saturated", and otherwise ""."""
        return find_artefacts(self.epochs, self.rate)


@naming_missing_libraries()
def read_night(
    recording: str | PathLike[str],
    hypnogram: str | PathLike[str] | None = None,
    *,
    channel: str | Sequence[str] | None = None,
    stages: Stages = None,
    stage_column: str | None = None,
    epoch_seconds: float | None = None,
    offset: float = 0.0,
) -> Night:
    """Read one channel of a recording, and align its scoring by time.

    Args:
        recording: The file of signals: EDF, EDF+, BDF, or one that mne reads, such as FIF.
        hypnogram: EDF+ annotations, NSRR or Profusion XML, Luna's .annot or .eannot, a table such
            as BIDS events, a JSON list, or a stage a line. Without it, the recording's own
            annotations are used, if any.
        channel: A label, a derivation such as "C4-M1", or a list of these, of which the first
            that the file has is read. By default a central lead, or else the only EEG channel.
        stages: What the file's codes mean: a map such as {0: "W", 1: "N1"}, or one of "aasm",
            "rk", "ucd" and "dynamo". Names in AASM or R&K spelling need none.
        stage_column: The column to read, in a table with the stages of several scorers.
        epoch_seconds: How long the scorer's epochs are, where the file does not say; by default
            30. The night's own epochs last 30 s, unless the scoring has NREM.
        offset: Seconds to add to the scoring's times: 600 if it begins ten minutes into the
            recording and does not say so.

    Raises:
        ValueError: With the file and the cause, also when the scoring does not fit the recording.

    Times are taken at their word: a scoring of another night of the same length goes unnoticed
    unless both files give a date.
    """
    reading = Reading(
        stages=stages, stage_column=stage_column, epoch_seconds=epoch_seconds, offset=offset
    )
    recorded = read_recording(_path("recording", recording), channel)
    scored_in = None if hypnogram is None else _path("hypnogram", hypnogram)
    return scored_night(recorded, scored_in, reading)


def scored_night(
    recorded: Recorded,
    hypnogram: Path | None,
    reading: Reading,
    like: Night | None = None,
    seconds: int | None = None,
) -> Night:
    """The epochs follow the scorer's grid, or are those of `like`, another scorer's night.

    They last so many `seconds` if that is given, as it is by a model that has been trained.
    """
    if recorded.fallback and recorded.fallback.is_doubtful:
        raise InputError(f"{recorded.path}: {recorded.fallback.message}")
    scoring = read_hypnogram(hypnogram, reading) if hypnogram else None
    try:
        if scoring is None and (events := stage_events(recorded.annotations, reading.codes)):
            scoring = from_stages(events, reading)
        if scoring is None:
            return _cut(recorded, None, seconds or EPOCH)
        # The recording is laid out in the scorer's time, which may stand still in its pauses.
        pieces = recorded.channel.pieces
        begins = np.array([piece.onset for piece in pieces])
        lags = np.zeros(len(pieces))
        if recorded.joins and not (hypnogram and counts_pauses(scoring, recorded, reading.offset)):
            lags = np.cumsum([0, *(pause for pause in recorded.joins.values() if pause > 0)])
        as_scored = [
            Piece(each.onset - lag, each.samples) for each, lag in zip(pieces, lags, strict=True)
        ]
        channel = replace(recorded.channel, pieces=as_scored)
        scoring = align(scoring, recorded.start, channel.seconds, reading.offset)
        seconds = like.seconds if like else seconds or epoch_length(scoring)
        night = like or _cut(replace(recorded, channel=channel), scoring, seconds)
        if like is None:
            night = replace(night, onsets=_moved(night.onsets, begins - lags, lags, seconds))
        stages = stages_at(scoring, _moved(night.onsets, begins, -lags, seconds), seconds)
    except InputError as error:
        files = f"{hypnogram} with {recorded.path}" if hypnogram else recorded.path
        raise InputError(f"{files}: {error}") from None
    return replace(night, stages=np.where(night.flat, UNSCORED, stages))


def unscored_night(recorded: Recorded, seconds: int = EPOCH) -> Night:
    """The night as if nobody had scored it, whatever its annotations say.

    A doubtful channel is read all the same, since a stored model may have been trained on it.
    """
    night = scored_night(
        replace(recorded, annotations=[], fallback=None), None, Reading(), seconds=seconds
    )
    return replace(night, warnings=_fallback_notes(recorded))


def _moved(onsets: np.ndarray, begins: np.ndarray, shifts: np.ndarray, seconds: int) -> np.ndarray:
    """Each epoch's onset, plus the shift of the piece that holds its middle."""
    return (onsets + shifts[np.searchsorted(begins, onsets + seconds / 2) - 1]).round(6)


def _cut(recorded: Recorded, scoring: Scoring | None, seconds: int) -> Night:
    """Unscored epochs on the scorer's grid, which need not begin with the recording."""
    channel = recorded.channel
    length = round(seconds * channel.rate)  # samples
    if length < 2:
        raise InputError(f"channel {channel.name!r} has a rate of only {channel.rate:g} Hz.")
    onsets = []
    epochs = []
    for begin, samples in channel.pieces:
        if len(samples) < length:
            continue
        end = begin + len(samples) / channel.rate
        offset = grid_offset(scoring, begin, end, seconds) if scoring else 0.0
        for onset in offset + seconds * np.arange((begin - offset) // seconds, end / seconds):
            first = round((onset - begin) * channel.rate)
            if 0 <= first <= len(samples) - length:
                onsets.append(round(onset, 6))
                epochs.append(samples[first : first + length])
    if not epochs:
        raise InputError(_too_short(channel, seconds))
    return Night(
        epochs=np.stack(epochs),
        rate=channel.rate,
        onsets=np.array(onsets),
        stages=np.full(len(onsets), UNSCORED, dtype="U4"),
        start=recorded.start,
        channel=channel.name,
        notes=_fallback_notes(recorded) + _unit_notes(channel) + _join_notes(recorded),
    )


def _fallback_notes(recorded: Recorded) -> tuple[str, ...]:
    return (recorded.fallback.message,) if recorded.fallback else ()


def _unit_notes(channel: Channel) -> tuple[str, ...]:
    if channel.unit == MICROVOLT:
        return ()
    unit = f"the unknown unit {channel.unit!r}" if channel.unit else "no unit"
    return (f"channel {channel.name!r} has {unit}, so its values are as stored, and not in µV.",)


def _join_notes(recorded: Recorded) -> tuple[str, ...]:
    untold = [onset for onset, pause in recorded.joins.items() if np.isnan(pause)]
    if not untold:
        return ()
    return (
        f"the recording is joined at {untold[0]:g} s after a pause of unknown length, which later"
        " onsets and clock times leave out.",
    )


def _too_short(channel: Channel, seconds: int) -> str:
    message = f"holds no whole epoch of {seconds} s: it lasts {channel.seconds:g} s"
    if len(channel.pieces) == 1:
        return f"{message}."
    longest = max(len(piece.samples) for piece in channel.pieces) / channel.rate
    return f"{message}, and its gaps leave at most {longest:g} s in one piece."


def _path(name: str, value: str | PathLike[str]) -> Path:
    if not isinstance(value, str | PathLike):
        raise InputError(f"{name} must be the path of a file, got {type(value).__name__}.")
    return Path(value).expanduser()
