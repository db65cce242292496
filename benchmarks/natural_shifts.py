"""python -m benchmarks.natural_shifts FOLDER: what is decided in batches that have drifted?

FOLDER holds the tables with drift. A run learns from the first part of each, and then decides every
later batch without its labels. The oracle knows them, and takes the widest threshold that keeps the
risk in that batch. A batch that is held then gets the answers for its marked rows, in up to three
rounds.
"""

import argparse
import subprocess
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd

from ambiguity import Results
from ambiguity.methods.referral.cases import Cases
from ambiguity.methods.referral.threshold import estimated_threshold
from benchmarks.sizes import each_of, sized
from benchmarks.suite.markdown import markdown

ROUNDS = 3


class Drift(NamedTuple):
    name: str
    old: pd.DataFrame
    batches: list[pd.DataFrame]
    label: str
    risk: float
    options: list[str]


def parts(table: pd.DataFrame, keys: pd.Series) -> list[pd.DataFrame]:
    return [part for _, part in table.groupby(keys, sort=False)]


def drifts(folder: Path) -> Iterator[Drift]:
    table = pd.read_csv(folder / "weather.csv")
    old, new = table[:3650], table[3650:]
    yield Drift("weather, years", old, parts(new, new["day_index"] // 365)[1:-1], "target", 0.1, [])
    yield Drift(
        "weather, months", old, parts(new, new["day_index"] // 30)[1::12], "target", 0.1, []
    )

    table = pd.read_csv(folder / "occupancy.csv")
    is_old = table.pop("period").str.contains("train")
    new = table[~is_old]
    yield Drift("occupancy", table[is_old], parts(new, new["date"].str[:10]), "Occupancy", 0.05, [])

    table = pd.read_csv(folder / "gas.csv")
    batch = table.pop("batch")
    yield Drift("gas", table[batch <= 2], parts(table[batch > 2], batch), "gas", 0.1, [])

    table = pd.read_csv(folder / "census-scored.csv")
    old, *later = parts(table, table["year"])
    yield Drift("census", old, later, "employed", 0.1, ["--probabilities", "p_*"])

    table = pd.read_csv(folder / "heart-hospitals.csv")
    hospital = table.pop("hospital")
    for name in hospital.unique():
        old, new = table[hospital != name], table[hospital == name]
        yield Drift(f"heart, {name}", old, [new], "disease", 0.2, ["--independent"])


def trained(drift: Drift, folder: Path) -> Results:
    """Only the jobs that lead to the rule are run."""
    name = drift.name if drift.name.startswith("heart") else drift.name.partition(",")[0]
    file = folder / f"{name}.csv"
    if not file.exists():
        drift.old[: sized(None, 200)].to_csv(file, index=False)
    command = [sys.executable, "-m", "ambiguity", "analyze", file, "--label", drift.label]
    command += [*drift.options, f"--risk={drift.risk}", f"--out={folder / name}"]
    subprocess.run([*command, "tables/uncertainty.arrow"], check=True, capture_output=True)
    return Results(folder / name)


def judged(drift: Drift, results: Results) -> Iterator[dict]:
    before = results.table("uncertainty")["accuracy"][0]
    for batch in each_of(drift.batches):
        table = Results(results.folder).predict(batch.drop(columns=drift.label))
        is_right = table["predicted"] == batch[drift.label]
        oracle = estimated_threshold(Cases.of(table["doubt"], is_right), drift.risk)
        error = 1 - is_right[~table["refer"]].mean()
        yield {
            "shift": drift.name.partition(",")[0] if len(drift.batches) == 1 else drift.name,
            "batches": 1,
            "rows": len(batch),
            "decided": (~table["refer"]).sum(),
            "by the oracle": (table["doubt"] <= oracle).sum(),
            "above twice the risk": error > 2 * drift.risk,
            **after_answers(drift, results, batch, table),
            "estimate's error": abs(table.attrs["estimated_accuracy"] - is_right.mean()),
            "error of 'as before'": abs(before - is_right.mean()),
            "confidence's error": abs(1 - table["doubt"].mean() - is_right.mean()),
        }


def after_answers(drift: Drift, results: Results, batch: pd.DataFrame, table: pd.DataFrame) -> dict:
    """From a batch's first `table` of decisions, with a log of its own."""
    is_held = table.attrs["verdict"] == "shifted"
    labels = 0
    with TemporaryDirectory() as scratch:
        logged = Results(results.folder, log=Path(scratch, "log.sqlite"))
        for number in range(ROUNDS + 1 if is_held else 0):
            table = logged.predict(batch.drop(columns=drift.label))
            marked = table.assign(**{drift.label: batch[drift.label]}).query("audit and refer")
            if marked.empty or number == ROUNDS:
                break
            logged.feedback(marked)
            labels += len(marked)
    error = (table["predicted"] != batch[drift.label])[~table["refer"]].mean()
    return {
        "held": is_held,
        "released": table.attrs["verdict"] == "released",
        "labels": labels,
        "decided then": (~table["refer"]).sum(),
        "above twice the risk then": error > 2 * drift.risk,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, help="an existing folder that keeps the results")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # that the data have shifted
    with TemporaryDirectory() as scratch:
        found = pd.DataFrame(
            row
            for drift in each_of(drifts(arguments.folder))
            for row in judged(drift, trained(drift, arguments.out or Path(scratch)))
        )
    table = found.groupby("shift", sort=False).sum()
    for name in ("decided", "by the oracle", "decided then"):
        table[name] /= table["rows"]
    for name in table.filter(like="error"):
        table[name] /= table["batches"]
    print(markdown(table.drop(columns="rows").reset_index()))


if __name__ == "__main__":
    main()
