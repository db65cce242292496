"""All that decides on a new case, as one object and one file.

The score job makes and judges it, and `predict` applies it. So no rerun, whole or interrupted, can
put one run's model under another's rule.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.datasets.dataset import Layout, joined
from ambiguity.decisions.predictions import probabilities_of
from ambiguity.decisions.rule import Rule, is_familiar
from ambiguity.methods.referral.costs import NO_COSTS, Costs
from ambiguity.methods.referral.sets import sets_from_cutoffs
from ambiguity.methods.shift.batches import Reference, Shift
from ambiguity.methods.shift.columns import most_rows
from ambiguity.methods.shift.familiarity import Familiarity
from ambiguity.methods.shift.topics import Topics
from ambiguity.models.trained import Trained

MOST_BLOCKS = 8  # of inputs that a check holds at once, which bounds its memory for large images


@dataclass(frozen=True)
class Sampling:
    """How the passes were drawn and scored that the rule was set on."""

    passes: int
    bins: int
    seed: int
    masks: str = "shared"  # as in `sample`


@dataclass(frozen=True)
class Safeguards:
    """What guards the decisions besides the threshold. A thinned run has none of it."""

    familiarity: Familiarity | None = None  # None without features or training rows
    reference: Reference | None = None  # the old rows, for the check of a whole file
    cutoffs: np.ndarray | None = None  # (K,) of the prediction sets; None without rows to set them
    topics: Topics | None = None  # None without free text

    @property
    def checks_rows(self) -> bool:
        """Whether any row can be found unfamiliar."""
        return bool(self.topics or (self.familiarity and self.familiarity.is_made))

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {} if self.cutoffs is None else {"cutoffs": self.cutoffs}
        if self.reference:
            arrays |= storage.prefixed("reference", self.reference.to_arrays())
        if self.topics:
            arrays |= storage.prefixed("topics", self.topics.to_arrays())
        if self.familiarity:
            arrays |= storage.prefixed("familiarity", self.familiarity.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], trained: Trained) -> "Safeguards":
        plain, _ = trained.layout.plain()
        names = plain.features
        categories = plain.categories
        familiarity = reference = None
        if stored := storage.under("familiarity", arrays):
            familiarity = Familiarity.from_arrays(stored, names=names, categories=categories)
        if stored := storage.under("reference", arrays):
            reference = Reference.from_arrays(
                stored, classes=trained.classes, names=names, categories=categories
            )
        topics = Topics.from_arrays(stored) if (stored := storage.under("topics", arrays)) else None
        return cls(familiarity, reference, arrays.get("cutoffs"), topics)


@dataclass(frozen=True)
class Decider:
    trained: Trained  # with its preprocessing
    sampling: Sampling
    rule: Rule | None = None  # a thinned run has none, and refers everything
    safeguards: Safeguards = field(default_factory=Safeguards)
    costs: Costs = NO_COSTS
    backbone: dict[str, np.ndarray] = field(default_factory=dict)  # that embeds images, if any

    def unfamiliar_because(self, inputs: np.ndarray, texts: pd.DataFrame) -> np.ndarray:
        """Why each row is unfamiliar, or "" where it is not."""
        layout = self.trained.layout
        reasons = np.full(len(inputs), "", dtype=object)
        if topics := self.safeguards.topics:
            reasons = topics.reasons(joined(texts), layout.vectors(inputs))
        if familiarity := self.safeguards.familiarity:
            of_columns = familiarity.reasons(inputs[:, layout.plain()[1]])
            reasons = np.where(of_columns == "", reasons, of_columns)
        return reasons

    def decide(
        self, predictions: pd.DataFrame, probabilities: np.ndarray, *, shifted: bool = False
    ) -> pd.DataFrame:
        """Predictions with scores and `unfamiliar_because` get their decision and their set."""
        sure = np.zeros(len(predictions), bool)
        if self.rule:
            sure = self.rule.is_sure(predictions, probabilities, self.trained.classes, self.costs)
        applies = {  # in order of precedence
            "unfamiliar": ~is_familiar(predictions),
            "shift": np.full(len(predictions), shifted),
            "doubt": ~sure,
        }
        reasons = np.select(list(applies.values()), list(applies), default="")
        sets = pd.Series(self._sets(predictions, probabilities), predictions.index, dtype="str")
        return predictions.assign(refer=reasons != "", refer_reason=reasons, prediction_set=sets)

    def decided(self, predictions: pd.DataFrame, *, shifted: bool = False) -> pd.DataFrame:
        """Likewise for those of `read_predictions`, which hold their probabilities."""
        probabilities = probabilities_of(predictions, len(self.trained.classes))
        return self.decide(predictions, probabilities, shifted=shifted)

    def shift(
        self, blocks: Iterable[np.ndarray], probabilities: np.ndarray, groups: np.ndarray | None
    ) -> Shift | None:
        """How `some_rows` of new data differ from the old. None where it cannot check that."""
        if self.safeguards.reference is None:
            return None
        plain, places = self.trained.layout.plain()
        inputs = (block[:, places] for block in blocks) if plain.has_features else None
        return self.safeguards.reference.compare(inputs, probabilities, groups=groups)

    def save(self, path: Path) -> None:
        arrays = storage.prefixed("model", self.trained.arrays)
        arrays |= storage.prefixed("safeguards", self.safeguards.to_arrays())
        arrays |= storage.prefixed("backbone", self.backbone)
        about = {"model": self.trained.about, "sampling": self.sampling, "rule": self.rule}
        storage.write_tensors(path, arrays, about | {"costs": self.costs})

    @classmethod
    def load(cls, path: Path) -> "Decider":
        arrays, about = storage.read_tensors(path)
        trained = Trained.of(storage.under("model", arrays), about["model"])
        return cls(
            trained=trained,
            sampling=storage.parse(Sampling, about["sampling"]),
            rule=storage.parse(Rule, about["rule"]) if about["rule"] else None,
            safeguards=Safeguards.from_arrays(storage.under("safeguards", arrays), trained),
            costs=storage.parse(Costs, about["costs"]),
            backbone=storage.under("backbone", arrays),
        )

    def _sets(self, predictions: pd.DataFrame, probabilities: np.ndarray) -> np.ndarray | None:
        """Each row's prediction set, as a JSON list of classes."""
        if self.safeguards.cutoffs is None:
            return None
        predicted = pd.Index(self.trained.classes).get_indexer(predictions["predicted"])
        members = sets_from_cutoffs(probabilities, self.safeguards.cutoffs, predicted)
        distinct, which = np.unique(members, axis=0, return_inverse=True)
        classes = np.array(self.trained.classes)
        texts = [json.dumps(classes[row].tolist(), ensure_ascii=False) for row in distinct]
        return np.array(texts, object)[which.ravel()]


def some_rows(count: int, layout: Layout) -> np.ndarray:
    """The places of as many of `count` rows as a check can use, drawn at random and in order."""
    most = min(most_rows(layout.shape), MOST_BLOCKS * layout.batch_rows)
    return np.sort(np.random.default_rng(0).permutation(count)[:most])
