"""The DSC model: Figs. 2 and 3 of Metzner et al., and what the repair of its matrices does."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ambiguity.limit.dsc import make_dsc
from ambiguity.limit.names import REPAIRS
from ambiguity.report.palette import BLUE, GREY, ORANGE
from ambiguity.report.section import Section
from ambiguity.report.style import panels
from ambiguity.report.synthetic import curves
from ambiguity.report.synthetic.planes import CLASS_COLOURS
from ambiguity.specs.synthetic import Grid

SYMBOLS = {"correlation": "C", "separation": "S", "dimensions": "D"}
MOST_PANELS = 24
DOTS: dict[str, Any] = {"color": GREY, "s": 4, "alpha": 0.25, "lw": 0, "rasterized": True}


class Sweep(NamedTuple):
    """The cells of a grid that differ in one quantity only."""

    along: str
    title: str
    rows: pd.DataFrame

    @property
    def repeats(self) -> pd.DataFrame:
        """A row for each drawn pair of classes."""
        return self.rows.drop_duplicates([self.along, "repeat"])

    def label(self, axes: Axes) -> None:
        axes.set(xlabel=f"{self.along.capitalize()} {SYMBOLS[self.along]}", title=self.title)
        if self.along == "dimensions":
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def write(section: Section, table: pd.DataFrame, grids: list[Grid]) -> None:
    sweeps = [sweep for grid in grids for sweep in _sweeps(table, grid)]
    cells = table.groupby([*SYMBOLS, "repair", "size"]).ngroups
    words = f"The DSC grid has {cells:,} {'cell' if cells == 1 else 'cells'}."
    section.finding(curves.TOPIC, f"{words} {curves.shortfalls(table)}")
    section.heading("The DSC model")
    section.text(
        "Each repeat draws two normal classes in D dimensions. Their means lie up to S apart in "
        "each, and C sets how strongly the features correlate within a class."
    )
    _model(section, sweeps)
    _accuracies(section, sweeps)
    _repairs(section, [sweep for sweep in sweeps if sweep.along == "correlation"])


def _sweeps(table: pd.DataFrame, grid: Grid) -> Iterator[Sweep]:
    """Along the quantity with the most values, for each setting of the others."""
    values: dict[str, Sequence[float]] = {
        "correlation": sorted(grid.correlations),
        "separation": sorted(grid.separations),
        "dimensions": sorted(grid.dimensions),
    }
    along = max(values, key=lambda name: len(values[name]))
    own = table[table[along].isin(values.pop(along)) & (table["size"] == grid.size)]
    own = own[own["classifier"].isin(grid.classifiers) & (own["repeat"] < grid.repeats)]
    for repair, fixed in product(sorted(grid.repair), product(*values.values())):
        chosen = (own[list(values)] == list(fixed)).all(axis=1) & (own["repair"] == repair)
        words = [f"{SYMBOLS[name]} = {value:g}" for name, value in zip(values, fixed, strict=True)]
        yield Sweep(along, ", ".join([*words[::-1], repair]), own[chosen])


def _model(section: Section, sweeps: list[Sweep]) -> None:
    """An example, the distribution that C stands for, and what the longest sweeps measure."""
    measures = {
        "separation": ("gdv", "GDV"),
        "correlation": ("rms_correlation", "RMS correlation"),
    }
    longest = sorted(sweeps, key=lambda sweep: sweep.rows[sweep.along].nunique(), reverse=True)
    shown = {s.along: s for s in reversed(longest) if s.along in measures}
    figure, axes = panels(1, 2 + len(shown), size=(2.65, 2.6))
    example, boxes, *others = axes.flat
    data = make_dsc(2, 3.0, 1.0, size=1500)
    example.scatter(*data.features.T, s=4, c=np.take(CLASS_COLOURS, data.labels), lw=0)
    example.set(xlabel="x₁", ylabel="x₂", title=f"D = 2, S = 3, C = 1: limit {data.limit:.2f}")
    boxes.fill_between([0, 1, 2], [0, 0, 1], [0, 1, 1], color=BLUE, alpha=0.5, lw=0)
    boxes.set(xlabel="Correlation C", ylabel="Covariance", title="Range of the draws")
    for each, sweep in zip(others, shown.values(), strict=True):
        (column, name), repeats = measures[sweep.along], sweep.repeats
        each.scatter(repeats[sweep.along], repeats[column], **DOTS)
        each.plot(repeats.groupby(sweep.along)[column].mean(), "o-", color=ORANGE, ms=3.5)
        each.set_ylabel(name)
        sweep.label(each)
    section.figure(
        "dsc model",
        figure,
        "One draw, and the range over which C spreads each covariance uniformly."
        + " Then what was measured: a dot for each repeat, and a line through their means."
        * bool(shown),
    )


def _accuracies(section: Section, sweeps: list[Sweep]) -> None:
    figure, drawn = _panels(sweeps)
    for each, sweep in drawn:
        each.scatter(sweep.repeats[sweep.along], sweep.repeats["limit"], **DOTS)
        curves.accuracies(each, sweep.rows, sweep.along)
    curves.legend(figure)
    rest = f" These are the first {MOST_PANELS} of {len(sweeps)} sweeps; tables/dsc.csv has all."
    section.figure(
        "dsc accuracy",
        figure,
        "Mean test accuracy and mean limit, with a dot for each repeat's own limit."
        + rest * (len(sweeps) > MOST_PANELS),
    )


def _repairs(section: Section, sweeps: list[Sweep]) -> None:
    """Every row holds both limits, so sweeps that differ in their repair alone are drawn once."""
    unique: dict[str, Sweep] = {}
    for sweep in sweeps:
        title = sweep.title.rpartition(",")[0]
        unique.setdefault(title, sweep._replace(title=title))
    repaired = [sweep for sweep in unique.values() if sweep.rows["repaired"].any()]
    if not repaired:
        return
    figure, drawn = _panels(repaired)
    for each, sweep in drawn:
        means = sweep.repeats.groupby("correlation").mean(numeric_only=True)
        for repair, colour in zip(REPAIRS, ("black", BLUE), strict=True):
            each.plot(
                means[f"limit_{repair}"], "o-", color=colour, ms=3.5, label=f"limit, {repair}"
            )
        each.plot(means["repaired"], ".:", color=GREY, label="share repaired")
        each.set(ylabel="Limit, or share of matrices", ylim=(-0.02, 1.02))
    curves.legend(figure)
    section.figure(
        "dsc repairs",
        figure,
        "A drawn matrix with a negative eigenvalue is no covariance. Taking absolute eigenvalues "
        "gives the paper's plateau. Clipping them at zero leaves each class in a thin slab of its "
        "own, and the limit goes on towards 1. At C = 2 both classes lie on parallel lines, "
        "whatever the repair.",
    )


def _panels(sweeps: list[Sweep]) -> tuple[Figure, list[tuple[Axes, Sweep]]]:
    sweeps = sweeps[:MOST_PANELS]
    columns = min(len(sweeps), 2 if len(sweeps) <= 8 else 3)
    size = {1: (5.4, 3.4), 2: (4.2, 2.8), 3: (3.5, 2.5)}[columns]
    figure, axes = panels(-(-len(sweeps) // columns), columns, size=size)
    for each in axes.flat[len(sweeps) :]:
        each.remove()
    drawn = list(zip(axes.flat, sweeps, strict=False))
    for each, sweep in drawn:
        sweep.label(each)
    return figure, drawn
