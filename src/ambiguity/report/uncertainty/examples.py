"""Single samples: their pictures, and the histograms that their BC comes from."""

from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from PIL import Image

from ambiguity.report.section import Section
from ambiguity.report.style import BLUE, GREEN, ORANGE, panels, short
from ambiguity.uncertainty.overlap import histograms, overlap

KINDS = ("sure and right", "unsure", "sure and wrong")
REASONS = {"ambiguous": "Most ambiguous", "disagrees": "Likeliest label errors"}
GALLERY_COLUMNS = 12


def contrast(section: Section, name: str, examples: pd.DataFrame) -> None:
    rows = examples[examples["kind"].isin(["spread but apart", "narrow but overlapping"])]
    figure, axes = panels(2, 2, (4.6, 2))
    for (top, bottom), example in zip(
        axes.T, rows.sort_values("kind", ascending=False).itertuples(), strict=True
    ):
        _histograms(top, example, third=2)
        top.set_title(f"BC {example.bc:.2f}, variance {example.variance:.2g}")
        passes = np.stack(example.passes)[:3, :2]  # three classes, two passes
        for rank, (values, colour) in enumerate(zip(passes, (GREEN, ORANGE, BLUE), strict=False)):
            bottom.bar(np.arange(2) + 0.22 * (rank - 1), values, 0.2, color=colour)
        bottom.set_xticks([0, 1], ["first pass", "second pass"])
        bottom.set(ylabel="Probability", ylim=(0, 1))
    section.figure(
        f"{name} overlap against variance",
        figure,
        "The two samples on which BC and variance disagree most: on the left variance ranks it the "
        "more doubtful, on the right BC does. Top: the leading classes' probabilities over all "
        "passes. BC is the overlap of the green and the orange histogram. Bottom: two single "
        "passes, either of which alone could mislead.",
    )


def by_kind(section: Section, name: str, examples: pd.DataFrame) -> None:
    kinds = [kind for kind in KINDS if (examples["kind"] == kind).any()]
    _grid(
        section,
        f"{name} examples",
        [examples[examples["kind"] == kind] for kind in kinds],
        "Samples with the histograms of their two leading classes, the predicted one in green. "
        "Errors with a low BC are the ones that would pass unnoticed.",
    )


def third_class(section: Section, name: str, examples: pd.DataFrame) -> None:
    if len(rows := examples[examples["kind"] == "third class"]):
        _grid(
            section,
            f"{name} third class",
            [rows],
            "Samples whose first class overlaps more with another (blue) than with the runner-up.",
        )


def review(section: Section, name: str, listed: pd.DataFrame, examples: pd.DataFrame) -> None:
    if listed.empty:
        return
    caption = (
        "Worth a second look: the samples that the model finds most ambiguous, and those where it "
        "most firmly disagrees with the label. The whole list is tables/review.csv."
    )
    if examples["image"].isna().all():
        columns = ["reason", "rank", "id", "label", "predicted", "label_probability", "bc"]
        section.table(listed.groupby("reason").head(8)[columns], caption)
        return
    figure, axes = panels(len(REASONS), GALLERY_COLUMNS, (0.9, 1.4))
    for row, (reason, title) in zip(axes, REASONS.items(), strict=True):
        for each in row:
            each.set(xticks=[], yticks=[], frame_on=False)
        row[0].set_ylabel(title, size=7)
        for each, example in zip(
            row, examples[examples["kind"] == reason].itertuples(), strict=False
        ):
            each.imshow(Image.open(BytesIO(example.image)))
            each.set_title(f"{short(example.label, 11)}\n→ {short(example.predicted, 10)}", size=7)
            each.set_xlabel(example.id[-14:], size=6)
    section.figure(
        f"{name} review", figure, f"{caption} Each has its label → the prediction, and its id."
    )


def _grid(section: Section, name: str, rows: list[pd.DataFrame], caption: str) -> None:
    figure, axes = panels(len(rows), max(map(len, rows)), (2.7, 2))
    for row, examples in zip(axes, rows, strict=True):
        for unused in row[len(examples) :]:
            unused.set_axis_off()
        for each, example in zip(row, examples.itertuples(), strict=False):
            counts = histograms(np.stack(example.passes), example.bins)
            rival = 1 + int(overlap(counts[:1], counts[1:]).argmax())
            _histograms(each, example, third=rival if example.kind == "third class" else None)
            title = f"{example.kind}\nlabel {short(example.label, 16)}, BC {example.bc:.2f}"
            each.set_title(title, size=9)
            if isinstance(example.image, bytes):
                inset = each.inset_axes((0.02, 0.55, 0.3, 0.45))
                inset.imshow(Image.open(BytesIO(example.image)))
                inset.set_axis_off()
    section.figure(name, figure, caption)


def _histograms(axes: Axes, example: Any, third: int | None) -> None:
    ranks = [0, 1] + ([third] if third and third < len(example.classes) else [])
    bins = min(example.bins, 100)
    counts = histograms(np.stack(example.passes)[ranks], bins)
    drawn = [
        axes.stairs(values, np.linspace(0, 1, bins + 1), fill=True, color=colour, alpha=0.7)
        for values, colour in zip(counts, (GREEN, ORANGE, BLUE), strict=False)
    ]
    names = [short(example.classes[rank], 14) for rank in ranks]
    axes.legend(drawn, names, loc="upper right", fontsize=7, handlelength=0.8, borderpad=0.1)
    axes.set(
        xlabel="Probability", ylabel="Passes", xlim=(-0.02, 1.02), ylim=(0, 1.9 * counts.max())
    )
