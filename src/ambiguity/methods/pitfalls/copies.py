"""Exact and near-duplicate rows, which leak between folds unless they are kept together."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from ambiguity.methods.pitfalls import image_copies, trial
from ambiguity.methods.pitfalls.trial import Outcome, TrialData

NEIGHBOURS = 24
MOST_COPIES = 12  # near ones, of one row
JUMP_ALPHA = 1e-3  # the significance level of a jump in a row's distances to its neighbours
MOST_ROWS = 100_000  # among which near copies are sought; among more, only exact ones are
LEAST_COLUMNS = 3  # that vary, for equal rows to be copies
COMMON = 0.05  # the share of the rows from which an equal one is a common case, and no copy
BEYOND_CHANCE = 10  # copies make so many times as many pairs of equal rows as chance would
MAX_TFIDF_DISTANCE = 0.3  # squared, between near copies of a text; a cosine of 0.85


def of_images(details: np.ndarray, embeddings: np.ndarray | None) -> np.ndarray:
    """Return a code for each image, which its copies share, from their `thumbnails`."""
    codes = pd.factorize(np.array([hash(each.tobytes()) for each in details]))[0]
    distinct = np.unique(codes, return_index=True)[1]
    if len(distinct) > MOST_ROWS:
        return codes
    embeddings = None if embeddings is None else embeddings[distinct]
    return image_copies.copy_codes(details[distinct], embeddings)[codes]


def of_rows(table: TrialData) -> np.ndarray:
    """Return a code for each row, which equal rows share unless chance makes them equal.

    Then new rows will equal old ones too. That is so for a very common row, and where the columns
    are so coarse that rows which agree in some of them often agree in the rest.
    """
    alone = np.arange(len(table))
    codes = pd.factorize(_hashes(table, table.columns))[0]
    is_common = np.bincount(codes)[codes] > max(MOST_COPIES, COMMON * len(table))
    others = table.at(np.flatnonzero(~is_common))
    hashes = _hashes(others, table.columns)
    equal = _equal_pairs(hashes)
    names = [name for name in table.columns if equal and len(pd.unique(others.column(name))) > 1]
    if len(names) < LEAST_COLUMNS:
        return alone
    for part in [names[: len(names) // 2], names[len(names) // 2 :], *([name] for name in names)]:
        own = _hashes(others, part)
        odds = (_equal_pairs(own) - equal) / (math.comb(len(others), 2) - _equal_pairs(own))
        if BEYOND_CHANCE * odds * (_equal_pairs(hashes - own) - equal) > equal:
            return alone
    return pd.factorize(np.where(is_common, len(table) + alone, codes))[0]


def near_copies(table: TrialData, before: np.ndarray | None) -> tuple[np.ndarray, Outcome] | None:
    """Return codes that near copies share and their trial, if keeping them together matters.

    Unlike equal rows, these may be mere neighbours. The groups found `before` stay whole.
    """
    hashes = _hashes(table, table.columns)
    _, distinct, of_row = np.unique(hashes, return_index=True, return_inverse=True)
    if not NEIGHBOURS < len(distinct) <= MOST_ROWS:
        return None
    table, before = table.at(distinct), None if before is None else before[distinct]
    # The copies of some rows show whether it is worth finding those of all.
    seeds = trial.sample_rows(len(table))
    codes = _near_copies(table, seeds)
    rows = np.flatnonzero(np.isin(codes, codes[seeds]))
    are_few = np.mean(np.bincount(codes)[codes[rows]] > 1) < trial.LEAST_DROP
    if are_few or trial.holds_out_classes(codes, table.labels):
        return None
    sample = rows[trial.sample_whole_groups(pd.factorize(codes[rows])[0])]
    outcome = trial.compare_group_folds(table, trial.merged(codes, before), before, rows=sample)
    return (
        (_near_copies(table, np.arange(len(table)))[of_row], outcome) if outcome.drops() else None
    )


def compare_without_copies(table: TrialData, codes: np.ndarray, is_tested: np.ndarray) -> Outcome:
    """Compare forests that do and do not learn from the copies of the rows that they predict."""
    rows = trial.sample_whole_groups(codes)
    sample, codes, is_tested = table.at(rows), codes[rows], is_tested[rows]
    is_held_out = np.isin(codes, codes[is_tested])
    if is_held_out.all() or not is_tested.any():
        return Outcome(is_tested[:0], is_tested[:0])
    folds = (np.where(flags, 0, -1) for flags in (is_tested, is_held_out))
    return Outcome(*(trial.out_of_fold_correct(sample, each) for each in folds))[is_tested]


def _hashes(table: TrialData, names: Iterable[str]) -> np.ndarray:
    """Return a hash (N,) of each row's values in these columns, which is a sum over the columns."""
    hashes = np.zeros(len(table), np.uint64)
    for name in names:
        own = pd.util.hash_array(np.nan_to_num(table.column(name), nan=-1))
        hashes += pd.util.hash_array(own + np.uint64(table.columns[name]))
    return hashes


def _equal_pairs(hashes: np.ndarray) -> float:
    sizes = np.bincount(pd.factorize(hashes)[0]).astype(float)
    return float(sizes @ (sizes - 1) / 2)


def _near_copies(table: TrialData, seeds: np.ndarray) -> np.ndarray:
    """Return a code for each row, which near duplicates share, searching around the `seeds`.

    Two rows are linked if each is among the other's neighbours before a significant jump in
    distance. The codes are the connected components of those links.
    """
    points = table.points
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
    return trial.linked(first[is_mutual], second[is_mutual], len(points))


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
