"""A user's data frame as a table's file, so that it is read as any other table is."""

from collections import Counter

import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from ambiguity.checks import InputError, listing


def parquet_bytes(frame: pd.DataFrame) -> bytes:
    """An index with a name is a column. Categories stay so, even where they are numbers."""
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    names = [str(name) for name in frame.columns]
    if repeated := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"more than one column is called {listing(repeated)}. Rename them.")
    columns = {name: _typed(values) for name, (_, values) in zip(names, frame.items(), strict=True)}
    table = pd.DataFrame(columns)
    try:
        return table.to_parquet(index=False)
    except pa.ArrowException as error:
        raise InputError(f"the data frame must hold numbers and text: {error}") from None


def _typed(values: pd.Series) -> pd.Series:
    values = values.reset_index(drop=True).infer_objects()
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.rename_categories(_category_name)
    if values.dtype == object and infer_dtype(values, skipna=True).startswith("mixed"):
        return values.astype("str")
    return values


def _category_name(value: object) -> str:
    """A column of whole numbers becomes one of floats when it has a gap, and 1.0 is still 1."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
