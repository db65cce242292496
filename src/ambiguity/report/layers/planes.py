"""One network's layers as scatter plots, like Fig. 7 of Metzner et al."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ambiguity.report.layers.depth import signed
from ambiguity.report.section import Section
from ambiguity.report.style import PALETTE, panels, short

Look = dict[str, Any]

COLUMNS = 4
IN_VIEW = 0.98  # the share of points that the frame is fitted to
FARTHEST = 3  # the frame's reach, at most, in that of the nearer three quarters of the points
COLOURS = (*PALETTE, "black", "#882255")  # ten, for ten digits
LOOKS = [Look(marker=shape, color=colour) for shape, colour in product("o^", COLOURS)]
OTHERS = Look(marker="s", color="#CCCCCC")


def figure(section: Section, rows: pd.DataFrame) -> None:
    """`rows` has a position for each sample and layer, with that layer's width, GDV and stress."""
    dataset, network, seed = rows.iloc[0][["dataset", "network", "seed"]]
    layers, counts = rows.groupby("layer"), rows["label"].value_counts()
    named = sorted(counts.index[: len(LOOKS)], key=lambda name: (len(name), name))
    looks = dict(zip(named, LOOKS, strict=False))
    drawing, axes = panels(-(-len(layers) // COLUMNS), min(len(layers), COLUMNS), size=(2.7, 3.5))
    for each, (_, layer) in zip(axes.flat, layers, strict=False):
        _scatter(each, layer, looks)
    for each in axes.flat[len(layers) :]:
        each.remove()
    legend = {short(name): look for name, look in looks.items()}
    entries = [*legend.items()] + [("all others", OTHERS)] * (len(counts) > len(looks))
    drawing.legend(
        [Line2D([], [], linestyle="", **look) for _, look in entries],
        [name for name, _ in entries],
        loc="outside lower center",
        ncols=max(1, 28 * axes.shape[1] // (8 + max(len(name) for name, _ in entries))),
    )
    drawing.suptitle(f"{short(dataset, 40)}: {network}")
    section.figure(
        f"{dataset} {network} mds",
        drawing,
        f"{len(rows) // len(layers):,} test samples in each layer of the {network} with seed "
        f"{seed}, placed by metric MDS and turned to match the layer before. Large marks are the "
        "classes' medians, and outliers are drawn on the frame. Stress is the typical error of a "
        "distance: at 0.35 it is 35%, and classes that overlap in the picture may still lie apart.",
    )


def _scatter(axes: Axes, layer: pd.DataFrame, looks: dict[str, Look]) -> None:
    plane = layer[["x", "y"]] - layer[["x", "y"]].median()
    reach = _reach(plane.abs().max(axis=1))
    size = np.clip(8000 / len(layer), 2, 16)
    for name in layer["label"].value_counts().index:  # the rarest on top
        points, look = plane[layer["label"] == name].clip(-reach, reach), looks.get(name, OTHERS)
        axes.scatter(points["x"], points["y"], s=size, alpha=0.6, lw=0, rasterized=True, **look)
        if name in looks:
            x, y = points.median()
            axes.scatter(x, y, s=55, edgecolor="black", zorder=3, **look)
    about, limits = layer.iloc[0], (-1.03 * reach, 1.03 * reach)
    gdv = f"GDV {signed(about['gdv'])}, " if pd.notna(about["gdv"]) else ""
    title = f"Layer {about['layer']}, {about['width']:,} wide\n{gdv}stress {about['stress']:.2f}"
    axes.set(xlim=limits, ylim=limits, aspect="equal", title=title)
    axes.set(xlabel="MDS axis 1", ylabel="MDS axis 2", xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="#BBBBBB")


def _reach(offsets: pd.Series) -> float:
    """Half the side of a frame that outliers do not widen. Never 0, even if all points coincide."""
    most = offsets.quantile(IN_VIEW)
    return 1.15 * (min(most, FARTHEST * offsets.quantile(0.75)) or offsets.max() or 1)
