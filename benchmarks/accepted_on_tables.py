"""python -m benchmarks.accepted_on_tables FOLDER: what `model: stack` alone accepts.

It runs the workflow on each whole table, and prints what the results say of their referral rule.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from ambiguity import Results
from benchmarks.commands import measure_run
from benchmarks.suite.markdown import markdown
from benchmarks.tables import TABLES

FIGURES = ["accuracy", "accepted", "accepted_error", "worst class", "on average"]


def config(folder: Path, names: list[str], *, protects: bool) -> dict:
    datasets = [
        {"name": name, "kind": "table", "path": str(folder / f"{name}.csv"), "label": "label"}
        for name in names
    ]
    studies = [{"dataset": name, "model": "stack", "protect_classes": protects} for name in names]
    return {"datasets": datasets, "uncertainty": studies}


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
            points = Results(out).table("operating_points").query("on_average and risk == 0.05")
            runs["on average"] = points.set_index("dataset")["accepted"]
            print("By default" if protects else "With the overall risk only")
            print(markdown(runs[["basis", "unprotected", *FIGURES]].reset_index()))
            print(markdown(runs[FIGURES].mean().to_frame().T), flush=True)


if __name__ == "__main__":
    main()
