"""The two known bounds on the Bayes error, as accuracy limits, by DataEval's definitions."""

import numpy as np
from sklearn.metrics import pairwise_distances_chunked


def nearest_neighbour_limit(points: np.ndarray, labels: np.ndarray) -> float:
    """Cover and Hart's bound, from the leave-one-out error of the nearest neighbour."""

    def nearest(distances: np.ndarray, start: int) -> np.ndarray:
        np.fill_diagonal(distances[:, start:], np.inf)
        return distances.argmin(axis=1)

    blocks = pairwise_distances_chunked(points, reduce_func=nearest, working_memory=16)
    return _limit(np.mean(labels[np.concatenate(list(blocks))] != labels), labels.max() + 1)


def spanning_tree_limit(points: np.ndarray, labels: np.ndarray) -> float:
    """The bound from the edges between classes in the minimum spanning tree, grown as by Prim."""
    points, outside = points.astype(float), np.ones(len(points), bool)
    norms, reach = np.square(points).sum(axis=1), np.full(len(points), np.inf)
    anchor, newest = np.zeros(len(points), int), 0
    for _ in range(len(points) - 1):
        outside[newest], reach[newest] = False, np.inf
        distances = norms - 2 * (points @ points[newest]) + norms[newest]
        closer = outside & (distances < reach)
        reach[closer], anchor[closer] = distances[closer], newest
        newest = reach.argmin()
    classes = labels.max() + 1
    return _limit((np.sum(labels[anchor] != labels) - (classes - 1)) / len(labels), classes)


def _limit(disagreement: float, classes: int) -> float:
    worst = (classes - 1) / classes
    return 1 - worst * (1 - np.sqrt(max(0, 1 - disagreement / worst)))
