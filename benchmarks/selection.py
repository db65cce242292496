"""python -m benchmarks.selection DATA_DIR: how many labels do `select`'s cases save?

The stack starts from random labels and gets more in rounds, chosen at random, by plain margins, by
plain BC, or as `select` does. Each pool is also tried with near copies planted in it.
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import bc_uncertainty
from ambiguity.core.points import as_points
from ambiguity.datasets.dataset import Layout, as_columns
from ambiguity.datasets.tables.features import as_features
from ambiguity.methods.selection import margins, select_cases, shortlist
from ambiguity.methods.stack.fitting import fit_stack
from ambiguity.methods.stack.model import Stack
from benchmarks.sizes import sized
from benchmarks.suite.markdown import markdown
from benchmarks.tables import read_table

TABLES = ("segment", "phoneme", "sick")
TEXTS = "banking77"
TEXT_CLASSES = 15
METHODS = ("random", "margin", "BC", "select")

POOL = sized(1200, 120)  # different cases
TEST = sized(1000, 50)
BATCH = sized(50, 30)  # labels in a round, and at the start
BUDGET = sized(300, 60)
COPIED = sized(120, 5)  # cases of the pool, each of which gets
COPIES = sized(20, 2)
JITTER = 0.01  # of a number's standard deviation, in a copy
ENDINGS = (" thanks", " please", " hello", "!", " asap")  # of a copied text


@dataclass(frozen=True)
class Rows:
    layout: Layout
    inputs: np.ndarray
    texts: pd.DataFrame
    labels: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Rows":
        return Rows(self.layout, self.inputs[rows], self.texts.iloc[rows], self.labels[rows])


def read(folder: Path, name: str) -> Rows:
    if name == TEXTS:
        table = pd.read_csv(folder / "field" / f"{name}.csv")
        table = table[table["category"].isin(sorted(set(table["category"]))[:TEXT_CLASSES])]
        frame, labels = table[["text"]].reset_index(drop=True), table["category"]
    else:
        frame, labels = read_table(folder / "tables", name)
    frame.attrs["units"] = {}
    features = as_features(frame, ["text"], {})
    return Rows(features.layout, features.inputs, features.texts, pd.factorize(labels)[0])


def with_copies(pool: Rows, rng: np.random.Generator) -> tuple[Rows, np.ndarray]:
    """Return a larger pool, and for each of its rows the one that it copies, or itself."""
    originals = np.append(np.arange(POOL), rng.permutation(POOL)[:COPIED].repeat(COPIES))
    larger = pool[originals]
    layout, count = pool.layout, COPIED * COPIES
    scale = pd.DataFrame(pool.inputs).std().fillna(0).to_numpy(copy=True)
    scale[layout.indices([*layout.categories, *layout.texts])] = 0
    larger.inputs[POOL:] += JITTER * scale * rng.normal(size=(count, len(scale)))
    texts = larger.texts.add(np.append([""] * POOL, rng.choice(ENDINGS, count)), axis=0)
    return Rows(layout, larger.inputs, texts, larger.labels), originals


def fitted(rows: Rows, classes: int) -> Stack:
    categorical = rows.layout.indices(rows.layout.categories)
    texts = as_columns(rows.texts)
    return fit_stack(
        rows.inputs, rows.labels, classes=classes, categorical=categorical, texts=texts
    )[0]


def choose(method: str, stack: Stack, rows: Rows, rng: np.random.Generator) -> np.ndarray:
    shuffled = rng.permutation(len(rows.labels))
    if method == "random":
        return shuffled[:BATCH]
    if method == "BC":
        overlaps = bc_uncertainty(stack.passes(rows.inputs, as_columns(rows.texts)))
        return shuffled[np.argsort(-overlaps[shuffled], kind="stable")[:BATCH]]
    probabilities = stack.probabilities(rows.inputs, as_columns(rows.texts))
    if method == "margin":
        return shuffled[np.argsort(margins(probabilities)[shuffled], kind="stable")[:BATCH]]
    listed = shortlist(probabilities, BATCH)
    points = as_points(rows.layout, rows.inputs[listed], rows.texts.iloc[listed])
    return listed[select_cases(probabilities[listed], points, BATCH)]


def trial(data: Rows, seed: int) -> list[dict]:
    """Return the accuracy after each round, for each kind of pool and each method."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(data.labels))
    clean, test = data[order[:POOL]], data[order[POOL : POOL + TEST]]
    classes = data.labels.max() + 1
    first = fitted(clean[np.arange(BATCH)], classes)
    pools = {"as it is": (clean, np.arange(POOL)), "with copies": with_copies(clean, rng)}
    rounds = []
    for kind, (pool, originals) in pools.items():
        for method in METHODS:
            stack, labelled = first, np.arange(BATCH)
            for size in range(BATCH, BUDGET + 1, BATCH):
                if size > BATCH:
                    others = np.setdiff1d(np.arange(len(originals)), labelled)
                    labelled = np.append(labelled, others[choose(method, stack, pool[others], rng)])
                    stack = fitted(pool[labelled], classes)
                answers = stack.probabilities(test.inputs, as_columns(test.texts)).argmax(axis=1)
                rounds.append(
                    {"pool": kind, "method": method, "labels": size}
                    | {"accuracy": np.mean(answers == test.labels)}
                    | {"copies": 1 - len(set(originals[labelled])) / size}
                )
    return rounds


