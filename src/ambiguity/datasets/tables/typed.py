"""Files that state the types of their columns, and data frames, as Arrow tables."""

import json
import struct
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype
from pyarrow import feather, parquet

from ambiguity.checks import InputError
from ambiguity.datasets.labels import type_of_dtype
from ambiguity.datasets.tables.cells import refuse_repeated_names
from ambiguity.datasets.tables.text import read_text

JSON_LINES = (".jsonl", ".ndjson")
SUFFIXES = (".parquet", ".arrow", ".feather", *JSON_LINES, ".dta")
CATEGORIES = b"categories"  # the key of a column's metadata that names their type


def read_table(path: Path, suffix: str) -> pa.Table:
    if suffix in JSON_LINES:
        return as_arrow(_json_lines(path))
    if suffix == ".dta":
        return as_arrow(_stata(path))
    try:
        with pa.OSFile(str(path)) as file:  # Arrow would take the name s3:x.parquet for an address
            is_parquet = suffix == ".parquet"
            return parquet.ParquetFile(file).read() if is_parquet else feather.read_table(file)
    except pa.ArrowException as error:
        raise InputError(str(error)) from None


def _json_lines(path: Path) -> pd.DataFrame:
    """A row for each object. The key `b` of an inner object `a` is the column `a.b`."""
    rows = []
    for number, line in enumerate(read_text(path).replace("\r", "\n").split("\n"), 1):
        try:
            rows += [{**json.loads(line, parse_int=_exact)}] if line.strip() else []
        except (json.JSONDecodeError, TypeError):
            raise InputError(f"line {number} is no JSON object: {line[:40]!r}.") from None
    return pd.json_normalize(rows)


def _exact(digits: str) -> int | str:
    """A long number stays text, since a gap in its column would make a rounded float of it."""
    return int(digits) if len(digits) <= sys.float_info.dig else digits


def _stata(path: Path) -> pd.DataFrame:
    """Value labels stand for their numbers in the columns in which most values have one."""
    try:
        with warnings.catch_warnings(action="ignore", category=UnicodeWarning):  # of Latin-1
            numbers = pd.read_stata(path, convert_categoricals=False)
            labelled = pd.read_stata(path)
    except (ValueError, struct.error) as error:
        raise InputError(f"not a Stata file, or one that cannot be read: {error}") from None
    for name, values in labelled.select_dtypes("category").items():
        if np.mean([isinstance(each, str) for each in values.cat.categories]) > 0.5:
            numbers[name] = values
    return numbers


def as_arrow(frame: pd.DataFrame) -> pa.Table:
    """An index with a name is a column. Categories stay so, even where they are numbers."""
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    names = [str(name) for name in frame.columns]
    refuse_repeated_names(names)
    try:
        arrays = [_as_array(values) for _, values in frame.items()]
    except pa.ArrowException as error:
        raise InputError(f"the data frame must hold numbers and text: {error}") from None
    fields = [
        pa.field(name, array.type, metadata=_note_on_categories(dtype))
        for name, array, dtype in zip(names, arrays, frame.dtypes, strict=True)
    ]
    return pa.table(arrays, schema=pa.schema(fields))


def _note_on_categories(dtype: object) -> dict[bytes, str] | None:
    if isinstance(dtype, pd.CategoricalDtype):
        return {CATEGORIES: type_of_dtype(dtype.categories.dtype)}
    return None


def _as_array(values: pd.Series) -> pa.Array:
    """Cells of several types become text, unless most are vectors of numbers."""
    if values.dtype.kind in "biuf":
        return pa.array(values)
    values = values.infer_objects()
    if isinstance(values.dtype, pd.CategoricalDtype):
        return pa.array(values.cat.rename_categories(_category_name))
    if values.dtype != object:
        return pa.array(values)
    if not infer_dtype(values, skipna=True).startswith("mixed"):
        with suppress(OverflowError):
            return pa.array(values)
    is_vector = values.map(_is_vector)
    if 2 * is_vector.sum() <= values.count():
        return pa.array(values.astype("str"))
    # Any other cell becomes a vector of one missing value, so that its length gives it away.
    cells = zip(values, is_vector, values.notna(), strict=True)
    vectors = [
        np.asarray(cell if fits else [np.nan], float) if is_filled else None
        for cell, fits, is_filled in cells
    ]
    return pa.array(vectors, pa.large_list(pa.float64()))


def _is_vector(cell: object) -> bool:
    numbers = ("floating", "integer", "mixed-integer-float")
    is_flat = isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim == 1)
    return is_flat and infer_dtype(cell, skipna=True) in numbers


def _category_name(value: object) -> str:
    """A column of whole numbers becomes one of floats when it has a gap, and 1.0 is still 1."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
