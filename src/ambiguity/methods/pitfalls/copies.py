"""Exact and near-duplicate rows, which leak between folds unless they are kept together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors

from ambiguity.methods.pitfalls.trial import (
    LEAST_DROP,
    Outcome,
    TrialData,
    compare_group_folds,
    sample_rows,
    sample_whole_groups,
)

NEIGHBOURS = 24
MOST_COPIES = 12  # near ones, of one row
JUMP_ALPHA = 1e-3  # the significance level of a jump in a row's distances to its neighbours
SEEDS = 1500
PROBES = 30
MOST_ROWS = 100_000  # among which near copies are sought; among more, only exact ones are
CONTINUOUS_SHARE = 0.2  # with this many values per distinct row, no rows are equal by chance
FEW_COLUMNS = 2
MAX_TFIDF_DISTANCE = 0.3  # squared, between near copies of a text; a cosine of 0.85


@dataclass(frozen=True)
class Copies:
    codes: np.ndarray  # (N,) a row has the same code as its copies
    are_exact: bool  # whether most of the copies are exact
    outcome: Outcome


def find_duplicates(table: TrialData) -> Copies | None:
    """Return the duplicates if keeping them in one fold lowers the accuracy, and otherwise None."""
    hashes = np.zeros(len(table), np.uint64)
    for name in table.columns:
        hashes = hashes * np.uint64(31) + pd.util.hash_array(table.column(name), categorize=False)
    _, distinct, exact_codes = np.unique(hashes, return_index=True, return_inverse=True)
    if _is_coarse(table, distinct, exact_codes):
        return None

    def duplicate_codes(seeds: np.ndarray) -> np.ndarray:
        if not NEIGHBOURS < len(distinct) <= MOST_ROWS:
            return exact_codes
        return _near_copies(table.points[distinct], table.at(distinct), seeds)[exact_codes]

    # The copies of some rows show whether it is worth finding those of all.
    seeds = sample_rows(len(distinct), SEEDS)
    codes = duplicate_codes(seeds)
    rows = np.flatnonzero(np.isin(codes, codes[distinct[seeds]]))
    sizes = np.bincount(codes)[codes[rows]]
    if np.mean(sizes > 1) < LEAST_DROP or sizes.max() > len(rows) / 2:
        return None
    sample = rows[sample_whole_groups(pd.factorize(codes[rows])[0])]
    outcome = compare_group_folds(table, codes, rows=sample)
    if not outcome.drops():
        return None
    codes = duplicate_codes(np.arange(len(distinct)))
    exact_copies = len(table) - len(distinct)
    all_copies = len(table) - codes.max() - 1
    return Copies(codes, exact_copies > all_copies / 2, outcome)


def _is_coarse(table: TrialData, distinct: np.ndarray, codes: np.ndarray) -> bool:
    """Return whether the columns are so discrete that independent rows are often equal.

    A row then has neighbours within a Hamming distance of one or two columns, which a true
    duplicate does not.
    """
    rows = distinct[sample_rows(len(distinct), MOST_ROWS)]
    numbers = (table.column(name)[rows] for name in table.columns if name not in table.categorical)
    if any(len(pd.unique(values)) > CONTINUOUS_SHARE * len(rows) > 10 for values in numbers):
        return False
    probes = distinct[codes[sample_rows(len(codes), PROBES)]]
    differences = np.zeros((len(probes), len(rows)), np.int16)
    for name in table.columns:
        values = np.nan_to_num(table.column(name), nan=np.inf)
        differences += values[probes, None] != values[rows]
    nearest = np.where(differences > 0, differences, len(table.columns)).min(axis=1)
    return bool(np.median(nearest) <= FEW_COLUMNS)


def _near_copies(points: np.ndarray, table: TrialData, seeds: np.ndarray) -> np.ndarray:
    """Return a code for each row, which near duplicates share, searching around the `seeds`.

    Two rows are linked if each is among the other's neighbours before a significant jump in
    distance. The codes are the connected components of those links.
    """
    index = NearestNeighbors(n_neighbors=NEIGHBOURS + 1).fit(points)
    distances, neighbours = index.kneighbors(points[seeds])
    dimension = _intrinsic_dimension(distances[:, 1:])
    # The rows of a small class form a tight cluster without being copies.
    in_small_class = np.bincount(table.labels)[table.labels] <= NEIGHBOURS

    def links(rows: np.ndarray, distances: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        close = _near_duplicate_count(distances[:, 1:], dimension) * ~in_small_class[rows]
        positions, ranks = np.nonzero(np.arange(MOST_COPIES) < close[:, None])
        return np.array([rows[positions], neighbours[positions, ranks + 1]])

    pairs = links(seeds, distances, neighbours)
    if len(others := np.setdiff1d(pairs[1], seeds)):
        pairs = np.hstack([pairs, links(others, *index.kneighbors(points[others]))])
    if table.words is not None:  # texts on one topic have similar sketches without being copies
        squared_distances = (table.words[pairs[0]] - table.words[pairs[1]]).power(2).sum(axis=1)
        squared_norms = table.words[pairs[0]].power(2).sum(axis=1)
        pairs = pairs[:, squared_distances <= MAX_TFIDF_DISTANCE * squared_norms]
    first, second = pairs
    is_mutual = np.isin(first * len(points) + second, second * len(points) + first)
    mutual = coo_array((is_mutual[is_mutual], pairs[:, is_mutual]), shape=(len(points),) * 2)
    return connected_components(mutual, directed=False)[1]


def _intrinsic_dimension(distances: np.ndarray) -> float:
    """Return the intrinsic dimension d, from how fast the distance to farther neighbours grows.

    The number of rows within a distance r grows as r^d (Levina and Bickel 2004).
    """
    growth = np.median(distances[:, -1] / distances[:, MOST_COPIES].clip(1e-9))
    return float(np.log(NEIGHBOURS / (MOST_COPIES + 1)) / np.log(max(growth, 1.005)))


def _near_duplicate_count(distances: np.ndarray, dimension: float) -> np.ndarray:
    """Return how many neighbours of each row precede its most significant jump in distance.

    The count is 0 if no jump is significant. Among independent rows, (dⱼ / dⱼ₊₁)^(j · dimension) is
    uniform on [0, 1], and so is a p-value.
    """
    distances = distances[:, : MOST_COPIES + 1].clip(1e-9)
    ranks = np.arange(1, MOST_COPIES + 1)
    minus_log_p = ranks * dimension * np.log(distances[:, 1:] / distances[:, :-1])
    is_significant = minus_log_p.max(axis=1) > -np.log(JUMP_ALPHA)
    return np.where(is_significant, minus_log_p.argmax(axis=1) + 1, 0)
