"""Unscaled inputs as the float32 numbers that a model takes. Fitted on training rows only."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ambiguity.datasets.conversion import WHITE
from ambiguity.datasets.dataset import Dataset, Layout
from ambiguity.methods.stack.steps import MISSING, Encoding
from ambiguity.models.trained import Inputs, StoredInputs

MOST_FLAGS = 256  # for the commonest values of a category
CONSTANT = 1e-12  # a spread up to this share of the mean is rounding


class Encoder:
    """What a network's inputs go through, by the name of its `scaling`.

    `standard` standardises each feature, or each channel of an image. A missing number becomes
    the mean, with a flag if training had such gaps, and a category becomes one flag per value
    that training saw. `range` maps the lowest and highest of all training values to 0 and 1,
    `unit` only divides 8-bit values by 255, and `none` does nothing.
    """

    def __init__(self, layout: Layout, scaling: str = "standard") -> None:
        self.layout = layout
        self.scaling = scaling
        self.state: dict[str, np.ndarray] = {}  # stored as tensors, by these names

    def fit(self, inputs: Iterable[np.ndarray]) -> "Encoder":
        """Fit on blocks of inputs."""
        if self.scaling == "range":
            ends = np.array([(block.min(), block.max()) for block in inputs], np.float32)
            self.state = {"range": np.array([ends.min(), np.ptp(ends) or 1], np.float32)}
        elif self.scaling == "standard":
            self.state = self._standard_state(inputs)
        return self

    def transform(self, inputs: np.ndarray) -> np.ndarray:
        if self.scaling == "standard":
            return self._standardised(inputs)
        if self.scaling == "range":
            lowest, width = self.state["range"]
            return (inputs.astype(np.float32) - lowest) / width
        if self.scaling == "unit" and self.layout.dtype == "uint8":
            return inputs.astype(np.float32) / np.float32(WHITE)
        return inputs.astype(np.float32)

    def _standard_state(self, blocks: Iterable[np.ndarray]) -> dict[str, np.ndarray]:
        names = self.layout.features or []
        coded = [place for place, name in enumerate(names) if name in self.layout.categories]
        moments = _Moments()
        values_each = 0  # of a feature, missing or not
        levels: dict[int, Counter[float]] = {place: Counter() for place in coded}
        for block in blocks:
            values = self._by_feature(block)
            moments.add(values)
            values_each += values[:, 0].size
            for place in coded:
                levels[place].update(np.nan_to_num(block[:, place], nan=MISSING).tolist())
        flags = [
            (place, code) for place in coded for code, _ in levels[place].most_common(MOST_FLAGS)
        ]
        numeric = np.setdiff1d(np.arange(len(moments.mean)), coded)
        spread = np.sqrt(moments.squares / np.maximum(moments.count, 1))
        spread[spread <= CONSTANT * np.abs(moments.mean)] = np.inf  # it tells a model nothing
        return {
            "numeric": numeric,
            "mean": moments.mean[numeric],
            "spread": spread[numeric],
            "gaps": numeric[moments.count[numeric] < values_each],
            "levels": np.array(sorted(flags), np.int64).reshape(-1, 2),
        }

    def _standardised(self, inputs: np.ndarray) -> np.ndarray:
        precision = np.result_type(inputs.dtype, np.float32)
        mean = self.state["mean"].astype(precision)
        spread = self.state["spread"].astype(precision)
        if len(self.layout.shape) > 1:
            scaled = (self._by_feature(inputs) - mean[:, None]) / spread[:, None]
            return scaled.astype(np.float32, copy=False).reshape(inputs.shape)
        columns, categories = self.state["levels"].T
        encoding = Encoding(
            self.state["numeric"], mean, self.state["gaps"], (), columns, categories
        )
        points = encoding(inputs).astype(precision, copy=False)  # the numbers come first
        points[:, : len(mean)] = (points[:, : len(mean)] - mean) / spread
        return points.astype(np.float32, copy=False)

    def _by_feature(self, inputs: np.ndarray) -> np.ndarray:
        """(N, features or channels, values of each)."""
        return inputs.reshape(len(inputs), self.layout.shape[0], -1)


@dataclass(frozen=True)
class Encoded:
    """Inputs as a network takes them, encoded when they are asked for."""

    inputs: Inputs
    encoder: Encoder

    @classmethod
    def of(cls, data: Dataset, rows: np.ndarray, encoder: Encoder) -> "Encoded":
        return cls(StoredInputs(data, rows, encoder.layout), encoder)

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self.encoder.transform(self.inputs[rows])


class _Moments:
    """Count, mean and summed squared deviation of each feature, over blocks, leaving out NaN."""

    def __init__(self) -> None:
        self.count = self.mean = self.squares = np.zeros(1)

    def add(self, values: np.ndarray) -> None:
        present = ~np.isnan(values)
        count = present.sum(axis=(0, 2))
        mean = values.sum(axis=(0, 2), where=present, dtype=float) / np.maximum(count, 1)
        deviations = values - mean[:, None]
        squares = np.square(deviations, out=deviations).sum(axis=(0, 2), where=present)
        gap = mean - self.mean
        weight = count / np.maximum(self.count + count, 1)
        self.squares = self.squares + squares + gap**2 * self.count * weight
        self.mean = self.mean + gap * weight
        self.count = self.count + count
