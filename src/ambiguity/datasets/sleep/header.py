"""The layout of an EDF or BDF file, and its EDF+ annotations.

Read here because neither mne nor edfio tells when each record starts, which is all that marks a
gap, and because both look at every channel, so that a fault in one stops them reading another.
The format is described at https://www.edfplus.info/specs/.
"""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ambiguity.checks import InputError

SUFFIXES = (".edf", ".bdf", ".rec")
NO_DATE = date(1985, 1, 1)  # what EDF+ writes for a date that is withheld
SIMULATED = "simulated"  # in place of the equipment's name
BLOCK_BYTES = 2**22
ANNOTATION = re.compile(rb"([+-]\d+(?:\.\d*)?)(?:\x15(\d+(?:\.\d*)?))?\x14([^\x00]*)")


class Signal(NamedTuple):
    label: str
    unit: bytes
    ranges: list[bytes]  # physical minimum and maximum, then digital
    samples: int  # in each record
    place: slice  # its bytes in each record


@dataclass(frozen=True)
class Header:
    path: Path
    is_bdf: bool
    is_simulated: bool
    start: datetime  # local clock time, in whole seconds; on NO_DATE when the date is withheld
    may_have_gaps: bool
    records: int
    record_seconds: float
    record_bytes: int
    header_bytes: int
    channels: list[Signal]
    annotation_signals: list[Signal]


class Timeline(NamedTuple):
    """Times are seconds after `start`, the local clock time of the first sample."""

    start: datetime
    record_onsets: np.ndarray  # (records,), NaN where a record does not say
    annotations: list[tuple[float, float, str]]  # onset, duration (0 if none), text


def read_header(path: Path) -> Header:
    """What a file holds and where. The records are counted, since a cut file's count is wrong."""
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    with path.open("rb") as file:
        fixed = file.read(256)
        is_bdf = fixed.startswith(b"\xff")
        try:
            count = int(_text(fixed[252:256]))
            signals = _signals(file.read(256 * max(count, 0)), count, 3 if is_bdf else 2)
            record_seconds = float(_text(fixed[244:252]).replace(",", "."))
        except ValueError:
            raise InputError(f"{path}: not an EDF or BDF file, or its header is damaged.") from None
    header_bytes, record_bytes = 256 * (count + 1), signals[-1].place.stop
    records = (path.stat().st_size - header_bytes) // record_bytes
    if records < 1:
        raise InputError(f"{path}: the file ends before its first whole record.")
    notes = [signal for signal in signals if signal.label[1:] == "DF Annotations"]
    return Header(
        path=path,
        is_bdf=is_bdf,
        is_simulated=_text(fixed[88:168]).endswith(SIMULATED),
        start=_start(_text(fixed[88:168]), _text(fixed[168:176]), _text(fixed[176:184])),
        may_have_gaps=fixed[193:197] == b"DF+D",
        records=records,
        record_seconds=record_seconds,
        record_bytes=record_bytes,
        header_bytes=header_bytes,
        channels=[signal for signal in signals if signal.samples and signal not in notes],
        annotation_signals=notes,
    )


def read_bytes(header: Header, signal: Signal) -> np.ndarray:
    """One signal's bytes as (records, bytes), without the others ever being held in memory."""
    rows = np.empty((header.records, signal.place.stop - signal.place.start), np.uint8)
    step = max(1, BLOCK_BYTES // header.record_bytes)
    with header.path.open("rb") as file:
        file.seek(header.header_bytes)
        for block in np.split(rows, range(step, len(rows), step)):
            records = np.frombuffer(file.read(len(block) * header.record_bytes), np.uint8)
            block[:] = records.reshape(len(block), -1)[:, signal.place]
    return rows


def read_timeline(header: Header) -> Timeline:
    """The annotations, and the time stamp with which EDF+ opens each record."""
    stamps = np.full(header.records, np.nan)
    found = []
    for number, signal in enumerate(header.annotation_signals):
        for record, row in enumerate(read_bytes(header, signal)):
            entries = ANNOTATION.findall(row.tobytes().rstrip(b"\0"))
            if number == 0 and entries and entries[0][2].startswith(b"\x14"):
                stamps[record] = float(entries[0][0])
            found += [
                (float(onset), float(duration or 0), text.decode(errors="replace"))
                for onset, duration, texts in entries
                for text in texts.split(b"\x14")
                if text
            ]
    first = float(np.nan_to_num(stamps[0]))  # the header cannot hold a fraction of a second
    if abs(first) > 1e9:
        raise InputError(f"{header.path}: its first record is stamped {first:g} s; it is damaged.")
    annotations = [(onset - first, duration, text) for onset, duration, text in found]
    return Timeline(header.start + timedelta(seconds=first), stamps - first, annotations)


def _text(field: bytes) -> str:
    return field.split(b"\0")[0].decode("latin-1").strip()


def _signals(block: bytes, count: int, sample_bytes: int) -> list[Signal]:
    """The header gives one field for all signals, then the next field."""

    def field(offset: int, width: int, index: int) -> bytes:
        begin = offset * count + width * index
        return block[begin : begin + width]

    signals, end = [], 0
    for index in range(count):
        samples = int(_text(field(216, 8, index)))
        place = slice(end, end := end + samples * sample_bytes)
        ranges = [field(offset, 8, index) for offset in (104, 112, 120, 128)]
        unit = field(96, 8, index).strip(b" \0")
        signals.append(Signal(_text(field(0, 16, index)), unit, ranges, samples, place))
    if end <= 0 or any(signal.samples < 0 for signal in signals):
        raise InputError("no samples")
    return signals


def _start(identification: str, day_field: str, time_field: str) -> datetime:
    """De-identified files hold dates such as 00.00.00, which must not stop the reading."""
    try:
        day, month, year = map(int, re.findall(r"\d+", day_field))
        when = date(year + (1900 if year >= 85 else 2000), month, day)
    except ValueError:
        when = NO_DATE
    try:
        hour, minute, second = map(int, re.findall(r"\d+", time_field))
        clock = time(hour, minute, second)
    except ValueError:
        clock = time()
    return datetime.combine(NO_DATE if identification.startswith("Startdate X") else when, clock)
