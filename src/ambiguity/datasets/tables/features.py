"""A table's columns as inputs: numbers, categories, dates and free text, in training and later."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ambiguity.checks import InputError, counted, listing
from ambiguity.datasets import times
from ambiguity.datasets.dataset import Layout
from ambiguity.datasets.tables import audit
from ambiguity.datasets.tables.sheets import Sheet, column
from ambiguity.datasets.tables.spellings import as_flag, means_missing, respelt

FEW_ROWS = 100
LONGEST_GAP = 12  # characters of a word such as "unknown"


@dataclass(frozen=True)
class Features:
    inputs: np.ndarray
    layout: Layout
    texts: pd.DataFrame


def as_features(
    frame: pd.DataFrame, texts: Collection[str] = (), dates: Collection[str] = ()
) -> Features:
    """Numbers stay as they are, and other columns but `texts` and `dates` become categories."""
    layout = Layout([0], "float64", texts=[name for name in frame if name in texts])
    moments = {}
    for name in (name for name in frame if name in dates):
        ((day_first, moments[name]),) = date_readings(frame[name]).items()
        if day_first is not None:
            layout.day_first[name] = day_first
    origin = max(moments, key=lambda name: moments[name].count(), default="")
    columns = {}
    for name, values in frame.items():
        if name not in moments:
            columns[name] = values
            continue
        parts = {f"{name} ({part})" if part else name: [name, part] for part in times.PARTS}
        if name != origin:  # as an age or a length of stay is
            parts[f"{name} (from {origin})"] = [name, "", origin]
        layout.dates |= parts
        columns |= {feature: _of_dates(moments, *parts[feature]) for feature in parts}
    return _as_features(columns, len(frame), frame.attrs["units"], layout)


def _of_dates(moments: dict[str, pd.Series], name: str, part: str, origin: str = "") -> pd.Series:
    start = times.part_of(moments[origin], part) if origin else 0
    return pd.Series(times.part_of(moments[name], part) - start)


def date_readings(values: pd.Series, *, by_order: bool = True) -> dict[bool | None, pd.Series]:
    if is_numeric_dtype(values):
        return {}
    gaps = [
        value
        for value in values.dropna().unique()
        if len(value) < LONGEST_GAP and means_missing(value)
    ]
    return times.readings(values.mask(values.isin(gaps)), wall_clock=True, by_order=by_order)


def columns_of(layout: Layout) -> list[str]:
    """Those of a table that its features come from."""
    names = layout.features or []
    return list(dict.fromkeys(each for name in names for each in layout.columns_of(name)))


def as_plain_inputs(frame: pd.DataFrame, trained: Layout) -> np.ndarray | None:
    """The inputs of a few rows that hold only finite numbers and known categories, or else None.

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
            else:
                return None
    return inputs


def as_new_features(sheet: Sheet, trained: Layout) -> tuple[Features, list[str]]:
    """The features of `trained`, read in the light of what they held then; and notes."""
    found = {name: column(sheet.cells.columns, name, sheet.path) for name in columns_of(trained)}
    dates = {each for name in trained.dates for each in trained.columns_of(name)}
    frame = sheet.frame(
        text=[found[name] for name in (*trained.categories, *trained.texts, *dates)],
        only=found.values(),
        magnitudes={found[name]: known for name, known in trained.magnitudes.items()},
        measured=found.values(),
    )
    moments = {
        name: _new_moments(frame[found[name]], trained.day_first.get(name)) for name in dates
    }
    read = dict(frame.items())
    columns = {}
    for name in trained.features or []:
        if name in trained.dates:
            columns[name] = _of_dates(moments, *trained.dates[name])
            continue
        columns[name] = values = read[found[name]]
        if name in trained.categories:
            columns[name] = respelt(values, trained.categories[name])
        elif name not in trained.texts and not is_numeric_dtype(values):
            columns[name] = _flags_as_numbers(name, values, trained)
    units = {name: frame.attrs["units"].get(heading) for name, heading in found.items()}
    layout = Layout([0], "float64", texts=trained.texts, dates=trained.dates)
    return _as_features(columns, len(sheet), units, layout), list(_new_values(columns, trained))


def _new_values(columns: dict[str, pd.Series], trained: Layout) -> Iterator[str]:
    for name, known in trained.categories.items():
        values = columns[name]
        if (is_new := values.notna() & ~values.isin(known)).any():
            yield (
                f"In {counted(is_new.sum(), 'row')}, {name!r} has a value that training did not "
                f"see: {listing(values[is_new].unique())}."
            )


def _new_moments(values: pd.Series, day_first: bool | None) -> pd.Series:
    """Where the day could come first or second, it comes where it did in training."""
    if values.isna().all():
        return pd.Series(pd.NaT, values.index, dtype="datetime64[s]")
    found = date_readings(values, by_order=False)  # a few rows are often in order by chance
    if len(found) == 1:
        return next(iter(found.values()))
    if day_first in found:
        return found[day_first]
    cause = "may have the day or the month first" if found else "must be dates"
    raise InputError(
        f"the values of {values.name!r} {cause}. They begin with {values.dropna().iloc[0]!r}. "
        "Write them as 2024-01-31."
    )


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
            inputs[:, place] = (values.str.count(r"\s+") + 1).to_numpy(float, na_value=np.nan)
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


def _flags_as_numbers(name: str, values: pd.Series, trained: Layout) -> pd.Series:
    """True and False, where training had 1 and 0."""
    values = respelt(values, known=[])
    flags = {value: as_flag(value) for value in values.dropna().unique()}
    had_flags = trained.magnitudes.get(name) == [1, 1]
    if not had_flags or None in flags.values():
        raise InputError(audit.not_numbers(name, values))
    return values.map(flags).astype(float)
