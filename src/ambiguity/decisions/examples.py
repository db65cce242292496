"""Single samples: their pictures, and the histograms that their BC comes from.

All these figures are confidential.
"""

from collections.abc import Mapping
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

from ambiguity.figures.palette import PALETTE
from ambiguity.figures.section import Section
from ambiguity.figures.style import panels
from ambiguity.figures.words import short
from ambiguity.methods.scoring.scores import histograms, overlap

Colours = Mapping[str, str]  # by class

KINDS = ("sure and right", "unsure", "sure and wrong")
CONTRASTS = ("spread but apart", "narrow but overlapping")
REASONS = {"ambiguous": "Most ambiguous", "disagrees": "Likeliest label errors"}
FAINT_FALL = 0.5  # in log odds; a map that stays below this is drawn paler
GALLERY_COLUMNS = 12
ID_LETTERS = 14  # the last of an id, which tell files apart
MOST_BINS = 100
LEADING = 3  # classes
BAR_WIDTH = 0.22
LEGEND_ROOM = 1.9  # the height of a panel over that of its histograms


def contrast(section: Section, name: str, examples: pd.DataFrame, colours: Colours) -> None:
    figure, axes = panels(rows=2, columns=2, size=(4.6, 2))
    for (top, bottom), kind in zip(axes.T, CONTRASTS, strict=True):
        example = next(examples[examples["kind"] == kind].itertuples())
        ranks = list(range(min(LEADING, len(example.classes))))
        _histograms(top, example, ranks, colours)
        top.set_title(f"BC {example.bc:.2f}, variance {example.variance:.2g}")
        for rank, colour in zip(ranks, _colours_of(example, ranks, colours), strict=True):
            places = np.arange(2) + BAR_WIDTH * (rank - 1)
            bottom.bar(places, example.passes[rank][:2], width=0.9 * BAR_WIDTH, color=colour)
        bottom.set_xticks([0, 1], ["first pass", "second pass"])
        bottom.set(ylabel="Probability", ylim=(0, 1), yticks=[0, 0.5, 1])
    _add(
        section,
        f"{name} overlap against variance",
        figure,
        "The two samples on which BC and variance disagree most: on the left variance ranks it the "
        "more doubtful, on the right BC does. Top: the leading classes' probabilities over all "
        "passes. BC is the overlap of the first two histograms of the legend. Bottom: two single "
        "passes, either of which alone could mislead.",
    )


def by_kind(section: Section, name: str, examples: pd.DataFrame, colours: Colours) -> None:
    rows = [examples[examples["kind"] == kind] for kind in KINDS]
    _grid(
        section,
        f"{name} examples",
        [row for row in rows if len(row)],
        colours,
        "Samples with the histograms of their two leading classes. The predicted one comes first "
        "in the legend. They are sure or unsure by the score that the rule uses, so the sure "
        "errors are the likeliest to pass unnoticed.",
    )


def third_class(section: Section, name: str, examples: pd.DataFrame, colours: Colours) -> None:
    if len(rows := examples[examples["kind"] == "third class"]):
        _grid(
            section,
            f"{name} third class",
            [rows],
            colours,
            "Samples whose first class overlaps more with another, the last in the legend, than "
            "with the runner-up.",
        )


def gallery(section: Section, name: str, examples: pd.DataFrame) -> None:
    """The head of the review list, if it is one of pictures."""
    listed = examples[examples["kind"].isin(REASONS)]
    if listed["image"].isna().all():
        return
    figure, axes = panels(len(REASONS), GALLERY_COLUMNS, size=(0.9, 1.4))
    for each in axes.flat:
        each.set(xticks=[], yticks=[], frame_on=False)
    for row, (reason, title) in zip(axes, REASONS.items(), strict=True):
        row[0].set_ylabel(title, size=7)
        of_the_reason = listed[listed["kind"] == reason].itertuples()
        for each, example in zip(row, of_the_reason, strict=False):
            each.imshow(Image.open(BytesIO(example.image)))
            label = short(example.label, most=11)
            each.set_title(f"{label}\n→ {short(example.predicted, most=10)}", size=7)
            each.set_xlabel(example.id[-ID_LETTERS:], size=6)
    _add(
        section,
        f"{name} review",
        figure,
        "The samples that the model finds most ambiguous, and those where it most firmly disagrees "
        "with the label. Each has its label → the prediction, and its id.",
    )


