"""Autocorrelation along the file or in time, and blocks for cross-validation that allow for it."""

from itertools import pairwise

import numpy as np
import pandas as pd

from ambiguity.methods.folds import assign_folds
from ambiguity.methods.pitfalls.trial import (
    MIN_Z_SCORE,
    MOST_ROWS,
    Outcome,
    TrialData,
    compare_group_folds,
    out_of_fold_correct,
    sample_rows,
    sample_whole_groups,
)

FEW = 20  # values, which may be sorted in an order of the user's own
MOST_SORTED_COLUMNS = 200  # that are tried as a key to sort by
MAX_INVERSIONS = 0.02  # the share of steps that may be out of order, as after late additions
MOST_PAIRS = 20_000
MIN_AUTOCORRELATION = 0.03  # at lag 1, from which an order gets a trial
DRIFT_AUTOCORRELATION = 0.1  # from which a date is taken as the time, whatever its trial shows
MANY_CLASSES = 10
IN_RUNS = 0.9  # the share of rows that follow one of their class, in a file of one after another
SEGMENT_ROWS = 20  # consecutive rows that are sampled together
DECAY = 0.2  # the share of the lag-1 autocorrelation that is left at the correlation length
CORRELATION_LENGTHS_PER_BLOCK = 10
BLOCKS = (10, 500)  # the fewest and the most
WINDOWS = (1, 4)  # rows to either side, whose means differ at a change point
END = 0.2  # the share of rows that a trial predicts at each end of the time


