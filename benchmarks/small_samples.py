"""python -m benchmarks.small_samples FOLDER: does a cross-validated promise hold on few rows?

It fits the stack and its rule to small samples of large tables. The other rows give the truth.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity.methods.referral.bounds import Bounds, safe_bounds
from ambiguity.methods.referral.cases import Answers, Risk
from ambiguity.methods.stack.fitting import fit_stack
from ambiguity.methods.stack.views import as_features
from benchmarks.suite.markdown import markdown
from benchmarks.tables import read_table

TABLES = ("adult", "magic", "telco-churn", "phoneme", "splice")
RISK = 0.05
MOST_NEW = 12_000


def answers(mean: np.ndarray, labels: np.ndarray) -> Answers:
    doubt = 1 - mean.max(axis=1)
    classes = [str(label) for label in range(mean.shape[1])]
    return Answers(classes, mean, mean.argmax(axis=1), labels, np.where(doubt > 0.5, np.inf, doubt))


def outcome(bounds: Bounds, new: Answers) -> dict[str, float]:
    accepted = bounds.accepts(new)
    missed = np.bincount(new.labels, accepted & new.wrong) / np.bincount(new.labels)
    error = new.wrong[accepted].mean() if accepted.any() else 0
    is_broken = error > RISK or (missed[bounds.protected] > RISK).any()
    return {"accepted": accepted.mean(), "worst class": missed.max(), "broken": is_broken}


def trials(folder: Path, name: str, rows: int, draws: int) -> Iterator[dict]:
    table, names = read_table(folder, name)
    features, categorical = as_features(table)
    labels = pd.factorize(names)[0]
    for seed in range(draws):
        order = np.random.default_rng([rows, seed]).permutation(len(labels))
        old, new = order[:rows], order[rows : rows + MOST_NEW]
        stack, out_of_fold = fit_stack(
            features[old], labels[old], classes=labels.max() + 1, categorical=categorical, seed=seed
        )
        seen = answers(out_of_fold.probabilities(), labels[old])
        unseen = answers(stack.probabilities(features[new]), labels[new])
        for rule, protects in [("default", True), ("overall only", False)]:
            bounds = safe_bounds(seen, Risk.of(RISK, protects_classes=protects))
            yield {"rule": rule, "rows": rows, "table": name} | outcome(bounds, unseen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with a file NAME.csv for each table")
    parser.add_argument("--draws", type=int, default=20)
    arguments = parser.parse_args()
    found = pd.DataFrame(
        trial
        for rows in (300, 1000)
        for name in TABLES
        for trial in trials(arguments.folder, name, rows, arguments.draws)
    )
    for keys in (["rule", "rows", "table"], ["rule", "rows"]):
        print(markdown(found.groupby(keys).mean(numeric_only=True).reset_index()))


if __name__ == "__main__":
    main()
