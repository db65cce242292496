"""Rows that are like their neighbours in the file or in time, and the blocks that they make."""

from itertools import pairwise

import numpy as np
import pandas as pd

from ambiguity.methods.pitfalls.trial import (
    CLEARLY,
    MOST_ROWS,
    Outcome,
    TrialData,
    by_groups,
    folds_of,
    right,
    some_rows,
    whole_groups,
)

FEW = 20  # values, which may be sorted in an order of the user's own
MOST_SORTED_COLUMNS = 200  # that are tried as a key to sort by
STRAYS = 0.02  # the share of steps that may run against a sorting, as after a few late additions
MOST_PAIRS = 20_000
ALIKE = 0.03  # the likeness of neighbours that earns their order a trial
DRIFTING = 0.1  # and that makes a date the time, whatever its trial shows
MANY_CLASSES = 10
IN_RUNS = 0.9  # the share of rows that follow one of their class, in a file of one after another
STRETCH = 20  # rows
FADED = 0.2  # of the likeness of next rows, at the lag that counts as its reach
REACHES_IN_A_BLOCK = 10
BLOCKS = (10, 500)
WINDOWS = (1, 4)  # rows to either side, whose means differ where something new begins
END = 0.2  # the share of rows that a trial predicts at each end of the time


def strata(table: TrialData, order: np.ndarray) -> tuple[np.ndarray, bool]:
    """The rows that only chance would put in order, and whether they were sorted at all.

    A stratum is a class, within a value of each column by which the rows are sorted. Within it, a
    file that is merely sorted is like a shuffled one.
    """
    columns = {name: table.column(name) for name in list(table.columns)[:MOST_SORTED_COLUMNS]}
    waiting = [table.labels, *columns.values()]
    runs = np.zeros(len(table), int)  # of rows in `order` with equal keys
    is_sorted = False
    while True:
        within = runs[1:] == runs[:-1]
        place = next(
            (place for place, values in enumerate(waiting) if _is_key(values[order], runs, within)),
            None,
        )
        if place is None:
            break
        values = np.nan_to_num(waiting.pop(place)[order], nan=np.inf)
        runs = np.append(0, np.cumsum(~within | (values[1:] != values[:-1])))
        is_sorted = True
    found = np.empty(len(table), int)
    found[order] = pd.factorize(runs * (table.labels.max() + 1) + table.labels[order])[0]
    return found, is_sorted


def _is_key(values: np.ndarray, runs: np.ndarray, within: np.ndarray) -> bool:
    """Whether within each run they rise, or fall, or are a few values that each come once."""
    values = np.nan_to_num(values, nan=float(np.finfo(np.float32).max))
    steps = np.diff(values)[within]
    changes = np.count_nonzero(steps)
    if not changes:
        return False
    if min((steps > 0).sum(), (steps < 0).sum()) <= STRAYS * changes:
        return True
    if changes > FEW * (runs[-1] + 1):
        return False
    codes, distinct = pd.factorize(values)
    pairs = len(pd.unique(runs * len(distinct) + codes))
    return len(distinct) <= FEW and changes + runs[-1] + 1 == pairs


