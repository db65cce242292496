"""Unscaled inputs as the float32 numbers that a model takes. Fitted on training rows only."""

from collections.abc import Callable, Iterable
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, listing
from ambiguity.datasets.dataset import Dataset, Layout


class Encoder:
    """A scikit-learn transformer, without the import.

    `standard` standardises each feature, or each channel of an image. A missing number becomes
    the mean, with a flag if training had such gaps, and a category becomes one flag per value
    that training saw. `range` maps the lowest and highest of all training values to 0 and 1,
    `unit` only divides 8-bit values by 255, and `none` does nothing.
    """

    def __init__(self, layout: Layout, scaling: str = "standard") -> None:
        self.layout, self.scaling = layout, scaling
        self.state: dict[str, np.ndarray] = {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"layout": self.layout, "scaling": self.scaling}

    def fit(self, inputs: np.ndarray | Iterable[np.ndarray], labels: Any = None) -> "Encoder":
        """Fit on an array of inputs, or on blocks of them."""
        if isinstance(inputs, np.ndarray):
            inputs = np.array_split(inputs, -(-len(inputs) // self.layout.batch_rows))
        if self.scaling == "range":
            ends = np.array([(block.min(), block.max()) for block in inputs], np.float32)
            self.state = {"range": np.array([ends.min(), np.ptp(ends) or 1], np.float32)}
        if self.scaling != "standard":
            return self
        coded = [
            i for i, name in enumerate(self.layout.features or []) if name in self.layout.categories
        ]
        moments, rows, seen = _Moments(), 0, set[tuple[int, float]]()
        for block in inputs:
            values = self._by_feature(block)
            moments.add(values)
            rows += values[:, 0].size
            seen |= {
                (i, code) for i in coded for code in np.unique(np.nan_to_num(block[:, i], nan=-1))
            }
        numeric = np.setdiff1d(np.arange(len(moments.mean)), coded)
        spread = np.sqrt(moments.squares / np.maximum(moments.count, 1))
        spread[spread <= 1e-12 * np.abs(moments.mean)] = np.inf  # a constant tells a model nothing
        self.state = {
            "numeric": numeric,
            "mean": moments.mean[numeric],
            "spread": spread[numeric],
            "gaps": numeric[moments.count[numeric] < rows],
            "levels": np.array(sorted(seen), np.int64).reshape(-1, 2),  # feature, code
        }
        return self

    def transform(self, inputs: np.ndarray) -> np.ndarray:
        if self.scaling == "range":
            lowest, width = self.state["range"]
            return (inputs.astype(np.float32) - lowest) / width
        if self.scaling != "standard":
            scale = 255 if self.scaling == "unit" and self.layout.dtype == "uint8" else 1
            return inputs.astype(np.float32) / np.float32(scale)
        state, values = self.state, self._by_feature(inputs)
        precision = np.result_type(inputs.dtype, np.float32)
        mean, spread = (state[name][:, None].astype(precision) for name in ("mean", "spread"))
        numbers = values[:, state["numeric"]] if self.layout.categories else values
        numbers = ((numbers - mean) / spread).astype(np.float32, copy=False)
        if inputs.dtype.kind == "f":
            numbers[np.isnan(numbers)] = 0
        if len(self.layout.shape) > 1:
            return numbers.reshape(inputs.shape)
        features, codes = state["levels"].T
        flags = [
            np.isnan(inputs[:, state["gaps"]]),
            np.nan_to_num(inputs[:, features], nan=-1) == codes,
        ]
        return np.hstack([numbers[:, :, 0], *flags])

    def fit_transform(self, inputs: np.ndarray, labels: Any = None) -> np.ndarray:
        return self.fit(inputs).transform(inputs)

    def _by_feature(self, inputs: np.ndarray) -> np.ndarray:
        """(N, features or channels, values of each)."""
        return inputs.reshape(len(inputs), self.layout.shape[0], -1)


class Encoded:
    """Some rows of a data set as a model takes them, read and encoded when they are asked for."""

    def __init__(self, dataset: Dataset, rows: np.ndarray, encoder: Encoder) -> None:
        self._dataset, self._rows, self._encoder = dataset, rows, encoder
        self._convert = converter(dataset.layout, encoder.layout)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self._encoder.transform(self._convert(self._dataset.inputs(self._rows[rows])))


def converter(given: Layout, wanted: Layout) -> Callable[[np.ndarray], np.ndarray]:
    """Turns inputs of one data set into those of another: features and categories match by name."""
    if given == wanted:
        return lambda inputs: inputs
    if given.features and wanted.features:
        return _by_name(given, wanted)
    if given.is_image and wanted.is_image and given.shape == [1, *wanted.shape[1:]]:
        return lambda inputs: inputs.repeat(wanted.shape[0], axis=1)
    flat = 1 in (len(given.shape), len(wanted.shape)) and prod(given.shape) == prod(wanted.shape)
    if not flat and given.shape != wanted.shape:
        raise InputError(
            f"The model takes inputs of shape {tuple(wanted.shape)}, and these have "
            f"{tuple(given.shape)}. For images, give both data sets the same `size` and `colour`."
        )
    return lambda inputs: inputs.reshape(len(inputs), *wanted.shape)


def _by_name(given: Layout, wanted: Layout) -> Callable[[np.ndarray], np.ndarray]:
    names = pd.Index(wanted.features)
    order = pd.Index(given.features).get_indexer(names)
    if (order < 0).any():
        raise InputError(
            f"The model needs features that these data lack: {listing(names[order < 0])}."
        )
    if unlike := [
        name for name in names if (name in given.categories) != (name in wanted.categories)
    ]:
        raise InputError(
            f"These features are numbers in one data set, text in the other: {listing(unlike)}."
        )
    recoding = {}
    for name, values in wanted.categories.items():
        codes = pd.Index(values).get_indexer(given.categories[name])
        recoding[names.get_loc(name)] = np.append(np.where(codes < 0, len(values), codes), np.nan)

    def convert(inputs: np.ndarray) -> np.ndarray:
        inputs = inputs[:, order]
        for index, codes in recoding.items():
            inputs[:, index] = codes[np.nan_to_num(inputs[:, index], nan=-1).astype(int)]
        return inputs

    return convert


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
        gap, weight = mean - self.mean, count / np.maximum(self.count + count, 1)
        self.squares = self.squares + squares + gap**2 * self.count * weight
        self.mean, self.count = self.mean + gap * weight, self.count + count
