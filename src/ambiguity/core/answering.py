"""What a caller is told about new rows: notes, warnings, and the frame that Python gets."""

import math
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ambiguity.checks import counted, listing
from ambiguity.core.batches import BatchSummary
from ambiguity.core.decider import Decider
from ambiguity.core.deciding import Applied
from ambiguity.datasets.repeats import FEW_REPEATS
from ambiguity.methods.referral.watching import Promise
from ambiguity.methods.scoring.scores import SCORES
from ambiguity.methods.shift.batches import ShiftVerdict

STOPPED = (
    "The audits show more errors or misses than the risk allows, so the promise is broken and the "
    "rule is stopped. `ambiguity monitor` shows since when, and `ambiguity adapt` makes a new rule."
)


def decision_frame(
    decider: Decider,
    applied: Applied,
    summary: BatchSummary,
    *,
    index: pd.Index | None,
    ignore_shift: bool = False,
    further_notes: Sequence[str] = (),
) -> pd.DataFrame:
    """The table of `predict` for one batch, with labels in their own type and no NaN for JSON.

    Its `attrs` are the batch's summary and notes. Warnings go to the caller's caller.
    """
    for caution in cautions(applied, summary, ignore_shift):
        warnings.warn(caution, stacklevel=3)
    columns = applied.columns(decider.typed_classes)
    for name in SCORES:
        if (is_unknown := np.isnan(columns[name])).any():
            columns[name] = pd.arrays.FloatingArray(columns[name].copy(), is_unknown)
    if applied.decisions.sets is None:
        columns["prediction_set"] = None
    table = pd.DataFrame(columns, index, copy=False)
    table.attrs = {
        name: None if isinstance(value, float) and math.isnan(value) else value
        for name, value in vars(summary).items()
    }
    table.attrs["notes"] = [*further_notes, *notes(decider, applied, summary)]
    return table


def notes(decider: Decider, applied: Applied, batch: BatchSummary) -> list[str]:
    """What is worth knowing about the decisions on one batch."""
    found = list(applied.source.notes)
    if batch.label_note:
        found.append(batch.label_note)
    rule = decider.rule
    if rule and not decider.batch_check:
        found.append(
            "These results are of format 1, so the checks for unfamiliar rows and for a shifted "
            "file were not made, and there are no prediction sets. Run their config again to get "
            "them."
        )
    if rule and rule.promised and rule.accepts_any and rule.unprotected:
        found.append(
            f"Classes with too few cases for a promise of their own: {listing(rule.unprotected)}."
        )
    if rule and rule.is_kept_on_average and rule.accepts_any and rule.unprotected:
        found.append(f"The risk is not kept even on average for: {listing(rule.unprotected)}.")
    if decider.batch_check and not (decider.row_check and decider.row_check.is_made):
        found.append(
            "The check for unfamiliar rows was not made: the run has no features, or too few "
            "training rows or groups to show what is usual."
        )
    if batch.verdict == ShiftVerdict.TOO_FEW and batch.unfamiliar < 1:
        found.append("The new data are too few to tell whether they are like the old.")
    if batch.verdict == ShiftVerdict.CHANGED:
        found.append(
            f"{_subject(applied)} have changed, but the old data still cover them: "
            f"{batch.differences}."
        )
    if batch.verdict == ShiftVerdict.RELEASED:
        found.append(
            f"{_subject(applied)} have shifted, but answers for them or for data like them have "
            "shown no harm, so they are decided automatically again."
        )
    if batch.size == 1 and not applied.source.id_column and decider.repeat_share >= FEW_REPEATS:
        found.append(
            "Different cases often have equal rows here, and without an id they share one key and "
            "one audit. Give each an `id`, so that the audits can check the promise."
        )
    if batch.unfamiliar:
        unfamiliar = np.flatnonzero(~applied.predictions.is_familiar)
        first = unfamiliar[0]
        found.append(
            f"Referred as unfamiliar: {len(unfamiliar):,} of {batch.size:,}. The first has the id "
            f"{applied.source.rows['id'].iloc[first]}: "
            f"{applied.predictions.unfamiliar_because[first]}."
        )
    return found


def cautions(applied: Applied, batch: BatchSummary, ignore_shift: bool) -> list[str]:
    """What is wrong with the decisions on one batch."""
    found = []
    if batch.verdict == ShiftVerdict.SHIFTED:
        effect = "The shift is ignored, as asked." if ignore_shift else _hold_in_words(applied)
        found.append(f"{_subject(applied)} have shifted: {batch.differences}. {effect}")
    if (applied.decisions.reasons == "broken").any():
        found.append(STOPPED)
    if batch.promise == Promise.BROKEN:
        found.append(
            "The labels show more errors or misses than the risk allows. `ambiguity adapt` makes "
            "a new rule from them."
        )
    return found


def _hold_in_words(applied: Applied) -> str:
    (batch,) = applied.batches
    held = "Such rows are" if batch.with_recent else "Every row is"
    words = f"{held} referred; --ignore-shift decides them all the same."
    if marked := int((applied.audits.is_marked & ~applied.decisions.accepted).sum()):
        return (
            f"{words} To learn whether the shift does harm, label the {counted(marked, 'row')} "
            "marked `audit`, and give those to `ambiguity feedback`."
        )
    if applied.is_sure.any():
        return f"{words} No answer has released them. `ambiguity adapt` learns from answers."
    return words


def _subject(applied: Applied) -> str:
    return "The recent calls" if applied.batches[0].with_recent else "The new data"
