"""The review list, with what a person needs to judge each row: its values, picture or trace."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.datasets.dataset import Dataset
from ambiguity.report.blocks import NOTHING
from ambiguity.report.evidence import pictures
from ambiguity.report.evidence.shortlist import REASONS, shortlist
from ambiguity.report.words import short, whole_percent

MOST_VALUES = 40  # columns of metadata and features
MOST_IN_A_SET = 5
LONGEST_NAME = 60
LONGEST_TEXT = 200
DECISIONS = {"": "automatic", "doubt": "to a person"}
OF_AN_EPOCH = ["recording", "clock"]


@dataclass(frozen=True)
class Cell:
    text: str
    order: float | None = None  # where it sorts as a number

    @property
    def is_long(self) -> bool:
        return len(self.text) > LONGEST_NAME


@dataclass(frozen=True)
class Entry:
    reason: str
    cells: list[Cell]
    picture: str | None = None  # a data URI
    trace: pictures.Trace | None = None


@dataclass(frozen=True)
class Review:
    columns: list[str]
    entries: list[Entry]
    caption: str

    @property
    def reasons(self) -> list[str]:
        return list(dict.fromkeys(entry.reason for entry in self.entries))


def review(
    listed: pd.DataFrame, predictions: pd.DataFrame, data: Dataset, excerpts: pd.DataFrame
) -> Review | None:
    """`excerpts` have the EEG of the listed epochs, if the rows are epochs."""
    if listed.empty:
        return None
    shown = shortlist(listed)
    rows = pd.Index(data.rows["id"]).get_indexer(shown["id"])
    predicted = predictions.set_index("id").loc[shown["id"]].reset_index()
    values = _values(data, rows, has_traces=not excerpts.empty)
    columns = [*_answers(predicted, data.facts.get("class_names", {})).items()]
    if "unanimous" in shown and shown["unanimous"].notna().any():
        columns.append(("All raters say", _cells(shown["unanimous"])))
    columns += [(short(name, LONGEST_NAME), _cells(cells)) for name, cells in values[:MOST_VALUES]]
    traces = {row.id: pictures.trace(row.eeg, row.unit) for row in excerpts.itertuples()}
    entries = [
        Entry(
            reason=REASONS[row.reason],
            cells=[cells[place] for _, cells in columns],
            picture=pictures.data_uri(data.inputs(rows[[place]])[0])
            if data.layout.is_image
            else None,
            trace=traces.get(row.id),
        )
        for place, row in enumerate(shown.itertuples())
    ]
    caption = f"The whole list, with {len(listed):,} in all, is in tables/review.csv."
    if len(values) > MOST_VALUES:
        caption += f" These are the first {MOST_VALUES} of the data's {len(values):,} columns."
    if traces:
        caption += " Each trace is the epoch's EEG, on a scale of its own."
    return Review([name for name, _ in columns], entries, caption)


def _answers(predicted: pd.DataFrame, words: dict[str, str]) -> dict[str, list[Cell]]:
    """Some data sets have `words` for classes that go by a code."""

    def named(name: str) -> str:
        return short(words.get(name, name), LONGEST_NAME)

    def in_question(text: Any) -> Cell:
        names = [named(name) for name in json.loads(text)] if pd.notna(text) else [NOTHING]
        more = ", …" if len(names) > MOST_IN_A_SET else ""
        return Cell(", ".join(names[:MOST_IN_A_SET]) + more)

    answers = {
        "Id": [_cell(name) for name in predicted["id"]],
        "Label": [Cell(named(name)) for name in predicted["label"]],
        "Model's answer": [Cell(named(name)) for name in predicted["predicted"]],
        "How sure": [Cell(whole_percent(1 - doubt), 1 - doubt) for doubt in predicted["doubt"]],
    }
    if "refer_reason" in predicted:
        answers["In question"] = [in_question(text) for text in predicted["prediction_set"]]
        answers["Decision"] = [_decision(row) for row in predicted.itertuples()]
    return answers


def _decision(row: Any) -> Cell:
    unfamiliar = f"to a person: {short(row.unfamiliar_because, LONGEST_TEXT)}"
    return Cell(DECISIONS.get(row.refer_reason, unfamiliar))


def _values(data: Dataset, rows: np.ndarray, *, has_traces: bool) -> list[tuple[str, pd.Series]]:
    """The rows' group, metadata and named features. A trace says more than its features do."""
    about = data.rows.iloc[rows].reset_index(drop=True)
    if has_traces:
        return [(name, about[name]) for name in OF_AN_EPOCH]
    values = [(name.removeprefix("metadata_"), about[name]) for name in data.metadata]
    if about["group"].notna().any():
        values.insert(0, ("group", about["group"]))
    layout = data.layout
    if len(layout.shape) != 1 or (layout.features is None and layout.shape[0] > MOST_VALUES):
        return values
    names = layout.features or [f"x[{place}]" for place in range(layout.shape[0])]
    for name, numbers in zip(names, data.inputs(rows).T, strict=True):
        column = pd.Series(numbers)
        if name in layout.categories:
            column = column.map(dict(enumerate(layout.categories[name])))
        values.append((name, column))
    return values


def _cells(values: pd.Series) -> list[Cell]:
    return [_cell(value) for value in values]


def _cell(value: Any) -> Cell:
    if pd.isna(value):
        return Cell(NOTHING)
    if isinstance(value, float):
        return Cell(f"{value:.0f}" if value.is_integer() else f"{value:.6g}", value)
    return Cell(short(value, LONGEST_TEXT), value if type(value) is int else None)
