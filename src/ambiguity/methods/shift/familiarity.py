"""Out-of-distribution detection for single rows, with a reason for each row that it flags.

A row is unfamiliar if a value is outside its column's range, or if its nearest-neighbour distance
to the training rows is too large.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ambiguity.methods.folds import assign_folds
from ambiguity.methods.shift.columns import (
    Categories,
    Column,
    Inputs,
    columns_of,
    flatten_rows,
    log_image_statistics,
    packed,
    reduce_blocks,
    subsample_pixels,
    unpacked,
)
from ambiguity.methods.shift.knn_distance import MOST_ANCHORS, KnnDistance
from ambiguity.methods.shift.ranges import Ranges

FEWEST_ROWS = 20  # fewer say too little of the distribution, and every row then passes
RANGE_FOLDS = 20
BLOCK_VALUES = 1 << 21  # of the largest array made for a block of rows
FAR = "far from all training rows"


@dataclass(frozen=True)
class Familiarity:
    columns: list[Column]
    named: bool  # whether the columns' names mean something to a reader
    ranges: Ranges | None = None  # of each column
    all_features: KnnDistance | None = None  # of all columns, or pixels, together
    image_statistics: KnnDistance | None = None  # of an image's brightness, contrast and detail
    direction: KnnDistance | None = None  # of an embedding

    @classmethod
    def fit(
        cls,
        inputs: Inputs,
        *,
        names: Sequence[str] | None = None,
        categories: Categories | None = None,
        groups: np.ndarray | None = None,
        by_column: bool = True,
        embedded: bool = False,
        seed: int = 0,
    ) -> "Familiarity":
        """Fit the checks on at most `columns.most_rows` unscaled training rows.

        They are images (N, C, H, W), or vectors (N, D) with NaN where missing and a code in each
        column that `categories` lists. Without `by_column`, and for images, only the distance from
        the training rows is checked. The same goes for `embedded` images, of which only the
        direction counts. Too few rows, or a single group, give no check: see `is_made`.
        """
        inputs = reduce_blocks(inputs, subsample_pixels)
        values = flatten_rows(inputs)
        columns = columns_of(values.shape[1], names, categories)
        one_group = groups is not None and len(np.unique(groups)) == 1
        if len(values) < FEWEST_ROWS or one_group or not columns:
            return cls(columns, named=False)
        rng = np.random.default_rng(seed)
        units = _shuffled_units(len(values), groups, rng)
        if embedded:
            direction = KnnDistance.fit(_unit_vectors(values), columns, units, rng, alike=True)
            return cls(columns, named=False, direction=direction)
        is_image = inputs.ndim == 4
        all_features = KnnDistance.fit(values, columns, units, rng, alike=is_image)
        if is_image:
            statistics = log_image_statistics(inputs)
            image_statistics = KnnDistance.fit(
                statistics, columns_of(statistics.shape[1]), units, rng
            )
            return cls(
                columns, named=False, all_features=all_features, image_statistics=image_statistics
            )
        if not by_column:
            return cls(columns, named=False, all_features=all_features)
        group_codes = units if units.max() + 1 < len(units) else None
        one_class = np.zeros(len(values), int)  # so the folds are not stratified
        folds = assign_folds(one_class, group_codes, count=RANGE_FOLDS, seed=seed)
        ranges = Ranges.fit(values.astype(float), columns, folds, group_codes)
        return cls(columns, named=names is not None, ranges=ranges, all_features=all_features)

    @property
    def is_made(self) -> bool:
        """Whether any check was fitted. With too few rows or groups none is, and all rows pass."""
        return self.all_features is not None or self.direction is not None

    def reasons(self, inputs: np.ndarray) -> np.ndarray:
        """Return (N,) texts that say why each row is unfamiliar, and are empty if it is not."""
        reasons = np.full(len(inputs), "", dtype=object)
        step = max(1, BLOCK_VALUES // max(MOST_ANCHORS, len(self.columns)))
        for start in range(0, len(inputs), step):
            block = slice(start, start + step)
            reasons[block] = self._block_reasons(subsample_pixels(inputs[block]))
        return reasons

    def own_reasons(self, rows: int) -> np.ndarray:
        """Return the reasons of the `rows` that it was just fitted on, each judged held out."""
        is_outlier = np.zeros(rows, bool)
        for check in (self.all_features, self.image_statistics, self.direction):
            if check and check.strays is not None:
                is_outlier |= check.strays
        return np.where(is_outlier, FAR, "").astype(object)

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"width": np.array(len(self.columns))}
        if self.ranges is not None:
            arrays |= packed("ranges", self.ranges)
        if self.all_features is not None:
            arrays |= self.all_features.to_arrays("whole")
        if self.image_statistics is not None:
            arrays |= self.image_statistics.to_arrays("look")
        if self.direction is not None:
            arrays |= self.direction.to_arrays("direction")
        return arrays

    @classmethod
    def from_arrays(
        cls,
        arrays: Mapping[str, np.ndarray],
        *,
        names: Sequence[str] | None = None,
        categories: Categories | None = None,
    ) -> "Familiarity":
        ranges = unpacked("ranges", arrays)
        return cls(
            columns=columns_of(arrays["width"].item(), names, categories),
            named=names is not None and bool(ranges),
            ranges=Ranges(**ranges) if ranges else None,
            all_features=KnnDistance.from_arrays("whole", arrays),
            image_statistics=KnnDistance.from_arrays("look", arrays),
            direction=KnnDistance.from_arrays("direction", arrays),
        )

    def _block_reasons(self, inputs: np.ndarray) -> np.ndarray:
        values = flatten_rows(inputs)
        reasons = np.full(len(values), "", dtype=object)
        if self.ranges is not None:
            reasons = self.ranges.reasons(values, self.columns)
        if self.image_statistics is not None:
            far = self.image_statistics.is_far(log_image_statistics(inputs))
            reasons[far] = f"{FAR} in colour, brightness, contrast or detail"
        if self.direction is not None:
            reasons[self.direction.is_far(_unit_vectors(values))] = FAR
        if self.all_features is not None:
            rows = np.flatnonzero(reasons == "")
            rows = rows[self.all_features.is_far(values[rows])]
            reasons[rows] = FAR
            if self.named and len(rows):
                leading_columns = self.all_features.leading_columns(values[rows])
                for row, leading in zip(rows, leading_columns, strict=True):
                    names = " and ".join(self.columns[index].name for index in leading)
                    reasons[row] = f"{FAR}, most of all in {names}"
        return reasons


def _unit_vectors(embeddings: np.ndarray) -> np.ndarray:
    """Return the embeddings scaled to length 1, so that distances depend on the cosine alone.

    A network often responds weakly to what it does not know, which would put such a row near the
    mean.
    """
    lengths = np.linalg.norm(embeddings.astype(float), axis=1, keepdims=True)
    return embeddings / np.where(lengths > 0, lengths, 1)


def _shuffled_units(rows: int, groups: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """Return randomly permuted codes (N,) of the groups. Without groups, each row is one."""
    if groups is None:
        return rng.permutation(rows)
    names, codes = np.unique(groups, return_inverse=True)
    return rng.permutation(len(names))[codes]
