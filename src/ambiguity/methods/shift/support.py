"""Whether a batch lies outside the old rows, in all columns together and as the model uses them.

Each column may look as before while the rows lie where no old row did. So each row gets its k-NN
distance to the old rows, with the columns weighted by their importance to the model. A row is
*remote* if that is further than nine in ten old rows lay from those of other groups.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ambiguity.methods.encoding import Encoding
from ambiguity.methods.folds import assign_folds
from ambiguity.methods.shift.columns import Column, unpacked
from ambiguity.methods.shift.knn_distance import (
    FEWEST_GROUPS,
    distance_to_nearest,
    encoded_points,
    fit_encoding,
    point_sources,
)

REMOTE = 0.1  # the share of old rows that are
LEAST_RADIUS = 0.1  # in standard deviations, so that rounding makes no row of a grid remote
MOST_ROWS = 2000  # that are kept, and that are measured of a batch
MOST_WIDTH = 128  # wider points are projected on so many random directions
FEWEST_ROWS = 50


@dataclass(frozen=True)
class Support:
    """The region that the old rows fill. The fields' names are stored."""

    encoding: Encoding
    projection: np.ndarray  # (P, A): weights the encoded columns, and narrows wide rows
    anchors: np.ndarray  # (M, A): old rows
    radius: np.ndarray  # (): beyond which a row is remote
    worst_group: np.ndarray  # (): the highest share of remote rows in an old group
    group_size: np.ndarray  # (): of a typical row's group; infinite for a few groups or periods

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        columns: Sequence[Column],
        importance: np.ndarray,
        groups: np.ndarray | None,
    ) -> Self | None:
        """Return the support of `values` (N, D), or None if those cannot show one.

        That is so for few rows, for one group, and where the model mostly relies on something else.
        """
        units = np.arange(len(values)) if groups is None else np.unique(groups, False, True)[1]
        if len(values) < FEWEST_ROWS or not units.any() or importance.sum() < 0.5:
            return None
        sizes = np.bincount(units)
        random = np.random.default_rng(0)
        kept = random.permutation(len(values))[:MOST_ROWS]
        values, units = values[kept], np.unique(units[kept], return_inverse=True)[1]

        encoding = fit_encoding(values, columns, alike=False)
        weights = np.sqrt(importance / importance.sum())[point_sources(encoding)]
        if not weights.any():
            return None
        if len(weights) > MOST_WIDTH:
            directions = random.normal(size=(len(weights), MOST_WIDTH)) / MOST_WIDTH**0.5
        else:
            directions = np.eye(len(weights))
        projection = (weights[:, None] * directions).astype(np.float32)
        anchors = (encoded_points(encoding, values) @ projection).astype(np.float32)

        distances = np.empty(len(anchors))
        folds = assign_folds(np.zeros(len(anchors), int), units)
        for fold in np.unique(folds):
            distances[folds == fold] = distance_to_nearest(
                anchors[folds == fold], anchors[folds != fold]
            )
        radius = max(np.quantile(distances, 1 - REMOTE), LEAST_RADIUS)
        worst_group = np.max(np.bincount(units, distances > radius) / np.bincount(units))
        group_size = sizes @ sizes / sizes.sum() if len(sizes) >= FEWEST_GROUPS else np.inf
        return cls(encoding, projection, anchors, *map(np.array, [radius, worst_group, group_size]))

    def are_remote(self, values: np.ndarray) -> np.ndarray:
        """Return which of these rows (N, D) are remote."""
        points = (encoded_points(self.encoding, values) @ self.projection).astype(np.float32)
        return distance_to_nearest(points, self.anchors) > self.radius

    def usual_share(self, rows: float, groups: np.ndarray | None) -> float:
        """Return the share of remote rows that a batch may have from the groups that it is of.

        Many groups average out. A few groups or periods cannot show that they do, and a batch may
        then be as remote as the worst of them.
        """
        concentration = min(1, self.group_size.item() / rows)
        if groups is not None and np.isfinite(self.group_size):
            concentration = np.sum((np.unique(groups, return_counts=True)[1] / len(groups)) ** 2)
        return REMOTE + max(0, self.worst_group.item() - REMOTE) * concentration**0.5

    def to_arrays(self) -> dict[str, np.ndarray]:
        scaling = self.encoding.standard_arrays()
        arrays = {f"support.{each.name}": getattr(self, each.name) for each in fields(self)[1:]}
        return arrays | {f"support_scaling.{name}": array for name, array in scaling.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self | None:
        if not (stored := unpacked("support", arrays)):
            return None
        return cls(Encoding.from_standard_arrays(unpacked("support_scaling", arrays)), **stored)
