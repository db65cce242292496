"""The job that compares the runs on one data set, pair by pair and on the same rows."""

from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.datasets.splits import group_codes
from ambiguity.decisions.specs import CompareSpec
from ambiguity.methods.intervals import accuracy_difference

COLUMNS = ["id", "group", "label", "correct"]


@dataclass(frozen=True)
class Comparison:
    """A row of `comparisons`. A difference is above 0 where `run` is ahead of `other`."""

    dataset: str
    run: str
    other: str
    size: int
    accuracy: float
    other_accuracy: float
    difference: float
    low: float  # of a 95% interval, with groups as the independent units
    high: float
    balanced_difference: float
    balanced_low: float
    balanced_high: float
    verdict: str


def compare(spec: CompareSpec, predictions: list[Path], out: Path) -> None:
    tables = [storage.open_table(path).read_all().select(COLUMNS) for path in predictions]
    runs = {run: table.to_pandas() for run, table in zip(spec.runs, tables, strict=True)}
    rows = []
    for run, other in permutations(runs, 2):
        both = runs[run].merge(runs[other][["id", "correct"]], on="id", suffixes=("", "_other"))
        if len(both):
            rows.append(_compared(spec.dataset, run, other, both))
    storage.write_table(out, pd.DataFrame(rows), {"settings": spec})


def verdict_of(low: float, high: float) -> str:
    return "better" if low > 0 else "worse" if high < 0 else "no clear difference"


def _compared(dataset: str, run: str, other: str, both: pd.DataFrame) -> Comparison:
    flags = both["correct"].to_numpy(bool), both["correct_other"].to_numpy(bool)

    def with_interval(classes: np.ndarray | None) -> tuple[float, float, float]:
        difference, margin = accuracy_difference(*flags, group_codes(both), classes)
        return difference, difference - margin, difference + margin

    plain = with_interval(None)
    balanced = with_interval(both["label"].to_numpy(str))
    accuracies = float(flags[0].mean()), float(flags[1].mean())
    verdict = verdict_of(*plain[1:])
    return Comparison(dataset, run, other, len(both), *accuracies, *plain, *balanced, verdict)
