"""python -m benchmarks.stack_on_tables FOLDER: the stack beside other classifiers on real tables.

A fifth of a table stands for new cases. Of the rest, 70% train a model and 30% set its threshold,
as in the workflow. Smaller tables repeat that with further fifths. Times are CPU seconds.
"""

import argparse
import math
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from ambiguity import referral_threshold
from ambiguity.methods.scoring.evaluation import ranking
from ambiguity.methods.stack.fitting import fit_stack
from ambiguity.methods.stack.views import as_features
from benchmarks.suite.markdown import markdown
from benchmarks.tables import TABLES, read_table

FIFTHS = 5
ENOUGH_NEW_CASES = 3800
CALIBRATION_SHARE = 0.3
RISK = 0.05


@dataclass(frozen=True)
class Split:
    train: np.ndarray
    calibration: np.ndarray
    new: np.ndarray


# From a table, its labels and the training rows, to a function from rows to their probabilities.
Predict = Callable[[np.ndarray], np.ndarray]
Method = Callable[[pd.DataFrame, np.ndarray, np.ndarray], Predict]


def stack(table: pd.DataFrame, labels: np.ndarray, train: np.ndarray) -> Predict:
    features, categorical = as_features(table)
    classes = labels.max() + 1
    model, _ = fit_stack(features[train], labels[train], classes=classes, categorical=categorical)
    return lambda rows: model.probabilities(features[rows])


def peer(make: Callable) -> Method:
    def method(table: pd.DataFrame, labels: np.ndarray, train: np.ndarray) -> Predict:
        with warnings.catch_warnings(action="ignore"):
            model = make().fit(table.iloc[train], labels[train])
        return lambda rows: model.predict_proba(table.iloc[rows])

    return method


def boosted_trees() -> HistGradientBoostingClassifier:
    return HistGradientBoostingClassifier(random_state=0)


def xgboost() -> object:
    from xgboost import XGBClassifier

    return XGBClassifier(enable_categorical=True)


def plain_stack() -> object:
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    flags = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer(
        (flags, make_column_selector(dtype_include="category")), remainder=numbers
    )
    learners = [
        ("linear", LogisticRegression()),
        ("forest", RandomForestClassifier(random_state=0)),
        ("boosted", boosted_trees()),
    ]
    return make_pipeline(encoder, StackingClassifier(learners))


ON_ALL_ROWS = "HGB, all rows"  # it also trains on the calibration rows, and so has no threshold
METHODS: dict[str, Method] = {
    "stack": stack,
    "HGB": peer(boosted_trees),
    "XGBoost": peer(xgboost),
    "plain stack": peer(plain_stack),
    ON_ALL_ROWS: peer(boosted_trees),
}


def splits(labels: np.ndarray, most: int = FIFTHS) -> Iterator[Split]:
    count = math.ceil(ENOUGH_NEW_CASES / (len(labels) / FIFTHS))
    fifths = StratifiedKFold(FIFTHS, shuffle=True, random_state=0).split(labels, labels)
    for known, new in list(fifths)[: min(count, most)]:
        train, calibration = train_test_split(
            known, test_size=CALIBRATION_SHARE, stratify=labels[known], random_state=0
        )
        yield Split(train, calibration, new)


def measured(method: str, table: pd.DataFrame, labels: np.ndarray, split: Split) -> dict:
    train = split.train
    if method == ON_ALL_ROWS:
        train = np.concatenate([split.train, split.calibration])
    start = time.process_time()
    predict = METHODS[method](table, labels, train)
    seconds = time.process_time() - start

    def judged(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities = predict(rows)
        return 1 - probabilities.max(axis=1), probabilities.argmax(axis=1) == labels[rows]

    doubt, correct = judged(split.new)
    figures = {
        "accuracy": correct.mean(),
        "AURC": ranking(doubt, correct).aurc(),
        "seconds": seconds,
    }
    if method != ON_ALL_ROWS:
        accepted = doubt <= referral_threshold(*judged(split.calibration), risk=RISK)
        figures["accepted"] = accepted.mean()
        figures["accepted wrongly"] = np.mean(accepted & ~correct)
    return figures


def results(folder: Path, name: str, method: str, most_splits: int) -> pd.DataFrame:
    table, names = read_table(folder, name)
    labels, _ = pd.factorize(names, sort=True)
    figures = pd.DataFrame(
        measured(method, table, labels, split) for split in splits(labels, most_splits)
    )
    return figures.assign(table=name, rows=len(labels), method=method)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with a file NAME.csv for each table")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=list(METHODS))
    parser.add_argument("--splits", type=int, default=FIFTHS, help="of a table, at the most")
    parser.add_argument("--cache", type=Path, help="a folder whose results are not measured again")
    arguments = parser.parse_args()
    parts = []
    for method in arguments.methods:
        for name in arguments.tables:
            cached = arguments.cache and arguments.cache / f"{method}-{name}.csv"
            if cached and cached.exists():
                parts.append(pd.read_csv(cached))
                continue
            parts.append(results(arguments.folder, name, method, arguments.splits))
            if cached:
                parts[-1].to_csv(cached, index=False)
    means = pd.concat(parts).groupby(["table", "rows", "method"], sort=False).mean()
    print(markdown(means.groupby("method", sort=False).mean().reset_index()))
    for figure in means:
        print(figure, markdown(means[figure].unstack(sort=False).reset_index()), sep="\n\n")


if __name__ == "__main__":
    main()
