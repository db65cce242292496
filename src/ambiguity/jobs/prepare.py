"""A source as an Arrow data set with its splits, and the counts and notes that the report shows."""

from pathlib import Path

import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError, check_choice, listing
from ambiguity.datasets.dataset import Dataset, write_dataset
from ambiguity.datasets.sources.kinds import settings_for, source_of
from ambiguity.datasets.splits import SHARES, assign_splits
from ambiguity.jobs.runner import Spec, place, run


def main(spec: Spec, parts: list[Path], out: Path, datasets: Path, notes: Path) -> None:
    """A source whose pieces have jobs of their own reads those `parts` instead of its location."""
    reader = source_of(spec["kind"])
    source = reader.read(settings_for(reader, spec), parts or Path(place(spec["place"])))
    rows, shares = source.rows.reset_index(drop=True), spec["split"]
    if len(twice := rows["id"][rows["id"].duplicated()].unique()):
        raise InputError(f"{spec['name']}: these ids are not unique: {listing(twice)}.")
    if isinstance(shares, str):
        check_choice(f"column of {spec['name']} called", shares, rows)
        rows["split"], shares = rows.pop(shares), None
    rows["split"], split_notes = assign_splits(rows, shares, spec["seed"])
    source.rows, source.notes = rows, source.notes + split_notes
    write_dataset(out, source, spec)

    data = Dataset(out)
    counts = pd.crosstab(data.rows["label"], data.rows["split"])
    counts = counts.reindex(index=data.classes, columns=list(SHARES), fill_value=0)
    about = {"dataset": data.name, "kind": spec["kind"], "groups": data.rows["group"].nunique()}
    about |= {"shape": " × ".join(map(str, data.layout.shape)), "backbone": spec["backbone"]}
    about["stand_in"] = data.facts.get("stand_in", "")  # how it differs from the published set
    table = (
        counts.rename_axis(index="label", columns=None)
        .reset_index()
        .assign(**about)
        .astype({"backbone": "str"})
    )
    storage.write_table(datasets, table[[*about, "label", *SHARES]], {"settings": spec})
    storage.write_table(
        notes, pd.DataFrame({"note": data.notes}, dtype="str").assign(dataset=data.name)
    )


if __name__ == "__main__":
    run(main)
