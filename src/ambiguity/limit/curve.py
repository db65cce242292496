"""What the stack gains from more rows, and whether yet more are likely to help."""

import numpy as np
import pandas as pd

from ambiguity.limit.folds import Folded
from ambiguity.limit.metrics import score

FRACTIONS = (0.25, 0.5, 1.0)  # of the training rows
WORTHWHILE_GAIN = 0.005  # from a doubling of the rows
TOO_WIDE = 0.15  # an interval that settles nothing

# The stack's out-of-fold probabilities (N, K), for each fraction of the training rows.
Stacks = dict[float, np.ndarray]


def learning_curve(metric: str, data: Folded, fitted: Stacks) -> pd.DataFrame:
    """Columns: train_size, score."""
    points = []
    for fraction, probabilities in fitted.items():
        size = np.mean([len(data.training_rows(fold, fraction)) for fold in data.folds])
        value, _ = score(metric, probabilities, data.indicators)
        points.append({"train_size": round(size), "score": value})
    # In tiny data, several fractions come to the same two rows of each class.
    return pd.DataFrame(points).drop_duplicates("train_size", keep="last", ignore_index=True)


def doubling_gains(metric: str, fitted: Stacks) -> tuple[float, float]:
    """What the metric gained from a quarter to half of the training rows, and from half to all.

    The full stack's probabilities stand in for the labels, whose noise would hide such steps.
    """
    quarter, half, whole = (score(metric, fitted[share], fitted[1.0])[0] for share in FRACTIONS)
    return max(half - quarter, 0.0), max(whole - half, 0.0)


def more_data(gain: float, low: float, high: float, chance: float) -> str:
    """The verdict on more rows: "needed", "unknown", "likely" to help, or "unlikely"."""
    if high - low > TOO_WIDE:
        return "needed"
    if low <= chance:
        return "unknown"
    return "likely" if gain >= WORTHWHILE_GAIN else "unlikely"
