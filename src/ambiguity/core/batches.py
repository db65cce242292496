"""New rows with their decisions, and how each batch fares: by estimate, and by any labels."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ambiguity.core.decider import Decider
from ambiguity.core.predictions import Decisions, Outcomes, Predictions
from ambiguity.core.rule import Rule
from ambiguity.datasets.dataset import KEYS, Source, metadata_name
from ambiguity.datasets.found import are_of_new_sites
from ambiguity.datasets.tables.classes import new_label_note, new_labels
from ambiguity.methods.referral.watching import Trials, verdicts
from ambiguity.methods.scoring.scores import SCORES
from ambiguity.methods.shift.batches import Shift, ShiftVerdict

MOST_DIFFERENCES = 5


@dataclass(frozen=True)
class Batch:
    """Some of the new rows, which are checked together."""

    name: str
    rows: np.ndarray
    shift: Shift | None  # None where the decider cannot check for one
    with_recent: bool = False  # it was too small, and the recent calls were checked with it


@dataclass(frozen=True)
class Applied:
    """New rows with their predictions and decisions, all in the order of the input."""

    source: Source
    predictions: Predictions
    decisions: Decisions
    batches: list[Batch]
    explanations: np.ndarray | None = None

    def table(self, typed_classes: np.ndarray | None = None) -> pd.DataFrame:
        """The table of `predict`, with the classes as text or as these values (K,)."""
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
        table |= {name: decisions[name] for name in ("refer", "refer_reason")}
        table["unfamiliar_because"] = predictions.unfamiliar_because
        table["prediction_set"] = pd.array(decisions["prediction_set"], dtype="str")
        if self.explanations is not None:
            table["because"] = self.explanations
        for name in self.source.rows:
            if name not in KEYS:
                table[metadata_name(name, table)] = self.source.rows[name].array
        return pd.DataFrame(table, copy=False)


@dataclass(frozen=True, kw_only=True)
class BatchSummary:
    """A row of the table `monitor`. What cannot be told is NaN, or None."""

    batch: str
    size: int
    verdict: str | None
    differences: str
    accepted: float
    unfamiliar: float
    estimated_accuracy: float
    estimated_accuracy_low: float
    estimated_accuracy_high: float
    labelled: int = 0
    accuracy: float = np.nan
    accepted_error: float = np.nan
    promise: str | None = None
    on_average: bool = False  # then `promise` judges a risk that was not promised
    label_note: str = ""  # on the labels that are none of the model's classes


def summarise_batches(decider: Decider, applied: Applied) -> list[BatchSummary]:
    summaries = [_without_labels(decider, applied, batch) for batch in applied.batches]
    summaries = [
        replace(summary, label_note=note)
        for summary, note in zip(summaries, _label_notes(applied), strict=True)
    ]
    outcomes = outcomes_of(applied)
    if outcomes is None:
        return summaries
    parts = [outcomes[np.isin(outcomes.predictions.rows, batch.rows)] for batch in applied.batches]
    promises = promise_verdicts(decider.rule, parts) if decider.rule else [None] * len(parts)
    return [
        replace(
            summary,
            labelled=len(part),
            accuracy=_mean(part.predictions.correct),
            accepted_error=_mean(part.missed[part.accepted]),
            promise=promise,
        )
        for summary, part, promise in zip(summaries, parts, promises, strict=True)
    ]


def outcomes_of(applied: Applied) -> Outcomes | None:
    """Of the rows that came with a label, or None if none did."""
    known = applied.source.known
    if known is None or "label" not in known:
        return None
    labels = new_labels(known["label"], applied.predictions.classes)
    if labels.isna().all():
        return None
    groups = known.get(applied.source.nature.series or "group")
    labelled = applied.predictions.labelled(labels.reset_index(drop=True), groups)
    return Outcomes(labelled, applied.decisions)[labels.notna().to_numpy()]


def _label_notes(applied: Applied) -> list[str]:
    known, classes = applied.source.known, applied.predictions.classes
    if known is None or "label" not in known:
        return [""] * len(applied.batches)
    given, read = known["label"], new_labels(known["label"], classes)
    return [
        new_label_note(given.iloc[batch.rows], read.iloc[batch.rows], classes)
        for batch in applied.batches
    ]


def promise_verdicts(rule: Rule, batches: Iterable[Outcomes]) -> list[str]:
    """For each batch, whether its labels and those before it bear the promise out.

    That is about the error among accepted rows, and the misses of each class that the rule bounds.
    """
    risk = rule.risk
    classes = list(risk.by_class) or rule.protected
    classes = [name for name in classes if risk.of_class(name)]
    risks = [share for share in (risk.overall, *map(risk.of_class, classes)) if share]

    def trials(batch: Outcomes) -> list[Trials]:
        bounded = [batch.accepted] if risk.overall else []
        bounded += [batch.predictions.label_names == name for name in classes]
        missed, groups = batch.missed, batch.predictions.groups
        return [
            Trials.of(missed[rows], None if groups is None else groups[rows]) for rows in bounded
        ]

    return [verdict.value for verdict in verdicts(map(trials, batches), risks)]


def _without_labels(decider: Decider, applied: Applied, batch: Batch) -> BatchSummary:
    shift = batch.shift
    reasons = applied.decisions.reasons[batch.rows]
    estimate = decider.estimated_accuracy(applied.predictions[batch.rows], shift)
    ruled_out = applied.source.unfamiliar
    if ruled_out is not None and (ruled_out[batch.rows] != "").all():
        estimate = None  # no row could be read, and none was compared with the old
    accuracy, low, high = estimate or (np.nan,) * 3
    verdict = shift.verdict if shift else None
    differences = [each.words for each in shift.differences[:MOST_DIFFERENCES]] if shift else []
    if ruled_out is not None and (new := _mean(are_of_new_sites(ruled_out[batch.rows]))) > 0:
        differences.insert(0, f"{new:.0%} of the rows are of no known group")
        low *= 1 - new  # nothing tells how many of those are right
        verdict = ShiftVerdict.SHIFTED if new == 1 else verdict
    return BatchSummary(
        batch=batch.name,
        size=len(batch.rows),
        verdict=verdict.value if verdict else None,
        differences="; ".join(differences),
        accepted=_mean(reasons == ""),
        unfamiliar=_mean(reasons == "unfamiliar"),
        estimated_accuracy=accuracy,
        estimated_accuracy_low=low,
        estimated_accuracy_high=high,
        on_average=bool(decider.rule and decider.rule.risk.on_average),
    )


def _mean(flags: np.ndarray) -> float:
    return float(flags.mean()) if len(flags) else np.nan
