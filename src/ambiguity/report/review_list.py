"""The review list, with what a person needs to judge each row: its values, picture or trace."""

import json
from base64 import b64encode
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy.special import bdtrc

from ambiguity import storage
from ambiguity.checks import counted
from ambiguity.datasets.dataset import Dataset, in_natural_order
from ambiguity.decisions.review import REASONS, shortlist, worklist
from ambiguity.figures.blocks import NOTHING
from ambiguity.figures.traces import traces_uri
from ambiguity.figures.words import joined, quoted, short, whole_percent
from ambiguity.methods.scoring.scores import SCORES

MOST_VALUES = 40  # columns of metadata and features
MOST_IN_A_SET = 5
LONGEST_NAME = 60
LONGEST_TEXT = 600  # of any cell but a free text
EMPTY = "(the text is empty)"
ALPHA = 0.01  # the chance that any group is named for its disputed labels without cause
MOST_GROUPS = 5  # that are named
DECISIONS = {"": "automatic", "doubt": "to a person", "only": "to a person"}

THUMBNAIL = (128, 128)
TRACE_WIDTH = 480  # columns
TRACE_HEIGHT = 60


@dataclass(frozen=True)
class Trace:
    points: str  # of an SVG polyline
    span: str  # from its lowest value to its highest, in words
    width: int = TRACE_WIDTH
    height: int = TRACE_HEIGHT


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
    label: str
    cells: list[Cell]
    picture: str | None = None  # a data URI
    trace: Trace | None = None


@dataclass(frozen=True)
class Review:
    columns: list[str]
    entries: list[Entry]
    caption: str
    is_whole: bool
    groups: str  # in words, those from which the disputed labels come beyond chance
    downloads: dict[str, str]  # the whole list as CSV in base 64: by file name, one for each night

    @property
    def labels(self) -> list[str]:
        return in_natural_order({entry.label for entry in self.entries})

    @property
    def reasons(self) -> list[str]:
        return list(dict.fromkeys(entry.reason for entry in self.entries))


def review(
    listed: pd.DataFrame, predictions: pd.DataFrame, data: Dataset, excerpts: pd.DataFrame
) -> Review | None:
    """`excerpts` have the EEG of the listed epochs, if the rows are epochs."""
    if listed.empty:
        return None
    shown = shortlist(listed).drop_duplicates("id")
    rows = pd.Index(data.rows["id"]).get_indexer(shown["id"])
    predicted = predictions.set_index("id").loc[shown["id"]].reset_index()
    values = _values(data, rows)
    columns = [*_answers(predicted, data.facts.get("class_names", {})).items()]
    if shown["because"].notna().any():
        columns.insert(4, ("Because", _cells(shown["because"])))
    texts = data.texts.iloc[rows]
    columns[2:2] = [(short(name, LONGEST_NAME), _texts(texts[name])) for name in data.layout.texts]
    if "unanimous" in shown and shown["unanimous"].notna().any():
        columns.append(("All raters say", _cells(shown["unanimous"])))
    columns += [(short(name, LONGEST_NAME), _cells(cells)) for name, cells in values[:MOST_VALUES]]
    traces = {row.id: trace(row.eeg, row.unit) for row in excerpts.itertuples()}
    entries = [
        Entry(
            reason=REASONS[row.reason],
            label=columns[1][1][place].text,
            cells=[cells[place] for _, cells in columns],
            picture=_picture(data, rows[place]),
            trace=traces.get(row.id),
        )
        for place, row in enumerate(shown.itertuples())
    ]
    cases = listed["id"].nunique()
    is_whole = len(shown) == cases
    caption = "A case with several reasons stands under the first."
    if not is_whole:
        caption += f" The list is cut here: these are the first {len(shown):,} of {cases:,}."
    if len(values) > MOST_VALUES:
        caption += f" These are the first {MOST_VALUES} of the data's {len(values):,} columns."
    if traces:
        caption += " Each trace is the epoch's EEG, on a scale of its own."
    groups = "" if data.nature.series else disputed_groups(listed, predictions, data.nature.group)
    names = [name for name, _ in columns]
    return Review(names, entries, caption, is_whole, groups, _downloads(listed, data))


def disputed_groups(listed: pd.DataFrame, predictions: pd.DataFrame, noun: str) -> str:
    """Name the groups with more disputed labels than their size explains, by a binomial test."""
    disputed = listed[listed["reason"] == "disagrees"]
    counts = disputed["group"].value_counts()
    sizes = predictions["group"].value_counts()
    shares = sizes[counts.index].to_numpy(float) / len(predictions)
    is_notable = bdtrc(counts.to_numpy(int) - 1, len(disputed), shares) * len(sizes) <= ALPHA
    notable = counts[is_notable]
    if notable.empty:
        return ""
    named = list(map(quoted, notable.index[:MOST_GROUPS]))
    if more := len(notable) - len(named):
        named.append(f"{more:,} more")
    return (
        f"Of the {len(disputed):,} disputed labels, {notable.sum():,} come from "
        f"{counted(len(notable), noun)} with {whole_percent(shares[is_notable].sum())} of all "
        f"rows: {joined(named)}. Look there for a common cause."
    )


