"""Whether `analyze` finds pitfalls unasked, and whether its headline holds for held-back rows.

python -m benchmarks.pitfalls planted [--draws 20]
python -m benchmarks.pitfalls held-back DATA_DIR [--only NAME ...]
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from ambiguity import Results
from ambiguity.datasets.dataset import Dataset, write_dataset
from ambiguity.datasets.findings import Pitfall
from ambiguity.datasets.guarding import guarded
from ambiguity.datasets.specs import SearchSpec
from ambiguity.datasets.tables import table
from benchmarks import planted

HELD_BACK = 0.3
RISK = 0.05
FIELD = {  # the label, how rows are held back, the columns that new cases lack, and options
    "titanic": ("survived", None, ["boat", "body"], []),
    "telco-long": ("Churn Label", None, ["Churn Value", "Churn Reason", "Churn Score"], []),
    "mice": ("class", "mouse", ["Genotype", "Treatment", "Behavior"], []),
    "parkinsons": ("status", "subject", [], []),
    "readmissions": ("readmitted", "patient_nbr", [], []),
    "heart-hospitals": ("disease", "hospital", [], []),
    "occupancy": ("Occupancy", "later", [], []),
    "weather": ("target", "later", [], []),
    "gas": ("gas", "later", [], []),
    "census-scored": ("employed", "later", [], ["--probabilities", "p_*"]),
}
Case = tuple[str, pd.DataFrame, pd.DataFrame, str, list[str]]  # name, old, new, label, options


def pitfalls_of(frame: pd.DataFrame, label: str, folder: Path) -> list[Pitfall]:
    frame.to_csv(folder / "table.csv", index=False)
    source = table.read(table.Settings(label=label), folder / "table.csv")
    write_dataset(
        folder / "table.arrow",
        source,
        {"name": "table", "label": label, "id_column": source.id_column},
    )
    search = SearchSpec(time=None, independent=False, keep=[])
    return guarded(Dataset(folder / "table.arrow"), source.unused, search).pitfalls


def actions(pitfalls: list[Pitfall]) -> set[tuple]:
    return {(each.kind, each.column, each.action) for each in pitfalls if each.action != "kept"}


def simulated(tables: dict, first_seed: int, draws: int, folder: Path) -> Iterator[dict]:
    for make, wanted in tables.items():
        for seed in range(first_seed, first_seed + draws):
            found = actions(pitfalls_of(make(planted.Problem.drawn(seed)), "outcome", folder))
            yield {"table": make.__name__, "found": found >= wanted, "other": bool(found - wanted)}


def cases(data_dir: Path) -> Iterator[Case]:
    def read(path: Path) -> pd.DataFrame:
        return pd.read_csv(path, dtype="str", keep_default_na=False)

    for name, (label, by, unknown, options) in FIELD.items():
        frame = read(data_dir / "field" / f"{name}.csv")
        is_new = held_back(frame, by)
        new = frame[is_new].assign(**dict.fromkeys(unknown, ""))
        yield name, frame[~is_new], new, label, options
    for path in sorted(data_dir.glob("tables/*.csv")):
        frame = read(path)
        if "label" in frame:
            is_new = held_back(frame, "subject" if "subject" in frame else None)
            yield path.stem, frame[~is_new], frame[is_new], "label", []
    for seed, make in enumerate([planted.numbered_people, planted.nearly_copied, planted.filled]):
        problem = planted.Problem.drawn(seed)
        old = make(problem)
        new = make(problem)
        yield (
            make.__name__,
            old,
            new.assign(q7="") if make is planted.filled else new,
            "outcome",
            [],
        )
    problem = planted.Problem.drawn(3)
    frame = planted.drifting(problem, round(problem.rows / (1 - HELD_BACK)))
    yield "drifting", frame[: problem.rows], frame[problem.rows :], "outcome", []


def held_back(frame: pd.DataFrame, by: str | None) -> np.ndarray:
    if by == "later":
        return np.arange(len(frame)) >= (1 - HELD_BACK) * len(frame)
    units = pd.factorize(frame[by])[0] if by else np.arange(len(frame))
    count = units.max() + 1
    return np.random.default_rng(0).permutation(count)[units] < round(HELD_BACK * count)


def judged(case: Case, folder: Path) -> dict:
    """Only the jobs that lead to the headline and the rule are run."""
    name, old, new, label, options = case
    old.to_csv(folder / f"{name}.csv", index=False)
    new.drop(columns=label).to_csv(folder / "new.csv", index=False)
    command = [sys.executable, "-m", "ambiguity", "analyze", f"{name}.csv", "--label", label]
    command += [*options, "--out", name, "tables/uncertainty.arrow", "tables/pitfalls.arrow"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    results = Results(folder / name)
    run = results.table("uncertainty").iloc[0]
    decided = results.predict(folder / "new.csv", ignore_shift=True)
    is_right = decided["predicted"].astype("str").to_numpy() == new[label].astype("str").to_numpy()
    wrong = ~is_right[~decided["refer"]]
    accuracy = is_right.mean()
    is_promised = bool(run["promised"] and len(wrong))
    is_broken = (
        is_promised and binomtest(int(wrong.sum()), len(wrong), RISK, "greater").pvalue < 0.05
    )
    is_within = run["accuracy_low"] <= accuracy <= run["accuracy_high"]
    return {
        "table": name,
        "found": ", ".join(dict.fromkeys(results.table("pitfalls")["kind"])),
        "headline": "{accuracy:.1%} ({accuracy_low:.0%} to {accuracy_high:.0%})".format(**run),
        "held back": f"{accuracy:.1%}",
        "holds": is_within or abs(run["accuracy"] - accuracy) <= 0.05,
        "promised": f"{wrong.mean():.1%} wrong" if is_promised else "",
        "broken": is_broken,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["planted", "held-back"])
    parser.add_argument("data_dir", type=Path, nargs="?")
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--only", nargs="+")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if arguments.part == "planted":
            started = time.process_time()
            found = pd.DataFrame(simulated(arguments.seed, arguments.draws, Path(scratch)))
            print(found.groupby("table", sort=False).sum().to_string())
            print(f"{(time.process_time() - started) / len(found):.1f} s for each table")
            return
        for case in cases(arguments.data_dir):
            if not arguments.only or case[0] in arguments.only:
                print(*judged(case, Path(scratch)).values(), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
