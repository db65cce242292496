"""Rows that are copies of each other, exactly or nearly."""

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
    by_groups,
    some_rows,
    whole_groups,
)

NEIGHBOURS = 24
MOST_COPIES = 12  # near ones, of one row
BY_CHANCE = 1e-3  # of so wide a gap behind a row's nearest neighbours
SEEDS = 1500
PROBES = 30
MOST_ROWS = 100_000  # among which near copies are sought; among more, only exact ones are
FINE = 0.2  # a column with this many values for each distinct row makes no equal rows by chance
FEW_COLUMNS = 2
REWORDED = 0.3  # the squared distance of near copies' TF-IDF, which is a cosine of 0.85


@dataclass(frozen=True)
class Copies:
    codes: np.ndarray  # that a row shares with its copies
    are_exact: bool  # most of them
    outcome: Outcome


def by_copies(table: TrialData) -> Copies | None:
    """None unless there are some, and they change the figure."""
    hashes = np.zeros(len(table), np.uint64)
    for name in table.columns:
        hashes = hashes * np.uint64(31) + pd.util.hash_array(table.column(name), categorize=False)
    _, distinct, equal = np.unique(hashes, return_index=True, return_inverse=True)
    if _is_coarse(table, distinct, equal):
        return None

    def around(seeds: np.ndarray) -> np.ndarray:
        if not NEIGHBOURS < len(distinct) <= MOST_ROWS:
            return equal
        return _near_copies(table.points[distinct], table.at(distinct), seeds)[equal]

    # The copies of some rows show whether it is worth finding those of all.
    seeds = some_rows(len(distinct), SEEDS)
    codes = around(seeds)
    rows = np.flatnonzero(np.isin(codes, codes[distinct[seeds]]))
    sizes = np.bincount(codes)[codes[rows]]
    if np.mean(sizes > 1) < LEAST_DROP or sizes.max() > len(rows) / 2:
        return None
    outcome = by_groups(table, codes, rows=rows[whole_groups(pd.factorize(codes[rows])[0])])
    if not outcome.drops():
        return None
    codes = around(np.arange(len(distinct)))
    return Copies(codes, len(table) - len(distinct) > (len(table) - codes.max() - 1) / 2, outcome)


def _is_coarse(table: TrialData, distinct: np.ndarray, codes: np.ndarray) -> bool:
    """Whether rows lie so densely on a grid of few values that new ones will equal them too.

    Then a row has others that differ from it in a column or two. Around a copy, there are none.
    """
    rows = distinct[some_rows(len(distinct), MOST_ROWS)]
    numbers = (table.column(name)[rows] for name in table.columns if name not in table.categorical)
    if any(len(pd.unique(values)) > FINE * len(rows) > 10 for values in numbers):
        return False
    probes = distinct[codes[some_rows(len(codes), PROBES)]]
    differences = np.zeros((len(probes), len(rows)), np.int16)
    for name in table.columns:
        values = np.nan_to_num(table.column(name), nan=np.inf)
        differences += values[probes, None] != values[rows]
    nearest = np.where(differences > 0, differences, len(table.columns)).min(axis=1)
    return bool(np.median(nearest) <= FEW_COLUMNS)


def _near_copies(points: np.ndarray, table: TrialData, seeds: np.ndarray) -> np.ndarray:
    """Rows that are each other's nearest, with a gap behind them that chance would not leave."""
    index = NearestNeighbors(n_neighbors=NEIGHBOURS + 1).fit(points)
    distances, neighbours = index.kneighbors(points[seeds])
    dimensions = _dimensions(distances[:, 1:])
    is_clustered = (
        np.bincount(table.labels)[table.labels] <= NEIGHBOURS
    )  # as a small class is by nature

    def links(rows: np.ndarray, distances: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        close = _close_count(distances[:, 1:], dimensions) * ~is_clustered[rows]
        places, ranks = np.nonzero(np.arange(MOST_COPIES) < close[:, None])
        return np.array([rows[places], neighbours[places, ranks + 1]])

    pairs = links(seeds, distances, neighbours)
    if len(others := np.setdiff1d(pairs[1], seeds)):
        pairs = np.hstack([pairs, links(others, *index.kneighbors(points[others]))])
    if table.words is not None:  # texts on one matter have like sketches, and are no copies
        apart = (table.words[pairs[0]] - table.words[pairs[1]]).power(2).sum(axis=1)
        pairs = pairs[:, apart <= REWORDED * table.words[pairs[0]].power(2).sum(axis=1)]
    first, second = pairs
    is_mutual = np.isin(first * len(points) + second, second * len(points) + first)
    mutual = coo_array((is_mutual[is_mutual], pairs[:, is_mutual]), shape=(len(points),) * 2)
    return connected_components(mutual, directed=False)[1]


def _dimensions(distances: np.ndarray) -> float:
    """In how many directions rows spread, by how fast their farther neighbours recede.

    Within r of a row lie about r^dimensions others (Levina and Bickel 2004).
    """
    growth = np.median(distances[:, -1] / distances[:, MOST_COPIES].clip(1e-9))
    return float(np.log(NEIGHBOURS / (MOST_COPIES + 1)) / np.log(max(growth, 1.005)))


def _close_count(distances: np.ndarray, dimensions: float) -> np.ndarray:
    """How many neighbours of each row come before its least likely gap, if any is unlikely.

    Among independent rows, (dⱼ / dⱼ₊₁)^(j · dimensions) is uniform from 0 to 1.
    """
    distances = distances[:, : MOST_COPIES + 1].clip(1e-9)
    ranks = np.arange(1, MOST_COPIES + 1)
    surprise = ranks * dimensions * np.log(distances[:, 1:] / distances[:, :-1])
    return np.where(surprise.max(axis=1) > -np.log(BY_CHANCE), surprise.argmax(axis=1) + 1, 0)
