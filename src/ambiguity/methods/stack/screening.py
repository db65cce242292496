"""Which columns say something about the label, alone or in the context of a few others.

Flexible learners drown in irrelevant columns, and an interaction such as a chessboard shows in
no single column. So columns are cut at their quantiles, and each is put to a G-test of
independence from the label within the cells of every small set of other columns.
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
    context: int  # other columns, within whose cells a column is tested
    bins: int  # of each column
    most_columns: int | None = None  # that take part: the best so far


SCREENS = [
    Screen(context=0, bins=8),
    Screen(context=0, bins=2),
    Screen(context=1, bins=8, most_columns=32),
    Screen(context=1, bins=4, most_columns=128),
    Screen(context=1, bins=2, most_columns=256),
    Screen(context=2, bins=4, most_columns=16),
    Screen(context=2, bins=2, most_columns=30),
    Screen(context=3, bins=2, most_columns=12),
]


def relevant_columns(evidence: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` columns that pass, or the best `most` where none does."""
    best = best_columns(evidence, most)
    return best[evidence[best] > 0] if evidence.max() > 0 else best


def best_columns(evidence: np.ndarray, most: int) -> np.ndarray:
    return np.sort(np.argsort(-evidence, kind="stable")[:most])


def column_evidence(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(D,): by how many standard deviations each column passes its best test."""
    stride = math.ceil(len(points) / MOST_ROWS)
    points = points[::stride]
    labels = labels[::stride]
    ordered = np.sort(points, axis=0)
    binned = {bins: _binned(points, ordered, bins) for bins in {screen.bins for screen in SCREENS}}
    evidence = np.full(points.shape[1], -np.inf)
    for screen in SCREENS:
        columns = best_columns(evidence, screen.most_columns or len(evidence))
        if len(columns) > screen.context:
            found = _evidence(binned[screen.bins][:, columns], labels, screen)
            evidence[columns] = np.maximum(evidence[columns], found)
    return evidence


def _binned(points: np.ndarray, ordered: np.ndarray, bins: int) -> np.ndarray:
    """Bin numbers. A cut at a column's highest value goes below it, to split two-valued ones."""
    highest = points == ordered[-1]
    cuts = ordered[np.arange(1, bins) * len(points) // bins]
    return np.stack([(points > cut) | highest for cut in cuts]).sum(axis=0, dtype=np.int8)


def _evidence(binned: np.ndarray, labels: np.ndarray, screen: Screen) -> np.ndarray:
    """Each column's best z-score over all contexts, less what chance gives among so many tests."""
    rows, width = binned.shape
    bins = screen.bins
    cells = bins**screen.context
    classes = labels.max() + 1
    indicators = (binned[:, None, :] == np.arange(bins)[:, None]).reshape(rows, -1)
    indicators = indicators.astype(np.int16)  # counts stay under MOST_ROWS
    contexts = np.array(list(combinations(range(width), screen.context)), int)  # (C, context)
    columns = np.ascontiguousarray(binned.T, dtype=np.int32)
    best = np.full(width, -np.inf)
    at_once = max(1, BLOCK_VALUES // (cells * classes * bins * width + rows))
    for block in gen_batches(len(contexts), at_once):
        count = block.stop - block.start
        cell = np.arange(count, dtype=np.int32)[:, None]
        for members in contexts[block].T:
            cell = cell * bins + columns[members]
        places = (cell * classes + labels).T.ravel()  # each row's, in each context's table
        row_starts = count * np.arange(rows + 1)
        membership = sparse.csc_array(
            (np.ones(len(places), np.int16), places, row_starts),
            shape=(count * cells * classes, rows),
        )
        tables = (membership @ indicators).reshape(count, cells, classes, bins, width)
        best = np.maximum(best, _z_scores(tables).max(axis=0))
    tests = len(contexts) * width * len(SCREENS)
    return best - np.sqrt(2 * np.log(tests))  # about the largest of that many normal values


def _z_scores(tables: np.ndarray) -> np.ndarray:
    """(C, D): the G-test of class against bin within cells, for counts (C, cells, K, bins, D)."""
    by_class = tables.sum(axis=3, dtype=np.int16)
    by_bin = tables.sum(axis=2, dtype=np.int16)
    by_cell = by_bin.sum(axis=2)
    statistic = 2 * (_n_log_n(tables) - _n_log_n(by_class) - _n_log_n(by_bin) + _n_log_n(by_cell))
    free_classes = np.maximum((by_class > 0).sum(axis=2) - 1, 0)
    free_bins = np.maximum((by_bin > 0).sum(axis=2) - 1, 0)
    freedom = np.maximum((free_classes * free_bins).sum(axis=1), 1)
    variance = 2 / (9 * freedom)  # Wilson and Hilferty: the cube root of χ² is nearly normal
    return (np.cbrt(np.maximum(statistic, 0) / freedom) - 1 + variance) / np.sqrt(variance)


def _n_log_n(counts: np.ndarray) -> np.ndarray:
    """(C, D): the sum of n · log n over counts (C, …, D)."""
    return N_LOG_N.take(counts).reshape(len(counts), -1, counts.shape[-1]).sum(axis=1)
