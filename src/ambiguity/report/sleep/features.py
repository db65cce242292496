"""Feature distributions and covariances by stage, after Fig. 5 of Metzner et al."""

import math

import numpy as np
import pandas as pd

from ambiguity.datasets.sleep.bands import LOGARITHMS
from ambiguity.report.palette import BLUE, GREEN, GREY, ORANGE, RED
from ambiguity.report.section import Section
from ambiguity.report.style import panels
from ambiguity.report.words import short

COLOURS = {"W": ORANGE, "N1": GREEN, "N2": BLUE, "N3": GREY, "REM": RED}
UNITS = {
    "fourier": "FFT magnitude",
    "autocorrelation": "correlation",
    "spectrum": "√ FFT magnitude",
}


def write(section: Section, title: str, kind: str, table: pd.DataFrame) -> None:
    if len(table):
        _distributions(section, title, kind.split()[0], table)
        _covariances(section, title, kind, table)


def _distributions(section: Section, title: str, kind: str, table: pd.DataFrame) -> None:
    by_feature = list(table.groupby("feature", sort=False))
    columns = min(len(by_feature), 3) if len(by_feature) <= 6 else 5
    size = (max(2.05, 7.5 / columns), 1.9)
    figure, axes = panels(math.ceil(len(by_feature) / columns), columns, size=size)
    for each, (feature, rows) in zip(axes.flat, by_feature, strict=False):
        for row in rows.itertuples():
            edges = np.linspace(row.low, row.high, len(row.share) + 1)
            label = f"{row.stage} ({row.epochs:,})"
            each.stairs(row.share, edges, color=COLOURS[row.stage], label=label, linewidth=1.2)
        unit = " (log₁₀)" if feature in LOGARITHMS else ""
        each.set_xlabel(feature + unit if kind == "bands" else f"{UNITS[kind]} at {feature}")
    for each in axes.flat[len(by_feature) :]:
        each.set_axis_off()
    for each in axes[:, 0]:
        each.set_ylabel("Share of epochs")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.suptitle(short(title, 70))
    section.figure(
        f"{title} features by stage",
        figure,
        "Each feature's distribution in each stage, with the number of epochs in brackets. Where "
        "the curves overlap, that feature alone cannot tell the stages apart. The top 1% and "
        "bottom 0.2% of values are cut off.",
    )


def _covariances(section: Section, title: str, kind: str, table: pd.DataFrame) -> None:
    by_stage = list(table.groupby("stage", sort=False))
    names = table["feature"].unique()
    figure, axes = panels(1, len(by_stage), size=(2.05, 2.9), sharey=True)
    for each, (stage, rows) in zip(axes.flat, by_stage, strict=True):
        matrix = np.stack(rows["covariance"].tolist())
        largest = np.abs(matrix).max() or 1
        image = each.imshow(matrix / largest, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
        each.set_title(f"{stage}, × {largest:.4g}")
        each.set_xticks(range(len(names)), names, rotation=90, fontsize=7)
        each.set_yticks(range(len(names)), names, fontsize=7)
    figure.colorbar(image, ax=axes, label="Covariance")
    figure.suptitle(short(title, 70))
    scaled = " Features are first scaled to variance 1 over all stages." if kind == "bands" else ""
    section.figure(
        f"{title} covariances by stage",
        figure,
        "The features' covariance in each stage, as a multiple of the number above the panel. "
        f"Colour off the diagonal is dependence, which naive Bayes ignores.{scaled}",
    )
