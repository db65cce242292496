"""What the first screen says of the raters, and of a model beside them."""

from typing import Any

import pandas as pd

from ambiguity.report.section import Section, Tables
from ambiguity.uncertainty.scores import SCORES

STANDINGS = {
    "below": "is below the people",
    "at": "is at the people's level, as far as these items can tell",
    "above": "is above the people",
}


def write(section: Section, name: str, tables: Tables) -> None:
    raters = tables["raters"]
    everyone = next(raters[raters["kind"] == "all"].itertuples())
    section.finding(name, _people(everyone) + _confused(tables["rater_confusion"]))
    runs = raters[(raters["kind"] == "run") & (raters["size"] > 0)]
    first_of_each_study = runs[~runs["rater"].map(study_of).duplicated()]
    scores = tables["rater_scores"]
    for run in first_of_each_study.itertuples():
        doubt = _doubt(scores[scores["run"] == run.rater])
        section.finding(name, _standing(run) + _accuracy(run) + doubt)


def study_of(run: str) -> str:
    """A run's key is its study's name, and then its place in the grid."""
    return run.partition("/")[0]


def _people(everyone: Any) -> str:
    details = []
    if pd.notna(everyone.agreement_low):
        details.append(f"{everyone.agreement_low:.1%} to {everyone.agreement_high:.1%}")
    if pd.notna(everyone.kappa):
        details.append(f"κ {everyone.kappa:.2f}")
    brackets = f" ({'; '.join(details)})" if details else ""
    return f"Two raters agree on {everyone.agreement:.1%} of {everyone.size:,} items{brackets}."


def _confused(confusion: pd.DataFrame) -> str:
    disputes = confusion[confusion["label"] < confusion["other"]]  # each pair is there twice
    if len(disputes) < 2:
        return ""
    worst = disputes.loc[disputes["pairs"].idxmax()]
    share = worst["pairs"] / disputes["pairs"].sum()
    return (
        f" They confuse “{worst['label']}” and “{worst['other']}” most, which makes up {share:.0%} "
        "of their disagreements."
    )


def _standing(run: Any) -> str:
    measured = (
        f"agrees with a rater on {run.agreement:.1%} of {run.size:,} items, and two raters agree "
        f"on {run.people:.1%} of those"
    )
    model = f"The model {study_of(run.rater)}"
    if pd.isna(run.standing):
        return f"{model} {measured}. One group cannot show whether that difference is chance."
    return (
        f"{model} {STANDINGS[run.standing]}: it {measured} (a difference of "
        f"{100 * run.difference_low:+.1f} to {100 * run.difference_high:+.1f} points)."
    )


def _accuracy(run: Any) -> str:
    if pd.isna(run.unanimous_accuracy) or pd.isna(run.disputed_accuracy):
        return ""
    return (
        f" It is right on {run.unanimous_accuracy:.1%} of the {run.unanimous_size:,.0f} items "
        f"where the raters are unanimous, and on {run.disputed_accuracy:.1%} of the others."
    )


def _doubt(scores: pd.DataFrame) -> str:
    measured = scores.dropna()
    if measured.empty:
        return ""
    best = measured.loc[measured["correlation"].idxmax()]
    return (
        f" Of its scores, {SCORES[best['score']].label} follows their disagreement best, with a "
        f"rank correlation of {best['correlation']:.2f}."
    )
