"""From a user's file to the report, beside the first release. It needs the clone's git history."""

import compileall
import io
import os
import re
import resource
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from benchmarks.commands import measure_python
from benchmarks.measure import Measured, Row

ROOT = Path(__file__).parents[1]
RELEASED = "1bc86d3"


@dataclass(frozen=True)
class Bench:
    folder: Path

    def ours(self, *words):
        return self._run(ROOT, "ours", words)

    def released(self, *words):
        return self._run(self.folder / RELEASED, RELEASED, words)

    def _run(self, code, name, words):
        with TemporaryDirectory(dir=self.folder, prefix=name) as out:
            environment = os.environ | {"PYTHONPATH": str(code / "src")}
            return measure_python("-m", "ambiguity", *words, "--out", out, environment=environment)


@contextmanager
def both_versions() -> Iterator[Bench]:
    """Each is compiled first, as an installed package is."""
    archive = subprocess.check_output(["git", "archive", RELEASED], cwd=ROOT)
    with TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(Path(folder, RELEASED), filter="data")
        for code in (ROOT, Path(folder, RELEASED)):
            compileall.compile_dir(code / "src", quiet=1)
        yield Bench(Path(folder))


def small_table(folder: Path) -> list:
    features, labels = make_classification(800, 8, n_informative=5, flip_y=0.2, random_state=0)
    table = pd.DataFrame(features.round(3)).add_prefix("x").assign(label=labels)
    table.to_csv(folder / "table.csv", index=False)
    return ["analyze", folder / "table.csv", "--label", "label"]


def scored_table(folder: Path) -> list:
    rng = np.random.default_rng(0)
    chance = rng.beta(0.4, 0.4, 10_000).round(4)
    labels = np.where(rng.random(len(chance)) < chance, "ill", "well")
    pd.DataFrame({"p_ill": chance, "label": labels}).to_csv(folder / "scored.csv", index=False)
    return ["analyze", folder / "scored.csv", "--label", "label", "--probabilities", "p_ill"]


def rows(device: str) -> Iterator[Row]:
    with both_versions() as bench:
        table = small_table(bench.folder)
        before = bench.released(*table)
        yield Row("`analyze`, 800 × 8", bench.ours(*table), f"commit {RELEASED}", before)
        scored = bench.ours(*scored_table(bench.folder))
        yield Row("`analyze --probabilities`, 10,000 rows", scored, "that same run", before)


def demo(device: str) -> Iterator[Row]:
    with both_versions() as bench:
        before = bench.released("run", "demo")
        yield Row("The demo", bench.ours("run", "demo"), f"commit {RELEASED}", before)


def imports(device: str) -> Iterator[Row]:
    """The share of a run's processor time that its processes spend on importing."""
    with TemporaryDirectory() as folder:
        words = [*small_table(Path(folder)), "--out", Path(folder, "results")]
        before = _children_seconds()
        printed = subprocess.run(
            [sys.executable, "-m", "ambiguity", *words],
            env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=True,
        ).stdout
    total = _children_seconds() - before
    importing = sum(map(int, re.findall(r"import time: +(\d+)", printed))) / 1e6
    share = f"{importing / total:.0%} of it is importing"
    yield Row("Processor time of `analyze`, 800 × 8", Measured(None, total, 0), agreement=share)


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
