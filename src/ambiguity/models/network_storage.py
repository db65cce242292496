"""Networks and the encoding of their inputs, to and from the arrays of a model file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ambiguity import storage
from ambiguity.methods.networks.factory import build
from ambiguity.methods.networks.noise import seeded
from ambiguity.methods.networks.pretrained import load_weights
from ambiguity.models.encoding import Encoder
from ambiguity.models.specs import TrainSpec
from ambiguity.models.trained import Trained


def new_network(
    spec: TrainSpec,
    encoder: Encoder,
    classes: int,
    folder: Path | None,
    *seed: int,
    weights: Mapping[str, Tensor] | None = None,
) -> nn.Module:
    """Return an untrained network for the inputs that a fitted `encoder` gives.

    A pretrained architecture starts from its `weights`.
    """
    example = np.zeros((1, *encoder.layout.shape), encoder.layout.dtype)
    shape = encoder.transform(example).shape[1:]
    bayesian = spec.method == "bayes-by-backprop"
    with seeded(torch.device("cpu"), 0, *seed):
        return build(
            asdict(spec.model),
            shape,
            classes,
            spec.dropout,
            bayesian=bayesian,
            folder=folder,
            as_published=spec.as_published,
            description=spec.description,
            weights=weights,
        )


def packed(encoder: Encoder, networks: Sequence[nn.Module]) -> dict[str, np.ndarray]:
    arrays = storage.prefixed("encoder", encoder.state)
    for index, network in enumerate(networks):
        arrays |= storage.prefixed(str(index), as_arrays(network.state_dict()))
    return arrays


def stored_encoder(trained: Trained) -> Encoder:
    encoder = Encoder(trained.layout, trained.scaling)
    encoder.state = storage.under("encoder", trained.arrays)
    return encoder


def stored_networks(trained: Trained, folder: Path | None = None) -> list[nn.Module]:
    """Return one network, or an ensemble's members."""
    encoder = stored_encoder(trained)
    networks = []
    for index in range(trained.spec.members):
        network = new_network(trained.spec, encoder, len(trained.classes), folder)
        weights = as_tensors(storage.under(str(index), trained.arrays))
        load_weights(network, weights, trained.spec.model.name)
        networks.append(network)
    return networks


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    """Return the tensors as arrays. NumPy has no bfloat16, and float32 holds it exactly."""
    return {
        name: (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)
        for name, tensor in tensors.items()
    }


def as_tensors(arrays: Mapping[str, np.ndarray]) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
