"""MNIST (LeCun, Cortes and Burges), from its four official idx files."""

import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity.datasets.dataset import Layout, Source
from ambiguity.datasets.downloads import download

URL = "https://ossci-datasets.s3.amazonaws.com/mnist/"
CHECKSUMS = {
    "train-images-idx3-ubyte.gz": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte.gz": "md5:d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte.gz": "md5:9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte.gz": "md5:ec29112dd5afa0611ce80d1b7f02629c",
}


@dataclass(frozen=True)
class Settings:
    """The official files leave nothing to choose."""


def fetch(settings: Settings, location: Path) -> None:
    download(location, URL, CHECKSUMS)


def read(settings: Settings, location: Path) -> Source:
    fetch(settings, location)
    rows = []
    inputs = []
    for split, prefix in [("train", "train"), ("test", "t10k")]:
        labels = _values(location / f"{prefix}-labels-idx1-ubyte.gz", header_bytes=8)
        ids = [f"{split}-{index}" for index in range(len(labels))]
        rows.append(pd.DataFrame({"id": ids, "label": labels.astype(str), "split": split}))
        pixels = _values(location / f"{prefix}-images-idx3-ubyte.gz", header_bytes=16)
        inputs.append(pixels.reshape(-1, 1, 28, 28))
    return Source(pd.concat(rows), inputs, Layout([1, 28, 28], "uint8"))


def _values(file: Path, header_bytes: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=header_bytes)
