"""Small EDF files for tests, written by edfio."""

import re
from datetime import datetime

import numpy as np
from edfio import Bdf, BdfSignal, Edf, EdfAnnotation, EdfSignal, Recording

START = datetime(2024, 3, 9, 23, 58)
NIGHT = ["W", "W", "N1", "N2", "N2", "N3", "N3", "REM", "REM", "W"]


def clock(seconds=300, rate=10):
    """A signal whose value is its own time, so that a sample shows where it was taken from."""
    return np.arange(round(seconds * rate)) / rate


def noise(seconds=300, rate=100, seed=0):
    return np.random.default_rng(seed).normal(0, 20, round(seconds * rate))


def write_recording(path, channels=None, *, start=START, dated=True, annotations=None):
    """`channels` holds (label, values, rate) and, optionally, a unit."""
    file, signal = (Bdf, BdfSignal) if path.suffix == ".bdf" else (Edf, EdfSignal)
    signals = [
        signal(values, rate, label=label, physical_dimension=unit[0] if unit else "uV")
        for label, values, rate, *unit in channels or [("EEG", clock(), 10)]
    ]
    return _write(path, file, signals, start, dated, annotations)


def write_annotations(path, annotations, *, start=START, dated=True):
    return _write(path, Edf, [], start, dated, annotations)


def epoch_events(stages, first=0):
    return [(first + 30 * i, 30, f"Sleep stage {stage}") for i, stage in enumerate(stages)]


def write_gapped(path, record_onsets, annotations=()):
    """EDF+D with records of 1 s that begin at `record_onsets`. The signal is their time."""
    values = (np.asarray(record_onsets)[:, None] + clock(1)).ravel()
    room = [(0, None, "x" * 40), *annotations]  # so that a longer stamp fits in every record
    raw = write_recording(path, [("EEG", values, 10)], annotations=room).read_bytes()
    width = (len(raw) - 768) // len(record_onsets)
    records = []
    for index, onset in enumerate(record_onsets):
        record = raw[768 + index * width :][:width]
        notes = re.sub(rb"^\+\d+", f"+{onset:g}".encode(), record[20:])
        records.append(record[:20] + notes[: width - 20])
    path.write_bytes(raw[:768].replace(b"EDF+C", b"EDF+D") + b"".join(records))
    return path


def patch(path, offset, content):
    raw = path.read_bytes()
    path.write_bytes(raw[:offset] + content + raw[offset + len(content) :])


def _write(path, file, signals, start, dated, annotations):
    path.parent.mkdir(parents=True, exist_ok=True)
    file(
        signals,
        recording=Recording(startdate=start.date() if dated else None),
        starttime=start.time(),
        annotations=annotations and [EdfAnnotation(*event) for event in annotations],
    ).write(path)
    return path
