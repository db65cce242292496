"""Nights of EEG, a row for each epoch that is not flat. Each recording has had a job of its own."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError, listing
from ambiguity.datasets.dataset import Layout, Source, metadata_name
from ambiguity.datasets.sleep.cohort import check_usable, find_cohort, recording_problem
from ambiguity.datasets.sleep.epochs import epoch_inputs, epoch_rows
from ambiguity.datasets.sleep.features import feature_names
from ambiguity.datasets.sleep.hypnogram import hypnogram_edf
from ambiguity.datasets.sleep.names import file_stems
from ambiguity.datasets.sleep.night import read_unscored
from ambiguity.datasets.sleep.stages import UNSCORED

Settings = Mapping[str, Any]
COLUMNS = ["id", "label", "recording", "onset", "clock"]
MOST_NOTES = 3  # on skipped recordings, on the report's first screen
MARKED = 0.1  # of a night's epochs, where the referral rule accepts none


def read(settings: Settings, parts: list[Path]) -> Source:
    """Join the files that the `recording` jobs wrote."""
    nights = {part: storage.read_metadata(part)["night"] for part in parts}
    problems = [night["problem"] for night in nights.values() if night["problem"]]
    check_usable(problems, len(parts), settings["on_error"])
    nights = {part: night for part, night in nights.items() if not night["problem"]}
    notes = _skipped(problems)
    if len(notes) > MOST_NOTES:
        notes = [f"{len(notes)} recordings are skipped. tables/recordings.csv has each cause."]
    rows = pd.concat([_rows(part, night, settings) for part, night in nights.items()])
    if any(night["simulated"] for night in nights.values()):
        notes.append("These nights are simulated. They show the workflow, and nothing about sleep.")
    if len(channels := sorted({night["channel"] for night in nights.values()})) > 1:
        notes.append(f"The nights are read from different channels: {listing(channels)}.")
    if unused := settings.get("unused"):
        notes.append(f"These files are not read: {unused}.")
    starts = {night["recording"]: night["start"] for night in nights.values()}
    return Source(rows, _inputs(list(nights)), _layout(settings), notes, {"starts": starts})


def read_new(settings: Settings, layout: Layout, path: Path) -> Source:
    """One recording, or all in a folder or a sheet. Any scoring is ignored."""
    rows, inputs, starts, flat, notes, problems = [], [], {}, {}, [], []
    for recording in find_cohort(path).recordings:
        try:
            night = read_unscored(recording.path, recording.channel or settings["channel"])
            inputs.append(epoch_inputs(night, settings)[~night.flat])
        except (InputError, OSError) as error:
            problems.append(recording_problem(recording.name, recording.files, str(error)))
            continue
        rows.append(epoch_rows(night, recording.name)[~night.flat].drop(columns="label"))
        starts[recording.name] = night.start.isoformat()
        flat[recording.name] = night.onsets[night.flat].tolist()
        left_out = f"; {night.flat.sum():,} flat epochs get no row" if night.flat.any() else ""
        notes.append(f"{recording.name}: channel {night.channel}, {night.rate:g} Hz{left_out}.")
    check_usable(problems, len(problems) + len(rows), settings["on_error"])
    notes += _skipped(problems)
    table, facts = pd.concat(rows, ignore_index=True), {"starts": starts, "flat": flat}
    return Source(table, np.vstack(inputs), _layout(settings), notes, facts)


def write_predictions(source: Source, table: pd.DataFrame, out: Path) -> list[Path]:
    """Each night's predicted hypnogram as EDF+ beside `out`, with its doubtful epochs marked."""
    doubtful, entropy = table["refer"], table["entropy"].groupby(table["recording"])
    if doubtful.all():  # a mark on every epoch would point at none
        budget = np.ceil(MARKED * entropy.transform("size"))
        doubtful = entropy.rank("first", ascending=False) <= budget
        source.notes.append(
            f"Every epoch is referred, so a hypnogram marks only its {MARKED:.0%} most ambiguous."
        )
    stems, written = file_stems(source.facts["starts"]), []
    for name, night in table.assign(doubtful=doubtful).groupby("recording", sort=False):
        start = datetime.fromisoformat(source.facts["starts"][name])
        flat = source.facts["flat"][name]
        stages = [*night["predicted"], *[UNSCORED] * len(flat)]
        ranked = night["onset"][night["entropy"][night["doubtful"]].sort_values().index[::-1]]
        marks = [(onset, f"Doubtful {rank}") for rank, onset in enumerate(ranked, 1)]
        # No name that pairing would take for the night's scoring.
        written.append(out.with_name(f"{out.stem}-{stems[name]}-predicted.edf"))
        content = hypnogram_edf([*night["onset"], *flat], stages, start, marks)
        storage.write_bytes(written[-1], content)
    return written


def _skipped(problems: list[str]) -> list[str]:
    return [f"A recording is skipped. {problem}" for problem in problems]


def _rows(part: Path, night: Mapping[str, Any], settings: Settings) -> pd.DataFrame:
    rows = storage.open_table(part).read_all().select(COLUMNS).to_pandas()
    for name, value in night["metadata"].items():
        column = name if name == settings["split"] else metadata_name(name, COLUMNS)
        rows[column] = pd.Series(value, rows.index, dtype="str")
    return rows.assign(group=night["subject"] if settings["group"] else None)


def _inputs(parts: list[Path]) -> Iterator[np.ndarray]:
    for part in parts:
        yield storage.from_column(storage.open_table(part).get_batch(0)["input"])


def _layout(settings: Settings) -> Layout:
    names = feature_names(
        settings["features"], frequencies=settings["frequencies"], lags=settings["lags"]
    )
    return Layout([len(names)], "float32", list(names))
