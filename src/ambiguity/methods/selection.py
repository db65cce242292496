"""Which unlabelled cases are most worth labelling: margin sampling without near copies.

Cases are taken in the order of their doubt, and one that lies close to a case already taken waits
until no other is left, as in greedy non-maximum suppression. "Close" is measured against how far
apart cases lie that are drawn at random, so it needs no unit and suits any number of dimensions.
"""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from ambiguity.arrays import as_numbers
from ambiguity.checks import InputError, check_count

Points: TypeAlias = np.ndarray | sparse.csr_array  # (N, D)

# Near copies lie within the first of these shares of the spacing. If only such cases are left, the
# next share applies. What is left after the last are exact copies, but for rounding.
RADII = (1 / 2, 1 / 8, 1 / 32, 1 / 1024)
ANCHORS = 32  # the random cases from which the spacing is measured
PROBES = 500  # the random cases at which it is measured
BLOCK_ROWS = 256

SHORTLIST_FACTOR = 20  # doubtful cases for each that is wanted
LEAST_SHORTLIST = 1000


def select_cases(
    probabilities: Any, points: Any, count: int, *, doubt: np.ndarray | None = None
) -> np.ndarray:
    """Return the indices of min(count, N) cases to label, the most useful first.

    `probabilities` are (N, K), and `points` (N, D) are dense or sparse, with Euclidean distances.
    Only the order of `doubt` (N,) counts. By default, it is higher the smaller the margin between
    the two likeliest classes. Besides one sort, it takes time in proportion to N × count at most.
    """
    count = check_count("count", count)
    waiting = _by_doubt(probabilities, doubt)
    points = _checked_points(points, len(waiting))
    if not len(waiting):
        return waiting
    typical = spacing(points)
    chosen = waiting[:0]
    for share in RADII:
        chosen = _extended(chosen, waiting, points, share * typical, count)
        waiting = waiting[~np.isin(waiting, chosen)]
    return np.concatenate([chosen, waiting[: count - len(chosen)]])


def shortlist(probabilities: Any, count: int) -> np.ndarray:
    """Return, in ascending order, the cases of a large pool among which to select `count`.

    Half are the most doubtful. The others are drawn at random: they show how far apart cases lie,
    and stand in where the most doubtful are all copies of a few.
    """
    size = max(LEAST_SHORTLIST, SHORTLIST_FACTOR * check_count("count", count))
    doubtful, others = np.split(_by_doubt(probabilities, None), [size])
    drawn = np.random.default_rng(0).permutation(others)[:size]
    return np.sort(np.concatenate([doubtful, drawn]))


def margins(probabilities: np.ndarray) -> np.ndarray:
    """Return how far each row's likeliest class leads the next. A lone class leads by 1."""
    if probabilities.shape[1] < 2:
        return np.ones(len(probabilities))
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].astype(float).T
    return first - second


def spacing(points: Points) -> float:
    """Return the mean distance from a case to the nearest of a few that are drawn at random.

    Where most of a pool are copies, they shrink that distance. So it is measured a second time,
    without the cases that were near copies by the first.
    """
    drawn = np.random.default_rng(0).permutation(points.shape[0])[: ANCHORS + PROBES]
    first = _mean_distance_to_anchors(points[drawn])
    distinct = _extended(drawn[:0], drawn, points, RADII[0] * first, len(drawn))
    return _mean_distance_to_anchors(points[distinct])


def _mean_distance_to_anchors(points: Points) -> float:
    """The first few points are the anchors. The mean is winsorised, against outliers."""
    if points.shape[0] < 2:
        return 0
    anchors = min(ANCHORS, int(np.sqrt(points.shape[0])))
    nearest = _distances(points[anchors:], points[:anchors]).min(axis=1)
    return float(nearest.clip(max=np.quantile(nearest, 0.95, method="lower")).mean())


def _by_doubt(probabilities: Any, doubt: np.ndarray | None) -> np.ndarray:
    """Return all indices, by falling doubt. Ties are shuffled, as a pool may be sorted by class."""
    probabilities = as_numbers("probabilities", probabilities)
    if probabilities.ndim != 2:
        raise InputError(f"probabilities must have the shape (N, K), got {probabilities.shape}.")
    doubt = -margins(probabilities) if doubt is None else as_numbers("doubt", doubt).astype(float)
    if doubt.shape != (len(probabilities),):
        raise InputError(
            f"doubt must have one value for each of {len(probabilities)} rows, got {doubt.shape}."
        )
    shuffled = np.random.default_rng(0).permutation(len(doubt))
    return shuffled[np.argsort(-doubt[shuffled], kind="stable")]


def _checked_points(points: Any, rows: int) -> Points:
    if sparse.issparse(points):
        points = sparse.csr_array(points)
        as_numbers("points", points.data)
    else:
        points = as_numbers("points", points)
    if points.ndim != 2 or points.shape[0] != rows:
        raise InputError(f"points must have the shape ({rows}, D), got {points.shape}.")
    return points


def _extended(
    chosen: np.ndarray, waiting: np.ndarray, points: Points, radius: float, count: int
) -> np.ndarray:
    """Return `chosen`, and up to `count` in all with each waiting case that is close to none."""
    for start in range(0, len(waiting), BLOCK_ROWS):
        if len(chosen) == count:
            break
        rows = waiting[start : start + BLOCK_ROWS]
        if len(chosen):
            rows = rows[_distances(points[rows], points[chosen]).min(axis=1) > radius]
        if not len(rows):
            continue
        is_close = _distances(points[rows], points[rows]) <= radius
        is_taken = np.zeros(len(rows), bool)
        for index in range(len(rows)):
            is_taken[index] = not is_close[index, is_taken].any()
        chosen = np.concatenate([chosen, rows[is_taken]])[:count]
    return chosen


def _distances(first: Points, second: Points) -> np.ndarray:
    """Return the Euclidean distances (n, m). Those within the rounding error are 0."""
    first, second = first.astype(float), second.astype(float)
    if not sparse.issparse(first):  # far from the origin, the squares would lose their digits
        first, second = first - first[0], second - first[0]
    lengths = (first * first).sum(axis=1)[:, None] + (second * second).sum(axis=1)
    products: Any = first @ second.T
    squares = lengths - 2 * (products.toarray() if sparse.issparse(products) else products)
    rounding = 1e-12 * lengths
    return np.sqrt(np.where(squares > rounding, squares, 0))
