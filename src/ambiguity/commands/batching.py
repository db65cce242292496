"""The batches into which `monitor` cuts new rows: by a column's values, or by periods of time."""

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, counted
from ambiguity.datasets import times
from ambiguity.datasets.breakdown import NOT_RECORDED
from ambiguity.datasets.dataset import Source

MOST_BATCHES = 1000
MOST_PERIODS = 60
LEAST_ROWS = 50  # of a typical period
UNITS = ("D", "W", "M", "Q", "Y")


def batches_of(source: Source, by: str | None, time: str | None) -> dict[str, np.ndarray] | None:
    """The rows of each batch, or None if all are one."""
    name = by or time or source.nature.series
    if name is None:
        return None
    if source.known is None or name not in source.known:
        raise InputError(f"the new data have no column {name!r} to make batches by.")
    values = source.known[name].rename(name)
    return _periods(values) if time else _by_value(values.fillna(NOT_RECORDED))


def _by_value(values: pd.Series) -> dict[str, np.ndarray]:
    """In the order in which they first occur."""
    if values.nunique() > MOST_BATCHES:
        raise InputError(
            f"{values.name!r} would make {counted(values.nunique(), 'batch', 'batches')}, and the "
            f"most is {MOST_BATCHES:,}. For a time, give --time."
        )
    places = values.groupby(values, sort=False).indices
    return {str(name): places[name] for name in values.unique()}


def _periods(values: pd.Series) -> dict[str, np.ndarray]:
    """Days, weeks, months, quarters or years: the shortest that are large enough and few enough."""
    order = np.argsort(times.as_times(values), kind="stable")
    in_order = values.iloc[order].reset_index(drop=True)
    moments = next(iter(times.readings(in_order, wall_clock=True).values()), None)
    count = int(np.clip(len(values) // LEAST_ROWS, 1, MOST_PERIODS))
    if moments is not None:
        choices = [moments.dt.to_period(unit) for unit in UNITS]
        names = next((each for each in choices if each.nunique() <= count), choices[-1]).astype(
            "str"
        )
    elif values.nunique() <= count:
        names = in_order
    else:
        codes, _ = pd.factorize(in_order)
        stretches = in_order.groupby(np.searchsorted(codes, codes) * count // len(values))
        names = stretches.transform("first") + " to " + stretches.transform("last")
    return {name: np.sort(order[rows]) for name, rows in _by_value(names).items()}
