"""The rows of a text file, split at whichever separator it has.

Python's `csv` does the splitting. Arrow's reader lets an open quotation mark swallow the rows
below it without a word, and knows no space between a separator and a quoted cell.
"""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ambiguity.checks import InputError
from ambiguity.datasets.tables.cells import HINT, Row, top_rows, usual_width
from ambiguity.datasets.tables.text import read_text

SEPARATORS = "\t;|,"  # on a tie the first wins: commas also turn up in numbers and words
ONE_COLUMN = "\x1f"  # a separator that no text holds
QUOTED_NAMES = re.compile(r'"[^"\r\n]*"( "[^"\r\n]*")+[\r\n]')  # a header from R's write.table
SPACES_AFTER_QUOTE = re.compile(rf'" +(?=[{SEPARATORS}\r\n]|\Z)')
MOST_COLUMNS = 25_000
MOST_CELL_CHARACTERS = 10_000_000


def delimited_rows(path: Path, *, header: bool) -> tuple[Iterator[Row], str]:
    """The rows, and the separator that splits them."""
    csv.field_size_limit(max(csv.field_size_limit(), MOST_CELL_CHARACTERS))
    text = read_text(path).replace("\ufeff", "")  # joined files keep their byte-order marks
    has_spaces = QUOTED_NAMES.match(text)
    content = SPACES_AFTER_QUOTE.sub('"', text).encode()
    separator = " " if has_spaces else _separator(content, header)
    return _rows(content, separator, strict=True), separator


def _separator(content: bytes, header: bool) -> str:
    tops: dict[str, list[Row]] = {separator: [] for separator in SEPARATORS}
    for separator in SEPARATORS:
        with suppress(InputError):  # to the wrong separator, a wide row is one overlong cell
            tops[separator] = top_rows(_rows(content, separator, strict=False))
    separator = max(tops, key=lambda separator: _regularity(tops[separator]))
    width = usual_width(tops[separator])
    if width == 1 or (separator == "," and header and _are_decimals(tops[","])):
        return ONE_COLUMN
    if width > MOST_COLUMNS:
        raise InputError(f"the table has {width:,} columns; the most is {MOST_COLUMNS:,}.")
    return separator


def _rows(content: bytes, separator: str, *, strict: bool) -> Iterator[Row]:
    """A row of empty cells is counted. A blank line is not, unless the table has one column."""
    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8")  # takes any line end
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    number = 0
    lines_done = 0
    try:
        for cells in reader:
            is_filled = any(map(str.strip, cells))
            if is_filled or len(cells) > 1 or separator == ONE_COLUMN:
                number += 1
            if is_filled:
                yield Row(number, cells)
            lines_done = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"the row in line {lines_done + 1} cannot be split into cells: {error}. {HINT}"
        ) from None


def _regularity(rows: list[Row]) -> int:
    width = usual_width(rows)
    return sum(len(cells) == width for _, cells in rows) if width > 1 else 0


def _are_decimals(rows: list[Row]) -> bool:
    """Whether rows split at commas are in truth a name above numbers such as 1,5."""
    split = [",".join(cells) for _, cells in rows if len(cells) > 1]
    return len(rows[0].cells) == 1 and all(re.fullmatch(r"[-+−]?[\d.]+,\d+", row) for row in split)
