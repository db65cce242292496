"""What to expect of the outputs of a model whose inputs may not all be known.

Such a model may be replaced, or see a column that has changed, while every known column looks as
before. Its outputs may still change for two harmless reasons: the known columns have moved, or the
classes come in other shares. A surrogate accounts for the first, and an envelope for the second.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from ambiguity.methods.shift.columns import Column, packed, unpacked
from ambiguity.methods.shift.profiles import Profile
from ambiguity.methods.stack.fitted import Forest, without_gaps

# Fixed, since no decision turns on whether a model says 0.999 or 0.9999.
CONFIDENCE_CUTS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
RESIDUAL_CUTS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
UNUSUAL = 0.01  # the share of old rows whose residuals may count as large
RESIDUAL = Column("the gap between the model's probabilities and those that it gave such rows")


@dataclass(frozen=True)
class Residuals:
    """How far the model's probabilities lie from a surrogate's, in total variation."""

    surrogate: Forest
    profile: Profile  # of old rows whose groups the surrogate has not seen

    @classmethod
    def fit(
        cls, inputs: np.ndarray, probabilities: np.ndarray, groups: np.ndarray | None
    ) -> Self | None:
        """From inputs (N, D) and the model's probabilities (N, K). None for too few rows."""
        from ambiguity.methods.surrogate import LEAST_ROWS, Surrogate  # loads scikit-learn

        if len(inputs) < LEAST_ROWS:
            return None
        surrogate = Surrogate.fit(without_gaps(inputs), probabilities, groups)
        forest = surrogate.as_forest()
        unseen = surrogate.test_rows
        residuals = _residuals(forest, inputs[unseen], probabilities[unseen])
        own_groups = None if groups is None else groups[unseen]
        return cls(
            forest, Profile.fit(residuals, [RESIDUAL], own_groups, numeric_cuts=RESIDUAL_CUTS)
        )

    def column(
        self, inputs: np.ndarray, probabilities: np.ndarray
    ) -> tuple[np.ndarray, list[Column]]:
        """Those of new rows (N, 1), as the `profile` takes them."""
        return _residuals(self.surrogate, inputs, probabilities), [RESIDUAL]

    def are_usual(self, inputs: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Which rows (N,) have a residual below the least cut that nearly all old ones are."""
        first_cut = np.argmax(self.profile.shares[0].cumsum() >= 1 - UNUSUAL)
        residuals = _residuals(self.surrogate, inputs, probabilities).ravel()
        return np.searchsorted(RESIDUAL_CUTS, residuals) <= first_cut

    def to_arrays(self) -> dict[str, np.ndarray]:
        trees = {f"surrogate.{name}": array for name, array in asdict(self.surrogate).items()}
        return trees | packed("residuals", self.profile)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self | None:
        trees = unpacked("surrogate", arrays)
        return cls(Forest(**trees), Profile(**unpacked("residuals", arrays))) if trees else None


def confidence_envelope(confidences: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each of `CONFIDENCE_CUTS`, the least share of rows up to it in any mix of the classes."""
    is_below = confidences[:, None] <= CONFIDENCE_CUTS
    return np.min([is_below[labels == label].mean(axis=0) for label in np.unique(labels)], axis=0)


def overconfident_share(envelope: np.ndarray, counts: np.ndarray) -> float:
    """The share of new rows that are surer than any mix of the classes explains.

    `counts` is the histogram of their confidence. Less confidence is left to the rule to refer.
    """
    shares_below = np.cumsum(counts)[: len(envelope)] / counts.sum()
    return float(np.max(envelope - shares_below, initial=0))


def _residuals(surrogate: Forest, inputs: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    expected = surrogate.probabilities(without_gaps(inputs))
    return np.abs(probabilities - expected).sum(axis=1, keepdims=True) / 2
