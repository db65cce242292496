"""How far a row lies from the nearest training rows, in units of how those vary.

Rows are standardised and turned to their principal axes, and each axis is scaled by its spread.
So a step across a correlation, such as tall but light, counts for more than a step along it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ambiguity.uncertainty.columns import Column, commonest_levels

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
