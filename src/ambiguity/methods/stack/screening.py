"""Feature screening: which columns bear on the label, alone or given a few others.

Flexible learners drown in irrelevant columns, and an interaction such as a chessboard shows in
no single column. So columns are cut at their quantiles, and each is put to a G-test of
conditional independence from the label, given every small set of other columns.

On such interactions, scikit-learn's `f_classif` costs the stack up to 9 points of accuracy. The
importances of extra trees cost up to 2.4, and make a fit a third slower (docs/benchmarks.md).
"""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.special import xlogy
from sklearn.utils import gen_batches

MOST_ROWS = 20_000
BLOCK_VALUES = 200_000
N_LOG_N = xlogy(np.arange(MOST_ROWS + 1), np.arange(MOST_ROWS + 1))


@dataclass(frozen=True)
class Screen:
    conditions: int  # how many other columns a test is conditioned on
    bins: int  # of each column
    most_columns: int | None = None  # that take part: the best so far


SCREENS = [
    Screen(conditions=0, bins=8),
    Screen(conditions=0, bins=2),
    Screen(conditions=1, bins=8, most_columns=32),
    Screen(conditions=1, bins=4, most_columns=128),
    Screen(conditions=1, bins=2, most_columns=256),
    Screen(conditions=2, bins=4, most_columns=16),
    Screen(conditions=2, bins=2, most_columns=30),
    Screen(conditions=3, bins=2, most_columns=12),
]


def relevant_columns(scores: np.ndarray, most: int) -> np.ndarray:
    """Return up to `most` columns that pass, or the best `most` where none does."""
    best = best_columns(scores, most)
    return best[scores[best] > 0] if scores.max() > 0 else best


def best_columns(scores: np.ndarray, most: int) -> np.ndarray:
    return np.sort(np.argsort(-scores, kind="stable")[:most])


def screening_scores(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return (D,): by how many standard deviations each column passes its best test."""
    stride = math.ceil(len(points) / MOST_ROWS)
    points = points[::stride]
    labels = labels[::stride]
    ordered = np.sort(points, axis=0)
    binned = {bins: _binned(points, ordered, bins) for bins in {screen.bins for screen in SCREENS}}
    scores = np.full(points.shape[1], -np.inf)
    for screen in SCREENS:
        columns = best_columns(scores, screen.most_columns or len(scores))
        if len(columns) > screen.conditions:
            found = _best_z_scores(binned[screen.bins][:, columns], labels, screen)
            scores[columns] = np.maximum(scores[columns], found)
    return scores


def _binned(points: np.ndarray, ordered: np.ndarray, bins: int) -> np.ndarray:
    """Return quantile bins. A cut at a column's maximum goes below it, to split binary ones."""
    highest = points == ordered[-1]
    cuts = ordered[np.arange(1, bins) * len(points) // bins]
    return np.stack([(points > cut) | highest for cut in cuts]).sum(axis=0, dtype=np.int8)


def _best_z_scores(binned: np.ndarray, labels: np.ndarray, screen: Screen) -> np.ndarray:
    """Return each column's largest z-score over all conditioning sets, less that of chance."""
    rows, width = binned.shape
    bins = screen.bins
    cells = bins**screen.conditions
    classes = labels.max() + 1
    indicators = (binned[:, None, :] == np.arange(bins)[:, None]).reshape(rows, -1)
    indicators = indicators.astype(np.int16)  # counts stay under MOST_ROWS
    conditioning_sets = np.array(list(combinations(range(width), screen.conditions)), int)
    columns = np.ascontiguousarray(binned.T, dtype=np.int32)
    best = np.full(width, -np.inf)
    at_once = max(1, BLOCK_VALUES // (cells * classes * bins * width + rows))
    for block in gen_batches(len(conditioning_sets), at_once):
        count = block.stop - block.start
        cell = np.arange(count, dtype=np.int32)[:, None]
        for members in conditioning_sets[block].T:
            cell = cell * bins + columns[members]
        entries = (cell * classes + labels).T.ravel()  # each row's, in each set's table
        row_starts = count * np.arange(rows + 1)
        membership = sparse.csc_array(
            (np.ones(len(entries), np.int16), entries, row_starts),
            shape=(count * cells * classes, rows),
        )
        tables = (membership @ indicators).reshape(count, cells, classes, bins, width)
        best = np.maximum(best, _z_scores(tables).max(axis=0))
    tests = len(conditioning_sets) * width * len(SCREENS)
    return best - np.sqrt(2 * np.log(tests))  # about the largest of that many normal values


def _z_scores(tables: np.ndarray) -> np.ndarray:
    """Return (C, D): G-tests of class against bin given the cell, from (C, cells, K, bins, D)."""
    by_class = tables.sum(axis=3, dtype=np.int16)
    by_bin = tables.sum(axis=2, dtype=np.int16)
    by_cell = by_bin.sum(axis=2)
    statistic = 2 * (_n_log_n(tables) - _n_log_n(by_class) - _n_log_n(by_bin) + _n_log_n(by_cell))
    free_classes = np.maximum((by_class > 0).sum(axis=2) - 1, 0)
    free_bins = np.maximum((by_bin > 0).sum(axis=2) - 1, 0)
    degrees = np.maximum((free_classes * free_bins).sum(axis=1), 1)
    variance = 2 / (9 * degrees)  # Wilson and Hilferty: the cube root of χ² is nearly normal
    return (np.cbrt(np.maximum(statistic, 0) / degrees) - 1 + variance) / np.sqrt(variance)


def _n_log_n(counts: np.ndarray) -> np.ndarray:
    """Return (C, D): the sum of n · log n over counts (C, …, D)."""
    return N_LOG_N.take(counts).reshape(len(counts), -1, counts.shape[-1]).sum(axis=1)
