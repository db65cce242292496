"""Every table that a user brings, as a data frame: delimited text, Excel or a typed file."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from ambiguity.checks import InputError, listing, no_such
from ambiguity.datasets.labels import LabelType
from ambiguity.datasets.tables import typed
from ambiguity.datasets.tables.cells import (
    NO_DATA,
    UNNAMED,
    Cells,
    Columns,
    folded,
    read_cells,
    refuse_repeated_names,
    refuse_totals,
)
from ambiguity.datasets.tables.delimited import delimited_rows
from ambiguity.datasets.tables.numerals import read_numbers
from ambiguity.datasets.tables.text import PACKED
from ambiguity.datasets.tables.workbooks import workbook_rows

DELIMITED = (".csv", ".tsv", ".txt")
EXCEL = (".xlsx", ".xlsm")
MOST_UNUSED = 200  # columns in which hidden groups are sought
FRAME = Path("the data frame")  # in place of a file's name, in messages
SUFFIXES = DELIMITED + EXCEL + typed.SUFFIXES


@dataclass(frozen=True)
class Sheet:
    """A table whose columns have their names, but are not yet read as numbers or text."""

    path: Path
    cells: Cells
    likely_mark: str | None = None  # before decimals
    is_typed: bool = False  # whether its columns came with their types, and not all as text

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    def __len__(self) -> int:
        return len(self.cells.row_numbers)

    def plain(self, name: str) -> pa.ChunkedArray:
        """A column as numbers if the file states that type, and else as text."""
        cells = self.cells.columns[name]
        return _plain(name, cells, as_text=False) if self.is_typed else cells

    def part(self, names: Iterable[str], step: int = 1) -> "Sheet":
        """Some of its columns, and every `step`th of its rows."""
        rows = np.arange(0, len(self), step)
        columns = {name: self.cells.columns[name].take(rows) for name in names}
        cells = Cells(columns, self.cells.row_numbers[rows], [], self.cells.types)
        return Sheet(self.path, cells, self.likely_mark, self.is_typed)

    def text(self, name: str) -> pd.Series:
        """A column as it is spelt."""
        return self.frame(text=[name], only=[name])[name]

    def frame(
        self,
        *,
        text: Iterable[str] = (),
        only: Iterable[str] | None = None,
        measured: Iterable[str] = (),
    ) -> pd.DataFrame:
        """As `read_sheet` describes. `measured` is as in `read_numbers`.

        `frame.attrs["units"]` has the units that the numbers of some columns came with.
        """
        chosen = self.names if only is None else _among(only, self.names)
        columns = {name: self.cells.columns[name] for name in chosen}
        texts = set(_among(text, self.names))
        measured = set(measured)
        with naming(self.path):
            unread = [name for name in columns if name not in texts]
            if self.is_typed:  # only its text can mislead
                unread = [name for name in unread if name in measured and _is_text(columns[name])]
                columns = {name: _plain(name, columns[name], name in texts) for name in columns}
            numbers, units = read_numbers(
                {name: columns[name] for name in unread},
                likely_mark=self.likely_mark,
                measured=measured,
            )
        frame = pa.table(columns | numbers).to_pandas(use_threads=False, split_blocks=True)
        frame.attrs["units"] = units
        return frame


def is_table(path: Path) -> bool:
    """Whether its name is that of a table, such as `trial.xlsx` or `trial.csv.gz`."""
    return _suffix(path) in SUFFIXES


def table_stem(path: Path) -> str:
    """`trial` for both `trial.xlsx` and `trial.csv.gz`."""
    return _unpacked_name(path).stem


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

    A stray word among numbers is refused. A column with more words than that is text.
    """
    text = [text] if isinstance(text, str) else list(text)
    only = None if only is None else list(only)
    sheet = open_sheet(Path(path), header=header, expected=only or text)
    return sheet.frame(text=text, only=only).copy()  # Arrow's memory cannot be written to


def open_sheet(path: Path, *, header: bool = True, expected: Sequence[str] = ()) -> Sheet:
    """Names that are `expected` tell the header from a title, and the table from other sheets."""
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    with naming(path):
        if not is_table(path):
            raise InputError(f"a table's name must end in one of {listing(SUFFIXES)}.")
        if _suffix(path) in typed.SUFFIXES:
            return _typed_sheet(path, typed.read_table(path, _suffix(path)))
        likely_mark: str | None
        if _suffix(path) in EXCEL:
            rows = workbook_rows(path, expected)
            likely_mark = "."  # as its numbers are spelt out here
        else:
            rows, separator = delimited_rows(path, header=header)
            likely_mark = "," if separator == ";" else None
        cells = read_cells(rows, header=header, expected=expected)
        refuse_totals(cells.columns)
        return Sheet(path, cells, likely_mark)


