"""A table's feature columns as inputs: (N, features) in float64, with NaN for what is missing."""

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ambiguity.checks import InputError, listing
from ambiguity.datasets import audit
from ambiguity.datasets.dataset import Layout
from ambiguity.datasets.sheets import Sheet, column
from ambiguity.datasets.spellings import as_flag, respelt
from ambiguity.datasets.wording import counted


def as_inputs(frame: pd.DataFrame) -> tuple[np.ndarray, Layout]:
    """Numbers stay as they are, and text becomes the index of its category."""
    return _as_inputs(dict(frame.items()), len(frame), frame.attrs["units"])


def as_new_inputs(sheet: Sheet, trained: Layout) -> tuple[np.ndarray, Layout, list[str]]:
    """The features of `trained`, read in the light of what they held then; and notes."""
    found = {name: column(sheet.names, name, sheet.path) for name in trained.features or []}
    frame = sheet.frame(
        text=[found[name] for name in trained.categories],
        only=found.values(),
        magnitudes={found[name]: known for name, known in trained.magnitudes.items()},
        measured=found.values(),
    )
    columns = {}
    notes = []
    for name, heading in found.items():
        values = frame[heading]
        if name in trained.categories:
            values = respelt(values, trained.categories[name])
            is_new = values.notna() & ~values.isin(trained.categories[name])
            if is_new.any():
                notes.append(
                    f"In {counted(is_new.sum(), 'row')}, {name!r} has a value that training did "
                    f"not see: {listing(values[is_new].unique())}."
                )
        elif not is_numeric_dtype(values):
            values = _flags_as_numbers(name, values, trained)
        columns[name] = values
    units = {name: frame.attrs["units"].get(heading) for name, heading in found.items()}
    return *_as_inputs(columns, len(sheet), units), notes


def _as_inputs(
    columns: dict[str, pd.Series], rows: int, units: dict[str, str]
) -> tuple[np.ndarray, Layout]:
    inputs = np.empty((rows, len(columns)))
    layout = Layout([len(columns)], "float64", list(columns))
    layout.units = {name: units[name] for name in columns if units.get(name)}
    for place, (name, values) in enumerate(columns.items()):
        if is_numeric_dtype(values):
            numbers = values.to_numpy(float)
            if (infinite := np.isinf(numbers)).any():
                raise InputError(
                    f"column {name!r} is infinite in data row {infinite.argmax() + 1}. "
                    "Correct or empty such cells."
                )
            sizes = np.abs(numbers)
            if len(sizes := sizes[sizes > 0]):
                layout.magnitudes[name] = [float(sizes.min()), float(sizes.max())]
            inputs[:, place] = numbers
        else:
            codes, categories = pd.factorize(values, sort=True)
            layout.categories[name] = categories.tolist()
            inputs[:, place] = np.where(codes < 0, np.nan, codes)
    return inputs, layout


def _flags_as_numbers(name: str, values: pd.Series, trained: Layout) -> pd.Series:
    """True and False, where training had 1 and 0."""
    values = respelt(values, known=[])
    flags = {value: as_flag(value) for value in values.dropna().unique()}
    had_flags = trained.magnitudes.get(name) == [1, 1]
    if not had_flags or None in flags.values():
        raise InputError(audit.not_numbers(name, values))
    return values.map(flags).astype(float)
