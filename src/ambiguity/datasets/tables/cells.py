"""Rows of text, from a text file or a workbook, as the named columns of a table."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ambiguity.checks import InputError, counted, listing
from ambiguity.datasets.labels import LabelType

TOP_ROWS = 200  # the layout is judged on these
TOP_CELLS = 300_000
BATCH_CELLS = 100_000  # are Python strings at a time, few enough to stay in the cache
LEAST_BATCH_ROWS = 100
UNNAMED = "(unnamed)"  # a first column without a name, as pandas and R write their row names
TOTALS = ("total", "totals", "grand total", "sum")
NO_DATA = "the table has no rows of data."
HINT = "Look for a missing or extra separator or quotation mark."

Columns = dict[str, pa.ChunkedArray]


class Row(NamedTuple):
    """A row that is not empty. Its number counts the empty ones too."""

    number: int
    cells: list[str]


@dataclass(frozen=True)
class Cells:
    columns: Columns
    row_numbers: np.ndarray  # from 1, below the header
    notes: list[str]
    # Of each column's values, in a file that states them.
    types: dict[str, LabelType] = field(default_factory=dict)


def folded(name: str) -> str:
    """A name, less what does not tell columns apart."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def top_rows(rows: Iterable[Row]) -> list[Row]:
    """Of a very wide table, fewer."""
    top = []
    count = 0
    for number, cells in islice(rows, TOP_ROWS):
        top.append(Row(number, list(map(str.strip, cells))))
        count += len(cells)
        if count > TOP_CELLS:
            break
    return top


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells in a row, comments aside."""
    counts = Counter(len(cells) for _, cells in rows if not cells[0].startswith("#"))
    return max(counts, key=lambda width: (counts[width], width), default=1)


def used_places(rows: Iterable[Row]) -> list[int]:
    return sorted({place for _, cells in rows for place, cell in enumerate(cells) if cell})


def count_titles(top: Sequence[Row], expected: Iterable[str] = ()) -> int:
    """How many rows lie above the table. Names that its header should have settle a doubt."""
    width = len(used_places(top[len(top) // 2 :]))
    titles = next((place for place, row in enumerate(top) if not _is_title(row.cells, width)), 0)
    names = set(map(folded, expected))
    fullest_above = 0
    for place, (_, cells) in enumerate(top[titles:], titles):
        filled = [cell for cell in cells if cell]
        if names.intersection(map(folded, filled)):
            is_header = len(filled) > fullest_above and all(map(_has_letter, filled))
            return place if is_header or width == 1 else titles
        fullest_above = max(fullest_above, len(filled))
    return titles


def read_cells(rows: Iterator[Row], *, header: bool, expected: Sequence[str]) -> Cells:
    """Columns of trimmed text with null for empty cells, less titles and empty columns."""
    top = top_rows(rows)
    top = top[count_titles(top, expected if header else ()) :]
    if len(top) < (2 if header else 1):
        raise InputError(NO_DATA)
    notes = []
    width = usual_width(top)
    first = top[0]
    if len(first.cells) == width - 1 and not any(any(row.cells[width - 1 :]) for row in top):
        top[0] = Row(first.number, [*first.cells, ""])  # only the data rows end in a separator
    elif len(first.cells) == width - 1 and _have_row_names(top[1:]):
        top[0] = Row(first.number, ["", *first.cells])
        notes.append("The header is one name short, so the first column counts as row names.")

    columns, numbers = _as_columns(chain(top, rows), width)
    columns = [values for values in columns if values.null_count < len(values)]
    if not header:
        named = {str(place): values for place, values in enumerate(columns)}
        return Cells(named, numbers - first.number + 1, notes)
    named = {name: values[1:] for name, values in zip(_names(columns), columns, strict=True)}
    return _without_further_headers(Cells(named, numbers[1:] - first.number, notes))


def refuse_repeated_names(names: list[str]) -> None:
    if repeated := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"more than one column is called {listing(repeated)}. Rename them.")


def refuse_totals(columns: Columns) -> None:
    """Refuse a last row that starts with a word such as "Total", which no other row has there."""
    first = next(values for values in columns.values() if values[-1].is_valid)
    word = first[-1].as_py()
    is_total = folded(word).rstrip(":") in TOTALS and len(first) > 1
    if is_total and pc.index(first, word).as_py() == len(first) - 1:
        raise InputError(f"the last row starts with {word!r}, so it is no sample. Delete it.")


def _has_letter(cell: str) -> bool:
    return any(letter.isalpha() for letter in cell)


def _is_title(cells: list[str], width: int) -> bool:
    """A comment, a detail such as "Date: today", or words that fill half of the width at most."""
    filled = [cell for cell in cells if cell]
    if filled[0].startswith("#") and (len(filled) != width or width == 1):
        return True
    if filled[0].endswith(":") and len(filled) == 2 and not filled[1].endswith(":"):
        return True
    heads_row_names = len(cells) == width and not cells[0] and len(filled) == width - 1
    return 2 * len(filled) <= width and _has_letter(filled[0]) and not heads_row_names


def _have_row_names(rows: Sequence[Row]) -> bool:
    """Whether the first cells all differ, and are words or row numbers, as R writes them.

    Two rows of other numbers could differ by chance.
    """
    names = [cells[0] for _, cells in rows]
    if len(set(names)) < len(names):
        return False
    if all(name.isdigit() for name in names):
        return len(names) > 2 or names == ["1", "2"][: len(names)]
    return all(map(_has_letter, names))


def _as_columns(rows: Iterator[Row], width: int) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    numbers = []
    while True:
        batch: list[str] = []
        for number, cells in islice(rows, max(LEAST_BATCH_ROWS, BATCH_CELLS // width)):
            batch += cells if len(cells) == width else _fitted(cells, width)
            numbers.append(number)
        if not batch:
            return [pa.chunked_array(column) for column in chunks], np.array(numbers)
        values = pc.utf8_trim_whitespace(pa.array(batch, pa.string()))
        is_empty = pc.binary_length(values).to_numpy() == 0
        by_column = np.arange(len(batch)).reshape(-1, width).T.ravel()
        values = values.take(pa.array(by_column, mask=is_empty[by_column]))
        height = len(batch) // width
        for place, column in enumerate(chunks):
            column.append(values.slice(place * height, height))


def _fitted(cells: list[str], width: int) -> list[str]:
    """A row less the empty cells beyond the table's width. Any other misfit is refused."""
    if len(cells) < width or "".join(cells[width:]).strip():
        raise InputError(
            f"a row has {'more' if len(cells) > width else 'fewer'} cells than the {width} that "
            f"most have: {listing(repr(cell[:40]) for cell in cells)}. {HINT}"
        )
    return cells[:width]


