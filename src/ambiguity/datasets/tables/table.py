"""A table with a row per sample. Numbers stay as they are, and a category becomes an index."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ambiguity.checks import InputError, counted, listing
from ambiguity.datasets import given, ratings
from ambiguity.datasets.dataset import Given, Layout, Ratings, Source, metadata_name
from ambiguity.datasets.kinds import NewData, Reader
from ambiguity.datasets.labels import type_of_spelling
from ambiguity.datasets.signals import with_signal
from ambiguity.datasets.tables import audit, patterns
from ambiguity.datasets.tables.cells import folded
from ambiguity.datasets.tables.classes import in_one_order, is_pending, missing_codes
from ambiguity.datasets.tables.dates import Dates, find_dates, look_like_dates, probes
from ambiguity.datasets.tables.features import (
    as_features,
    as_new_features,
    as_plain_inputs,
    columns_of,
)
from ambiguity.datasets.tables.numerals import SIGNS, UnclearNumbersError
from ambiguity.datasets.tables.reshaping import vector_lengths, with_one_label, with_vectors_spread
from ambiguity.datasets.tables.roles import (
    ColumnRoles,
    Settings,
    column_called_id,
    columns_matching,
    find_roles,
)
from ambiguity.datasets.tables.sheets import (
    FRAME,
    SUFFIXES,
    Sheet,
    carried_columns,
    column,
    is_table,
    known_columns,
    naming,
    open_sheet,
    sheet_of,
    text_columns,
)
from ambiguity.datasets.tables.spellings import (
    in_one_spelling,
    means_missing,
    placeholders_among,
    tidied,
)
from ambiguity.datasets.tables.strays import Faults, new_numbers

DATA_ROW = "data_row"


def files(settings: Settings, location: Path) -> list[Path]:
    if not location.is_file() or not is_table(location):
        raise InputError(f"{location.name} must be a file that ends in one of {listing(SUFFIXES)}.")
    return [location]


def read(settings: Settings, location: Path) -> Source:
    with naming(location):
        sheet = open_sheet(location, expected=[*settings.keys.values(), *settings.ignore])
        lengths = vector_lengths(sheet, settings.ignore)
        sheet = with_one_label(with_vectors_spread(sheet, lengths), settings.label)
        roles = find_roles(settings, sheet)
        frame, dates = _frame(sheet, roles)
        rows, notes = _rows(frame, roles, sheet)
        ignored = _ignored(sheet, roles)
        stated_type = sheet.cells.types.get(roles.keys.get("label", ""))
        del sheet  # its text takes more memory than all that follows

        rated = _ratings(frame, roles, rows)
        if rated and "label" not in rows:
            rows["label"], tie_notes = ratings.majority(rated, rows["id"], settings.seed)
            notes += tie_notes
        if reason := audit.why_no_classes(rows["label"]):
            raise InputError(f"the label {roles.keys.get('label', 'majority')!r} {reason}")
        classes = rows["label"].dropna().unique().tolist()
        notes += audit.class_notes(classes)

        models = {
            pattern: patterns.read_given(frame, own, classes, are_logits=bool(settings.logits))
            for pattern, own in roles.scored.items()
        }
        notes += [
            note for each in models.values() for note in given.label_notes(each, rows["label"])
        ]
        model = given.with_rivals(models)
        if roles.answering:
            model, remarks = patterns.read_answers(frame, roles.answering, classes)
            notes += remarks

        source = _with_features(rows, frame, dates, roles, ignored, are_needed=not (model or rated))
        source = with_signal(source, settings.signal)
    source.layout.vector_lengths = lengths
    return replace(
        source,
        notes=notes + source.notes + audit.group_notes(rows),
        given=model,
        ratings=rated,
        label_type=stated_type or type_of_spelling(classes),
    )


def read_features(settings: Settings, data: pd.DataFrame | Sheet, *, are_needed: bool) -> Source:
    """A table's ids and features as `read` finds them, for labels that come apart from it."""
    sheet = data if isinstance(data, Sheet) else sheet_of(data)
    lengths = vector_lengths(sheet, settings.ignore)
    sheet = with_vectors_spread(sheet, lengths)
    roles = find_roles(settings, sheet)
    frame, dates = _frame(sheet, roles)
    rows, notes = _rows(frame, roles, sheet)
    source = _with_features(
        rows, frame, dates, roles, _ignored(sheet, roles), are_needed=are_needed
    )
    source = with_signal(source, settings.signal)
    source.layout.vector_lengths = lengths
    return replace(source, notes=notes + source.notes)


