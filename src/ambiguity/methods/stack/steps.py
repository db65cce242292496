"""Steps that transform encoded rows (N, D) into the numbers that a learner sees."""

from dataclasses import dataclass

import numpy as np

LINEAR_WITHIN = 4.0  # robust standard deviations from a column's median
ROBUST_CLIP = 12.0  # which a value reaches at 3,000 robust standard deviations
STANDARD_CLIP = 1e4


@dataclass(frozen=True)
class Selection:
    columns: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return points[:, self.columns]


@dataclass(frozen=True)
class NormalScores:
    """A quantile transform of some columns to a normal distribution, linear between knots."""

    columns: np.ndarray
    knots: tuple[np.ndarray, ...]  # for each column
    scores: tuple[np.ndarray, ...]  # at each knot

    def __call__(self, points: np.ndarray) -> np.ndarray:
        points = points.copy()
        for column, knots, scores in zip(self.columns, self.knots, self.scores, strict=True):
            points[:, column] = np.interp(points[:, column], knots, scores)
        return points


@dataclass(frozen=True)
class RobustScaling:
    """Robust z-scores as float32, with tails that are compressed by a logarithm and clipped."""

    centre: np.ndarray
    scale: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):  # an infinite score is clipped like any large one
            scores = (points - self.centre) / self.scale
        if (in_tail := np.abs(scores) > LINEAR_WITHIN).any():
            distance = LINEAR_WITHIN + np.log1p(np.abs(scores[in_tail]) - LINEAR_WITHIN)
            scores[in_tail] = np.copysign(np.minimum(distance, ROBUST_CLIP), scores[in_tail])
        return scores.astype(np.float32)


@dataclass(frozen=True)
class Standardisation:
    """Clipped z-scores, as float32."""

    mean: np.ndarray
    scale: np.ndarray  # infinite for a constant column, which so becomes 0

    def __call__(self, points: np.ndarray) -> np.ndarray:
        scores = (points - self.mean) / self.scale
        return scores.clip(-STANDARD_CLIP, STANDARD_CLIP).astype(np.float32)


@dataclass(frozen=True)
class Projection:
    axes: np.ndarray  # (D, D')

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return (points.astype(np.float64) @ self.axes).astype(np.float32)


Step = Selection | NormalScores | RobustScaling | Standardisation | Projection
