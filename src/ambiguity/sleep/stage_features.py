"""How a data set's features are distributed, and how they vary together, in each sleep stage."""

from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.datasets.dataset import Dataset
from ambiguity.sleep.bands import MEASURES
from ambiguity.sleep.specs import StageFeaturesSpec
from ambiguity.sleep.stages import ALL_STAGES

FEWEST_BINS = 12
MOST_BINS = 60
MOST_SHOWN = len(MEASURES)
SHOWN_QUANTILES = (0.002, 0.99)  # a few epochs reach far beyond
NARROWEST = 1e-6  # a constant feature still needs a range and a scale


def describe_stages(spec: StageFeaturesSpec, dataset: Path, out: Path) -> None:
    """A row per stage and feature, with its histogram and its row of the covariance matrix."""
    data = Dataset(dataset)
    names = data.layout.features or []
    shown = _shown(len(names), spec.features)
    scored = np.flatnonzero(data.rows["label"].notna())
    stages = data.rows["label"].to_numpy()[scored]
    values = np.vstack([block[:, shown] for block in data.blocks(scored)]).astype(float)
    lows, highs = np.quantile(values, SHOWN_QUANTILES, axis=0)
    highs = np.maximum(highs, lows + NARROWEST)
    has_unlike_units = spec.features == "bands"
    scale = values.std(axis=0).clip(NARROWEST) if has_unlike_units else 1
    bins = int(np.clip(np.sqrt(len(values)) / 2, FEWEST_BINS, MOST_BINS))
    rows = []
    for stage in ALL_STAGES:
        own = values[stages == stage]
        if len(own) < 2:
            continue
        covariance = np.atleast_2d(np.cov(own / scale, rowvar=False))
        for index, (low, high) in enumerate(zip(lows, highs, strict=True)):
            counts, _ = np.histogram(own[:, index], bins=bins, range=(low, high))
            row = {
                "stage": stage,
                "epochs": len(own),
                "feature": names[shown[index]],
                "low": low,
                "high": high,
                "share": counts / len(own),
                "covariance": covariance[index],
            }
            rows.append(row)
    storage.write_table(out, pd.DataFrame(rows).assign(dataset=data.name))


def _shown(count: int, kind: str) -> np.ndarray:
    """Of `bands` the measures without context, and of many others the middles of equal parts."""
    if kind == "bands" or count <= MOST_SHOWN:
        return np.arange(min(count, MOST_SHOWN))
    starts = np.linspace(0, count, MOST_SHOWN, endpoint=False).astype(int)
    part_size = count // MOST_SHOWN
    return starts + part_size // 2
