"""One look for all figures."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from ambiguity.figures.palette import PALETTE

mpl.rcParams.update(
    {
        "text.parse_math": False,  # a class called $5 is text
        "axes.prop_cycle": cycler(color=PALETTE),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 10,
        "font.size": 9,
        "legend.frameon": False,
        "image.cmap": "viridis",
        "pdf.fonttype": 42,
        "savefig.dpi": 130,
    }
)


def blank(width: float, height: float) -> Figure:
    """A figure of so many inches, without axes."""
    return Figure(figsize=(width, height), layout="constrained")


def panels(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (3.6, 2.8), **shared: bool
) -> tuple[Figure, np.ndarray]:
    """A figure and its (rows, columns) axes, each of `size` inches."""
    width, height = size
    figure = blank(columns * width, rows * height)
    return figure, figure.subplots(rows, columns, squeeze=False, **shared)  # type: ignore[call-overload]


def log_x(axes: Axes) -> None:
    """A logarithmic x axis with plain numbers, as mathematical text is switched off."""
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axes.minorticks_off()


def boxes(
    axes: Axes,
    groups: Sequence[np.ndarray],
    positions: Sequence[float],
    colour: str,
    width: float = 0.6,
) -> None:
    """Boxes of the quartiles, with whiskers at 5% and 95% and a diamond at the mean."""
    for values, position in zip(groups, positions, strict=True):
        if len(values):
            axes.boxplot(
                values,
                positions=[position],
                widths=width,
                whis=(5, 95),
                showfliers=False,
                showmeans=True,
                patch_artist=True,
                manage_ticks=False,
                boxprops={"facecolor": colour, "alpha": 0.75},
                medianprops={"color": "black"},
                meanprops={
                    "marker": "D",
                    "markersize": 3.5,
                    "markerfacecolor": "white",
                    "markeredgecolor": "black",
                },
            )
