"""All that decides on a new case, as one object and one file.

So no rerun, whole or interrupted, can put one run's model under another's rule.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from ambiguity import storage
from ambiguity.core.cases import CasePooling
from ambiguity.core.explainer import Explainer
from ambiguity.core.gallery import Gallery
from ambiguity.core.predictions import Decisions, Predictions
from ambiguity.core.recalibration import AnyPredictions, Recalibration
from ambiguity.core.rule import Rule, has_allowed_answer
from ambiguity.core.safeguards import BatchCheck, RowCheck
from ambiguity.datasets.labels import typed_classes
from ambiguity.methods.intervals import Estimate
from ambiguity.methods.referral.sets import sets_from_cutoffs
from ambiguity.methods.shift.batches import Shift, ShiftVerdict
from ambiguity.methods.shift.outlook import estimated_accuracy, rows_to_refer
from ambiguity.models.trained import Trained

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Sampling:
    """How the passes were drawn and scored that the rule was set on."""

    passes: int
    bins: int
    seed: int
    masks: str = "shared"  # as in `sample`
    cases: CasePooling | None = None  # where several rows are one case

    @property
    def per(self) -> str | None:
        return self.cases.per if self.cases else None


@dataclass(frozen=True)
class Decider:
    """A model with all that `calibrate` adds to it. Without a rule, it refers every row."""

    trained: Trained  # with its preprocessing
    sampling: Sampling
    recalibration: Recalibration | None = None
    rule: Rule | None = None
    set_cutoffs: np.ndarray | None = None  # (K,) the probability that puts a class in a set
    row_check: RowCheck | None = None
    batch_check: BatchCheck | None = None
    backbone: Arrays = field(default_factory=dict)  # the network that embeds images or texts
    explainer: Explainer | None = None
    gallery: Gallery | None = None
    repeat_share: float = 0  # of the rows that it was fitted on, those that equal another

    @property
    def typed_classes(self) -> np.ndarray:
        """The classes, in the type in which the labels were given."""
        return typed_classes(
            self.trained.classes, self.trained.facts.source.get("label_type", "str")
        )

    @property
    def costs(self) -> dict[str, float]:
        """Of a wrong answer for a case of each class, where that is not 1."""
        costs = self.recalibration.costs if self.recalibration else []
        by_class = zip(self.trained.classes, costs, strict=False)
        return {name: cost for name, cost in by_class if cost != 1}

    @property
    def check_of_outputs(self) -> BatchCheck | None:
        """What judges a single row's probabilities. One that knows those of cases cannot."""
        return None if self.sampling.per else self.batch_check

    def recalibrated(self, predictions: AnyPredictions) -> AnyPredictions:
        """The model's own predictions as the rule takes them."""
        return self.recalibration(predictions) if self.recalibration else predictions

    def decide(
        self,
        predictions: Predictions,
        shift: Shift | None = None,
        *,
        is_sure: np.ndarray | None = None,
    ) -> Decisions:
        """Accept or refer each of some `recalibrated` predictions, whose batch has this `shift`.

        Cross-fitting says itself which rows are sure. Otherwise the rule does.
        """
        rule = self.rule
        if is_sure is None:
            is_sure = rule.accepts(predictions) if rule else np.zeros(len(predictions), bool)
        reasons = {  # the first that applies is given
            "unfamiliar": ~predictions.is_familiar,
            "shift": self._held_for_shift(predictions, is_sure & predictions.is_familiar, shift),
            "only": ~has_allowed_answer(predictions, rule.risk) if rule else np.False_,
            "doubt": ~is_sure,
        }
        sets = None
        if self.set_cutoffs is not None:
            sets = sets_from_cutoffs(
                predictions.probabilities, self.set_cutoffs, predictions.predicted
            )
        return Decisions(np.select(list(reasons.values()), list(reasons), default=""), sets)

    def estimated_accuracy(self, predictions: Predictions, shift: Shift | None) -> Estimate | None:
        """The accuracy to expect of these predictions, if that can be told without their labels."""
        confidence = self._calibrated_confidence(predictions)
        if confidence is None or not (shift and self.rule and len(predictions)):
            return None
        classes = len(self.trained.classes)
        return estimated_accuracy(confidence, shift, classes, self.rule.calibration_size)

    def _held_for_shift(
        self, predictions: Predictions, is_acceptable: np.ndarray, shift: Shift | None
    ) -> np.ndarray:
        """A shifted batch is held whole, and of a changed one the most doubtful rows."""
        is_held = np.full(len(predictions), bool(shift and shift.shifted))
        if shift and shift.verdict is ShiftVerdict.CHANGED and self.rule:
            confidence = self._calibrated_confidence(predictions)
            if confidence is not None:
                is_held = rows_to_refer(confidence, is_acceptable, self.rule.risk, shift.harm)
        return is_held if shift is None or shift.suspects is None else is_held & shift.suspects

    def _calibrated_confidence(self, predictions: Predictions) -> np.ndarray | None:
        isotonic = self.batch_check and self.batch_check.accuracy_by_confidence
        return isotonic(1 - predictions.scores["doubt"]) if isotonic else None

    def save(self, path: Path, about: Mapping[str, Any] | None = None) -> None:
        """As one safetensors file, whose metadata also hold what `about` adds."""
        parts = {
            "model": self.trained.arrays,
            "sets": {} if self.set_cutoffs is None else {"cutoffs": self.set_cutoffs},
            "row_check": self.row_check.to_arrays() if self.row_check else {},
            "batch_check": self.batch_check.to_arrays() if self.batch_check else {},
            "backbone": self.backbone,
            "explainer": self.explainer.to_arrays() if self.explainer else {},
            "gallery": self.gallery.to_arrays() if self.gallery else {},
        }
        arrays: Arrays = {}
        for name, part in parts.items():
            arrays |= storage.prefixed(name, part)
        metadata = {
            "model": self.trained.about,
            "sampling": self.sampling,
            "recalibration": self.recalibration,
            "rule": self.rule,
            "repeat_share": self.repeat_share,
        }
        storage.write_tensors(path, arrays, metadata | dict(about or {}))

    @classmethod
    def from_stored(cls, arrays: Arrays, about: Mapping[str, Any]) -> Self:
        """From what `save` wrote in today's format."""
        trained = Trained.of(storage.under("model", arrays), about["model"])
        decider = cls(
            trained=trained,
            sampling=storage.parse(Sampling, about["sampling"]),
            set_cutoffs=arrays.get("sets/cutoffs"),
            backbone=storage.under("backbone", arrays),
            repeat_share=about.get("repeat_share", 0),
        )
        parts: dict[str, Any] = {}
        if about["recalibration"]:
            parts["recalibration"] = storage.parse(Recalibration, about["recalibration"])
        if about["rule"]:
            parts["rule"] = storage.parse(Rule, about["rule"])
        if stored := storage.under("row_check", arrays):
            parts["row_check"] = RowCheck.from_arrays(stored, trained)
        if stored := storage.under("batch_check", arrays):
            parts["batch_check"] = BatchCheck.from_arrays(stored, trained)
        if stored := storage.under("explainer", arrays):
            parts["explainer"] = Explainer.from_arrays(stored)
        if stored := storage.under("gallery", arrays):
            parts["gallery"] = Gallery.from_arrays(stored)
        return replace(decider, **parts)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.from_stored(*storage.read_tensors(path))
