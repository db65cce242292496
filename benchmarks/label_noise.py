"""python -m benchmarks.label_noise DATA_DIR: does the estimate follow labels that are redrawn?

If a share ρ of the labels is redrawn uniformly from K classes, a limit L becomes
(1 − ρ)·L + ρ/K. L is unknown for real data, so the estimate on the true labels stands in.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from ambiguity import accuracy_limit
from ambiguity.datasets.kinds import reader_of
from ambiguity.methods.networks.pretrained import Pretrained, download_weights
from benchmarks.sizes import each_of, sized
from benchmarks.suite.markdown import markdown

SHARES = (0.0, 0.1, 0.3, 0.6)
BACKBONE = "resnet18.a1_in1k"
SIDE = sized(96, 32)  # pixels; a fifth of the time that 224 take


def sample(kind: str, location: Path, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The first images of the train set, from 0 to 1, and their labels as codes."""
    reader = reader_of(kind)
    data = reader.read(reader.parsed({"kind": kind}), location)
    images = np.concatenate(data.inputs)[:rows].astype(np.float32) / 255
    return images, pd.factorize(data.rows["label"][:rows], sort=True)[0]


@torch.no_grad()
def embedded(images: np.ndarray) -> np.ndarray:
    network = Pretrained(BACKBONE, download_weights(BACKBONE)).headless().eval()
    network.size = (SIDE, SIDE)
    return torch.cat([network(block) for block in torch.from_numpy(images).split(50)]).numpy()


def estimates(features: np.ndarray, labels: np.ndarray) -> Iterator[dict]:
    random = np.random.default_rng(0)
    classes = labels.max() + 1
    turn = random.permutation(len(labels))
    redrawn = random.integers(classes, size=len(labels))
    for share in each_of(SHARES):
        found = accuracy_limit(features, np.where(turn < share * len(labels), redrawn, labels))
        if share == 0:
            clean = found.estimate
        implied = (1 - share) * clean + share / classes
        figures = {key: getattr(found, key) for key in ("estimate", "low", "high")}
        yield {"redrawn": share, "implied": implied} | figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--rows", type=int, default=5000)
    arguments = parser.parse_args()
    digits, numbers = sample("mnist", arguments.data_dir / "mnist", arguments.rows)
    photos, labels = sample("cifar10", arguments.data_dir / "cifar10", arguments.rows)
    sets = {
        "MNIST, pixels": (digits, numbers),
        "MNIST, embedded": (embedded(digits), numbers),
        "CIFAR-10, embedded": (embedded(photos), labels),
    }
    rows = [
        {"data": name} | row for name, data in each_of(sets.items()) for row in estimates(*data)
    ]
    print(markdown(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
