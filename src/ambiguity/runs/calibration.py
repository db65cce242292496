"""From a run's predictions to all that decides on new ones: its rule and its safeguards."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ambiguity.datasets.dataset import Dataset, Layout
from ambiguity.datasets.dealing import group_codes
from ambiguity.datasets.splits import Provenance
from ambiguity.runs.predictions import probabilities_of
from ambiguity.runs.reading import StoredInputs
from ambiguity.runs.referring import Rule, decided, make_rule
from ambiguity.runs.roles import Roles, assign_roles
from ambiguity.runs.safeguards import Safeguards, fit_familiarity, fit_safeguards, some_rows
from ambiguity.specs.uncertainty import RuleSpec
from ambiguity.uncertainty.familiarity import Familiarity
from ambiguity.uncertainty.shift import Shift


@dataclass(frozen=True)
class Calibrated:
    roles: Roles
    rule: Rule
    safeguards: Safeguards
    layout: Layout

    def decide(self, predictions: pd.DataFrame, *, shifted: bool = False) -> pd.DataFrame:
        """Screened predictions, with the rule's decisions and their prediction sets."""
        sets = self.safeguards.sets(probabilities_of(predictions, len(self.safeguards.classes)))
        table = decided(predictions, self.rule, shifted=shifted)
        return table.assign(prediction_set=sets.set_axis(table.index))

    def screen(self, predictions: pd.DataFrame, data: Dataset) -> pd.DataFrame:
        """Predictions for another data set, with `unfamiliar_because`."""
        reasons = _reasons(self.safeguards.familiarity, data, predictions.index, self.layout)
        return predictions.assign(unfamiliar_because=reasons)

    def shift(self, predictions: pd.DataFrame, data: Dataset) -> Shift:
        """How another data set differs from the run's own."""
        some = predictions.iloc[some_rows(len(predictions), self.layout)]
        inputs = StoredInputs(data, some.index.to_numpy(), self.layout)
        return self.safeguards.reference.compare(
            inputs.blocks() if self.layout.has_features else None,
            probabilities_of(some, len(self.safeguards.classes)),
            groups=group_codes(some),
        )


def calibrated(
    data: Dataset,
    classes: list[str],
    own: pd.DataFrame,
    out_of_fold: pd.DataFrame | None,
    spec: RuleSpec,
) -> Calibrated:
    """Unfamiliar rows are found first, so that the threshold's promise covers the whole rule."""
    if isinstance(spec.risk, dict):
        for name in spec.risk:
            data.check_class(name)
    familiarity = fit_familiarity(data)
    rows = own.index if out_of_fold is None else own.index.union(out_of_fold.index)
    reasons = _reasons(familiarity, data, rows, data.layout)
    own = own.assign(unfamiliar_because=reasons)
    if out_of_fold is not None:
        out_of_fold = out_of_fold.assign(unfamiliar_because=reasons)
    roles = assign_roles(data, own, out_of_fold)
    rule = make_rule(roles, spec, leaks=Provenance.of(data.facts).leaks)
    safeguards = fit_safeguards(data, classes, familiarity, roles, spec)
    return Calibrated(roles, rule, safeguards, data.layout)


def _reasons(
    familiarity: Familiarity | None, data: Dataset, rows: pd.Index, layout: Layout
) -> pd.Series:
    if familiarity is None:
        return pd.Series("", rows, dtype="str")
    blocks = StoredInputs(data, rows.to_numpy(), layout).blocks()
    reasons = np.concatenate([familiarity.reasons(block) for block in blocks])
    return pd.Series(reasons, rows, dtype="str")
