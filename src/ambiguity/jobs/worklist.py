"""A technician's worklist: each night's epochs to review, as EDF+ marks and as a sheet."""

from datetime import datetime
from pathlib import Path

from ambiguity import storage
from ambiguity.datasets.sleep.hypnogram import hypnogram_edf
from ambiguity.datasets.sleep.names import file_stems
from ambiguity.datasets.sleep.stages import EPOCH
from ambiguity.jobs.runner import run
from ambiguity.specs.sleep import WorklistSpec

COLUMNS = ["clock", "epoch", "onset", "reason", "rank", "label", "predicted"]
MARK = "Review, {reason} {rank}: scored {label}, predicted {predicted}"


def main(spec: WorklistSpec, review: Path, dataset: Path, out: Path) -> None:
    """`out` is a mark in their folder. Snakemake would empty a folder that is an output."""
    starts = storage.read_metadata(dataset)["facts"]["starts"]
    stems = file_stems(starts)
    files = {}
    for name, rows in storage.read_table(review).groupby("recording"):
        rows = rows.sort_values(["onset", "reason"])
        rows["epoch"] = (rows["onset"] / EPOCH).round().astype(int) + 1  # as viewers count them
        marks = [(row["onset"], MARK.format_map(row)) for row in rows.to_dict("records")]
        start = datetime.fromisoformat(starts[name])
        files[f"{stems[name]}-review.edf"] = hypnogram_edf([], [], start, marks)
        files[f"{stems[name]}-review.csv"] = storage.csv_bytes(rows[COLUMNS])
    storage.replace_files(out.parent, files, Path(spec.record))
    storage.write_bytes(out, b"")


if __name__ == "__main__":
    run(main)
