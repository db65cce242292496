"""The epochs to review: a technician's worklist for each night, and their EEG for the report."""

from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.decisions.review import shortlist, worklist
from ambiguity.sleep.epochs import Part
from ambiguity.sleep.recording import located
from ambiguity.sleep.scorings.hypnogram import hypnogram_edf
from ambiguity.sleep.signals.names import file_stems
from ambiguity.sleep.signals.recordings import read_recording
from ambiguity.sleep.specs import ExcerptsSpec, WorklistSpec

MARK = "Review, {reason} {rank}: scored {label}, predicted {predicted}"


def write_worklists(spec: WorklistSpec, review: Path, dataset: Path, out: Path) -> None:
    """`out` is a mark in their folder. Snakemake would empty a folder that is an output."""
    about = storage.read_metadata(dataset)
    starts, seconds = about["facts"]["starts"], about["layout"]["epoch_seconds"]
    stems = file_stems(starts)
    files = {}
    for name, listed in storage.read_table(review).groupby("recording"):
        rows = worklist(listed, seconds)
        marks = [(row["onset"], MARK.format_map(row)) for row in rows.to_dict("records")]
        start = datetime.fromisoformat(starts[name])
        files[f"{stems[name]}-review.edf"] = hypnogram_edf([], [], start, marks, seconds)
        files[f"{stems[name]}-review.csv"] = storage.csv_bytes(rows)
    storage.replace_files(out.parent, files, Path(spec.record))
    storage.write_bytes(out, b"")


def cut_excerpts(spec: ExcerptsSpec, review: Path, nights: list[Path], out: Path) -> None:
    recordings = {part.spec.recording: part for part in map(Part, nights)}
    listed = shortlist(storage.read_table(review)).drop_duplicates("id")
    rows = []
    for name, epochs in listed.groupby("recording"):
        recording, seconds = recordings[name].spec, recordings[name].summary.epoch_seconds
        channel = read_recording(located(recording).path, recording.channel).channel
        for epoch in epochs.itertuples():
            eeg = channel.excerpt(epoch.onset, seconds).astype(np.float32)
            rows.append((spec.dataset, epoch.id, eeg, channel.unit))
    storage.write_table(out, pd.DataFrame(rows, columns=["dataset", "id", "eeg", "unit"]))
