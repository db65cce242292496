"""python -m benchmarks.suite [CASE ...]: the estimator on problems whose limit is known.

Prints Markdown tables, and its progress on standard error. It runs a process on each core.
"""

import argparse
from itertools import chain

import numpy as np
import pandas as pd
from sklearn.utils.parallel import Parallel, delayed

from ambiguity.limit.estimate import (
    WORTHWHILE_GAIN,
    last_gain,
    limit_of,
    more_data,
    stacks_by_fraction,
)
from ambiguity.limit.metrics import score
from ambiguity.methods.stack.folds import make_folds
from benchmarks.sizes import each_of
from benchmarks.suite.bounds import nearest_neighbour_limit, spanning_tree_limit
from benchmarks.suite.held_out import HELD_OUT
from benchmarks.suite.markdown import markdown
from benchmarks.suite.problems import PROBLEMS, draw_labels, patients, shifted, true_limits

CASES = ("10000", "held-out", "2000", "500", "grouped", "faint")
ROWS = {"held-out": 10_000, "faint": 600}
FAINT = {f"Faint shift {number}": shifted(2 + number % 2, 0.8) for number in range(16)}
GROUPED = [f"Distance {distance}" for distance in (0.0, 0.6, 1.2, 1.8, 2.4)] * 4


def names(case: str) -> list[str]:
    return list({"grouped": GROUPED, "held-out": HELD_OUT, "faint": FAINT}.get(case, PROBLEMS))


def sample(case: str, number: int, seed: int) -> tuple:
    """Features, labels, groups, true limits and, but for the grouped case, true posteriors."""
    name = names(case)[number]
    if case == "grouped":
        return *patients(np.random.default_rng([seed, number]), float(name.split()[1])), None
    problem = (PROBLEMS | HELD_OUT | FAINT)[name]
    rows = ROWS.get(case) or int(case)
    random = np.random.default_rng([seed, number, rows])
    points, posteriors = problem(random, rows)
    return points, draw_labels(random, posteriors), None, true_limits(problem), posteriors


def measured(case: str, number: int, seed: int) -> list[dict]:
    points, labels, groups, limits, posteriors = sample(case, number, seed)
    data = make_folds(points, labels, groups=groups, seed=seed)
    fitted = stacks_by_fraction(data)
    facts = {"case": case, "problem": names(case)[number]}
    facts |= {"D": points.shape[1], "K": len(data.classes)}
    rows = [
        facts | {"metric": metric, "limit": limit} | vars(limit_of(metric, data, fitted))
        for metric, limit in limits.items()
    ]
    rows[0]["1-NN"] = nearest_neighbour_limit(points, labels)  # the bounds are on accuracy alone
    rows[0]["MST"] = spanning_tree_limit(points, labels)
    if posteriors is not None:
        half, whole = (score("accuracy", fitted[share], posteriors)[0] for share in (0.5, 1.0))
        gain = last_gain("accuracy", data, fitted)
        interval = {"low": rows[0]["low"], "high": rows[0]["high"], "chance": data.priors.max()}
        verdict = more_data(gain, data, fitted, **interval)
        rows[0] |= {"true gain": whole - half, "gain": gain, "verdict": verdict}
    return rows


def summary(table: pd.DataFrame) -> pd.DataFrame:
    errors = table[["estimate", "1-NN", "MST"]].sub(table.limit, axis=0)
    columns = {
        "mean error": errors.estimate,
        "mean absolute error": errors.estimate.abs(),
        "of 1-NN": errors["1-NN"].abs(),
        "of MST": errors["MST"].abs(),
        "mean width": table.high - table.low,
        "covered": table.limit.round(9).between(table.low.round(9), table.high.round(9)),
    }
    groups = pd.DataFrame(columns).groupby([table.case, table.metric], sort=False)
    return groups.mean().assign(problems=groups.size()).reset_index()


def verdicts(table: pd.DataFrame) -> pd.DataFrame:
    """How often more data is called likely or unlikely to help, by what the last doubling did."""
    table = table.dropna(subset="verdict")
    edges = [-np.inf, WORTHWHILE_GAIN / 2, 2 * WORTHWHILE_GAIN, np.inf]
    truth = pd.cut(table["true gain"], edges, labels=["small", "in between", "real"])
    figures = table[["true gain", "gain"]].assign(
        likely=table.verdict == "likely", unlikely=table.verdict == "unlikely"
    )
    groups = figures.groupby([table.case, truth.rename("truth")], observed=True)
    return groups.mean().assign(problems=groups.size()).reset_index()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", default=CASES, help="rows, 'held-out', 'grouped', 'faint'"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1, help="processes")
    parser.add_argument("--csv", help="a file for every problem's figures")
    arguments = parser.parse_args()
    results = Parallel(arguments.jobs, verbose=5)(
        delayed(measured)(case, number, arguments.seed)
        for case in arguments.cases
        for number in each_of(range(len(names(case))))
    )
    table = pd.DataFrame(chain.from_iterable(results)).drop(columns="curve")
    if arguments.csv:
        table.to_csv(arguments.csv, index=False)
    each = table[table.case.isin(CASES[:2]) & (table.metric == "accuracy")]
    print(markdown(summary(table)))
    if "verdict" in table:
        print(markdown(verdicts(table)))
    print(markdown(each[["problem", "D", "K", "limit", "estimate", "low", "high", "1-NN", "MST"]]))


if __name__ == "__main__":
    main()
