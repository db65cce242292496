"""A user's data set after the search for pitfalls: its groups, its features, and the findings."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, listing
from ambiguity.datasets import findings
from ambiguity.datasets.clues import (
    clues_of,
    copy_codes,
    has_columns,
    named_columns,
    trial_data,
    with_overlaps,
)
from ambiguity.datasets.conversion import gaps_in, with_gaps_filled
from ambiguity.datasets.dataset import SITE, Dataset, Source, are_train_only, metadata_name
from ambiguity.datasets.findings import Pitfall
from ambiguity.datasets.found import Found, as_names
from ambiguity.datasets.specs import SearchSpec
from ambiguity.datasets.splits import Provenance
from ambiguity.datasets.tables.dates import NAME_OF_A_BIRTH, PARTS
from ambiguity.methods.pitfalls import copies, trial
from ambiguity.methods.pitfalls.search import LEAST_ROWS, Clues, Guards, search
from ambiguity.methods.pitfalls.stems import Key
from ambiguity.methods.pitfalls.trial import TrialData

LEAST_CYCLES = 3
DONORS = 256  # rows whose values fill hidden gaps


@dataclass(frozen=True)
class Guarded:
    pitfalls: list[Pitfall]
    source: Source | None = None  # None where the data set stays as it is
    found: Found = field(default_factory=Found)
    times: pd.Series | None = None  # of the rows, where later ones are to test
    has_periods: bool = False  # as its groups


def guarded(
    data: Dataset, unused: pd.DataFrame | None, spec: SearchSpec, images: Dataset | None = None
) -> Guarded:
    """`unused` are the source's columns that the data set lacks, and `images` what it embeds.

    Rows that a given split holds out are neither searched nor moved, nor are those that only train.
    """
    labelled = np.flatnonzero(data.rows["label"].notna())
    provenance = Provenance.of(data.facts)
    is_given = data.rows["split"].isin(provenance.given).to_numpy()[labelled]
    is_train_only = are_train_only(data.rows)[labelled]
    is_given = is_given & ~is_train_only
    is_free = ~is_given & ~is_train_only
    if is_free.sum() < 2:
        return Guarded([])
    table = trial_data(data, labelled)
    columns = data.rows.copy()

    codes = to_group = np.arange(len(labelled))
    pitfalls = []
    if not spec.independent and (not is_free.all() or columns["group"].isna().all()):
        codes = copy_codes(data, labelled, table, images)
        tested = is_free if is_train_only.any() else is_given
        codes, to_group = with_overlaps(codes, data, labelled, tested)
    for is_tested, is_learnt in [(is_given, ~is_given), (is_free, is_train_only)]:
        if (is_leaving := is_learnt & np.isin(codes, codes[is_tested])).any():
            pitfalls.append(
                _left_out_copies(table, codes, is_tested, is_leaving, is_learnt is is_train_only)
            )
            _leave_out_copies(columns, pd.Series(codes, labelled), is_tested, is_leaving)
            is_free &= ~is_leaving
    if not is_free.any():
        raise InputError(f"Every training row of {data.name} is a copy of a held-out row.")

    rows, given = labelled[is_free], labelled[is_given]
    named = named_columns(data, table, unused, spec.time)
    table = table if is_free.all() else table.at(np.flatnonzero(is_free))
    before = Found.of({"found": data.settings.get("earlier")})
    if (groups := _values(before.group, named)) is not None and groups[rows].nunique() > 1:
        # A log's rows may lack that column, and then have their groups already.
        columns.loc[rows, "group"] = groups.fillna(columns["group"])
    clues = clues_of(data.with_rows(columns), table, rows, named, spec)
    clues = replace(clues, copies=pd.factorize(to_group[is_free])[0])
    guards = search(table, clues)
    sites = _values(guards.site.key, named) if guards.site else None
    if sites is not None and len(given) and not sites[given].isin(sites[rows]).mean() > 0.5:
        guards = search(table, replace(clues, may_recur=False))

    found = _record_groups(columns, rows, given, named, guards, clues, before)
    for name, key in {"group": found.group, SITE: found.site}.items():
        if is_train_only.any() and (values := _values(key, named)) is not None:
            columns[name] = columns[name].fillna(values[labelled[is_train_only]])
    count = columns["group"].iloc[rows].nunique()
    is_asked = clues.time is not None
    pitfalls += [
        findings.described(each, found, count, is_asked=is_asked) for each in guards.findings
    ]
    source = _with_sound_features(data, rows, columns, guards, clues)
    if source.layout == data.layout and columns.equals(data.rows) and guards.times is None:
        return Guarded(pitfalls)
    return Guarded(
        pitfalls,
        source,
        found,
        times=None if guards.times is None else pd.Series(guards.times, rows),
        has_periods=guards.times is not None and clues.groups is None and guards.group is None,
    )


def _left_out_copies(
    table: TrialData,
    codes: np.ndarray,
    is_tested: np.ndarray,
    is_leaving: np.ndarray,
    of_earlier: bool,
) -> Pitfall:
    can_try = len(table) >= LEAST_ROWS and table.columns
    return findings.copies_left_out(
        count=int(is_leaving.sum()),
        tested=int(np.isin(codes[is_tested], codes[is_leaving]).sum()),
        outcome=copies.compare_without_copies(table, codes, is_tested) if can_try else None,
        of_earlier=of_earlier,
    )


def _leave_out_copies(
    columns: pd.DataFrame, codes: pd.Series, is_tested: np.ndarray, is_leaving: np.ndarray
) -> None:
    """Rows without a label are in no split. Each tested row names its first few copies."""
    leaving = codes[is_leaving]
    names = columns["id"][leaving.index].groupby(leaving).agg(listing)
    columns[metadata_name("copy_of", columns)] = codes[is_tested].map(names)
    columns.loc[leaving.index, ["label", "split"]] = None


def _values(key: Key | None, named: dict[str, pd.Series]) -> pd.Series | None:
    return key.values(as_names(named[key.column])) if key and key.column in named else None


def _record_groups(
    columns: pd.DataFrame,
    rows: np.ndarray,
    given: np.ndarray,
    named: dict[str, pd.Series],
    guards: Guards,
    clues: Clues,
    before: Found,
) -> Found:
    """Write the groups and sites of the searched `rows`, and of the `given` held-out ones.

    Groups keep a column's own values as their names, and otherwise get numbers from 1.
    """
    group = guards.group.key if guards.group else before.group
    if clues.groups is None and guards.groups is not None:
        codes = pd.Series(guards.groups, rows)
        is_ordered = any(finding.kind == "order" for finding in guards.findings)
        word = "period" if guards.times is not None else "block" if is_ordered else "copies"
        columns.loc[rows, "group"] = f"{word} " + (codes + 1).astype("str")
        if guards.group and (names := _values(group, named)) is not None:
            columns.loc[given, "group"] = names
            columns.update(names[rows].groupby(codes).transform("first").rename("group"))

    site = guards.site.key if guards.site else before.site
    if (sites := _values(site, named)) is None:
        return Found(group)
    if site != before.site or SITE not in columns:
        columns[SITE] = pd.Series(dtype="str")
    columns.loc[[*rows, *given], SITE] = sites.fillna(columns[SITE]).fillna("")
    return Found(group, site, sorted(columns[SITE].drop(given).dropna().unique()))


def _with_sound_features(
    data: Dataset, rows: np.ndarray, columns: pd.DataFrame, guards: Guards, clues: Clues
) -> Source:
    """The data set without its leaks, and without the features that became the group or time."""
    left_out = _left_out(data, guards, clues)
    layout, indices = data.layout.without(left_out) if left_out else (data.layout, slice(None))
    for name in left_out:  # they still serve to break the results down
        if data.layout.is_a_column(name) and name not in data.metadata:
            columns[metadata_name(name, columns)] = data.feature(data.layout.names.index(name))
    blocks = (block[:, indices] for block in data.blocks(columns.index.to_numpy()))
    if hidden := [str(each.column) for each in guards.findings if each.kind == "gaps"]:
        layout = replace(layout, donors=layout.donors | _donors(data, rows, hidden))
        random = np.random.default_rng(0)
        blocks = (
            with_gaps_filled(each, layout, random.integers(2**31, size=len(each)))
            for each in blocks
        )
    source = replace(data.with_inputs(blocks, layout), rows=columns)
    site = guards.site if guards.site and guards.site.is_numeric else None
    if site and site.key.column in layout.names:
        return _with_category(
            source, site.key.column, data.feature(data.layout.names.index(site.key.column))
        )
    return source


def _with_category(source: Source, name: str, values: pd.Series) -> Source:
    """With a numbered site as a category, lest a model extrapolate to the next number."""
    layout = source.layout
    categories = pd.Index(values.dropna().unique()).sort_values()
    index = layout.names.index(name)

    def recoded(block: np.ndarray) -> np.ndarray:
        codes = categories.get_indexer(block[:, index])
        block[:, index] = np.where(codes < 0, np.nan, codes)
        return block

    layout = replace(
        layout,
        categories=layout.categories | {name: as_names(categories.to_series()).tolist()},
        magnitudes={key: sizes for key, sizes in layout.magnitudes.items() if key != name},
    )
    return replace(source, inputs=map(recoded, source.blocks()), layout=layout)


def _left_out(data: Dataset, guards: Guards, clues: Clues) -> list[str]:
    layout = data.layout
    acted: dict[str | None, str] = {
        each.column: each.kind for each in guards.findings if each.kind in ("leak", "group", "time")
    }
    acted |= {clues.time: "time"}
    if guards.site and not layout.features:  # an array has no categories
        acted[guards.site.key.column] = "site"

    def stays(name: str) -> bool:
        kinds = {acted.get(column) for column in layout.columns_of(name)} - {None}
        if name not in layout.dates or kinds - {"time"}:
            return not kinds
        column, part, *origin = layout.dates[name]
        if (
            part and kinds and column in layout.names
        ):  # it must come round often enough to be no clock
            moments = pd.to_datetime(data.feature(layout.names.index(column)))
            return (moments.max() - moments.min()).total_seconds() >= LEAST_CYCLES * PARTS[part]
        # New cases come later, so a date itself serves only if it is not when they came.
        is_timeless = clues.independent or name in clues.kept or NAME_OF_A_BIRTH.search(name)
        return bool(part or origin or (is_timeless and not kinds))

    return [name for name in layout.names if not stays(name)] if has_columns(data) else []


def _donors(data: Dataset, rows: np.ndarray, names: list[str]) -> dict[str, list[float]]:
    """Values of some features, as far as possible from the same rows, so that they fit together."""
    layout = data.layout
    sample = np.random.default_rng(0).permutation(rows)[: 10 * trial.MOST_ROWS]
    values = np.concatenate([block[:, layout.indices(names)] for block in data.blocks(sample)])
    is_gap = np.transpose(
        [gaps_in(own, name, layout) for name, own in zip(names, values.T, strict=True)]
    )
    fullest = np.argsort(is_gap.sum(axis=1), kind="stable")
    return {
        name: values[fullest[~is_gap[fullest, index]][:DONORS], index].tolist()
        for index, name in enumerate(names)
    }
