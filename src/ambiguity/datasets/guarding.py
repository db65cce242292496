"""A user's data set after the search for pitfalls: its groups, its features, and the findings."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields, replace
from math import prod

import numpy as np
import pandas as pd
from scipy import sparse

from ambiguity.checks import InputError, counted, no_such
from ambiguity.datasets import times
from ambiguity.datasets.dataset import Dataset, Layout, Source, metadata_name
from ambiguity.datasets.specs import SearchSpec
from ambiguity.datasets.splits import Provenance, group_codes
from ambiguity.datasets.tables.cells import folded
from ambiguity.datasets.tables.dates import NAME_OF_A_BIRTH, PARTS
from ambiguity.datasets.tables.spellings import means_missing
from ambiguity.methods.pitfalls.search import Clues, Finding, Guards, search
from ambiguity.methods.pitfalls.trial import TrialData, lsa_features

MOST_UNNAMED = 256  # values of an image or embedding; more are projected on that many directions
SKETCH_WIDTH = 48  # of the numbers that stand for a text
LEAST_CYCLES = 3
ACTIONS = {
    "leak": "left out",
    "strong": "kept",
    "group": "grouped",
    "order": "grouped",
    "copies": "grouped",
    "time": "ordered",
}
LEAKS = {
    "restates": "restates the label",
    "filled": "tells the label by being filled",
    "empty": "tells the label by being empty",
    "named": "is named after the label and all but tells it",
}


@dataclass(frozen=True)
class Pitfall:
    """A row of the table `pitfalls`."""

    kind: str
    column: str | None
    action: str
    accuracy_trusting: float
    accuracy_guarded: float
    note: str


@dataclass(frozen=True)
class Guarded:
    source: Source | None  # None where the data set stays as it is
    times: pd.Series | None  # of the rows, where later ones are to test
    pitfalls: list[Pitfall]
    has_periods: bool = False  # as its groups


def guarded(data: Dataset, unused: pd.DataFrame | None, spec: SearchSpec) -> Guarded:
    """`unused` are the source's columns that the data set lacks. Given splits are left alone."""
    is_given = data.rows["split"].isin(Provenance.of(data.facts).given)
    rows = np.flatnonzero(data.rows["label"].notna() & ~is_given)
    if len(rows) < 2:
        return Guarded(None, None, [])
    table = _table(data, rows)
    clues = _clues(data, table, rows, unused, spec)
    guards = search(table, clues)
    pitfalls = [_pitfall(finding, guards, clues) for finding in guards.findings]
    left_out = _left_out(data, table, guards, clues)
    if not left_out and guards.groups is clues.groups and guards.times is None:
        return Guarded(None, None, pitfalls)

    columns = data.rows.copy()
    if clues.groups is None and guards.groups is not None:
        columns["group"] = pd.Series(_group_names(guards, table, data.layout).to_numpy(), rows)
    layout, places = _without(data.layout, left_out)
    blocks = (
        block[:, places] if left_out else block for block in data.blocks(columns.index.to_numpy())
    )
    for name, values in _features(data, left_out):  # they still serve to break the results down
        if data.layout.is_a_column(name) and name not in data.metadata:
            columns[metadata_name(name, columns)] = values
    source = replace(data.with_inputs(blocks, layout), rows=columns)
    if guards.times is None:
        return Guarded(source, None, pitfalls)
    has_periods = clues.groups is None and guards.names is None
    return Guarded(source, pd.Series(guards.times, rows), pitfalls, has_periods)


def _left_out(data: Dataset, table: TrialData, guards: Guards, clues: Clues) -> list[str]:
    layout = data.layout
    acted = {each.column: each.kind for each in guards.findings if each.kind != "strong"}
    acted |= {clues.time: "time"}

    def stays(name: str) -> bool:
        kinds = {acted.get(column) for column in layout.columns_of(name)} - {None}
        if name not in layout.dates or kinds - {"time"}:
            return not kinds
        column, part, *origin = layout.dates[name]
        if part and kinds:  # it must come round often enough to be no clock
            return bool(np.ptp(table.column(column)) >= LEAST_CYCLES * PARTS[part])
        # New cases come later, so a date itself serves only if it is not when they came.
        is_timeless = clues.independent or name in clues.kept or NAME_OF_A_BIRTH.search(name)
        return bool(part or origin or (is_timeless and not kinds))

    names = _names(layout, prod(layout.shape)) if _has_columns(data) else []
    return [name for name in names if not stays(name)]


