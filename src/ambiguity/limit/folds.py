"""Labelled rows, checked and divided into folds that no group straddles."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from ambiguity.arrays import as_array, as_codes, as_points
from ambiguity.checks import InputError, check_count, listing
from ambiguity.limit.perceptrons import Task

FOLDS = 5
# A fold trains on no more than this, so that time grows with the rows only as prediction does.
MOST_TRAINING_ROWS = 100_000
MOST_TRAINING_VALUES = 25_000_000


@dataclass(frozen=True)
class Folded:
    features: Any  # (N, D) numbers, or whatever the transformer takes
    transformer: Any
    labels: np.ndarray  # (N,) codes
    classes: np.ndarray  # (K,) names
    groups: np.ndarray  # (N,) codes; without groups, each row is its own
    group_names: np.ndarray | None
    fold: np.ndarray  # (N,) the fold that holds each row out
    seed: int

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

    def training_rows(self, fold: int, fraction: float = 1.0) -> np.ndarray:
        """A share of the rows outside a fold, with all their classes. Smaller shares are nested.

        Rows are taken group by group, since more data would come as new groups.
        """
        random = np.random.default_rng([self.seed, fold])
        rows = random.permutation(np.flatnonzero(self.fold != fold))
        most = min(MOST_TRAINING_ROWS, MOST_TRAINING_VALUES // np.prod(self.features.shape[1:]))
        rows = _leading_share(rows, self.labels, min(1.0, most / len(rows)))
        turn = random.permutation(self.groups.max() + 1)[self.groups[rows]]
        return _leading_share(rows[np.argsort(turn, kind="stable")], self.labels, fraction)

    def task(self, fold: int, fraction: float = 1.0) -> Task:
        """A fold as numbers. The transformer sees the training rows alone."""
        train, test = self.training_rows(fold, fraction), np.flatnonzero(self.fold == fold)
        if self.transformer is None:
            return Task(self.features[train], self.labels[train], self.features[test])
        rows = getattr(self.features, "iloc", self.features)
        transformer = clone(self.transformer)
        fitted = _dense(transformer.fit_transform(rows[train], self.labels[train]))
        return Task(fitted, self.labels[train], _dense(transformer.transform(rows[test])))


def make_folds(
    features: Any, labels: Any, *, groups: Any = None, transformer: Any = None, seed: int = 0
) -> Folded:
    """Check the data and deal it into five stratified folds, or one for each of fewer groups."""
    seed = check_count("seed", seed, least=0)
    if transformer is None:
        features = as_points("features", features)
    elif not hasattr(features, "iloc"):
        features = as_array("features", features)
    rows = len(features)
    codes, classes = as_codes("labels", labels, rows)
    members, names = (np.arange(rows), None) if groups is None else as_codes("groups", groups, rows)
    counts = sparse.coo_array((np.ones(rows), (members, codes))).tocsr()  # (G, K)
    _check_classes(counts, classes)
    random = np.random.default_rng(seed)
    fold = _deal_rows(codes, random) if groups is None else _deal_groups(counts, random)[members]
    return Folded(features, transformer, codes, classes, members, names, fold, seed)


def _check_classes(counts: sparse.csr_array, classes: np.ndarray) -> None:
    if len(classes) < 2:
        raise InputError(f"labels must hold at least two classes, got one class: {classes[0]}.")
    sizes = counts.sum(axis=0)
    if (small := sizes < FOLDS).any():
        found = listing(
            f"{n} has {s:.0f}" for n, s in zip(classes[small], sizes[small], strict=True)
        )
        raise InputError(
            f"labels hold a class too small to split: each needs at least {FOLDS} rows, "
            f"but class {found}. Drop or merge such classes."
        )
    if (confined := (counts > 0).sum(axis=0) < 2).any():
        raise InputError(
            "groups leave a class too small to split: each must occur in at least 2 groups, "
            f"but class {listing(classes[confined])} occurs in one group only."
        )


def _deal_rows(labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    fold = np.empty(len(labels), np.intp)
    fold[np.lexsort((random.random(len(labels)), labels))] = np.arange(len(labels)) % FOLDS
    return fold


def _deal_groups(counts: sparse.csr_array, random: np.random.Generator) -> np.ndarray:
    """Each group, the weightiest first, goes to the fold that has least of its classes so far."""
    shares = counts.multiply(1 / counts.sum(axis=0)).tocsr()  # of each class, in each group
    groups, classes = shares.shape
    order = random.permutation(groups)
    order = order[np.argsort(-shares.sum(axis=1)[order].round(9), kind="stable")]
    held = np.zeros((min(FOLDS, groups), classes))
    fold = np.empty(groups, np.intp)
    for turn, group in enumerate(order):
        entries = slice(*shares.indptr[group : group + 2])
        present, share = shares.indices[entries], shares.data[entries]
        fold[group] = turn if turn < len(held) else (held[:, present] @ share).argmin()
        held[fold[group], present] += share
    return fold


def _leading_share(rows: np.ndarray, labels: np.ndarray, fraction: float) -> np.ndarray:
    """The first rows of each class, and at least two where there are."""
    by_class = rows[np.argsort(labels[rows], kind="stable")]
    parts = np.split(by_class, np.bincount(labels[rows]).cumsum()[:-1])
    return np.concatenate([part[: max(2, round(fraction * len(part)))] for part in parts])


def _dense(values: Any) -> np.ndarray:
    return as_points("features", values.toarray() if sparse.issparse(values) else values)
