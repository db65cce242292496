"""The `claims` table in the report."""

from typing import Any

from ambiguity.report.section import Section, Tables

TITLE = "Reproduction"


def write(section: Section, tables: Tables, settings: dict[str, Any]) -> None:
    claims = tables["claims"]
    judged, absent = claims[claims["verdict"] != "not run"], claims[claims["verdict"] == "not run"]
    section.text(
        "U1 to U10 are findings of the paper on the Bhattacharyya coefficient, and A1 to A10 of "
        "the one on the accuracy limit. Each is judged only on the data that it is about."
    )
    if len(judged):
        differing = judged["claim"][judged["verdict"] == "differs"]
        words = (
            f"{len(judged) - len(differing)} of the {len(judged)} claims that could be judged hold."
        )
        section.finding(
            "The papers", words + f" These differ: {', '.join(differing)}." * bool(len(differing))
        )
        columns = ["claim", "published", "measured", "verdict", "stand_in", "rule"]
        section.table(
            judged[columns].rename(columns={"stand_in": "stand-in"}),
            "A verdict follows from the result tables by the rule beside it.",
        )
    if len(absent):
        section.text("Not run: " + "; ".join(absent["claim"] + " " + absent["measured"]) + ".")
