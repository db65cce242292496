"""Random and boosted trees: grown by scikit-learn, and kept as plain arrays."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import ExtraTreeClassifier
from threadpoolctl import threadpool_limits

from ambiguity.limit.fitted.trees import Boosted, Forest

FOREST_TREES = 30


@dataclass(frozen=True)
class _Tree:
    columns: np.ndarray  # (nodes,); the root comes first
    cuts: np.ndarray
    children: np.ndarray  # (nodes, 2)
    is_leaf: np.ndarray
    values: sparse.coo_array  # (nodes, K)


def fit_forest(points: np.ndarray, labels: np.ndarray, seed: int) -> Forest:
    """Trees with random cuts, which get into interactions where no single cut gains anything."""
    model = ExtraTreeClassifier(
        min_samples_leaf=max(1, round(len(points) ** 0.5 / 25)),
        max_features=0.5,
        random_state=np.random.RandomState(seed),
    )
    points = np.asfortranarray(points)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="The number of unique classes")  # rare ones
        # One at a time, as scikit-learn holds a value for every node and class.
        trees = [_random_tree(model.fit(points, labels).tree_) for _ in range(FOREST_TREES)]
    priors = np.bincount(labels) / len(labels)
    return Forest(**_joined(trees), start=priors)  # the priors count as one more tree


def fit_boosted(points: np.ndarray, labels: np.ndarray, seed: int) -> list[Boosted]:
    """Gradient-boosted trees after a quarter of their rounds, and after all."""
    classes = labels.max() + 1
    if classes == 1:
        leaf = _Tree(
            np.zeros(1), np.zeros(1), np.zeros((1, 2)), np.ones(1, bool), sparse.coo_array((1, 1))
        )
        return [Boosted(**_joined([leaf]), start=np.zeros(1))] * 2
    trees = np.clip(len(points) ** 0.5, 16, 200)
    stage = max(3, round(trees / 4 / (1 if classes == 2 else classes**0.6)))
    model = HistGradientBoostingClassifier(
        learning_rate=min(0.3, 3 / stage),
        max_iter=4 * stage,
        max_leaf_nodes=int(np.clip(len(points) ** 0.3, 4, 32)),
        min_samples_leaf=int(np.clip(len(points) // 20, 2, 20)),
        l2_regularization=3.0,
        early_stopping=False,
        random_state=seed,
    )
    with threadpool_limits(limits=1, user_api="openmp"):  # such small trees leave threads waiting
        model.fit(points, labels)
    return [boosted_arrays(model, rounds) for rounds in (stage, 4 * stage)]


def boosted_arrays(model: HistGradientBoostingClassifier, rounds: int) -> Boosted:
    """The model's first rounds. scikit-learn has no public name for its trees."""
    classes = max(model.classes_) + 1
    # With two classes there is one tree a round, for the second.
    grown_for = range(classes - model.n_trees_per_iteration_, classes)
    trees = [
        _boosted_tree(predictor.nodes, label, classes)
        for predictors in model._predictors[:rounds]
        for label, predictor in zip(grown_for, predictors, strict=True)
    ]
    start = np.zeros(classes)
    start[grown_for] = model._baseline_prediction.ravel()
    return Boosted(**_joined(trees), start=start)


def _random_tree(tree: Any) -> _Tree:
    is_leaf = tree.children_left < 0
    shares = np.where(is_leaf[:, None], tree.value[:, 0], 0)
    children = np.column_stack([tree.children_left, tree.children_right])
    cuts = tree.threshold.astype(np.float32)  # as the points are
    return _Tree(tree.feature.copy(), cuts, children, is_leaf, sparse.coo_array(shares))


def _boosted_tree(nodes: np.ndarray, label: int, classes: int) -> _Tree:
    is_leaf = nodes["is_leaf"].astype(bool)
    values = np.zeros((len(nodes), classes))
    values[is_leaf, label] = nodes["value"][is_leaf]
    children = np.column_stack([nodes["left"], nodes["right"]])
    return _Tree(
        nodes["feature_idx"], nodes["num_threshold"], children, is_leaf, sparse.coo_array(values)
    )


def _joined(trees: Sequence[_Tree]) -> dict[str, np.ndarray]:
    """The fields of `Trees`, but for `start`."""
    sizes = np.array([len(tree.cuts) for tree in trees])
    roots = sizes.cumsum() - sizes
    is_leaf = np.concatenate([tree.is_leaf for tree in trees])
    columns = np.concatenate([tree.columns for tree in trees])
    children = np.concatenate([tree.children for tree in trees]) + roots.repeat(sizes)[:, None]
    children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
    values = sparse.vstack([tree.values for tree in trees], format="coo")
    return {
        "roots": roots.astype(np.int32),
        "columns": np.where(is_leaf, 0, columns).astype(np.int16),
        "cuts": np.concatenate([tree.cuts for tree in trees]),
        "children": children.astype(np.int32),
        "value_nodes": values.row.astype(np.int32),
        "value_classes": values.col.astype(np.int32),
        "values": values.data.astype(np.float32),
    }
