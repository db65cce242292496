"""What a model's answers would be with the cut between its classes in the best place."""

import numpy as np
import pandas as pd

from ambiguity.methods.referral.costs import Costs


def balancing_costs(labels: pd.Series) -> pd.Series:
    """By class: those under which the cheapest answers have the best balanced accuracy."""
    sizes = labels.value_counts()
    return sizes.max() / sizes


def right_if_recut(predictions: pd.DataFrame, *, balanced: bool) -> np.ndarray | None:
    """Which rows would be right under `recalibrate`, or under `balancing_costs`.

    None if the table lacks the classes' probabilities, as it does for many classes.
    """
    costs = balancing_costs(predictions["label"])
    columns = [f"p_{name}" for name in costs.index]
    if not set(columns) <= set(predictions) or predictions[columns].isna().any(axis=None):
        return None
    probabilities = predictions[columns].to_numpy(float)
    labels = costs.index.get_indexer(predictions["label"])
    fitted = Costs.fit(costs.tolist() if balanced else [1.0] * len(costs), probabilities, labels)
    return fitted.stakes(fitted.calibrated(probabilities)).argmax(axis=1) == labels
