"""The synthetic study's part of the report, after Figs. 1 to 4 of Metzner et al."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ambiguity.figures.palette import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY
from ambiguity.figures.section import Section, Tables
from ambiguity.figures.style import panels
from ambiguity.limit.names import REPAIRS
from ambiguity.papers.dsc import make_dsc
from ambiguity.papers.normals import Plane, example_pair, plane, transformed_samples
from ambiguity.papers.specs import Grid, SyntheticSection

TITLE = "Data with a known limit"


CLASS_COLOURS = (SKY, PURPLE)
SHOWN_DISTANCE = 1.0
SHOWN_POINTS = 1500

SYMBOLS = {"correlation": "C", "separation": "S", "dimensions": "D"}
MOST_PANELS = 24
DOTS: dict[str, Any] = {"color": GREY, "s": 4, "alpha": 0.25, "lw": 0, "rasterized": True}

TOPIC = "Synthetic data"
CLASSIFIER_COLOURS = {
    "perceptron": BLUE,
    "naive-bayes": ORANGE,
    "naive-bayes-rde": GREEN,
    "gaussian-bayes": RED,
}
MARKERS = dict(zip(CLASSIFIER_COLOURS, "os^x", strict=True))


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


def write(section: Section, tables: Tables, settings: SyntheticSection) -> None:
    section.text(
        "These data are drawn from known densities, so the accuracy of the ideal classifier is "
        "known too. A test accuracy can lie above it only by chance."
    )
    if "gaussian" in tables:
        _write_gaussian(section, tables["gaussian"])
    if "dsc" in tables:
        _write_dsc(section, tables["dsc"], settings.grids)
    if "transforms" in tables:
        _write_transforms(section, tables["transforms"], settings.seed)


def _write_gaussian(section: Section, rows: pd.DataFrame) -> None:
    correlation, limits = rows["correlation"].iloc[0], rows.groupby("distance")["limit"].first()
    grid = plane(example_pair(SHOWN_DISTANCE, correlation))
    figure, axes = panels(2, 4, size=(2.65, 2.6))
    for label, (density, region, confusion, _) in enumerate(axes):
        colours = LinearSegmentedColormap.from_list("", ["white", CLASS_COLOURS[label], "black"])
        shading = {"cmap": colours, "vmin": 0, "vmax": 1.3 * grid.densities.max()}
        _map(density, grid, grid.densities[label], f"Density of class {label}", **shading)
        flat = ListedColormap(["white", CLASS_COLOURS[label]])
        _map(region, grid, grid.decisions == label, f"Assigned to class {label}", cmap=flat)
        mistaken = grid.confusion_densities[label, 1 - label]
        _map(confusion, grid, mistaken, f"Class {label}, taken for {1 - label}", **shading)
    _matrix(axes[0, 3], grid)
    accuracies(axes[1, 3], rows, "distance")
    axes[1, 3].set(xlabel="Distance d between the means", title="Accuracy against d")
    legend(figure)
    section.heading("Two normal classes")
    section.figure(
        "gaussian",
        figure,
        f"Class 1 has a correlation of {correlation:g}, and class 0 none. The maps and the matrix "
        f"are for d = {SHOWN_DISTANCE:g}. The ideal classifier picks the denser class at each "
        "point; the confusion densities are what it then gets wrong, and their integrals give the "
        "matrix. Naive Bayes cannot see correlations, unless its features are first mixed at "
        "random (rde).",
    )
    ends = " and ".join(f"{limits[d]:.3f} at d = {d:g}" for d in limits.index[[0, -1]].unique())
    words = f"Two normal classes have a limit of {ends}."
    section.finding(TOPIC, f"{words} {shortfalls(rows)}")


def _map(axes: Axes, grid: Plane, values: np.ndarray, title: str, **shading: Any) -> None:
    extent = (*grid.x1[[0, -1]], *grid.x2[[0, -1]])
    axes.imshow(values, origin="lower", extent=extent, **shading)
    axes.set(xlabel="x₁", ylabel="x₂", xlim=(-4, 4), ylim=(-4, 4), title=title)


def _matrix(axes: Axes, grid: Plane) -> None:
    axes.imshow(grid.confusion, cmap="Greys", vmin=0, vmax=2.5)
    for (row, column), share in np.ndenumerate(grid.confusion):
        axes.text(column, row, f"{share:.3f}", ha="center", va="center")
    axes.set(xticks=[0, 1], yticks=[0, 1], xlabel="Assigned class", ylabel="True class")
    axes.set_title(f"Confusion: limit {grid.limit:.3f}")


def _write_transforms(section: Section, rows: pd.DataFrame, seed: int) -> None:
    samples, labels = transformed_samples(rows["size"].iloc[0], seed)
    figure, axes = panels(len(samples), 4, size=(2.65, 1.95))
    for (name, points), (joint, *marginals, scores) in zip(samples.items(), axes, strict=True):
        titles = [x if name == "none" else f"{name} {x}" for x in ("x₁", "x₂")]
        colours = np.take(CLASS_COLOURS, labels[:SHOWN_POINTS])
        size = 4 if name != "sgn" else 50  # all on four points
        joint.scatter(*points[:SHOWN_POINTS].T, s=size, c=colours, lw=0, alpha=0.6)
        joint.set(xlabel=titles[0], ylabel=titles[1])
        for each, values, title in zip(marginals, points.T, titles, strict=True):
            for label, colour in enumerate(CLASS_COLOURS):
                bins = np.histogram_bin_edges(values, 40)
                look = {"color": colour, "alpha": 0.6, "histtype": "stepfilled", "density": True}
                each.hist(values[labels == label], bins, label=f"class {label}", **look)
            each.set(xlabel=title, ylabel="Density")
        own = rows[rows["transform"] == name]
        for place, row in enumerate(own.itertuples()):
            colour = CLASSIFIER_COLOURS[row.classifier]
            scores.bar(place, row.accuracy, color=colour, label=row.classifier)
        scores.axhline(own["limit"].iloc[0], color="black", label="limit")
        scores.set(ylim=(0.4, 0.8), xticks=[], xlabel="Classifier", ylabel="Accuracy")
    legend(figure)
    section.heading("Transformed features")
    section.figure(
        "transforms",
        figure,
        "Each row applies one function to both features. Only the sign of x₁ tells the classes "
        "apart: sgn keeps it, sin does so except beyond ±π, and cos destroys it.",
    )
    limits = rows.groupby("transform")["limit"].first()
    after = ", ".join(f"{limits[name]:.3f} after {name}" for name in ("sin", "sgn", "cos"))
    words = f"No transform raises a limit: one of {limits['none']:.3f} is {after}."
    section.finding(TOPIC, words)


def _write_dsc(section: Section, table: pd.DataFrame, grids: list[Grid]) -> None:
    sweeps = [sweep for grid in grids for sweep in _sweeps(table, grid)]
    cells = table.groupby([*SYMBOLS, "repair", "size"]).ngroups
    words = f"The DSC grid has {cells:,} {'cell' if cells == 1 else 'cells'}."
    section.finding(TOPIC, f"{words} {shortfalls(table)}")
    section.heading("The DSC model")
    section.text(
        "Each repeat draws two normal classes in D dimensions. Their means lie up to S apart in "
        "each, and C sets how strongly the features correlate within a class."
    )
    _write_dsc_model(section, sweeps)
    _write_accuracies(section, sweeps)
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


def _write_dsc_model(section: Section, sweeps: list[Sweep]) -> None:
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


def _write_accuracies(section: Section, sweeps: list[Sweep]) -> None:
    figure, drawn = _panels(sweeps)
    for each, sweep in drawn:
        each.scatter(sweep.repeats[sweep.along], sweep.repeats["limit"], **DOTS)
        accuracies(each, sweep.rows, sweep.along)
    legend(figure)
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
    legend(figure)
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


def accuracies(axes: Axes, rows: pd.DataFrame, along: str) -> None:
    """Means over any repeats, at each value of the column `along`."""
    axes.plot(rows.groupby(along)["limit"].mean(), "_-", color="black", lw=2.2, label="limit")
    for name, own in rows.groupby("classifier", sort=False):
        means = own.groupby(along)["accuracy"].mean()
        axes.plot(
            means, label=name, color=CLASSIFIER_COLOURS[name], marker=MARKERS[name], ms=3.5, lw=1
        )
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
