"""A source as an Arrow data set with its splits, and the counts and notes that the report shows."""

from pathlib import Path

import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError, check_choice, listing
from ambiguity.datasets.dataset import Dataset, Source, write_dataset
from ambiguity.datasets.kinds import reader_of
from ambiguity.datasets.specs import FetchSpec, PrepareSpec
from ambiguity.datasets.splits import SHARES, assign_splits
from ambiguity.workflow.runner import place


def prepare(
    spec: PrepareSpec,
    parts: list[Path],
    weights: Path | None,
    out: Path,
    datasets: Path,
    notes: Path,
) -> None:
    """A source whose pieces have jobs of their own reads those `parts` instead of its location.

    The `weights` of a backbone are given where images are to get the size that it takes.
    """
    settings = spec.entry | {"seed": spec.seed, "backbone": spec.backbone}
    if weights:
        _, about = storage.read_tensors(weights)
        settings["size"] = about["side"]
    reader = reader_of(spec.kind)
    source = reader.read(reader.parsed(settings), parts or Path(place(spec.place)))
    if spec.is_learnt and source.rows["label"].nunique() < 2:
        raise InputError(f"{spec.name} has one class only, and there must be two to tell apart.")
    _add_splits(source, spec)
    write_dataset(out, source, settings | {"fingerprint": spec.fingerprint})

    data = Dataset(out)
    storage.write_table(datasets, _counts(data, spec), {"settings": data.settings})
    noted = pd.DataFrame({"note": data.notes}, dtype="str")
    storage.write_table(notes, noted.assign(dataset=data.name))


def _add_splits(source: Source, spec: PrepareSpec) -> None:
    rows = source.rows.reset_index(drop=True)
    if len(twice := rows["id"][rows["id"].duplicated()].unique()):
        raise InputError(f"{spec.name}: these ids are not unique: {listing(twice)}.")
    if isinstance(spec.split, str):
        check_choice(f"column of {spec.name} called", spec.split, rows)
        rows["split"] = rows.pop(spec.split)
    shares = spec.split if isinstance(spec.split, dict) else None
    splits = assign_splits(rows, shares, spec.seed)
    source.rows = rows.assign(split=splits.names)
    source.notes += splits.notes
    source.facts["splits"] = splits.provenance


def _counts(data: Dataset, spec: PrepareSpec) -> pd.DataFrame:
    """A row for each class, with its size in each split."""
    counts = pd.crosstab(data.rows["label"], data.rows["split"])
    counts = counts.reindex(index=data.classes, columns=list(SHARES), fill_value=0)
    counts = counts.rename_axis(index="label", columns=None).reset_index()
    about = {
        "dataset": data.name,
        "kind": spec.kind,
        "groups": data.rows["group"].nunique(),
        "shape": " × ".join(map(str, data.layout.shape)),
        "backbone": spec.backbone,
        "stand_in": data.facts.get("stand_in", ""),  # how it differs from the published set
    }
    return counts.assign(**about).astype({"backbone": "str"})[[*about, "label", *SHARES]]


def fetch(spec: FetchSpec, out: Path) -> None:
    """Download a public data set unless it is there, and check it."""
    reader = reader_of(spec.kind)
    if reader.fetch:
        reader.fetch(reader.parsed(spec.entry), Path(place(spec.place)))
    storage.write_json(out, {"settings": spec})
