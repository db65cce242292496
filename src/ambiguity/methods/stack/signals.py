"""The readings of a signal that the stack's learners see, beside its values as they are."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ambiguity.methods.signals.convolutions import Convolutions
from ambiguity.methods.signals.readings import autocorrelation, filled, spectrum, usual_lags

READINGS = ("as it is", "spectrum", "autocorrelation", "random convolutions")
AS_IT_IS, SPECTRUM, AUTOCORRELATION, CONVOLUTIONS = range(len(READINGS))
OTHER_COLUMNS = AS_IT_IS  # their views select them from the encoded rows

# The convolutions' features: as many as in their paper, and fewer where the rows are many.
FEATURES = (2000, 10_000)
MOST_FEATURE_VALUES = 20_000_000
MOST_EXAMPLES = 1000  # traces from which the thresholds are drawn
BLOCK_VALUES = 1 << 20

Readings = tuple[np.ndarray, ...]  # (N, D) of each but the first of READINGS


@dataclass(frozen=True)
class SignalReader:
    places: np.ndarray  # (channels, steps) among the features
    of_values: Convolutions
    of_changes: Convolutions  # from step to step, as in MultiRocket (Tan et al. 2022)

    @classmethod
    def fit(cls, features: np.ndarray, places: np.ndarray, seed: int) -> Self:
        """It sees no label, so that all folds can share one reading of the rows."""
        random = np.random.default_rng(seed)
        examples = features[random.permutation(len(features))[:MOST_EXAMPLES]]
        count = int(np.clip(MOST_FEATURE_VALUES // len(features), *FEATURES))
        traces = filled(examples[:, places])
        both = (Convolutions.fit(each, count // 2, random) for each in (traces, np.diff(traces)))
        return cls(places, *both)

    def __call__(self, features: np.ndarray) -> Readings:
        blocks = np.array_split(features, 1 + len(features) * self.places.size // BLOCK_VALUES)
        return tuple(map(np.concatenate, zip(*map(self._read, blocks), strict=True)))

    def _read(self, features: np.ndarray) -> Readings:
        traces = filled(features[:, self.places])
        by_channel = spectrum(traces), autocorrelation(traces, usual_lags(traces.shape[2]))
        flat = (each.reshape(len(each), np.prod(each.shape[1:])) for each in by_channel)
        convolved = np.hstack([self.of_values(traces), self.of_changes(np.diff(traces))])
        return *(each.astype(np.float32) for each in flat), convolved
