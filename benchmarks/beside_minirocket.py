"""python -m benchmarks.beside_minirocket FOLDER: `analyze` and `predict` beside aeon's MiniRocket.

FOLDER has NAME-train and NAME-test, as CSV with a column `label` or as NPZ. The invented signals of
`benchmarks.signals` follow. *As it is* is the stack on the same values as unrelated columns.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from ambiguity.methods.stack.fitting import fit_stack
from benchmarks.signals import SIGNALS, Drawn
from benchmarks.sizes import each_of, sized

SEEDS = range(5)  # of MiniRocket
ROWS = sized((300, 2000), (60, 20))  # of an invented signal: to learn from, and to predict
COLUMNS = ["Signal", "Rows × channels × steps", "New rows", "Accuracy", "MiniRocket's (range)"]
COLUMNS += ["As it is", "Unfamiliar", "Seconds"]


def problems(folder: Path) -> Iterator[tuple[str, Drawn, Drawn]]:
    for train in sorted(folder.glob("*-train.*")):
        name = train.stem.removesuffix("-train")
        yield name, read(train), read(train.with_stem(f"{name}-test"))
    random = np.random.default_rng(0)
    for name, draw in each_of(SIGNALS.items()):
        yield name, *(draw(random, size) for size in ROWS)


def read(file: Path) -> Drawn:
    if file.suffix == ".npz":
        with np.load(file) as arrays:
            return arrays["x"], arrays["y"]
    table = pd.read_csv(file)
    return table.drop(columns="label").to_numpy()[:, None], table["label"].to_numpy()


def write(traces: np.ndarray, labels: np.ndarray, stem: Path) -> Path:
    """One channel as a table, and several as arrays."""
    if traces.shape[1] > 1:
        np.savez(file := stem.with_suffix(".npz"), x=traces, y=labels)
    else:
        table = pd.DataFrame(traces[:, 0]).add_prefix("t").assign(label=labels)
        table.to_csv(file := stem.with_suffix(".csv"), index=False)
    return file


def ambiguity(*arguments: object) -> None:
    command = [sys.executable, "-m", "ambiguity", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)


def by_minirocket(old: Drawn, new: Drawn) -> str:
    from aeon.classification.convolution_based import MiniRocketClassifier

    scores = [MiniRocketClassifier(random_state=seed).fit(*old).score(*new) for seed in SEEDS]
    return f"{np.mean(scores):.3f} ({min(scores):.3f}–{max(scores):.3f})"


def compared(old: Drawn, new: Drawn, folder: Path) -> list[str]:
    traces, labels = new
    data = write(*old, folder / "old")
    start = time.perf_counter()
    flags = ["--label", "label"] if data.suffix == ".csv" else []
    ambiguity("analyze", data, *flags, "--out", folder / "results", "--cores", 1)
    seconds = time.perf_counter() - start
    ambiguity("predict", folder / "results", write(*new, folder / "new"), "--out", folder / "o.csv")
    ours = pd.read_csv(folder / "o.csv")

    classes, codes = np.unique(old[1], return_inverse=True)
    plain, _ = fit_stack(old[0], codes, classes=len(classes))
    return [
        " × ".join(f"{size:,}" for size in old[0].shape),
        f"{len(labels):,}",
        f"{np.mean(ours['predicted'] == labels):.3f}",
        by_minirocket(old, new) if find_spec("aeon") else "not installed",
        f"{np.mean(classes[plain.probabilities(traces).argmax(axis=1)] == labels):.3f}",
        f"{np.mean(ours['refer_reason'] == 'unfamiliar'):.1%}",
        f"{seconds:.0f}",
    ]


def main(signals: str) -> None:
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    for name, old, new in problems(Path(signals)):
        with TemporaryDirectory() as folder:
            cells = compared(old, new, Path(folder))
        print("|", " | ".join([f"`{name}`", *cells]), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
