"""The epochs of the test nights that the report draws: spectrum, scoring, prediction and BC."""

from pathlib import Path

import pandas as pd

from ambiguity import storage
from ambiguity.jobs.runner import Spec, run

MOST_NIGHTS = 24  # each adds about 0.2 MB to the page


def main(spec: Spec, predictions: Path, nights: list[Path], out: Path) -> None:
    table = storage.read_table(predictions)
    tested, shown = set(table["recording"]), list[pd.DataFrame]()
    for part in nights:
        night = storage.read_metadata(part)["night"]
        if night["recording"] in tested and len(shown) < MOST_NIGHTS:
            epochs = storage.open_table(part).read_all().drop_columns("input").to_pandas()
            shown.append(epochs.assign(start=night["start"]))
    epochs = pd.concat(shown).merge(table[["id", "predicted", "bc"]], how="left", on="id")
    about = {"dataset": table["test_set"].iloc[0], "name": table["name"].iloc[0]}
    storage.write_table(out, epochs.assign(**about, test_nights=len(tested)))


if __name__ == "__main__":
    run(main)
