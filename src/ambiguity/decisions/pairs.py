"""The job that compares the runs on one data set, pair by pair and on the same rows."""

import math
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.datasets.splits import group_codes
from ambiguity.decisions.specs import CompareSpec
from ambiguity.decisions.thresholding import correct_if_recalibrated
from ambiguity.methods.intervals import accuracy_difference

COLUMNS = ["id", "group", "label", "correct"]
RECALIBRATED = {"correct_recalibrated": False, "correct_balanced": True}  # if for balanced accuracy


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
    # The same with both runs recalibrated, and answering by the same decision threshold. That is
    # the best for each metric. They are NaN if a run's probabilities are not stored.
    matched_difference: float = math.nan
    matched_low: float = math.nan
    matched_high: float = math.nan
    matched_balanced_difference: float = math.nan
    matched_balanced_low: float = math.nan
    matched_balanced_high: float = math.nan


def compare(spec: CompareSpec, predictions: list[Path], out: Path) -> None:
    runs = dict(zip(spec.runs, map(_outcomes, predictions), strict=True))
    rows = []
    for run, other in permutations(runs, 2):
        both = runs[run].merge(runs[other], on="id", suffixes=("", "_other"))
        if len(both):
            rows.append(_compared(spec.dataset, run, other, both))
    storage.write_table(out, pd.DataFrame(rows), {"settings": spec})


def verdict_of(low: float, high: float) -> str:
    return "better" if low > 0 else "worse" if high < 0 else "no clear difference"


def _outcomes(file: Path) -> pd.DataFrame:
    """Which rows a run gets right as it answers, and which once it is recalibrated."""
    table = storage.open_table(file).read_all()
    probabilities = [name for name in table.column_names if name.startswith("p_")]
    rows = table.select(COLUMNS + probabilities).to_pandas()
    for column, balanced in RECALIBRATED.items():
        rows[column] = correct_if_recalibrated(rows, balanced=balanced)
    return rows.drop(columns=probabilities)


def _compared(dataset: str, run: str, other: str, both: pd.DataFrame) -> Comparison:
    def with_interval(column: str, classes: np.ndarray | None) -> tuple[float, float, float]:
        flags = both[[column, f"{column}_other"]]
        if flags.isna().any(axis=None):
            return math.nan, math.nan, math.nan
        own, others = flags.to_numpy(bool).T
        difference, margin = accuracy_difference(own, others, group_codes(both), classes)
        return difference, difference - margin, difference + margin

    labels = both["label"].to_numpy(str)
    plain = with_interval("correct", None)
    return Comparison(
        dataset,
        run,
        other,
        len(both),
        float(both["correct"].mean()),
        float(both["correct_other"].mean()),
        *plain,
        *with_interval("correct", labels),
        verdict_of(*plain[1:]),
        *with_interval("correct_recalibrated", None),
        *with_interval("correct_balanced", labels),
    )
