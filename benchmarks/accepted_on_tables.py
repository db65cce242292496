"""python -m benchmarks.accepted_on_tables FOLDER: what `model: stack` alone accepts.

It runs the workflow on each whole table, and prints what the results say of their referral rule.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from ambiguity import Results
from ambiguity.methods.referral.cases import USUAL_RISK
from ambiguity.methods.scoring.evaluation import ranking
from benchmarks.commands import measure_run
from benchmarks.suite.markdown import markdown
from benchmarks.tables import TABLES

FIGURES = ["accuracy", "accepted", "accepted_error", "worst class", "on average", "hindsight"]


def config(folder: Path, names: list[str], *, protects: bool) -> dict:
    datasets = [
        {"name": name, "kind": "table", "path": str(folder / f"{name}.csv"), "label": "label"}
        for name in names
    ]
    studies = [{"dataset": name, "model": "stack", "protect_classes": protects} for name in names]
    return {"datasets": datasets, "uncertainty": studies}


def in_hindsight(rows: pd.DataFrame) -> float:
    """The largest share that a threshold on doubt accepts at the risk, if it knows the labels."""
    shares, errors = ranking(rows["doubt"].to_numpy(), rows["correct"].to_numpy()).risk_coverage()
    return shares[errors <= USUAL_RISK].max(initial=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with a file NAME.csv for each table")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--out", type=Path, help="an existing folder that keeps the results")
    arguments = parser.parse_args()
    with TemporaryDirectory() as temporary:
        out = arguments.out or Path(temporary)
        for protects in (True, False):  # the second only scores again
            measure_run(
                config(arguments.folder.resolve(), arguments.tables, protects=protects), out
            )
            runs = Results(out).table("uncertainty").set_index("dataset")
            classes = Results(out).table("classes").groupby("dataset")
            runs["worst class"] = classes["missed"].max()
            runs["unprotected"] = classes["protected"].size() - classes["protected"].sum()
            points = Results(out).table("operating_points")
            points = points[points["on_average"] & (points["risk"] == USUAL_RISK)]
            predictions = Results(out).table("predictions").groupby("dataset")
            runs["hindsight"] = predictions[["doubt", "correct"]].apply(in_hindsight)
            runs["on average"] = points.set_index("dataset")["accepted"]
            print("By default" if protects else "With the overall risk only")
            print(markdown(runs[["basis", "unprotected", *FIGURES]].reset_index()))
            print(markdown(runs[FIGURES].mean().to_frame().T), flush=True)


if __name__ == "__main__":
    main()
