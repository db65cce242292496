"""Each class as a clinician judges a test for it, with intervals that respect groups."""

import numpy as np
import pandas as pd

from ambiguity.datasets.dataset import in_natural_order
from ambiguity.datasets.splits import group_codes
from ambiguity.decisions.decider import Decider
from ambiguity.decisions.predictions import probabilities_of
from ambiguity.methods.intervals import auroc, proportion


def class_table(decider: Decider, decided: pd.DataFrame) -> pd.DataFrame:
    """A row for each true class. Only `accepted` and `missed` heed the referral rule."""
    assert decider.rule
    classes = decider.trained.classes
    probabilities = pd.DataFrame(probabilities_of(decided, len(classes)), columns=classes)
    groups = group_codes(decided)
    names = pd.Index(in_natural_order(decided["label"].unique()))
    labels, predicted = (names.get_indexer(decided[name]) for name in ("label", "predicted"))
    is_accepted = ~decided["refer"].to_numpy()

    def share(flags: np.ndarray, among: np.ndarray) -> tuple[float, float, float]:
        return proportion(flags[among], None if groups is None else groups[among])

    rows = []
    for label, name in enumerate(names):
        has_it = labels == label
        is_called = predicted == label
        chances = probabilities[name].to_numpy() if name in classes else np.zeros(len(decided))
        measures = {
            "sensitivity": share(is_called, has_it),
            "specificity": share(~is_called, ~has_it),
            "ppv": share(has_it, is_called),
            "npv": share(~has_it, ~is_called),
            "auroc": auroc(chances, has_it, groups),
            "missed": share(is_accepted & ~is_called, has_it),
        }
        row = {
            "label": name,
            "size": int(has_it.sum()),
            "protected": name in decider.rule.protected,
            "cutoff": decider.rule.cutoffs.get(name, np.nan),
            "accepted": is_accepted[has_it].mean(),
        }
        for measure, (value, low, high) in measures.items():
            row |= {measure: value, f"{measure}_low": low, f"{measure}_high": high}
        rows.append(row)
    return pd.DataFrame(rows)
