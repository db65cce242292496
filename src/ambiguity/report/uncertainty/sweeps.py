"""BC of right and wrong answers as the train set, or one class of it, is thinned."""

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from ambiguity.report.palette import GREEN, RED
from ambiguity.report.section import Section
from ambiguity.report.style import boxes, panels
from ambiguity.report.uncertainty.distributions import BOXES
from ambiguity.report.words import short


def write(section: Section, predictions: pd.DataFrame) -> None:
    """`predictions` are those of one named study. Seeds are pooled."""
    own = predictions[predictions["test_set"] == predictions["dataset"]]
    for rate, rows in own.groupby("dropout", dropna=False):
        title = rows["name"].iloc[0]
        if own["dropout"].nunique() > 1:
            title += f", dropout {rate:g}"
        whole_classes = rows[rows["class_fraction"] == 1]
        if whole_classes["train_fraction"].nunique() > 1:
            _sweep(section, title, whole_classes, "train_fraction", "Share of the train set")
        rare = rows[(rows["train_fraction"] == 1) & (rows["label"] == rows["rare_class"])]
        if (rare["class_fraction"] < 1).any():
            label = f"Share of the class “{short(rare['rare_class'].iloc[0])}” in training"
            _sweep(section, title, rare, "class_fraction", label)


def _sweep(section: Section, title: str, rows: pd.DataFrame, column: str, label: str) -> None:
    groups = dict(list(rows.groupby(column)))
    places = np.arange(len(groups))
    figure, axes = panels(size=(min(10.5, 3.5 + 0.9 * len(groups)), 3.1))
    each = axes[0, 0]
    for correct, shift, colour in [(True, -0.19, GREEN), (False, 0.19, RED)]:
        values = [group["bc"][group["correct"] == correct].to_numpy() for group in groups.values()]
        boxes(each, values, list(places + shift), colour, width=0.32)
    for place, group in enumerate(groups.values()):
        each.text(place, 1.04, f"{group['correct'].mean():.2f}", ha="center")
    each.set_xticks(places, [f"{fraction:g}" for fraction in groups])
    each.set(xlabel=label, ylabel="BC", ylim=(-0.03, 1.13), title=short(title, most=70))
    patches = [Patch(color=GREEN, label="right answers"), Patch(color=RED, label="errors")]
    figure.legend(handles=patches, loc="outside right center")
    reading = "Errors should keep a higher BC than right answers."
    if column == "class_fraction":
        reading = "Only that class is scored. Errors with a low BC are confident mistakes."
    section.figure(
        f"{title} {column}",
        figure,
        f"BC of right and wrong answers, with the accuracy above each pair. {reading} {BOXES}",
    )
