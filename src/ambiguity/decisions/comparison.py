"""Runs beside each other, and scores beside each other."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ambiguity.core.evaluation import SETTING
from ambiguity.figures.palette import GREY
from ambiguity.figures.section import Section
from ambiguity.figures.style import panels
from ambiguity.methods.scoring.evaluation import ranking, reliability
from ambiguity.methods.scoring.scores import SCORES

MOST_STEPS = 2000  # of a drawn curve
MEASURES = {
    "accuracy": "accuracy",
    "nll": "NLL",
    "brier": "Brier",
    "ece": "calibration error",
    "auroc_bc": "AUROC for errors, BC",
    "auroc_doubt": "AUROC for errors, confidence",
    "aurc_bc": "AURC, BC",
}


def runs_table(section: Section, runs: pd.DataFrame, rankings: pd.DataFrame) -> None:
    wide = rankings.pivot(index=["run", "test_set"], columns="score", values=["auroc", "aurc"])
    wide.columns = [f"{measure}_{score}" for measure, score in wide.columns]
    wide = wide.reindex(columns=[name for name in MEASURES if name not in runs])
    grouped = runs.join(wide, on=["run", "test_set"]).groupby(SETTING, sort=False, dropna=False)
    table = grouped[list(MEASURES)].agg(_with_spread).rename(columns=MEASURES).reset_index()
    numbers = ["dropout", "train_fraction", "class_fraction"]
    table[numbers] = table[numbers].map("{:g}".format, na_action="ignore")
    table = table.dropna(axis="columns", how="all")  # such as the dropout rate of a stack
    section.table(
        table.rename(columns=lambda name: name.replace("_", " ")),
        "Every run; over several seeds, the mean ± the standard deviation. The AUROC for errors is "
        "the chance that an error scores above a right answer, and says nothing of finding a "
        "class. AURC is the area under the risk–coverage curve. For it, NLL, the Brier score and "
        "the calibration error, lower is better.",
    )


def curves(section: Section, main: pd.DataFrame, rankings: pd.DataFrame, run: pd.Series) -> None:
    """`run` is the row of `uncertainty` that the predictions `main` belong to."""
    figure, ((intervals, risks, calibration),) = panels(columns=3, size=(3.5, 3.1))
    _aurocs(intervals, rankings)
    marks = _risk_coverage(risks, main, list(rankings["score"]), run)
    _reliability(calibration, main)
    spread = ""
    if rankings["auroc_low"].notna().any():  # not with a single group
        unit = "groups" if main["group"].dropna().duplicated().any() else "samples"
        spread = f", with 95% confidence intervals over {unit}"
    section.figure(
        f"{run['name']} scores compared",
        figure,
        f"Left: how well each score tells errors from right answers{spread}; 0.5 is chance. "
        "Middle, in the same colours: the error that remains when only the lowest scores are "
        f"accepted; a flat start is a group of ties.{marks} Right: reliability. A point below the "
        "diagonal is overconfident, and its area shows its samples.",
    )


def _aurocs(axes: Axes, rankings: pd.DataFrame) -> None:
    for position, row in enumerate(rankings.itertuples()):
        colour = SCORES[row.score].colour
        axes.hlines(position, row.auroc_low, row.auroc_high, color=colour, linewidth=2)
        axes.plot(row.auroc, position, "o", color=colour, markeredgecolor="black")
    axes.set_yticks(range(len(rankings)), [SCORES[name].label for name in rankings["score"]])
    axes.set(xlabel="AUROC for errors", ylim=(len(rankings) - 0.5, -0.5))


def _risk_coverage(axes: Axes, main: pd.DataFrame, scores: list[str], run: pd.Series) -> str:
    """Draw each score's curve and mark the rule. Returns a sentence on the marks, if any."""
    correct = main["correct"].to_numpy()
    chosen = run.get("referral_score")
    for name in scores:
        coverage, risk = ranking(main[name].to_numpy(), correct).risk_coverage()
        steps = np.unique(np.linspace(0, len(risk) - 1, MOST_STEPS).astype(int))
        look: dict[str, Any] = {"linewidth": 0.8, "alpha": 0.7}
        if name == chosen:
            look = {"linewidth": 2.2, "zorder": 3}
        label = f"{SCORES[name].label} (the rule's)" if name == chosen else None
        shares = [0, *coverage[steps]]
        errors = [risk[0], *risk[steps]]
        axes.step(shares, errors, where="pre", color=SCORES[name].colour, label=label, **look)
    highest = max(1 - correct.mean(), 0.01)
    if pd.notna(wanted := run.get("risk")):
        axes.axhline(wanted, color="black", linestyle="--", linewidth=0.9, label="risk")
        highest = max(highest, wanted)
    axes.set(xlabel="Share of samples accepted", ylabel="Error among them", ylim=(0, 1.5 * highest))
    axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))
    if pd.isna(chosen):
        return ""
    if run["accepted"]:
        axes.plot(
            run["accepted"], run["accepted_error"], "D", color="black", zorder=4, label="rule"
        )
    axes.legend(loc="upper left", fontsize=8)
    return " The thick line is the score that the rule uses."


def _reliability(axes: Axes, main: pd.DataFrame) -> None:
    bins = reliability(1 - main["doubt"].to_numpy(), main["correct"].to_numpy())
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
    axes.scatter(bins["confidence"], bins["accuracy"], s=8 + 300 * bins["share"], alpha=0.8)
    axes.set(xlabel="Confidence", ylabel="Accuracy")


def _with_spread(values: pd.Series) -> str | None:
    if values.isna().all():
        return None
    return f"{values.mean():.3f}" + (f" ± {values.std():.3f}" if values.count() > 1 else "")
