"""python -m benchmarks.beside_autogluon PYTHON FOLDER: `analyze` beside AutoGluon's default preset.

AutoGluon needs an older pandas than this package, so PYTHON is that of another environment, with
`autogluon.tabular[lightgbm,catboost,xgboost]` and PyTorch. Both learn from 70% of each table in
FOLDER, and predict the rest.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.model_selection import train_test_split

from ambiguity import Results
from benchmarks.sizes import each_of

TABLES = ("diabetes", "credit-g", "yeast", "sick", "phoneme")
THEIRS = """
import pandas as pd
from autogluon.tabular import TabularPredictor
predictor = TabularPredictor(label="label").fit(pd.read_csv("old.csv", na_values="?"))
predictor.predict(pd.read_csv("new.csv", na_values="?")).to_csv("theirs.csv", index=False)
"""


def seconds(folder: Path, *command: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def compared(table: pd.DataFrame, python: str, folder: Path) -> list[str]:
    old, new = train_test_split(table, test_size=0.3, random_state=0, stratify=table["label"])
    old.to_csv(folder / "old.csv", index=False)
    new.drop(columns="label").to_csv(folder / "new.csv", index=False)
    analyze = ["-m", "ambiguity", "analyze", "old.csv", "--label", "label"]
    times = seconds(folder, sys.executable, *analyze), seconds(folder, python, "-c", THEIRS)
    ours = Results(folder / "results").predict(folder / "new.csv")["predicted"].astype("str")
    theirs = pd.read_csv(folder / "theirs.csv", dtype=str)["label"]
    accuracies = [(each.to_numpy() == new["label"].to_numpy()).mean() for each in (ours, theirs)]
    return [f"{len(old):,}", *(f"{each:.3f}" for each in accuracies), *map("{:.0f}".format, times)]


def main(python: str, tables: str) -> None:
    print("| Table | Rows | Accuracy | AutoGluon's | Seconds | AutoGluon's |\n" + "|---" * 6 + "|")
    for name in each_of(TABLES):
        table = pd.read_csv(Path(tables, f"{name}.csv"), dtype=str, keep_default_na=False)
        with TemporaryDirectory() as folder:
            cells = compared(table, str(Path(python).absolute()), Path(folder))
        print("|", " | ".join([f"`{name}`", *cells]), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
