"""Images and texts as the vectors that a pretrained network makes of them."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd
import torch

from ambiguity.checks import InputError
from ambiguity.datasets.dataset import Layout, joined
from ambiguity.datasets.specs import Embedding
from ambiguity.methods.networks.devices import full_float32
from ambiguity.methods.networks.pretrained import Pretrained, backbone_side, card_of
from ambiguity.methods.networks.sentences import SentenceEncoder
from ambiguity.methods.networks.transformers_vision import unpacked
from ambiguity.models.encoding import Encoder
from ambiguity.models.network_storage import as_tensors

CPU_BATCH = 16  # images
GPU_BATCH = 256
TEXT_ROWS = 1000  # that are encoded at a time


def check_pictures(layout: Layout, name: str) -> None:
    if not layout.is_image or layout.shape[0] not in (1, 3):
        raise InputError(
            f"{name} needs greyscale or RGB images, got inputs of shape {tuple(layout.shape)}."
        )


class Embedder:
    """Turns images into a pretrained network's features.

    In float32, machines agree on those to about six digits. In bfloat16 they would to two or three.
    """

    def __init__(
        self,
        spec: Embedding,
        weights: Mapping[str, np.ndarray],
        images: Layout,
        device: torch.device,
    ) -> None:
        check_pictures(images, spec.name)
        state = as_tensors(weights)
        side = spec.size and backbone_side(card_of(spec.name, unpacked(state)[1]), spec.size)
        network = Pretrained(
            spec.name,
            state,
            as_published=spec.as_published,
            side=side,
            mean=spec.mean,
            std=spec.std,
        )
        network = network.headless().eval()
        self.preprocessing = network.preprocessing
        self._network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._encoder = Encoder(images, "unit")
        self._device = device
        self._is_mixed = spec.precision == "bfloat16"
        self.batch = CPU_BATCH if device.type == "cpu" else GPU_BATCH

    def __call__(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for block in blocks:
            starts = range(0, len(block), self.batch)
            yield np.concatenate([self.embed(block[i : i + self.batch]) for i in starts])

    @torch.no_grad()
    def embed(self, images: np.ndarray) -> np.ndarray:
        """The vectors (N, D) of a batch."""
        scaled = torch.from_numpy(self._encoder.transform(images)).to(self._device)
        if scaled.min() < 0 or scaled.max() > 1:
            raise InputError(
                "A backbone needs pixels as 8-bit integers, or as numbers from 0 to 1."
            )
        with (
            torch.autocast(self._device.type, dtype=torch.bfloat16, enabled=self._is_mixed),
            full_float32(),
        ):
            return self._network(scaled).float().flatten(1).numpy(force=True)


def with_vectors(
    blocks: Iterable[np.ndarray], texts: pd.DataFrame, encoder: SentenceEncoder
) -> Iterator[np.ndarray]:
    """A table's inputs, followed by the vector of each row's texts."""
    done = 0
    for block in blocks:
        for start in range(0, len(block), TEXT_ROWS):
            inputs = block[start : start + TEXT_ROWS]
            yield np.hstack([inputs, encoder(joined(texts.iloc[done : done + len(inputs)]))])
            done += len(inputs)
