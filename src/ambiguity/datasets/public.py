"""Public data sets that need no step by hand: MNIST, CIFAR-10, and two of scikit-learn's."""

import gzip
import tarfile
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.datasets.dataset import Layout, Source
from ambiguity.datasets.downloads import download, is_whole
from ambiguity.datasets.kinds import Reader
from ambiguity.datasets.labels import type_of_dtype

MNIST_URL = "https://ossci-datasets.s3.amazonaws.com/mnist/"
MNIST_FILES = {
    "train-images-idx3-ubyte.gz": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte.gz": "md5:d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte.gz": "md5:9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte.gz": "md5:ec29112dd5afa0611ce80d1b7f02629c",
}

CIFAR_URL = "https://www.cs.toronto.edu/~kriz/"
CIFAR_ARCHIVE = {"cifar-10-binary.tar.gz": "md5:c32a1d4ab5d03f1284b67883e8d87530"}
CIFAR_BATCHES = {
    "cifar-10-batches-bin/data_batch_1.bin": "md5:5dd7e06a14cb22eb9f671a540d1b7c25",
    "cifar-10-batches-bin/data_batch_2.bin": "md5:5ea93a67294ea407fff1d09f752e9692",
    "cifar-10-batches-bin/data_batch_3.bin": "md5:942cd6a4bcdd0dd3c604fbe906cb4421",
    "cifar-10-batches-bin/data_batch_4.bin": "md5:ae636b3ba5c66a11e91e8cb52e771fcb",
    "cifar-10-batches-bin/data_batch_5.bin": "md5:53f37980c15c3d472c316c40844f3f0d",
    "cifar-10-batches-bin/test_batch.bin": "md5:803d5f7f4d78ea53de84dbe85f74fb6d",
}
CIFAR_SHAPE = [3, 32, 32]
CIFAR_CLASSES = [
    "airplane",
    "automobile",
    "bird",
    "cat",
    "deer",
    "dog",
    "frog",
    "horse",
    "ship",
    "truck",
]


@dataclass(frozen=True)
class Settings:
    kind: str


def fetch_mnist(settings: Settings, location: Path) -> None:
    download(location, MNIST_URL, MNIST_FILES)


def read_mnist(settings: Settings, location: Path) -> Source:
    """LeCun, Cortes and Burges's four official idx files."""
    fetch_mnist(settings, location)
    rows = []
    inputs = []
    for split, prefix in [("train", "train"), ("test", "t10k")]:
        labels = _values(location / f"{prefix}-labels-idx1-ubyte.gz", header_bytes=8)
        ids = [f"{split}-{index}" for index in range(len(labels))]
        rows.append(pd.DataFrame({"id": ids, "label": labels.astype(str), "split": split}))
        pixels = _values(location / f"{prefix}-images-idx3-ubyte.gz", header_bytes=16)
        inputs.append(pixels.reshape(-1, 1, 28, 28))
    return Source(pd.concat(rows), inputs, Layout([1, 28, 28], "uint8"), label_type="int")


def _values(file: Path, header_bytes: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=header_bytes)


def fetch_cifar(settings: Settings, location: Path) -> None:
    missing = [
        name for name, checksum in CIFAR_BATCHES.items() if not is_whole(location / name, checksum)
    ]
    if not missing:
        return
    download(location, CIFAR_URL, CIFAR_ARCHIVE)
    with tarfile.open(location / next(iter(CIFAR_ARCHIVE))) as archive:
        for member in archive:
            if member.name in missing and (content := archive.extractfile(member)):
                storage.write_bytes(location / member.name, content.read())


def read_cifar(settings: Settings, location: Path) -> Source:
    """Krizhevsky's official binary files. The Python version is pickled."""
    fetch_cifar(settings, location)
    record = 1 + prod(CIFAR_SHAPE)  # a byte for the class, and then the pixels
    batches = [np.fromfile(location / name, np.uint8).reshape(-1, record) for name in CIFAR_BATCHES]
    sizes = {"train": sum(map(len, batches[:-1])), "test": len(batches[-1])}
    rows = pd.DataFrame(
        [(f"{split}-{index}", split) for split, size in sizes.items() for index in range(size)],
        columns=["id", "split"],
    )
    rows["label"] = np.array(CIFAR_CLASSES)[np.concatenate([batch[:, 0] for batch in batches])]
    inputs = [batch[:, 1:].reshape(-1, *CIFAR_SHAPE) for batch in batches]
    return Source(rows, inputs, Layout(CIFAR_SHAPE, "uint8"))


def read_bundled(settings: Settings, location: Path) -> Source:
    from sklearn import datasets

    if settings.kind == "digits":
        bunch = datasets.load_digits()
        inputs = bunch.images[:, None]
        layout = Layout([1, 8, 8], "float32", span=[0, float(inputs.max())])
    else:
        bunch = datasets.load_breast_cancer()
        inputs = bunch.data
        layout = Layout([30], "float64", features=bunch.feature_names.tolist())
    label_type = type_of_dtype(bunch.target_names.dtype)
    rows = pd.DataFrame({"id": range(len(inputs)), "label": bunch.target_names[bunch.target]})
    return Source(rows.astype("str"), inputs, layout, label_type=label_type)


MNIST = Reader(Settings, read_mnist, fetch=fetch_mnist)
CIFAR10 = Reader(Settings, read_cifar, fetch=fetch_cifar)
BUNDLED = Reader(Settings, read_bundled)
