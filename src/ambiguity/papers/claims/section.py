"""The `claims` table in the report."""

import pandas as pd

from ambiguity.checks import counted
from ambiguity.figures.section import Section, Tables
from ambiguity.figures.words import joined

TITLE = "Reproduction"
PAPERS = {
    "U": "Van Molle et al. (2021), on the Bhattacharyya coefficient",
    "A": "Metzner et al. (2022), on the accuracy limit",
}
# What each claim is about, and an expression for the name of its figure.
ABOUT = {
    "U1": ("the accuracy on MNIST", "mnist.*scores-compared"),
    "U2": ("whether the two leading classes suffice", "third-class|top-two"),
    "U3": ("accuracy falling as BC rises", "accuracy-by-score"),
    "U4": ("BC rising with a task's difficulty", "task-difficulty"),
    "U5": ("BC with less training data", "train-fraction"),
    "U6": ("BC of a class that training lacks", "class-fraction"),
    "U7": ("Bayes by Backprop", "backprop.*(train-fraction|scores-compared)"),
    "U8": ("accuracy and BC on skin lesions", "(ham|lesion).*accuracy-by-score"),
    "U9": ("BC by the kind of skin lesion", "(ham|lesion).*by-class"),
    "U10": ("BC with very little of CIFAR-10", "cifar.*train-fraction"),
    "A1": ("classifiers reaching a known limit", "^gaussian$"),
    "A2": ("the separation and correlation of synthetic data", "^dsc-model$"),
    "A3": ("accuracy rising with the dimensions", "^dsc-accuracy"),
    "A4": ("naive Bayes on correlated features", "^dsc-accuracy"),
    "A5": ("accuracy levelling off with the correlation", "^dsc-accuracy"),
    "A6": ("transforms that lose information", "^transforms$"),
    "A7": ("the accuracy on sleep stages", "held-out-subject"),
    "A8": ("a perceptron separating digits", "mnist.*gdv-by-depth"),
    "A9": ("an autoencoder separating digits", "mnist.*gdv-by-depth"),
    "A10": ("networks separating sleep stages", "(sleep|night).*gdv-by-depth"),
}


def write(section: Section, tables: Tables, settings: None) -> None:
    claims = tables["claims"]
    claims.insert(1, "about", [ABOUT[name][0] for name in claims["claim"]])
    judged = claims[claims["verdict"] != "not run"]
    not_run = claims[claims["verdict"] == "not run"]
    section.text(
        f"U1 to U10 are findings of {PAPERS['U']}, and A1 to A10 of {PAPERS['A']}. Each is judged "
        "only on the data that it is about."
    )
    if not judged.empty:
        for letter, paper in PAPERS.items():
            own = claims[claims["claim"].str.startswith(letter)]
            section.finding("The papers", f"{paper}: {_summary(own)}")
        section.table(
            judged.rename(columns={"stand_in": "stand-in"}),
            "A verdict follows from the result tables by the rule beside it. A claim links to its "
            "figure.",
            figures=[ABOUT[name][1] for name in judged["claim"]],
        )
    if not not_run.empty:
        shown = not_run[["claim", "about", "published", "measured"]]
        section.table(shown.rename(columns={"measured": "why not"}), "Claims that were not run.")


def _summary(claims: pd.DataFrame) -> str:
    counts = claims["verdict"].value_counts().reindex(["holds", "differs", "not run"], fill_value=0)
    holding, differing, not_run = counts
    if not_run == len(claims):
        return f"none of its {len(claims)} claims was run."
    words = (
        f"of its {counted(len(claims), 'claim')}, {holding} held, {differing} differed and "
        f"{not_run} could not be run."
    )
    named = [
        f"{row.about} ({row.claim})" for row in claims.query("verdict == 'differs'").itertuples()
    ]
    return f"{words} Our results differ on {joined(named)}." if named else words
