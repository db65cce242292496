"""What to expect of the outputs of a model whose inputs may not all be known.

Such a model may be replaced, or see a column that has changed, while every known column looks as
before. Its outputs may still change for two harmless reasons: the known columns have moved, or the
classes come in other shares. A surrogate accounts for the first, and an envelope for the second.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from ambiguity.methods.shift.columns import Column, packed, unpacked
from ambiguity.methods.shift.profiles import Profile
from ambiguity.methods.stack.fitted import Forest, without_gaps

# Fixed, since no decision turns on whether a model says 0.999 or 0.9999.
CONFIDENCE_CUTS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
RESIDUAL_CUTS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
RESIDUAL = Column("the gap between the model's probabilities and those that it gave such rows")
LEAST_PROBABILITY = 1e-4  # keeps the logarithms finite


@dataclass(frozen=True)
class LinearScores:
    """A ridge regression of the log probabilities, for the sums of many columns that trees miss."""

    means: np.ndarray  # (D,), which also stand in for missing values
    weights: np.ndarray  # (D, K)

    @classmethod
    def fit(cls, inputs: np.ndarray, probabilities: np.ndarray) -> Self:
        from sklearn.linear_model import RidgeCV
        from sklearn.preprocessing import StandardScaler

        logits = np.log(probabilities.clip(LEAST_PROBABILITY))
        is_all_missing = np.isnan(inputs).all(axis=0)
        inputs = np.where(is_all_missing, 0, inputs).astype(float)
        scaler = StandardScaler().fit(inputs)
        standardised = np.nan_to_num(scaler.transform(inputs))
        ridge = RidgeCV(np.logspace(-1, 4, 6)).fit(standardised, logits - logits.mean(1)[:, None])
        return cls(scaler.mean_, (ridge.coef_ / scaler.scale_).T)

    def beside(self, inputs: np.ndarray) -> np.ndarray:
        """The inputs and their scores (N, D + K), as trees take them."""
        scores = np.nan_to_num(inputs - self.means) @ self.weights
        return without_gaps(np.hstack([inputs, scores]))


@dataclass(frozen=True)
class Residuals:
    """How far the model's probabilities lie from a surrogate's, in total variation."""

    scores: LinearScores
    trees: Forest  # on the inputs and those scores
    profile: Profile  # of old rows whose groups the surrogate has not seen
    envelope: np.ndarray

    @classmethod
    def fit(
        cls,
        inputs: np.ndarray,
        probabilities: np.ndarray,
        labels: np.ndarray,
        groups: np.ndarray | None,
    ) -> Self | None:
        """From inputs (N, D) and the model's probabilities (N, K). None for too few rows."""
        from ambiguity.methods.surrogate import LEAST_ROWS, Surrogate, split  # loads scikit-learn

        if len(inputs) < LEAST_ROWS:
            return None
        seen, unseen = split(len(inputs), groups)
        scores = LinearScores.fit(inputs[seen], probabilities[seen])
        points = scores.beside(inputs)
        trees = Surrogate.fit(points, probabilities, groups).as_forest()
        residuals = _total_variation(trees.probabilities(points[unseen]), probabilities[unseen])
        own_groups = None if groups is None else groups[unseen]
        profile = Profile.fit(residuals, [RESIDUAL], own_groups, numeric_cuts=RESIDUAL_CUTS)
        return cls(scores, trees, profile, envelope_of(residuals, RESIDUAL_CUTS, labels[unseen]))

    @property
    def limit(self) -> float:
        """The second cut above all old residuals, which chance alone hardly ever exceeds."""
        highest_bin = np.flatnonzero(self.profile.shares[0])[-1]
        return [*RESIDUAL_CUTS, 1, 1][highest_bin + 1]

    def __call__(self, inputs: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Those of new rows, as a column (N, 1)."""
        return _total_variation(self.trees.probabilities(self.scores.beside(inputs)), probabilities)

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {f"trees.{name}": array for name, array in asdict(self.trees).items()}
        arrays |= packed("scores", self.scores) | packed("residuals", self.profile)
        return arrays | {"residual_envelope": self.envelope}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self | None:
        if "residual_envelope" not in arrays:
            return None
        return cls(
            LinearScores(**unpacked("scores", arrays)),
            Forest(**unpacked("trees", arrays)),
            Profile(**unpacked("residuals", arrays)),
            arrays["residual_envelope"],
        )


def envelope_of(values: np.ndarray, cuts: Sequence[float], labels: np.ndarray) -> np.ndarray:
    """For each cut, the least share of the values (N, 1) up to it in any mix of the classes."""
    is_below = values <= cuts
    return np.min([is_below[labels == label].mean(axis=0) for label in np.unique(labels)], axis=0)


def share_beyond(envelope: np.ndarray, counts: np.ndarray) -> float:
    """The share of a histogram's rows with higher values than any mix of the classes explains.

    It is a one-sided Kolmogorov–Smirnov distance. Lower residuals do no harm, and the rule itself
    refers rows of lower confidence.
    """
    shares_below = np.cumsum(counts)[: len(envelope)] / counts.sum()
    return float(np.max(envelope - shares_below, initial=0))


def _total_variation(expected: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return np.abs(probabilities - expected).sum(axis=1, keepdims=True) / 2
