"""The raters study's part of the report, a data set at a time."""

import pandas as pd

from ambiguity.report.raters import figures, findings
from ambiguity.report.section import Section, Tables
from ambiguity.uncertainty.scores import SCORES

TITLE = "Raters"
MOST_DRAWN_RUNS = 3  # that get a figure of their own


def write(section: Section, tables: Tables, settings: None) -> None:
    section.text(
        "Agreement is the chance of naming the same class as one other rater of the same item, so "
        "people and models are measured alike. Kappa (κ) is 0 for agreement by chance, and 1 for "
        "perfect agreement. The raters' agreement is no ceiling: a model that gives their usual "
        "answer agrees with each of them more than they do with each other."
    )
    for name in tables["raters"]["dataset"].unique():
        own = {table: rows[rows["dataset"] == name] for table, rows in tables.items()}
        _dataset(section, name, own)


def _dataset(section: Section, name: str, tables: Tables) -> None:
    raters = tables["raters"]
    section.heading(name)
    if not raters["size"].any():
        section.warning(name, "No item has two ratings, so agreement cannot be measured.")
        return
    findings.write(section, name, tables)
    figures.agreement(section, name, raters)
    columns = {"size": "items", "agreement_low": "low", "agreement_high": "high", "kappa": "κ"}
    shown = raters.sort_values("kind", key=lambda kind: kind == "rater", kind="stable")
    shown = shown[["rater", "size", "agreement", "agreement_low", "agreement_high", "kappa"]]
    section.table(
        shown.rename(columns=columns),
        "Only items with two ratings or more count. Low and high bound a 95% interval, over groups "
        "where the data set has them.",
    )
    figures.confusion(section, name, tables["rater_confusion"])
    runs = raters[(raters["kind"] == "run") & (raters["size"] > 0)]
    if len(runs):
        _runs(section, runs, tables)


def _runs(section: Section, runs: pd.DataFrame, tables: Tables) -> None:
    columns = {
        "rater": "run",
        "people": "two raters",
        "agreement": "model and a rater",
        "difference_low": "difference, low",
        "difference_high": "difference, high",
        "standing": "standing",
        "unanimous_accuracy": "accuracy if unanimous",
        "disputed_accuracy": "accuracy if not",
    }
    section.table(
        runs[list(columns)].rename(columns=columns),
        "Each model beside the people, on the same items. It stands at their level where the 95% "
        "interval of the difference holds 0. Accuracy is measured against the label.",
    )
    scores = tables["rater_scores"]
    wide = scores.pivot(index="run", columns="score", values="correlation")
    labels = {name: score.label for name, score in SCORES.items() if name in wide}
    section.table(
        wide[list(labels)].rename(columns=labels).reset_index(),
        "Each score's rank correlation with the entropy of the votes: 1 if the model doubts just "
        "where people disagree, and 0 if the two are unrelated.",
    )
    consensus = tables["rater_consensus"]
    for run in runs["rater"].head(MOST_DRAWN_RUNS):
        figures.consensus(section, run, consensus[consensus["run"] == run])
