"""The model file: networks with the encoding of their inputs, and all it takes to rebuild them."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ambiguity import storage
from ambiguity.checks import InputError
from ambiguity.datasets.dataset import Layout
from ambiguity.datasets.encoding import Encoder
from ambiguity.networks.factory import build
from ambiguity.networks.pretrained import load_weights
from ambiguity.networks.seeding import seeded
from ambiguity.uncertainty.sampling import Rows, ensemble_blocks, sample_blocks


@dataclass
class Trained:
    networks: list[nn.Module]  # several make an ensemble
    encoder: Encoder
    classes: list[str]  # in the order of the logits
    settings: dict[str, Any]  # of its train job
    facts: dict[str, Any]  # how training went, and on what

    def sample(
        self, inputs: Rows, passes: int, seed: int, device: torch.device
    ) -> Iterator[np.ndarray]:
        """Blocks (n, T, K) of probabilities for encoded inputs."""
        networks = [network.to(device) for network in self.networks]
        if len(networks) > 1:
            blocks = ensemble_blocks(networks, inputs)
        else:
            blocks = sample_blocks(networks[0], inputs, passes=passes, seed=seed)
        for block in blocks if len(inputs) else ():
            if block.shape[2] != len(self.classes):
                raise InputError(
                    f"The model gives {block.shape[2]} logits for {len(self.classes)} classes. "
                    "List its classes, in the order of the logits, as the model's `classes`."
                )
            yield block

    def save(self, path: Path) -> None:
        tensors = {f"encoder/{name}": array for name, array in self.encoder.state.items()}
        for index, network in enumerate(self.networks):
            tensors |= {
                f"{index}/{name}": array for name, array in as_arrays(network.state_dict()).items()
            }
        about = {
            "layout": asdict(self.encoder.layout),
            "scaling": self.encoder.scaling,
            "classes": self.classes,
            "settings": self.settings,
            "facts": self.facts,
        }
        storage.write_tensors(path, tensors, about)

    @classmethod
    def load(cls, path: Path, folder: Path | None = None) -> "Trained":
        """`folder` is where the module of the user's own model lies."""
        tensors, about = storage.read_tensors(path)
        parts: dict[str, dict[str, np.ndarray]] = {}
        for key, array in tensors.items():
            part, name = key.split("/", 1)
            parts.setdefault(part, {})[name] = array
        encoder = Encoder(Layout(**about["layout"]), about["scaling"])
        encoder.state = parts.pop("encoder", {})
        trained = cls([], encoder, about["classes"], about["settings"], about["facts"])
        for index in range(about["settings"].get("members", 1)):
            network = trained.new_network(folder)
            load_weights(
                network, as_tensors(parts.get(str(index), {})), about["settings"]["model"]["name"]
            )
            trained.networks.append(network)
        return trained

    def new_network(self, folder: Path | None, *seed: int) -> nn.Module:
        """An untrained network of this model's kind."""
        layout, settings = self.encoder.layout, self.settings
        shape = self.encoder.transform(np.zeros((1, *layout.shape), layout.dtype)).shape[1:]
        bayesian = settings["method"] == "bayes-by-backprop"
        with seeded(torch.device("cpu"), 0, *seed):
            return build(
                settings["model"],
                shape,
                len(self.classes),
                settings["dropout"],
                bayesian=bayesian,
                folder=folder,
            )


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    """NumPy has no bfloat16, and float32 holds it exactly."""
    return {
        name: (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)
        for name, tensor in tensors.items()
    }


def as_tensors(arrays: Mapping[str, np.ndarray]) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
