"""Autocorrelation along the file or in time, and blocks for cross-validation that allow for it."""

from itertools import pairwise

import numpy as np
import pandas as pd

from ambiguity.methods.folds import FOLDS, assign_folds
from ambiguity.methods.pitfalls import trial
from ambiguity.methods.pitfalls.trial import Outcome, TrialData

FEW = 20  # values, which may be sorted in an order of the user's own
MOST_SORTED_COLUMNS = 200  # that are tried as a key to sort by
MAX_INVERSIONS = 0.02  # the share of steps that may be out of order, as after late additions
MIN_AUTOCORRELATION = 0.03  # at lag 1, from which an order gets a trial
DRIFT_AUTOCORRELATION = 0.1  # from which a date is taken as the time, whatever its trial shows
DECAY = 0.2  # the share of the lag-1 autocorrelation that is left at the correlation length
CORRELATION_LENGTHS_PER_BLOCK = 10
MOST_BLOCKS = 500
LEAST_PERIODS = 20
WINDOWS = (1, 4)  # rows to either side, whose means differ at a change point
END = 0.2  # the share of rows that a trial predicts at each end of the time


def confirmed_blocks(
    table: TrialData, before: np.ndarray | None, sites: np.ndarray | None
) -> tuple[np.ndarray, Outcome] | None:
    """Return blocks of neighbouring rows and their trial, if holding them out lowers the accuracy.

    The blocks are as short as the autocorrelation allows, unless five long ones do worse still.
    They are cut within each of the `sites`, and the groups found `before` stay whole.
    """
    order = np.arange(len(table))
    runs = _crossed(sorted_runs(table, order), sites)
    strata = _crossed(runs, table.labels)
    if autocorrelation(table.points, order, strata) < MIN_AUTOCORRELATION:
        return None
    counts = FOLDS, block_count(table.points, order, strata)
    long, short = (blocks(table.points, runs, strata, count) for count in counts)
    if trial.holds_out_classes(long, table.labels):  # the file has one class after another
        long, short = (
            _crossed(strata, blocks(table.points, strata, strata, count)) for count in counts
        )
    if before is not None:
        long, short = (
            pd.factorize(pd.Series(each).groupby(before).transform("first"), sort=True)[0]
            for each in (long, short)
        )
    rows = trial.sample_whole_groups(order // trial.LEAST_GROUP_ROWS)  # which keep their neighbours
    is_long = counts[1] > FOLDS and trial.compare_group_folds(table, long, short, rows=rows).drops()
    found = long if is_long else short
    outcome = trial.compare_group_folds(table, found, before, rows=rows)
    return (found, outcome) if outcome.drops() else None


def sorted_runs(table: TrialData, order: np.ndarray) -> np.ndarray:
    """Return codes (N,) for the runs of rows in `order` that are equal in all they are sorted by.

    Within such a run, a file that is merely sorted is like a shuffled one.
    """
    columns = [table.column(name) for name in list(table.columns)[:MOST_SORTED_COLUMNS]]
    candidates = [table.labels, *columns]
    runs = np.zeros(len(table), int)
    while True:
        within = runs[1:] == runs[:-1]
        is_key = (_is_sort_key(values[order], runs, within) for values in candidates)
        index = next((index for index, found in enumerate(is_key) if found), None)
        if index is None:
            return runs[np.argsort(order)]
        values = np.nan_to_num(candidates.pop(index)[order], nan=np.inf)
        runs = np.append(0, np.cumsum(~within | (values[1:] != values[:-1])))


def _crossed(codes: np.ndarray, others: np.ndarray | None) -> np.ndarray:
    return codes if others is None else pd.factorize(codes * (others.max() + 1) + others)[0]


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


def _sort_by_stratum(order: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Return the row indices stratum by stratum, and within each stratum in `order`."""
    return order[np.argsort(strata[order], kind="stable")]


def autocorrelation(
    points: np.ndarray, order: np.ndarray, strata: np.ndarray, lag: int = 1
) -> float:
    """Return the multivariate autocorrelation at `lag` of the rows in `order`, within strata.

    It is 1 minus the ratio of the variogram to that of shuffled rows: about 0 for independent rows,
    and 1 where neighbours are identical. Rows that have no neighbour at that lag count as 0.
    """
    ordered = _sort_by_stratum(order, strata)
    shuffled = _sort_by_stratum(np.random.default_rng(0).permutation(order), strata)
    first = np.flatnonzero(strata[ordered[:-lag]] == strata[ordered[lag:]])
    share_paired = len(first) / len(order)
    first = first[trial.sample_rows(len(first), 10 * trial.MOST_ROWS)]

    def squared_distance(rows: np.ndarray) -> float:
        return np.square(points[rows[first]] - points[rows[first + lag]]).sum()

    if_independent = squared_distance(shuffled)
    if not if_independent:
        return 0.0
    return float(share_paired * (1 - squared_distance(ordered) / if_independent))


def drifts(table: TrialData, order: np.ndarray) -> bool:
    """Return whether the rows are so autocorrelated in time that they are not exchangeable."""
    threshold = max(DRIFT_AUTOCORRELATION, trial.MIN_Z_SCORE / len(order) ** 0.5)
    return autocorrelation(table.points, order, table.labels) >= threshold


def block_count(points: np.ndarray, order: np.ndarray, strata: np.ndarray) -> int:
    """Return the most blocks that leave each far longer than the correlation length."""
    length = np.bincount(strata)[strata].mean()
    decayed = DECAY * autocorrelation(points, order, strata)
    correlation_length = 1
    while decayed > 0 and 2 * correlation_length < length:
        if autocorrelation(points, order, strata, lag=correlation_length) <= decayed:
            break
        correlation_length *= 2
    return int(
        np.clip(length / (CORRELATION_LENGTHS_PER_BLOCK * correlation_length), FOLDS, MOST_BLOCKS)
    )


def blocks(points: np.ndarray, runs: np.ndarray, strata: np.ndarray, count: int) -> np.ndarray:
    """Return each row's block (N,), which is the same one of `count` segments in every run.

    Each cut is at the largest change near an evenly spaced position, so that one person's
    consecutive rows tend to stay together. A run that is too short goes whole into a random block.
    """
    line = np.argsort(runs, kind="stable")
    change = _change_scores(points[line], strata[line])
    found = np.random.default_rng(0).integers(count, size=runs.max() + 1)[runs]
    sizes = np.bincount(runs)
    for end, size in zip(sizes.cumsum()[sizes >= count], sizes[sizes >= count], strict=True):
        edges = end - size + np.ceil((np.arange(count) + 0.5) * size / count).astype(int)
        cuts = [first + change[first:last].argmax() for first, last in pairwise(edges)]
        found[line[end - size : end]] = np.searchsorted(cuts, np.arange(end - size, end), "right")
    return pd.factorize(found, sort=True)[0]


def _change_scores(points: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Return (N,) how far the means of all strata differ before and from each row."""
    rows = np.argsort(strata, kind="stable")
    sums = np.vstack([np.zeros(points.shape[1]), points[rows].cumsum(axis=0, dtype=float)])
    steps = 1 + np.flatnonzero(np.diff(strata[rows]) == 0)  # to the next row of a stratum
    start, end = (np.searchsorted(strata[rows], strata[rows[steps]], s) for s in ("left", "right"))
    change = np.zeros(len(steps))
    for window in WINDOWS:
        width = np.minimum(window, np.minimum(steps - start, end - steps))
        difference = sums[steps + width] + sums[steps - width] - 2 * sums[steps]
        change += np.square(difference).sum(axis=1) / width
    # A step counts for a cut anywhere between its two rows.
    begins, ends = (np.bincount(rows[at] + 1, change, len(rows) + 1) for at in (steps - 1, steps))
    return np.cumsum(begins - ends)[:-1]


def periods(table: TrialData, times: np.ndarray) -> np.ndarray:
    """Return the codes (N,) of periods of equal size. Equal times stay together."""
    count = LEAST_PERIODS
    if table.columns:
        time_order = np.argsort(times, kind="stable")
        count = max(count, block_count(table.points, time_order, np.zeros(len(times), int)))
    ranks = pd.Series(times).rank(method="min").to_numpy() - 1
    return np.unique(ranks * count // len(times), return_inverse=True)[1]


def compare_time_split(
    table: TrialData, times: np.ndarray, groups: np.ndarray | None, before: np.ndarray | None
) -> Outcome:
    """Compare a split by time with folds that keep only the groups found `before` whole.

    The earliest and the latest rows are each predicted from all others. Drift shows as well
    backwards as forwards, and a small table needs both ends for a significant result.
    """
    most = 2 * trial.MOST_ROWS  # as only a part of them is tested
    rows = trial.sample_whole_groups(np.arange(len(table)) if groups is None else groups, most)
    sample = table.at(rows)
    times = times[rows]
    if groups is not None:
        times = pd.Series(times).groupby(groups[rows]).transform("median").to_numpy()
    early = min(np.quantile(times, END, method="lower"), np.nextafter(times.max(), -np.inf))
    late = max(np.quantile(times, 1 - END, method="higher"), np.nextafter(early, np.inf))
    ends = np.select([times <= early, times >= late], [0, 1], default=-1)
    trusting_folds = assign_folds(sample.labels, None if before is None else before[rows])
    outcome = Outcome(*(trial.out_of_fold_correct(sample, each) for each in (trusting_folds, ends)))
    return outcome[ends >= 0]
