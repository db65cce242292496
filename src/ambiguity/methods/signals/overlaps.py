"""Windows that were cut from one recording and overlap, so that each is in part another's copy.

Each window's first steps are sought in all others by a fingerprint, as in the search of Karp and
Rabin. Neither that nor the check of a match depends on level or scale, since windows are often
standardised one by one.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components

from ambiguity.methods.folds import FOLDS, class_counts
from ambiguity.methods.signals.readings import filled

FINGERPRINT_STEPS = (8, 30)  # a quarter of a window within these; each gives two bits
LEVEL = 1e-3  # of the mean change; a smaller one is rounding
CHECKED_STEPS = 64  # spread over an overlap
MOST_MISFIT = 0.02  # between the changes of two windows there, over their size
LEAST_DISTINCT = 4  # changes there, as a ramp or a square wave repeats itself without being copied
BLOCK_VALUES = 1 << 20


def overlapping_pairs(traces: np.ndarray) -> np.ndarray:
    """Return pairs (2, M) of rows, where the second begins within the first and follows it."""
    rows, _, steps = traces.shape
    width = int(np.clip(steps // 4, *FINGERPRINT_STEPS))
    if steps <= width + 2:
        return np.empty((2, 0), int)
    channel = np.argmax([len(np.unique(each)) for each in traces[:100].swapaxes(0, 1)])
    blocks = np.array_split(np.arange(rows), min(rows, 1 + rows * steps // BLOCK_VALUES))
    changes = np.vstack([_changes(traces[block, channel]) for block in blocks])

    heads = pd.Series(_fingerprints(changes[:, : width + 1], width)[:, 0]).drop_duplicates()
    index = pd.Index(heads)
    pairs = [np.empty((2, 0), int)]
    for block in blocks:
        later = _fingerprints(changes[block], width)[:, 1:]
        found = index.get_indexer(later.ravel()).reshape(later.shape)
        hits = np.argwhere(found >= 0)
        for some in np.array_split(hits, 1 + len(hits) * CHECKED_STEPS // BLOCK_VALUES):
            row, place = some.T
            pair = np.array([block[row], heads.index.to_numpy()[found[row, place]]])
            pairs.append(pair[:, _agree(changes, pair, shifts=place + 1)])
    return np.hstack(pairs)


def recordings(pairs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return a code for each row, which the windows of one recording share.

    A recording with most of a class could not be held out, and is cut into blocks of time.
    """
    count = len(labels)
    links = sparse.csr_array((np.ones(pairs.shape[1], bool), tuple(pairs)), (count, count))
    codes = connected_components(links, directed=False)[1]
    counts = class_counts(codes, labels).toarray()
    has_most = (2 * counts > counts.sum(axis=0)).any(axis=1) & (counts.sum(axis=1) > 2 * FOLDS)
    for code in np.flatnonzero(has_most):
        rows = _in_order_of_time(links, np.flatnonzero(codes == code))
        codes[rows] = codes.max() + 1 + np.arange(len(rows)) * 2 * FOLDS // len(rows)
    return pd.factorize(codes)[0]


def _in_order_of_time(links: sparse.csr_array, rows: np.ndarray) -> np.ndarray:
    """Return the rows of one recording by the number of links from one of its ends."""
    own = links[rows][:, rows]
    end = breadth_first_order(own, 0, directed=False, return_predecessors=False)[-1]
    return rows[breadth_first_order(own, end, directed=False, return_predecessors=False)]


def _changes(traces: np.ndarray) -> np.ndarray:
    """Return each step's change from the one before, in units of the trace's mean change."""
    changes = np.diff(filled(traces))
    sizes = np.abs(changes).mean(axis=1, keepdims=True)
    return (changes / np.where(sizes > 0, sizes, 1)).astype(np.float32)


def _fingerprints(changes: np.ndarray, width: int) -> np.ndarray:
    """Return, from each step on, where the next `width` steps rise and where they bend upwards."""
    bits = 2 * (changes[:, 1:] > LEVEL).astype(np.uint64) + (np.diff(changes) > LEVEL)
    count = bits.shape[1] - width + 1
    codes = np.zeros((len(bits), count), np.uint64)
    for step in range(width):
        codes <<= np.uint64(2)
        codes |= bits[:, step : step + count]
    return codes


def _agree(changes: np.ndarray, pairs: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Return whether each pair's second row is, up to a factor, the first from its shift on."""
    overlaps = changes.shape[1] - shifts[:, None]
    steps = np.arange(CHECKED_STEPS) * overlaps // CHECKED_STEPS
    first, second = (
        values / np.linalg.norm(values, axis=1, keepdims=True).clip(1e-12)
        for values in (
            changes[pairs[0, :, None], steps + shifts[:, None]],
            changes[pairs[1, :, None], steps],
        )
    )
    distinct = 1 + (np.diff(np.sort(second)) > MOST_MISFIT / 2).sum(axis=1)
    are_alike = np.linalg.norm(first - second, axis=1) < MOST_MISFIT
    return are_alike & (distinct >= LEAST_DISTINCT) & (pairs[0] != pairs[1])
