"""One channel of an EDF, EDF+ or BDF file, at its own rate, with its gaps."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ambiguity.checks import InputError
from ambiguity.datasets.sleep.channels import MICROVOLT, Channel, Piece, choose, numbered
from ambiguity.datasets.sleep.header import RANGES, Header, Signal, Timeline, read_bytes

MICRO = [b"uv", "µv".encode("latin-1"), "µv".encode(), "μv".encode(), "μv".encode("shift-jis")]
MICROVOLTS = {b"v": 1e6, b"mv": 1e3, b"nv": 1e-3} | dict.fromkeys(MICRO, 1.0)
SHORTEST_GAP = 0.01  # seconds
SHORTEST_UNDECLARED_GAP = 1.0  # in a file that says that it is continuous, stamps may be rough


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
