"""How well each class's own probability finds that class, and whether it means what it says."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ambiguity.figures.palette import GREY, class_colours
from ambiguity.figures.section import Section
from ambiguity.figures.style import panels
from ambiguity.figures.words import short
from ambiguity.methods.intervals import auroc

MOST_CLASSES = 6  # the rarest
MOST_STEPS = 2000  # of a drawn curve
BINS = 10
LEAST_ROWS = 5  # of a bin that is drawn


def class_curves(section: Section, main: pd.DataFrame) -> None:
    """Of two classes, the rarer says it all."""
    sizes = main["label"].value_counts(ascending=True)
    known = [
        name for name in sizes.index if f"p_{name}" in main and main[f"p_{name}"].notna().all()
    ]
    if len(known) < 2:
        return
    shown = known[:1] if len(sizes) == 2 else known[:MOST_CLASSES]
    colours = class_colours(sizes.index)
    figure, ((roc, precision, calibration),) = panels(columns=3, size=(3.5, 3.5))
    for name in shown:
        chances = main[f"p_{name}"].to_numpy(float)
        has_it = (main["label"] == name).to_numpy()
        is_called = (main["predicted"] == name).to_numpy()
        found, alarms = curve_counts(chances, has_it)
        label = f"{short(name)} (AUROC {auroc(chances, has_it).value:.3f})"
        look = {"color": colours[name]}
        roc.plot([0, *alarms / alarms[-1]], [0, *found / found[-1]], label=label, **look)
        precision.step(found / found[-1], found / (found + alarms), where="pre", **look)
        roc.plot(is_called[~has_it].mean(), is_called[has_it].mean(), "o", **look)
        if is_called.any():
            precision.plot(is_called[has_it].mean(), has_it[is_called].mean(), "o", **look)
        _calibration(calibration, chances, has_it, colours[name])
    roc.set(xlabel="False alarms (1 − specificity)", ylabel="Sensitivity", title="ROC")
    precision.set(xlabel="Sensitivity (recall)", ylabel="PPV (precision)", title="Precision–recall")
    calibration.set(xlabel="Predicted probability", ylabel="Observed share", title="Calibration")
    for axes in (roc, precision, calibration):
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for axes in (roc, calibration):
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
    figure.legend(loc="outside lower center", ncols=3)
    which = f" These are the {len(shown)} rarest classes." if len(known) > MOST_CLASSES else ""
    section.figure(
        f"{main['name'].iloc[0]} finding each class",
        figure,
        "How well a class's own probability finds that class, by ROC, precision–recall and "
        "calibration. A dot on the first two curves is the model's own cut. On the right, a point "
        f"below the diagonal promises the class more often than it occurs.{which}",
    )


def curve_counts(chances: np.ndarray, has_it: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The members found and the false alarms, at falling cuts. Ties are passed together."""
    _, ranks = np.unique(-chances, return_inverse=True)
    found, alarms = (np.bincount(ranks, flags).cumsum() for flags in (has_it, ~has_it))
    steps = np.unique(np.linspace(0, len(found) - 1, MOST_STEPS).round().astype(int))
    return found[steps], alarms[steps]


def _calibration(axes: Axes, chances: np.ndarray, has_it: np.ndarray, colour: str) -> None:
    rows = pd.DataFrame({"predicted": chances, "observed": has_it})
    bins = rows.groupby(np.minimum(BINS * chances // 1, BINS - 1))
    means = bins.mean()[bins.size() >= LEAST_ROWS]
    axes.plot(means["predicted"], means["observed"], "o-", color=colour, markersize=4)