def in_lines(order: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """The rows line by line, and within each line in `order`."""
    return order[np.argsort(lines[order], kind="stable")]


def likeness(points: np.ndarray, order: np.ndarray, lines: np.ndarray, lag: int = 1) -> float:
    """How much nearer rows lie that are `lag` apart in their line than any two: 0 to 1."""
    lined = in_lines(order, lines)
    shuffled = in_lines(np.random.default_rng(0).permutation(order), lines)
    first = np.flatnonzero(lines[lined[:-lag]] == lines[lined[lag:]])
    share = len(first) / len(order)  # a line of one row has no neighbours, alike or not
    first = first[some_rows(len(first), MOST_PAIRS)]
    near, usual = (
        np.square(points[rows[first]] - points[rows[first + lag]]).sum()
        for rows in (lined, shuffled)
    )
    return float(share * (1 - near / usual)) if usual else 0.0


def drifts(table: TrialData, order: np.ndarray) -> bool:
    """Whether rows are so like their neighbours in time that later ones are no fair draw."""
    least = max(DRIFTING, CLEARLY / len(order) ** 0.5)
    return likeness(table.points, order, table.labels) >= least


def block_count(points: np.ndarray, order: np.ndarray, lines: np.ndarray) -> int:
    """As many as leave each block far longer than the likeness of neighbours reaches."""
    length = np.bincount(lines)[lines].mean()
    faded = FADED * likeness(points, order, lines)
    reach = 1
    while faded > 0 and 2 * reach < length and likeness(points, order, lines, reach) > faded:
        reach *= 2
    return int(np.clip(length / (REACHES_IN_A_BLOCK * reach), *BLOCKS))


def blocks(points: np.ndarray, order: np.ndarray, lines: np.ndarray, count: int) -> np.ndarray:
    """Each line is cut into `count` stretches, and a block is the same stretch of every line."""
    random = np.random.default_rng(0)
    found = random.integers(count, size=lines.max() + 1)[lines]  # where a line is too short to cut
    lined = in_lines(order, lines)
    sizes = np.bincount(lines)
    for end, size in zip(sizes.cumsum()[sizes >= count], sizes[sizes >= count], strict=True):
        rows = lined[end - size : end]
        found[rows] = np.searchsorted(_cuts(points[rows], count), np.arange(size), side="right")
    return pd.factorize(found, sort=True)[0]


def _cuts(points: np.ndarray, count: int) -> list[int]:
    """Near even steps, where the rows change most. So one person's rows tend to stay together."""
    sums = np.vstack([np.zeros(points.shape[1]), points.cumsum(axis=0, dtype=float)])
    edges = np.round((np.arange(count) + 0.5) * len(points) / count).astype(int)
    cuts = []
    for first, last in pairwise(edges):
        places = np.arange(max(first, 1), max(last, first + 1, 2))
        change = np.zeros(len(places))
        for window in WINDOWS:
            width = np.minimum(window, np.minimum(places, len(points) - places)).clip(1)
            step = sums[places + width] + sums[places - width] - 2 * sums[places]
            change += np.square(step).sum(axis=1) / width
        cuts.append(int(places[change.argmax()]))
    return cuts


def by_blocks(
    table: TrialData, order: np.ndarray, before: np.ndarray | None
) -> tuple[np.ndarray, Outcome] | None:
    """Blocks of the rows in `order`, and their trial. None where neighbours are not alike."""
    lines, _ = strata(table, order)
    if likeness(table.points, order, lines) < ALIKE:
        return None
    found = blocks(table.points, order, lines, block_count(table.points, order, lines))
    is_in_runs = np.mean(np.diff(table.labels[order]) == 0) >= IN_RUNS
    if is_in_runs and table.labels.max() >= MANY_CLASSES:  # then their stretches share nothing
        found = pd.factorize(table.labels * len(found) + found, sort=True)[0]
    if before is not None:  # such groups stay whole
        found = pd.factorize(pd.Series(found).groupby(before).transform("first"), sort=True)[0]
    stretches = np.empty(len(order), int)  # in which a sample of the rows keeps its neighbours
    stretches[order] = np.arange(len(order)) // STRETCH
    return found, by_groups(table, found, before, rows=whole_groups(stretches))


def periods(times: np.ndarray, count: int) -> np.ndarray:
    """About `count` blocks in order of time, numbered from 0. Equal times stay together."""
    ranks = pd.Series(times).rank(method="min").to_numpy() - 1
    return np.unique(ranks * count // len(times), return_inverse=True)[1]


def by_time(
    table: TrialData, times: np.ndarray, groups: np.ndarray | None, before: np.ndarray | None
) -> Outcome:
    """The rows at either end of the time, each from the others, against folds by `before`.

    Drift shows as well backwards as forwards, and a small table needs both to tell it from chance.
    """
    most = 2 * MOST_ROWS  # as only a part of them is tested
    rows = some_rows(len(table), most) if groups is None else whole_groups(groups, most)
    some = table.at(rows)
    times = times[rows]
    if groups is not None:
        times = pd.Series(times).groupby(groups[rows]).transform("median").to_numpy()
    early = min(np.quantile(times, END, method="lower"), np.nextafter(times.max(), -np.inf))
    late = max(np.quantile(times, 1 - END, method="higher"), np.nextafter(early, np.inf))
    ends = np.select([times <= early, times >= late], [0, 1], default=-1)
    trusting = right(some, folds_of(some, None if before is None else before[rows]))
    return Outcome(trusting[ends >= 0], right(some, ends)[ends >= 0])
