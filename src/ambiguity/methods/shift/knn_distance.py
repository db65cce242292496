"""Whether a row lies farther from the training rows than held-out training rows did.

The score is the Mahalanobis distance to the third nearest neighbour, within the leading principal
components. So a step across a correlation, such as tall but light, counts for more than a step
along it. A second score is the reconstruction error of those components.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ambiguity.methods.encoding import Encoding, fit_standard_encoding
from ambiguity.methods.folds import assign_folds
from ambiguity.methods.intervals import effective_sample_size
from ambiguity.methods.shift.columns import Column, packed, unpacked

MOST_ANCHORS = 3000  # training rows that are kept to measure distances from
FALSE_ALARMS = 0.003  # the share of clean rows that each of the two distances may flag
LEAST_FAR = 0.5  # in standard deviations; nothing nearer is far, however dense the training rows
FEWEST_GROUPS = 30  # that show what is usual in a column with one value for each group
LEAST_EFFECTIVE_SIZE = 6  # independent rows, below which the tail is stretched no further

BLOCK_ROWS = 1000
MOST_AXES = 64
NEAREST = 3  # a row's distance is to the last of these, so that one outlier vouches for nothing
FIRST_ANCHORS = 200  # are searched before the others
LEAST_VARIANCE = 0.02  # added along each axis, as a share of a standardised column's
FEWEST_OFF_MEDIAN = 5  # rows off a column's median, for the column to count
MOST_LEVELS = 20  # of a category; the rarer ones count as one
POWER_ITERATIONS = 2  # that sharpen the random search for the axes of wide rows
FARTHEST = 1e6  # in standard deviations, so that squares stay finite


@dataclass(frozen=True)
class Neighbours:
    """Training rows as whitened principal components. The fields' names are stored."""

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
        """Return (N, 2): the k-NN distance along the axes, and the reconstruction error.

        The search ends early for a point that is found to be `near_enough`, as most are.
        """
        centred = points - self.centre
        along = centred @ self.axes
        rest = np.sum(centred**2, axis=1) - np.sum(along**2, axis=1)
        scaled = along / self.spreads
        near = distance_to_nearest(scaled, self.anchors[:FIRST_ANCHORS])
        if (unsettled := near > near_enough).any():
            near[unsettled] = distance_to_nearest(scaled[unsettled], self.anchors)
        return np.column_stack([near, np.sqrt(np.maximum(rest, 0)) / self.rest_spread])

    def contributions(self, points: np.ndarray) -> np.ndarray:
        """Return (N, P): each coordinate's part in the squared distance to the nearest anchor."""
        centred = points - self.centre
        scaled = centred @ self.axes / self.spreads
        nearest = _squared_distances(scaled, self.anchors).argmin(axis=1)
        step = centred - (self.anchors[nearest] * self.spreads) @ self.axes.T
        along = step @ self.axes
        rest = step - along @ self.axes.T
        return step * ((along / self.spreads**2) @ self.axes.T + rest / self.rest_spread**2)


