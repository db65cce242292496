"""The MNIST sweeps from files to results: the workflow beside a plain PyTorch script."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pooch

from ambiguity.datasets import public
from benchmarks.commands import measure_python, measure_run
from benchmarks.measure import Row

FRACTIONS = [0.01, 0.05, 0.1, 0.2, 0.4, 0.8, 1]


def rows(device: str) -> Iterator[Row]:
    """A sixth of the epochs and passes, though starting the jobs costs as much as ever."""
    yield compare(device, [0.2, 1], [0.1], epochs=2, passes=17)


def three(device: str) -> Iterator[Row]:
    yield compare(device, [0.2, 1], [0.1], epochs=12, passes=100, target="2×")


def whole(device: str) -> Iterator[Row]:
    yield compare(device, FRACTIONS, [0, *FRACTIONS], epochs=12, passes=100, target="2×")


def compare(device, train_fractions, class_fractions, *, epochs, passes, target="") -> Row:
    data_dir = Path(os.environ.get("AMBIGUITY_TEST_DATA") or pooch.os_cache("ambiguity")).resolve()
    public.fetch_mnist({}, data_dir / "mnist")  # so that no download is timed
    study = {
        "dataset": "mnist",
        "model": "mnist-cnn",
        "train_fractions": train_fractions,
        "rare_class": "3",
        "class_fractions": class_fractions,
        "epochs": epochs,
        "passes": passes,
        "train": {"batch_size": 128, "patience": epochs},  # both sides take the same steps
    }
    config = {"datasets": [{"name": "mnist", "kind": "mnist"}], "uncertainty": [study]}
    with TemporaryDirectory() as folder:
        ours = measure_run(config | {"device": device, "data_dir": str(data_dir)}, Path(folder))
        plain = Path(folder, "plain.csv")
        arguments = data_dir / "mnist", json.dumps(study), device, plain
        theirs = measure_python("-m", "benchmarks.plain_sweeps", *arguments)
        mine, other = map(accuracies, (Path(folder, "tables", "predictions.csv"), plain))
    gap = (mine - other).abs().median(skipna=False)
    words = f"accuracy {mine[1, 1]:.3f}, theirs {other[1, 1]:.3f}; median gap of runs {gap:.3f}"
    work = f"MNIST sweeps, {len(mine)} runs, {epochs} epochs, T = {passes}"
    return Row(work, ours, "a plain PyTorch script", theirs, target, words, gap < 0.02)


def accuracies(predictions: Path) -> pd.Series:
    return (
        pd.read_csv(predictions, low_memory=False)
        .groupby(["train_fraction", "class_fraction"])["correct"]
        .mean()
    )
