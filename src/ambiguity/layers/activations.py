"""A trained network's layers, on a stratified sample of a test split."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from torch import nn

from ambiguity.checks import InputError
from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.splits import thin
from ambiguity.models.encoding import Encoded
from ambiguity.models.network_storage import stored_encoder, stored_networks
from ambiguity.models.trained import Trained

MOST_CELLS = 2**27  # points × the widest layer: 1 GB in float64

BLOCK_CELLS = 2**19  # of the inputs that go through a network at a time


class Activations:
    """Iterates over each layer's points (N, width), from the input on. `rows` describes them."""

    def __init__(self, model: Path, data: Dataset, points: int, device: torch.device) -> None:
        trained = Trained.load(model)
        encoder = stored_encoder(trained)
        test = data.split("test")
        if not len(test):
            raise InputError(f"{data.name} has no labelled row in its test split.")
        network = cast(nn.Sequential, stored_networks(trained)[0])
        ends = layer_ends(network)
        if trained.spec.reconstructs:
            ends = ends[: len(ends) // 2 + 1]  # up to the bottleneck
        self._parts = [network[:end] for end in ends]
        self._device = device

        first = Encoded.of(data, test[:1], encoder)
        widest = max(outputs(part, first, device).size for part in self._parts)
        size = min(points, MOST_CELLS // widest)
        self.rows = stratified(data.rows.iloc[test], size, trained.spec.split_seed)
        self._inputs = Encoded.of(data, self.rows.index.to_numpy(), encoder)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (outputs(part, self._inputs, self._device) for part in self._parts)


def stratified(rows: pd.DataFrame, size: int, seed: int) -> pd.DataFrame:
    """About `size` rows in the classes' proportions, and two of each class that has two."""
    fractions = np.maximum(size / len(rows), 2 / rows["label"].value_counts())
    return rows[thin(rows, fractions.to_dict(), seed)]


def layer_ends(network: nn.Sequential) -> list[int]:
    """How many modules lead to each layer: none to the input, then all up to each ReLU."""
    relus = [end for end, module in enumerate(network, start=1) if isinstance(module, nn.ReLU)]
    return [0, *relus]


@torch.no_grad()
def outputs(modules: nn.Sequential, inputs: Any, device: torch.device) -> np.ndarray:
    """(N, width), with dropout off. `inputs` gives float32 rows for a slice."""
    modules.to(device).eval()
    step = max(1, BLOCK_CELLS // inputs[:1].size)
    blocks = (torch.tensor(inputs[start : start + step]) for start in range(0, len(inputs), step))
    return np.concatenate([modules(block.to(device)).flatten(1).cpu().numpy() for block in blocks])
