"""The layout of an EDF or BDF file, and its EDF+ annotations.

Read here because neither mne nor edfio tells when each record starts, which is all that marks a
gap, and because both look at every channel, so that a fault in one stops them reading another.
The format is described at https://www.edfplus.info/specs/.
"""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from ambiguity.checks import InputError

SUFFIXES = (".edf", ".bdf", ".rec")
NO_DATE = date(1985, 1, 1)  # what EDF+ writes for a date that is withheld
SIMULATED = "simulated"  # in place of the equipment's name
BLOCK_BYTES = 2**22
LATEST_STAMP = 1e9  # seconds after the header's start, some 30 years
ANNOTATION = re.compile(rb"([+-]\d+(?:\.\d*)?)(?:\x15(\d+(?:\.\d*)?))?\x14([^\x00]*)")

# Onset and duration in seconds, and text. A duration of 0 is none; an infinite one has no end.
Event = tuple[float, float, str]

# The header's fields in order, with their widths in bytes: first the file's, then the signals'.
PART_BYTES = 256  # the sum of either
FILE_FIELDS = {
    "version": 8,
    "patient": 80,
    "recording": 80,
    "start date": 8,
    "start time": 8,
    "size of the header": 8,
    "reserved": 44,
    "number of records": 8,
    "duration of a record": 8,
    "number of signals": 4,
}
RANGES = ("physical minimum", "physical maximum", "digital minimum", "digital maximum")
SIGNAL_FIELDS = {
    "label": 16,
    "transducer": 80,
    "unit": 8,
    **dict.fromkeys(RANGES, 8),
    "prefiltering": 80,
    "number of samples in a record": 8,
    "reserved": 32,
}

Fields = dict[str, bytes]


class Signal(NamedTuple):
    label: str
    unit: bytes
    ranges: list[str]  # as spelt, in the order of RANGES; a dummy channel's are no numbers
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
    try:
        with path.open("rb") as file:
            (fields,) = _read_fields(file, FILE_FIELDS, 1)
            is_bdf = fields["version"].startswith(b"\xff")
            count = _count(fields, "number of signals")
            signals = _signals(_read_fields(file, SIGNAL_FIELDS, count), 3 if is_bdf else 2)
            record_seconds = _record_seconds(fields)
    except InputError as error:
        raise InputError(
            f"{path}: not an EDF or BDF file, or its header is damaged: {error}"
        ) from None
    header_bytes = PART_BYTES * (1 + count)
    record_bytes = signals[-1].place.stop
    records = (path.stat().st_size - header_bytes) // record_bytes
    if records < 1:
        raise InputError(f"{path}: the file ends before its first whole record.")
    notes = [signal for signal in signals if signal.label in ("EDF Annotations", "BDF Annotations")]
    return Header(
        path=path,
        is_bdf=is_bdf,
        is_simulated=_text(fields["recording"]).endswith(SIMULATED),
        start=datetime.combine(_start_date(fields), _start_time(fields)),
        may_have_gaps=fields["reserved"].startswith((b"EDF+D", b"BDF+D")),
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
    if abs(first) > LATEST_STAMP:
        raise InputError(f"{header.path}: its first record is stamped {first:g} s; it is damaged.")
    annotations = [(onset - first, duration, text) for onset, duration, text in found]
    return Timeline(header.start + timedelta(seconds=first), stamps - first, annotations)


def _text(field: bytes) -> str:
    return field.split(b"\0")[0].decode("latin-1").strip()


def _read_fields(file: BinaryIO, widths: dict[str, int], count: int) -> list[Fields]:
    """The fields of `count` entries. The header gives one field for all, then the next field."""
    entries: list[Fields] = [{} for _ in range(count)]
    for name, width in widths.items():
        for entry in entries:
            entry[name] = file.read(width)
            if len(entry[name]) < width:
                raise InputError(f"the file ends within the field {name!r}.")
    return entries


def _count(fields: Fields, name: str) -> int:
    text = _text(fields[name])
    if not re.fullmatch(r"\+?[0-9]+", text):
        owner = f" of channel {_text(fields['label'])!r}" if "label" in fields else ""
        raise InputError(f"the {name}{owner} is {text!r}, which is no count.")
    return int(text)


def _record_seconds(fields: Fields) -> float:
    text = _text(fields["duration of a record"])
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"the duration of a record is {text!r}, which is no number.") from None


def _signals(entries: list[Fields], sample_bytes: int) -> list[Signal]:
    signals = []
    begin = 0
    for fields in entries:
        samples = _count(fields, "number of samples in a record")
        end = begin + samples * sample_bytes
        signal = Signal(
            label=_text(fields["label"]),
            unit=fields["unit"].strip(b" \0"),
            ranges=[_text(fields[name].lstrip(b"\0")) for name in RANGES],
            samples=samples,
            place=slice(begin, end),
        )
        signals.append(signal)
        begin = end
    if not any(signal.samples for signal in signals):
        raise InputError("no signal has a sample.")
    return signals


def _start_date(fields: Fields) -> date:
    """De-identified files hold dates such as 00.00.00, which must not stop the reading."""
    if fields["recording"].startswith(b"Startdate X"):
        return NO_DATE
    try:
        day, month, year = map(int, re.findall(r"\d+", _text(fields["start date"])))
        century = 1900 if year >= 85 else 2000  # EDF's years run from 1985 to 2084
        return date(century + year, month, day)
    except ValueError:
        return NO_DATE


def _start_time(fields: Fields) -> time:
    try:
        hour, minute, second = map(int, re.findall(r"\d+", _text(fields["start time"])))
        return time(hour, minute, second)
    except ValueError:
        return time()
