"""The batches into which `monitor` cuts new rows: by a column's values, or by periods of time."""

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, counted
from ambiguity.datasets import times
from ambiguity.datasets.breakdown import NOT_RECORDED
from ambiguity.datasets.dataset import Source
from ambiguity.datasets.tables.cells import folded
from ambiguity.datasets.tables.dates import TWO_READINGS, Settled, find_dates, read_dates
from ambiguity.datasets.tables.spellings import tidied

MOST_BATCHES = 1000
MOST_PERIODS = 60
LEAST_ROWS = 50  # of a typical period
UNITS = ("D", "W", "M", "Q", "Y")


def batches_of(source: Source, by: str | None, time: str | None) -> dict[str, np.ndarray] | None:
    """The rows of each batch, or None if all are one."""
    name = by or time or source.nature.series
    if name is None:
        return None
    frames = (each for each in (source.carried, source.known) if each is not None)
    values = next((frame[name] for frame in frames if name in frame), None)
    if values is None:
        raise InputError(f"the new data have no column {name!r} to make batches by.")
    if not time:
        return _by_value(tidied(values).fillna(NOT_RECORDED))
    layout = source.layout
    trained = (
        each for each in (*layout.date_years, *layout.day_first) if folded(each) == folded(name)
    )
    return _periods(values, Settled.of(layout, next(trained, name)))


def _by_value(values: pd.Series) -> dict[str, np.ndarray]:
    """In the order in which they first occur."""
    if values.nunique() > MOST_BATCHES:
        raise InputError(
            f"{values.name!r} would make {counted(values.nunique(), 'batch', 'batches')}, and the "
            f"most is {MOST_BATCHES:,}. For a time, give --time."
        )
    places = values.groupby(values, sort=False).indices
    return {str(name): places[name] for name in values.unique()}


def _periods(values: pd.Series, settled: Settled | None) -> dict[str, np.ndarray]:
    """The periods in their order, and then the rows that have no time.

    Dates are read as training `settled`, if it had this column.
    """
    dates = read_dates(values, settled) if settled else find_dates(values)
    if dates and not dates.has_one_reading and dates.is_unclear.any():
        raise InputError(
            f"in the time {values.name!r}, {values[dates.is_unclear].iloc[0]!r} {TWO_READINGS}. "
            "Write the dates as 2024-01-31."
        )
    is_timed = (dates.moments if dates else values).notna().to_numpy()
    if not is_timed.any():
        raise InputError(f"the time {values.name!r} has no date or number in any row.")
    timed = np.flatnonzero(is_timed)
    moments = dates.moments.iloc[timed] if dates else None
    order = np.argsort(
        times.as_times(values.iloc[timed]) if moments is None else moments.to_numpy(), kind="stable"
    )
    in_order = (
        (values.iloc[timed] if moments is None else moments).iloc[order].reset_index(drop=True)
    )
    names = _period_names(in_order)
    batches = {name: np.sort(timed[order[rows]]) for name, rows in _by_value(names).items()}
    return batches if is_timed.all() else batches | {NOT_RECORDED: np.flatnonzero(~is_timed)}


def _period_names(in_order: pd.Series) -> pd.Series:
    """Days, weeks, months, quarters or years: the shortest that are large enough and few enough.

    Numbers are cut into stretches of about equal size.
    """
    count = int(np.clip(len(in_order) // LEAST_ROWS, 1, MOST_PERIODS))
    if in_order.dtype.kind == "M":
        choices = [in_order.dt.to_period(unit) for unit in UNITS]
        return next((each for each in choices if each.nunique() <= count), choices[-1]).astype(
            "str"
        )
    if in_order.nunique() <= count:
        return in_order
    codes, _ = pd.factorize(in_order)
    stretches = in_order.groupby(np.searchsorted(codes, codes) * count // len(in_order))
    return stretches.transform("first") + " to " + stretches.transform("last")