def _with_features(
    rows: pd.DataFrame,
    frame: pd.DataFrame,
    dates: dict[str, Dates],
    roles: ColumnRoles,
    ignored: pd.DataFrame,
    *,
    are_needed: bool,
) -> Source:
    choice = _features(frame, dates, roles, are_needed=are_needed)
    found = as_features(
        frame[choice.features], choice.texts, {name: dates[name] for name in choice.dates}
    )
    # Groups and the time are also sought in dates and texts as they are spelt.
    plain = set(choice.features).difference(choice.texts, choice.dates)
    spelt = [name for name in roles.others if name not in plain]
    return Source(
        rows,
        found.inputs,
        found.layout,
        _unit_notes(found.layout) + choice.notes,
        facts={"unread": choice.unread},
        texts=found.texts,
        id_column=roles.keys.get("id"),
        unused=pd.concat([frame[spelt], ignored], axis=1),
    )


def read_new(settings: Settings, layout: Layout, data: NewData) -> Source:
    """Only the columns that training named are read, so the others may hold anything."""
    names = columns_of(layout)
    if isinstance(data, np.ndarray):
        if data.shape[1:] != (len(names),):
            raise InputError(f"an array needs the columns {listing(names)}, got {data.shape}.")
        data = pd.DataFrame(data, columns=names)
    needs_more = settings.id_column or settings.carried or layout.given_classes
    if isinstance(data, pd.DataFrame) and data.shape[1] == len(names) and not needs_more:
        inputs = as_plain_inputs(data, layout)
        if inputs is not None and inputs.size:
            return Source(
                pd.DataFrame({"id": np.arange(1, len(data) + 1).astype(str)}), inputs, layout
            )
    path = data if isinstance(data, Path) else FRAME
    with naming(path):
        sheet = sheet_of(data, expected=[*names, settings.id] if settings.id else names)
        faults = Faults(len(sheet))
        sheet = with_vectors_spread(sheet, layout.vector_lengths, faults)
        sheet = with_one_label(sheet, settings.label, is_new=True)
        present = {folded(name) for name in sheet.names}
        if missing := [repr(name) for name in names if folded(name) not in present]:
            raise InputError(f"the table lacks columns that the model needs: {listing(missing)}.")
        ids = pd.Series(sheet.cells.row_numbers).astype("str")
        if settings.id and folded(settings.id) in present:
            ids = sheet.text(column(sheet.names, settings.id, path))
            faults.add(ids.isna().to_numpy(), f"the id {ids.name} is missing")
        elif called_id := column_called_id(sheet):
            ids = sheet.text(called_id)
        found, notes = as_new_features(sheet, layout, faults)
        if settings.id_column and ids.name is None:
            notes.append(f"There is no column {settings.id_column!r}, so `id` counts the rows.")
        model = _new_given(settings, layout, sheet, faults)
        return Source(
            pd.DataFrame({"id": ids}),
            found.inputs,
            found.layout,
            sheet.cells.notes + notes,
            given=model,
            texts=found.texts,
            known=known_columns(sheet, {"label": settings.label, "group": settings.group}),
            carried=carried_columns(sheet, settings.carried),
            unfamiliar=faults.reasons,
            id_column=None if ids.name is None else str(ids.name),
            unused=_new_unused(sheet, settings, layout) if settings.reads_unused else None,
        )


def _frame(sheet: Sheet, roles: ColumnRoles) -> tuple[pd.DataFrame, dict[str, Dates]]:
    """The columns that are read, and those among them that are dates. These stay text."""
    declared = {*roles.categorical, *roles.texts}
    dates = {
        name: found
        for name in (*roles.others, roles.time)
        if name
        and (name == roles.time or name not in declared)
        and look_like_dates(probes(sheet.cells.columns[name]))
        and (found := find_dates(sheet.text(name)))
    }
    text = [*roles.keys.values(), *roles.categorical, *roles.texts, *roles.raters.values()]
    text += [*roles.answering[:1], *dates]
    needed = {*text, *roles.metadata}
    wanted = [name for name in sheet.names if name in needed or name not in roles.ignored]
    try:
        frame = sheet.frame(text=text, only=wanted, measured=[*roles.others, *roles.answering[1:]])
    except UnclearNumbersError as error:
        raise InputError(
            f"{error} If its values are categories, say so with `categorical: [{error.column}]` "
            "in the config, or with --categorical. To leave it out, use --ignore."
        ) from None
    return frame, dates


def _ignored(sheet: Sheet, roles: ColumnRoles) -> pd.DataFrame:
    with_a_role = {*roles.keys.values(), *roles.metadata}
    return text_columns(sheet, [name for name in roles.ignored if name not in with_a_role])


