"""Time and memory at ten times the usual size, and at the largest sizes that the manual names."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from pyarrow import csv
from torch import nn

from ambiguity.core.predictions import Predictions
from ambiguity.methods.networks.architectures import mlp
from ambiguity.methods.sampling.sample import sample_blocks
from ambiguity.models.samples import condensed, read_samples, write_samples
from benchmarks.commands import measure_run
from benchmarks.measure import Row, measure
from benchmarks.sizes import sized

KEPT_CLASSES = 16


def rows(device: str) -> Iterator[Row]:
    """`nights` and `table` take minutes, and run only when they are named."""
    yield from samples(device)
    yield from classes(device)


def samples(device: str) -> Iterator[Row]:
    model, inputs = mlp((784,), 10, 0.6).to(device), normal(sized(100_000, 100), 784)
    for count, passes in sized([(10_000, 100), (100_000, 100), (10_000, 1000)], [(100, 10)]):
        ours = measure(partial(streamed, model, inputs[:count], passes), repeats=1)
        yield Row(f"Sampling and scoring, mlp, N = {count:,}, T = {passes:,}", ours)


def classes(device: str) -> Iterator[Row]:
    model = nn.Sequential(nn.Dropout(0.6), nn.Linear(32, 1000)).to(device)
    ours = measure(partial(streamed, model, normal(sized(50_000, 10), 32), 100), repeats=1)
    yield Row("Sampling and scoring, 50,000 × 100 × 1,000", ours, target="under 2 GB")


def nights(device: str) -> Iterator[Row]:
    for count in (3, 30):
        dataset = {"name": "simulated", "kind": "simulated-sleep", "nights": count}
        config = {"datasets": [dataset], "uncertainty": [{"dataset": "simulated"}]}
        with TemporaryDirectory() as folder:
            ours = measure_run(config | {"device": device}, Path(folder))
        yield Row(f"A run of {count} simulated nights", ours)


def table(device: str) -> Iterator[Row]:
    dataset = {"name": "large", "kind": "table", "path": "large.csv", "label": "outcome"}
    config = {
        "device": device,
        "datasets": [dataset | {"group": "patient"}],
        "uncertainty": [{"dataset": "large", "epochs": 2}],
        "limit": [{"dataset": "large"}],
        "layers": [{"dataset": "large", "epochs": 2}],
    }
    with TemporaryDirectory() as folder:
        csv.write_csv(patients(1_000_000), Path(folder, "large.csv"))
        ours = measure_run(config, Path(folder))
    yield Row("A run of every study on 1,000,000 × 50, 2 epochs", ours, target="under 4 GB")


def streamed(model: nn.Module, inputs: np.ndarray, passes: int) -> pd.DataFrame:
    """What the jobs `sample` and `score` do, with the file between them."""
    blocks = sample_blocks(model, inputs, passes=passes, seed=0)
    with TemporaryDirectory() as folder:
        file = Path(folder, "samples.arrow")
        write_samples(file, condensed(blocks, np.arange(len(inputs)), KEPT_CLASSES), {})
        names = list(map(str, range(model[-1].out_features)))
        return pd.concat(
            pd.DataFrame(Predictions.from_samples(part, names, bins=100).scores)
            for _, part in read_samples(file)
        )


def normal(*shape: int) -> np.ndarray:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).numpy()


def patients(size: int) -> pa.Table:
    """45 columns of numbers with gaps, 5 of categories, a group and a label."""
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=size)
    columns = {"patient": rng.integers(size // 4, size=size), "outcome": labels}
    for index in range(45):
        values = rng.normal(labels * (index < 5), 1).round(6)
        columns[f"measure {index}"] = pa.array(values, mask=rng.random(size) < 0.02)
    for index in range(5):
        columns[f"category {index}"] = rng.choice(["north", "east", "south", "west"], size)
    return pa.table(columns)
