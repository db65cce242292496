"""Which values of a row are a signal: those whose order says how alike they are."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from ambiguity.arrays import as_array

Channels = dict[str, list[int]]  # by name: the places of its steps within a flattened row

NUMBER = re.compile(r"((?<![^\W_])-?\d+(?:\.\d+)?|\d+(?:\.\d+)?)")
LEAST_STEPS = 20
FEW_CHANNELS = 16  # an array with no more is too narrow for an image, if it is twice as long
FEW_VALUES = 11  # distinct ones, as the answers to a questionnaire have
MOST_ROWS = 1000  # that are looked at
MOST_VALUES = 2_000_000
LEAST_ROWS = 10
LEAST_ORDER = 0.8  # blocks of related columns, as in an ordinary table, reach 0.75 at most
LONG_RUN = 256  # columns, which are too many for such a table, so that a weaker order will do
LEAST_ORDER_IF_LONG = 0.6
ALPHA = 1e-4
LINE_BREAK = 1.25  # times as unlike as other neighbours


def signal_of_table(
    values: np.ndarray, names: Sequence[str], others: Collection[str] = (), *, is_sure: bool = False
) -> Channels:
    """Return the runs of numbered columns, such as `x1` to `x200`, whose neighbours are alike.

    The `others` are no numbers. Of runs with different lengths, those with the most columns in all
    are taken. With `is_sure`, the names alone decide.
    """
    sample = _sample(values)
    by_length: dict[int, Channels] = defaultdict(dict)
    for name, places in _numbered_runs(names, set(others)).items():
        if is_sure or _is_a_signal(sample[:, places]):
            by_length[len(places)][name] = places
    return by_length[max(by_length, key=lambda steps: steps * len(by_length[steps]), default=0)]


def signal_of_array(values: np.ndarray, *, is_sure: bool = False) -> Channels:
    """Return the channels of rows (N, steps) or (N, channels, steps), unless they are no signal.

    The longer of a row's two axes holds the steps. Rows are images if they are bytes, or if their
    values are in order along both axes.
    """
    if values.ndim not in (2, 3):
        return {}
    places = np.atleast_2d(np.arange(math.prod(values.shape[1:])).reshape(values.shape[1:]))
    places = places.T if len(places) > places.shape[1] else places
    channels, steps = places.shape
    traces = _sample(values.reshape(len(values), -1))[:, places]
    if is_sure or steps < LEAST_STEPS:
        is_signal = is_sure and steps > 1
    elif values.ndim == 2:
        is_signal = _is_a_signal(traces[:, 0])
    elif values.dtype in (np.uint8, bool):
        is_signal = False
    elif channels <= min(FEW_CHANNELS, steps // 2):
        is_signal = True
    else:
        along, across = traces.reshape(-1, steps), traces.swapaxes(1, 2).reshape(-1, channels)
        is_signal = _are_in_order(_sample(along)) and not _are_in_order(_sample(across))
    names = [f"channel {index}" for index in range(channels)] if channels > 1 else ["signal"]
    return dict(zip(names, places.tolist(), strict=True)) if is_signal else {}


def signal_of(given: Any, values: np.ndarray, categorical: Sequence[int]) -> np.ndarray | None:
    """Return the places of any signal in a data frame or array, whose flat rows are `values`."""
    if not isinstance(given, pd.DataFrame):
        array = as_array("features", given)
        return as_places(signal_of_array(array if array.ndim > 2 else values))
    names = list(map(str, given.columns))
    return as_places(signal_of_table(values, names, [names[place] for place in categorical]))


def as_places(channels: Channels) -> np.ndarray | None:
    """Return the places (channels, steps), or None if there is no signal."""
    return np.array(list(channels.values())) if channels else None


def _sample(values: np.ndarray) -> np.ndarray:
    count = np.clip(MOST_VALUES // max(1, values.shape[1]), LEAST_ROWS, MOST_ROWS)
    return values[np.random.default_rng(0).permutation(len(values))[:count]]


def _numbered_runs(names: Sequence[str], others: set[str]) -> Channels:
    """Return the columns whose names differ in one number alone, in the order of that number."""
    runs: dict[str, list[tuple[float, int]]] = defaultdict(list)
    for place, name in enumerate(names):
        parts = [] if name in others else NUMBER.split(name)
        for index in range(1, len(parts), 2):
            pattern = "".join([*parts[:index], "*", *parts[index + 1 :]])
            runs[pattern].append((float(parts[index]), place))
    found: Channels = {}
    taken: set[int] = set()
    for pattern, run in sorted(runs.items(), key=lambda item: -len(item[1])):
        places = [place for _, place in sorted(run)]
        if len(places) >= LEAST_STEPS and taken.isdisjoint(places):
            found[pattern] = places
            taken.update(places)
    return found


def _is_a_signal(values: np.ndarray) -> bool:
    is_measured = len(pd.unique(values.ravel())) > FEW_VALUES
    return is_measured and _are_in_order(values) and not _is_a_flat_image(values)


def _are_in_order(values: np.ndarray) -> bool:
    """Return whether, of three evenly spaced columns, the outer two mostly correlate least.

    A correlation matrix with that property is called a Robinson matrix in seriation. Several
    spacings are tried, since noise hides it at short ones and a rhythm at long ones.
    """
    if len(values) < LEAST_ROWS:
        return False
    ranks = _normalised_ranks(values)
    least = LEAST_ORDER if values.shape[1] <= LONG_RUN else LEAST_ORDER_IF_LONG
    for lag in (2**power for power in range(int(math.log2(ranks.shape[1] / 4)))):
        near, far = _correlations(ranks, lag), _correlations(ranks, 2 * lag)
        gains = np.concatenate([near[:-lag] - far, near[lag:] - far])
        count, wins = np.count_nonzero(gains), np.count_nonzero(gains > 0)
        # The two comparisons within a triple depend on each other, and so count as one.
        if wins > least * count and bdtrc(wins // 2 - 1, count // 2, 0.5) < ALPHA:
            return True
    return False


def _is_a_flat_image(values: np.ndarray) -> bool:
    """Return whether the columns are a square's pixels, whose lines end unlike the next begin."""
    side = math.isqrt(values.shape[1])
    if side**2 != values.shape[1]:
        return False
    with_next = _correlations(_normalised_ranks(values), 1)
    at_line_ends = with_next[side - 1 :: side]
    return bool(np.mean(1 - at_line_ends) > LINE_BREAK * np.mean(1 - with_next))


def _normalised_ranks(values: np.ndarray) -> np.ndarray:
    ranks = pd.DataFrame(values).rank().to_numpy()
    centred = np.nan_to_num(ranks - (np.isfinite(ranks).sum(axis=0) + 1) / 2)
    return centred / np.linalg.norm(centred, axis=0).clip(1e-12)


def _correlations(ranks: np.ndarray, lag: int) -> np.ndarray:
    """Return Spearman's correlation of each column with the one `lag` places on."""
    return np.vecdot(ranks.T[:-lag], ranks.T[lag:])