def _names(columns: list[pa.ChunkedArray]) -> list[str]:
    names = [values[0].as_py() for values in columns]
    names[0] = names[0] or UNNAMED
    if None in names:
        place = names.index(None)
        raise InputError(
            f"the column after {names[place - 1]!r} has values, such as "
            f"{columns[place].drop_null()[0].as_py()!r}, but no name. "
            "The header must be one row that names every column."
        )
    refuse_repeated_names(names)
    return names


def _without_further_headers(cells: Cells) -> Cells:
    """Files that were joined bring their headers along."""
    names = [name for name in cells.columns if name != UNNAMED]
    if len(names) < 2 or not any(map(_has_letter, names)):  # a row of data could look the same
        return cells
    lowered = pc.utf8_lower(pa.array(names))
    places = np.arange(len(cells.row_numbers))
    for name in names:
        values = pc.utf8_lower(cells.columns[name].take(places))
        places = places[pc.is_in(values, lowered).to_numpy()]
        if not len(places):
            return cells

    headers = []
    for place in places:
        found = [folded(cells.columns[name][place].as_py()) for name in names]
        if found == list(map(folded, names)):
            headers.append(place)
        elif len(set(found)) == len(names):
            raise InputError(
                f"data row {cells.row_numbers[place]} is a second header, with the columns in "
                "another order. Give all parts of the table the same order."
            )
    if not headers:
        return cells
    kept = np.delete(np.arange(len(cells.row_numbers)), headers)
    if not len(kept):
        raise InputError(NO_DATA)
    note = f"Left out as a copy of the header: {counted(len(headers), 'row')}."
    columns = {name: values.take(kept) for name, values in cells.columns.items()}
    return Cells(columns, cells.row_numbers[kept], [*cells.notes, note])
