"""The numbers of new rows, of which a cell that cannot be read spoils only its own row."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ambiguity.checks import InputError
from ambiguity.datasets.tables import audit, numerals
from ambiguity.datasets.tables.sheets import Sheet
from ambiguity.datasets.tables.spellings import as_flag

LONGEST_SHOWN = 40  # characters of a cell


class Faults:
    """Why each of some new rows is not to be decided, or "" for a row that can be."""

    def __init__(self, count: int) -> None:
        self.reasons = np.full(count, "", object)

    def add(self, is_faulty: np.ndarray, reason: str) -> None:
        """A row keeps the first reason that it is given."""
        self.reasons[is_faulty & (self.reasons == "")] = reason

    def add_cells(self, is_faulty: np.ndarray, name: str, cells: pd.Series, problem: str) -> None:
        """The same, with the column's name and the row's own cell before the `problem`."""
        rows = np.flatnonzero(is_faulty & (self.reasons == ""))
        shown = (str(cell)[:LONGEST_SHOWN] for cell in cells.iloc[rows])
        self.reasons[rows] = [f"{name} is {cell!r}{problem}" for cell in shown]


def new_numbers(
    sheet: Sheet,
    names: Collection[str],
    faults: Faults,
    *,
    magnitudes: Mapping[str, Sequence[float]] | None = None,
    units: Mapping[str, str] | None = None,
    must_be_finite: bool = True,
) -> pd.DataFrame:
    """Columns that must hold numbers, with NaN for each cell that is added to the `faults`.

    `magnitudes` and `units` are those of training. `frame.attrs["units"]` has those that the
    numbers came with. A column without one usable cell is refused.
    """
    magnitudes, units = magnitudes or {}, units or {}
    columns = {name: sheet.plain(name) for name in names}
    texts = {name: cells for name, cells in columns.items() if not _is_numeric(cells)}
    cleaned = {
        name: _without_strays(cells, units.get(name, ""), magnitudes.get(name) == [1, 1])
        for name, cells in texts.items()
    }
    numbers, found_units = numerals.read_numbers(
        cleaned,
        likely_mark=sheet.likely_mark,
        magnitudes={name: magnitudes.get(name, []) for name in names},
        measured=names,
        skips_unclear=True,
    )
    read = {}
    for name, cells in columns.items():
        if name in texts and name not in numbers:
            raise InputError(audit.not_numbers(name, cells.to_pandas()))
        values = numbers.get(name, cells).to_numpy().astype(float)
        is_stray = np.isinf(values) & must_be_finite
        if name in texts and np.isnan(values).sum() > cells.null_count:
            is_stray |= np.isnan(values) & numerals.without_missing(cells).is_valid().to_numpy()
        if is_stray.any():
            unit = f" in {units[name]}" if name in units else ""
            faults.add_cells(is_stray, name, cells.to_pandas(), f", which is no clear number{unit}")
            values[is_stray] = np.nan
        read[name] = values
    frame = pd.DataFrame(read, index=range(len(sheet)), copy=False)
    frame.attrs["units"] = found_units
    return frame


def _is_numeric(cells: pa.ChunkedArray) -> bool:
    return pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)


def _without_strays(cells: pa.ChunkedArray, unit: str, had_flags: bool) -> pa.ChunkedArray:
    """Null for all but numbers. If no cell is one, they stay, so that the cause is named.

    Where training had 1 and 0, True and False are those.
    """
    if numerals.plain_numbers(cells) is not None:
        return cells
    if had_flags:
        distinct = pc.unique(cells).drop_null()
        flags = {True: "1", False: "0", None: None}
        digits = pa.array([flags[as_flag(cell)] for cell in distinct.to_pylist()], cells.type)
        cells = pc.coalesce(digits.take(pc.index_in(cells, distinct)), cells)
    kept = numerals.numbers_in(cells, unit)
    is_all_stray = kept.null_count == len(kept) and not numerals.without_missing(cells).null_count
    return cells if is_all_stray else kept
