"""The rows of the one table in an Excel workbook."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ambiguity.checks import InputError, listing
from ambiguity.datasets.tables.cells import Row, count_titles, folded, top_rows, used_places

MOST_WORKBOOK_BYTES = 250_000_000  # unpacked: some 5 million cells
MOST_CELLS = 20_000_000  # from a sheet's first value to its last, since the empty ones cost too
ADVICE = "Save the table as 'CSV UTF-8'."


def workbook_rows(path: Path, expected: Sequence[str]) -> Iterator[Row]:
    """Among several tables, it is the one whose header has most of the `expected` names."""
    try:
        _refuse_large(path)
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                each.name: _rows(book.get_sheet_by_name(each.name))
                for each in book.sheets_metadata
                if (each.typ, each.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
            }
    except (BadZipFile, CalamineError) as error:
        raise InputError(f"not an Excel workbook, or one that cannot be read: {error}") from None
    rows = sheets[_choose_sheet({name: top_rows(sheets[name]) for name in sheets}, expected)]
    places = used_places(rows)
    for number, cells in rows:
        yield Row(number, [cells[place] for place in places])


def _refuse_large(workbook: Path) -> None:
    with ZipFile(workbook) as archive:
        size = sum(part.file_size for part in archive.infolist())
    if size > MOST_WORKBOOK_BYTES:
        raise InputError(
            f"the workbook unpacks to {size / 1e6:,.0f} MB; the most is "
            f"{MOST_WORKBOOK_BYTES / 1e6:,.0f} MB. {ADVICE}"
        )


def _rows(sheet: Any) -> list[Row]:
    """A merged cell counts in each of its rows, and in its first column."""
    if sheet.total_height * sheet.total_width > MOST_CELLS:
        raise InputError(f"the sheet {sheet.name!r} spans over {MOST_CELLS:,} cells. {ADVICE}")
    grid = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        if top < len(grid) and left < len(grid[top]):
            for row in grid[top : bottom + 1]:
                row[left] = grid[top][left]
    rows = (Row(number, list(map(_spelt, values))) for number, values in enumerate(grid, 1))
    return [row for row in rows if any(row.cells)]


def _spelt(value: Any) -> str:
    """A cell's value as Excel would write it to a CSV file, with dates in ISO order."""
    if isinstance(value, bool):
        return str(value).upper()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()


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
