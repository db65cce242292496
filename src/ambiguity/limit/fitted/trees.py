"""Fitted decision trees, all walked at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

LEVELS_AT_ONCE = 4  # walked before the rows that have reached a leaf are set aside


@dataclass(frozen=True)
class Trees:
    """The nodes of many trees in one numbering. Both children of a leaf are the leaf itself."""

    roots: np.ndarray
    columns: np.ndarray  # (nodes,)
    cuts: np.ndarray  # (nodes,); a value above the cut goes to the second child
    children: np.ndarray  # (nodes, 2)
    # What the leaves add to the classes, as the entries of a sparse matrix (nodes, K).
    value_nodes: np.ndarray
    value_classes: np.ndarray
    values: np.ndarray
    start: np.ndarray  # (K,), which the leaves' values are added to

    def totals(self, points: np.ndarray) -> np.ndarray:
        """(N, K)"""
        leaves = self._leaves(points)
        row_starts = np.arange(len(points) + 1) * len(self.roots)
        reached = sparse.csr_array(
            (np.ones(len(leaves), np.float32), leaves, row_starts),
            shape=(len(points), len(self.cuts)),
        )
        return (reached @ self._value_matrix).toarray() + self.start

    @cached_property
    def _value_matrix(self) -> sparse.csr_array:
        places = (self.value_nodes, self.value_classes)
        return sparse.csr_array((self.values, places), shape=(len(self.cuts), len(self.start)))

    def _leaves(self, points: np.ndarray) -> np.ndarray:
        """(N · trees,): the leaf at which each row ends in each tree."""
        rows, width = points.shape
        values = points.ravel()
        children = self.children.ravel()
        leaves = np.tile(self.roots, rows)
        walking = np.arange(len(leaves))
        while len(walking):
            nodes = leaves[walking]
            row_starts = walking // len(self.roots) * width
            for _ in range(LEVELS_AT_ONCE):
                above = values.take(row_starts + self.columns.take(nodes)) > self.cuts.take(nodes)
                nodes = children.take(2 * nodes + above)
            leaves[walking] = nodes
            walking = walking[children.take(2 * nodes) != nodes]
        return leaves


class Forest(Trees):
    """Trees whose leaves add up to probabilities."""

    def logits(self, points: np.ndarray) -> np.ndarray:
        return np.log(self.totals(points))


class Boosted(Trees):
    """Trees whose leaves add up to logits."""

    def logits(self, points: np.ndarray) -> np.ndarray:
        return self.totals(points)
