"""Judge the papers' claims on whichever result tables there are."""

from importlib import import_module
from pathlib import Path

import pandas as pd

from ambiguity import storage
from ambiguity.jobs.runner import Spec, run

COLUMNS = ["claim", "published", "measured", "verdict", "stand_in", "rule"]


def main(spec: Spec, tables: list[Path], out: Path) -> None:
    read = {table.stem: storage.read_table(table) for table in tables}
    verdicts = [verdict for name in spec["modules"] for verdict in import_module(name).judge(read)]
    verdicts.sort(key=lambda verdict: (verdict["claim"][0] == "A", int(verdict["claim"][1:])))
    storage.write_table(out, pd.DataFrame(verdicts)[COLUMNS])


if __name__ == "__main__":
    run(main)
