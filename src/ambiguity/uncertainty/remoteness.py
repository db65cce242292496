"""Whether a row lies farther from the training rows than held-out training rows did."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ambiguity.uncertainty.columns import Column, packed, unpacked
from ambiguity.uncertainty.neighbours import Neighbours, Scaling
from ambiguity.uncertainty.rates import effective_rows

FOLDS = 5
MOST_ANCHORS = 3000  # training rows that are kept to measure distances from
FALSE_ALARMS = 0.003  # the share of clean rows that each of the two distances may flag
LEAST_FAR = 0.5  # in standard deviations; nothing nearer is far, however dense the training rows
FEWEST_GROUPS = 30  # that show what is usual in a column with one value for each group
FEWEST_WORTH = 6  # independent rows, below which the tail is stretched no further


@dataclass(frozen=True)
class Remoteness:
    scaling: Scaling
    neighbours: Neighbours
    far: np.ndarray  # (2,): for each of `Neighbours.distances`

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        columns: Sequence[Column],
        units: np.ndarray,
        rng: np.random.Generator,
        *,
        alike: bool = False,
    ) -> "Remoteness":
        """`units` are codes of the rows' groups, which are held out whole."""
        kept = rng.permutation(len(values))[:MOST_ANCHORS]
        units = units[kept]
        values = _without_group_facts(values[kept], units)

        def fitted(rows: np.ndarray) -> tuple[Scaling, Neighbours]:
            scaling = Scaling.fit(rows, columns, alike=alike)
            return scaling, Neighbours.fit(scaling.points(rows), rng)

        distances = np.empty((len(values), 2))
        for held in _folds(units):
            scaling, neighbours = fitted(values[~held])
            distances[held] = neighbours.distances(scaling.points(values[held]))
        return cls(*fitted(values), far=np.array([_far(each, units) for each in distances.T]))

    def is_far(self, values: np.ndarray) -> np.ndarray:
        distances = self.neighbours.distances(self.scaling.points(values), near_enough=self.far[0])
        return np.any(distances > self.far, axis=1)

    def leading_columns(self, values: np.ndarray) -> list[np.ndarray]:
        """For each row, the one or two columns that do most to set it apart."""
        leading = []
        for parts in self.neighbours.contributions(self.scaling.points(values)):
            by_column = np.bincount(self.scaling.sources, parts)
            two = np.argsort(-by_column)[:2]
            leading.append(np.sort(two[by_column[two] > 0]))
        return leading

    def to_arrays(self, prefix: str) -> dict[str, np.ndarray]:
        scaling = packed(f"{prefix}.scaling", self.scaling)
        neighbours = packed(f"{prefix}.neighbours", self.neighbours)
        return {f"{prefix}.far": self.far} | scaling | neighbours

    @classmethod
    def from_arrays(cls, prefix: str, arrays: Mapping[str, np.ndarray]) -> "Remoteness | None":
        if f"{prefix}.far" not in arrays:
            return None
        return cls(
            scaling=Scaling(**unpacked(f"{prefix}.scaling", arrays)),
            neighbours=Neighbours(**unpacked(f"{prefix}.neighbours", arrays)),
            far=arrays[f"{prefix}.far"],
        )


def _without_group_facts(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Level the columns, such as a patient's age, that set each of a few groups apart."""
    names, first, codes = np.unique(units, return_index=True, return_inverse=True)
    if len(names) >= FEWEST_GROUPS or len(names) == len(units):
        return values
    same = np.isclose(values, values[first[codes]], rtol=0, atol=0, equal_nan=True)
    return np.where(same.all(axis=0), 0, values)


def _folds(units: np.ndarray) -> list[np.ndarray]:
    """Which rows each fold holds out."""
    folds = units % FOLDS
    if len(np.unique(folds)) < 2:  # one group has nearly all the rows
        folds = np.arange(len(units)) % FOLDS
    return [folds == fold for fold in np.unique(folds)]


def _far(distances: np.ndarray, units: np.ndarray) -> float:
    """The distance that a share `FALSE_ALARMS` of new rows would pass.

    Few rows or groups do not show so rare a distance. It is then extrapolated from the median and
    the rarest that they do show, as for a tail that falls off exponentially.
    """
    worth = max(FEWEST_WORTH, effective_rows(distances, units))
    median, rare = np.quantile(distances, [0.5, 1 - FALSE_ALARMS], method="higher")
    stretch = max(1, np.log(0.5 / FALSE_ALARMS) / np.log(0.5 * worth))
    return max(LEAST_FAR, median + stretch * (rare - median))
