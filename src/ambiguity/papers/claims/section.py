"""The `claims` table in the report."""

import pandas as pd

from ambiguity.figures.section import Section, Tables

TITLE = "Reproduction"


def write(section: Section, tables: Tables, settings: None) -> None:
    claims = tables["claims"]
    judged = claims[claims["verdict"] != "not run"]
    not_run = claims[claims["verdict"] == "not run"]
    section.text(
        "U1 to U10 are findings of the paper on the Bhattacharyya coefficient, and A1 to A10 of "
        "the one on the accuracy limit. Each is judged only on the data that it is about."
    )
    if not judged.empty:
        section.finding("The papers", _summary(judged))
        section.table(
            judged.rename(columns={"stand_in": "stand-in"}),
            "A verdict follows from the result tables by the rule beside it.",
        )
    if not not_run.empty:
        needs = not_run["claim"] + " " + not_run["measured"]
        section.text(f"Not run: {'; '.join(needs)}.")


def _summary(judged: pd.DataFrame) -> str:
    differing = list(judged["claim"][judged["verdict"] == "differs"])
    holding = len(judged) - len(differing)
    words = f"{holding} of the {len(judged)} claims that could be judged hold."
    if differing:
        words += f" These differ: {', '.join(differing)}."
    return words
