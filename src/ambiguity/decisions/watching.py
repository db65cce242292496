"""What each batch of decided rows is worth: as estimated without labels, and as labels show it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ambiguity.datasets.tables.spellings import respelt
from ambiguity.decisions.applying import Applied, Batch
from ambiguity.decisions.decider import Decider
from ambiguity.decisions.outcomes import Watched
from ambiguity.decisions.rule import promises_kept

MOST_DIFFERENCES = 5


def watched(decider: Decider, applied: Applied) -> list[Watched]:
    table = applied.table
    labels = labels_of(decider, applied)
    found = [_unlabelled(decider, table, batch) for batch in applied.batches]
    if labels is None:
        return found
    rows = _judged(applied, labels)
    parts = [rows.iloc[batch.rows].dropna(subset="label") for batch in applied.batches]
    promises = promises_kept(decider.rule, parts) if decider.rule else [None] * len(parts)
    return [
        replace(
            each,
            labelled=len(part),
            accuracy=1 - part["wrong"].mean(),
            accepted_error=part["wrong"][part["accepted"]].mean(),
            promise=promise,
        )
        for each, part, promise in zip(found, parts, promises, strict=True)
    ]


def labels_of(decider: Decider, applied: Applied) -> pd.Series | None:
    """As the run spells its classes. None if no row has one."""
    known = applied.source.known
    if known is None or "label" not in known:
        return None
    labels = respelt(known["label"].mask(known["label"] == "?"), decider.trained.classes)
    return labels if labels.notna().any() else None


def _unlabelled(decider: Decider, table: pd.DataFrame, batch: Batch) -> Watched:
    shift = batch.shift
    estimate = decider.outlook(table["doubt"].to_numpy()[batch.rows], shift)
    accuracy, low, high = estimate or (np.nan,) * 3
    differences = shift.differences[:MOST_DIFFERENCES] if shift else []
    return Watched(
        batch=batch.name,
        size=len(batch.rows),
        verdict=shift.verdict.value if shift else None,
        differences="; ".join(each.words for each in differences),
        accepted=1 - float(table["refer"].to_numpy()[batch.rows].mean()),
        unfamiliar=float(np.mean(table["refer_reason"].to_numpy()[batch.rows] == "unfamiliar")),
        estimated_accuracy=accuracy,
        estimated_accuracy_low=low,
        estimated_accuracy_high=high,
    )


def _judged(applied: Applied, labels: pd.Series) -> pd.DataFrame:
    table = applied.table
    known = applied.source.known
    assert known is not None
    group = known.get(applied.source.nature.series or "group")
    return pd.DataFrame(
        {
            "label": labels,
            "wrong": table["predicted"] != labels,
            "accepted": ~table["refer"],
            "group": None if group is None else pd.factorize(group, use_na_sentinel=False)[0],
        }
    )
