"""python -m benchmarks.small_samples FOLDER: is a cross-validated risk kept on few rows?

It fits the stack and its rule to small samples of large tables. The other rows give the truth.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity.methods.referral.bounds import Bounds, bounds_on_average, safe_bounds
from ambiguity.methods.referral.capacity import bounds_for_capacity, risk_at_capacity
from ambiguity.methods.referral.cases import Answers, Risk
from ambiguity.methods.referral.threshold import estimated_threshold
from ambiguity.methods.stack.fitting import fit_stack
from ambiguity.methods.stack.views import as_features
from benchmarks.sizes import each_of
from benchmarks.suite.markdown import markdown
from benchmarks.tables import read_table

TABLES = ("adult", "magic", "telco-churn", "phoneme", "splice")
RISK = 0.05
CAPACITY = 0.3
MOST_NEW = 12_000


def answers(mean: np.ndarray, labels: np.ndarray) -> Answers:
    doubt = 1 - mean.max(axis=1)
    classes = [str(label) for label in range(mean.shape[1])]
    return Answers(classes, mean, mean.argmax(axis=1), labels, np.where(doubt > 0.5, np.inf, doubt))


def rules(seen: Answers) -> Iterator[tuple[str, Bounds, Risk]]:
    """Each aim's name, its rule, and the error rates that this should keep."""
    for name, find in [("promise", safe_bounds), ("on average", bounds_on_average)]:
        for protects in (True, False):
            risk = Risk.of(RISK, protects_classes=protects)
            bounds = find(seen, risk)
            protected = {seen.classes[label]: RISK for label in bounds.protected}
            yield name + ("" if protects else ", overall only"), bounds, Risk(RISK, protected)
    promised = risk_at_capacity(seen, Risk.of(None, capacity=CAPACITY))
    yield "capacity", bounds_for_capacity(seen, CAPACITY), promised


def outcome(bounds: Bounds, risk: Risk, new: Answers) -> dict[str, float]:
    """The oracle knows the new labels, and bounds only the error among accepted cases."""
    accepted = bounds.accepts(new)
    missed = np.bincount(new.labels, accepted & new.wrong) / np.bincount(new.labels)
    error = new.wrong[accepted].mean() if accepted.any() else np.nan
    class_bounds = [risk.of_class(name) or 1 for name in new.classes]
    oracle = estimated_threshold(new.cases(new.scores < np.inf), RISK)
    return {
        "accepted": accepted.mean(),
        "oracle": np.mean(new.scores <= oracle),
        "risk": risk.overall,
        "error": error,
        "worst class": missed.max(),
        "exceeded": error > risk.overall or (missed > class_bounds).any(),
    }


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
        for rule, bounds, risk in rules(seen):
            yield {"rule": rule, "rows": rows, "table": name} | outcome(bounds, risk, unseen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with a file NAME.csv for each table")
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--rows", type=int, nargs="+", default=[400, 1000])
    arguments = parser.parse_args()
    found = pd.DataFrame(
        trial
        for rows in arguments.rows
        for name in each_of(TABLES)
        for trial in trials(arguments.folder, name, rows, arguments.draws)
    )
    for keys in (["rule", "rows", "table"], ["rule", "rows"]):
        print(markdown(found.groupby(keys).mean(numeric_only=True).reset_index()))


if __name__ == "__main__":
    main()
