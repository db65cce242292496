"""python -m benchmarks.sleep_ranges TABLE: do the ranges of sleep statistics hold the scored value?

TABLE has the features of scored epochs, with the columns `subject`, `night`, `epoch` and `label`.
The stack stages each subject out of fold, from those features and their means around each epoch.
"""

import sys
from dataclasses import asdict

import numpy as np
import pandas as pd

from ambiguity.methods.stack.fitting import fit_stack
from ambiguity.sleep.bands import neighbourhoods
from ambiguity.sleep.stages import EPOCH
from ambiguity.sleep.statistics import sleep_statistics, statistic_ranges
from benchmarks.sizes import sized

KEYS = ["subject", "night", "epoch"]
STATISTICS = ["total_sleep", "latency", "rem_latency", "waso", "N1", "N2", "N3", "REM"]


def with_context(night: pd.DataFrame) -> np.ndarray:
    values = night.drop(columns=[*KEYS, "label"]).to_numpy()
    onsets = EPOCH * night["epoch"].to_numpy()
    return np.hstack([values, *neighbourhoods(values, onsets, np.ones(len(night), bool))])


def main(file: str) -> None:
    table = pd.read_csv(file).sort_values(KEYS, ignore_index=True)
    table = sized(table, table.groupby(KEYS[:2]).head(40).head(400).reset_index(drop=True))
    nights = [night for _, night in table.groupby(KEYS[:2])]
    stages, labels = np.unique(table["label"], return_inverse=True)
    features = np.vstack(list(map(with_context, nights)))
    _, out_of_fold = fit_stack(features, labels, classes=len(stages), groups=table["subject"])
    probabilities = pd.DataFrame(out_of_fold.probabilities(), columns=stages)
    held, widths = [], []
    for night in nights:
        onsets = EPOCH * night["epoch"].to_numpy()
        scored = pd.Series(asdict(sleep_statistics(onsets, night["label"].to_numpy(str))))
        (_, low), (_, high) = statistic_ranges(onsets, probabilities.loc[night.index]).iterrows()
        held.append((low <= scored) & ~(scored > high))
        widths.append(high - low)
    found = {"held": pd.DataFrame(held).mean(), "median width": pd.DataFrame(widths).median()}
    print(pd.DataFrame(found).loc[STATISTICS].round(2))
    share = found["held"][STATISTICS].mean()
    accuracy = np.mean(probabilities.idxmax(axis=1) == table["label"])
    print(f"{len(nights)} nights, accuracy {accuracy:.2f}; held {share:.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
