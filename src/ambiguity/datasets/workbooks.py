"""The rows of the one table in an Excel workbook."""

import warnings
import zlib
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from ambiguity.checks import InputError, listing
from ambiguity.datasets.cells import Row, count_titles, folded, top_rows, used_places

MOST_WORKBOOK_BYTES = 250_000_000  # unpacked: some 5 million cells, and a minute's reading
# openpyxl has no error of its own for a damaged file. XML's errors are SyntaxErrors.
DAMAGED = (BadZipFile, zlib.error, KeyError, SyntaxError, ValueError, OSError)


def workbook_rows(path: Path, expected: Sequence[str]) -> Iterator[Row]:
    """Among several tables, it is the one whose header has most of the `expected` names."""
    import openpyxl

    try:
        _refuse_large(path)
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # about styles that openpyxl drops
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            tops = {sheet.title: top_rows(_rows(sheet)) for sheet in shown}
            rows = list(_rows(book[_choose_sheet(tops, expected)]))
    except InputError:
        raise
    except DAMAGED as error:
        raise InputError(f"not an Excel workbook, or a damaged one: {error}") from None
    places = used_places(rows)
    for number, cells in rows:
        yield Row(number, [cells[place] if place < len(cells) else "" for place in places])


def _refuse_large(workbook: Path) -> None:
    with ZipFile(workbook) as archive:
        size = sum(part.file_size for part in archive.infolist())
    if size > MOST_WORKBOOK_BYTES:
        raise InputError(
            f"the workbook unpacks to {size / 1e6:,.0f} MB; the most is "
            f"{MOST_WORKBOOK_BYTES / 1e6:,.0f} MB. Save the table as 'CSV UTF-8'."
        )


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state them wrongly, and rows would be lost
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_spelt(value) for value in values]
        if any(cells):
            yield Row(number, cells)


def _spelt(value: Any) -> str:
    """A cell's value as Excel would write it to a CSV file, with dates in ISO order."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else str(value).strip()


def _choose_sheet(tops: dict[str, list[Row]], expected: Sequence[str]) -> str:
    def merit(top: list[Row]) -> tuple[int, bool, bool]:
        header = top[count_titles(top, expected)].cells if top else []
        found = set(map(folded, header)) & set(map(folded, expected))
        has_several_columns = len(used_places(top)) > 1
        return len(found), has_several_columns, bool(top)

    if not tops:
        raise InputError("the workbook has no visible sheet of cells.")
    merits = {title: merit(top) for title, top in tops.items()}
    best = [title for title in merits if merits[title] == max(merits.values())]
    if len(best) > 1:
        raise InputError(f"any of the sheets {listing(best)} could be the table. Hide the others.")
    return best[0]
