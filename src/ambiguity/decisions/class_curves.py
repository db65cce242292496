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
    """ROC, precision–recall and calibration curves of the rarest classes, or the rarer of two."""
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
        probabilities = main[f"p_{name}"].to_numpy(float)
        is_positive = (main["label"] == name).to_numpy()
        is_predicted = (main["predicted"] == name).to_numpy()
        true_positives, false_positives = curve_counts(probabilities, is_positive)
        recall = true_positives / true_positives[-1]
        ppv = true_positives / (true_positives + false_positives)
        label = f"{short(name)} (AUROC {auroc(probabilities, is_positive).value:.3f})"
        look = {"color": colours[name]}
        roc.plot([0, *false_positives / false_positives[-1]], [0, *recall], label=label, **look)
        precision.step(recall, ppv, where="pre", **look)
        roc.plot(is_predicted[~is_positive].mean(), is_predicted[is_positive].mean(), "o", **look)
        if is_predicted.any():
            precision.plot(
                is_predicted[is_positive].mean(), is_positive[is_predicted].mean(), "o", **look
            )
        _calibration(calibration, probabilities, is_positive, colours[name])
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
        "calibration. A dot on the first two curves is the model's own decision threshold. On the "
        "right, a point below the diagonal promises the class more often than it "
        f"occurs.{which}",
    )


def curve_counts(
    probabilities: np.ndarray, is_positive: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The counts of true and of false positives at falling thresholds. Ties go together."""
    _, ranks = np.unique(-probabilities, return_inverse=True)
    true, false = (np.bincount(ranks, flags).cumsum() for flags in (is_positive, ~is_positive))
    steps = np.unique(np.linspace(0, len(true) - 1, MOST_STEPS).round().astype(int))
    return true[steps], false[steps]


def _calibration(
    axes: Axes, probabilities: np.ndarray, is_positive: np.ndarray, colour: str
) -> None:
    rows = pd.DataFrame({"predicted": probabilities, "observed": is_positive})
    bins = rows.groupby(np.minimum(BINS * probabilities // 1, BINS - 1))
    means = bins.mean()[bins.size() >= LEAST_ROWS]
    axes.plot(means["predicted"], means["observed"], "o-", color=colour, markersize=4)
