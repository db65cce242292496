"""python -m benchmarks.six_weeks DATA_DIR: does the loop stay true, and decide more each week?

A run learns from a few rows of a shuffled table. Each week it decides as many more as people can
check, gets the answers for those that it referred or marked, and is adapted from its log. Its
reported figures are then held against all the rows that no week has.
"""

import argparse
import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd

from ambiguity import Results
from ambiguity.commands.adapt import write_config
from ambiguity.decisions.stored import open_run
from ambiguity.workflow import paths
from ambiguity.workflow.reading import read_config
from benchmarks.jobs import run_jobs
from benchmarks.sizes import sized
from benchmarks.suite.markdown import markdown

WEEKS = sized(6, 1)


class Traffic(NamedTuple):
    file: str
    label: str
    first: int  # rows to learn from
    weekly: int
    risk: float
    classes: int | None = None  # only the commonest so many are taken


TRAFFIC = {
    "phoneme": Traffic("tables/phoneme.csv", "label", sized(800, 200), sized(400, 100), 0.1),
    "letter": Traffic("tables/letter.csv", "label", 800, 500, 0.05, classes=10),
    "banking77": Traffic("field/banking77.csv", "category", 600, 300, 0.05, classes=20),
}


def adapted(results: Results, out: Path) -> Results:
    """`Results.adapt` from the log, with its jobs run in this process."""
    with redirect_stdout(StringIO()):
        config = write_config(open_run(results.folder, None), None, out)
    return Results(run_jobs(read_config(config), out).folder, log=out / paths.LOG)


def weeks(table: pd.DataFrame, traffic: Traffic, folder: Path) -> Iterator[dict]:
    label = traffic.label
    (start := folder / "week0").mkdir()
    table[: traffic.first].to_csv(start / "first.csv", index=False)
    entry = {"name": "first", "kind": "table", "path": "first.csv", "label": label}
    study = {"dataset": "first", "model": "stack", "risk": traffic.risk, "protect_classes": False}
    run_jobs({"datasets": [entry], "uncertainty": [study]}, start)
    results = Results(start, log=start / paths.LOG)
    fresh = table[traffic.first + WEEKS * traffic.weekly :]
    for week in range(WEEKS + 1):
        reported = results.table("uncertainty").iloc[0]
        decided = Results(results.folder).predict(fresh.drop(columns=label))
        is_right = decided["predicted"] == fresh[label]
        yield {
            "week": week,
            "labels": reported["train_size"],
            "accuracy": reported["accuracy"],
            "fresh accuracy": is_right.mean(),
            "decided": reported["accepted"],
            "fresh decided": 1 - decided["refer"].mean(),
            "fresh error": 1 - is_right[~decided["refer"]].mean(),
            "verdict": decided.attrs["verdict"],
        }
        if week < WEEKS:
            rows = table[traffic.first + week * traffic.weekly :][: traffic.weekly]
            decided = results.predict(rows.drop(columns=label))
            results.feedback(decided.assign(**{label: rows[label]}).query("refer or audit"))
            results = adapted(results, folder / f"week{week + 1}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--sets", nargs="+", default=list(TRAFFIC), choices=list(TRAFFIC))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.sets:
        traffic = TRAFFIC[name]
        table = pd.read_csv(arguments.data_dir / traffic.file)
        table = table.drop(columns="split", errors="ignore")
        commonest = table[traffic.label].value_counts().index[: traffic.classes]
        table = table[table[traffic.label].isin(commonest)]
        table = table.sample(frac=1, random_state=arguments.seed).reset_index(drop=True)
        with TemporaryDirectory() as folder:
            found = pd.DataFrame(weeks(table, traffic, Path(folder)))
        fresh_rows = len(table) - traffic.first - WEEKS * traffic.weekly
        print(f"{name}, against {fresh_rows:,} fresh rows", markdown(found), sep="\n", flush=True)


if __name__ == "__main__":
    main()
