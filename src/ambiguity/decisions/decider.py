"""All that decides on a new case, as one object and one file.

The score job makes and judges it, and `predict` applies it. So no rerun, whole or interrupted, can
put one run's model under another's rule.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.decisions.explainer import Explainer
from ambiguity.decisions.predictions import as_arrays
from ambiguity.decisions.rule import Rule
from ambiguity.decisions.safeguards import Safeguards
from ambiguity.methods.referral.costs import NO_COSTS, Costs
from ambiguity.methods.referral.sets import sets_from_cutoffs
from ambiguity.methods.shift.batches import Counts, Shift, ShiftVerdict
from ambiguity.methods.shift.outlook import Estimate, estimated_accuracy, too_doubtful
from ambiguity.models.trained import Trained


@dataclass(frozen=True)
class Sampling:
    """How the passes were drawn and scored that the rule was set on."""

    passes: int
    bins: int
    seed: int
    masks: str = "shared"  # as in `sample`


@dataclass(frozen=True)
class Decider:
    trained: Trained  # with its preprocessing
    sampling: Sampling
    safeguards: Safeguards
    rule: Rule | None = None  # a thinned run has none, and refers everything
    costs: Costs = NO_COSTS
    backbone: dict[str, np.ndarray] = field(default_factory=dict)  # that embeds images, if any
    explainer: Explainer | None = None

    def decide(self, rows: Mapping[str, np.ndarray], shift: Shift | None) -> dict[str, np.ndarray]:
        """The decisions and sets for the columns of `scores_of` and `unfamiliar_because`."""
        is_unfamiliar = rows["unfamiliar_because"] != ""
        sure = np.zeros(len(is_unfamiliar), bool)
        held_back = np.full(len(sure), shift is not None and shift.shifted)
        if self.rule:
            sure = self.rule.is_sure(rows, self.trained.classes, self.costs)
            if shift and shift.verdict is ShiftVerdict.CHANGED and self.safeguards.sureness:
                chances = self.safeguards.sureness(1 - rows["doubt"])
                held_back = too_doubtful(chances, sure & ~is_unfamiliar, self.rule.risk, shift.harm)
        applies = {"unfamiliar": is_unfamiliar, "shift": held_back, "doubt": ~sure}  # by precedence
        reasons = np.select(list(applies.values()), list(applies), default="")
        return {"refer": reasons != "", "refer_reason": reasons, "prediction_set": self._sets(rows)}

    def decided(self, predictions: pd.DataFrame, shift: Shift | None = None) -> pd.DataFrame:
        """Likewise for a table of `read_predictions`."""
        decisions = self.decide(as_arrays(predictions, self.trained.classes), shift)
        return predictions.assign(**decisions).astype({"prediction_set": "str"})

    def shift(
        self,
        blocks: Iterable[np.ndarray],
        rows: Mapping[str, np.ndarray],
        groups: np.ndarray | None,
        with_recent: Callable[[Counts], Counts] | None = None,
    ) -> Shift | None:
        """How `some_rows` of new data differ from the old. None where it cannot check that."""
        if self.safeguards.reference is None:
            return None
        watched, places = self.safeguards.watched
        return self.safeguards.reference.compare(
            (block[:, places] for block in blocks) if watched.has_features else None,
            rows["probabilities"],
            groups=groups,
            unfamiliar=int(np.sum(rows["unfamiliar_because"] != "")),
            with_recent=with_recent,
        )

    def outlook(self, doubt: np.ndarray, shift: Shift | None) -> Estimate | None:
        """The accuracy that rows of such doubt may be expected to have. Format 2 cannot tell."""
        sureness = self.safeguards.sureness
        if not (sureness and shift and self.rule and len(doubt)):
            return None
        classes = len(self.trained.classes)
        return estimated_accuracy(sureness(1 - doubt), shift, classes, self.rule.calibration_size)

    def save(self, path: Path) -> None:
        arrays = storage.prefixed("model", self.trained.arrays)
        arrays |= storage.prefixed("safeguards", self.safeguards.to_arrays())
        arrays |= storage.prefixed("backbone", self.backbone)
        arrays |= storage.prefixed(
            "explainer", self.explainer.to_arrays() if self.explainer else {}
        )
        about = {"model": self.trained.about, "sampling": self.sampling, "rule": self.rule}
        storage.write_tensors(path, arrays, about | {"costs": self.costs})

    @classmethod
    def load(cls, path: Path) -> "Decider":
        arrays, about = storage.read_tensors(path)
        trained = Trained.of(storage.under("model", arrays), about["model"])
        explainer = storage.under("explainer", arrays)
        return cls(
            trained=trained,
            sampling=storage.parse(Sampling, about["sampling"]),
            rule=storage.parse(Rule, about["rule"]) if about["rule"] else None,
            safeguards=Safeguards.from_arrays(storage.under("safeguards", arrays), trained),
            costs=storage.parse(Costs, about["costs"]),
            backbone=storage.under("backbone", arrays),
            explainer=Explainer.from_arrays(explainer) if explainer else None,
        )

    def _sets(self, rows: Mapping[str, np.ndarray]) -> np.ndarray:
        """Each row's prediction set as a JSON list of classes, or None."""
        if self.safeguards.cutoffs is None:
            return np.full(len(rows["place"]), None)
        members = sets_from_cutoffs(rows["probabilities"], self.safeguards.cutoffs, rows["place"])
        packed = np.ascontiguousarray(np.packbits(members, axis=1))
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        _, first, which = np.unique(keys, return_index=True, return_inverse=True)
        classes = np.array(self.trained.classes)
        texts = [json.dumps(classes[row].tolist(), ensure_ascii=False) for row in members[first]]
        return np.array(texts, object)[which]