def explanations(section: Section, name: str, pictures: pd.DataFrame) -> None:
    """A row for each image of the table `pictures`: itself, its map, and its neighbours."""
    if pictures.empty:
        return
    figure, axes = panels(len(pictures), 1 + pictures["ids"].map(len).max(), size=(1.5, 1.85))
    for each in axes.flat:
        each.set(xticks=[], yticks=[], frame_on=False)
    for (own, mapped, *others), row in zip(axes, pictures.itertuples(), strict=True):
        images = [Image.open(BytesIO(each)) for each in row.images]
        shown = zip([own, *others], images, row.labels, row.ids, strict=False)
        for each, image, label, name_of_file in shown:
            each.imshow(image)
            each.set_title(f"{'label' if each is own else 'near:'} {short(label, most=14)}", size=8)
            each.set_xlabel(name_of_file[-2 * ID_LETTERS :], size=6)
        own.set_ylabel(REASONS[row.kind], size=7)
        falls = np.stack(row.falls)
        reach = max(np.abs(falls).max(), FAINT_FALL)
        grey = mapped.imshow(images[0].convert("L"), cmap="gray", vmin=0, vmax=255)
        look: dict[str, Any] = {"cmap": "RdBu_r", "alpha": 0.6, "interpolation": "bicubic"}
        mapped.imshow(falls, extent=grey.get_extent(), vmin=-reach, vmax=reach, **look)
        mapped.set_title(f"answer {short(row.predicted, most=14)}", size=8)
        mapped.set_xlabel(f"log odds ±{reach:.1f}", size=6)
    _add(
        section,
        f"{name} explanations",
        figure,
        "Each row has an image, a map for the model's answer, and the nearest training images of "
        "other cases with their labels. Covering a red part speaks against the answer, and a blue "
        "part for it. A map is coarse, and shows what the final model goes by, which is no cause.",
    )


def _grid(
    section: Section, name: str, rows: list[pd.DataFrame], colours: Colours, caption: str
) -> None:
    figure, axes = panels(len(rows), max(map(len, rows)), size=(2.7, 2))
    for row, examples in zip(axes, rows, strict=True):
        for unused in row[len(examples) :]:
            unused.set_axis_off()
        for each, example in zip(row, examples.itertuples(), strict=False):
            ranks = [0, 1, _closest_rival(example)] if example.kind == "third class" else [0, 1]
            _histograms(each, example, ranks, colours)
            label = short(example.label, most=16)
            each.set_title(f"{example.kind}\nlabel {label}, BC {example.bc:.2f}", size=9)
            if isinstance(example.image, bytes):
                inset = each.inset_axes((0.02, 0.55, 0.3, 0.45))
                inset.imshow(Image.open(BytesIO(example.image)))
                inset.set_axis_off()
    _add(section, name, figure, caption)


def _add(section: Section, name: str, figure: Figure, caption: str) -> None:
    with section.confidential():
        section.figure(name, figure, caption)


def _closest_rival(example: Any) -> int:
    """The rank of the class that overlaps most with the first."""
    counts = histograms(np.stack(example.passes), example.bins)
    return 1 + int(overlap(counts[:1], counts[1:]).argmax())


def _histograms(axes: Axes, example: Any, ranks: list[int], colours: Colours) -> None:
    bins = min(example.bins, MOST_BINS)
    counts = histograms(np.stack(example.passes)[ranks], bins)
    edges = np.linspace(0, 1, bins + 1)
    drawn = [
        axes.stairs(values, edges, fill=True, color=colour, alpha=0.7)
        for values, colour in zip(counts, _colours_of(example, ranks, colours), strict=True)
    ]
    names = [short(example.classes[rank], most=14) for rank in ranks]
    axes.legend(drawn, names, loc="upper right", fontsize=7, handlelength=0.8, borderpad=0.1)
    axes.set(xlabel="Probability", xlim=(-0.02, 1.02), xticks=[0, 0.5, 1])
    axes.set(ylabel="Passes", ylim=(0, LEGEND_ROOM * counts.max()))
    axes.yaxis.set_major_locator(MaxNLocator(nbins=2, integer=True))


def _colours_of(example: Any, ranks: list[int], colours: Colours) -> list[str]:
    """Each class's own. Among very many, one that has none or shares it here takes a free one."""
    chosen: list[str] = []
    for rank in ranks:
        candidates = [colours.get(example.classes[rank]), *PALETTE]
        chosen.append(next(each for each in candidates if each and each not in chosen))
    return chosen