@dataclass(frozen=True)
class KnnDistance:
    """The two distances of `Neighbours`, with thresholds that are set out of fold."""

    encoding: Encoding
    neighbours: Neighbours
    far: np.ndarray  # (2,): the threshold on each of `Neighbours.distances`
    strays: np.ndarray | None = None  # which fitted rows are outliers; it is not stored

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
        """`units` are codes of the rows' groups, which are held out whole.

        Columns that are `alike`, as pixels are, share one scale.
        """
        kept = rng.permutation(len(values))[:MOST_ANCHORS]
        groups = units[kept]
        anchors = _without_group_constants(values[kept], groups)

        def fitted(rows: np.ndarray) -> tuple[Encoding, Neighbours]:
            encoding = fit_encoding(rows, columns, alike=alike)
            return encoding, Neighbours.fit(encoded_points(encoding, rows), rng)

        distances = np.empty((len(anchors), 2))
        folds = assign_folds(np.zeros(len(anchors), int), groups)
        for fold in np.unique(folds):
            held_out = folds == fold
            encoding, neighbours = fitted(anchors[~held_out])
            distances[held_out] = neighbours.distances(encoded_points(encoding, anchors[held_out]))
        far = np.array([_threshold(each, groups) for each in distances.T])
        check = cls(*fitted(anchors), far)

        strays = np.zeros(len(values), bool)
        strays[kept] = np.any(distances > far, axis=1)
        others = np.setdiff1d(np.arange(len(values)), kept)
        for rows in np.array_split(others, 1 + len(others) // BLOCK_ROWS):
            strays[rows] = check.is_far(values[rows])
        return replace(check, strays=strays)

    def is_far(self, values: np.ndarray) -> np.ndarray:
        points = encoded_points(self.encoding, values)
        distances = self.neighbours.distances(points, near_enough=self.far[0])
        return np.any(distances > self.far, axis=1)

    def leading_columns(self, values: np.ndarray) -> list[np.ndarray]:
        """Return, for each row, the one or two columns that do most to set it apart."""
        encoding = self.encoding
        sources = point_sources(encoding)
        leading = []
        for parts in self.neighbours.contributions(encoded_points(encoding, values)):
            by_column = np.bincount(sources, parts)
            two = np.argsort(-by_column)[:2]
            leading.append(np.sort(two[by_column[two] > 0]))
        return leading

    def to_arrays(self, prefix: str) -> dict[str, np.ndarray]:
        arrays = self.encoding.standard_arrays()
        encoding = {f"{prefix}.scaling.{name}": array for name, array in arrays.items()}
        neighbours = packed(f"{prefix}.neighbours", self.neighbours)
        return {f"{prefix}.far": self.far} | encoding | neighbours

    @classmethod
    def from_arrays(cls, prefix: str, arrays: Mapping[str, np.ndarray]) -> "KnnDistance | None":
        if f"{prefix}.far" not in arrays:
            return None
        return cls(
            encoding=Encoding.from_standard_arrays(unpacked(f"{prefix}.scaling", arrays)),
            neighbours=Neighbours(**unpacked(f"{prefix}.neighbours", arrays)),
            far=arrays[f"{prefix}.far"],
        )


def fit_encoding(values: np.ndarray, columns: Sequence[Column], *, alike: bool) -> Encoding:
    """Return the standard encoding, without the columns that vary too little to give a scale."""
    is_category = np.array([column.levels is not None for column in columns])
    # A column of one category passes as a constant number, and is left out like one.
    is_category &= np.fmin.reduce(values) < np.fmax.reduce(values)
    encoding = fit_standard_encoding([values], np.flatnonzero(is_category).tolist(), MOST_LEVELS)
    scale = np.asarray(encoding.scale)
    varies = np.isfinite(scale)
    if alike and varies.any():  # all columns count, even a border that was always black
        pooled = np.sqrt(np.sum(scale[varies] ** 2) / len(scale))
        return replace(encoding, scale=np.full(len(scale), pooled))
    kept = np.flatnonzero(varies)
    numbers = values[:, encoding.numeric[kept]]
    is_off_median = np.abs(numbers - np.nanmedian(numbers, axis=0)) > 0
    kept = kept[is_off_median.sum(axis=0) >= FEWEST_OFF_MEDIAN]
    return replace(
        encoding, numeric=encoding.numeric[kept], centre=encoding.centre[kept], scale=scale[kept]
    )


def encoded_points(encoding: Encoding, values: np.ndarray) -> np.ndarray:
    """Return the encoded rows, with their coordinates in the order of stored checks."""
    numbers = encoding.numbers(values).clip(-FARTHEST, FARTHEST)
    return np.hstack([numbers, encoding.one_hot(values), encoding.missing(values)])


def point_sources(encoding: Encoding) -> np.ndarray:
    """Return the column that each coordinate of `encoded_points` comes from."""
    return np.concatenate([encoding.numeric, encoding.one_hot_columns, encoding.incomplete])


def _without_group_constants(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return the values with 0 for columns, such as age, that identify each of a few groups."""
    names, first, codes = np.unique(units, return_index=True, return_inverse=True)
    if len(names) >= FEWEST_GROUPS or len(names) == len(units):
        return values
    same = np.isclose(values, values[first[codes]], rtol=0, atol=0, equal_nan=True)
    return np.where(same.all(axis=0), 0, values)


def _threshold(distances: np.ndarray, units: np.ndarray) -> float:
    """Return the distance that a share `FALSE_ALARMS` of new rows would pass.

    Few rows or groups do not show so rare a distance. It is then extrapolated from the median and
    the rarest that they do show, as for a tail that falls off exponentially.
    """
    effective_size = max(LEAST_EFFECTIVE_SIZE, effective_sample_size(distances, units))
    median, rare = np.quantile(distances, [0.5, 1 - FALSE_ALARMS], method="higher")
    stretch = max(1, np.log(0.5 / FALSE_ALARMS) / np.log(0.5 * effective_size))
    return max(LEAST_FAR, median + stretch * (rare - median))


def distance_to_nearest(points: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    last = min(NEAREST, len(anchors)) - 1
    squares = np.partition(_squared_distances(points, anchors), last, axis=1)[:, last]
    return np.sqrt(np.maximum(squares, 0))


def _squared_distances(points: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    squares = (-2 * points) @ anchors.T
    squares += np.einsum("ij,ij->i", anchors, anchors)
    squares += np.sum(points**2, axis=1, keepdims=True)
    return squares


def _principal_axes(centred: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return all principal axes, or for wide rows the leading ones by randomised PCA."""
    width = centred.shape[1]
    basis = np.eye(width) if width <= MOST_AXES else rng.normal(size=(width, MOST_AXES))
    if width > MOST_AXES:
        for _ in range(POWER_ITERATIONS):
            basis, _ = np.linalg.qr(centred.T @ (centred @ basis))
    projected = centred @ basis
    _, rotation = np.linalg.eigh(projected.T @ projected)
    return basis @ rotation
