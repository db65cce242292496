"""python -m benchmarks.limit_on_tables FOLDER: the limit of real tables beside published figures.

FOLDER has a file NAME.csv for each table, and published-accuracy.csv with `name` and `best`.
"""

import argparse
from pathlib import Path

import pandas as pd

from ambiguity import accuracy_limit
from benchmarks.sizes import each_of
from benchmarks.suite.markdown import markdown
from benchmarks.tables import read_table

MOST_ROWS = 20_000  # as in a limit study


def measured(folder: Path, name: str, published: float) -> dict:
    features, labels = read_table(folder, name)
    if len(labels) > MOST_ROWS:
        labels = labels.sample(MOST_ROWS, random_state=0)
    found = accuracy_limit(features.loc[labels.index], labels)
    figures = {key: getattr(found, key) for key in ("reached", "estimate", "low", "high")}
    return {"table": name, "rows": len(labels), "published best": published} | figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    best = pd.read_csv(folder / "published-accuracy.csv", index_col="name")["best"]
    print(
        markdown(pd.DataFrame(measured(folder, name, best[name]) for name in each_of(best.index)))
    )


if __name__ == "__main__":
    main()
