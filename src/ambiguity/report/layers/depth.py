"""GDV against depth, for the networks of one data set."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ambiguity.report.palette import GREY
from ambiguity.report.section import Section
from ambiguity.report.style import panels
from ambiguity.report.words import short


def signed(gdv: float) -> str:
    return f"{gdv:z.3f}".replace("-", "−")


def figure(section: Section, layers: pd.DataFrame) -> None:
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
    grouped = layers.groupby(["network", "layer", "width", "points"], sort=False)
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