def as_table(pitfalls: list[Pitfall]) -> pd.DataFrame:
    types = {each.name: "float" if each.type is float else "str" for each in fields(Pitfall)}
    return pd.DataFrame(map(asdict, pitfalls), columns=list(types)).astype(types)


def _has_columns(data: Dataset) -> bool:
    return len(data.layout.shape) == 1 and "embedding" not in data.settings


def _table(data: Dataset, rows: np.ndarray) -> TrialData:
    width = prod(data.layout.shape)
    blocks = (block.reshape(len(block), width) for block in data.blocks(rows))
    if _has_columns(data):
        values = data.inputs(rows)
    elif width > MOST_UNNAMED:
        directions = np.random.default_rng(0).standard_normal((width, MOST_UNNAMED), np.float32)
        values = np.concatenate([block @ directions for block in blocks])
    else:
        values = np.concatenate(list(blocks)).astype(np.float32)
    layout = data.layout
    columns = {
        name: place
        for place, name in enumerate(_names(layout, values.shape[1]))
        if layout.is_a_column(name)
    }
    sketches = {}
    words = []
    for name in layout.texts:
        sketch, own_words = lsa_features(data.texts[name].iloc[rows].tolist(), SKETCH_WIDTH)
        words.append(own_words)
        sketches[name] = [f"({name}) {place}" for place in range(sketch.shape[1])]
        columns |= {each: values.shape[1] + place for place, each in enumerate(sketches[name])}
        values = np.hstack([values, sketch])
    table = TrialData(values, data.labels()[rows], columns, frozenset(layout.categories), sketches)
    return replace(table, words=sparse.hstack(words, format="csr")) if words else table


def _names(layout: Layout, width: int) -> list[str]:
    return layout.features or [f"x[{place}]" for place in range(width)]


def _features(data: Dataset, names: list[str]) -> Iterator[tuple[str, pd.Series]]:
    known = _names(data.layout, prod(data.layout.shape)) if names else []
    for name in names:
        yield name, data.feature(known.index(name))


def _clues(
    data: Dataset, table: TrialData, rows: np.ndarray, unused: pd.DataFrame | None, spec: SearchSpec
) -> Clues:
    named_by = data.settings.get("id_column")
    others = {named_by: data.rows["id"]} if named_by else {}
    others |= {name.removeprefix("metadata_"): data.rows[name] for name in data.metadata}
    others |= {} if unused is None else dict(unused.items())
    others = {
        name: values.iloc[rows].reset_index(drop=True).rename(name)
        for name, values in others.items()
    }
    columns = dict(others)
    for name in table.columns if data.layout.features else ():
        if name not in columns and (
            name in table.categorical
            or times.NAME_OF_A_TIME.fullmatch(name)
            or _is(name, spec.time)
        ):
            columns[name] = data.layout.spelt(name, table.column(name))

    time = next((name for name in columns if _is(name, spec.time)), None)
    if spec.time and not time:
        raise InputError(no_such("column", spec.time, columns))
    if time:
        dates = {time: times.as_times(columns[time])}
    else:
        dates = {
            name: found for name in columns if (found := times.as_dates(columns[name])) is not None
        }
    counters = {
        name: times.as_counter(values) for name, values in others.items() if name not in dates
    }
    kept = set(map(folded, spec.keep))
    return Clues(
        label=data.settings.get("label") or "",
        others=others,
        dates=dates,
        counters={name: found for name, found in counters.items() if found is not None},
        missing_codes={
            name: [
                code for code, value in enumerate(values) if means_missing(value) or value == "?"
            ]
            for name, values in data.layout.categories.items()
        },
        kept=[name for name in table.columns if folded(name) in kept]
        + [name for names in table.sketches.values() for name in names],
        derived=data.layout.derived,
        groups=_given_groups(data.rows.iloc[rows]),
        time=time,
        independent=spec.independent,
        has_columns=_has_columns(data),
    )


