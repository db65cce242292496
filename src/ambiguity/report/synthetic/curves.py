"""Classifiers' accuracies beside the limit, drawn alike in every figure."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ambiguity.report.palette import BLUE, GREEN, ORANGE, RED

TOPIC = "Synthetic data"
COLOURS = {
    "perceptron": BLUE,
    "naive-bayes": ORANGE,
    "naive-bayes-rde": GREEN,
    "gaussian-bayes": RED,
}
MARKERS = dict(zip(COLOURS, "os^x", strict=True))


def accuracies(axes: Axes, rows: pd.DataFrame, along: str) -> None:
    """Means over any repeats, at each value of the column `along`."""
    axes.plot(rows.groupby(along)["limit"].mean(), "_-", color="black", lw=2.2, label="limit")
    for name, own in rows.groupby("classifier", sort=False):
        means = own.groupby(along)["accuracy"].mean()
        axes.plot(means, label=name, color=COLOURS[name], marker=MARKERS[name], ms=3.5, lw=1)
    axes.set(ylabel="Accuracy", ylim=(0.45, 1.02))


def legend(figure: Figure) -> None:
    """One for the whole figure, with each label once."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    columns = min(len(entries), int(figure.get_figwidth() / 1.55))
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)


def shortfalls(rows: pd.DataFrame) -> str:
    """How far each classifier stays below the limit on average, in words."""
    gaps = (rows["limit"] - rows["accuracy"]).groupby(rows["classifier"]).mean().sort_values()
    listed = ", ".join(f"{name} {100 * gap:z.1f}" for name, gap in gaps.items())
    return f"Points below the limit, on average: {listed.replace(' -', ' −')}."
