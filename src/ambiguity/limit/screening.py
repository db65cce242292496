"""Which columns say something about the label, alone or in the context of a few others.

Flexible learners drown in irrelevant columns, and an interaction such as a chessboard shows in
no single column. So columns are cut at their quantiles, and each is put to a G-test of
independence from the label within the cells of every small set of other columns.
"""

from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.special import xlogy

MOST_ROWS = 20_000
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
    evidence = np.full(points.shape[1], -np.inf)  # standard deviations past the threshold
    for context, bins, taking_part in TESTS:
        columns = np.argsort(-evidence, kind="stable")[:taking_part]
        if len(columns) > context:
            found = _evidence(_binned(points[:, columns], bins), bins, labels, context)
            evidence[columns] = np.maximum(evidence[columns], found)
    best = np.argsort(-evidence, kind="stable")[:most]
    return np.sort(best[evidence[best] > 0] if evidence.max() > 0 else best)


def _binned(points: np.ndarray, bins: int) -> np.ndarray:
    """Bin numbers. A cut at a column's highest value goes below it, to split two-valued ones."""
    ordered = np.sort(points, axis=0)
    cuts = ordered[np.arange(1, bins) * len(points) // bins]
    return np.sum([(points > cut) | (points == ordered[-1]) for cut in cuts], axis=0)


def _evidence(binned: np.ndarray, bins: int, labels: np.ndarray, context: int) -> np.ndarray:
    """Each column's best z-score over all contexts, less what chance gives among so many tests."""
    rows, width = binned.shape
    classes, cells = labels.max() + 1, bins**context
    indicators = (binned[:, None, :] == np.arange(bins)[:, None]).reshape(rows, -1)
    indicators = indicators.astype(np.int16)  # counts stay under MOST_ROWS
    contexts = list(combinations(range(width), context))
    ones, starts = np.ones(rows, np.int16), np.arange(rows + 1)
    best = np.full(width, -np.inf)
    for others in contexts:
        cell = binned[:, list(others)] @ bins ** np.arange(context) * classes + labels
        membership = sparse.csc_array((ones, cell, starts), shape=(cells * classes, rows))
        table = (membership @ indicators).reshape(cells, classes, bins, width)
        best = np.maximum(best, _z_scores(table.astype(np.float64)))
    return best - np.sqrt(2 * np.log(len(contexts) * width * len(TESTS)))


def _z_scores(table: np.ndarray) -> np.ndarray:
    """The G-test of class against bin within cells, for counts (cells, K, bins, D)."""
    by_class, by_bin = table.sum(axis=2), table.sum(axis=1)
    total = by_bin.sum(axis=1, keepdims=True)
    joint, first, second, whole = (
        xlogy(counts, counts).reshape(-1, counts.shape[-1]).sum(axis=0)
        for counts in (table, by_class, by_bin, total)
    )
    statistic = 2 * (joint - first - second + whole)
    free = [np.maximum((margin > 0).sum(axis=1) - 1, 0) for margin in (by_class, by_bin)]
    freedom = np.maximum((free[0] * free[1]).sum(axis=0), 1)
    variance = 2 / (9 * freedom)  # Wilson and Hilferty: the cube root of χ² is nearly normal
    return (np.cbrt(np.maximum(statistic, 0) / freedom) - 1 + variance) / np.sqrt(variance)
