"""Whether a row lies farther from the training rows than held-out training rows did.

Rows are standardised and turned to their principal axes, and each axis is scaled by its spread.
So a step across a correlation, such as tall but light, counts for more than a step along it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ambiguity.methods.intervals import effective_sample_size
from ambiguity.methods.shift.columns import Column, commonest_levels, packed, unpacked

FOLDS = 5
MOST_ANCHORS = 3000  # training rows that are kept to measure distances from
FALSE_ALARMS = 0.003  # the share of clean rows that each of the two distances may flag
LEAST_FAR = 0.5  # in standard deviations; nothing nearer is far, however dense the training rows
FEWEST_GROUPS = 30  # that show what is usual in a column with one value for each group
FEWEST_WORTH = 6  # independent rows, below which the tail is stretched no further

BLOCK_ROWS = 1000
MOST_AXES = 64
NEAREST = 3  # a row's distance is to the last of these, so that one stray row vouches for nothing
FIRST_ANCHORS = 200  # are searched before the others
LEAST_VARIANCE = 0.02  # added along each axis, as a share of a standardised column's
FEWEST_STRAYS = 5  # rows off a column's median, for the column to count
MOST_LEVELS = 20  # of a category; the rarer ones count as one
POWER_STEPS = 2  # that sharpen the random search for the axes of wide rows
FARTHEST = 1e6  # in standard deviations, so that squares stay finite


@dataclass(frozen=True)
class Scaling:
    """Rows as points: numbers are standardised, and categories and gaps become flags."""

    numeric: np.ndarray  # indices of columns
    mean: np.ndarray
    spread: np.ndarray
    levels: np.ndarray  # (L, 2): the column and index of each category's flag
    gaps: np.ndarray  # indices of the columns that had gaps

    @classmethod
    def fit(cls, values: np.ndarray, columns: Sequence[Column], *, alike: bool) -> "Scaling":
        """Columns that are `alike`, as pixels are, share one spread."""
        varied = np.fmin.reduce(values) < np.fmax.reduce(values)
        is_number = np.array([column.levels is None for column in columns], dtype=bool)
        numeric = np.flatnonzero(is_number & varied)
        if alike and len(numeric):
            numeric = np.arange(values.shape[1])  # also a border that was always black
        else:
            numeric = numeric[_has_spread(values[:, numeric])]
        numbers = values[:, numeric].astype(float)
        spread = np.nanstd(numbers, axis=0)
        if alike and len(numeric):
            spread[:] = np.sqrt(np.mean(spread**2))
        levels = []
        for index in np.flatnonzero(~is_number & varied):
            levels += [(index, level) for level in commonest_levels(values[:, index], MOST_LEVELS)]
        pairs = np.array(levels, dtype=np.int64).reshape(-1, 2)
        gaps = np.flatnonzero(np.isnan(values).any(axis=0))
        return cls(numeric, np.nanmean(numbers, axis=0), spread, pairs, gaps)

    @property
    def sources(self) -> np.ndarray:
        """The column that each coordinate of a point comes from."""
        return np.concatenate([self.numeric, self.levels[:, 0], self.gaps])

    def points(self, values: np.ndarray) -> np.ndarray:
        numbers = (values[:, self.numeric] - self.mean) / self.spread
        numbers = np.clip(numbers, -FARTHEST, FARTHEST, out=numbers)
        numbers[np.isnan(numbers)] = 0
        categories = values[:, self.levels[:, 0]] == self.levels[:, 1]
        return np.hstack([numbers, categories, np.isnan(values[:, self.gaps])])


@dataclass(frozen=True)
class Neighbours:
    centre: np.ndarray  # (P,)
    axes: np.ndarray  # (P, A), orthonormal
    spreads: np.ndarray  # (A,) along each axis
    rest_spread: np.ndarray  # (): of what the axes leave out, per coordinate
    anchors: np.ndarray  # (M, A): training rows along the scaled axes

    @classmethod
    def fit(cls, points: np.ndarray, rng: np.random.Generator) -> "Neighbours":
        centre = points.mean(axis=0)
        centred = points - centre
        axes = _principal_axes(centred, rng)
        along = centred @ axes
        variances = np.mean(along**2, axis=0)
        rest = max(0, np.mean(centred**2, axis=0).sum() - variances.sum())
        rest_variance = rest / max(1, points.shape[1] - axes.shape[1])
        spreads = np.sqrt(variances + LEAST_VARIANCE)
        rest_spread = np.array(np.sqrt(rest_variance + LEAST_VARIANCE))
        return cls(centre, axes, spreads, rest_spread, along / spreads)

    def distances(self, points: np.ndarray, *, near_enough: float = 0) -> np.ndarray:
        """(N, 2): from the nearest training rows along the axes, and away from the axes.

        The search ends early for a point that is found to be `near_enough`, as most are.
        """
        centred = points - self.centre
        along = centred @ self.axes
        rest = np.sum(centred**2, axis=1) - np.sum(along**2, axis=1)
        scaled = along / self.spreads
        near = _distance_to_nearest(scaled, self.anchors[:FIRST_ANCHORS])
        unsettled = near > near_enough
        near[unsettled] = _distance_to_nearest(scaled[unsettled], self.anchors)
        return np.column_stack([near, np.sqrt(np.maximum(rest, 0)) / self.rest_spread])

    def contributions(self, points: np.ndarray) -> np.ndarray:
        """(N, P): each coordinate's part in the squared distance from the nearest training row."""
        centred = points - self.centre
        scaled = centred @ self.axes / self.spreads
        nearest = _squared_distances(scaled, self.anchors).argmin(axis=1)
        step = centred - (self.anchors[nearest] * self.spreads) @ self.axes.T
        along = step @ self.axes
        rest = step - along @ self.axes.T
        return step * ((along / self.spreads**2) @ self.axes.T + rest / self.rest_spread**2)


