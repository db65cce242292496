"""What guards a run's decisions besides its rule: the checks on new rows, and on whole batches."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.datasets.dataset import Dataset, Layout, joined
from ambiguity.datasets.splits import group_codes
from ambiguity.decisions.predictions import probabilities_of
from ambiguity.methods.scoring.isotonic import IsotonicCalibration
from ambiguity.methods.shift.batches import Reference
from ambiguity.methods.shift.columns import most_rows
from ambiguity.methods.shift.familiarity import Familiarity
from ambiguity.methods.shift.topics import Topics
from ambiguity.models.trained import Trained

MOST_WEIGHED = 300  # columns; with more, each counts the same
MOST_BLOCKS = 8  # of inputs that a check holds at once, which bounds its memory for large images


@dataclass(frozen=True)
class Safeguards:
    """A thinned run has none of them."""

    layout: Layout  # of the model's inputs
    # (3, U): the place, least and greatest value of each feature that the model does not use.
    unused: np.ndarray | None = None
    familiarity: Familiarity | None = None  # None without features or training rows
    topics: Topics | None = None  # None without free text
    reference: Reference | None = None  # the old rows, for the check of a whole batch
    sureness: IsotonicCalibration | None = None  # how often an answer is right, by its confidence
    cutoffs: np.ndarray | None = None  # (K,) of the prediction sets; None without rows to set them

    @cached_property
    def watched(self) -> tuple[Layout, list[int] | slice]:
        """The features that the checks look at, and their places."""
        layout = self.layout
        places = [] if self.unused is None else self.unused[0].astype(int)
        others = [*layout.derived, *((layout.features or [])[place] for place in places)]
        return layout.without(others) if others else (layout, slice(None))

    @property
    def checks_rows(self) -> bool:
        """Whether any row can be found unfamiliar."""
        return bool(self.topics or (self.familiarity and self.familiarity.is_made))

    def tamed(self, inputs: np.ndarray) -> np.ndarray:
        """No check looks at an unused feature, so no wild value of one may reach the model."""
        if self.unused is None:
            return inputs
        places, lowest, highest = self.unused
        inputs = inputs.copy()
        inputs[:, places.astype(int)] = inputs[:, places.astype(int)].clip(lowest, highest)
        return inputs

    def unfamiliar_because(self, inputs: np.ndarray, texts: pd.DataFrame | None) -> np.ndarray:
        """Why each row is unfamiliar, or "" where it is not."""
        reasons = np.full(len(inputs), "", dtype=object)
        if self.topics and texts is not None:
            reasons = self.topics.reasons(joined(texts), self.layout.vectors(inputs))
        if self.familiarity:
            of_columns = self.familiarity.reasons(inputs[:, self.watched[1]])
            reasons = np.where(of_columns == "", reasons, of_columns)
        return reasons

    @classmethod
    def fit(
        cls, trained: Trained, data: Dataset, usual: np.ndarray, unseen: pd.DataFrame
    ) -> tuple[Self, pd.Series]:
        """From the `usual` rows, and the model's predictions for rows that it has not seen.

        It also says why some usual rows are unfamiliar, each judged without itself.
        """
        layout = data.layout
        usual = usual[some_rows(len(usual), layout) if layout.has_features else slice(0)]
        groups = group_codes(data.rows.iloc[usual])
        probabilities = probabilities_of(unseen, len(trained.classes))
        shares, unused = _reliance(data, usual, unseen.index.to_numpy(), probabilities)
        guards = cls(layout, unused)
        watched, places = guards.watched

        def blocks() -> Iterator[np.ndarray] | None:
            has_any = len(usual) and watched.has_features
            return (block[:, places] for block in data.blocks(usual)) if has_any else None

        reasons = np.full(len(usual), "", dtype=object)
        if layout.texts:
            vectors = layout.vectors(data.inputs(usual))
            if topics := Topics.fit(joined(data.texts.iloc[usual]), vectors, groups):
                guards = replace(guards, topics=topics)
                reasons[:] = topics.own_reasons
        if inputs := blocks():
            familiarity = Familiarity.fit(
                inputs,
                names=watched.features,
                categories=watched.categories,
                groups=groups,
                by_column=data.nature.has_telling_features,
                embedded="embedding" in data.settings,
            )
            guards = replace(guards, familiarity=familiarity)
            of_columns = familiarity.own_reasons(len(usual))
            reasons = np.where(of_columns == "", reasons, of_columns)
        reference = Reference.fit(
            blocks(),
            probabilities,
            classes=trained.classes,
            names=watched.features,
            categories=watched.categories,
            groups=groups,
            held_out_groups=group_codes(unseen),
            reliance=shares,
        )
        confidence, correct = 1 - unseen["doubt"].to_numpy(), unseen["correct"].to_numpy()
        sureness = (
            IsotonicCalibration.of_probabilities(confidence, correct) if len(unseen) else None
        )
        guards = replace(guards, reference=reference, sureness=sureness)
        return guards, pd.Series(reasons, usual, dtype="str")

    def to_arrays(self) -> dict[str, np.ndarray]:
        own = {"cutoffs": self.cutoffs, "unused": self.unused}
        arrays = {name: array for name, array in own.items() if array is not None}
        checks = {
            "reference": self.reference,
            "topics": self.topics,
            "familiarity": self.familiarity,
        }
        for name, check in checks.items():
            arrays |= storage.prefixed(name, check.to_arrays()) if check else {}
        return arrays | storage.prefixed("sureness", vars(self.sureness) if self.sureness else {})

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], trained: Trained) -> Self:
        guards = cls(trained.layout, arrays.get("unused"), cutoffs=arrays.get("cutoffs"))
        watched, _ = guards.watched
        names, categories = watched.features, watched.categories
        if stored := storage.under("familiarity", arrays):
            familiarity = Familiarity.from_arrays(stored, names=names, categories=categories)
            guards = replace(guards, familiarity=familiarity)
        if stored := storage.under("reference", arrays):
            reference = Reference.from_arrays(
                stored, classes=trained.classes, names=names, categories=categories
            )
            guards = replace(guards, reference=reference)
        if stored := storage.under("topics", arrays):
            guards = replace(guards, topics=Topics.from_arrays(stored))
        if stored := storage.under("sureness", arrays):
            guards = replace(guards, sureness=IsotonicCalibration(**stored))
        return guards


def _reliance(
    data: Dataset, usual: np.ndarray, rows: np.ndarray, probabilities: np.ndarray
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The model's on each feature that it uses, and the others. Only a table's can be told."""
    layout = data.layout
    if not (layout.features and len(usual) and data.nature.has_telling_features):
        return None, None
    plain, places = layout.without(layout.derived)
    if not plain.has_features or len(places) > MOST_WEIGHED:
        return None, None
    from ambiguity.methods.shift.reliance import reliance  # loads scikit-learn

    some = some_rows(len(rows), layout)
    shares = reliance(
        data.inputs(rows[some])[:, places], probabilities[some], are_all=not layout.derived
    )
    unused = np.array(places)[shares == 0]
    values = data.inputs(usual)[:, unused]
    is_a_number = np.array(
        [layout.features[place] not in layout.categories for place in unused], bool
    )
    ends = [np.where(is_a_number, end.reduce(values), np.nan) for end in (np.fmin, np.fmax)]
    bounds = [np.nan_to_num(ends[0], nan=-np.inf), np.nan_to_num(ends[1], nan=np.inf)]
    return shares[shares > 0], np.array([unused, *bounds])


def some_rows(count: int, layout: Layout) -> np.ndarray:
    """The places of as many of `count` rows as a check can use, drawn at random and in order."""
    most = min(most_rows(layout.shape), MOST_BLOCKS * layout.batch_rows)
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).permutation(count)[:most])
