"""What the stack gains from more rows, and whether yet more are likely to help."""

import numpy as np
import pandas as pd

from ambiguity.limit.folds import Folded
from ambiguity.limit.metrics import margin, score
from ambiguity.limit.stack import fit_pooling

FRACTIONS = (0.25, 0.5, 1.0)  # of the training rows
WORTHWHILE_GAIN = 0.005  # from a doubling of the rows
TOO_WIDE = 0.15  # an interval that settles nothing
EVIDENT = 0.9  # the level of an interval, so that chance passes its lower end one time in 20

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


def apparent_gains(metric: str, fitted: Stacks) -> tuple[float, float]:
    """What the metric gained from a quarter to half of the training rows, and from half to all.

    The full stack's probabilities stand in for the labels, whose noise would hide such steps. As
    the full stack so judges itself, any disagreement with it counts as a gain.
    """
    quarter, half, whole = (score(metric, fitted[share], fitted[1.0])[0] for share in FRACTIONS)
    return max(half - quarter, 0.0), max(whole - half, 0.0)


def last_gain(metric: str, data: Folded, fitted: Stacks) -> float:
    """What the metric gained from half of the training rows to all, without favour to either.

    The judge is the pooling of both stacks that fits the labels best. Where they are equally
    good it lies between them, and their disagreements cancel.
    """
    stacks = [fitted[0.5], fitted[1.0]]
    evidence = np.log(np.array(stacks) / data.priors).transpose(0, 2, 1)
    rows = np.arange(len(data.labels))
    judge = fit_pooling(evidence, data.labels, data.priors, rows=rows).probabilities(evidence)
    half, whole = (score(metric, probabilities, judge)[0] for probabilities in stacks)
    return max(whole - half, 0.0)


def more_data(
    gain: float, data: Folded, fitted: Stacks, *, low: float, high: float, chance: float
) -> str:
    """The verdict on more rows: "needed", "unknown", "likely" to help, or "unlikely"."""
    if high - low > TOO_WIDE:
        return "needed"
    if low <= chance:
        return "unknown"
    return "likely" if gain >= WORTHWHILE_GAIN and _still_learning(data, fitted) else "unlikely"


def _still_learning(data: Folded, fitted: Stacks) -> bool:
    """Whether the last doubling made the labels likelier by more than chance explains."""
    truth = data.indicators
    gains = np.log(fitted[1.0][truth] / fitted[0.5][truth])
    influence = (gains - gains.mean()) / len(gains)
    return gains.mean() > margin(influence, data.groups, EVIDENT)
