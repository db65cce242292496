"""Every table that a user brings, as a data frame: delimited text, Excel, Parquet or Arrow."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import feather, parquet

from ambiguity.checks import InputError, listing, no_such
from ambiguity.datasets.cells import TOP_ROWS, delimited_cells, excel_cells, folded
from ambiguity.datasets.numerals import read_numbers
from ambiguity.datasets.text import PACKED

DELIMITED = (".csv", ".tsv", ".txt")
EXCEL = (".xlsx", ".xlsm")
TYPED = (".parquet", ".arrow", ".feather")
SUFFIXES = DELIMITED + EXCEL + TYPED
UNNAMED = "(unnamed)"  # a first column without a name, as pandas and R write their row names


def is_table(path: Path) -> bool:
    """Whether its name is that of a table, such as `trial.xlsx` or `trial.csv.gz`."""
    return _suffix(path) in SUFFIXES


def table_stem(path: Path) -> str:
    """`trial` for both `trial.xlsx` and `trial.csv.gz`."""
    return _unpacked_name(path).stem


def _suffix(path: Path) -> str:
    return _unpacked_name(path).suffix.lower()


def _unpacked_name(path: Path) -> Path:
    inner = Path(path.stem)
    return inner if path.suffix.lower() in PACKED and inner.suffix.lower() in DELIMITED else path


def read_sheet(
    path: str | Path,
    *,
    text: Iterable[str] = (),
    header: bool = True,
    only: Iterable[str] | None = None,
) -> pd.DataFrame:
    """A table with its numeric columns as numbers, the others as str, and empty cells as null.

    Columns named in `text` stay as they are spelt (`007`, `NA`, `1.0`); the names match as in
    `column`, and absent ones are ignored. Without a `header`, columns are "0", "1" and so on.
    With `only`, columns that it does not name are left out unread.

    A stray word among numbers is refused. A column with more words than that is text, and where
    most of it is numbers, bare or with a unit, `frame.attrs["mixed"]` maps its name to one word.
    """
    path, wanted = Path(path), [text] if isinstance(text, str) else list(text)
    suffix, only = path.suffix.lower(), None if only is None else list(only)
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    try:
        if suffix in TYPED:
            return _typed_frame(path, wanted, only)
        if suffix in EXCEL:
            return _frame(excel_cells(path, only or wanted), wanted, header, only)
        if suffix in DELIMITED:
            return _frame(delimited_cells(path, header), wanted, header, only)
    except (ValueError, OSError, pa.ArrowException) as error:
        raise InputError(f"{path.name}: {error}") from None
    raise InputError(f"{path.name}: a table's name must end in one of {listing(SUFFIXES)}.")


def column(frame: pd.DataFrame, name: str, path: str | Path) -> str:
    """The column called `name`: exactly, or else the only one but for case and outer spaces."""
    found = [name] if name in frame else _among([name], list(frame))
    if not found:
        raise InputError(f"{Path(path).name}: {no_such('column', name, frame.columns)}")
    if len(found) > 1:
        raise InputError(f"{Path(path).name}: {name!r} could be any of {listing(found)}.")
    return found[0]


def _among(wanted: list[str] | None, names: list[str]) -> list[str]:
    """The `names` that any of `wanted` could mean; all, for None."""
    if wanted is None:
        return names
    exact = set(wanted) & set(names)
    alike = {folded(name) for name in wanted if name not in exact}
    return [name for name in names if name in exact or folded(name) in alike]


def _frame(
    cells: list[pa.ChunkedArray], text: list[str], header: bool, only: list[str] | None
) -> pd.DataFrame:
    """Name and type columns of text."""
    cells = [values for values in cells if values.null_count < len(values)]
    if header and len(cells) == 1:  # only its name tells a lone column's header from a title
        top = cells[0][:TOP_ROWS].to_pylist()
        cells = [cells[0][min(map(top.index, _among(only or text, top)), default=0) :]]
    if not cells or len(cells[0]) <= header:
        raise InputError("the table has no rows of data.")
    names = _header(cells) if header else [str(place) for place in range(len(cells))]
    columns = {name: values[int(header) :] for name, values in zip(names, cells, strict=True)}
    _refuse_totals(columns)
    columns, kept = {name: columns[name] for name in _among(only, names)}, set(_among(text, names))
    numbers, mixed = read_numbers({name: columns[name] for name in columns if name not in kept})
    frame = pa.table(columns | numbers).to_pandas()
    frame.attrs["mixed"] = mixed
    return frame


def _header(cells: list[pa.ChunkedArray]) -> list[str]:
    names = [values[0].as_py() for values in cells]
    names[0] = names[0] or UNNAMED
    if None in names:
        place = names.index(None)
        raise InputError(
            f"the column after {names[place - 1]!r} has values, such as "
            f"{cells[place].drop_null()[0].as_py()!r}, but no name. "
            "The header must be one row that names every column."
        )
    _refuse_repeats(names)
    return names


def _refuse_repeats(names: list[str]) -> None:
    if repeated := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"more than one column is called {listing(repeated)}. Rename them.")


def _refuse_totals(columns: dict[str, pa.ChunkedArray]) -> None:
    first = next(iter(columns.values()))
    word = first[-1].as_py() or ""
    if folded(word).rstrip(":") in ("total", "totals", "grand total", "sum") and (
        pc.index(first, word).as_py() == len(first) - 1  # else it is one of the column's values
    ):
        raise InputError(f"the last row starts with {word!r}, so it is no sample. Delete it.")


def _typed_frame(path: Path, text: list[str], only: list[str] | None) -> pd.DataFrame:
    """Parquet and Arrow state their columns' types, so nothing is inferred."""
    with pa.OSFile(str(path)) as file:  # Arrow would take a name like s3:x.parquet for an address
        is_parquet = path.suffix.lower() == ".parquet"
        table = parquet.ParquetFile(file).read() if is_parquet else feather.read_table(file)
    if not table.num_rows:
        raise InputError("the table has no rows of data.")
    names = [UNNAMED if name == "__index_level_0__" else name for name in table.column_names]
    _refuse_repeats(names)
    table, kept = table.rename_columns(names), set(_among(text, names))
    columns = {name: _plain(name, table[name], kept) for name in _among(only, names)}
    frame = pa.table(columns).to_pandas()
    frame.attrs["mixed"] = {}
    return frame


def _plain(name: str, values: pa.ChunkedArray, text: set[str]) -> pa.ChunkedArray:
    """A column of any Arrow type as numbers or as text."""
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    if name not in text:
        if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            return values
        if pa.types.is_decimal(values.type) or pa.types.is_null(values.type):
            return values.cast(pa.float64())
    try:
        words = values.cast(pa.string())
    except pa.ArrowException:
        raise InputError(f"column {name!r} must hold numbers or text, got {values.type}.") from None
    return pc.if_else(pc.equal(words, ""), None, words)