def labels_to_reach(curve: pd.Series, accuracy: float) -> str:
    """Return where a learning curve first reaches an accuracy, interpolated between its rounds."""
    best = curve.cummax()
    if best.iloc[-1] < accuracy:
        return f"over {BUDGET}"
    after = int(np.searchsorted(best, accuracy))
    between = curve.iloc[max(after - 1, 0) : after + 1]
    return f"{np.interp(accuracy, between, between.index):.0f}"


def summary(rounds: pd.DataFrame) -> pd.DataFrame:
    """Return each method's last accuracy, and the labels with which it matches random's last."""
    rows = []
    for (kind, name), own in rounds.groupby(["pool", "set"], sort=False):
        curves = own.pivot_table("accuracy", "labels", "method")
        last = curves.loc[BUDGET]
        row = {"Pool": kind, "Set": name, "random": f"{last['random']:.1%}"}
        for method in METHODS[1:]:
            row[method] = f"{last[method]:.1%} ({labels_to_reach(curves[method], last['random'])})"
        rows.append(row)
    return pd.DataFrame(rows).sort_values("Pool", kind="stable")


def growth() -> str:
    """Return how long selection takes in pools of two sizes, beside a plain sort of the margins."""
    rng = np.random.default_rng(0)
    lines = []
    for size in sized((100_000, 1_000_000), (2000,)):
        probabilities = rng.dirichlet(np.ones(10), size)
        points = rng.standard_normal((size, 32), np.float32)
        started = time.process_time()
        np.argsort(margins(probabilities), kind="stable")
        between = time.process_time()
        select_cases(probabilities, points, 1000)
        ours, plain = time.process_time() - between, between - started
        ratio = np.divide(ours, plain)
        lines.append(f"1,000 of {size:,} rows: {ours:.2f} s, or {ratio:.1f}× plain margins.")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path, help="with the folders tables/ and field/")
    parser.add_argument("--trials", type=int, default=3)
    arguments = parser.parse_args()
    rounds = pd.DataFrame(
        {"set": name, "seed": seed} | each
        for name in sized((*TABLES, TEXTS), TABLES[1:2])
        for seed in range(arguments.trials)
        for each in trial(read(arguments.data_dir, name), seed)
    )
    print(markdown(summary(rounds)))
    last = rounds[(rounds["labels"] == BUDGET) & (rounds["pool"] == "with copies")]
    print(markdown(last.groupby("method", sort=False, as_index=False)["copies"].mean()))
    print(growth())


if __name__ == "__main__":
    main()
