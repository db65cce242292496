"""A run's outcomes by class and by subgroup, with intervals that respect groups."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ambiguity.core.decider import Decider
from ambiguity.core.predictions import Outcomes
from ambiguity.datasets.breakdown import as_subgroups, by_columns
from ambiguity.datasets.dataset import Dataset, in_natural_order
from ambiguity.datasets.splits import Provenance
from ambiguity.methods.intervals import Estimate, auroc, proportion, sensitivity_at
from ambiguity.methods.referral.cases import Risk

SPECIFICITIES = (90, 95)  # per cent, at which the table `classes` gives the sensitivity
MOST_VALUES = 1000  # of one column in `subgroups`: the commonest


@dataclass(frozen=True)
class Subgroup:
    """A row of `subgroups`. A share of no cases is NaN."""

    column: str
    value: str
    size: int
    accuracy: float
    accepted: float
    accepted_error: float
    accepted_error_low: float
    accepted_error_high: float
    missed: int
    covered: float
    set_size: float

    def exceeds(self, risk: Risk) -> bool:
        """Whether its whole 95% interval lies above the risk among accepted cases.

        A protected class is judged by its misses instead, as most of its cases may be referred.
        """
        if risk.overall is None or (self.column == "label" and risk.protects_classes):
            return False
        return self.accepted_error_low > risk.overall


def subgroup_table(outcomes: Outcomes, data: Dataset, by: list[str]) -> pd.DataFrame:
    """A row for each true class, each given split, and each value of the columns `by`."""
    provenance = Provenance.of(data.facts)
    rows = outcomes.predictions.rows
    columns = {"label": data.rows["label"].iloc[rows]}
    if provenance.given_test and not provenance.by_time:
        columns["split"] = data.rows["split"].iloc[rows]
    columns |= {name: as_subgroups(each) for name, each in by_columns(data, by).iloc[rows].items()}

    subgroups = []
    for column, values in columns.items():
        values = values.reset_index(drop=True)
        commonest = values[values.isin(values.value_counts().index[:MOST_VALUES])]
        for value, members in commonest.groupby(commonest, observed=True):
            subgroups.append(_subgroup(column, str(value), outcomes[members.index.to_numpy()]))
    return pd.DataFrame(subgroups)


def _subgroup(column: str, value: str, members: Outcomes) -> Subgroup:
    accepted = members.predictions[members.accepted]
    error = proportion(~accepted.correct, accepted.groups)
    return Subgroup(
        column=column,
        value=value,
        size=len(members),
        accuracy=members.predictions.correct.mean(),
        accepted=members.accepted.mean(),
        accepted_error=error.value,
        accepted_error_low=error.low,
        accepted_error_high=error.high,
        missed=int(members.missed.sum()),
        covered=members.covered.mean(),
        set_size=members.set_sizes.mean(),
    )


def class_table(outcomes: Outcomes, decider: Decider) -> pd.DataFrame:
    """A row for each true class, as a clinician judges a test for it.

    Only `accepted` and `missed` heed the referral rule.
    """
    assert decider.rule
    predictions = outcomes.predictions
    groups = predictions.groups
    names = pd.Index(in_natural_order(set(predictions.label_names)))
    labels = names.get_indexer(predictions.label_names)
    predicted = names.get_indexer(predictions.answers())
    probabilities = pd.DataFrame(predictions.probabilities, columns=predictions.classes)
    probabilities = probabilities.reindex(columns=names, fill_value=0.0)
    accepted = outcomes.accepted

    def share(flags: np.ndarray, among: np.ndarray) -> Estimate:
        return proportion(flags[among], None if groups is None else groups[among])

    rows = []
    for label, name in enumerate(names):
        is_positive = labels == label
        is_predicted = predicted == label
        measures = {
            "sensitivity": share(is_predicted, is_positive),
            "specificity": share(~is_predicted, ~is_positive),
            "ppv": share(is_positive, is_predicted),
            "npv": share(~is_positive, ~is_predicted),
            "auroc": auroc(probabilities[name].to_numpy(), is_positive, groups),
            "missed": share(accepted & ~is_predicted, is_positive),
        }
        for percent in SPECIFICITIES:
            measures[f"sensitivity_at_{percent}"] = sensitivity_at(
                percent / 100, probabilities[name].to_numpy(), is_positive, groups
            )
        row = {
            "label": name,
            "size": int(is_positive.sum()),
            "protected": name in decider.rule.protected,
            "cutoff": decider.rule.cutoffs.get(name, np.nan),
            "accepted": accepted[is_positive].mean(),
        }
        for measure, (value, low, high) in measures.items():
            row |= {measure: value, f"{measure}_low": low, f"{measure}_high": high}
        rows.append(row)
    return pd.DataFrame(rows)
