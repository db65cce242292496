"""Columns that name who or what a row is of: those whose value the other features can tell."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from sklearn.metrics import euclidean_distances

from ambiguity.methods.pitfalls.leaks import errors_alone
from ambiguity.methods.pitfalls.trial import TrialData, some_rows, whole_groups

LEAST_VALUES = 4  # to hold out one of fewer is to extrapolate, which fails for any strong feature
LEAST_SHARED = 0.2  # of the rows, in a group with others
MANY_VALUES = 10
# The share of one value, among few and among many. With a commoner one, it is an ordinary feature.
LARGEST_SHARES = (0.5, 0.25)
MOST_MIXED = 0.05  # the groups of several classes, as a share of those that chance would give
UNORDERED = 0.7  # the errors of a neighbouring value, as a share of those of guessing
LEAST_TOLD = 0.15  # from chance at 0 to certainty at 1
SCREENED_ROWS = 1000
MOST_SCREENED = 40  # columns
NEAR_IN_RANK = 0.7  # of the usual distance: a quantity's neighbours have neighbouring values
MOST_PARTS = 6  # of an identifier
PART = re.compile(r"[^\W_]+")


def as_groups(values: pd.Series | np.ndarray) -> np.ndarray | None:
    """Codes from 0, with one of its own for each gap. None if these could be no groups."""
    codes, names = pd.factorize(values)
    sizes = np.bincount(codes[codes >= 0], minlength=1)
    is_shared = sizes[sizes > 1].sum() >= LEAST_SHARED * len(codes)
    is_even = sizes.max() <= LARGEST_SHARES[len(names) >= MANY_VALUES] * len(codes)
    if len(names) < LEAST_VALUES or not is_shared or not is_even:
        return None
    gaps = codes < 0
    codes[gaps] = len(names) + np.arange(gaps.sum())
    return codes


def is_learnt_by_heart(table: TrialData, name: str, groups: np.ndarray) -> bool:
    """Whether many groups have one class each, as patients do, which their order does not tell."""

    def mixed(labels: np.ndarray) -> int:
        pairs = pd.unique(groups.astype(np.int64) * (labels.max() + 1) + labels)
        return len(pairs) - groups.max() - 1

    by_chance = mixed(np.random.default_rng(0).permutation(table.labels))
    if by_chance < 2 * MANY_VALUES or mixed(table.labels) > MOST_MIXED * by_chance:
        return False
    if name not in table.columns or name in table.categorical:
        return True
    return errors_alone(table.at(np.unique(groups, return_index=True)[1]), name) > UNORDERED


def stems(identifiers: pd.Series) -> Iterator[pd.Series]:
    """The beginnings of names such as phon_R01_S01_1 or cats/p12a.png, and each of their parts."""
    examples = identifiers.dropna().iloc[:SCREENED_ROWS]
    if examples.empty or examples.str.count(" ").mean() > 1:  # then it is prose
        return
    paths = identifiers.str.replace(r"\.[A-Za-z]{3,4}$", "", regex=True)
    names = paths.str.replace(r".*/", "", regex=True)
    if not names.equals(paths):
        yield paths.str.replace(r"/[^/]*$", "", regex=True)
    parts = min(MOST_PARTS, int(examples.str.replace(r".*/", "", regex=True).str.count(PART).max()))
    for count in range(1, parts + 1):
        yield names.str.replace(rf"^((?:[\W_]*[^\W_]+){{1,{count}}}).*", r"\1", regex=True)
        if count > 1:
            yield names.str.replace(
                rf"^(?:[^\W_]+[\W_]+){{{count - 1}}}([^\W_]+).*", r"\1", regex=True
            )
    yield names.str.replace(r"[\W_]*(\d+|[A-Za-z])\)?$", "", regex=True)


def told_best(
    table: TrialData, suspects: Mapping[tuple[str, int], np.ndarray]
) -> list[tuple[str, int]]:
    """Those of the suspects, each a column and a number, that the features tell; the best first."""
    keys = list(suspects)
    if len(keys) > MOST_SCREENED:  # a rough look, in which a feature may still tell itself
        rows = some_rows(len(table), SCREENED_ROWS)
        nearest = _distances(table.at(rows)).argmin(axis=1)
        rough = {
            key: _beyond_chance(suspects[key][rows], nearest, table.labels[rows]) for key in keys
        }
        keys.sort(key=lambda key: (key[0] in table.columns, -rough[key]))
    told = {key: _told(table, key[0], suspects[key]) for key in keys[:MOST_SCREENED]}
    return sorted((key for key in told if told[key] >= LEAST_TOLD), key=lambda key: -told[key])


def _told(table: TrialData, name: str, groups: np.ndarray) -> float:
    """How far the other features tell a row's group. It is 0 for a quantity."""
    rows = whole_groups(groups, SCREENED_ROWS)
    some = table.at(rows)
    others = some.without([name])
    if not others.columns:
        return 0.0
    distances = _distances(others)
    own = groups[rows]
    told = _beyond_chance(own, distances.argmin(axis=1), some.labels)
    if told >= LEAST_TOLD / 3 and is_learnt_by_heart(table, name, groups):
        return max(told, LEAST_TOLD)
    if told >= LEAST_TOLD and name in table.columns and name not in table.categorical:
        distances[own[:, None] == own] = np.inf
        if _is_a_quantity(some.column(name), distances, some.labels):
            return 0.0
    return told


def _distances(table: TrialData) -> np.ndarray:
    """Among equally near rows, the nearest is not to be the next in the file."""
    distances = euclidean_distances(table.points)
    distances += np.random.default_rng(0).random(distances.shape, np.float32) * 1e-3
    np.fill_diagonal(distances, np.inf)
    return distances


def _beyond_chance(groups: np.ndarray, nearest: np.ndarray, labels: np.ndarray) -> float:
    """How much oftener the nearest row is of the same group than any row of its class would be."""
    _, groups = np.unique(groups, return_inverse=True)
    counts = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(counts, (groups, labels), 1)
    is_own = labels == labels[nearest]
    others = counts.sum(axis=0)[labels[nearest]] - is_own
    chances = (counts[groups, labels[nearest]] - is_own) / others.clip(1)
    has_company = counts.sum(axis=1)[groups] > 1
    room = (1 - chances)[has_company].sum()
    return float(((groups == groups[nearest]) - chances)[has_company].sum() / max(room, 1))


def _is_a_quantity(values: np.ndarray, distances: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the nearest row of another value has a near value, as a name's number would not."""
    ranks = pd.Series(values).rank(method="dense").fillna(0).to_numpy()
    apart = np.abs(ranks[:, None] - ranks)
    nearest = distances.argmin(axis=1)
    comparable = np.isfinite(distances) & (labels == labels[nearest, None])
    usual = (apart * comparable).sum(axis=1) / comparable.sum(axis=1).clip(1)
    return apart[np.arange(len(ranks)), nearest].sum() < NEAR_IN_RANK * usual.sum()
