"""A source as an Arrow data set with its splits, and the counts and notes that the report shows."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError, check_choice, listing
from ambiguity.datasets.dataset import Dataset, Source, write_dataset
from ambiguity.datasets.earlier import after, read_like, without_faults
from ambiguity.datasets.kinds import reader_of
from ambiguity.datasets.specs import FetchSpec, PrepareSpec, SettleSpec
from ambiguity.datasets.splits import SHARES, Provenance, assign_splits
from ambiguity.workflow.runner import place


def prepare(
    spec: PrepareSpec,
    parts: list[Path],
    weights: Path | None,
    like: Path | None,
    out: Path,
    tables: list[Path],
) -> None:
    """A source whose pieces have jobs of their own reads those `parts` instead of its location.

    The `weights` of a backbone are given where images are to get the size that it takes. A
    test set may be read `like` another data set.
    """
    settings = spec.entry | {"seed": spec.settling.seed, "backbone": spec.backbone}
    if weights:
        _, about = storage.read_tensors(weights)
        settings["size"] = about["side"]
    reader = reader_of(spec.kind)
    like = Path(place(spec.earlier)) if spec.earlier else like
    earlier = Dataset(like) if like else None
    if earlier and not parts:
        source = read_like(earlier, reader, settings, Path(place(spec.place)))
    else:
        source = reader.read(reader.parsed(settings), parts or Path(place(spec.place)))
    if spec.earlier:
        source = without_faults(source)
    if spec.is_learnt and not earlier and source.rows["label"].nunique() < 2:
        raise InputError(f"{spec.name} has one class only, and there must be two to tell apart.")
    _take_given_split(source, spec)
    _add_splits(source, spec.settling)
    if earlier and spec.earlier and spec.is_learnt:
        source = after(earlier, source)
    write_dataset(out, source, _described(source, settings) | {"fingerprint": spec.fingerprint})
    unused = source.unused
    del source  # the search reads the inputs anew
    settle(out, unused, spec.settling, tables)


def prepare_in_memory(
    source: Source, settings: dict[str, Any], spec: SettleSpec
) -> tuple[Dataset, pd.DataFrame]:
    """The data set that the job `prepare` makes of a source, and its table of pitfalls."""
    _add_splits(source, spec)
    data = Dataset.in_memory(source, _described(source, settings))
    changed, pitfalls = _guarded(data, source.unused, spec)
    return Dataset.in_memory(changed, data.settings) if changed else data, pitfalls


def settle(file: Path, unused: pd.DataFrame | None, spec: SettleSpec, tables: list[Path]) -> None:
    """Guard a stored data set against its pitfalls, and write the tables that describe it."""
    data = Dataset(file)
    changed, pitfalls = _guarded(data, unused, spec)
    if changed:
        write_dataset(file, changed, data.settings)
        data = Dataset(file)
    notes = pd.DataFrame({"note": data.notes + Provenance.of(data.facts).notes}, dtype="str")
    described = {"datasets": _counts(data), "notes": notes, "pitfalls": pitfalls}
    for path in tables:
        table = described[path.stem]
        table.insert(0, "dataset", pd.Series(data.name, table.index, dtype="str"))
        storage.write_table(path, table, {"settings": data.settings})


def _described(source: Source, settings: dict[str, Any]) -> dict[str, Any]:
    """The settings, with what the reader found out that new data will be read by."""
    return settings | {"id_column": source.id_column, "label_type": source.label_type}


def _guarded(
    data: Dataset, unused: pd.DataFrame | None, spec: SettleSpec
) -> tuple[Source | None, pd.DataFrame]:
    """The data with their pitfalls mended, or None if they stay as they are; and the findings."""
    if not spec.search:
        return None, pd.DataFrame()
    from ambiguity.datasets import guarding  # loads scikit-learn

    found = guarding.guarded(data, unused, spec.search)
    if found.source:
        split = found.source.rows["split"]
        is_ours = ~split.isin(Provenance.of(data.facts).given)
        found.source.rows["split"] = split.mask(is_ours, "train")
        _add_splits(found.source, spec, found.times, periods=found.has_periods)
    return found.source, guarding.as_table(found.pitfalls)


def _take_given_split(source: Source, spec: PrepareSpec) -> None:
    source.rows = rows = source.rows.reset_index(drop=True)
    if len(twice := rows["id"][rows["id"].duplicated()].unique()):
        raise InputError(f"{spec.name}: these ids are not unique: {listing(twice)}.")
    if spec.split_column:
        check_choice(f"column of {spec.name} called", spec.split_column, rows)
        rows["split"] = rows.pop(spec.split_column)


def _add_splits(
    source: Source, spec: SettleSpec, times: pd.Series | None = None, *, periods: bool = False
) -> None:
    splits = assign_splits(source.rows, spec.shares, spec.seed, times)
    source.rows = source.rows.assign(split=splits.names)
    source.facts["splits"] = replace(splits.provenance, periods=periods)


def _counts(data: Dataset) -> pd.DataFrame:
    """A row for each class, with its size in each split."""
    counts = pd.crosstab(data.rows["label"], data.rows["split"])
    counts = counts.reindex(index=data.classes, columns=list(SHARES), fill_value=0)
    counts = counts.rename_axis(index="label", columns=None).reset_index()
    shape = (
        data.settings["embedding"]["layout"]["shape"]
        if "embedding" in data.settings
        else data.layout.shape
    )
    about = {
        "kind": data.settings["kind"],
        "groups": data.rows["group"].nunique(),
        "shape": " × ".join(map(str, shape)),
        "backbone": data.settings["backbone"],
        "stand_in": data.facts.get("stand_in", ""),  # how it differs from the published set
    }
    return counts.assign(**about).astype({"backbone": "str"})[[*about, "label", *SHARES]]


def fetch(spec: FetchSpec, out: Path) -> None:
    """Download a public data set unless it is there, and check it."""
    reader = reader_of(spec.kind)
    if reader.fetch:
        reader.fetch(reader.parsed(spec.entry), Path(place(spec.place)))
    storage.write_json(out, {"settings": spec})
