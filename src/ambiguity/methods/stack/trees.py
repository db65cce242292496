"""Extra trees and gradient-boosted trees: grown by scikit-learn, and kept as plain arrays."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import ExtraTreeClassifier
from threadpoolctl import threadpool_limits

from ambiguity.methods.stack.fitted import Boosted, Forest

# Boosting is sized by the rows. Its trees number TREES_PER_ROOT · √rows, within TREES.
TREES_PER_ROOT = 1.5
TREES = (24, 200)
CLASS_EXPONENT = 0.6  # each class has a tree a round, so that rounds fall as classes^−0.6
EARLY_PART = 4  # the early learner has a quarter of the rounds
LEAST_ROUNDS = 12
TOTAL_RATE = 12.0  # the learning rate, summed over the rounds
MOST_RATE = 0.3
LEAF_EXPONENT = 0.33  # a tree has rows^0.33 leaves, within LEAVES
LEAVES = (4, 32)
LEAF_SHARE = 0.02  # of the rows in a leaf at the least, within LEAF_ROWS
LEAF_ROWS = (2, 20)


@dataclass(frozen=True)
class _Tree:
    columns: np.ndarray  # (nodes,); the root comes first
    cuts: np.ndarray
    children: np.ndarray  # (nodes, 2)
    is_leaf: np.ndarray
    # What the leaves add to the classes, as the entries of a sparse matrix (nodes, K).
    value_nodes: np.ndarray
    value_classes: np.ndarray
    values: np.ndarray


def fit_forest(
    points: np.ndarray, labels: np.ndarray, *, trees: int, leaf_rows: int, tried: int, seed: int
) -> Forest:
    """Return extremely randomised trees (Geurts et al., 2006), which try `tried` columns a split.

    Their random splits find interactions where no single split gains anything.
    """
    model = ExtraTreeClassifier(
        min_samples_leaf=leaf_rows,
        max_features=min(tried, points.shape[1]),
        random_state=np.random.RandomState(seed),
    )
    points = np.asfortranarray(points, dtype=np.float32)
    # On a small table, scikit-learn's checks take longer than growing a tree.
    with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
        warnings.filterwarnings("ignore", message="The number of unique classes")  # rare ones
        # One at a time, as scikit-learn holds a value for every node and class.
        grown = (model.fit(points, labels, check_input=False).tree_ for _ in range(trees))
        return forest_arrays(grown, priors=np.bincount(labels) / len(labels))


def forest_arrays(trees: Iterable[Any], priors: np.ndarray) -> Forest:
    """Return a forest from scikit-learn's `tree_` objects. The priors count as one more tree."""
    return Forest(**_joined([_random_tree(tree) for tree in trees]), start=priors)


def fit_boosted(points: np.ndarray, labels: np.ndarray, seed: int) -> list[Boosted]:
    """Return gradient-boosted trees after a quarter of their rounds, and after all."""
    classes = labels.max() + 1
    if classes == 1:
        leaf = _Tree(
            columns=np.zeros(1),
            cuts=np.zeros(1),
            children=np.zeros((1, 2)),
            is_leaf=np.ones(1, bool),
            value_nodes=np.zeros(1),
            value_classes=np.zeros(1),
            values=np.zeros(1),
        )
        return [Boosted(**_joined([leaf]), start=np.zeros(1))] * 2
    rows = len(points)
    trees = np.clip(TREES_PER_ROOT * rows**0.5, *TREES)
    rounds = trees if classes == 2 else trees / classes**CLASS_EXPONENT
    rounds = max(LEAST_ROUNDS, round(rounds))
    model = HistGradientBoostingClassifier(
        learning_rate=min(MOST_RATE, TOTAL_RATE / rounds),
        max_iter=rounds,
        max_leaf_nodes=int(np.clip(rows**LEAF_EXPONENT, *LEAVES)),
        min_samples_leaf=int(np.clip(LEAF_SHARE * rows, *LEAF_ROWS)),
        max_features=0.5,
        l2_regularization=1.0,
        early_stopping=False,
        random_state=seed,
    )
    with threadpool_limits(limits=1, user_api="openmp"):  # such small trees leave threads waiting
        model.fit(points, labels)
    return [boosted_arrays(model, rounds // EARLY_PART), boosted_arrays(model, rounds)]


def boosted_arrays(model: HistGradientBoostingClassifier, rounds: int) -> Boosted:
    """Return the model's first rounds as arrays.

    scikit-learn has no public name for these trees, so `pyproject.toml` bounds its version.
    """
    classes = max(model.classes_) + 1
    # With two classes there is one tree a round, for the second.
    grown_for = range(classes - model.n_trees_per_iteration_, classes)
    trees = [
        _boosted_tree(predictor.nodes, label)
        for predictors in model._predictors[:rounds]
        for label, predictor in zip(grown_for, predictors, strict=True)
    ]
    start = np.zeros(classes)
    start[grown_for] = model._baseline_prediction.ravel()
    return Boosted(**_joined(trees), start=start)


def _random_tree(tree: Any) -> _Tree:
    is_leaf = tree.children_left < 0
    shares = tree.value.reshape(len(is_leaf), -1)  # (nodes, K)
    nodes, classes = np.nonzero(is_leaf[:, None] & (shares > 0))
    return _Tree(
        columns=tree.feature.copy(),  # a view would keep all of scikit-learn's tree in memory
        cuts=tree.threshold.astype(np.float32),  # as the points are
        children=np.column_stack([tree.children_left, tree.children_right]),
        is_leaf=is_leaf,
        value_nodes=nodes,
        value_classes=classes,
        values=shares[nodes, classes],
    )


def _boosted_tree(nodes: np.ndarray, label: int) -> _Tree:
    is_leaf = nodes["is_leaf"].astype(bool)
    return _Tree(
        columns=nodes["feature_idx"],
        cuts=nodes["num_threshold"],
        children=np.column_stack([nodes["left"], nodes["right"]]),
        is_leaf=is_leaf,
        value_nodes=np.flatnonzero(is_leaf),
        value_classes=np.full(is_leaf.sum(), label),
        values=nodes["value"][is_leaf],
    )


def _joined(trees: Sequence[_Tree]) -> dict[str, np.ndarray]:
    """Return the fields of `Trees`, but for `start`."""
    sizes = np.array([len(tree.cuts) for tree in trees])
    roots = sizes.cumsum() - sizes
    is_leaf = np.concatenate([tree.is_leaf for tree in trees])
    columns = np.concatenate([tree.columns for tree in trees])
    children = np.concatenate([tree.children for tree in trees]) + roots.repeat(sizes)[:, None]
    children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
    value_nodes = [root + tree.value_nodes for root, tree in zip(roots, trees, strict=True)]
    return {
        "roots": roots.astype(np.int32),
        "columns": np.where(is_leaf, 0, columns).astype(np.int32),
        "cuts": np.concatenate([tree.cuts for tree in trees]),
        "children": children.astype(np.int32),
        "value_nodes": np.concatenate(value_nodes).astype(np.int32),
        "value_classes": np.concatenate([tree.value_classes for tree in trees]).astype(np.int32),
        "values": np.concatenate([tree.values for tree in trees]).astype(np.float32),
    }
