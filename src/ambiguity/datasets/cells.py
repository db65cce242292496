"""Delimited text and Excel as columns of trimmed text, less titles and empty rows."""

import csv
import re
import shutil
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, time
from functools import reduce
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
import pyarrow.compute as pc

from ambiguity.checks import InputError, listing

SEPARATORS = "\t;|,"  # on a tie the first wins: commas also turn up in numbers and words
TOP_ROWS = 200  # the layout is judged on these
MOST_COLUMNS = 25_000
MOST_WORKBOOK_BYTES = 250_000_000  # unpacked: some 5 million cells, and a minute's reading
BATCH_CELLS = 2_000_000
HINT = "Look for a missing or extra separator or quotation mark."

Rows = list[list[str]]


def folded(name: str) -> str:
    """A name, less what does not tell columns apart."""
    return name.strip().casefold()


def delimited_cells(path: Path, header: bool) -> list[pa.ChunkedArray]:
    """DuckDB splits the file, by a layout found here.

    Its own sniffer drops all rows above a ragged one, and splits `1,5;2,5` at the commas. It
    reads a copy, which has no titles, one kind of line end, and a name that is no pattern.
    """
    try:
        separator, width = _layout(path, header)
        if not (top := _top(path, separator)):
            return []
        with TemporaryDirectory() as folder, path.open(encoding="utf-8-sig") as source:
            list(islice(_rows(source, separator), _titles(top)))
            copy = Path(folder, "table.csv")
            with copy.open("w", encoding="utf-8", newline="") as target:
                shutil.copyfileobj(source, target)
            return _split(copy, separator, width)
    except UnicodeDecodeError:
        raise InputError("the text is not UTF-8. Save it as 'CSV UTF-8'.") from None
    except csv.Error as error:
        raise InputError(f"{error}. {HINT}") from None


def excel_cells(path: Path, names: list[str]) -> list[pa.ChunkedArray]:
    """The workbook's one table. Among several, it is the one that has most of `names`."""
    import openpyxl

    try:
        _refuse_large(path)
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # about styles that openpyxl drops
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            tops = {sheet.title: _sheet_rows(sheet, TOP_ROWS) for sheet in shown}
            rows = _sheet_rows(book[_choose_sheet(tops, names)], None)
    except (BadZipFile, KeyError, SyntaxError) as error:  # XML's errors are SyntaxErrors
        raise InputError(f"not an Excel workbook, or a damaged one: {error}") from None
    rows = rows[_titles(rows[:TOP_ROWS]) :]
    return [
        pa.chunked_array([["".join(row[place : place + 1]) or None for row in rows]], pa.string())
        for place in _used(rows)
    ]


def _layout(path: Path, header: bool) -> tuple[str, int]:
    """The separator, and the number of cells in a row."""
    tops: dict[str, Rows] = {separator: [] for separator in SEPARATORS}
    for separator in SEPARATORS:
        with suppress(csv.Error):  # to the wrong separator, a wide row is one overlong cell
            tops[separator] = _top(path, separator)
    separator = max(tops, key=lambda separator: _regularity(tops[separator]))
    width = _width(tops[separator])
    if width == 1 or (separator == "," and header and _are_decimals(tops[","])):
        return "\x1f", 1  # a separator that no text holds
    if width > MOST_COLUMNS:
        raise InputError(f"the table has {width:,} columns; the most is {MOST_COLUMNS:,}.")
    return separator, width


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return filter(any, ([cell.strip() for cell in row] for row in rows))


def _top(path: Path, separator: str) -> Rows:
    with path.open(encoding="utf-8-sig") as file:
        return list(islice(_rows(file, separator), TOP_ROWS))


def _width(rows: Rows) -> int:
    """The commonest number of cells in a row, comments aside."""
    counts = Counter(len(row) for row in rows if not row[0].startswith("#"))
    return max(counts, key=lambda width: (counts[width], width), default=1)


def _regularity(rows: Rows) -> int:
    width = _width(rows)
    return sum(len(row) == width for row in rows) if width > 1 else 0


def _are_decimals(rows: Rows) -> bool:
    """Whether rows split at commas are in truth a name above numbers such as 1,5."""
    split = [",".join(row) for row in rows if len(row) > 1]
    return len(rows[0]) == 1 and all(re.fullmatch(r"[-+−]?[\d.]+,\d+", row) for row in split)


