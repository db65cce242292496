"""What guards a run's decisions besides its threshold, as one file that `predict` reads.

That is the check for unfamiliar rows, the check for a shifted file, and the prediction sets.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.datasets.dataset import Dataset, Layout
from ambiguity.datasets.dealing import group_codes
from ambiguity.runs.predictions import probabilities_of
from ambiguity.runs.roles import Roles
from ambiguity.specs.uncertainty import RuleSpec
from ambiguity.uncertainty.columns import most_rows
from ambiguity.uncertainty.familiarity import Familiarity
from ambiguity.uncertainty.sets import set_cutoffs, sets_from_cutoffs
from ambiguity.uncertainty.shift import Reference

MOST_BLOCKS = 8  # of inputs that a check holds at once, which bounds its memory for large images


@dataclass(frozen=True)
class Safeguards:
    classes: list[str]
    familiarity: Familiarity | None  # None without features or training rows
    reference: Reference  # the old rows, for the check of a whole file
    cutoffs: np.ndarray | None  # (K,) of the prediction sets; None without rows to calibrate them

    @property
    def checks_rows(self) -> bool:
        """Whether any row can be found unfamiliar."""
        return self.familiarity is not None and self.familiarity.is_made

    def sets(self, probabilities: np.ndarray) -> pd.Series:
        """Each row's prediction set, as a JSON list of classes."""
        if self.cutoffs is None:
            return pd.Series(index=range(len(probabilities)), dtype="str")
        members = sets_from_cutoffs(probabilities, self.cutoffs)
        distinct, which = np.unique(members, axis=0, return_inverse=True)
        classes = np.array(self.classes)
        texts = [json.dumps(classes[row].tolist(), ensure_ascii=False) for row in distinct]
        return pd.Series(np.array(texts, object)[which.ravel()], dtype="str")

    def save(self, path: Path) -> None:
        arrays = storage.prefixed("reference", self.reference.to_arrays())
        if self.familiarity:
            arrays |= storage.prefixed("familiarity", self.familiarity.to_arrays())
        if self.cutoffs is not None:
            arrays["cutoffs"] = self.cutoffs
        storage.write_tensors(path, arrays, {"classes": self.classes})

    @classmethod
    def load(cls, path: Path, layout: Layout) -> "Safeguards":
        arrays, about = storage.read_tensors(path)
        familiarity = None
        if stored := storage.under("familiarity", arrays):
            familiarity = Familiarity.from_arrays(
                stored, names=layout.features, categories=layout.categories
            )
        reference = Reference.from_arrays(
            storage.under("reference", arrays),
            classes=about["classes"],
            names=layout.features,
            categories=layout.categories,
        )
        return cls(about["classes"], familiarity, reference, arrays.get("cutoffs"))


def fit_familiarity(data: Dataset) -> Familiarity | None:
    rows = _training_rows(data)
    if not len(rows):
        return None
    return Familiarity.fit(
        data.blocks(rows),
        names=data.layout.features,
        categories=data.layout.categories,
        groups=group_codes(data.rows.iloc[rows]),
        by_column="recording" not in data.rows,  # an epoch's single feature tells a reader nothing
        embedded="embedding" in data.settings,
    )


def fit_safeguards(
    data: Dataset, classes: list[str], familiarity: Familiarity | None, roles: Roles, spec: RuleSpec
) -> Safeguards:
    rows = _training_rows(data)
    reference = Reference.fit(
        data.blocks(rows) if len(rows) else None,
        probabilities_of(roles.unseen, len(classes)),
        classes=classes,
        names=data.layout.features,
        categories=data.layout.categories,
        groups=group_codes(data.rows.iloc[rows]),
        held_out_groups=group_codes(roles.unseen),
    )
    cutoffs = None
    if len(roles.calibrating):
        cutoffs = set_cutoffs(
            probabilities_of(roles.calibrating, len(classes)),
            pd.Index(classes).get_indexer(roles.calibrating["label"]),
            coverage=spec.coverage,
            by_class=spec.coverage_by_class,
        )
    return Safeguards(classes, familiarity, reference, cutoffs)


def some_rows(count: int, layout: Layout) -> np.ndarray:
    """The places of as many of `count` rows as a check can use, drawn at random and in order."""
    most = min(most_rows(layout.shape), MOST_BLOCKS * layout.batch_rows)
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def _training_rows(data: Dataset) -> np.ndarray:
    rows = data.split("train", "validation") if data.layout.has_features else np.arange(0)
    return rows[some_rows(len(rows), data.layout)]
