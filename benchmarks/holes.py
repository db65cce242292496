"""python -m benchmarks.holes [FOLDER]: does any usual classifier beat the stack, or the limit?

scikit-learn's classifiers run at their defaults, with and without whitening, on the stack's own
folds. The problems are simulated families and, with FOLDER, samples of real tables. It also shows
what the stack would lose without each kind of learner.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import discriminant_analysis, ensemble, linear_model, naive_bayes, neighbors, svm
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ambiguity.limit.estimate import limit_of, stacks_by_fraction
from ambiguity.methods.stack.folds import Folded, make_folds
from ambiguity.methods.stack.learners import fit_committees, out_of_fold_log_ratios
from ambiguity.methods.stack.pooling import stacked
from benchmarks.sizes import each_of, sized
from benchmarks.suite.markdown import markdown
from benchmarks.tables import TABLES, read_table

ROWS = 1200
PEERS = {
    "logistic": linear_model.LogisticRegression(),
    "LDA": discriminant_analysis.LinearDiscriminantAnalysis(),
    "QDA": discriminant_analysis.QuadraticDiscriminantAnalysis(),
    "naive Bayes": naive_bayes.GaussianNB(),
    "neighbours": neighbors.KNeighborsClassifier(),
    "SVC": svm.SVC(),
    "forest": ensemble.RandomForestClassifier(random_state=0),
    "boosting": ensemble.HistGradientBoostingClassifier(random_state=0),
    "perceptron": MLPClassifier(random_state=0),
}
Problem = tuple[np.ndarray, np.ndarray]


def with_sizes(rng: np.random.Generator, remainder: np.ndarray) -> np.ndarray:
    """Measurements that mostly follow three skewed sizes."""
    rows, width = remainder.shape
    return rng.lognormal(0, 0.5, (rows, 3)) @ rng.normal(0, 10, (3, width)) + remainder


def spreads(rng: np.random.Generator, rows: int = ROWS) -> Problem:
    labels = rng.integers(3, size=rows)
    mixes = np.eye(14) + 0.13 * rng.normal(size=(3, 14, 14))
    return with_sizes(
        rng, np.einsum("nij,nj->ni", mixes[labels], rng.normal(size=(rows, 14)))
    ), labels


def spectra(rng: np.random.Generator, rows: int = ROWS) -> Problem:
    """A faint narrow peak on smooth curves."""
    labels = rng.integers(2, size=rows)
    places = np.linspace(0, 1, 150)
    curves = rng.normal(size=(rows, 8)) @ np.cos(np.outer(np.arange(8), np.pi * places))
    peak = np.exp(-(((places - 0.4) / 0.02) ** 2))
    return curves + 0.01 * (np.outer(labels, peak) + rng.normal(size=(rows, 150))), labels


def thin_shell(rng: np.random.Generator, rows: int = ROWS) -> Problem:
    remainder = rng.normal(size=(rows, 10))
    labels = np.linalg.norm(remainder[:, :4], axis=1) > 1.83
    return with_sizes(rng, remainder @ np.linalg.qr(rng.normal(size=(10, 10))).Q), labels


def thin_board(rng: np.random.Generator, rows: int = ROWS) -> Problem:
    remainder = rng.normal(size=(rows, 8))
    labels = remainder[:, 0] * remainder[:, 1] > 0
    return with_sizes(rng, remainder @ np.linalg.qr(rng.normal(size=(8, 8))).Q), labels


def wide_spreads(rng: np.random.Generator, rows: int = ROWS) -> Problem:
    labels = rng.integers(2, size=rows)
    remainder = rng.normal(size=(rows, 50)) * (1 + 0.18 * labels[:, None])
    return with_sizes(rng, remainder), labels


def many_weak(rng: np.random.Generator, rows: int = ROWS) -> Problem:
    labels = rng.integers(2, size=rows)
    return rng.normal(size=(rows, 400)) + 0.12 * labels[:, None], labels


def counts(rng: np.random.Generator, rows: int = ROWS) -> Problem:
    labels = rng.integers(4, size=rows)
    rates = rng.gamma(0.5, 1, 200) * rng.lognormal(0, 0.15, (4, 200))
    return rng.poisson(rates[labels] * rng.lognormal(0, 0.5, (rows, 1))).astype(float), labels


def clusters(rng: np.random.Generator, rows: int = ROWS) -> Problem:
    cluster = rng.integers(120, size=rows)
    return 1.2 * rng.normal(size=(120, 12))[cluster] + 0.7 * rng.normal(
        size=(rows, 12)
    ), cluster % 3


def many_classes(rng: np.random.Generator, rows: int = ROWS) -> Problem:
    labels = np.arange(rows) % 30
    return with_sizes(
        rng, 0.5 * rng.normal(size=(30, 40))[labels] + rng.normal(size=(rows, 40))
    ), labels


FAMILIES = [
    spreads,
    spectra,
    thin_shell,
    thin_board,
    wide_spreads,
    many_weak,
    counts,
    clusters,
    many_classes,
]


def problems(folder: Path | None, seed: int) -> Iterator[tuple[str, Folded]]:
    for family in each_of(FAMILIES):
        yield family.__name__, make_folds(*family(np.random.default_rng(seed), sized(ROWS, 100)))
    for name in each_of(TABLES) if folder else ():
        features, labels = read_table(folder, name)
        rows = np.random.default_rng(seed).permutation(len(labels))[:ROWS]
        rows = rows[labels.iloc[rows].map(labels.iloc[rows].value_counts()) >= 5]
        yield name, make_folds(features.iloc[rows], labels.iloc[rows])


def peers(data: Folded) -> Iterator[tuple[str, np.ndarray]]:
    """Which rows each gets right. One that refuses the data is left out."""
    tasks = [data.task(fold) for fold in data.folds]
    for name, peer in each_of(PEERS.items(), 3):
        for words, steps in [("", []), (", whitened", [PCA(0.999999, whiten=True)])]:
            predicted = np.empty_like(data.labels)
            try:
                for fold, task in enumerate(tasks):
                    model = clone(make_pipeline(StandardScaler(), *steps, peer))
                    predicted[data.fold == fold] = model.fit(task.train, task.labels).predict(
                        task.test
                    )
            except np.linalg.LinAlgError:
                continue
            yield name + words, predicted == data.labels


def compared(data: Folded) -> tuple[dict, dict]:
    """The best peer beside the limit, and the points lost without each kind of learner."""
    committees = fit_committees(data)
    log_ratios = out_of_fold_log_ratios(data, committees, np.arange(len(data.labels)))
    stacks = stacks_by_fraction(data, (0.25, 0.5)) | {1.0: stacked(log_ratios, data)}
    limit = limit_of("accuracy", data, stacks)
    name, is_right = max(peers(data), key=lambda peer: peer[1].mean())
    lead = is_right.astype(float) - (stacks[1.0].argmax(axis=1) == data.labels)
    row = {
        "reached": limit.reached,
        "high": limit.high,
        "best peer": name,
        "its accuracy": is_right.mean(),
    }
    row["hole"] = (
        lead.mean() - 2 * lead.std() / len(lead) ** 0.5 > 0.02 or is_right.mean() > limit.high
    )

    kinds = np.array([kind_of(each) for view in committees[0].views for each in view.learners])
    losses = {}
    for kind in np.unique(kinds) if len(set(kinds)) > 2 else ():
        without = stacked(log_ratios[kinds != kind], data)
        losses[kind] = 100 * (limit.reached - np.mean(without.argmax(axis=1) == data.labels))
    return row, losses


def kind_of(learner: object) -> str:
    name = type(learner).__name__
    return "Linear" if name == "Network" and len(learner.weights) == 1 else name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="with a file NAME.csv for each table")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # of the peers, that they have not converged
    rows = []
    losses = []
    for name, data in problems(arguments.folder, arguments.seed):
        row, lost = compared(data)
        rows.append({"problem": name} | row)
        losses.append(lost)
        print(*rows[-1].values(), flush=True)
    print(markdown(pd.DataFrame(rows)))
    print(markdown(pd.DataFrame(losses).agg(["mean", "max"]).reset_index(names="points lost")))


if __name__ == "__main__":
    main()
