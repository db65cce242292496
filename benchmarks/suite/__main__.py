"""python -m benchmarks.suite [CASE ...]: the estimator on problems whose limit is known.

Prints Markdown tables, and its progress on standard error.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache

import numpy as np
import pandas as pd

from ambiguity.limit.estimate import cross_fit, limit_of
from ambiguity.limit.folds import make_folds
from benchmarks.suite.bounds import nearest_neighbour_limit, spanning_tree_limit
from benchmarks.suite.problems import PROBLEMS, draw_labels, patients, true_limits

CASES = ("10000", "2000", "500", "grouped")
GROUPED_DISTANCES = (0.0, 0.6, 1.2, 1.8, 2.4)
GROUPED_REPEATS = 4


@cache
def truth(name: str) -> dict[str, float]:
    return true_limits(PROBLEMS[name])


def samples(case: str, seed: int) -> Iterator[tuple]:
    """Name, features, labels, groups and true limits."""
    if case == "grouped":
        for number, distance in enumerate(GROUPED_DISTANCES * GROUPED_REPEATS):
            yield f"Distance {distance}", *patients(np.random.default_rng([seed, number]), distance)
        return
    for number, (name, problem) in enumerate(PROBLEMS.items()):
        random = np.random.default_rng([seed, number, int(case)])
        points, posteriors = problem(random, int(case))
        yield name, points, draw_labels(random, posteriors), None, truth(name)


def measured(case: str, seed: int) -> Iterator[dict]:
    for name, points, labels, groups, limits in samples(case, seed):
        data = make_folds(points, labels, groups=groups, seed=seed)
        fitted = cross_fit(data)
        facts = {"case": case, "problem": name, "D": points.shape[1], "K": len(data.classes)}
        bounds = {
            "1-NN": nearest_neighbour_limit(points, labels),
            "MST": spanning_tree_limit(points, labels),
        }
        for metric, limit in limits.items():
            row = (
                facts | {"metric": metric, "limit": limit} | asdict(limit_of(metric, data, fitted))
            )
            yield row | bounds if metric == "accuracy" else row
        print(case, name, file=sys.stderr, flush=True)


def summary(table: pd.DataFrame) -> pd.DataFrame:
    errors = table[["estimate", "1-NN", "MST"]].sub(table.limit, axis=0)
    columns = {
        "mean error": errors.estimate,
        "mean absolute error": errors.estimate.abs(),
        "of 1-NN": errors["1-NN"].abs(),
        "of MST": errors["MST"].abs(),
        "mean width": table.high - table.low,
        "covered": table.limit.between(table.low, table.high),
    }
    return (
        pd.DataFrame(columns).groupby([table.case, table.metric], sort=False).mean().reset_index()
    )


def markdown(table: pd.DataFrame) -> str:
    def cell(value: object) -> str:
        return "" if pd.isna(value) else f"{value:.3f}" if isinstance(value, float) else str(value)

    lines = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "".join(f"| {' | '.join(map(cell, line))} |\n" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help="numbers of rows, or 'grouped'")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--csv", help="a file for every problem's figures")
    arguments = parser.parse_args()
    table = pd.DataFrame(row for case in arguments.cases for row in measured(case, arguments.seed))
    if arguments.csv:
        table.to_csv(arguments.csv, index=False)
    first = table[(table.case == arguments.cases[0]) & (table.metric == "accuracy")]
    print(markdown(summary(table)), markdown(first.drop(columns=["case", "metric"])), sep="\n")


if __name__ == "__main__":
    main()
