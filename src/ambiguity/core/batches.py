"""How each batch of new rows fares: by estimate, and by any labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from ambiguity.core.decider import Decider
from ambiguity.core.deciding import Applied, Batch
from ambiguity.core.predictions import Outcomes
from ambiguity.core.rule import Rule
from ambiguity.datasets.dataset import Source
from ambiguity.datasets.found import are_of_new_sites
from ambiguity.datasets.tables.classes import new_label_note, new_labels
from ambiguity.methods.referral.random_labels import random_sample
from ambiguity.methods.referral.watching import Promise, Standing, Watched, standings

MOST_DIFFERENCES = 5
TRAINING_NOTE = "The labels of rows that the model or its rule was fitted on are left out."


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
    audited: int = 0  # the labelled rows that were marked as a check
    accuracy: float = np.nan
    checked: int = 0  # the automatic decisions in the random sample
    accepted_error: float = np.nan  # among those
    # For each class in that sample: how many were decided wrongly, and how many it has.
    missed_by_class: dict[str, tuple[int, int]] = field(default_factory=dict)
    unanswered: int = 0  # the sample's referred rows that lack a label, and may be of any class
    promise: str | None = None
    promised: bool = False  # by the rule, or since random labels bear it out; else a mere aim
    label_note: str = ""  # on the labels that judge nothing, or are none of the model's classes


@dataclass(frozen=True)
class Origins:
    """What is known of how some new rows came by their labels. Any other label counts as random."""

    is_training: np.ndarray  # (N,) the model or its rule was fitted on the row
    is_chosen: np.ndarray  # (N,) it got its label for being referred, or otherwise by need
    is_audit: np.ndarray  # (N,)
    unlabelled: int = 0  # further referred rows that the same random sample would have
    reasons: np.ndarray | None = None  # (N,) the `refer_reason` that a row got before, or None


def summarise_batches(
    decider: Decider, applied: Applied, origins: Origins | None = None
) -> list[BatchSummary]:
    summaries = [_without_labels(decider, applied, batch) for batch in applied.batches]
    labels = labels_of(applied.source, applied.predictions.classes)
    if labels is None:
        return summaries
    origins = origins or Origins(*np.zeros((3, len(labels)), bool))
    rows = pd.DataFrame(
        {
            "batch": 0,
            "group": groups_of(applied.source),
            "accepted": applied.decisions.accepted,
            "predicted": applied.predictions.answers(),
            "label": labels.mask(origins.is_training),
            "audit": origins.is_audit,
        }
    )
    rows["is_labelled"] = rows["label"].notna()
    samples = []
    for index, batch in enumerate(applied.batches):
        own = rows.iloc[batch.rows].assign(batch=index)
        own = own[~(origins.is_training | origins.is_chosen)[batch.rows]]
        samples.append(own[random_sample(own, are_labels_random=True)] if len(own) else own)
    absent = rows.iloc[np.zeros(origins.unlabelled, int)]
    absent = absent.assign(batch=len(samples) - 1, group=None, accepted=False, label=None)
    found = None
    if decider.rule and rows["is_labelled"].any():
        found = standings(pd.concat([*samples, absent]), len(samples), watched(decider.rule))

    for index, batch in enumerate(applied.batches):
        labelled = rows.iloc[batch.rows].dropna(subset="label")
        summaries[index] = replace(
            with_verdict(summaries[index], samples[index], found[index] if found else None),
            labelled=len(labelled),
            audited=int(labelled["audit"].sum()),
            accuracy=_mean(labelled["label"] == labelled["predicted"]),
            label_note=_label_note(applied, labels, origins, batch.rows),
        )
    return summaries


Summary = TypeVar("Summary", bound=BatchSummary)


def with_verdict(summary: Summary, sample: pd.DataFrame, standing: Standing | None) -> Summary:
    """With what a batch's random `sample` shows. Without an accepted row, that is nothing."""
    decided = sample[sample["accepted"].astype(bool)]
    by_class = misses_by_class(sample)
    summary = replace(
        summary,
        checked=len(decided),
        accepted_error=_mean(decided["label"] != decided["predicted"]),
        missed_by_class={name: (missed, size) for name, missed, size in by_class.itertuples()},
        unanswered=int(sample["label"].isna().sum()),
    )
    if standing is None:
        return summary
    promise = standing.promise if len(decided) else Promise.TOO_FEW
    return replace(
        summary, promise=promise.value, promised=summary.promised or standing.is_borne_out
    )


