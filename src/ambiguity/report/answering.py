"""The form on which a person answers cases one at a time: a page of its own, or in `cases.html`.

It shows what the model was given, and keeps back the model's answer until the person has answered.
"""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.checks import counted
from ambiguity.datasets.dataset import Dataset, Layout
from ambiguity.decisions.review import REASONS, shortlist
from ambiguity.figures.blocks import NOTHING
from ambiguity.figures.words import whole_percent
from ambiguity.report.contents import Card, Form
from ambiguity.report.html import render
from ambiguity.report.review_list import MOST_VALUES, thumbnail, trace
from ambiguity.workflow.digests import digest

MOST_COLUMNS = 200
MOST_CHANNELS = 32
LARGEST_PICTURE = (512, 512)
MOST_LOSSLESS_SIDE = 96  # pixels; a smaller picture is enlarged, which would show JPEG's blocks


@dataclass(frozen=True, kw_only=True)
class Case:
    """One case that waits for a person's answer."""

    key: str
    id: str
    reason: str  # why it waits, in words; it may give the model's answer away, and hides with it
    predicted: str
    probability: float
    label: str | None = None  # the disputed label
    values: dict[str, str] = field(default_factory=dict)  # a table's columns, as they are read
    texts: dict[str, str] = field(default_factory=dict)  # whole free texts
    image: np.ndarray | None = None  # (C, H, W), 8-bit or on any scale
    trace: np.ndarray | None = None  # (channels, steps)
    unit: str = ""  # of the trace


def shown_inputs(
    layout: Layout, inputs: np.ndarray, texts: pd.DataFrame | None
) -> list[dict[str, Any]]:
    """Return, for each row of a data set's inputs, its `Case`'s values, texts, image and trace."""
    traces = layout.traces(inputs)
    columns = _columns(layout, inputs)
    written = {} if texts is None else {name: texts[name].fillna("") for name in layout.texts}
    return [
        {
            "values": {name: cells[row] for name, cells in columns.items()},
            "texts": {name: cells.iloc[row] for name, cells in written.items()},
            "image": inputs[row] if layout.is_image else None,
            "trace": None if traces is None else traces[row],
        }
        for row in range(len(inputs))
    ]


def review_page(
    cases: Sequence[Case],
    classes: Sequence[str],
    *,
    title: str,
    label_column: str,
    more: int = 0,
    class_names: Mapping[str, str] | None = None,
) -> str:
    """Return a page that needs no other file. `more` cases wait, but are not on it.

    The browser keeps answers by `title` and key, so pages share a title only if their keys mean
    the same. `class_names` has words for classes that go by a code.
    """
    form = _form(cases, classes, class_names or {}, title, label_column)
    return render.review_page(form, title, more)


def disputed_labels(
    listed: pd.DataFrame, predictions: pd.DataFrame, data: Dataset, excerpts: pd.DataFrame
) -> Form | None:
    """Return the form for a review list. `excerpts` have its EEG, if the rows are epochs."""
    if listed.empty:
        return None
    reasons = shortlist(listed).groupby("id", sort=False)["reason"].agg(list)
    rows = pd.Index(data.rows["id"]).get_indexer(reasons.index)
    predicted = predictions.set_index("id").loc[reasons.index]
    shown = shown_inputs(data.layout, data.inputs(rows), data.texts.iloc[rows])
    if data.nature.place or not data.layout.has_features:
        about = data.rows.iloc[rows][list(data.nature.place or data.metadata)]
        eeg = {row.id: {"trace": row.eeg[None], "unit": row.unit} for row in excerpts.itertuples()}
        shown = [
            {"values": {key: _as_text(cell) for key, cell in row.items()}} | eeg.get(name, {})
            for name, row in zip(reasons.index, about.to_dict("index").values(), strict=True)
        ]
    cases = [
        Case(
            key=f"training {row.Index}",
            id=row.Index,
            reason="; ".join(REASONS[reason] for reason in reasons[row.Index]),
            predicted=row.predicted,
            probability=1 - row.doubt,
            label=row.label,
            **own,
        )
        for row, own in zip(predicted.itertuples(), shown, strict=True)
    ]
    # All pages on a disk may share the browser's storage, and other data may have the same ids.
    store = f"{data.name} {digest([*data.rows['id'], *data.rows['label']])}"
    label_column = data.settings.get("label") or "label"
    return _form(cases, data.classes, data.facts.get("class_names", {}), store, label_column)


