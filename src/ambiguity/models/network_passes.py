"""The passes of a stored network: draws of its noise, or the members of an ensemble."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ambiguity.checks import InputError
from ambiguity.methods.networks.devices import resolve
from ambiguity.methods.sampling.sample import ensemble_blocks, sample_blocks
from ambiguity.models.encoding import Encoded
from ambiguity.models.network_storage import stored_encoder, stored_networks
from ambiguity.models.trained import Request, Trained


class Predictor:
    def __init__(self, trained: Trained, device: str, folder: Path | None) -> None:
        self._classes = len(trained.classes)
        self._encoder = stored_encoder(trained)
        chosen = resolve(device)
        self._networks = [network.to(chosen) for network in stored_networks(trained, folder)]

    def passes(self, request: Request) -> Iterator[np.ndarray]:
        inputs = Encoded(request.inputs, self._encoder)
        if len(self._networks) > 1:
            blocks = ensemble_blocks(self._networks, inputs)
        else:
            blocks = sample_blocks(
                self._networks[0],
                inputs,
                passes=request.passes,
                seed=request.seed,
                masks=request.masks,
            )
        for block in blocks:
            if block.shape[2] != self._classes:
                raise InputError(
                    f"The model gives {block.shape[2]} logits for {self._classes} classes. "
                    "List its classes, in the order of the logits, as the model's `classes`."
                )
            yield block
