"""The rows that go to people, as the log keeps them for `review` and `adapt`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.core.audits import Audits
from ambiguity.core.batches import groups_of
from ambiguity.core.predictions import Predictions
from ambiguity.datasets.dataset import KEY, KEYS, SITE, Given, Layout, Nature, Source
from ambiguity.loop.log import OWN, Transaction
from ambiguity.workflow.digests import digest

AUDIT = "audit"  # the reasons for which a row that is not referred goes to a person
SELECTED = "selected"
CASE_COLUMNS = ["(reason)", "(turn)", "(predicted)", "(probability)"]
WAITING = f"{OWN} AND key NOT IN (SELECT key FROM answers)"
ANSWERED = f"{OWN} AND key IN (SELECT key FROM answers)"


def keep_cases(
    log: Transaction,
    model: str,
    source: Source,
    audits: Audits,
    rows: np.ndarray,
    predictions: Predictions,
    reasons: np.ndarray,
    turns: np.ndarray,
) -> None:
    """Keep some `rows` of a rereadable source, each with its prediction, reason and turn."""
    if not len(rows):
        return
    inputs, given, traces = source.array, source.given, source.traces
    about = {
        "layout": asdict(source.layout),
        "nature": asdict(source.nature),
        "further": _further_columns(source),
        "has_ids": bool(source.id_column),
        "given_classes": given.classes if given else None,
        "channels": None if traces is None else traces.shape[1],
    }
    layout = digest([json.dumps(about)])
    log.add("layouts", layout=layout, about=json.dumps(about))

    def as_bytes(array: Any, dtype: str) -> Iterator[bytes | None]:
        if array is None:
            return repeat(None)
        return (array[row].astype(np.dtype(dtype).newbyteorder("<")).tobytes() for row in rows)

    columns = {
        "key": audits[rows].keys,
        "model": repeat(model),
        "id": source.rows["id"].to_numpy(object, na_value=None)[rows],
        "content": audits.contents[rows].tolist(),
        "reason": reasons.tolist(),
        "turn": turns.tolist(),
        "predicted": predictions.answers().tolist(),
        "probability": predictions.confidence.tolist(),
        "layout": repeat(layout),
        "details": map(json.dumps, _details(source, rows)),
        "inputs": as_bytes(inputs, source.layout.dtype),
        "probabilities": as_bytes(given.probabilities if given else None, "float64"),
        "trace": as_bytes(traces, "float32"),
    }
    log.add_columns("cases", columns)


def _further_columns(source: Source) -> list[str]:
    """Such as the place of an epoch, or what stands beside an image."""
    return [name for name in source.rows if name not in KEYS]


def _details(source: Source, rows: np.ndarray) -> Iterator[dict[str, Any]]:
    """What a row has beside its numbers."""
    columns: dict[str, Any] = {"group": groups_of(source)}
    if source.known is not None and "site" in source.known:
        columns["site"] = source.known["site"].to_numpy(object, na_value=None)
    if source.given and source.given.confidence is not None:
        columns["confidence"] = source.given.confidence
    if source.texts is not None and source.layout.texts:
        columns["texts"] = source.texts[source.layout.texts].to_numpy()
    if further := _further_columns(source):
        columns["further"] = source.rows[further].to_numpy(object, na_value=None)
    values = (column[rows].tolist() for column in columns.values())
    return (dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True))


def forget_cases(log: Transaction, keys: list[str]) -> None:
    """Delete the inputs of rows that were once referred, and that no person now needs to see."""
    log.execute_many(
        f"DELETE FROM cases WHERE key = ?1 AND reason NOT IN ('{AUDIT}', '{SELECTED}') "
        "AND NOT EXISTS (SELECT 1 FROM answers WHERE key = ?1) "
        "AND NOT EXISTS (SELECT 1 FROM decisions WHERE key = ?1 AND audit)",
        zip(keys),
    )


def kept_cases(log: Transaction, condition: str, most: int = -1) -> Iterator[Source]:
    """The first cases that meet a condition: a source for each layout that they were read in.

    Its `rows` also have the `CASE_COLUMNS`, `KEY`, and any `label`, `group` and `SITE`.
    """
    cases = log.frame(
        f"SELECT cases.*, label FROM cases LEFT JOIN answers USING (key) WHERE {condition} "
        "ORDER BY turn LIMIT ?",
        most,
    )
    for layout, own in cases.groupby("layout", sort=False):
        about = json.loads(log.value("SELECT about FROM layouts WHERE layout = ?", layout))
        yield _as_source(own.reset_index(drop=True), about)


def _as_source(cases: pd.DataFrame, about: dict[str, Any]) -> Source:
    layout, nature = Layout(**about["layout"]), storage.parse(Nature, about["nature"])
    details = pd.DataFrame(map(json.loads, cases["details"]))

    def as_array(column: str, dtype: str, *shape: int) -> np.ndarray:
        stored = np.frombuffer(b"".join(cases[column]), np.dtype(dtype).newbyteorder("<"))
        return stored.astype(dtype).reshape(len(cases), *shape)

    rows = cases[["id", "label"]].assign(group=details["group"]).astype("str")
    rows[KEY] = cases["key"]
    if "site" in details:
        rows[SITE] = details["site"].astype("str")
    rows[CASE_COLUMNS] = cases[["reason", "turn", "predicted", "probability"]]
    if about["further"]:
        further = pd.DataFrame(details["further"].tolist(), columns=about["further"])
        rows = rows.join(further)
    source = Source(rows, as_array("inputs", layout.dtype, *layout.shape), layout, nature=nature)
    source.id_column = "id" if about["has_ids"] or nature.place else None
    if layout.texts:
        source.texts = pd.DataFrame(details["texts"].tolist(), columns=layout.texts)
    if classes := about["given_classes"]:
        confidence = details["confidence"].to_numpy(float) if "confidence" in details else None
        probabilities = as_array("probabilities", "float64", -1, len(classes))
        source.given = Given(classes, probabilities, confidence)
    if about["channels"]:
        source.traces = as_array("trace", "float32", about["channels"], -1)
    return source
