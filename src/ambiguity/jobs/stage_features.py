"""How a data set's features are distributed, and how they vary together, in each sleep stage."""

from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.sleep.bands import MEASURES
from ambiguity.datasets.sleep.stages import STAGES
from ambiguity.jobs.runner import Spec, run

BINS = (12, 60)  # the fewest and the most
MOST_SHOWN = len(MEASURES)


def main(spec: Spec, dataset: Path, out: Path) -> None:
    """A row per stage and feature, with its histogram and its row of the covariance matrix."""
    data = Dataset(dataset)
    names, is_bands = data.layout.features or [], data.settings["features"] == "bands"
    shown = np.arange(min(len(names), MOST_SHOWN))  # of `bands`, the measures without context
    if len(names) > MOST_SHOWN and not is_bands:
        shown = np.linspace(0, len(names), MOST_SHOWN, endpoint=False).astype(int)
        shown += len(names) // MOST_SHOWN // 2
    scored = np.flatnonzero(data.rows["label"].notna())
    values = np.vstack([block[:, shown] for block in data.blocks(scored)]).astype(float)
    lows, highs = np.quantile(values, [0.002, 0.99], axis=0)  # artefacts reach far beyond
    highs = np.maximum(highs, lows + 1e-6)
    scale = values.std(axis=0).clip(1e-12) if is_bands else 1  # their units are unlike
    rows, bins = [], int(np.clip(np.sqrt(len(values)) / 2, *BINS))
    for stage in STAGES:
        own = values[data.rows["label"].to_numpy()[scored] == stage]
        if len(own) < 2:
            continue
        covariance = np.atleast_2d(np.cov(own / scale, rowvar=False))
        for index, (low, high) in enumerate(zip(lows, highs, strict=True)):
            counts, _ = np.histogram(own[:, index], bins, (low, high))
            rows.append(
                {"stage": stage, "epochs": len(own), "feature": names[shown[index]]}
                | {"low": low, "high": high, "share": counts / len(own)}
                | {"covariance": covariance[index]}
            )
    storage.write_table(out, pd.DataFrame(rows).assign(dataset=data.name))


if __name__ == "__main__":
    run(main)
