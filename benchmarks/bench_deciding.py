"""Deciding one row beside LightGBM, and the processor time of explaining beside deciding."""

import os
import resource
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from ambiguity import Results, SelectiveClassifier
from benchmarks.bench_workflow import command, simulated
from benchmarks.commands import measure_run
from benchmarks.measure import Measured, Row
from benchmarks.sizes import sized

SERVED_ROWS = sized(200, 2)
TRAINING_ROWS = sized(846, 100)
VOCABULARY = 20_000
SENTENCE_WORDS = 20


def rows(device: str) -> Iterator[Row]:
    for part in (one_row, texts):
        yield from part(device)


def one_row(device: str) -> Iterator[Row]:
    numbers = simulated(TRAINING_ROWS + SERVED_ROWS, 20)
    cut = {name: pd.qcut(numbers[name], 3, list("abc")) for name in numbers.columns[:10]}
    for name, table in [("20 numbers", numbers), ("10 of 20 categories", numbers.assign(**cut))]:
        train, new = table[:TRAINING_ROWS], table[TRAINING_ROWS:].drop(columns="label")
        inputs, labels = train.drop(columns="label"), train["label"]
        with TemporaryDirectory() as folder:
            ways = {
                "`Results.predict`": Results(fitted(train, Path(folder))).predict,
                "`decide`": SelectiveClassifier().fit(inputs, labels).decide,
            }
            if table is numbers:
                own = SelectiveClassifier(LogisticRegression()).fit(inputs, labels)
                ways["`decide` around logistic regression"] = own.decide
            for way, decide in ways.items():
                yield beside_lightgbm(f"{way}, one row, {name}", decide, inputs, labels, new)


def sick(device: str) -> Iterator[Row]:
    table = pd.read_csv(Path(os.environ["AMBIGUITY_TEST_DATA"], "tables", "sick.csv"))
    with TemporaryDirectory() as folder:
        results = fitted(table, Path(folder))
        yield explained("3,000 rows of `sick`", results, table.head(3000), "5 times")


def texts(device: str) -> Iterator[Row]:
    """Without a sentence encoder, which reads each text once whether it is explained or not."""
    with TemporaryDirectory() as folder:
        results = fitted(written(sized(400, 60), words=100), Path(folder))
        yield explained(
            "five texts of 20,000 words", results, written(5, words=sized(20_000, 100)), "10 s"
        )


def written(count: int, words: int) -> pd.DataFrame:
    """Return sentences of made-up words with Zipf's frequencies, which differ between classes."""
    random = np.random.default_rng(0)
    letters = list("abcdefghijklmnopqrstuvwxyz")
    known = ["".join(random.choice(letters, size)) for size in random.integers(2, 12, VOCABULARY)]
    shares = 1 / np.arange(1, VOCABULARY + 1)
    labels = np.arange(count) % 2
    shape = count, words // SENTENCE_WORDS, SENTENCE_WORDS
    ranks = random.choice(VOCABULARY, shape, p=shares / shares.sum())
    chosen = np.array(known)[(ranks + labels[:, None, None]) % VOCABULARY]
    return pd.DataFrame(
        {"text": [". ".join(map(" ".join, own)) for own in chosen], "label": labels}
    )


def fitted(table: pd.DataFrame, folder: Path) -> Path:
    """Return the results of a run of the stack, without its report."""
    table.to_csv(folder / "table.csv", index=False)
    dataset = {"name": "table", "kind": "table", "path": "table.csv", "label": "label"}
    config = {"datasets": [dataset], "uncertainty": [{"dataset": "table", "model": "stack"}]}
    measure_run(config, folder, "tables/uncertainty.arrow")
    return folder


def beside_lightgbm(
    work: str, decide: Callable, inputs: pd.DataFrame, labels: pd.Series, new: pd.DataFrame
) -> Row:
    """The medians over new rows, each of which all get in turn as a frame.

    At its defaults, LightGBM counts the machine's cores in every call. `n_jobs=1` spares that.
    """
    from lightgbm import LGBMClassifier

    peers = [LGBMClassifier(verbose=-1, n_jobs=jobs).fit(inputs, labels) for jobs in (None, 1)]
    times = []
    with warnings.catch_warnings(action="ignore"):
        for index in range(len(new)):
            row = new.iloc[[index]]
            marks = [time.perf_counter()]
            for answer in (decide, *(peer.predict_proba for peer in peers)):
                answer(row)
                marks.append(time.perf_counter())
            times.append(np.diff(marks))
    ours, theirs, tuned = (Measured(None, each, 0) for each in np.median(times, axis=0))
    words = (
        f"takes {ours.seconds / theirs.seconds:.1f} times as long, and "
        f"{ours.seconds / tuned.seconds:.1f} times as long as with `n_jobs=1`"
    )
    return Row(work, ours, "LightGBM", theirs, "1×", words)


def explained(name: str, results: Path, new: pd.DataFrame, target: str) -> Row:
    def predicted(out: str, *flags: str) -> Measured:
        before = _seconds_of_children()
        ran = command("predict", results, file, "--out", results / out, "--no-log", *flags)
        return Measured(None, _seconds_of_children() - before, ran.megabytes)

    file = results / "new.csv"
    new.drop(columns="label").to_csv(file, index=False)
    plain, ours = predicted("plain.csv"), predicted("explained.csv", "--explain")
    words = f"takes {ours.seconds / plain.seconds:.1f} times as long"
    return Row(f"`predict --explain`, {name}", ours, "`predict`", plain, target, words)


def _seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
