"""Folds for cross-validation: stratified by class, and with each group whole."""

import numpy as np
from scipy import sparse

FOLDS = 5


def assign_folds(
    labels: np.ndarray, groups: np.ndarray | None = None, *, count: int = FOLDS, seed: int = 0
) -> np.ndarray:
    """The fold (N,) that holds each row out, from the codes (N,) of its class and its group.

    Fewer groups than `count` get a fold each, and a single group is divided by rows. Unlike
    scikit-learn's `StratifiedGroupKFold`, it takes classes of fewer rows than folds, and is quick
    for many groups.
    """
    random = np.random.default_rng(seed)
    labels = np.unique(labels, return_inverse=True)[1]
    if groups is not None:
        names, groups = np.unique(groups, return_inverse=True)
        if len(names) > 1:
            return _folds_of_groups(class_counts(groups, labels), count, random)[groups]
    folds = np.empty(len(labels), np.intp)
    shuffled_by_class = np.lexsort((random.random(len(labels)), labels))
    folds[shuffled_by_class] = np.arange(len(labels)) % count
    return folds


def class_counts(groups: np.ndarray, labels: np.ndarray) -> sparse.csr_array:
    """(G, K): how many rows of each class each group has."""
    return sparse.coo_array((np.ones(len(labels)), (groups, labels))).tocsr()


def _folds_of_groups(
    counts: sparse.csr_array, count: int, random: np.random.Generator
) -> np.ndarray:
    """Each group, the weightiest first, goes to the fold that has least of its classes so far."""
    shares = counts.multiply(1 / counts.sum(axis=0)).tocsr()  # of each class, in each group
    groups, classes = shares.shape
    order = random.permutation(groups)
    weights = shares.sum(axis=1).round(decimals=9)  # so that rounding breaks no ties
    order = order[np.argsort(-weights[order], kind="stable")]
    held = np.zeros((min(count, groups), classes))
    folds = np.empty(groups, np.intp)
    for turn, group in enumerate(order):
        entries = slice(shares.indptr[group], shares.indptr[group + 1])
        present = shares.indices[entries]
        share = shares.data[entries]
        has_empty_fold = turn < len(held)
        folds[group] = turn if has_empty_fold else (held[:, present] @ share).argmin()
        held[folds[group], present] += share
    return folds