def column(names: Collection[str], name: str, path: str | Path) -> str:
    """The column called `name`: exactly, or else the only one but for case and outer spaces.

    `names` may be the data frame itself.
    """
    found = [name] if name in names else _among([name], list(names))
    if not found:
        raise InputError(f"{Path(path).name}: {no_such('column', name, list(names))}")
    if len(found) > 1:
        raise InputError(f"{Path(path).name}: {name!r} could be any of {listing(found)}.")
    return found[0]


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before the message of any bad input found in it."""
    try:
        yield
    except InputError as error:
        if not str(error).startswith((f"{path.name}: ", f"{path}: ")):
            error.args = (f"{path.name}: {error}",)
        raise
    except OSError as error:
        raise InputError(f"{path.name}: {error}") from None


def _suffix(path: Path) -> str:
    return _unpacked_name(path).suffix.lower()


def _unpacked_name(path: Path) -> Path:
    inner = Path(path.stem)
    is_text = inner.suffix.lower() in (*DELIMITED, *typed.JSON_LINES)
    return inner if path.suffix.lower() in PACKED and is_text else path


def _among(wanted: Iterable[str], names: list[str]) -> list[str]:
    """The `names` that any of `wanted` could mean."""
    wanted = set(wanted)
    exact = wanted.intersection(names)
    alike = {folded(name) for name in wanted - exact}
    return [name for name in names if name in exact or folded(name) in alike]


def _typed_sheet(path: Path, table: pa.Table) -> Sheet:
    if not table.num_rows:
        raise InputError(NO_DATA)
    names = [UNNAMED if name == "__index_level_0__" else name for name in table.column_names]
    refuse_repeated_names(names)
    columns = _counting_index(table) | dict(zip(names, table.columns, strict=True))
    types = dict(zip(names, map(_type_of_values, table.schema), strict=True))
    cells = Cells(columns, row_numbers=np.arange(table.num_rows) + 1, notes=[], types=types)
    return Sheet(path, cells, likely_mark=".", is_typed=True)


def _type_of_values(column: pa.Field) -> LabelType:
    """A data frame's categories are kept as text, with a note of their own type."""
    stated = (column.metadata or {}).get(typed.CATEGORIES, b"").decode()
    is_of_type: dict[LabelType, bool] = {
        "int": pa.types.is_integer(column.type),
        "float": pa.types.is_floating(column.type),
        "bool": pa.types.is_boolean(column.type),
    }
    return next((name for name, fits in is_of_type.items() if fits or name == stated), "str")


def _counting_index(table: pa.Table) -> Columns:
    """pandas keeps an index that counts in the file's metadata. With a name, it is a column."""
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index["name"] is not None:
            values = range(index["start"], index["stop"], index["step"])
            if len(values) == table.num_rows:  # else the rows have changed since pandas wrote it
                return {str(index["name"]): pa.chunked_array([np.array(values)])}
    return {}


def _is_text(values: pa.ChunkedArray) -> bool:
    """And not declared as categories, or made of digits alone, as codes are."""
    is_string = pa.types.is_string(values.type) or pa.types.is_large_string(values.type)
    return is_string and not pc.all(pc.utf8_is_decimal(values)).as_py()


def _plain(name: str, values: pa.ChunkedArray, as_text: bool) -> pa.ChunkedArray:
    """A column of any Arrow type as numbers or as text."""
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    if not as_text:
        if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            return values
        if pa.types.is_decimal(values.type) or pa.types.is_null(values.type):
            return values.cast(pa.float64())
    try:
        words = pc.utf8_trim_whitespace(values.cast(pa.string()))
    except pa.ArrowException:
        raise InputError(f"column {name!r} must hold numbers or text, got {values.type}.") from None
    return pc.if_else(pc.equal(words, ""), None, words)


def parquet_bytes(frame: pd.DataFrame) -> bytes:
    file = BytesIO()
    parquet.write_table(typed.as_arrow(frame), file)
    return file.getvalue()


def sheet_of(data: Path | pd.DataFrame, expected: Sequence[str] = ()) -> Sheet:
    """A file, or a data frame as if it were one."""
    if isinstance(data, Path):
        return open_sheet(data, expected=expected)
    return _typed_sheet(FRAME, typed.as_arrow(data))


def known_columns(sheet: Sheet, keys: Mapping[str, str | None]) -> pd.DataFrame | None:
    """As text and by their keys: those of the named columns that the sheet has."""
    present = set(map(folded, sheet.names))
    return _as_text(
        sheet, {key: name for key, name in keys.items() if name and folded(name) in present}
    )


def carried_columns(sheet: Sheet, names: Sequence[str]) -> pd.DataFrame | None:
    """As text: the columns of these names, which the sheet must have."""
    return _as_text(sheet, {name: name for name in names})


def text_columns(sheet: Sheet, names: Sequence[str]) -> pd.DataFrame:
    """The first of some columns that may hold anything, as text. What is no text is passed over."""
    columns = {}
    for name in names[:MOST_UNUSED]:
        with suppress(InputError):
            columns[name] = sheet.text(name)
    return pd.DataFrame(columns, index=range(len(sheet)))


def _as_text(sheet: Sheet, names: Mapping[str, str]) -> pd.DataFrame | None:
    texts = {key: sheet.text(column(sheet.names, name, sheet.path)) for key, name in names.items()}
    return pd.DataFrame(texts) if texts else None
