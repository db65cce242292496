"""Unscaled inputs as the float32 numbers that a model takes. Fitted on training rows only."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ambiguity.datasets.conversion import WHITE, converter
from ambiguity.datasets.dataset import Dataset, Layout

MISSING_CODE = -1  # of a category
CONSTANT = 1e-12  # a spread up to this share of the mean is rounding


class Encoder:
    """A scikit-learn transformer, without the import.

    `standard` standardises each feature, or each channel of an image. A missing number becomes
    the mean, with a flag if training had such gaps, and a category becomes one flag per value
    that training saw. `range` maps the lowest and highest of all training values to 0 and 1,
    `unit` only divides 8-bit values by 255, and `none` does nothing.
    """

    def __init__(self, layout: Layout, scaling: str = "standard") -> None:
        self.layout = layout
        self.scaling = scaling
        self.state: dict[str, np.ndarray] = {}  # stored as tensors, by these names

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"layout": self.layout, "scaling": self.scaling}

    def fit(self, inputs: np.ndarray | Iterable[np.ndarray], labels: Any = None) -> "Encoder":
        """Fit on an array of inputs, or on blocks of them."""
        if isinstance(inputs, np.ndarray):
            inputs = np.array_split(inputs, math.ceil(len(inputs) / self.layout.batch_rows))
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

    def fit_transform(self, inputs: np.ndarray, labels: Any = None) -> np.ndarray:
        return self.fit(inputs).transform(inputs)

    def _standard_state(self, blocks: Iterable[np.ndarray]) -> dict[str, np.ndarray]:
        names = self.layout.features or []
        coded = [place for place, name in enumerate(names) if name in self.layout.categories]
        moments = _Moments()
        values_each = 0  # of a feature, missing or not
        levels = set()  # (feature, code)
        for block in blocks:
            values = self._by_feature(block)
            moments.add(values)
            values_each += values[:, 0].size
            for place in coded:
                codes = np.unique(np.nan_to_num(block[:, place], nan=MISSING_CODE))
                levels |= {(place, code) for code in codes}
        numeric = np.setdiff1d(np.arange(len(moments.mean)), coded)
        spread = np.sqrt(moments.squares / np.maximum(moments.count, 1))
        spread[spread <= CONSTANT * np.abs(moments.mean)] = np.inf  # it tells a model nothing
        return {
            "numeric": numeric,
            "mean": moments.mean[numeric],
            "spread": spread[numeric],
            "gaps": numeric[moments.count[numeric] < values_each],
            "levels": np.array(sorted(levels), np.int64).reshape(-1, 2),
        }

    def _standardised(self, inputs: np.ndarray) -> np.ndarray:
        precision = np.result_type(inputs.dtype, np.float32)
        mean = self.state["mean"][:, None].astype(precision)
        spread = self.state["spread"][:, None].astype(precision)
        numbers = self._by_feature(inputs)
        if self.layout.categories:
            numbers = numbers[:, self.state["numeric"]]
        numbers = ((numbers - mean) / spread).astype(np.float32, copy=False)
        if inputs.dtype.kind == "f":
            numbers[np.isnan(numbers)] = 0
        if len(self.layout.shape) > 1:
            return numbers.reshape(inputs.shape)
        features, codes = self.state["levels"].T
        gap_flags = np.isnan(inputs[:, self.state["gaps"]])
        level_flags = np.nan_to_num(inputs[:, features], nan=MISSING_CODE) == codes
        return np.hstack([numbers[:, :, 0], gap_flags, level_flags])

    def _by_feature(self, inputs: np.ndarray) -> np.ndarray:
        """(N, features or channels, values of each)."""
        return inputs.reshape(len(inputs), self.layout.shape[0], -1)


class Encoded:
    """Some rows of a data set as a model takes them, read and encoded when they are asked for."""

    def __init__(self, dataset: Dataset, rows: np.ndarray, encoder: Encoder) -> None:
        self._dataset = dataset
        self._rows = rows
        self._encoder = encoder
        self._convert = converter(dataset.layout, encoder.layout)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self._encoder.transform(self._convert(self._dataset.inputs(self._rows[rows])))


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
