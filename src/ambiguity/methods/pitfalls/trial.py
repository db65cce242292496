"""The experiment that confirms a pitfall: a forest's accuracy under two validation schemes.

The *trusting* scheme is naive cross-validation. The *guarded* one allows for the suspected pitfall,
by keeping groups whole or by leaving columns out. Both predict the same rows.
"""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.utils import gen_batches
from sklearn.utils.extmath import randomized_svd

from ambiguity.methods.encoding import fit_standard_encoding
from ambiguity.methods.folds import assign_folds, class_counts

TREES = 25
MOST_ROWS = 2000  # of a trial
LEAST_GROUP_ROWS = 20  # that a trial takes of a group that has them
MOST_COLUMNS = 100  # that a forest sees; more are cut to those whose class means differ most
MOST_DIMENSIONS = 128  # of the points among which neighbours are sought
MIN_Z_SCORE = 3  # standard errors, from which a difference is significant
# A drop in accuracy matters from this size, or from a third of it if the errors double.
LEAST_DROP = 0.03
LARGE_DROP = 0.05  # the same where the guard casts doubt on a feature


@dataclass(frozen=True)
class TrialData:
    """Labelled rows, and those of their columns that are features."""

    values: np.ndarray  # (N, D) ranks from 0 to 1, the indices of categories, or NaN
    labels: np.ndarray  # (N,) codes
    columns: dict[str, int]  # the features' column indices in `values`
    categorical: frozenset[str] = frozenset()
    sketches: Mapping[str, list[str]] = field(default_factory=dict)  # the features of each text
    # η², the between-class share of each column's variance before it was ranked
    correlation_ratios: Mapping[str, float] = field(default_factory=dict)
    words: sparse.csr_array | None = None  # TF-IDF of the texts, which the sketches approximate

    def __len__(self) -> int:
        return len(self.labels)

    def column(self, name: str) -> np.ndarray:
        return self.values[:, self.columns[name]]

    def without(self, names: Collection[str | None]) -> "TrialData":
        names = {*names, *(each for name in names for each in self.sketches.get(name or "", []))}
        kept = {name: index for name, index in self.columns.items() if name not in names}
        return self if len(kept) == len(self.columns) else replace(self, columns=kept)

    def at(self, rows: np.ndarray) -> "TrialData":
        words = None if self.words is None else self.words[rows]
        return replace(self, values=self.values[rows], labels=self.labels[rows], words=words)

    @cached_property
    def points(self) -> np.ndarray:
        """The rows (N, at most `MOST_DIMENSIONS`) in a space for Euclidean nearest neighbours."""
        indices = list(self.columns.values())
        categorical = [index for index, name in enumerate(self.columns) if name in self.categorical]
        sample = self.values[sample_rows(len(self))][:, indices]
        encoding = fit_standard_encoding([sample], categorical)
        encoded = encoding(sample)
        axes = None
        if encoded.shape[1] > MOST_DIMENSIONS:
            axes = randomized_svd(encoded, MOST_DIMENSIONS, n_iter=2, random_state=0)[2]
        blocks = (
            encoding(self.values[rows, indices]) for rows in gen_batches(len(self), MOST_ROWS)
        )
        return np.vstack([each if axes is None else each @ axes.T for each in blocks], dtype="f4")


@dataclass(frozen=True)
class Outcome:
    """Which of the same rows were predicted correctly under the trusting and the guarded scheme."""

    trusting: np.ndarray
    guarded: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Outcome":
        return Outcome(self.trusting[rows], self.guarded[rows])

    @property
    def drop(self) -> float:
        return float(self.trusting.mean() - self.guarded.mean()) if len(self.guarded) else 0.0

    def drops(self, min_drop: float = LEAST_DROP, min_z_score: float = MIN_Z_SCORE) -> bool:
        """Return whether the accuracy drops by enough to matter, and significantly so.

        The test is McNemar's, in its normal approximation.
        """
        lost = np.count_nonzero(self.trusting) - np.count_nonzero(self.guarded)
        discordant = np.count_nonzero(self.trusting != self.guarded)
        is_significant = lost > min_z_score * discordant**0.5
        needed_drop = min_drop / 3 if self.doubles_errors else min_drop
        return bool(is_significant and self.drop >= needed_drop)

    @property
    def doubles_errors(self) -> bool:
        return bool((~self.guarded).sum() >= 2 * (~self.trusting).sum())

    def beats_guessing(self, labels: np.ndarray) -> bool:
        """Return whether the guarded accuracy is clearly above the share of the commonest class."""
        chance = np.bincount(labels).max() / len(labels)
        return self.guarded.mean() > chance + 2 * (chance * (1 - chance) / len(self.guarded)) ** 0.5


