"""Steps that transform encoded rows (N, D) into the numbers that a learner sees."""

from dataclasses import dataclass

import numpy as np

LINEAR_WITHIN = 4.0  # spreads from a column's centre
FARTHEST_TAMED = 12.0  # spreads; a value 3,000 spreads away gets this far
FARTHEST_SCALED = 1e4


@dataclass(frozen=True)
class Selection:
    columns: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return points[:, self.columns]


@dataclass(frozen=True)
class NormalScores:
    """Makes some columns normal, by interpolating between their quantiles."""

    columns: np.ndarray
    knots: tuple[np.ndarray, ...]  # for each column
    scores: tuple[np.ndarray, ...]  # at each knot

    def __call__(self, points: np.ndarray) -> np.ndarray:
        points = points.copy()
        for column, knots, scores in zip(self.columns, self.knots, self.scores, strict=True):
            points[:, column] = np.interp(points[:, column], knots, scores)
        return points


@dataclass(frozen=True)
class Taming:
    """Linear in the bulk of each column and logarithmic beyond it, as float32."""

    centre: np.ndarray
    spread: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):  # an infinite score is clipped like any large one
            scores = (points - self.centre) / self.spread
        far = np.abs(scores) > LINEAR_WITHIN
        distance = LINEAR_WITHIN + np.log1p(np.abs(scores[far]) - LINEAR_WITHIN)
        scores[far] = np.copysign(np.minimum(distance, FARTHEST_TAMED), scores[far])
        return scores.astype(np.float32)


@dataclass(frozen=True)
class Standardisation:
    """To standard scores, as float32."""

    mean: np.ndarray
    spread: np.ndarray  # infinite for a constant column, which so becomes 0

    def __call__(self, points: np.ndarray) -> np.ndarray:
        scores = (points - self.mean) / self.spread
        return scores.clip(-FARTHEST_SCALED, FARTHEST_SCALED).astype(np.float32)


@dataclass(frozen=True)
class Projection:
    axes: np.ndarray  # (D, D')

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return (points.astype(np.float64) @ self.axes).astype(np.float32)


Step = Selection | NormalScores | Taming | Standardisation | Projection
