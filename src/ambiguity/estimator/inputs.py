"""The arguments of scikit-learn's `fit`, as the data set that `analyze` would make of them."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from ambiguity.checks import InputError, listing
from ambiguity.core.rows import named_rows
from ambiguity.datasets import npz
from ambiguity.datasets.dataset import Dataset, Layout, Source
from ambiguity.datasets.findings import with_model_figures
from ambiguity.datasets.found import Found
from ambiguity.datasets.labels import type_of_dtype
from ambiguity.datasets.prepare import prepare_in_memory
from ambiguity.datasets.specs import SearchSpec, SettleSpec
from ambiguity.datasets.tables import table
from ambiguity.datasets.tables.roles import Settings

NAME = "the data"  # of the data set, in messages
CALLER = 3  # the stack level of a warning that points at the call of `fit`


Prepared = tuple[Dataset, pd.DataFrame, list[str]]  # with its pitfalls, and other notes


def for_the_stack(X: Any, y: np.ndarray, groups: Any, seed: int) -> Prepared:
    """The data set, guarded against its pitfalls."""
    data, pitfalls = _prepared(X, y, groups, seed, is_for_stack=True)
    return data, pitfalls, _notes_on_columns(data)


def for_an_estimator(X: Any, y: np.ndarray, groups: Any, seed: int) -> Prepared:
    """The same for the user's own classifier, from which no column can be taken."""
    data, pitfalls = _prepared(X, y, groups, seed, is_for_stack=False)
    notes = []
    if leaks := pitfalls["column"][pitfalls["kind"] == "leak"].tolist():
        notes.append(
            f"The label seems to leak into {listing(f'“{name}”' for name in leaks)}. Drop any such "
            "column that is unknown when a case is decided, or every figure is too high."
        )
        warnings.warn(notes[0], stacklevel=CALLER)
        data, pitfalls = _prepared(X, y, groups, seed, is_for_stack=False, kept=leaks)
    of_checks = [f"For the checks on new rows only: {note}" for note in _notes_on_columns(data)]
    return data, pitfalls, notes + of_checks


def for_a_frozen_estimator(X: Any, y: np.ndarray, groups: Any, seed: int) -> Prepared:
    """The same for a classifier that learns nothing here, and so can fall into no pitfall."""
    source, settings = _source(X, y, groups, is_for_stack=False)
    data, pitfalls = prepare_in_memory(source, settings, SettleSpec(None, seed, search=None))
    of_checks = [f"For the checks on new rows only: {note}" for note in _notes_on_columns(data)]
    return data, pitfalls, of_checks


def notes_on(pitfalls: pd.DataFrame, data: Dataset, summary: dict[str, Any]) -> list[str]:
    """Their notes, with the fitted model's figures. It warns of those that were acted on."""
    accuracies = summary["accuracy"], summary["new_site_accuracy"]
    pitfalls = with_model_figures(pitfalls, Found.of(data.settings), *accuracies)
    for note in pitfalls["note"][pitfalls["action"] != "kept"]:
        warnings.warn(f"{note} Those flags are of `analyze`.", stacklevel=CALLER)
    return pitfalls["note"].tolist()


def by_name(X: Any, columns: list[str]) -> Any:
    """Rows that name their values, as a frame of these `columns`. Other rows stay as they are."""
    if isinstance(X, pd.DataFrame) and X.columns.tolist() == columns:
        return X
    is_a_column = isinstance(X, pd.Series) and not X.index.isin(columns).any()
    frame = None if is_a_column else named_rows(X)
    if frame is None:
        return X
    if missing := [repr(name) for name in columns if name not in frame]:
        raise InputError(f"the new rows lack columns that the model needs: {listing(missing)}.")
    return frame[columns]


def as_trained(X: Any, settings: dict[str, Any]) -> pd.DataFrame | np.ndarray:
    """New rows as a frame or as an array, whichever the data set with these `settings` was."""
    if "columns" not in settings:
        return np.asarray(X, float) if not isinstance(X, np.ndarray) or X.dtype == object else X
    if isinstance(X, pd.DataFrame):
        return X.reset_index(drop=True)
    return pd.DataFrame(X, columns=settings["columns"]).infer_objects()


def without_features(count: int) -> Source:
    rows = pd.DataFrame({"id": np.arange(count).astype(str)})
    return Source(rows, np.empty((count, 0)), Layout.without_features())


def names_of(values: np.ndarray) -> list[str]:
    """Labels or groups as text, spelt as the reader of a data frame spells them."""
    column = pd.Series(values).infer_objects()
    if column.dtype == object:
        column = column.map(str, na_action="ignore")
    return pa.array(column).cast(pa.string()).to_pylist()


def _prepared(
    X: Any, y: np.ndarray, groups: Any, seed: int, *, is_for_stack: bool, kept: Sequence[str] = ()
) -> tuple[Dataset, pd.DataFrame]:
    source, settings = _source(X, y, groups, is_for_stack=is_for_stack)
    search = SearchSpec(time=None, independent=False, keep=list(kept))
    settling = SettleSpec(None, seed, search if source.layout.has_features else None)
    return prepare_in_memory(source, settings, settling)


def _source(
    X: Any, y: np.ndarray, groups: Any, *, is_for_stack: bool
) -> tuple[Source, dict[str, Any]]:
    """The rows, with as much of `X` as a table or an array can hold, and their settings."""
    settings: dict[str, Any] = {"name": NAME, "kind": "arrays", "label": None}
    values = X if is_for_stack else _as_table(X)
    if values is None:
        source = without_features(len(y))
    elif isinstance(values, np.ndarray):
        source = npz.from_features(values)
    else:
        source = _read_frame(values.reset_index(drop=True), groups, is_for_stack=is_for_stack)
        settings |= {"kind": "table", "columns": list(map(str, values.columns))}

    source.rows["label"] = names_of(y)
    source.label_type = type_of_dtype(pd.Series(y).infer_objects().dtype)
    if groups is not None:
        source.rows["group"] = names_of(np.asarray(groups).reshape(len(y)))
        if source.rows["group"].nunique(dropna=False) == 1:
            raise InputError(
                "all rows are of one group, so none can be held out. Give more groups."
            )
    return source, settings


def _read_frame(frame: pd.DataFrame, groups: Any, *, is_for_stack: bool) -> Source:
    is_a_column = isinstance(groups, pd.Series) and groups.name in frame.columns
    reading = Settings(ignore=[str(groups.name)] if is_a_column else [])
    try:
        return table.read_features(reading, frame, are_needed=is_for_stack)
    except InputError:
        if is_for_stack:
            raise
    # The user's estimator has its own way to read "12" beside "n.d.". The checks take categories.
    words = [str(name) for name, dtype in frame.dtypes.items() if dtype.kind == "O"]
    return table.read_features(replace(reading, categorical=words), frame, are_needed=False)


def _as_table(X: Any) -> pd.DataFrame | np.ndarray | None:
    """An array if `X` is rows of numbers, a frame if it has other columns too, and else None."""
    if isinstance(X, pd.DataFrame):
        return X
    if sparse.issparse(X):
        return None
    values = np.asarray(X, None if hasattr(X, "dtype") else object)
    if values.ndim != 2 or not values.size:
        return None
    if values.dtype.kind in "biuf":
        return values
    frame = pd.DataFrame(values).infer_objects()
    return frame.to_numpy(float) if all(each.kind in "biuf" for each in frame.dtypes) else frame


def _notes_on_columns(data: Dataset) -> list[str]:
    named_by = data.settings["id_column"]
    return data.notes + ([f"“{named_by}” names the rows, and is no feature."] if named_by else [])