def sample_rows(count: int, most: int = MOST_ROWS) -> np.ndarray:
    """Return the sorted indices of up to `most` of `count` rows, drawn with a fixed seed."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def sample_whole_groups(groups: np.ndarray, most: int = MOST_ROWS) -> np.ndarray:
    """Return the sorted indices of up to `most` rows, drawn group by group (a cluster sample).

    Large groups are subsampled in proportion, so that the sample has enough different groups.
    """
    random = np.random.default_rng(0)
    rows = random.permutation(len(groups))
    count = groups.max() + 1
    rank_in_group = pd.Series(groups[rows]).groupby(groups[rows]).cumcount().to_numpy()
    quotas = np.maximum(LEAST_GROUP_ROWS, np.bincount(groups) * most // len(groups))
    rows = rows[rank_in_group < quotas[groups[rows]]]
    group_order = random.permutation(count)
    by_group = rows[np.argsort(group_order[groups[rows]], kind="stable")]
    return np.sort(by_group[:most])


def linked(first: np.ndarray, second: np.ndarray, count: int) -> np.ndarray:
    """Return a code for each of `count` rows, which the rows of any chain of these pairs share."""
    links = sparse.coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def merged(groups: np.ndarray, others: np.ndarray | None) -> np.ndarray:
    """Return the finest grouping that divides none of `groups` and none of `others`."""
    if others is None:
        return groups
    codes = linked(groups, len(groups) + others, 2 * len(groups))[groups]
    return pd.factorize(codes)[0]


def is_confined(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return for each class whether most of it lies in one group, and so is held out with that."""
    counts = class_counts(groups, labels)
    return 2 * counts.max(axis=0).toarray().ravel() > counts.sum(axis=0)


def holds_out_classes(groups: np.ndarray, labels: np.ndarray) -> bool:
    """Return whether most rows, or most of the classes large enough to tell, are so confined."""
    confined = is_confined(groups, labels)
    is_large = np.bincount(labels) >= LEAST_GROUP_ROWS
    return bool(confined[labels].mean() > 0.5 or 2 * confined[is_large].sum() > is_large.sum())


def out_of_fold_correct(table: TrialData, folds: np.ndarray) -> np.ndarray:
    """Return which rows extremely randomised trees predict correctly out of fold.

    A row of fold -1 is only ever trained on.
    """
    points = np.nan_to_num(table.values[:, list(table.columns.values())], nan=-1)
    is_right = np.zeros(len(table), bool)
    for fold in np.unique(folds[folds >= 0]):
        is_held_out = folds == fold
        labels = table.labels[~is_held_out]
        columns = _screen_columns(points[~is_held_out], labels)
        forest = ExtraTreesClassifier(TREES, max_features=0.3, random_state=0)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message="The number of unique classes")  # rare ones
            forest.fit(points[~is_held_out][:, columns], labels)
        predicted = forest.predict(points[is_held_out][:, columns])
        is_right[is_held_out] = predicted == table.labels[is_held_out]
    return is_right


def compare_group_folds(
    table: TrialData,
    groups: np.ndarray,
    before: np.ndarray | None = None,
    *,
    rows: np.ndarray | None = None,
) -> Outcome:
    """Compare folds that keep `groups` whole with folds that keep only the groups found `before`.

    `rows` are the sample to use.
    """
    rows = sample_whole_groups(groups) if rows is None else rows
    sample = table.at(rows)
    guarded_folds = assign_folds(sample.labels, groups[rows])
    trusting_folds = assign_folds(sample.labels, None if before is None else before[rows])
    outcome = Outcome(*(out_of_fold_correct(sample, f) for f in (trusting_folds, guarded_folds)))
    # A class that is held out whole cannot be predicted, which says nothing of the groups.
    return outcome[~is_confined(guarded_folds, sample.labels)[sample.labels]]


def sample_with_folds(table: TrialData, groups: np.ndarray | None) -> tuple[TrialData, np.ndarray]:
    rows = sample_rows(len(table)) if groups is None else sample_whole_groups(groups)
    sample = table.at(rows)
    return sample, assign_folds(sample.labels, None if groups is None else groups[rows])


def _screen_columns(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the indices of the columns with the largest between-class sum of squares."""
    if points.shape[1] <= MOST_COLUMNS:
        return np.arange(points.shape[1])
    by_class = pd.DataFrame(points - points.mean(axis=0)).groupby(labels)
    between = by_class.size().to_numpy() @ by_class.mean().to_numpy() ** 2
    return np.argsort(-between, kind="stable")[:MOST_COLUMNS]
