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
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.utils import gen_batches
from sklearn.utils.extmath import randomized_svd

from ambiguity.methods.encoding import fit_encoding
from ambiguity.methods.folds import assign_folds
from ambiguity.methods.stack.tokens import Vocabulary, count_tokens
from ambiguity.methods.stack.views import Transformed, pca_reduced, robust_scaled

TREES = 25
MOST_ROWS = 2000  # of a trial
LEAST_GROUP_ROWS = 20  # that a trial takes of a group that has them
MOST_COLUMNS = 100  # that a forest sees; more are cut to those whose class means differ most
MOST_DIMENSIONS = 128  # of the points among which neighbours are sought
SKETCHED_ROWS = 4000
SKETCHED_TOKENS = 30_000
BLOCK_VALUES = 4_000_000
MIN_Z_SCORE = 3  # standard errors, from which a difference is significant
# A drop in accuracy matters from this size, or from a third of it if the errors double.
LEAST_DROP = 0.03


@dataclass(frozen=True)
class TrialData:
    """Labelled rows, and those of their columns that are features."""

    values: np.ndarray  # (N, D); NaN is a missing value, and a category is an index
    labels: np.ndarray  # (N,) codes
    columns: dict[str, int]  # the features' column indices in `values`
    categorical: frozenset[str] = frozenset()
    sketches: Mapping[str, list[str]] = field(default_factory=dict)  # the features of each text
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

    def encoded(self, *, most: int | None = None) -> np.ndarray:
        """Return the features as standardised numbers, or as up to `most` principal components."""
        indices = list(self.columns.values())
        categorical = [index for index, name in enumerate(self.columns) if name in self.categorical]
        sample = self.values[sample_rows(len(self))][:, indices]
        encoding = fit_encoding(sample, categorical)
        seen = robust_scaled(Transformed(encoding(sample)))
        if most:
            seen = pca_reduced(seen, min(most, len(sample)))
        blocks = []
        for rows in gen_batches(len(self), max(1, BLOCK_VALUES // len(indices))):
            block = self.values[rows][:, indices]
            for step in (encoding, *seen.steps):
                block = step(block)
            blocks.append(block.astype(np.float32))
        return np.concatenate(blocks)

    @cached_property
    def points(self) -> np.ndarray:
        """The encoded rows (N, at most `MOST_DIMENSIONS`), for Euclidean nearest neighbours."""
        return self.encoded(most=MOST_DIMENSIONS)


@dataclass(frozen=True)
class Outcome:
    """Which of the same rows were predicted correctly under the trusting and the guarded scheme."""

    trusting: np.ndarray
    guarded: np.ndarray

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


def sample_rows(count: int, most: int = MOST_ROWS) -> np.ndarray:
    """Return the sorted indices of up to `most` of `count` rows, drawn with a fixed seed."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def sample_whole_groups(groups: np.ndarray, most: int = MOST_ROWS) -> np.ndarray:
    """Return the sorted indices of up to `most` rows, drawn group by group (a cluster sample).

    Large groups are subsampled first, so that the sample has enough different groups.
    """
    random = np.random.default_rng(0)
    rows = random.permutation(len(groups))
    count = groups.max() + 1
    rank_in_group = pd.Series(groups[rows]).groupby(groups[rows]).cumcount().to_numpy()
    if len(rows) > most:
        rows = rows[rank_in_group < max(LEAST_GROUP_ROWS, most // count)]
    group_order = random.permutation(count)
    by_group = rows[np.argsort(group_order[groups[rows]], kind="stable")]
    return np.sort(by_group[:most])


def lsa_features(texts: list[str], width: int) -> tuple[np.ndarray, sparse.csr_array]:
    """Return the texts' latent semantic analysis (N, up to `width`), and the TF-IDF behind it."""
    counts = count_tokens([texts])
    sample = sample_rows(len(texts), SKETCHED_ROWS)
    words = Vocabulary.fit(counts[sample], SKETCHED_TOKENS)(counts)
    if not (width := min(width, len(sample), words.shape[1])):
        return np.empty((len(texts), 0)), words
    _, _, axes = randomized_svd(words[sample], width, n_iter=2, random_state=0)
    return words @ axes.T, words


def out_of_fold_correct(table: TrialData, folds: np.ndarray) -> np.ndarray:
    """Return which rows extremely randomised trees predict correctly out of fold.

    A row of fold -1 is only ever trained on.
    """
    points = table.encoded()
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
    without: str | None = None,
) -> Outcome:
    """Compare folds that keep `groups` whole with folds that keep only the groups found `before`.

    `rows` are the sample to use. The guarded forest is fitted `without` the named column.
    """
    rows = sample_whole_groups(groups) if rows is None else rows
    sample = table.at(rows)
    guarded_folds = assign_folds(sample.labels, groups[rows])
    trusting_folds = assign_folds(sample.labels, None if before is None else before[rows])
    trusting = out_of_fold_correct(sample, trusting_folds)
    guarded = out_of_fold_correct(sample.without([without]), guarded_folds)
    # No model can predict a class that lies within one fold, so its rows show nothing.
    folds_with_class = pd.Series(guarded_folds).groupby(sample.labels).transform("nunique")
    is_scored = folds_with_class.to_numpy() > 1
    return Outcome(trusting[is_scored], guarded[is_scored])


def compare_without_columns(
    table: TrialData, names: Collection[str], groups: np.ndarray | None
) -> Outcome:
    """Compare a forest on all columns with one that lacks the named ones (an ablation)."""
    sample, folds = _sample_with_folds(table, groups)
    return Outcome(
        out_of_fold_correct(sample, folds), out_of_fold_correct(sample.without(names), folds)
    )


def compare_with_each_column(
    table: TrialData, columns: dict[str, int], groups: np.ndarray | None
) -> dict[str, Outcome]:
    """Compare, for each of the further `columns`, a forest that has it with one that has none."""
    if not columns:
        return {}
    sample, folds = _sample_with_folds(table, groups)
    guarded = out_of_fold_correct(sample, folds)
    with_column = {
        name: replace(sample, columns=sample.columns | {name: columns[name]}) for name in columns
    }
    return {
        name: Outcome(out_of_fold_correct(with_column[name], folds), guarded) for name in columns
    }


def _sample_with_folds(table: TrialData, groups: np.ndarray | None) -> tuple[TrialData, np.ndarray]:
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
