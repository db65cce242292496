"""A table's columns as inputs: numbers, categories, dates and free text, in training and later."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ambiguity.checks import InputError, counted, listing
from ambiguity.datasets.dataset import Layout
from ambiguity.datasets.tables.dates import (
    EPOCH,
    PARTS,
    TWO_READINGS,
    Dates,
    Settled,
    as_years,
    part_of,
    read_dates,
)
from ambiguity.datasets.tables.sheets import Sheet, column
from ambiguity.datasets.tables.spellings import respelt, tidied
from ambiguity.datasets.tables.strays import Faults, new_numbers

FEW_ROWS = 100
# New dates may lie so many years before training's, and after them. Later ones are the rule.
YEARS_BEFORE = 20
YEARS_AFTER = 50


@dataclass(frozen=True)
class Features:
    inputs: np.ndarray
    layout: Layout
    texts: pd.DataFrame


def as_features(
    frame: pd.DataFrame, texts: Collection[str], dates: Mapping[str, Dates]
) -> Features:
    """Numbers stay as they are, and other columns but `texts` and `dates` become categories."""
    layout = Layout(
        [0], "float64", texts=[name for name in frame if name in texts], composes_texts=True
    )
    moments = {name: dates[name].moments for name in frame if name in dates}
    for name in moments:
        layout.date_spellings[name] = dates[name].spellings
        layout.date_years[name] = dates[name].years
    origin = max(moments, key=lambda name: moments[name].count(), default="")
    columns = {}
    for name, values in frame.items():
        if name not in moments:
            columns[name] = values
            continue
        parts = {f"{name} ({part})" if part else name: [name, part] for part in PARTS}
        if name != origin:  # as an age or a length of stay is
            parts[f"{name} (from {origin})"] = [name, "", origin]
        layout.dates |= parts
        columns |= {feature: _of_dates(moments, *parts[feature]) for feature in parts}
    return _as_features(columns, len(frame), frame.attrs["units"], layout)


def _of_dates(moments: dict[str, pd.Series], name: str, part: str, origin: str = "") -> pd.Series:
    start = part_of(moments[origin], part) if origin else 0
    return pd.Series(part_of(moments[name], part) - start)


def columns_of(layout: Layout) -> list[str]:
    """Those of a table that its features come from."""
    names = layout.features or []
    return list(dict.fromkeys(each for name in names for each in layout.columns_of(name)))


def as_plain_inputs(frame: pd.DataFrame, trained: Layout) -> np.ndarray | None:
    """The inputs of a few rows that hold only numbers, known categories and NaN, or else None.

    Those need none of the care of `as_new_features`, which takes far longer than one row's answer.
    """
    names = trained.features or []
    places = {name: place for place, name in enumerate(frame.columns)}
    if (
        trained.derived
        or len(frame) > FEW_ROWS
        or any(frame.index.names)
        or not places.keys() >= set(names)
    ):
        return None
    cells = frame.to_numpy(object)
    inputs = np.empty((len(frame), len(names)))
    for place, name in enumerate(names):
        known = trained.categories.get(name)
        for row, cell in enumerate(cells[:, places[name]]):
            if known is None and type(cell) in (int, float) and math.isfinite(cell):
                inputs[row, place] = cell
            elif known is not None and type(cell) is str and cell in known:
                inputs[row, place] = known.index(cell)
            elif type(cell) is float and math.isnan(cell):
                inputs[row, place] = np.nan
            else:
                return None
    return None if np.isnan(inputs).all(axis=1).any() else inputs  # an empty row may be no case


def as_new_features(sheet: Sheet, trained: Layout, faults: Faults) -> tuple[Features, list[str]]:
    """The features of `trained`, read in the light of what they held then; and notes.

    A cell that cannot be read is a missing value, and is added to the `faults`.
    """
    found = {name: column(sheet.cells.columns, name, sheet.path) for name in columns_of(trained)}
    dates = dict.fromkeys(each for name in trained.dates for each in trained.columns_of(name))
    words = {*trained.categories, *trained.texts, *dates}
    numeric = {name: heading for name, heading in found.items() if name not in words}
    numbers = new_numbers(
        sheet,
        list(numeric.values()),
        faults,
        magnitudes={found[name]: known for name, known in trained.magnitudes.items()},
        units={found[name]: unit for name, unit in trained.units.items()},
    )
    headings = [found[name] for name in words]
    read = dict(numbers.items()) | dict(sheet.frame(text=headings, only=headings).items())
    dated = {
        name: _new_dates(read[found[name]], Settled.of(trained, name), faults) for name in dates
    }
    moments = {name: own.moments for name, own in dated.items()}
    columns = {}
    for name in trained.features or []:
        if name in trained.dates:
            columns[name] = _of_dates(moments, *trained.dates[name])
        elif name in trained.categories:
            columns[name] = respelt(read[found[name]], trained.categories[name])
        elif name in trained.texts and trained.composes_texts:
            columns[name] = tidied(read[found[name]])
        else:
            columns[name] = read[found[name]]
    units = {name: numbers.attrs["units"].get(heading) for name, heading in numeric.items()}
    spellings = trained.date_spellings | {
        name: dated[name].spellings_after(known)
        for name, known in trained.date_spellings.items()
        if name in dated
    }
    layout = replace(
        trained, categories={}, magnitudes={}, date_spellings=spellings, given_classes=None
    )
    return _as_features(columns, len(sheet), units, layout), list(_new_values(columns, trained))


def _new_values(columns: dict[str, pd.Series], trained: Layout) -> Iterator[str]:
    for name, known in trained.categories.items():
        values = columns[name]
        if (is_new := values.notna() & ~values.isin(known)).any():
            yield (
                f"In {counted(is_new.sum(), 'row')}, {name!r} has a value that training did not "
                f"see: {listing(values[is_new].unique())}."
            )


def _new_dates(values: pd.Series, settled: Settled | None, faults: Faults) -> Dates:
    """A column of which no cell can be read is refused. Any other bad cell spoils its own row."""
    name = str(values.name)
    dates = read_dates(values, settled)
    if (dates.is_unclear | dates.is_stray).all():
        cause = TWO_READINGS if dates.is_unclear[0] else "must be dates"
        raise InputError(
            f"the values of {name!r} {cause}. They begin with {values.iloc[0]!r}. "
            "Write them as in training, or as 2024-01-31."
        )
    faults.add_cells(dates.is_stray, name, values, ", which is no date")
    problem = f", which {TWO_READINGS}; write it as in training, or as 2024-01-31"
    faults.add_cells(dates.is_unclear, name, values, problem)
    if settled and settled.years:
        low, high = settled.years
        years = as_years(dates.moments)
        is_outside = (years < low - YEARS_BEFORE) | (years > high + YEARS_AFTER)
        # A program that lacks a date often writes the first moment of 1970.
        is_outside |= (dates.moments == EPOCH) & (low != EPOCH.year)
        problem = f", which is no likely date; training had {int(low)} to {int(high)}"
        faults.add_cells(is_outside.to_numpy(), name, values, problem)
    return dates


def _as_features(
    columns: dict[str, pd.Series], rows: int, units: dict[str, str], layout: Layout
) -> Features:
    """`layout` says which columns are texts and dates, and is filled in."""
    inputs = np.empty((rows, len(columns)))
    layout.shape = [len(columns)]
    layout.features = list(columns)
    layout.units = {name: units[name] for name in columns if units.get(name)}
    texts = pd.DataFrame({name: columns[name].fillna("") for name in layout.texts}, range(rows))
    for place, (name, values) in enumerate(columns.items()):
        if name in layout.texts:
            inputs[:, place] = values.map(lambda text: len(text.split()), na_action="ignore")
        elif name in layout.dates:
            inputs[:, place] = values
        elif is_numeric_dtype(values):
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
    return Features(inputs, layout, texts)