def _new_unused(sheet: Sheet, settings: Settings, layout: Layout) -> pd.DataFrame:
    """As in training: all columns but the plain features, the label, and those of a model."""
    taken = [name for name in layout.names if name not in layout.derived]
    taken += filter(None, [settings.label, settings.group, settings.answer, settings.confidence])
    for pattern in settings.patterns:
        taken += patterns.matching(pattern, sheet.names).values()
    folded_names = set(map(folded, taken))
    return text_columns(sheet, [name for name in sheet.names if folded(name) not in folded_names])


def _rows(frame: pd.DataFrame, roles: ColumnRoles, sheet: Sheet) -> tuple[pd.DataFrame, list[str]]:
    rows = frame[list(roles.keys.values())].set_axis(list(roles.keys), axis="columns")
    notes = list(sheet.cells.notes)
    for key in rows.filter(["label", "group"]):
        rows[key], respellings = _spelt(rows[key], roles.keys[key], roles)
        notes += respellings
    if "label" in rows and roles.keys["label"] not in roles.categorical:
        changes = in_one_order(rows["label"])
        rows["label"] = rows["label"].replace(changes)
        if read := [f"{old!r} as {new!r}" for old, new in changes.items()]:
            notes.append(
                f"In {roles.keys['label']!r}, we read {listing(read)}. If they differ, list it "
                "under `categorical`."
            )
    if "group" in rows:
        audit.check_groups(rows["group"], roles.keys["group"])
    if "label" in rows and (gaps := _no_labels(rows["label"], frame, roles, sheet)):
        rows["label"] = rows["label"].mask(rows["label"].isin(gaps))
        notes.append(
            f"In {roles.keys['label']!r}, we read {listing(map(repr, gaps))} as no label. If it "
            "is a class, list that column under `categorical`."
        )
    for name in roles.metadata:
        rows[metadata_name(name, roles.keys)] = frame[name]
    if "id" in rows:
        rows["id"] = _whole_ids(frame[roles.keys["id"]], sheet)
        if twice := sorted(set(rows["id"][rows["id"].duplicated()])):
            raise InputError(
                f"these ids are not unique: {listing(twice)}. Correct them or, if rows of one "
                "person share an id, name that column with --group."
            )
        return rows, notes
    if called_id := column_called_id(sheet):
        notes.append(
            f"{called_id!r} does not tell the rows apart, so the results' `id` counts them."
        )
    # Ids decide the splits, which an empty row must not change.
    rows["id"] = pd.Series(np.arange(len(sheet)) + 1).astype("str")
    if sheet.cells.row_numbers[-1] != len(sheet):
        name = metadata_name(DATA_ROW, rows)
        rows[name] = sheet.cells.row_numbers
        notes.append(f"Ids count only the rows with data. `{name}` is a row's place in the file.")
    return rows, notes


def _spelt(values: pd.Series, name: str, roles: ColumnRoles) -> tuple[pd.Series, list[str]]:
    if name in roles.categorical:
        return tidied(values), []
    values, notes = in_one_spelling(values, name)
    return values, [f"{note} If they differ, list it under `categorical`." for note in notes]


def _no_labels(
    labels: pd.Series, frame: pd.DataFrame, roles: ColumnRoles, sheet: Sheet
) -> list[str]:
    """The values such as "NA", "pending" and -99 that are no class."""

    def is_a_missing_number(word: str) -> bool:
        with_gaps = [name for name in frame.select_dtypes("number") if frame[name].hasnans]
        return any(sheet.text(name).eq(word).any() for name in with_gaps)

    if roles.keys["label"] in roles.categorical:
        return []
    with_a_column = list(chain(*roles.scored.values(), roles.votes))
    codes = [name for name in missing_codes(labels.dropna().unique()) if name not in with_a_column]
    if any(map(means_missing, with_a_column)):
        return codes
    pending = set(filter(is_pending, labels.dropna().unique())).difference(with_a_column)
    return codes + placeholders_among(labels.mask(labels.isin(codes)), is_a_missing_number, pending)


def _whole_ids(ids: pd.Series, sheet: Sheet) -> pd.Series:
    if (empty := ids.isna()).any():
        row = sheet.cells.row_numbers[empty.argmax()]
        raise InputError(f"the id {ids.name!r} is empty in data row {row}.")
    return ids


