"""One channel of an EDF, EDF+ or BDF file, at its own rate, with its gaps."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ambiguity.checks import InputError
from ambiguity.datasets.sleep.channels import choose, numbered
from ambiguity.datasets.sleep.header import Header, Signal, Timeline, read_bytes

MICROVOLTS = {b"v": 1e6, b"mv": 1e3, b"uv": 1.0, b"nv": 1e-3} | dict.fromkeys(
    ["µv".encode("latin-1"), "µv".encode(), "μv".encode(), "μv".encode("shift-jis")], 1.0
)


class Piece(NamedTuple):
    """A stretch that was recorded without a break."""

    onset: float  # seconds after the first sample of the recording
    samples: np.ndarray


@dataclass(frozen=True)
class Channel:
    name: str
    rate: float  # Hz
    pieces: list[Piece]  # in µV where the file gives a unit of voltage, else as stored

    @property
    def seconds(self) -> float:
        """From the first sample to the last, gaps included."""
        return self.pieces[-1].onset + len(self.pieces[-1].samples) / self.rate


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
    except ValueError as error:
        raise InputError(f"{header.path}: {error}") from None
    onsets = np.nan_to_num(timeline.record_onsets)
    pieces = [
        Piece(float(onsets[begin]), samples[begin * first.samples : end * first.samples])
        for begin, end in pairwise([0, *breaks, header.records])
    ]
    return Channel(" minus ".join(labels), first.samples / header.record_seconds, pieces)


def _samples(header: Header, signal: Signal) -> np.ndarray:
    """mne is shown a file of this signal alone, with no unit.

    So it has no other rate to resample to, no other channel to stumble over, and no unit to
    mistake: it takes "uv" and a blank for volts.
    """
    from mne.io import read_raw_bdf, read_raw_edf

    _check_calibrated(signal)
    fields = [
        *[("0", 168), ("01.01.85", 8), ("00.00.00", 8), (512, 52), (header.records, 8)],
        *[(1, 8), (1, 4), ("EEG", 104)],
        *[(limit.decode("latin-1"), 8) for limit in signal.ranges],
        *[("", 80), (signal.samples, 40)],
    ]
    alone = "".join(str(value).ljust(width) for value, width in fields).encode("latin-1")
    read = read_raw_bdf if header.is_bdf else read_raw_edf
    file = io.BytesIO(alone + read_bytes(header, signal).data)
    samples = read(file, preload=True, verbose="error").get_data()[0]
    samples *= MICROVOLTS.get(signal.unit.lower(), 1.0)
    return samples


def _check_calibrated(signal: Signal) -> None:
    try:
        limits = [float(limit.strip(b"\0").replace(b",", b".")) for limit in signal.ranges]
    except ValueError:
        limits = [np.nan] * 4
    if not np.isfinite(limits).all() or limits[0] == limits[1] or limits[2] == limits[3]:
        raise InputError(f"channel {signal.label!r} is a dummy: its header gives it no range.")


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
    slack = 0.01 if header.may_have_gaps else 1.0  # s; a continuous file's stamps may be rough
    if header.may_have_gaps and not (pauses > -slack).all():
        raise InputError("is marked as having gaps, but its records' times are missing or overlap.")
    return (np.flatnonzero(pauses > slack) + 1).tolist()
