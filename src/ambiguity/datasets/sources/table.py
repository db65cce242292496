"""A table with a row per sample. Numbers stay as they are, and a category becomes an index."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ambiguity.checks import InputError, listing
from ambiguity.datasets import audit
from ambiguity.datasets.cells import folded
from ambiguity.datasets.dataset import Layout, Source, metadata_name
from ambiguity.datasets.sheets import SUFFIXES, column, read_sheet

Settings = Mapping[str, Any]


def files(settings: Settings, location: Path) -> list[Path]:
    if not location.is_file() or location.suffix.lower() not in SUFFIXES:
        raise InputError(f"{location.name} must be a file that ends in one of {listing(SUFFIXES)}.")
    return [location]


def read(settings: Settings, location: Path) -> Source:
    keys = {key: settings[key] for key in ("id", "label", "group") if settings[key]}
    if isinstance(split := settings["split"], str):
        if split == "id" or split in keys:
            raise InputError(f"{location.name}: the split column cannot be called {split!r}.")
        keys[split] = split
    frame = read_sheet(location, text=[*keys.values(), *settings["ignore"]])
    keys = {key: column(frame, name, location) for key, name in keys.items()}
    metadata = [column(frame, name, location) for name in settings["metadata"]]
    ignored = [column(frame, name, location) for name in settings["ignore"]]
    if list(keys.values()).count(keys["label"]) > 1:
        raise InputError(f"{location.name}: {keys['label']!r} cannot be more than the label.")

    rows = pd.DataFrame({key: frame[name] for key, name in keys.items()})
    rows["id"] = _ids(frame, keys.get("id"), location)
    for name in metadata:
        rows[metadata_name(name, keys)] = frame[name]
    if reason := audit.why_no_classes(rows["label"]):
        raise InputError(f"{location.name}: the label {keys['label']!r} {reason}")

    declared = {*keys.values(), *metadata, *ignored}
    features, notes = audit.choose_features(frame, [name for name in frame if name not in declared])
    if not features:
        raise InputError(" ".join([f"{location.name}: no column is left as a feature.", *notes]))
    texts = [name for name in features if not is_numeric_dtype(frame[name])]
    inputs, layout = _inputs(frame[features], texts, location)
    named = [keys[key] for key in ("label", "group") if key in keys]
    notes += audit.spelling_notes(frame[[*named, *texts]])
    notes += audit.row_notes(rows, inputs, features)
    return Source(rows, inputs, layout, notes)


def read_new(settings: Settings, layout: Layout, path: Path) -> Source:
    """Only the model's features and the ids are read, so other columns may hold anything."""
    features, ids = layout.features or [], [settings["id"]] if settings["id"] else []
    frame = read_sheet(path, text=[*ids, *layout.categories], only=[*ids, *features])
    present = {folded(name) for name in frame}
    if missing := [repr(name) for name in features if folded(name) not in present]:
        raise InputError(f"{path.name} lacks columns that the model needs: {listing(missing)}.")
    id_column = column(frame, ids[0], path) if ids and folded(ids[0]) in present else None
    rows = pd.DataFrame({"id": _ids(frame, id_column, path)})

    columns, notes = {name: frame[column(frame, name, path)] for name in features}, []
    for name, values in columns.items():
        if name in layout.categories:
            columns[name] = values = _respelt(values, layout.categories[name])
            if (new := values.notna() & ~values.isin(layout.categories[name])).any():
                notes.append(
                    f"In {new.sum():,} rows, {name!r} has a value that training did not see: "
                    f"{listing(values[new].unique())}."
                )
        elif not is_numeric_dtype(values):
            words = values[pd.to_numeric(values, errors="coerce").isna()].dropna()
            found = repr(words.iloc[0]) if len(words) else "text"
            raise InputError(f"{path.name}: column {name!r} must hold numbers, got {found}.")
    return Source(rows, *_inputs(pd.DataFrame(columns), list(layout.categories), path), notes)


def _ids(frame: pd.DataFrame, name: str | None, path: Path) -> pd.Series:
    if name is None:
        return pd.Series(frame.index + 1).astype("str")
    if (empty := frame[name].isna()).any():
        raise InputError(f"{path.name}: the id {name!r} is empty in data row {empty.argmax() + 1}.")
    return frame[name]


def _inputs(frame: pd.DataFrame, texts: list[str], path: Path) -> tuple[np.ndarray, Layout]:
    """(N, features) in float64, with NaN for what is missing."""
    inputs, categories = np.empty(frame.shape), {}
    for place, (name, values) in enumerate(frame.items()):
        if name in texts:
            codes, levels = pd.factorize(values, sort=True)
            values, categories[name] = np.where(codes < 0, np.nan, codes), levels.tolist()
        elif (infinite := np.isinf(values)).any():
            raise InputError(
                f"{path.name}: column {name!r} is infinite in data row {infinite.argmax() + 1}. "
                "Correct or empty such cells."
            )
        inputs[:, place] = values
    return inputs, Layout([frame.shape[1]], "float64", list(frame), categories)


def _respelt(values: pd.Series, known: list[str]) -> pd.Series:
    """Excel's TRUE is pandas' True: a new value that differs only in case is the known one."""
    by_case = {folded(level): level for level in known}
    new = set(values.dropna().unique()) - set(known)
    return values.replace(
        {value: by_case[folded(value)] for value in new if folded(value) in by_case}
    )
