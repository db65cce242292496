"""The two examples in a plane: Figs. 1 and 4 of Metzner et al."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap

from ambiguity.limit.gaussian import Plane, example_pair, plane, transformed_samples
from ambiguity.report.palette import PURPLE, SKY
from ambiguity.report.section import Section
from ambiguity.report.style import panels
from ambiguity.report.synthetic import curves

CLASS_COLOURS = (SKY, PURPLE)
SHOWN_DISTANCE = 1.0
SHOWN_POINTS = 1500


def gaussian(section: Section, rows: pd.DataFrame) -> None:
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
    curves.accuracies(axes[1, 3], rows, "distance")
    axes[1, 3].set(xlabel="Distance d between the means", title="Accuracy against d")
    curves.legend(figure)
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
    section.finding(curves.TOPIC, f"{words} {curves.shortfalls(rows)}")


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


def transforms(section: Section, rows: pd.DataFrame, seed: int) -> None:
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
            colour = curves.COLOURS[row.classifier]
            scores.bar(place, row.accuracy, color=colour, label=row.classifier)
        scores.axhline(own["limit"].iloc[0], color="black", label="limit")
        scores.set(ylim=(0.4, 0.8), xticks=[], xlabel="Classifier", ylabel="Accuracy")
    curves.legend(figure)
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
    section.finding(curves.TOPIC, words)
