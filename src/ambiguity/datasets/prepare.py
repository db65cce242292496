"""A source as an Arrow data set with its splits, and the counts and notes that the report shows."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError, check_choice, counted, listing
from ambiguity.datasets.cases import check_cases, kept_whole, with_cases
from ambiguity.datasets.dataset import (
    CHOSEN,
    SITE,
    TRAIN_ONLY,
    Dataset,
    Source,
    are_train_only,
    write_dataset,
)
from ambiguity.datasets.earlier import joined_with, read_like, with_chosen_rows, without_faults
from ambiguity.datasets.findings import as_table
from ambiguity.datasets.kinds import reader_of
from ambiguity.datasets.specs import EarlierSpec, FetchSpec, PrepareSpec, SettleSpec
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
    if spec.earlier:
        source, settings = _adapted(spec, spec.earlier, settings, parts)
    else:
        source = _read(spec, settings, parts, Dataset(like) if like else None)
        if spec.is_learnt and not like and source.rows["label"].nunique() < 2:
            raise InputError(
                f"{spec.name} has one class only, and there must be two to tell apart."
            )
        _add_splits(source, spec.settling)
    write_dataset(out, source, _described(source, settings) | {"fingerprint": spec.fingerprint})
    unused = source.unused
    del source  # the search reads the inputs anew
    settle(out, unused, spec.settling, tables)


def _read(
    spec: PrepareSpec, settings: dict[str, Any], parts: list[Path], like: Dataset | None
) -> Source:
    reader, location = reader_of(spec.kind), Path(place(spec.place))
    if like and not parts:
        keeps_groups = not spec.earlier or spec.earlier.are_alike
        source = read_like(
            like,
            reader,
            settings,
            location,
            keeps_groups=keeps_groups,
            is_test_set=not spec.earlier,
        )
    else:
        source = reader.read(reader.parsed(settings), parts or location)
    _take_given_split(source, spec)
    if spec.per:
        source = kept_whole(with_cases(source, spec.per, settings), spec.per)
    return with_chosen_rows(source, Path(place(spec.train_only))) if spec.train_only else source


def _adapted(
    spec: PrepareSpec, before: EarlierSpec, settings: dict[str, Any], parts: list[Path]
) -> tuple[Source, dict[str, Any]]:
    """The earlier rows with the new, and the settings by which still later ones are to be read."""
    earlier = Dataset(Path(place(before.dataset)))
    new = [Dataset(Path(place(before.answers))).as_source()] if before.answers else []
    if not before.has_only_answers:
        new.append(without_faults(_read(spec, settings, parts, earlier)))
    pattern = settings.get("probabilities")
    source = joined_with(
        earlier,
        new,
        are_alike=before.are_alike,
        is_learnt=spec.is_learnt,
        pattern=pattern if isinstance(pattern, str) else pattern and pattern[0],
    )
    if spec.per:  # a new case may bear an earlier one's name
        check_cases(source.rows[~are_train_only(source.rows)], spec.per)
    if before.has_only_answers:  # no reader has run, which may complete its settings
        settings = earlier.settings | settings
    if before.are_alike:
        return source, settings | {"found": earlier.settings.get("found")}
    _add_splits(source, spec.settling)
    provenance = Provenance.of(earlier.facts)
    drifts = provenance.by_time or provenance.drifts
    source.facts["splits"] = replace(source.facts["splits"], drifts=drifts)
    return source, settings | {"found": None}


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
    notes = data.notes + Provenance.of(data.facts).notes
    if chosen := (data.rows.get(TRAIN_ONLY, pd.Series()) == CHOSEN).sum():
        notes.append(
            f"Not drawn at random, but referred or otherwise chosen: {counted(chosen, 'row')}. The "
            "model learns from them, and no figure rests on them."
        )
    described = {
        "datasets": _counts(data),
        "notes": pd.DataFrame({"note": notes}, dtype="str"),
        "pitfalls": pitfalls,
    }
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
    rows = source.rows
    ours_undone = rows["split"].where(rows["split"].isin(before.given), "train")
    splits = assign_splits(rows.assign(split=ours_undone), spec.shares, spec.seed, mended.times)
    source.rows.loc[rows.index, "split"] = splits.names
    is_a_new_leak = splits.provenance.leaks and not before.leaks
    source.facts["splits"] = replace(
        splits.provenance,
        periods=mended.has_periods,
        drifts=before.drifts,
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
