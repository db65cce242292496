"""A data set of images as one of a backbone's embeddings."""

import math
from dataclasses import asdict
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ambiguity.datasets.dataset import Dataset, write_dataset
from ambiguity.jobs.runner import place, run
from ambiguity.networks.devices import resolve
from ambiguity.runs.embedding import Embedder
from ambiguity.specs.datasets import EmbedSpec


def main(spec: EmbedSpec, dataset: Path, weights: Path, out: Path) -> None:
    data = Dataset(dataset)
    device = resolve(place("device"))
    embed = Embedder(spec.name, weights, data.layout, device, as_published=spec.as_published)
    blocks = tqdm(
        data.blocks(np.arange(len(data.rows))),
        desc=f"embedding {data.name}",
        total=math.ceil(len(data.rows) / data.layout.batch_rows),
        unit="block",
        mininterval=10,
    )
    embedding = asdict(spec) | {"layout": asdict(data.layout)}
    embedded = data.with_inputs(embed(blocks), embed.layout)
    write_dataset(out, embedded, data.settings | {"embedding": embedding})


if __name__ == "__main__":
    run(main)
