"""The layer study's part of the report: GDV against depth, and planes like Metzner's Fig. 7."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ambiguity.checks import counted
from ambiguity.figures.palette import GREY, class_colours
from ambiguity.figures.section import Section, Tables
from ambiguity.figures.style import panels
from ambiguity.figures.words import short

TITLE = "Where the classes separate"

Look = dict[str, Any]

COLUMNS = 4
IN_VIEW = 0.98  # the share of points that the frame is fitted to
FARTHEST = 3  # the frame's reach, at most, in that of the nearer three quarters of the points
MARKERS = "o^"  # of the commonest classes that share a colour; any further ones are "others"
PANEL_LETTERS = 28  # of the legend, that fit below one panel
HANDLE_LETTERS = 8  # the room of a legend's marker and padding
OTHERS = Look(marker="s", color="#CCCCCC")


def write(section: Section, tables: Tables, settings: None) -> None:
    section.text(
        "GDV, the generalised discrimination value, is the mean distance within classes less that "
        "between them: 0 where they mix, and lower as they part. It rewards compact clusters, so a "
        "classifier may still separate classes whose GDV is near 0. Layer 0 is the input."
    )
    for dataset, layers in tables["layers"].groupby("dataset", sort=False):
        section.heading(dataset)
        if left_out := layers["left_out"].iloc[0]:
            section.text(
                f"GDV leaves out the classes with fewer than two test samples: {left_out}."
            )
        if layers["gdv"].notna().all():
            section.text(_finding(layers))
            depth_figure(section, layers)
        else:
            section.warning(
                dataset, "Too few classes have test samples to measure their separation."
            )
        drawn = tables["planes"][tables["planes"]["dataset"] == dataset]
        counts = tables["datasets"]
        colours = class_colours(counts["label"][counts["dataset"] == dataset])
        for _, rows in drawn.groupby("network", sort=False):
            planes_figure(section, rows.merge(layers), colours)
        table(section, layers)


def _finding(layers: pd.DataFrame) -> str:
    means = layers.groupby(["network", "layer"], sort=False)["gdv"].mean()
    deepest = means.groupby("network", sort=False).last()
    ends = " and ".join(f"{signed(gdv)} in the {name}" for name, gdv in deepest.items())
    return (
        "Does a neural network pull the classes apart? On a scale where 0 is fully mixed and −1 is "
        f"far apart, they go from {signed(means.iloc[0])} in the data to {ends}."
    ) + "".join(_parting(name, own[name]) for name, own in means.groupby("network", sort=False))


def _parting(network: str, gdv: pd.Series) -> str:
    """Name the layer in which the GDV falls most."""
    changes = gdv.sort_index().diff().dropna()
    if not (changes < 0).any():
        return f" No layer of the {network} parts them further."
    layer = changes.idxmin()
    return (
        f" In the {network}, they part most in layer {layer}, from "
        f"{signed(gdv[layer] - changes[layer])} to {signed(gdv[layer])}."
    )


def signed(gdv: float) -> str:
    return f"{gdv:z.3f}".replace("-", "−")


def depth_figure(section: Section, layers: pd.DataFrame) -> None:
    dataset = layers["dataset"].iloc[0]
    seeds = layers["seed"].nunique()
    drawing, ((each,),) = panels(size=(6.4, 3.1))
    for network, rows in layers.groupby("network", sort=False):
        _line(each, rows, "gdv", label=network, marker="o", markersize=4)
    _line(each, layers, "gdv_shuffled", label="shuffled labels", color=GREY, linestyle="--")
    each.set(xlabel="Layer (0 is the input)", ylabel="GDV", title=short(dataset, most=60))
    each.xaxis.set_major_locator(MaxNLocator(integer=True))
    drawing.legend(loc="outside right center")
    spread = f" Lines are means over {seeds} seeds, and bands their range." if seeds > 1 else ""
    section.figure(
        f"{dataset} gdv by depth",
        drawing,
        "The classes separate where a line falls below that of shuffled labels, which shows what "
        f"chance alone gives.{spread}",
    )


def table(section: Section, layers: pd.DataFrame) -> None:
    keys = layers.filter(["network", "layer", "module", "width", "points"])
    grouped = layers.groupby(list(keys), sort=False)
    columns = {"GDV": grouped["gdv"].mean()}
    if layers["seed"].nunique() > 1:
        columns["std over seeds"] = grouped["gdv"].std()
    columns["shuffled labels"] = grouped["gdv_shuffled"].mean()
    caption = "GDV by layer, and the number of test samples that it was measured on."
    section.table(pd.DataFrame(columns).reset_index(), caption)


def _line(axes: Axes, rows: pd.DataFrame, column: str, **look: Any) -> None:
    """The mean in each layer, in a band from the least to the greatest value."""
    values = rows.groupby("layer")[column].agg(["mean", "min", "max"])
    (line,) = axes.plot(values["mean"], **look)
    axes.fill_between(
        values.index, values["min"], values["max"], color=line.get_color(), alpha=0.2, lw=0
    )


def planes_figure(section: Section, rows: pd.DataFrame, colours: Mapping[str, str]) -> None:
    """`rows` has a position for each sample and layer, with that layer's width, GDV and stress."""
    dataset, network, seed = rows.iloc[0][["dataset", "network", "seed"]]
    layers = rows.groupby("layer")
    looks = _looks(rows["label"], colours)
    columns = min(len(layers), COLUMNS)
    drawing, axes = panels(math.ceil(len(layers) / columns), columns, size=(2.7, 3.5))
    for each, (_, layer) in zip(axes.flat, layers, strict=False):
        _scatter(each, layer, looks)
    for each in axes.flat[len(layers) :]:
        each.remove()
    entries = [(short(name), look) for name, look in looks.items()]
    if rows["label"].nunique() > len(looks):
        entries.append(("all others", OTHERS))
    entry_letters = HANDLE_LETTERS + max(len(name) for name, _ in entries)
    drawing.legend(
        [Line2D([], [], linestyle="", **look) for _, look in entries],
        [name for name, _ in entries],
        loc="outside lower center",
        ncols=max(1, PANEL_LETTERS * columns // entry_letters),
    )
    samples = counted(len(rows) // len(layers), "test sample")
    drawing.suptitle(f"{short(dataset, most=40)}: {network}")
    section.figure(
        f"{dataset} {network} mds",
        drawing,
        f"{samples} in each layer of the {network} with seed "
        f"{seed}, placed by metric MDS and turned to match the layer before. Large marks are the "
        "classes' medians, and outliers are drawn on the frame. Stress is the typical error of a "
        "distance: at 0.35 it is 35%, and classes that overlap in the picture may still lie apart.",
    )


def _looks(labels: pd.Series, colours: Mapping[str, str]) -> dict[str, Look]:
    """For as many classes as can be told apart, in the order of `colours`."""
    free = {colour: list(MARKERS) for colour in colours.values()}
    looks = {}
    for name in labels.value_counts().index:
        if markers := free[colours[name]]:
            looks[name] = Look(marker=markers.pop(0), color=colours[name])
    return {name: looks[name] for name in colours if name in looks}


def _scatter(axes: Axes, layer: pd.DataFrame, looks: dict[str, Look]) -> None:
    plane = layer[["x", "y"]] - layer[["x", "y"]].median()
    reach = _reach(plane.abs().max(axis=1))
    size = np.clip(8000 / len(layer), 2, 16)
    for name in layer["label"].value_counts().index:  # the rarest on top
        points = plane[layer["label"] == name].clip(-reach, reach)
        look = looks.get(name, OTHERS)
        axes.scatter(points["x"], points["y"], s=size, alpha=0.6, lw=0, rasterized=True, **look)
        if name in looks:
            x, y = points.median()
            axes.scatter(x, y, s=55, edgecolor="black", zorder=3, **look)
    about = layer.iloc[0]
    limits = (-1.03 * reach, 1.03 * reach)  # so that the marks on the frame show whole
    gdv = f"GDV {signed(about['gdv'])}, " if pd.notna(about["gdv"]) else ""
    title = f"Layer {about['layer']}, {about['width']:,} wide\n{gdv}stress {about['stress']:.2f}"
    axes.set(xlim=limits, ylim=limits, aspect="equal", title=title)
    axes.set(xlabel="MDS axis 1", ylabel="MDS axis 2", xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="#BBBBBB")


def _reach(offsets: pd.Series) -> float:
    """Half the side of a frame that outliers do not widen. Never 0, even if all points coincide."""
    most = offsets.quantile(IN_VIEW)
    return 1.15 * (min(most, FARTHEST * offsets.quantile(0.75)) or offsets.max() or 1)
