"""A trained network's layers, on a stratified sample of a test split."""

from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from ambiguity.checks import InputError, check_choice
from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.splits import thin
from ambiguity.layers.specs import LayersSpec
from ambiguity.methods.networks.finetuning import Finetuned
from ambiguity.models.encoding import Encoded
from ambiguity.models.network_storage import stored_encoder, stored_networks
from ambiguity.models.trained import Trained
from ambiguity.workflow.runner import place

INPUT = "(input)"  # in place of a module's name
MOST_STAGES = 4  # of a backbone
MOST_CELLS = 2**27  # points × the widest layer: 1 GB in float64

BLOCK_CELLS = 2**19  # of the inputs that go through a network at a time


class Activations:
    """Iterates over each layer's points (N, width), from the input on. `rows` describes them."""

    def __init__(self, model: Path, data: Dataset, spec: LayersSpec, device: torch.device) -> None:
        trained = Trained.load(model)
        encoder = stored_encoder(trained)
        test = data.split("test")
        if not len(test):
            raise InputError(f"{data.name} has no labelled row in its test split.")
        folder = Path(place("folder")) if trained.spec.model.factory else None
        self._network = stored_networks(trained, folder)[0]
        names = spec.modules or default_modules(self._network)
        if trained.spec.reconstructs:
            names = names[: (len(names) + 1) // 2]  # up to the bottleneck
        self.modules = [INPUT, *names]
        self._device = device

        first = Encoded.of(data, test[:1], encoder)
        widest = max(outputs(self._network, name, first, device).size for name in self.modules)
        size = min(spec.points, MOST_CELLS // widest)
        self.rows = stratified(data.rows.iloc[test], size, trained.spec.split_seed)
        self._inputs = Encoded.of(data, self.rows.index.to_numpy(), encoder)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (outputs(self._network, name, self._inputs, self._device) for name in self.modules)


def stratified(rows: pd.DataFrame, size: int, seed: int) -> pd.DataFrame:
    """About `size` rows in the classes' proportions, and two of each class that has two."""
    fractions = np.maximum(size / len(rows), 2 / rows["label"].value_counts())
    return rows[thin(rows, fractions.to_dict(), seed)]


def default_modules(network: nn.Module) -> list[str]:
    """A fine-tuned backbone's stages and each ReLU of a `Sequential`, or else the children."""
    children = dict(network.named_children())
    relus = [name for name, child in children.items() if isinstance(child, nn.ReLU)]
    if isinstance(network, Finetuned):
        stages = getattr(network.get_submodule("backbone.network"), "feature_info", [])
        names = [f"backbone.network.{stage['module']}" for stage in stages]
        return [*names[::-1][:: ceil(len(names) / MOST_STAGES) or 1][::-1], "backbone", *relus]
    if isinstance(network, nn.Sequential) and relus:
        return relus
    containers = (nn.ModuleList, nn.ModuleDict, nn.Dropout)  # which give nothing of their own
    return [name for name, child in children.items() if not isinstance(child, containers)]


class _Reached(Exception):
    """Ends a forward pass at the module that is measured."""


@torch.no_grad()
def outputs(network: nn.Module, name: str, inputs: Any, device: torch.device) -> np.ndarray:
    """(N, width) of a module's first call, with dropout off. `inputs` gives rows for a slice."""
    step = max(1, BLOCK_CELLS // inputs[:1].size)
    blocks = (inputs[start : start + step] for start in range(0, len(inputs), step))
    if name == INPUT:
        return np.concatenate([block.reshape(len(block), -1) for block in blocks])
    modules = dict(network.to(device).eval().named_modules())
    check_choice("module", name, [each for each in modules if each])
    found = []

    def keep(module: nn.Module, given: Any, output: Any) -> None:
        first = output[0] if isinstance(output, tuple | list) else output  # as of an LSTM
        if not isinstance(first, torch.Tensor):
            raise InputError(f"The module {name!r} gives no tensor. Name others as `modules`.")
        found.append(first.reshape(len(first), -1).float().cpu().numpy())
        raise _Reached

    with modules[name].register_forward_hook(keep):
        for block in blocks:
            with suppress(_Reached):
                network(torch.tensor(block).to(device))
    if sum(map(len, found)) != len(inputs):
        raise InputError(
            f"The module {name!r} gives no row for each input. Name others as `modules`."
        )
    return np.concatenate(found)