def strata(table: TrialData, order: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return each row's stratum (N,), and whether the rows in `order` are sorted by any column.

    A stratum is a class, within a value of each column by which the rows are sorted. Within it, a
    file that is merely sorted is like a shuffled one.
    """
    columns = {name: table.column(name) for name in list(table.columns)[:MOST_SORTED_COLUMNS]}
    candidates = [table.labels, *columns.values()]
    runs = np.zeros(len(table), int)  # of rows in `order` with equal keys
    is_sorted = False
    while True:
        within = runs[1:] == runs[:-1]
        is_key = (_is_sort_key(values[order], runs, within) for values in candidates)
        index = next((index for index, found in enumerate(is_key) if found), None)
        if index is None:
            break
        values = np.nan_to_num(candidates.pop(index)[order], nan=np.inf)
        runs = np.append(0, np.cumsum(~within | (values[1:] != values[:-1])))
        is_sorted = True
    found = np.empty(len(table), int)
    found[order] = pd.factorize(runs * (table.labels.max() + 1) + table.labels[order])[0]
    return found, is_sorted


def _is_sort_key(values: np.ndarray, runs: np.ndarray, within: np.ndarray) -> bool:
    """Return whether the values are sorted within each run of rows with equal earlier keys.

    They may rise, fall, or be a few values in any order that each form one unbroken run.
    """
    values = np.nan_to_num(values, nan=float(np.finfo(np.float32).max))
    steps = np.diff(values)[within]
    changes = np.count_nonzero(steps)
    if not changes:
        return False
    if min((steps > 0).sum(), (steps < 0).sum()) <= MAX_INVERSIONS * changes:
        return True
    if changes > FEW * (runs[-1] + 1):
        return False
    codes, distinct = pd.factorize(values)
    pairs = len(pd.unique(runs * len(distinct) + codes))
    return len(distinct) <= FEW and changes + runs[-1] + 1 == pairs


def _sort_by_stratum(order: np.ndarray, stratum_codes: np.ndarray) -> np.ndarray:
    """Return the row indices stratum by stratum, and within each stratum in `order`."""
    return order[np.argsort(stratum_codes[order], kind="stable")]


def autocorrelation(
    points: np.ndarray, order: np.ndarray, stratum_codes: np.ndarray, lag: int = 1
) -> float:
    """Return the multivariate autocorrelation at `lag` of the rows in `order`, within strata.

    It is 1 minus the ratio of the variogram to that of shuffled rows: about 0 for independent rows,
    and 1 where neighbours are identical. Rows that have no neighbour at that lag count as 0.
    """
    ordered = _sort_by_stratum(order, stratum_codes)
    shuffled = _sort_by_stratum(np.random.default_rng(0).permutation(order), stratum_codes)
    first = np.flatnonzero(stratum_codes[ordered[:-lag]] == stratum_codes[ordered[lag:]])
    share_paired = len(first) / len(order)
    first = first[sample_rows(len(first), MOST_PAIRS)]

    def squared_distance(rows: np.ndarray) -> float:
        return np.square(points[rows[first]] - points[rows[first + lag]]).sum()

    if_independent = squared_distance(shuffled)
    if not if_independent:
        return 0.0
    return float(share_paired * (1 - squared_distance(ordered) / if_independent))


def drifts(table: TrialData, order: np.ndarray) -> bool:
    """Return whether the rows are so autocorrelated in time that they are not exchangeable."""
    threshold = max(DRIFT_AUTOCORRELATION, MIN_Z_SCORE / len(order) ** 0.5)
    return autocorrelation(table.points, order, table.labels) >= threshold


def block_count(points: np.ndarray, order: np.ndarray, stratum_codes: np.ndarray) -> int:
    """Return the most blocks that leave each far longer than the correlation length."""
    length = np.bincount(stratum_codes)[stratum_codes].mean()
    decayed = DECAY * autocorrelation(points, order, stratum_codes)
    correlation_length = 1
    while decayed > 0 and 2 * correlation_length < length:
        if autocorrelation(points, order, stratum_codes, lag=correlation_length) <= decayed:
            break
        correlation_length *= 2
    return int(np.clip(length / (CORRELATION_LENGTHS_PER_BLOCK * correlation_length), *BLOCKS))


def blocks(
    points: np.ndarray, order: np.ndarray, stratum_codes: np.ndarray, count: int
) -> np.ndarray:
    """Return each row's block (N,), for blocked cross-validation.

    Each stratum is cut into `count` segments, and a block is the same segment of every stratum.
    """
    random = np.random.default_rng(0)
    # A stratum that is too short to cut goes whole into a random block.
    found = random.integers(count, size=stratum_codes.max() + 1)[stratum_codes]
    by_stratum = _sort_by_stratum(order, stratum_codes)
    sizes = np.bincount(stratum_codes)
    for end, size in zip(sizes.cumsum()[sizes >= count], sizes[sizes >= count], strict=True):
        rows = by_stratum[end - size : end]
        cuts = _change_points(points[rows], count)
        found[rows] = np.searchsorted(cuts, np.arange(size), side="right")
    return pd.factorize(found, sort=True)[0]


def _change_points(points: np.ndarray, count: int) -> list[int]:
    """Return `count` − 1 cuts, each at the largest change in mean near an evenly spaced position.

    One person's consecutive rows thus tend to stay together.
    """
    sums = np.vstack([np.zeros(points.shape[1]), points.cumsum(axis=0, dtype=float)])
    edges = np.round((np.arange(count) + 0.5) * len(points) / count).astype(int)
    cuts = []
    for first, last in pairwise(edges):
        positions = np.arange(max(first, 1), max(last, first + 1, 2))
        change = np.zeros(len(positions))
        for window in WINDOWS:
            width = np.minimum(window, np.minimum(positions, len(points) - positions)).clip(1)
            step = sums[positions + width] + sums[positions - width] - 2 * sums[positions]
            change += np.square(step).sum(axis=1) / width
        cuts.append(int(positions[change.argmax()]))
    return cuts


def compare_block_folds(
    table: TrialData, order: np.ndarray, before: np.ndarray | None
) -> tuple[np.ndarray, Outcome] | None:
    """Return blocks of the rows in `order`, and their trial; None without autocorrelation.

    The groups found `before` stay whole.
    """
    stratum_codes, _ = strata(table, order)
    if autocorrelation(table.points, order, stratum_codes) < MIN_AUTOCORRELATION:
        return None
    count = block_count(table.points, order, stratum_codes)
    found = blocks(table.points, order, stratum_codes, count)
    is_in_runs = np.mean(np.diff(table.labels[order]) == 0) >= IN_RUNS
    if is_in_runs and table.labels.max() >= MANY_CLASSES:  # then classes' segments are unrelated
        found = pd.factorize(table.labels * len(found) + found, sort=True)[0]
    if before is not None:  # such groups stay whole
        found = pd.factorize(pd.Series(found).groupby(before).transform("first"), sort=True)[0]
    segments = np.empty(len(order), int)  # in which a sample of the rows keeps its neighbours
    segments[order] = np.arange(len(order)) // SEGMENT_ROWS
    return found, compare_group_folds(table, found, before, rows=sample_whole_groups(segments))


def periods(times: np.ndarray, count: int) -> np.ndarray:
    """Return the codes (N,) of about `count` periods of equal size. Equal times stay together."""
    ranks = pd.Series(times).rank(method="min").to_numpy() - 1
    return np.unique(ranks * count // len(times), return_inverse=True)[1]


def compare_time_split(
    table: TrialData, times: np.ndarray, groups: np.ndarray | None, before: np.ndarray | None
) -> Outcome:
    """Compare a split by time with folds that keep only the groups found `before` whole.

    The earliest and the latest rows are each predicted from all others. Drift shows as well
    backwards as forwards, and a small table needs both ends for a significant result.
    """
    most = 2 * MOST_ROWS  # as only a part of them is tested
    rows = sample_rows(len(table), most) if groups is None else sample_whole_groups(groups, most)
    sample = table.at(rows)
    times = times[rows]
    if groups is not None:
        times = pd.Series(times).groupby(groups[rows]).transform("median").to_numpy()
    early = min(np.quantile(times, END, method="lower"), np.nextafter(times.max(), -np.inf))
    late = max(np.quantile(times, 1 - END, method="higher"), np.nextafter(early, np.inf))
    ends = np.select([times <= early, times >= late], [0, 1], default=-1)
    trusting_folds = assign_folds(sample.labels, None if before is None else before[rows])
    trusting = out_of_fold_correct(sample, trusting_folds)
    guarded = out_of_fold_correct(sample, ends)
    is_tested = ends >= 0
    return Outcome(trusting[is_tested], guarded[is_tested])
