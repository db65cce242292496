"""Images and texts as the vectors that a pretrained network makes of them."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from tqdm import tqdm

from ambiguity import storage
from ambiguity.checks import InputError
from ambiguity.datasets.dataset import Dataset, Layout, joined, write_dataset
from ambiguity.datasets.prepare import settle
from ambiguity.datasets.specs import Embedding, EmbedSpec
from ambiguity.methods.networks.devices import full_float32, resolve
from ambiguity.methods.networks.pretrained import Pretrained
from ambiguity.methods.networks.sentences import SentenceEncoder
from ambiguity.models.encoding import Encoder
from ambiguity.models.network_storage import as_tensors
from ambiguity.workflow.runner import place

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
        network = Pretrained(spec.name, state, as_published=spec.as_published).headless().eval()
        self._network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._encoder = Encoder(images, "unit")
        self._device = device
        self._is_mixed = spec.precision == "bfloat16"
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
            full_float32(),
        ):
            return self._network(scaled).float().flatten(1).numpy(force=True)


def embed(spec: EmbedSpec, dataset: Path, weights: Path, out: Path, tables: list[Path]) -> None:
    data = Dataset(dataset)
    device = resolve(place("device"))
    arrays, _ = storage.read_tensors(weights)
    if spec.reads_text:
        _embed_texts(data, spec.embedding, SentenceEncoder(arrays, device), out)
    else:
        _embed_images(
            data, spec.embedding, Embedder(spec.embedding, arrays, data.layout, device), out
        )
    settle(out, None, spec.settling, tables, images=None if spec.reads_text else data)


def _embed_texts(data: Dataset, spec: Embedding, encoder: SentenceEncoder, out: Path) -> None:
    if not data.layout.texts:
        raise InputError(f"{data.name} has no column of free text, so it takes no `backbone`.")
    names = [f"(text) {index}" for index in range(encoder.width)]
    layout = replace(
        data.layout,
        shape=[data.layout.shape[0] + encoder.width],
        features=[*(data.layout.features or []), *names],
        embedded=encoder.width,
    )
    blocks = with_vectors(data.blocks(np.arange(len(data.rows))), data.texts, encoder)
    total = math.ceil(len(data.rows) / TEXT_ROWS)
    shown = tqdm(
        blocks, desc=f"encoding {data.name}", total=total, unit="block", mininterval=10, delay=10
    )
    write_dataset(out, data.with_inputs(shown, layout), data.settings | {"encoder": asdict(spec)})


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


def _embed_images(data: Dataset, spec: Embedding, embedder: Embedder, out: Path) -> None:
    blocks = tqdm(
        data.blocks(np.arange(len(data.rows))),
        desc=f"embedding {data.name}",
        total=math.ceil(len(data.rows) / data.layout.batch_rows),
        unit="block",
        mininterval=10,
    )
    embedding = asdict(spec) | {"layout": asdict(data.layout)}
    embedded = data.with_inputs(embedder(blocks), embedder.layout)
    write_dataset(out, embedded, data.settings | {"embedding": embedding})
