"""Whether a row is like the training rows, and if it is not, why. Each row is judged alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ambiguity.uncertainty.columns import (
    Categories,
    Column,
    Inputs,
    columns_of,
    flat,
    gathered,
    packed,
    thinned,
    unpacked,
)
from ambiguity.uncertainty.neighbours import Neighbours, Scaling
from ambiguity.uncertainty.ranges import Ranges
from ambiguity.uncertainty.rates import effective_rows

FEWEST_ROWS = 10  # fewer say nothing of what is usual, and every row then passes
RANGE_FOLDS = 20
DISTANCE_FOLDS = 5  # each of which takes a fit
MOST_ANCHORS = 3000  # training rows that are kept to measure distances from
FALSE_ALARMS = 0.003  # the share of clean rows that each of the two distances may flag
LEAST_FAR = 0.5  # in standard deviations; nothing nearer is far, however dense the training rows
FEWEST_WORTH = 6  # independent rows, below which the tail is stretched no further
BLOCK_VALUES = 1 << 21  # of the largest array made for a block of rows
FAR = "far from all training rows"


@dataclass(frozen=True)
class Familiarity:
    columns: list[Column]
    named: bool
    ranges: Ranges | None  # None where only the distance applies
    scaling: Scaling
    neighbours: Neighbours
    far: np.ndarray  # (2,): the distances beyond which a row is unfamiliar

    @classmethod
    def fit(
        cls,
        inputs: Inputs,
        *,
        names: Sequence[str] | None = None,
        categories: Categories | None = None,
        groups: np.ndarray | None = None,
        by_column: bool = True,
        seed: int = 0,
    ) -> "Familiarity":
        """Learn what is usual from at most `columns.most_rows` unscaled training rows.

        They are images (N, C, H, W), or vectors (N, D) with NaN for a gap and an index in each
        column that `categories` lists. Without `by_column`, and for images, only the distance from
        the training rows is checked.
        """
        inputs = gathered(inputs, thinned)
        is_image = inputs.ndim == 4
        values = flat(inputs)
        columns = columns_of(values.shape[1], names, categories)
        rng = np.random.default_rng(seed)
        units = _shuffled_units(len(values), groups, rng)
        enough = len(values) >= FEWEST_ROWS
        ranges = None
        if by_column and enough and not is_image:
            ranges = Ranges.fit(values.astype(float), columns, units % RANGE_FOLDS, groups)

        kept = rng.permutation(len(values))[:MOST_ANCHORS]
        scaling = Scaling.fit(values[kept], columns, alike=is_image)
        points = scaling.points(values[kept])
        far = np.full(2, np.inf)
        if enough:
            distances = _held_out_distances(points, units[kept] % DISTANCE_FOLDS, rng)
            far = np.array([_far(each, units[kept]) for each in distances.T])
        named = names is not None and by_column
        return cls(columns, named, ranges, scaling, Neighbours.fit(points, rng), far)

    def reasons(self, inputs: np.ndarray) -> np.ndarray:
        """(N,) texts: empty for a familiar row, and otherwise why it is not."""
        reasons = np.full(len(inputs), "", dtype=object)
        step = max(1, BLOCK_VALUES // max(MOST_ANCHORS, len(self.neighbours.centre)))
        for start in range(0, len(inputs), step):
            block = slice(start, start + step)
            reasons[block] = self._block_reasons(flat(thinned(inputs[block])))
        return reasons

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"far": self.far, "width": np.array(len(self.columns))}
        arrays |= packed("scaling", self.scaling) | packed("neighbours", self.neighbours)
        return arrays if self.ranges is None else arrays | packed("ranges", self.ranges)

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
            scaling=Scaling(**unpacked("scaling", arrays)),
            neighbours=Neighbours(**unpacked("neighbours", arrays)),
            far=arrays["far"],
        )

    def _block_reasons(self, values: np.ndarray) -> np.ndarray:
        reasons = np.full(len(values), "", dtype=object)
        if self.ranges is not None:
            reasons = self.ranges.reasons(values, self.columns)
        points = self.scaling.points(values)
        far = (self.neighbours.distances(points) > self.far).any(axis=1) & (reasons == "")
        reasons[far] = self._combinations(points[far]) if self.named else FAR
        return reasons

    def _combinations(self, points: np.ndarray) -> list[str]:
        """Name the two columns that do most to set each point apart."""
        reasons = []
        for parts in self.neighbours.contributions(points):
            by_column = np.bincount(self.scaling.sources, parts)
            leading = np.sort(np.argsort(-by_column)[:2])
            names = [self.columns[index].name for index in leading if by_column[index] > 0]
            reasons.append(f"{FAR}, most of all in {' and '.join(names)}")
        return reasons


def _shuffled_units(rows: int, groups: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """A code for each row's group, in random order. With a single group, each row is its own."""
    if groups is None or len(np.unique(groups)) < 2:
        return rng.permutation(rows)
    names, codes = np.unique(groups, return_inverse=True)
    return rng.permutation(len(names))[codes]


def _held_out_distances(
    points: np.ndarray, folds: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    if len(np.unique(folds)) < 2:  # one group has nearly all the rows
        folds = np.arange(len(points)) % DISTANCE_FOLDS
    distances = np.empty((len(points), 2))
    for fold in np.unique(folds):
        held = folds == fold
        distances[held] = Neighbours.fit(points[~held], rng).distances(points[held])
    return distances


def _far(distances: np.ndarray, units: np.ndarray) -> float:
    """The distance that a share `FALSE_ALARMS` of new rows would pass.

    Few rows or groups do not show so rare a distance. It is then extrapolated from the median and
    the rarest that they do show, as for a tail that falls off exponentially.
    """
    worth = max(FEWEST_WORTH, effective_rows(distances, units))
    median, rare = np.quantile(distances, [0.5, 1 - FALSE_ALARMS], method="higher")
    stretch = max(1, np.log(0.5 / FALSE_ALARMS) / np.log(0.5 * worth))
    return max(LEAST_FAR, median + stretch * (rare - median))
