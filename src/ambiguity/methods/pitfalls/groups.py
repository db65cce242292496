"""Hidden grouping variables, such as a patient's id: columns that the other features predict."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from sklearn.metrics import euclidean_distances

from ambiguity.methods.pitfalls.leaks import relative_error
from ambiguity.methods.pitfalls.trial import TrialData, sample_rows, sample_whole_groups

LEAST_VALUES = 4  # to hold out one of fewer is to extrapolate, which fails for any strong feature
LEAST_SHARED = 0.2  # of the rows, in a group with others
MANY_VALUES = 10
# The share of one value, among few and among many. With a commoner one, it is an ordinary feature.
LARGEST_SHARES = (0.5, 0.25)
MOST_MIXED = 0.05  # the groups of several classes, as a share of those that chance would give
UNORDERED = 0.7  # the `relative_error` above which a column's order says little of the label
MIN_PREDICTABILITY = 0.15  # a κ, which is 0 at chance and 1 for a perfect prediction
SCREENED_ROWS = 1000
MOST_SCREENED = 40  # columns
NEAR_IN_RANK = 0.7  # of the mean rank distance; in an ordinal column, neighbours are nearer
MOST_PARTS = 6  # of an identifier
PART = re.compile(r"[^\W_]+")


def as_groups(values: pd.Series | np.ndarray) -> np.ndarray | None:
    """Return group codes from 0, or None if the values are too few or too uneven to be groups.

    Each missing value is a group of its own.
    """
    codes, names = pd.factorize(values)
    sizes = np.bincount(codes[codes >= 0], minlength=1)
    is_shared = sizes[sizes > 1].sum() >= LEAST_SHARED * len(codes)
    is_even = sizes.max() <= LARGEST_SHARES[len(names) >= MANY_VALUES] * len(codes)
    if len(names) < LEAST_VALUES or not is_shared or not is_even:
        return None
    is_missing = codes < 0
    codes[is_missing] = len(names) + np.arange(is_missing.sum())
    return codes


def can_be_memorised(table: TrialData, name: str, groups: np.ndarray) -> bool:
    """Return whether a model could memorise the label from the group.

    That is so if many groups have a single class each, as patients do, and the column's numeric
    order does not predict it.
    """

    def extra_classes(labels: np.ndarray) -> int:
        pairs = pd.unique(groups.astype(np.int64) * (labels.max() + 1) + labels)
        return len(pairs) - groups.max() - 1

    expected_extra = extra_classes(np.random.default_rng(0).permutation(table.labels))
    if (
        expected_extra < 2 * MANY_VALUES
        or extra_classes(table.labels) > MOST_MIXED * expected_extra
    ):
        return False
    if name not in table.columns or name in table.categorical:
        return True
    first_rows = np.unique(groups, return_index=True)[1]
    return relative_error(table.at(first_rows), name) > UNORDERED


def stems(identifiers: pd.Series) -> Iterator[pd.Series]:
    """Yield the prefixes and the parts of identifiers such as phon_R01_S01_1 or cats/p12a.png."""
    # pandas 3.0 gives text to Arrow's regular expressions, in which \w is ASCII only.
    identifiers = identifiers.astype(pd.StringDtype("python", na_value=np.nan))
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


def most_predictable(
    table: TrialData, suspects: Mapping[tuple[str, int], np.ndarray]
) -> list[tuple[str, int]]:
    """Return the keys of the suspects that the other features predict, the most predictable first.

    A key is a column's name and the number of its stem, and its value has the group codes.
    """
    keys = list(suspects)
    if len(keys) > MOST_SCREENED:  # a rough screen, in which a feature may still predict itself
        rows = sample_rows(len(table), SCREENED_ROWS)
        nearest = _distances(table.at(rows)).argmin(axis=1)
        rough_kappas = {
            key: _neighbour_kappa(suspects[key][rows], nearest, table.labels[rows]) for key in keys
        }
        keys.sort(key=lambda key: (key[0] in table.columns, -rough_kappas[key]))
    predictability = {
        key: _predictability(table, key[0], suspects[key]) for key in keys[:MOST_SCREENED]
    }
    return sorted(
        (key for key in predictability if predictability[key] >= MIN_PREDICTABILITY),
        key=lambda key: -predictability[key],
    )


def _predictability(table: TrialData, name: str, groups: np.ndarray) -> float:
    """Return the κ with which the other features predict a row's group; 0 for an ordinal column."""
    rows = sample_whole_groups(groups, SCREENED_ROWS)
    sample = table.at(rows)
    others = sample.without([name])
    if not others.columns:
        return 0.0
    distances = _distances(others)
    sample_groups = groups[rows]
    predictability = _neighbour_kappa(sample_groups, distances.argmin(axis=1), sample.labels)
    if predictability >= MIN_PREDICTABILITY / 3 and can_be_memorised(table, name, groups):
        return max(predictability, MIN_PREDICTABILITY)
    if (
        predictability >= MIN_PREDICTABILITY
        and name in table.columns
        and name not in table.categorical
    ):
        distances[sample_groups[:, None] == sample_groups] = np.inf
        if _is_ordinal(sample.column(name), distances, sample.labels):
            return 0.0
    return predictability


def _distances(table: TrialData) -> np.ndarray:
    """Return Euclidean distances (N, N), infinite on the diagonal.

    Jitter breaks ties, so that the order of the file does not choose among equally near rows.
    """
    distances = euclidean_distances(table.points)
    distances += np.random.default_rng(0).random(distances.shape, np.float32) * 1e-3
    np.fill_diagonal(distances, np.inf)
    return distances


def _neighbour_kappa(groups: np.ndarray, nearest: np.ndarray, labels: np.ndarray) -> float:
    """Return the chance-corrected rate at which a row's nearest neighbour is of its own group.

    The rate expected by chance is that of a random row of the neighbour's class.
    """
    _, groups = np.unique(groups, return_inverse=True)
    counts = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(counts, (groups, labels), 1)
    is_same_class = labels == labels[nearest]
    others = counts.sum(axis=0)[labels[nearest]] - is_same_class
    expected = (counts[groups, labels[nearest]] - is_same_class) / others.clip(1)
    is_in_shared_group = counts.sum(axis=1)[groups] > 1
    max_excess = (1 - expected)[is_in_shared_group].sum()
    excess = ((groups == groups[nearest]) - expected)[is_in_shared_group].sum()
    return float(excess / max(max_excess, 1))


def _is_ordinal(values: np.ndarray, distances: np.ndarray, labels: np.ndarray) -> bool:
    """Return whether similar rows have values of similar rank, which an id's numbers would not.

    `distances` must be infinite between rows with the same value.
    """
    ranks = pd.Series(values).rank(method="dense").fillna(0).to_numpy()
    rank_distances = np.abs(ranks[:, None] - ranks)
    nearest = distances.argmin(axis=1)
    comparable = np.isfinite(distances) & (labels == labels[nearest, None])
    mean_rank_distances = (rank_distances * comparable).sum(axis=1) / comparable.sum(axis=1).clip(1)
    neighbour_rank_distances = rank_distances[np.arange(len(ranks)), nearest]
    return neighbour_rank_distances.sum() < NEAR_IN_RANK * mean_rank_distances.sum()