def _given_groups(rows: pd.DataFrame) -> np.ndarray | None:
    if rows["group"].isna().all():
        return None
    codes = group_codes(rows)
    return np.arange(len(rows)) if codes is None else codes


def _is(name: str, typed: str | None) -> bool:
    return typed is not None and folded(name) == folded(typed)


def _without(layout: Layout, names: list[str]) -> tuple[Layout, list[int]]:
    """The layout less some features, and the places of the others."""
    if not names:
        return layout, []
    if layout.features:
        return layout.without(names)
    known = _names(layout, layout.shape[0])
    places = [place for place, name in enumerate(known) if name not in names]
    return replace(layout, shape=[len(places)], left_out=sorted(map(known.index, names))), places


def _group_names(guards: Guards, table: TrialData, layout: Layout) -> pd.Series:
    """A column's own values where they are the groups, and else numbers from 1."""
    codes = pd.Series(guards.groups)
    kinds = {finding.kind: finding for finding in guards.findings}
    if guards.names is None:
        word = "period" if guards.times is not None else "block" if "order" in kinds else "copies"
        return f"{word} " + (codes + 1).astype("str")
    column = kinds["group"].column
    names = (
        layout.spelt(column, table.column(column)) if column in layout.categories else guards.names
    )
    if pd.api.types.is_numeric_dtype(names):
        names = names.map("{:.15g}".format, na_action="ignore")
    return names.astype("str")


def _pitfall(finding: Finding, guards: Guards, clues: Clues) -> Pitfall:
    trusting = float(finding.outcome.trusting.mean())
    careful = float(finding.outcome.guarded.mean())
    note = _note(finding, guards, clues, f"{trusting:.1%}", f"{careful:.1%}")
    return Pitfall(finding.kind, finding.column, ACTIONS[finding.kind], trusting, careful, note)


def _note(finding: Finding, guards: Guards, clues: Clues, trusting: str, careful: str) -> str:
    """What was found, both figures, and the flag that overrules it."""
    column = f"“{finding.column}”"
    count = 0 if guards.groups is None else len(np.unique(guards.groups))
    trial = f"A quick trial is right on {trusting}"
    otherwise = "If new cases are drawn like these rows, give `--independent`."
    match finding.kind:
        case "leak":
            return (
                f"{column} {LEAKS[finding.how]}, so it is left out. {trial} with it, and {careful} "
                "without. If it is known when a case is decided, name it with `--keep`."
            )
        case "strong":
            return (
                f"Is {column} known when a case is decided? {trial} with it, and {careful} "
                "without. If it is not, name it with `--ignore`; if it is, with `--keep`."
            )
        case "group":
            source = f"a part of {column}" if finding.how == "stem" else column
            return (
                f"The rows come in {counted(count, 'group')} by {source}, so all figures are for "
                f"new groups. {trial} of shuffled rows, and {careful} of new groups. If new cases "
                "come from the same groups, give `--independent`; for other groups, `--group`."
            )
        case "order":
            return (
                f"Neighbouring rows are alike, so {count:,} blocks of them are the groups. {trial} "
                f"of shuffled rows, and {careful} of new blocks. If a column says what they share, "
                f"name it with `--group` or `--time`. {otherwise}"
            )
        case "copies":
            return (
                f"Some rows are copies or near copies of others, and stay with them. {trial} of "
                f"shuffled rows, and {careful} of rows without a copy in training. {otherwise}"
            )
        case "time":
            words = (
                f"{column} is the time, so it is no feature, and the figures are for later rows. "
                f"{trial} of shuffled rows, and {careful} of another period."
            )
            return words if clues.time else f"{words} {otherwise}"
