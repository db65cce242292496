"""CIFAR-10 (Krizhevsky 2009), from its official binary files. The Python version is pickled."""

import tarfile
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.datasets.dataset import Layout, Source
from ambiguity.datasets.downloads import download, is_whole

URL = "https://www.cs.toronto.edu/~kriz/"
ARCHIVE = {"cifar-10-binary.tar.gz": "md5:c32a1d4ab5d03f1284b67883e8d87530"}
BATCHES = {
    "cifar-10-batches-bin/data_batch_1.bin": "md5:5dd7e06a14cb22eb9f671a540d1b7c25",
    "cifar-10-batches-bin/data_batch_2.bin": "md5:5ea93a67294ea407fff1d09f752e9692",
    "cifar-10-batches-bin/data_batch_3.bin": "md5:942cd6a4bcdd0dd3c604fbe906cb4421",
    "cifar-10-batches-bin/data_batch_4.bin": "md5:ae636b3ba5c66a11e91e8cb52e771fcb",
    "cifar-10-batches-bin/data_batch_5.bin": "md5:53f37980c15c3d472c316c40844f3f0d",
    "cifar-10-batches-bin/test_batch.bin": "md5:803d5f7f4d78ea53de84dbe85f74fb6d",
}
SHAPE = [3, 32, 32]
CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]


@dataclass(frozen=True)
class Settings:
    """The official files leave nothing to choose."""


def fetch(settings: Settings, location: Path) -> None:
    missing = [
        name for name, checksum in BATCHES.items() if not is_whole(location / name, checksum)
    ]
    if not missing:
        return
    download(location, URL, ARCHIVE)
    with tarfile.open(location / next(iter(ARCHIVE))) as archive:
        for member in archive:
            if member.name in missing and (content := archive.extractfile(member)):
                storage.write_bytes(location / member.name, content.read())


def read(settings: Settings, location: Path) -> Source:
    fetch(settings, location)
    record = 1 + prod(SHAPE)  # a byte for the class, and then the pixels
    batches = [np.fromfile(location / name, np.uint8).reshape(-1, record) for name in BATCHES]
    sizes = {"train": sum(map(len, batches[:-1])), "test": len(batches[-1])}
    rows = pd.DataFrame(
        [(f"{split}-{index}", split) for split, size in sizes.items() for index in range(size)],
        columns=["id", "split"],
    )
    rows["label"] = np.array(CLASSES)[np.concatenate([batch[:, 0] for batch in batches])]
    inputs = [batch[:, 1:].reshape(-1, *SHAPE) for batch in batches]
    return Source(rows, inputs, Layout(SHAPE, "uint8"))
