"""Labelled rows, checked and divided into folds that no group straddles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ambiguity.arrays import as_codes
from ambiguity.checks import InputError, check_count, listing
from ambiguity.methods.encoding import MOST_ONE_HOT, fit_encoding
from ambiguity.methods.folds import FOLDS, assign_folds, class_counts
from ambiguity.methods.stack.fitted import Inputs
from ambiguity.methods.stack.signals import Readings, SignalReader
from ambiguity.methods.stack.tokens import Texts, count_tokens
from ambiguity.methods.stack.views import Task, as_features

MOST_CLASSES = 200  # of a limit study, whose time grows with the classes
# A fold trains on no more than this, so that time grows with the rows only as prediction does.
MOST_TRAINING_ROWS = 100_000
MOST_TRAINING_VALUES = 25_000_000
EFFECTIVE_GROUP_SIZE = 5  # independent rows that a group of correlated ones counts as
LEAST_CLASS_ROWS = 2  # in a share of the training rows, where the class has that many


@dataclass(frozen=True)
class Folded:
    """The rows of a cross-validation, with the fold of each."""

    features: np.ndarray  # (N, D); NaN is a missing value
    categorical: tuple[int, ...]  # the columns that hold the indices of categories
    labels: np.ndarray  # (N,) codes
    classes: np.ndarray  # (K,) names
    groups: np.ndarray  # (N,) codes; without groups, each row is its own
    group_names: np.ndarray | None
    fold: np.ndarray  # (N,) the fold that holds each row out
    seed: int
    tokens: sparse.csr_array | None = None  # the counts of `tokens.count_tokens`
    has_table: bool = True  # whether any feature is more than a text's length or vector
    embedded: int = 0  # the last so many features are the vector of the texts
    pretrained: tuple[int, ...] = ()  # the features with a model's log probability of each class
    is_grouped: bool = False  # even if there is one group only, which is divided by rows
    reader: SignalReader | None = None  # of a signal among the features
    readings: Readings = ()  # of that signal

    def with_signal(self, places: np.ndarray | None) -> "Folded":
        """Add the readings of the signal at these `places` (channels, steps), if there is one."""
        if places is None:
            return self
        reader = SignalReader.fit(self.features, places, self.seed)
        return replace(self, reader=reader, readings=reader(self.features))

    def with_tokens(self, texts: Texts, embedded: int = 0) -> "Folded":
        """Add the tokens of high-cardinality columns, and of `texts`, which have a feature each."""
        coded = self.tokenised
        tokens = count_tokens(texts, self.features[:, coded]) if len(texts) or len(coded) else None
        has_table = self.features.shape[1] > len(texts) + embedded
        return replace(self, tokens=tokens, has_table=has_table, embedded=embedded)

    def with_pretrained(self, columns: Mapping[Any, int]) -> "Folded":
        """Name the feature with a pretrained model's log probability of each class, if any."""
        return replace(self, pretrained=tuple(columns[name] for name in self.classes if columns))

    @property
    def pretrained_sample_size(self) -> int | None:
        """The effective sample size with which the rows count against a pretrained model.

        A signal's convolutions take its part, as few rows would choose among learners by chance.
        """
        if not self.pretrained:
            return len(self.labels) if self.reader else None
        if not self.is_grouped:
            return len(self.labels)
        groups = 1 if self.group_names is None else len(self.group_names)
        return EFFECTIVE_GROUP_SIZE * groups

    @property
    def tokenised(self) -> np.ndarray:
        """The columns with too many categories to one-hot encode them all."""
        sizes = [len(np.unique(self.features[:, column])) for column in self.categorical]
        return np.array(self.categorical, np.int64)[np.array(sizes) > MOST_ONE_HOT]

    def inputs(self, rows: np.ndarray) -> Inputs:
        return Inputs(self.features, self.tokens, self.readings).at(rows)

    @property
    def folds(self) -> range:
        return range(self.fold.max() + 1)

    @property
    def priors(self) -> np.ndarray:
        return np.bincount(self.labels) / len(self.labels)

    @property
    def indicators(self) -> np.ndarray:
        """(N, K), true at each row's class."""
        return self.labels[:, None] == np.arange(len(self.classes))

    @cached_property
    def most_training_rows(self) -> int:
        columns = np.array(self.categorical, np.int64)
        encoding = fit_encoding(self.features[:, columns], range(len(columns)))
        width = self.features.shape[1] + len(encoding.one_hot_columns)
        return min(MOST_TRAINING_ROWS, MOST_TRAINING_VALUES // width)

    def rows_of_every_fold(self, count: int) -> np.ndarray:
        """Return about `count` random rows, with the same share of each fold."""
        rows = np.random.default_rng(self.seed).permutation(len(self.fold))
        return _stratified_head(rows, self.fold, count / len(rows))

    def training_rows(self, fold: int, fraction: float = 1.0) -> np.ndarray:
        """Return a stratified share of the rows outside a fold. Smaller shares are nested.

        Rows are taken group by group, since more data would come as new groups.
        """
        random = np.random.default_rng([self.seed, fold])
        rows = random.permutation(np.flatnonzero(self.fold != fold))
        rows = _stratified_head(rows, self.labels, self.most_training_rows / len(rows))
        group_rank = random.permutation(self.groups.max() + 1)[self.groups[rows]]
        return _stratified_head(rows[np.argsort(group_rank, kind="stable")], self.labels, fraction)

    def task(self, fold: int, fraction: float = 1.0) -> Task:
        """Return a fold as numbers. The encoding sees the training rows alone."""
        rows = self.training_rows(fold, fraction)
        train = self.features[rows]
        encoding = fit_encoding(train, self.categorical)
        return Task(encoding(train), self.labels[rows], encoding(self.features[self.fold == fold]))


def make_folds(
    features: Any,
    labels: Any,
    *,
    groups: Any = None,
    seed: int = 0,
    texts: Texts = (),
    embedded: int = 0,
) -> Folded:
    """Return folds of an array or data frame whose every class can be cross-validated."""
    values, categorical = as_features(features)
    data = split_into_folds(values, labels, categorical=categorical, groups=groups, seed=seed)
    # Without `groups` each row is a group. With one group, `data` is divided by rows.
    members = data.groups if groups is None else as_codes("groups", groups, len(values))[0]
    _check_classes(class_counts(members, data.labels), data.classes)
    return data.with_tokens(texts, embedded)


def split_into_folds(
    features: np.ndarray,
    labels: Any,
    *,
    categorical: Sequence[int] = (),
    groups: Any = None,
    seed: int = 0,
) -> Folded:
    """Return five stratified folds, or one for each of fewer groups. One group is split by row."""
    seed = check_count("seed", seed, least=0)
    rows = len(features)
    codes, classes = as_codes("labels", labels, rows)
    names = None
    if groups is not None:
        members, names = as_codes("groups", groups, rows)
    if names is not None and len(names) > 1:
        fold = assign_folds(codes, members, seed=seed)
    else:
        members = np.arange(rows)
        names = None
        fold = assign_folds(codes, seed=seed)
    return Folded(
        features=features,
        categorical=tuple(categorical),
        labels=codes,
        classes=classes,
        groups=members,
        group_names=names,
        fold=fold,
        seed=seed,
        is_grouped=groups is not None,
    )


def _check_classes(counts: sparse.csr_array, classes: np.ndarray) -> None:
    if len(classes) < 2:
        raise InputError(f"labels must hold at least two classes, got one class: {classes[0]}.")
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"labels hold {len(classes):,} classes, and a limit is estimated for at most "
            f"{MOST_CLASSES}. Merge classes, or check that the labels are no measurements or ids."
        )
    sizes = counts.sum(axis=0)
    small = np.flatnonzero(sizes < FOLDS)
    if len(small):
        found = listing(f"{classes[code]} has {sizes[code]:.0f}" for code in small)
        raise InputError(
            f"labels hold a class too small to split: each needs at least {FOLDS} rows, "
            f"but class {found}. Drop or merge such classes."
        )
    confined = (counts > 0).sum(axis=0) < 2
    if confined.any():
        raise InputError(
            "groups leave a class too small to split: each must occur in at least 2 groups, "
            f"but class {listing(classes[confined])} occurs in one group only."
        )


def _stratified_head(rows: np.ndarray, labels: np.ndarray, fraction: float) -> np.ndarray:
    """Return the first `fraction` of each class's rows, and at least two where there are."""
    by_class = rows[np.argsort(labels[rows], kind="stable")]
    parts = np.split(by_class, np.bincount(labels[rows]).cumsum()[:-1])
    return np.concatenate(
        [part[: max(LEAST_CLASS_ROWS, round(fraction * len(part)))] for part in parts]
    )
