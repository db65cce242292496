"""Columns that a table holds in another shape than ours: vectors in one, and a label in several."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ambiguity.checks import InputError, counted, listing
from ambiguity.datasets.tables import patterns
from ambiguity.datasets.tables.cells import Columns, folded, refuse_repeated_names
from ambiguity.datasets.tables.sheets import Sheet, column
from ambiguity.datasets.tables.spellings import as_flag, respelt
from ambiguity.datasets.tables.strays import Faults


def vector_lengths(sheet: Sheet, ignored: Collection[str] = ()) -> dict[str, int]:
    """The usual length of the vectors in each column that has lists of numbers."""
    skipped = set(map(folded, ignored))
    return {
        name: pc.mode(pc.list_value_length(cells))[0]["mode"].as_py()
        for name, cells in sheet.cells.columns.items()
        if _has_vectors(cells) and folded(name) not in skipped
    }


def with_vectors_spread(
    sheet: Sheet, lengths: Mapping[str, int], faults: Faults | None = None
) -> Sheet:
    """With the columns `v[0]`, `v[1]` and so on in place of a column `v` of vectors.

    A vector of another length is refused, or else added to the `faults` of new rows.
    """
    wanted = {folded(name): length for name, length in lengths.items()}
    columns: list[tuple[str, pa.ChunkedArray]] = []
    for name, cells in sheet.cells.columns.items():
        length = wanted.get(folded(name))
        if length is None or not (_has_vectors(cells) or cells.null_count == len(cells)):
            columns.append((name, cells))
            continue
        cells = cells.cast(pa.large_list(pa.float64()), safe=False)
        found = pc.list_value_length(cells).to_numpy()
        fits = found == length
        is_other = ~fits & (found > 0)
        if is_other.any() and faults is None:
            raise InputError(
                f"column {name!r} has {found[is_other][0]:.0f} numbers in data row "
                f"{is_other.argmax() + 1}, and {length} in most. Mend it, or use --ignore."
            )
        if faults:
            faults.add(is_other, f"{name} does not have {counted(length, 'number')}")
        values = np.full((length, len(cells)), np.nan)
        values[:, fits] = pc.list_flatten(cells.filter(fits)).to_numpy().reshape(-1, length).T
        columns += [
            (f"{name}[{index}]", pa.chunked_array([part])) for index, part in enumerate(values)
        ]
    refuse_repeated_names([name for name, _ in columns])
    return _with_columns(sheet, dict(columns))


def with_one_label(sheet: Sheet, label: str | None, *, is_new: bool = False) -> Sheet:
    """With one column called `label` in place of the one-hot columns that this pattern names.

    A row has no label unless just one of them is set. Training refuses a row with several.
    """
    if not label or "*" not in label or folded(label) in map(folded, sheet.names):
        return sheet
    matches = patterns.matching(label, sheet.names)
    if is_new and not matches:
        return sheet
    if len(matches) < 2 and not is_new:
        raise InputError(
            f"a one-hot label needs a column for each class, but {label!r} fits "
            f"{counted(len(matches), 'column')} of: {listing(sheet.names)}."
        )
    is_set = np.column_stack([_is_set(sheet, name, is_new) for name in matches.values()])
    counts = is_set.sum(axis=1)
    if (counts > 1).any() and not is_new:
        row = (counts > 1).argmax()
        both = [repr(name) for name, own in zip(matches.values(), is_set[row], strict=True) if own]
        raise InputError(
            f"a one-hot label has one class a row, but data row {sheet.cells.row_numbers[row]} has "
            f"{listing(both)}. To study one of them, name that column alone."
        )
    labels = pa.array(list(matches)).take(pa.array(is_set.argmax(axis=1), mask=counts != 1))
    others = {
        name: own for name, own in sheet.cells.columns.items() if name not in matches.values()
    }
    notes = []
    if unset := (counts != 1).sum():
        notes.append(
            f"In {counted(unset, 'row')}, {label!r} names no single class, so there is no label. "
            "If those rows are a class, give it a column."
        )
    return _with_columns(sheet, others | {label: pa.chunked_array([labels])}, notes)


def _has_vectors(cells: pa.ChunkedArray) -> bool:
    values = cells.type.value_type if hasattr(cells.type, "value_field") else pa.null()
    is_numeric = pa.types.is_floating(values) or pa.types.is_integer(values)
    return is_numeric and bool(pc.max(pc.list_value_length(cells)).as_py())


def _is_set(sheet: Sheet, name: str, is_new: bool) -> np.ndarray:
    values: pd.Series = respelt(sheet.text(column(sheet.names, name, sheet.path)), known=[])
    flags = {value: as_flag(value) for value in values.dropna().unique()}
    if not is_new and (others := [value for value, flag in flags.items() if flag is None]):
        raise InputError(f"the one-hot column {name!r} must hold 0 and 1, got {others[0]!r}.")
    return values.isin([value for value, flag in flags.items() if flag]).to_numpy()


def _with_columns(sheet: Sheet, columns: Columns, notes: Collection[str] = ()) -> Sheet:
    cells = replace(sheet.cells, columns=columns, notes=[*sheet.cells.notes, *notes])
    return replace(sheet, cells=cells)
