"""Images as the vectors that a pretrained network makes of them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch

from ambiguity import storage
from ambiguity.checks import InputError
from ambiguity.datasets.dataset import Layout
from ambiguity.datasets.encoding import Encoder
from ambiguity.networks.pretrained import Pretrained

CPU_BATCH = 16  # images
GPU_BATCH = 256


def check_pictures(layout: Layout, name: str) -> None:
    if not layout.is_image or layout.shape[0] not in (1, 3):
        raise InputError(
            f"{name} needs greyscale or RGB images, got inputs of shape {tuple(layout.shape)}."
        )


class Embedder:
    """In float32, machines agree to about six digits. In bfloat16 they would to two or three."""

    def __init__(
        self,
        name: str,
        weights: Path,
        images: Layout,
        device: torch.device,
        *,
        as_published: bool = False,
        precision: str = "float32",
    ) -> None:
        check_pictures(images, name)
        arrays, _ = storage.read_tensors(weights)
        state = {key: torch.tensor(array) for key, array in arrays.items()}
        network = Pretrained(name, state, as_published=as_published).headless().eval()
        self._network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._encoder = Encoder(images, "unit")
        self._device = device
        self._is_mixed = precision == "bfloat16"
        width = self._embed(np.zeros((1, *images.shape), images.dtype)).shape[1]
        self.layout = Layout([width], "float32")

    def __call__(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        step = CPU_BATCH if self._device.type == "cpu" else GPU_BATCH
        for block in blocks:
            yield np.concatenate(
                [self._embed(block[i : i + step]) for i in range(0, len(block), step)]
            )

    @torch.no_grad()
    def _embed(self, images: np.ndarray) -> np.ndarray:
        scaled = torch.from_numpy(self._encoder.transform(images)).to(self._device)
        if scaled.min() < 0 or scaled.max() > 1:
            raise InputError(
                "A backbone needs pixels as 8-bit integers, or as numbers from 0 to 1."
            )
        with (
            torch.autocast(self._device.type, dtype=torch.bfloat16, enabled=self._is_mixed),
            torch.backends.cudnn.flags(enabled=True, allow_tf32=False),  # which keeps three digits
        ):
            return self._network(scaled).float().flatten(1).numpy(force=True)
