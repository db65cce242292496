"""Runs beside each other, and scores beside each other."""

import pandas as pd

from ambiguity.report.section import Section
from ambiguity.report.style import GREY, panels
from ambiguity.uncertainty.evaluation import ranking, reliability
from ambiguity.uncertainty.scores import SCORES

SETTING = ["name", "test_set", "dropout", "train_fraction", "class_fraction"]
MEASURES = {
    "accuracy": "accuracy",
    "nll": "NLL",
    "brier": "Brier",
    "ece": "calibration error",
    "auroc_bc": "AUROC, BC",
    "auroc_doubt": "AUROC, confidence",
    "aurc_bc": "AURC, BC",
}


def runs_table(section: Section, runs: pd.DataFrame, rankings: pd.DataFrame) -> None:
    wide = rankings.pivot(index=["run", "test_set"], columns="score", values=["auroc", "aurc"])
    wide.columns = [f"{measure}_{score}" for measure, score in wide.columns]
    wide = wide.reindex(columns=[name for name in MEASURES if name not in runs])
    grouped = runs.join(wide, on=["run", "test_set"]).groupby(SETTING, sort=False, dropna=False)
    table = grouped[list(MEASURES)].agg(_with_spread).rename(columns=MEASURES).reset_index()
    table[SETTING[2:]] = table[SETTING[2:]].map("{:g}".format, na_action="ignore")
    section.table(
        table.rename(columns=lambda name: name.replace("_", " ")),
        "Every run; over several seeds, the mean ± the standard deviation. AUROC is the chance "
        "that an error scores above a right answer. AURC is the area under the risk–coverage "
        "curve. For it, NLL, the Brier score and the calibration error, lower is better.",
    )


def curves(section: Section, main: pd.DataFrame, scores: pd.DataFrame) -> None:
    figure, axes = panels(1, 3, (3.5, 3.1))
    intervals, risks, calibration = axes[0]
    correct = main["correct"].to_numpy()
    for place, row in enumerate(scores.itertuples()):
        colour = SCORES[row.score].colour
        intervals.plot([row.auroc_low, row.auroc_high], [place] * 2, color=colour, linewidth=2)
        intervals.plot(row.auroc, place, "o", color=colour, markeredgecolor="black")
        if row.score in ("bc", "bc_gaussian", "variance", "doubt"):
            coverage, risk = ranking(main[row.score].to_numpy(), correct).risk_coverage()
            risks.step([0, *coverage], [risk[0], *risk], where="pre", color=colour, label=row.score)
    intervals.set_yticks(range(len(scores)), scores["score"])
    intervals.set(xlabel="AUROC for errors", ylim=(len(scores) - 0.5, -0.5))
    risks.set(xlabel="Share of samples accepted", ylabel="Error among them")
    risks.set_ylim(0, 1.15 * (1 - correct.mean()) or 0.01)
    risks.legend(loc="upper left")

    bins = reliability(1 - main["doubt"].to_numpy(), correct)
    calibration.plot([0, 1], [0, 1], color=GREY, linestyle=":")
    calibration.scatter(bins["confidence"], bins["accuracy"], 8 + 300 * bins["share"], alpha=0.8)
    calibration.set(xlabel="Confidence", ylabel="Accuracy")
    unit = "groups" if main["group"].dropna().duplicated().any() else "samples"
    drawn = scores["auroc_low"].notna().any()  # not with a single group
    spread = f", with 95% bootstrap intervals over {unit}" * bool(drawn)
    section.figure(
        f"{main['name'].iloc[0]} scores compared",
        figure,
        f"Left: how well each score tells errors from right answers{spread}; "
        "0.5 is chance, and “doubt” is plain confidence. Middle: the error that "
        "remains when only the lowest scores are accepted; a flat start is a group of ties. Right: "
        "reliability. A point below the diagonal is overconfident, and its area shows its samples.",
    )


def _with_spread(values: pd.Series) -> str:
    if values.isna().all():
        return "–"
    return f"{values.mean():.3f}" + (f" ± {values.std():.3f}" if values.count() > 1 else "")
