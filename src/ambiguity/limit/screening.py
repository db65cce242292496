"""Which columns say something about the label, alone or in the context of a few others.

Flexible learners drown in irrelevant columns, and an interaction such as a chessboard shows in
no single column. So columns are cut at their quantiles, and each is put to a G-test of
independence from the label within the cells of every small set of other columns.
"""

from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.special import xlogy
from sklearn.utils import gen_batches

MOST_ROWS = 20_000
BLOCK_VALUES = 200_000
N_LOG_N = xlogy(np.arange(MOST_ROWS + 1), np.arange(MOST_ROWS + 1))
# (columns in the context, bins of each column, the most columns that take part)
TESTS = [
    (0, 8, None),
    (0, 2, None),
    (1, 8, 32),
    (1, 4, 128),
    (1, 2, 256),
    (2, 4, 16),
    (2, 2, 30),
    (3, 2, 12),
]


def relevant_columns(points: np.ndarray, labels: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` columns that pass, or all of the first `most` where none does."""
    stride = -(-len(points) // MOST_ROWS)
    points, labels = points[::stride], labels[::stride]
    ordered = np.sort(points, axis=0)
    binned = {bins: _binned(points, ordered, bins) for bins in {test[1] for test in TESTS}}
    evidence = np.full(points.shape[1], -np.inf)  # standard deviations past the threshold
    for context, bins, taking_part in TESTS:
        columns = np.argsort(-evidence, kind="stable")[:taking_part]
        if len(columns) > context:
            found = _evidence(binned[bins][:, columns], bins, labels, context)
            evidence[columns] = np.maximum(evidence[columns], found)
    best = np.argsort(-evidence, kind="stable")[:most]
    return np.sort(best[evidence[best] > 0] if evidence.max() > 0 else best)


def _binned(points: np.ndarray, ordered: np.ndarray, bins: int) -> np.ndarray:
    """Bin numbers. A cut at a column's highest value goes below it, to split two-valued ones."""
    highest = points == ordered[-1]
    cuts = ordered[np.arange(1, bins) * len(points) // bins]
    return np.stack([(points > cut) | highest for cut in cuts]).sum(axis=0, dtype=np.int8)


def _evidence(binned: np.ndarray, bins: int, labels: np.ndarray, context: int) -> np.ndarray:
    """Each column's best z-score over all contexts, less what chance gives among so many tests."""
    rows, width = binned.shape
    classes, cells = labels.max() + 1, bins**context
    indicators = (binned[:, None, :] == np.arange(bins)[:, None]).reshape(rows, -1)
    indicators = indicators.astype(np.int16)  # counts stay under MOST_ROWS
    contexts = np.array(list(combinations(range(width), context)), int)  # (C, context)
    columns, best = np.ascontiguousarray(binned.T, np.int32), np.full(width, -np.inf)
    at_once = max(1, BLOCK_VALUES // (cells * classes * bins * width + rows))
    for block in gen_batches(len(contexts), at_once):
        count = block.stop - block.start
        cell = np.arange(count, dtype=np.int32)[:, None]
        for members in contexts[block].T:
            cell = cell * bins + columns[members]
        places = (cell * classes + labels).T.ravel()  # each row's, in each context's table
        entries = np.ones(len(places), np.int16), places, count * np.arange(rows + 1)
        membership = sparse.csc_array(entries, shape=(count * cells * classes, rows))
        tables = (membership @ indicators).reshape(count, cells, classes, bins, width)
        best = np.maximum(best, _z_scores(tables).max(axis=0))
    return best - np.sqrt(2 * np.log(len(contexts) * width * len(TESTS)))


def _z_scores(tables: np.ndarray) -> np.ndarray:
    """(C, D): the G-test of class against bin within cells, for counts (C, cells, K, bins, D)."""
    by_class, by_bin = tables.sum(axis=3, dtype=np.int16), tables.sum(axis=2, dtype=np.int16)
    joint, first, second, whole = (
        N_LOG_N.take(counts).reshape(len(counts), -1, counts.shape[-1]).sum(axis=1)
        for counts in (tables, by_class, by_bin, by_bin.sum(axis=2))
    )
    statistic = 2 * (joint - first - second + whole)
    free = [np.maximum((margin > 0).sum(axis=2) - 1, 0) for margin in (by_class, by_bin)]
    freedom = np.maximum((free[0] * free[1]).sum(axis=1), 1)
    variance = 2 / (9 * freedom)  # Wilson and Hilferty: the cube root of χ² is nearly normal
    return (np.cbrt(np.maximum(statistic, 0) / freedom) - 1 + variance) / np.sqrt(variance)