def _texts(texts: pd.Series) -> list[Cell]:
    return [Cell(text if text.strip() else EMPTY) for text in texts.fillna("")]


def _picture(data: Dataset, row: int) -> str | None:
    if not (data.layout.is_image or data.layout.signal):
        return None
    inputs = data.inputs(np.array([row]))
    traces = data.layout.traces(inputs)
    return data_uri(inputs[0]) if traces is None else traces_uri(traces[0])


def _downloads(listed: pd.DataFrame, data: Dataset) -> dict[str, str]:
    parts = {"review.csv": listed.drop(columns=["dataset", "run", *SCORES])}
    if (series := data.nature.series) and (seconds := data.layout.epoch_seconds):
        nights = listed.groupby(series, sort=False)
        parts = {f"{name}-review.csv": worklist(rows, seconds) for name, rows in nights}
    return {
        name: b64encode(storage.csv_bytes(rows.dropna(axis=1, how="all"))).decode()
        for name, rows in parts.items()
    }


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
        "Confidence": [Cell(whole_percent(1 - doubt), 1 - doubt) for doubt in predicted["doubt"]],
    }
    if "refer_reason" in predicted:
        answers["Prediction set"] = [in_question(text) for text in predicted["prediction_set"]]
        answers["Decision"] = [_decision(row) for row in predicted.itertuples()]
    return answers


def _decision(row: Any) -> Cell:
    unfamiliar = f"to a person: {short(row.unfamiliar_because, LONGEST_TEXT)}"
    return Cell(DECISIONS.get(row.refer_reason, unfamiliar))


def _values(data: Dataset, rows: np.ndarray) -> list[tuple[str, pd.Series]]:
    """The rows' group, metadata and named features. Of a series, only where they lie in it."""
    about = data.rows.iloc[rows].reset_index(drop=True)
    if place := data.nature.place:
        return [(name, about[name]) for name in (place[0], place[-1])]
    values = [(name.removeprefix("metadata_"), about[name]) for name in data.metadata]
    if about["group"].notna().any():
        values.insert(0, ("group", about["group"]))
    layout = data.layout
    if len(layout.shape) != 1 or (layout.features is None and layout.shape[0] > MOST_VALUES):
        return values
    names = layout.names
    unlisted = {*layout.texts, *layout.steps}
    for name, numbers in zip(names, data.inputs(rows).T, strict=True):
        if name not in unlisted and layout.is_a_column(name):
            values.append((name, layout.spelt(name, numbers)))
    return values


def _cells(values: pd.Series) -> list[Cell]:
    return [_cell(value) for value in values]


def _cell(value: Any) -> Cell:
    if pd.isna(value):
        return Cell(NOTHING)
    if isinstance(value, float):
        return Cell(f"{value:.0f}" if value.is_integer() else f"{value:.6g}", value)
    return Cell(short(value, LONGEST_TEXT), value if type(value) is int else None)


def thumbnail(pixels: np.ndarray, size: tuple[int, int] = THUMBNAIL) -> Image.Image:
    """An input (C, H, W) as a picture, stretched to full contrast unless it is 8-bit RGB."""
    if len(pixels) != 3 or pixels.dtype != np.uint8:
        shown = (pixels if len(pixels) == 3 else pixels[:1].repeat(3, axis=0)).astype(float)
        pixels = (255 * (shown - shown.min()) / (np.ptp(shown) or 1)).astype(np.uint8)
    image = Image.fromarray(pixels.transpose(1, 2, 0))
    image.thumbnail(size)
    return image


def data_uri(pixels: np.ndarray) -> str:
    file = BytesIO()
    thumbnail(pixels).save(file, format="jpeg", quality=90, subsampling=0)
    return f"data:image/jpeg;base64,{b64encode(file.getvalue()).decode()}"


def trace(samples: np.ndarray, unit: str) -> Trace:
    """Each column runs from its lowest sample to its highest, so that no spike is lost."""
    samples = np.nan_to_num(np.asarray(samples, dtype=float))
    span = np.ptp(samples)
    depths = np.rint(TRACE_HEIGHT * (samples.max() - samples) / (span or 1)).astype(int)
    columns = np.array_split(depths, min(TRACE_WIDTH, len(depths)))
    points = []
    for place, column in enumerate(columns):
        x = place * TRACE_WIDTH // len(columns)
        in_order_of_time = sorted({column.argmin(), column.argmax()})
        points += [f"{x},{column[index]}" for index in in_order_of_time]
    return Trace(" ".join(points), f"{span:.3g} {unit}".strip())