def _columns(layout: Layout, inputs: np.ndarray) -> dict[str, list[str]]:
    """Return the cells of the features that are the user's own columns, and no long vector."""
    if len(layout.shape) != 1 or (layout.features is None and layout.shape[0] > MOST_VALUES):
        return {}
    unwanted = {*layout.derived, *layout.steps} - set(layout.dates)
    for name, length in layout.vector_lengths.items():
        if length > MOST_VALUES:
            unwanted |= {f"{name}[{index}]" for index in range(length)}
    unwanted |= {name for name in layout.dates if _repeats_a_date(layout, name)}
    wanted = [each for each in zip(layout.names, inputs.T, strict=True) if each[0] not in unwanted]
    columns = {}
    for name, numbers in wanted[:MOST_COLUMNS]:
        unit = layout.units.get(name, "")
        cells = [_as_text(value, unit) for value in layout.spelt(name, numbers).to_numpy()]
        for row in np.flatnonzero(np.isin(numbers, layout.donors.get(name, []))):
            cells[row] += " (or missing)"  # a donor's value may stand in for a missing one
        columns[name] = cells
    if more := wanted[MOST_COLUMNS:]:
        columns["…"] = [f"and {counted(len(more), 'more column')}"] * len(inputs)
    return columns


def _repeats_a_date(layout: Layout, feature: str) -> bool:
    """Whether a feature is derived from dates that are features too, and so are shown whole."""
    columns = layout.columns_of(feature)
    return columns != [feature] and all(column in layout.dates for column in columns)


def _as_text(value: Any, unit: str = "") -> str:
    if pd.isna(value):
        return NOTHING
    if isinstance(value, float | np.floating):
        value = f"{float(str(value)):.15g}"  # str gives a float32 no digits that it never had
    return f"{value} {unit}" if unit else str(value)


def _form(
    cases: Sequence[Case],
    classes: Sequence[str],
    class_names: Mapping[str, str],
    store: str,
    label_column: str,
) -> Form:
    words = {name: class_names.get(name, name) for name in classes}
    settings = {
        "store": store,
        "page": digest(case.key for case in cases),
        "cases": [{"key": case.key, "id": case.id} for case in cases],
        "classes": list(words.items()),
        "labelColumn": label_column,
        "formula": storage.FORMULA,
        "number": storage.NUMBER,
    }
    return Form([_card(case, words) for case in cases], settings)


def _card(case: Case, words: Mapping[str, str]) -> Card:
    channels = np.empty((0, 0)) if case.trace is None else np.atleast_2d(case.trace)
    return Card(
        id=case.id,
        # An image's id is its path, which mostly names the class that it was filed under.
        hides_id=case.label is not None and case.image is not None,
        values=case.values,
        texts=case.texts,
        picture=None if case.image is None else _picture(case.image),
        traces=[trace(samples, case.unit) for samples in channels[:MOST_CHANNELS]],
        more_channels=max(0, len(channels) - MOST_CHANNELS),
        predicted=words.get(case.predicted, case.predicted),
        probability=whole_percent(case.probability) if np.isfinite(case.probability) else "",
        label=None if case.label is None else words.get(case.label, case.label),
        reason=case.reason,
    )


def _picture(pixels: np.ndarray) -> str:
    """Return a data URI. An 8-bit image keeps its brightness, and any other gets full contrast."""
    if pixels.dtype != np.uint8:
        is_finite = np.isfinite(pixels)
        pixels = np.where(is_finite, pixels, pixels[is_finite].min() if is_finite.any() else 0)
    elif len(pixels) == 1:
        pixels = pixels.repeat(3, axis=0)
    image = thumbnail(pixels, LARGEST_PICTURE)
    kind = "png" if max(image.size) <= MOST_LOSSLESS_SIDE else "jpeg"
    file = BytesIO()
    image.save(file, format=kind, quality=90, subsampling=0)
    return f"data:image/{kind};base64,{b64encode(file.getvalue()).decode()}"
