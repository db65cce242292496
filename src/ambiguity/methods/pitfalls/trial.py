"""The one measurement: a quick forest's accuracy on trusting folds, and on guarded ones."""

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
CLEARLY = 3  # standard errors
# A drop in accuracy matters from this size, or from a third of it if the errors double.
LEAST_DROP = 0.03


@dataclass(frozen=True)
class TrialData:
    """Labelled rows, and those of their columns that are features."""

    values: np.ndarray  # (N, D); NaN is a missing value, and a category is an index
    labels: np.ndarray  # (N,) codes
    columns: dict[str, int]  # the features' places in `values`
    categorical: frozenset[str] = frozenset()
    sketches: Mapping[str, list[str]] = field(default_factory=dict)  # the features of each text
    words: sparse.csr_array | None = None  # TF-IDF of the texts, of which those are only a sketch

    def __len__(self) -> int:
        return len(self.labels)

    def column(self, name: str) -> np.ndarray:
        return self.values[:, self.columns[name]]

    def without(self, names: Collection[str | None]) -> "TrialData":
        names = {*names, *(each for name in names for each in self.sketches.get(name or "", []))}
        kept = {name: place for name, place in self.columns.items() if name not in names}
        return self if len(kept) == len(self.columns) else replace(self, columns=kept)

    def at(self, rows: np.ndarray) -> "TrialData":
        words = None if self.words is None else self.words[rows]
        return replace(self, values=self.values[rows], labels=self.labels[rows], words=words)

    def encoded(self, *, most: int | None = None) -> np.ndarray:
        """The features as standardised numbers, or as at `most` that many principal components."""
        places = list(self.columns.values())
        coded = [index for index, name in enumerate(self.columns) if name in self.categorical]
        some = self.values[some_rows(len(self))][:, places]
        encoding = fit_encoding(some, coded)
        seen = robust_scaled(Transformed(encoding(some)))
        if most:
            seen = pca_reduced(seen, min(most, len(some)))
        blocks = []
        for rows in gen_batches(len(self), max(1, BLOCK_VALUES // len(places))):
            block = self.values[rows][:, places]
            for step in (encoding, *seen.steps):
                block = step(block)
            blocks.append(block.astype(np.float32))
        return np.concatenate(blocks)

    @cached_property
    def points(self) -> np.ndarray:
        """Where rows that are alike lie close together."""
        return self.encoded(most=MOST_DIMENSIONS)


@dataclass(frozen=True)
class Outcome:
    """Which of the same rows the forest got right when it was trusted, and when it was guarded."""

    trusting: np.ndarray
    guarded: np.ndarray

    @property
    def drop(self) -> float:
        return float(self.trusting.mean() - self.guarded.mean()) if len(self.guarded) else 0.0

    def drops(self, least: float = LEAST_DROP, errors: float = CLEARLY) -> bool:
        """By enough to matter, and by more standard `errors` than chance explains."""
        lost = np.count_nonzero(self.trusting) - np.count_nonzero(self.guarded)
        is_clear = lost > errors * np.count_nonzero(self.trusting != self.guarded) ** 0.5
        return bool(is_clear and self.drop >= (least / 3 if self.doubles_errors else least))

    @property
    def doubles_errors(self) -> bool:
        return bool((~self.guarded).sum() >= 2 * (~self.trusting).sum())


def some_rows(count: int, most: int = MOST_ROWS) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def whole_groups(groups: np.ndarray, most: int = MOST_ROWS) -> np.ndarray:
    """About `most` rows, of so few groups that each row keeps the company of its own."""
    random = np.random.default_rng(0)
    rows = random.permutation(len(groups))
    count = groups.max() + 1
    turns = pd.Series(groups[rows]).groupby(groups[rows]).cumcount().to_numpy()
    rows = rows[turns < max(LEAST_GROUP_ROWS, most // count)] if len(rows) > most else rows
    by_group = rows[np.argsort(random.permutation(count)[groups[rows]], kind="stable")]
    return np.sort(by_group[:most])


def sketched(texts: list[str], width: int) -> tuple[np.ndarray, sparse.csr_array]:
    """A few numbers for each text, and the TF-IDF whose principal components they are."""
    counts = count_tokens([texts])
    some = some_rows(len(texts), SKETCHED_ROWS)
    words = Vocabulary.fit(counts[some], SKETCHED_TOKENS)(counts)
    if not (width := min(width, len(some), words.shape[1])):
        return np.empty((len(texts), 0)), words
    _, _, axes = randomized_svd(words[some], width, n_iter=2, random_state=0)
    return words @ axes.T, words


def folds_of(table: TrialData, groups: np.ndarray | None) -> np.ndarray:
    return assign_folds(table.labels, groups)


def right(table: TrialData, folds: np.ndarray) -> np.ndarray:
    """Which rows a forest gets right without their fold. A row of fold -1 only ever trains."""
    points = table.encoded()
    is_right = np.zeros(len(table), bool)
    for fold in np.unique(folds[folds >= 0]):
        held = folds == fold
        labels = table.labels[~held]
        columns = _telling_columns(points[~held], labels)
        forest = ExtraTreesClassifier(TREES, max_features=0.3, random_state=0)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message="The number of unique classes")  # rare ones
            forest.fit(points[~held][:, columns], labels)
        is_right[held] = forest.predict(points[held][:, columns]) == table.labels[held]
    return is_right


def by_groups(
    table: TrialData,
    groups: np.ndarray,
    before: np.ndarray | None = None,
    *,
    rows: np.ndarray | None = None,
    without: str | None = None,
) -> Outcome:
    """Folds that keep `groups` whole, against those that keep only the groups found `before`.

    `rows` are those to try it on. The guarded forest does `without` a column.
    """
    rows = whole_groups(groups) if rows is None else rows
    some = table.at(rows)
    guarded = folds_of(some, groups[rows])
    trusting = folds_of(some, None if before is None else before[rows])
    # A class that lies within one fold is lost to any forest, which shows nothing of its rows.
    counts = pd.Series(guarded).groupby(some.labels).transform("nunique").to_numpy() > 1
    return Outcome(right(some, trusting)[counts], right(some.without([without]), guarded)[counts])


def by_columns(table: TrialData, names: Collection[str], groups: np.ndarray | None) -> Outcome:
    """With some columns, against without them."""
    some, folds = _folded(table, groups)
    return Outcome(right(some, folds), right(some.without(names), folds))


def with_each(
    table: TrialData, columns: dict[str, int], groups: np.ndarray | None
) -> dict[str, Outcome]:
    """With one further column, against without any of them."""
    if not columns:
        return {}
    some, folds = _folded(table, groups)
    guarded = right(some, folds)
    widened = {
        name: replace(some, columns=some.columns | {name: columns[name]}) for name in columns
    }
    return {name: Outcome(right(widened[name], folds), guarded) for name in columns}


def _folded(table: TrialData, groups: np.ndarray | None) -> tuple[TrialData, np.ndarray]:
    rows = some_rows(len(table)) if groups is None else whole_groups(groups)
    some = table.at(rows)
    return some, folds_of(some, None if groups is None else groups[rows])


def _telling_columns(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    if points.shape[1] <= MOST_COLUMNS:
        return np.arange(points.shape[1])
    by_class = pd.DataFrame(points - points.mean(axis=0)).groupby(labels)
    between = by_class.size().to_numpy() @ by_class.mean().to_numpy() ** 2
    return np.argsort(-between, kind="stable")[:MOST_COLUMNS]