def _used(rows: Rows) -> list[int]:
    return sorted({place for row in rows for place, cell in enumerate(row) if cell})


def _titles(rows: Rows) -> int:
    """How many rows lie above the table: comments, and words that fill half its width at most."""
    width = len(_used(rows[-(len(rows) // 2) :]))
    for count, row in enumerate(rows):
        filled = [cell for cell in row if cell]
        comment = filled[0].startswith("#") and (len(filled) != width or width == 1)
        has_row_names = len(row) == width and not row[0] and len(filled) == width - 1
        sparse = 2 * len(filled) <= width and not has_row_names
        if not (comment or (sparse and any(letter.isalpha() for letter in filled[0]))):
            return count
    return 0


def _split(path: Path, separator: str, width: int) -> list[pa.ChunkedArray]:
    import duckdb

    # A cell that a short row lacks is null, an empty one is "", and one column more than the
    # table has catches long rows.
    query = """FROM read_csv($path, delim = $separator, columns = $columns, quote = '"',
        escape = '"', header = false, auto_detect = false, hive_partitioning = false,
        null_padding = true, nullstr = chr(30), parallel = false)"""
    columns = {f"c{place}": "VARCHAR" for place in range(width + 1)}
    params = {"path": str(path), "separator": separator, "columns": columns}
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    try:
        with duckdb.connect(config={**offline, "threads": 1}) as database:
            reader = database.sql(query, params=params).to_arrow_reader(BATCH_CELLS // width)
            batches = [_even_rows(_filled_rows(batch), width) for batch in reader]
    except (duckdb.Error, OSError) as error:
        line = re.search(r"Original Line:\s*(.{1,200})", str(error))
        cause = f"this row cannot be split into {width} cells: {line[1]!r}" if line else error
        raise InputError(f"{cause}. {HINT}") from None
    return pa.Table.from_batches(batches).columns


def _filled_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    cells = [pc.utf8_trim_whitespace(values) for values in batch.columns]
    filled = reduce(pc.or_kleene, (pc.not_equal(values, "") for values in cells))
    return pa.record_batch(cells, names=batch.column_names).filter(filled)


def _even_rows(rows: pa.RecordBatch, width: int) -> pa.RecordBatch:
    """Refuse ragged rows, and turn empty cells into nulls."""
    *cells, extra = rows.columns
    ragged = pc.or_kleene(cells[-1].is_null(), pc.not_equal(extra, ""))
    if (place := pc.index(ragged, True).as_py()) >= 0:
        row = [cell for cell in rows.slice(place, 1).to_pylist()[0].values() if cell is not None]
        raise InputError(
            f"a row has {'more' if len(row) > width else 'fewer'} cells than the {width} that "
            f"most have: {listing(repr(cell[:40]) for cell in row)}. {HINT}"
        )
    cells = [pc.if_else(pc.equal(values, ""), None, values) for values in cells]
    return pa.record_batch(cells, names=rows.column_names[:-1])


def _refuse_large(workbook: Path) -> None:
    with ZipFile(workbook) as archive:
        size = sum(part.file_size for part in archive.infolist())
    if size > MOST_WORKBOOK_BYTES:
        raise InputError(
            f"the workbook unpacks to {size / 1e6:,.0f} MB; the most is "
            f"{MOST_WORKBOOK_BYTES / 1e6:,.0f} MB. Save the table as 'CSV UTF-8'."
        )


def _sheet_rows(sheet: Any, most: int | None) -> Rows:
    sheet.reset_dimensions()  # some programs state them wrongly, and rows would be lost
    rows = ([_spell(value) for value in row] for row in sheet.iter_rows(values_only=True))
    return list(islice(filter(any, rows), most))


def _spell(value: Any) -> str:
    """A cell's value as Excel would write it to a CSV file, with dates in ISO order."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else str(value).strip()


def _choose_sheet(tops: dict[str, Rows], names: list[str]) -> str:
    def merit(rows: Rows) -> tuple[int, bool, bool]:
        header = rows[_titles(rows)] if rows else []
        found = set(map(folded, header)) & set(map(folded, names))
        return len(found), len(_used(rows)) > 1, bool(rows)

    merits = {title: merit(rows) for title, rows in tops.items()}
    best = [title for title in merits if merits[title] == max(merits.values())]
    if len(best) > 1:
        raise InputError(f"any of the sheets {listing(best)} could be the table. Hide the others.")
    return best[0]
