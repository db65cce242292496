"""The batched perceptrons, the binned density estimates, and what the limit and the stack cost."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import gaussian_kde
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from ambiguity import Results, accuracy_limit, make_dsc
from ambiguity.limit.bayes import NaiveBayes
from ambiguity.limit.classifiers import EPOCHS, predictions
from ambiguity.methods.stack.perceptrons import PerceptronSettings
from ambiguity.methods.stack.views import standardised
from ambiguity.papers.experiments import split
from benchmarks.commands import measure_run
from benchmarks.measure import Row, measure
from benchmarks.sizes import sized

MODELS = sized(20, 1)
ROWS = sized(10_000, 100)


def rows(device: str) -> Iterator[Row]:
    """`million` takes minutes, and runs only when it is named."""
    yield from perceptron_rows(device)
    if device == "cpu":
        yield from density_rows()
        yield from estimate_rows()
        yield from stack(device)


def perceptron_rows(device: str) -> Iterator[Row]:
    cells = [make_dsc(5, 1.0, 1.0, size=ROWS, seed=seed) for seed in range(MODELS)]
    tasks, truths = zip(*(split(cell.features, cell.labels) for cell in cells), strict=True)

    def peer(settings: dict) -> list[np.ndarray]:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return [
                MLPClassifier(random_state=0, **settings).fit(t.train, t.labels).predict(t.test)
                for t in map(standardised, tasks)
            ]

    ours = measure(partial(predictions, "perceptron", tasks, device=device))
    same_work = {"max_iter": EPOCHS, "learning_rate_init": PerceptronSettings.learning_rate}
    for name, settings, target in [
        ("MLPClassifier, its defaults", {}, "5×"),
        ("MLPClassifier, our epochs and rate", same_work, ""),
    ]:
        theirs = measure(partial(peer, settings), repeats=1)
        mine, other = (np.mean(np.equal(side.result, truths)) for side in (ours, theirs))
        agreement = f"accuracy {mine:.4f}, theirs {other:.4f}"
        work = f"{MODELS} perceptrons, 8,000 × 5 each"
        yield Row(work, ours, name, theirs, target, agreement, mine > other - 0.003)


def density_rows() -> Iterator[Row]:
    random = np.random.default_rng(0)
    labels = np.arange(ROWS) % 2
    for name, draw in [("normal", random.standard_normal), ("Cauchy", random.standard_cauchy)]:
        task, _ = split(draw((ROWS, 5)) + 0.5 * labels[:, None], labels)
        ours = measure(partial(binned, task))
        theirs = measure(partial(summed, task), repeats=1)
        same = np.mean(ours.result == theirs.result)
        work = f"Naive Bayes, 8,000 × 5, {name}"
        agreement = f"{same:.2%} of predictions"
        yield Row(work, ours, "scipy gaussian_kde", theirs, "20×", agreement, same >= 0.999)


def binned(task) -> np.ndarray:
    return NaiveBayes().fit(task.train, task.labels).predict(task.test)


def summed(task) -> np.ndarray:
    logs = np.zeros((2, len(task.test)))
    for label, total in enumerate(logs):
        for train, test in zip(task.train[task.labels == label].T, task.test.T, strict=True):
            density = gaussian_kde(train)
            values = density.pdf(test)  # several times faster than logpdf, but it underflows
            far = values < 1e-300
            total[~far] += np.log(values[~far])
            total[far] += density.logpdf(test[far])
    return logs.argmax(axis=0)


def estimate_rows() -> Iterator[Row]:
    for size, target in sized(
        [(2500, ""), (10_000, "30 s"), (40_000, "about 4× the row above")], [(100, "")]
    ):
        data = make_dsc(20, 0.3, 0.15, size=size)
        ours = measure(partial(accuracy_limit, data.features, data.labels), repeats=1)
        found = ours.result
        yield Row(
            f"accuracy_limit, {size:,} × 20",
            ours,
            target=target,
            agreement=f"{found.estimate:.3f}, exact {data.limit:.3f}",
            agrees=found.low <= data.limit <= found.high,
        )


def stack(device: str) -> Iterator[Row]:
    yield stack_row(ROWS, device, target="under 60 s")


def million(device: str) -> Iterator[Row]:
    yield stack_row(1_000_000, device, target="under 4 GB")


def stack_row(size: int, device: str, *, target: str) -> Row:
    """A whole run of `model: stack`, from the file to the report."""
    data = make_dsc(20, 0.3, 0.15, size=size)
    table = pd.DataFrame(data.features).add_prefix("x").assign(label=data.labels)
    config = {
        "device": device,
        "datasets": [{"name": "dsc", "kind": "table", "path": "dsc.parquet", "label": "label"}],
        "uncertainty": [{"dataset": "dsc", "model": "stack"}],
    }
    with TemporaryDirectory() as folder:
        table.to_parquet(Path(folder, "dsc.parquet"))
        ours = measure_run(config, Path(folder))
        accuracy = Results(folder).table("uncertainty")["accuracy"].item()
    agreement = f"accuracy {accuracy:.3f}, limit {data.limit:.3f}"
    return Row(f"A run of the stack, {size:,} × 20", ours, target=target, agreement=agreement)
