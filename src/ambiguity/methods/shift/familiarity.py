"""Whether a row is like the training rows, and if it is not, why. Each row is judged alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ambiguity.methods.shift.columns import (
    Categories,
    Column,
    Inputs,
    columns_of,
    flat,
    gathered,
    looks_in_ratios,
    packed,
    thinned,
    unpacked,
)
from ambiguity.methods.shift.knn_distance import MOST_ANCHORS, KnnDistance
from ambiguity.methods.shift.ranges import Ranges

FEWEST_ROWS = 20  # fewer say nothing of what is usual, and every row then passes
RANGE_FOLDS = 20
BLOCK_VALUES = 1 << 21  # of the largest array made for a block of rows
FAR = "far from all training rows"


@dataclass(frozen=True)
class Familiarity:
    columns: list[Column]
    named: bool  # whether the columns' names mean something to a reader
    ranges: Ranges | None = None  # of each column
    whole: KnnDistance | None = None  # of all columns, or pixels, together
    look: KnnDistance | None = None  # of an image's brightness, contrast and detail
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
        """Learn what is usual from at most `columns.most_rows` unscaled training rows.

        They are images (N, C, H, W), or vectors (N, D) with NaN for a gap and an index in each
        column that `categories` lists. Without `by_column`, and for images, only the distance from
        the training rows is checked. The same goes for `embedded` images, of which only the
        direction counts. Too few rows, or a single group, give no check: see `is_made`.
        """
        inputs = gathered(inputs, thinned)
        values = flat(inputs)
        columns = columns_of(values.shape[1], names, categories)
        one_group = groups is not None and len(np.unique(groups)) == 1
        if len(values) < FEWEST_ROWS or one_group or not columns:
            return cls(columns, named=False)
        rng = np.random.default_rng(seed)
        units = _shuffled_units(len(values), groups, rng)
        if embedded:
            direction = KnnDistance.fit(_directions(values), columns, units, rng, alike=True)
            return cls(columns, named=False, direction=direction)
        is_image = inputs.ndim == 4
        whole = KnnDistance.fit(values, columns, units, rng, alike=is_image)
        if is_image:
            measures = looks_in_ratios(inputs)
            look = KnnDistance.fit(measures, columns_of(measures.shape[1]), units, rng)
            return cls(columns, named=False, whole=whole, look=look)
        if not by_column:
            return cls(columns, named=False, whole=whole)
        grouped = units.max() + 1 < len(units)
        folds = units % RANGE_FOLDS
        ranges = Ranges.fit(values.astype(float), columns, folds, units if grouped else None)
        return cls(columns, named=names is not None, ranges=ranges, whole=whole)

    @property
    def is_made(self) -> bool:
        """False where training showed too little of what is usual, so that every row passes."""
        return self.whole is not None or self.direction is not None

    def reasons(self, inputs: np.ndarray) -> np.ndarray:
        """(N,) texts: empty for a familiar row, and otherwise why it is not."""
        reasons = np.full(len(inputs), "", dtype=object)
        step = max(1, BLOCK_VALUES // max(MOST_ANCHORS, len(self.columns)))
        for start in range(0, len(inputs), step):
            block = slice(start, start + step)
            reasons[block] = self._block_reasons(thinned(inputs[block]))
        return reasons

    def own_reasons(self, rows: int) -> np.ndarray:
        """Those of the `rows` that it was just fitted on, each judged without itself."""
        strays = np.zeros(rows, bool)
        for check in (self.whole, self.look, self.direction):
            if check and check.strays is not None:
                strays |= check.strays
        return np.where(strays, FAR, "").astype(object)

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"width": np.array(len(self.columns))}
        if self.ranges is not None:
            arrays |= packed("ranges", self.ranges)
        if self.whole is not None:
            arrays |= self.whole.to_arrays("whole")
        if self.look is not None:
            arrays |= self.look.to_arrays("look")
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
            whole=KnnDistance.from_arrays("whole", arrays),
            look=KnnDistance.from_arrays("look", arrays),
            direction=KnnDistance.from_arrays("direction", arrays),
        )

    def _block_reasons(self, inputs: np.ndarray) -> np.ndarray:
        values = flat(inputs)
        reasons = np.full(len(values), "", dtype=object)
        if self.ranges is not None:
            reasons = self.ranges.reasons(values, self.columns)
        if self.look is not None:
            far = self.look.is_far(looks_in_ratios(inputs))
            reasons[far] = f"{FAR} in colour, brightness, contrast or detail"
        if self.direction is not None:
            reasons[self.direction.is_far(_directions(values))] = FAR
        if self.whole is not None:
            rows = np.flatnonzero(reasons == "")
            rows = rows[self.whole.is_far(values[rows])]
            reasons[rows] = FAR
            if self.named:
                for row, leading in zip(
                    rows, self.whole.leading_columns(values[rows]), strict=True
                ):
                    names = " and ".join(self.columns[index].name for index in leading)
                    reasons[row] = f"{FAR}, most of all in {names}"
        return reasons


def _directions(embeddings: np.ndarray) -> np.ndarray:
    """A network often answers weakly to what it does not know, which puts it near the mean."""
    lengths = np.linalg.norm(embeddings.astype(float), axis=1, keepdims=True)
    return embeddings / np.where(lengths > 0, lengths, 1)


def _shuffled_units(rows: int, groups: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """A code for each row's group, in random order. Without groups, each row is its own."""
    if groups is None:
        return rng.permutation(rows)
    names, codes = np.unique(groups, return_inverse=True)
    return rng.permutation(len(names))[codes]