def misses_by_class(sample: pd.DataFrame) -> pd.DataFrame:
    """For each class in a sample: how many are `missed` by an accepted answer, and its `size`."""
    is_missed = sample["accepted"].astype(bool) & (sample["label"] != sample["predicted"])
    return is_missed.groupby(sample["label"]).agg(missed="sum", size="size")


def watched(rule: Rule) -> Watched:
    """The error among accepted rows, and the misses of each class that the rule bounds."""
    risk = rule.risk
    names = [name for name in list(risk.by_class) or rule.protected if risk.can_miss(name)]
    by_class = {name: share for name in names if (share := risk.of_class(name))}
    return Watched(risk.overall, by_class)


def promise_verdict(rule: Rule, outcomes: Outcomes) -> str:
    """Whether a batch whose rows all have labels bears the promise out."""
    predictions = outcomes.predictions
    sample = {
        "batch": 0,
        "group": predictions.units,
        "accepted": outcomes.accepted,
        "predicted": predictions.answers(),
        "label": predictions.label_names,
    }
    return standings(pd.DataFrame(sample), 1, watched(rule))[0].promise.value


def labels_of(source: Source, classes: Sequence[str]) -> pd.Series | None:
    """Of new rows, as the model spells its classes; or None if they came without such a column."""
    if source.known is None or "label" not in source.known:
        return None
    return new_labels(source.known["label"], classes).reset_index(drop=True)


def groups_of(source: Source) -> np.ndarray:
    """The name of each new row's series or group, or None where it has none."""
    column = source.nature.series or "group"
    if source.known is None or column not in source.known:
        return np.full(len(source.rows), None)
    return source.known[column].to_numpy(object, na_value=None)


def _label_note(applied: Applied, labels: pd.Series, origins: Origins, rows: np.ndarray) -> str:
    assert applied.source.known is not None
    given, read = applied.source.known["label"].iloc[rows], labels.iloc[rows]
    sentences = [new_label_note(given.set_axis(read.index), read, applied.predictions.classes)]
    if (origins.is_training[rows] & read.notna()).any():
        sentences.append(TRAINING_NOTE)
    if (origins.is_chosen[rows] & read.notna()).any():
        sentences.append(
            "Rows that were not labelled at random, such as referred ones, do not judge the "
            "promise, and their accuracy is not that of all cases."
        )
    return " ".join(filter(None, sentences))


def _without_labels(decider: Decider, applied: Applied, batch: Batch) -> BatchSummary:
    shift = batch.shift
    reasons = applied.decisions.reasons[batch.rows]
    estimate = decider.estimated_accuracy(applied.predictions[batch.rows], shift)
    ruled_out = applied.source.unfamiliar
    if ruled_out is not None and (ruled_out[batch.rows] != "").all():
        estimate = None  # no row could be read, or none is of a known group
    accuracy, low, high = estimate or (np.nan,) * 3
    differences = [each.words for each in shift.differences[:MOST_DIFFERENCES]] if shift else []
    if ruled_out is not None and (new := _mean(are_of_new_sites(ruled_out[batch.rows]))) > 0:
        differences.insert(0, f"{new:.0%} of the rows are of no known group")
        low *= 1 - new  # nothing tells how many of those are right
    rule = decider.rule
    return BatchSummary(
        batch=batch.name,
        size=len(batch.rows),
        verdict=shift.verdict.value if shift else None,
        differences="; ".join(differences),
        accepted=_mean(reasons == ""),
        unfamiliar=_mean(reasons == "unfamiliar"),
        estimated_accuracy=accuracy,
        estimated_accuracy_low=low,
        estimated_accuracy_high=high,
        promised=bool(rule and rule.promised and rule.accepts_any),
    )


def _mean(flags: np.ndarray | pd.Series) -> float:
    return float(flags.mean()) if len(flags) else np.nan