@dataclass(frozen=True)
class KnnDistance:
    scaling: Scaling
    neighbours: Neighbours
    far: np.ndarray  # (2,): for each of `Neighbours.distances`
    strays: np.ndarray | None = None  # which fitted rows are far from the others; it is not stored

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        columns: Sequence[Column],
        units: np.ndarray,
        rng: np.random.Generator,
        *,
        alike: bool = False,
    ) -> "KnnDistance":
        """`units` are codes of the rows' groups, which are held out whole."""
        kept = rng.permutation(len(values))[:MOST_ANCHORS]
        units = units[kept]
        every = values
        values = _without_group_facts(values[kept], units)

        def fitted(rows: np.ndarray) -> tuple[Scaling, Neighbours]:
            scaling = Scaling.fit(rows, columns, alike=alike)
            return scaling, Neighbours.fit(scaling.points(rows), rng)

        distances = np.empty((len(values), 2))
        for held in _folds(units):
            scaling, neighbours = fitted(values[~held])
            distances[held] = neighbours.distances(scaling.points(values[held]))
        far = np.array([_far(each, units) for each in distances.T])
        check = cls(*fitted(values), far)
        strays = np.zeros(len(every), bool)
        strays[kept] = np.any(distances > far, axis=1)
        others = np.setdiff1d(np.arange(len(every)), kept)
        for rows in np.array_split(others, 1 + len(others) // BLOCK_ROWS):
            strays[rows] = check.is_far(every[rows])
        return replace(check, strays=strays)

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
    def from_arrays(cls, prefix: str, arrays: Mapping[str, np.ndarray]) -> "KnnDistance | None":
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
    worth = max(FEWEST_WORTH, effective_sample_size(distances, units))
    median, rare = np.quantile(distances, [0.5, 1 - FALSE_ALARMS], method="higher")
    stretch = max(1, np.log(0.5 / FALSE_ALARMS) / np.log(0.5 * worth))
    return max(LEAST_FAR, median + stretch * (rare - median))


def _has_spread(numbers: np.ndarray) -> np.ndarray:
    """A column in which only a few rows stray from the median shows no spread to measure by."""
    strays = np.abs(numbers - np.nanmedian(numbers, axis=0)) > 0
    return strays.sum(axis=0) >= FEWEST_STRAYS


def _distance_to_nearest(points: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    last = min(NEAREST, len(anchors)) - 1
    squares = np.partition(_squared_distances(points, anchors), last, axis=1)[:, last]
    return np.sqrt(np.maximum(squares, 0))


def _squared_distances(points: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    squares = points @ (-2 * anchors.T)
    squares += np.sum(anchors**2, axis=1)
    squares += np.sum(points**2, axis=1, keepdims=True)
    return squares


def _principal_axes(centred: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """All axes of narrow rows. For wide ones, about the leading ones, from a random start."""
    width = centred.shape[1]
    basis = np.eye(width) if width <= MOST_AXES else rng.normal(size=(width, MOST_AXES))
    if width > MOST_AXES:
        for _ in range(POWER_STEPS):
            basis, _ = np.linalg.qr(centred.T @ (centred @ basis))
    projected = centred @ basis
    _, turn = np.linalg.eigh(projected.T @ projected)
    return basis @ turn