def _ratings(frame: pd.DataFrame, roles: ColumnRoles, rows: pd.DataFrame) -> Ratings | None:
    classes = rows["label"].dropna().unique().tolist() if "label" in rows else []
    if roles.raters:
        return patterns.read_raters(frame, roles.raters, classes)
    if roles.votes:
        return patterns.read_votes(frame, roles.votes, classes)
    return None


def _features(
    frame: pd.DataFrame, found: dict[str, Dates], roles: ColumnRoles, *, are_needed: bool
) -> audit.Choice:
    """What each column can be to a model. Categories and texts get one spelling, within `frame`."""
    types = frame.dtypes.to_dict()
    words = [name for name in roles.others if not is_numeric_dtype(types[name])]
    free = [name for name in words if name not in (*roles.categorical, *roles.texts)]
    dates = [name for name in found if found[name].has_one_reading]
    unclear = [name for name in free if name in found and name not in dates]
    for name in words:
        if name not in found:
            frame[name] = tidied(frame[name])
    texts = roles.texts + [
        name for name in free if name not in found and audit.is_text(frame[name])
    ]
    respellings = {name: _undated_notes(frame[name], found[name]) for name in dates}
    for name in words:
        if name not in (*texts, *dates):
            frame[name], respellings[name] = _spelt(frame[name], name, roles)
    usable = {*roles.others, *dates}
    names = [name for name in frame if name in usable]
    declared = [*roles.categorical, *roles.kept]
    choice = audit.choose_features(
        frame[names], declared, texts=texts, dates=dates, unclear=unclear
    )
    choice.notes += [note for name in choice.features for note in respellings.get(name, [])]
    others = [name for name in choice.features if name not in dates]
    if are_needed and not choice.features:
        raise InputError(" ".join(["no column is left as a feature.", *choice.notes]))
    if not are_needed and all(frame[name].nunique(dropna=False) == 1 for name in others):
        if others:
            choice.notes.append(f"Left out as constant: {listing(map(repr, others))}.")
        choice.features = []
    return choice


def _undated_notes(values: pd.Series, dates: Dates) -> list[str]:
    undated = values[dates.is_stray | dates.is_unclear]
    if undated.empty:
        return []
    return [
        f"In {counted(len(undated), 'row')}, {values.name!r} is no clear date and counts as "
        f"missing: {listing(map(repr, undated.unique()[:3]))}."
    ]


def _unit_notes(layout: Layout) -> list[str]:
    measured = [f"{name!r} in {unit}" for name, unit in layout.units.items() if unit not in SIGNS]
    return [f"Read as numbers: {listing(measured)}."] if measured else []


def _new_given(settings: Settings, layout: Layout, sheet: Sheet, faults: Faults) -> Given | None:
    """None for a file without such columns, which a model of the features can do without."""
    if settings.answer and settings.confidence and layout.given_classes:
        names = [
            column(sheet.names, each, sheet.path) for each in (settings.answer, settings.confidence)
        ]
        frame = new_numbers(sheet, names[1:], faults, units={names[1]: "%"})
        frame[names[0]] = sheet.text(names[0])
        return patterns.read_answers(frame, names, layout.given_classes, is_new=True)[0]
    if not layout.given_classes:
        return None
    named = [*settings.keys.values(), *settings.ignore, *settings.metadata]
    declared = set(map(folded, named))
    free = [name for name in sheet.names if folded(name) not in declared]
    models = {}
    for pattern in settings.patterns:
        if layout.has_features and not patterns.matching(pattern, free):
            return None
        matches = columns_matching(pattern, free)
        frame = _new_scores(sheet, list(matches.values()), faults, are_logits=bool(settings.logits))
        models[pattern] = patterns.read_given(
            frame, matches, layout.given_classes, are_logits=bool(settings.logits)
        )
        given.check_no_further_classes(models[pattern], layout.given_classes)
    return given.with_rivals(models)


def _new_scores(
    sheet: Sheet, names: list[str], faults: Faults, *, are_logits: bool
) -> pd.DataFrame:
    """A model's columns. If a few rows have none that can be used, all classes are alike there.

    Where most rows are so, the fault is one of the columns, and `read_given` names it.
    """
    frame = new_numbers(sheet, names, faults, must_be_finite=False)
    is_unusable = given.are_unusable(frame.to_numpy(), are_logits=are_logits)
    if 0 < 2 * is_unusable.sum() <= len(frame):
        faults.add(
            is_unusable,
            f"there is no usable {'logit' if are_logits else 'probability'} in {listing(names)}",
        )
        frame.loc[is_unusable] = 1 / max(2, len(names))
    return frame


READER = Reader(Settings, read, files=files, read_new=read_new, takes=(pd.DataFrame, np.ndarray))
