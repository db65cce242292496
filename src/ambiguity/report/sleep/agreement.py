"""How the model's stages agree with the scorer's: κ, confusions, and the nights' statistics."""

import numpy as np
import pandas as pd

from ambiguity.datasets.sleep.stages import STAGES
from ambiguity.datasets.wording import counted
from ambiguity.report.section import Section
from ambiguity.report.style import panels
from ambiguity.report.words import short

STATISTICS = {
    "total_sleep": "total sleep",
    "efficiency": "efficiency (%)",
    "latency": "latency",
    "rem_latency": "REM latency",
    "waso": "WASO",
    **{stage: stage for stage in STAGES},
}


def write(section: Section, title: str, confusions: pd.DataFrame) -> None:
    counts = _matrix(confusions)
    recalls = pd.Series(_shares(counts).diagonal(), index=STAGES).dropna()
    subjects = counted(confusions["subject"].nunique(), "subject")
    if confusions["method"].iloc[0] == "given":
        whose = "(who must not be among those it was trained on)"
    elif confusions["by_subject"].iloc[0]:
        whose = "whom it was not trained on"
    else:
        whose = "whose other epochs it was trained on, which flatters it"
    by_stage = ", ".join(f"{stage} {recall:.0%}" for stage, recall in recalls.items())
    section.finding(
        confusions["dataset"].iloc[0],
        f"{confusions['name'].iloc[0]} stages {np.trace(counts) / counts.sum():.0%} of "
        f"{counts.sum():,} epochs as the scorer did (Cohen's κ {kappa(counts):.2f}), on {subjects} "
        f"{whose}. Recall by stage: {by_stage}.",
    )
    _confusion_figure(section, title, counts)


def write_statistics(section: Section, statistics: pd.DataFrame) -> None:
    """`statistics` are those of one run."""
    shown = statistics[list(STATISTICS)].map("{:.1f}".format, na_action="ignore")
    section.table(
        statistics[["recording", "source"]].join(shown.rename(columns=STATISTICS)),
        "Each test night by the scorer's stages and by the model's, in minutes. Latency runs from "
        "the first epoch to the first sleep, and REM latency from there to the first REM. WASO is "
        "wake between the first sleep and the last. Epochs that are no EEG have no predicted "
        "stage. tables/sleep_statistics.csv has every run.",
    )


def kappa(counts: np.ndarray) -> float:
    """Cohen's κ of a confusion matrix. It is NaN where both sides name one stage only."""
    shares = counts / counts.sum()
    by_chance = shares.sum(axis=0) @ shares.sum(axis=1)
    return float((np.trace(shares) - by_chance) / (1 - by_chance)) if by_chance < 1 else np.nan


def _matrix(confusions: pd.DataFrame) -> np.ndarray:
    """(5, 5) epochs, with a row for each scored stage."""
    counts = confusions.groupby(["label", "predicted"])["epochs"].sum().unstack(fill_value=0)
    return counts.reindex(index=STAGES, columns=STAGES, fill_value=0).to_numpy()


def _shares(counts: np.ndarray) -> np.ndarray:
    totals = counts.sum(axis=1, keepdims=True)
    return counts / np.where(totals > 0, totals, np.nan)


def _confusion_figure(section: Section, title: str, counts: np.ndarray) -> None:
    figure, ((axes,),) = panels(size=(4.4, 3.9))
    shares = _shares(counts)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares):
        if not np.isnan(share):
            text = f"{share:.0%}\n{counts[row, column]:,}"
            colour = "white" if share > 0.55 else "black"
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=8)
    axes.set_xticks(range(len(STAGES)), labels=STAGES)
    axes.set_yticks(range(len(STAGES)), labels=STAGES)
    axes.set(xlabel="Predicted stage", ylabel="Scored stage")
    axes.set_title(f"{short(title, 40)}: κ {kappa(counts):.2f}")
    section.figure(
        f"{title} confusions",
        figure,
        "Each row shows what the model made of the test epochs of one scored stage, as a share and "
        "as a count, so the diagonal is each stage's recall. Cohen's κ is 1 for full agreement and "
        "0 for guessing.",
    )
