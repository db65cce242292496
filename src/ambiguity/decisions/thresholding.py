"""How a model would fare with its decision threshold in the best place."""

import numpy as np
import pandas as pd

from ambiguity.core.calibration import FOLDS
from ambiguity.core.recalibration import Recalibration
from ambiguity.datasets.splits import row_folds


def balancing_costs(labels: pd.Series) -> pd.Series:
    """The cost of each class under which the cheapest answers have the best balanced accuracy."""
    sizes = labels.value_counts()
    return sizes.max() / sizes


def correct_if_recalibrated(predictions: pd.DataFrame, *, balanced: bool) -> np.ndarray | None:
    """Which rows of `predictions` would be right under `recalibrate`, or under `balancing_costs`.

    Each row is recalibrated by the other folds. The result is None if the table lacks the classes'
    probabilities, as it does for many classes.
    """
    costs = balancing_costs(predictions["label"])
    columns = [f"p_{name}" for name in costs.index]
    if not set(columns) <= set(predictions) or predictions[columns].isna().any(axis=None):
        return None
    probabilities = predictions[columns].to_numpy(float)
    labels = costs.index.get_indexer(predictions["label"])
    by_class = costs.tolist() if balanced else [1.0] * len(costs)
    folds = row_folds(predictions, FOLDS, seed=0)
    correct = np.empty(len(labels), bool)
    for fold in np.unique(folds):
        own = folds == fold
        fitted = Recalibration.fit(probabilities[~own], labels[~own], by_class)
        weighted = fitted.cost_weighted(fitted.probabilities(probabilities[own]))
        correct[own] = weighted.argmax(axis=1) == labels[own]
    return correct
