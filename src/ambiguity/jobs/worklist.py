"""A technician's worklist: each night's epochs to review, as EDF+ marks and as a sheet."""

from datetime import datetime
from pathlib import Path

from ambiguity import storage
from ambiguity.datasets.sleep.hypnogram import hypnogram_edf
from ambiguity.datasets.sleep.names import file_stems
from ambiguity.datasets.sleep.stages import EPOCH
from ambiguity.jobs.runner import Spec, run

COLUMNS = ["clock", "epoch", "onset", "reason", "rank", "label", "predicted"]
MARK = "Review, {reason} {rank}: scored {label}, predicted {predicted}"


def main(spec: Spec, review: Path, dataset: Path, out: Path) -> None:
    starts = storage.read_metadata(dataset)["facts"]["starts"]
    stems = file_stems(starts)
    for name, rows in storage.read_table(review).groupby("recording"):
        rows = rows.sort_values(["onset", "reason"])
        rows["epoch"] = (rows["onset"] / EPOCH).round().astype(int) + 1  # as viewers count them
        marks = [(row["onset"], MARK.format_map(row)) for row in rows.to_dict("records")]
        start = datetime.fromisoformat(starts[name])
        storage.write_bytes(out / f"{stems[name]}-review.edf", hypnogram_edf([], [], start, marks))
        storage.write_csv(out / f"{stems[name]}-review.csv", rows[COLUMNS])


if __name__ == "__main__":
    run(main)
