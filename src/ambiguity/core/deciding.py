"""From checked predictions to decisions: what is held, released or stopped, and what is audited."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.core.audits import AUDIT_SHARE, Audits
from ambiguity.core.decider import Decider
from ambiguity.core.predictions import Decisions, Predictions
from ambiguity.core.safeguards import ignoring_shift
from ambiguity.datasets.dataset import KEYS, Source, metadata_name
from ambiguity.datasets.found import are_of_new_sites
from ambiguity.methods.referral.watching import Promise
from ambiguity.methods.scoring.scores import SCORES
from ambiguity.methods.shift.batches import Shift, ShiftVerdict

_as_text = partial(pd.array, dtype=pd.api.types.pandas_dtype("str"))  # spares pandas a guess


@dataclass(frozen=True)
class Batch:
    """Some of the new rows, which are checked together."""

    name: str
    rows: np.ndarray
    shift: Shift | None  # None where the decider cannot check for one
    with_recent: bool = False  # it was too small, and the recent calls were checked with it
    # Of a shifted batch: the rows that were compared with the old, and the model's inputs for them.
    compared: np.ndarray | None = None
    inputs: np.ndarray | None = None

    @property
    def is_shifted(self) -> bool:
        return bool(self.shift and self.shift.shifted)


@dataclass(frozen=True)
class Checked:
    """New rows with their predictions and checks, all in the order of the input."""

    source: Source
    predictions: Predictions
    audits: Audits
    batches: list[Batch]
    explanations: np.ndarray | None


@dataclass(frozen=True)
class Applied(Checked):
    """The same with their decisions."""

    decisions: Decisions
    is_sure: np.ndarray  # (N,) accepted, or so it would be if nothing held or stopped it

    def table(self, typed_classes: np.ndarray | None = None) -> pd.DataFrame:
        """The table of `predict`, with the classes as text or as these values (K,)."""
        return pd.DataFrame(self.columns(typed_classes), copy=False)

    def columns(self, typed_classes: np.ndarray | None = None) -> dict[str, Any]:
        predictions = self.predictions
        classes = predictions.classes if typed_classes is None else typed_classes.tolist()
        decisions = self.decisions.columns(classes)
        by_class = zip(predictions.classes, predictions.probabilities.T, strict=True)
        table = {
            "id": self.source.rows["id"].array,
            "predicted": predictions.answers(typed_classes),
        }
        table |= {f"p_{name}": probabilities for name, probabilities in by_class}
        table |= {name: predictions.scores[name] for name in SCORES}
        table["refer"] = decisions["refer"]
        table["refer_reason"] = _as_text(decisions["refer_reason"])
        table["unfamiliar_because"] = _as_text(predictions.unfamiliar_because)
        table["prediction_set"] = _as_text(decisions["prediction_set"])
        table["audit"] = self.audits.is_marked
        table["key"] = _as_text(self.audits.keys)
        if self.explanations is not None:
            table["because"] = self.explanations
        for name in self.source.rows:
            if name not in KEYS:
                table[metadata_name(name, table)] = self.source.rows[name].array
        return table


@dataclass(frozen=True)
class Lessons:
    """What people's answers have shown that bears on one batch."""

    is_stopped: bool = False  # the audits have broken the rule's promise
    # The rest is for a shifted batch.
    trial: Promise = Promise.TOO_FEW  # on its marked rows, or on those of a batch like it
    least_probability: float = 0  # of the answers that it speaks for
    is_vouched: np.ndarray | None = None  # (n,) its unfamiliar rows that the trial speaks for
    is_answered: np.ndarray | None = None  # (n,)


def decided(
    decider: Decider,
    checked: Checked,
    *,
    audit: float = AUDIT_SHARE,
    ignore_shift: bool = False,
    lessons: Lessons | None = None,
) -> Applied:
    """Decide the rows batch by batch, and mark that share of the accepted ones for an `audit`.

    Only a call of one batch has `lessons`.
    """
    if ignore_shift:
        checked = replace(checked, predictions=ignoring_shift(checked.predictions))
    parts = [
        _decide_batch(decider, checked, batch, lessons or Lessons(), audit, ignore_shift)
        for batch in checked.batches
    ]
    batches, predictions, decisions, audits, is_sure = zip(*parts, strict=True)
    in_order = np.argsort(np.concatenate([batch.rows for batch in batches]))
    return Applied(
        source=checked.source,
        predictions=Predictions.concatenate(predictions)[in_order],
        audits=Audits.concatenate(audits)[in_order],
        batches=list(batches),
        explanations=checked.explanations,
        decisions=Decisions.concatenate(decisions)[in_order],
        is_sure=np.concatenate(is_sure)[in_order],
    )


def _decide_batch(
    decider: Decider,
    checked: Checked,
    batch: Batch,
    lessons: Lessons,
    audit: float,
    ignore_shift: bool,
) -> tuple[Batch, Predictions, Decisions, Audits, np.ndarray]:
    """The batch with its verdict, and its rows' parts of `Applied`."""
    predictions, audits = checked.predictions[batch.rows], checked.audits[batch.rows]
    shift = None if ignore_shift else batch.shift
    if shift and shift.shifted and lessons.trial is Promise.HOLDS:
        if lessons.is_vouched is not None:
            because = np.where(lessons.is_vouched, "", predictions.unfamiliar_because)
            predictions = replace(predictions, unfamiliar_because=because)
        decisions = decider.decide(predictions)
        is_sure = decisions.accepted
        is_uncovered = is_sure & (predictions.confidence < lessons.least_probability)
        decisions = replace(decisions, reasons=np.where(is_uncovered, "shift", decisions.reasons))
        released = replace(batch, shift=replace(shift, verdict=ShiftVerdict.RELEASED))
        return released, predictions, decisions, audits.marking(is_sure, audit), is_sure

    decisions = decider.decide(predictions, shift)
    is_sure = decisions.accepted
    audits = audits.marking(is_sure, audit)
    if shift and shift.shifted:
        is_tried = trial_rows(decider, checked, batch)
        is_sure = is_sure | is_tried
        if lessons.trial is Promise.TOO_FEW:
            audits = audits.for_a_trial(is_tried, lessons.is_answered)
    if lessons.is_stopped:
        has_a_reason = np.isin(decisions.reasons, ["unfamiliar", "shift"])
        decisions = replace(decisions, reasons=np.where(has_a_reason, decisions.reasons, "broken"))
    return batch, predictions, decisions, audits, is_sure


def are_readable(source: Source) -> np.ndarray:
    """Which new rows the reader has not ruled out, other than for being of a new site."""
    reasons = source.unfamiliar
    if reasons is None:
        return np.ones(len(source.rows), bool)
    return (reasons == "") | are_of_new_sites(reasons)


def trial_rows(decider: Decider, checked: Checked, batch: Batch) -> np.ndarray:
    """Which rows of a shifted batch a release would decide.

    Its unfamiliar rows are among them only where they are the most, as then they are the shift.
    """
    predictions = checked.predictions[batch.rows]
    if decider.rule is None:
        return np.zeros(len(predictions), bool)
    is_tried = decider.rule.accepts(predictions) & are_readable(checked.source)[batch.rows]
    if batch.shift and batch.shift.suspects is not None:
        is_tried &= batch.shift.suspects
    is_familiar = is_tried & predictions.is_familiar
    return is_familiar if 2 * is_familiar.sum() >= is_tried.sum() else is_tried
