"""From a user's file to the report and to decisions, beside the time it takes to import PyTorch."""

import compileall
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from benchmarks.commands import measure_python
from benchmarks.measure import Measured, Row
from benchmarks.sizes import sized

SOURCE = Path(__file__).parents[1] / "src"
FIT = """
import sys, ambiguity, pandas
table = pandas.read_csv(sys.argv[1])
ambiguity.SelectiveClassifier().fit(table.drop(columns="label"), table["label"])
"""


def rows(device: str) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        ours = analyzed(simulated(846, 20), folder)
        yield in_imports("`analyze`, 846 × 20", ours, target="8 imports")
        yield in_imports("`SelectiveClassifier.fit`, 846 × 20", fitted(folder), target="2 imports")
    with TemporaryDirectory() as name:
        ours = analyzed(scored(sized(10_000, 200)), Path(name), "--probabilities", "p_ill")
        yield in_imports("`analyze --probabilities`, 10,000 rows", ours)


def wide(device: str) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        yield in_imports("`analyze`, 300 × 20,000", analyzed(simulated(300, 20_000), folder))
        words = ["predict", folder / "results", folder / "table.csv", "--out", folder / "new.csv"]
        yield in_imports("`predict`, 300 × 20,000", command(*words))


def demo(device: str) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        yield in_imports("The demo", command("run", "demo", "--out", folder))


def simulated(size: int, columns: int) -> pd.DataFrame:
    features, labels = make_classification(
        size, columns, n_informative=5, flip_y=0.1, random_state=0
    )
    return pd.DataFrame(features.round(3)).add_prefix("x").assign(label=labels)


def scored(size: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    chance = random.beta(0.4, 0.4, size).round(4)
    labels = np.where(random.random(size) < chance, "ill", "well")
    return pd.DataFrame({"p_ill": chance, "label": labels})


def command(*words: object) -> Measured:
    compileall.compile_dir(SOURCE, quiet=1)  # as an installed package is
    return measure_python("-m", "ambiguity", *words)


def analyzed(table: pd.DataFrame, folder: Path, *flags: str) -> Measured:
    file = folder / "table.csv"
    table.to_csv(file, index=False)
    return command("analyze", file, "--label", "label", "--out", folder / "results", *flags)


def fitted(folder: Path) -> Measured:
    """A whole script, which also imports the package and reads the table."""
    return measure_python("-c", FIT, folder / "table.csv")


def in_imports(work: str, ours: Measured, target: str = "") -> Row:
    times = [measure_python("-c", sized("import torch", "")) for _ in range(3)]
    theirs = sorted(times, key=lambda each: each.seconds)[1]
    words = f"costs {ours.seconds / theirs.seconds:.1f} imports"
    return Row(work, ours, "`import torch`", theirs, target, words)
