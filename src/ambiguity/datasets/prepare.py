"""A source as an Arrow data set with its splits, and the counts and notes that the report shows."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError, check_choice, listing
from ambiguity.datasets.cases import kept_whole, with_cases
from ambiguity.datasets.dataset import SITE, Dataset, Source, write_dataset
from ambiguity.datasets.earlier import after, read_like, without_faults
from ambiguity.datasets.findings import as_table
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
        settings["published"] = storage.read_tensors(weights)[1]["published"]
    reader = reader_of(spec.kind)
    like = Path(place(spec.earlier)) if spec.earlier else like
    earlier = Dataset(like) if like else None
    if earlier and not parts:
        location = Path(place(spec.place))
        source = read_like(earlier, reader, settings, location, is_test_set=not spec.earlier)
    else:
        source = reader.read(reader.parsed(settings), parts or Path(place(spec.place)))
    if spec.earlier:
        source = without_faults(source)
    if spec.is_learnt and not earlier and source.rows["label"].nunique() < 2:
        raise InputError(f"{spec.name} has one class only, and there must be two to tell apart.")
    _take_given_split(source, spec)
    if spec.per:
        source = kept_whole(with_cases(source, spec.per, settings), spec.per)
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
    return Dataset.in_memory(*changed) if changed else data, pitfalls


def settle(
    file: Path,
    unused: pd.DataFrame | None,
    spec: SettleSpec,
    tables: list[Path],
    images: Dataset | None = None,
) -> None:
    """Guard a stored data set against its pitfalls, and write the tables that describe it.

    `unused` are the source's other columns, and `images` those that the data set embeds.
    """
    data = Dataset(file)
    changed, pitfalls = _guarded(data, unused, spec, images)
    if changed:
        write_dataset(file, *changed)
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
    data: Dataset, unused: pd.DataFrame | None, spec: SettleSpec, images: Dataset | None = None
) -> tuple[tuple[Source, dict[str, Any]] | None, pd.DataFrame]:
    """The mended data with their settings, or None if they stay as they are; and the findings."""
    if not spec.search:
        return None, as_table([])
    from ambiguity.datasets.guarding import guarded  # loads scikit-learn

    mended = guarded(data, unused, spec.search, images)
    source, found = mended.source, mended.found
    if not source:
        return None, as_table(mended.pitfalls)
    before = Provenance.of(data.facts)
    rows = source.rows.iloc[before.earlier_rows :]
    ours_undone = rows["split"].where(rows["split"].isin(before.given), "train")
    splits = assign_splits(rows.assign(split=ours_undone), spec.shares, spec.seed, mended.times)
    source.rows.loc[rows.index, "split"] = splits.names
    is_a_new_leak = splits.provenance.leaks and not before.leaks
    source.facts["splits"] = replace(
        splits.provenance,
        periods=mended.has_periods,
        earlier_rows=before.earlier_rows,
        notes=before.notes + (splits.provenance.notes[-1:] if is_a_new_leak else []),
    )
    if found.site and mended.times is not None:  # a site that only later rows have is not learnt
        learnt = source.rows[SITE][source.rows["split"].isin(("train", "validation"))]
        found = replace(found, sites=sorted(learnt.dropna().unique()))
    return (source, data.settings | {"found": asdict(found)}), as_table(mended.pitfalls)


def _take_given_split(source: Source, spec: PrepareSpec) -> None:
    source.rows = rows = source.rows.reset_index(drop=True)
    if len(twice := rows["id"][rows["id"].duplicated()].unique()):
        raise InputError(f"{spec.name}: these ids are not unique: {listing(twice)}.")
    if spec.split_column:
        check_choice(f"column of {spec.name} called", spec.split_column, rows)
        rows["split"] = rows.pop(spec.split_column)


def _add_splits(source: Source, spec: SettleSpec) -> None:
    splits = assign_splits(source.rows, spec.shares, spec.seed)
    source.rows = source.rows.assign(split=splits.names)
    source.facts["splits"] = splits.provenance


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
        "preprocessing": data.settings.get("embedding", {}).get("preprocessing", ""),  # by that
        "stand_in": data.facts.get("stand_in", ""),  # how it differs from the published set
    }
    return counts.assign(**about).astype({"backbone": "str"})[[*about, "label", *SHARES]]


def fetch(spec: FetchSpec, out: Path) -> None:
    """Download a public data set unless it is there, and check it."""
    reader = reader_of(spec.kind)
    if reader.fetch:
        reader.fetch(reader.parsed(spec.entry), Path(place(spec.place)))
    storage.write_json(out, {"settings": spec})
