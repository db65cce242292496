"""Unscaled inputs as the float32 numbers that a network takes. Fitted on training rows only."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ambiguity.checks import InputError
from ambiguity.datasets.conversion import WHITE
from ambiguity.datasets.dataset import Dataset, Layout
from ambiguity.methods.encoding import Encoding, fit_standard_encoding
from ambiguity.models.trained import Inputs, StoredInputs

MOST_ONE_HOT = 256  # the commonest categories of a column


class Encoder:
    """What a network's inputs go through, by the name of its `scaling`.

    `standard` standardises each feature, or each channel of an image. A missing number is imputed
    by the mean, with an indicator if training had such rows, and categories are one-hot encoded.
    `range` maps the lowest and highest of all training values to 0 and 1, `unit` only divides
    8-bit values by 255, and `none` does nothing. `given` follows `unit` with a mean and a standard
    deviation that the user gave.
    """

    def __init__(self, layout: Layout, scaling: str = "standard") -> None:
        self.layout = layout
        self.scaling = scaling
        self.state: dict[str, np.ndarray] = {}  # stored as tensors, by these names

    @classmethod
    def with_statistics(cls, layout: Layout, mean: list[float], std: list[float]) -> "Encoder":
        """With a number for each channel or feature, or one for all."""
        if len(mean) not in (1, layout.shape[0]):
            raise InputError(
                f"`mean` has {len(mean)} numbers, and the inputs have the shape "
                f"{tuple(layout.shape)}. For greyscale files and a network of RGB, give the data "
                "set `colour: true`."
            )
        encoder = cls(layout, "given")
        shape = [-1] + [1] * (len(layout.shape) - 1)
        statistics = {"mean": mean, "spread": std}
        encoder.state = {
            key: np.array(own, np.float32).reshape(shape) for key, own in statistics.items()
        }
        return encoder

    def fit(self, inputs: Iterable[np.ndarray]) -> "Encoder":
        """Fit on blocks of inputs."""
        if self.scaling == "range":
            ends = np.array([(block.min(), block.max()) for block in inputs], np.float32)
            self.state = {"range": np.array([ends.min(), np.ptp(ends) or 1], np.float32)}
        elif self.scaling == "standard":
            names = self.layout.features or []
            coded = [index for index, name in enumerate(names) if name in self.layout.categories]
            tables = map(self._as_table, inputs)
            self.state = fit_standard_encoding(tables, coded, MOST_ONE_HOT).standard_arrays()
        return self

    def transform(self, inputs: np.ndarray) -> np.ndarray:
        if self.scaling == "standard":
            return self._standardised(inputs).astype(np.float32, copy=False)
        if self.scaling == "range":
            lowest, width = self.state["range"]
            return (inputs.astype(np.float32) - lowest) / width
        inputs = inputs.astype(np.float32)
        if self.scaling in ("unit", "given") and self.layout.dtype == "uint8":
            inputs /= np.float32(WHITE)
        if self.scaling == "given":
            return (inputs - self.state["mean"]) / self.state["spread"]
        return inputs

    def _standardised(self, inputs: np.ndarray) -> np.ndarray:
        # Stored networks learnt from float32 inputs that were centred on a float32 mean.
        precision = np.result_type(inputs.dtype, np.float32)
        mean = self.state["mean"].astype(precision)
        scale = self.state["spread"].astype(precision)
        if len(self.layout.shape) == 1:
            return Encoding.from_standard_arrays(self.state | {"mean": mean})(inputs)
        by_channel = inputs.reshape(len(inputs), len(mean), -1)
        return ((by_channel - mean[:, None]) / scale[:, None]).reshape(inputs.shape)

    def _as_table(self, inputs: np.ndarray) -> np.ndarray:
        """Return a table as it is, and images with a row per pixel and a column per channel."""
        return np.moveaxis(inputs, 1, 0).reshape(self.layout.shape[0], -1).T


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
