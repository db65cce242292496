"""A data set of images as one of a backbone's embeddings."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ambiguity.datasets.dataset import Dataset, Source, write_dataset
from ambiguity.jobs.runner import Spec, place, run
from ambiguity.networks.devices import resolve
from ambiguity.runs.embedding import Embedder


def main(spec: Spec, dataset: Path, weights: Path, out: Path) -> None:
    data = Dataset(dataset)
    embed = Embedder(spec["name"], weights, data.layout, resolve(place("device")))
    blocks = tqdm(
        data.blocks(np.arange(len(data.rows))),
        f"embedding {data.name}",
        total=-(-len(data.rows) // data.layout.batch_rows),
        unit="block",
        mininterval=10,
    )
    settings = data.settings | {"embedding": spec | {"layout": asdict(data.layout)}}
    write_dataset(
        out, Source(data.rows, embed(blocks), embed.layout, data.notes, data.facts), settings
    )


if __name__ == "__main__":
    run(main)
