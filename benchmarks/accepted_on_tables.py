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

FIGURES = ["accuracy", "accepted", "accepted_error"]


def config(folder: Path, names: list[str]) -> dict:
    datasets = [
        {"name": name, "kind": "table", "path": str(folder / f"{name}.csv"), "label": "label"}
        for name in names
    ]
    studies = [{"dataset": name, "model": "stack"} for name in names]
    return {"datasets": datasets, "uncertainty": studies}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with a file NAME.csv for each table")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--out", type=Path, help="an existing folder that keeps the results")
    arguments = parser.parse_args()
    with TemporaryDirectory() as temporary:
        out = arguments.out or Path(temporary)
        measure_run(config(arguments.folder.resolve(), arguments.tables), out)
        runs = Results(out).table("uncertainty")
    print(markdown(runs[["dataset", "referral_score", "calibration_size", *FIGURES]]))
    print(markdown(runs[FIGURES].mean().to_frame().T))


if __name__ == "__main__":
    main()
