"""Which model is better? The page's own beside each other run, on the rows that both predicted."""

import pandas as pd

from ambiguity.decisions.pairs import Comparison, verdict_of
from ambiguity.figures.blocks import NOTHING, Row, TableBlock
from ambiguity.figures.words import percent, points, quoted
from ambiguity.report.studied import Studied
from ambiguity.workflow.paths import shortened

Lead = tuple[float, float, float]  # with the ends of its 95% confidence interval


def verdicts(data: Studied) -> list[str]:
    """A sentence for each other study, in the metric that the page goes by."""
    if not data.model:
        return []
    names = {each.run.run: each.run.name for each in data.others}
    return [
        _in_words(data, each, data.model.run.name, names[each.other])
        for each in data.model.comparisons
        if each.other in names
    ]


def _in_words(data: Studied, found: Comparison, own: str, other: str) -> str:
    matched = _at_the_same_threshold(data, found)
    as_answered = _as_answered(data, found)
    difference, low, high = matched or as_answered
    verdict = verdict_of(low, high)
    if verdict == "worse":
        difference, low, high = -difference, -high, -low
    span = f"95% confidence interval: {points(low)} to {points(high)}"
    if not low < high:
        span = "no confidence interval"
    size = f"{points(difference)} points of {data.metric} ({span})"
    outcome = f"does not clearly differ from {quoted(other)}: its lead is {size}"
    if verdict in ("better", "worse"):
        outcome = f"is {verdict} than {quoted(other)}, by {size}"
    rows = f"On the same {data.cases(found.size)}"
    if not matched:
        return f"{rows}, {quoted(own)} {outcome}."
    words = f"{rows} and at the same decision threshold, {quoted(own)} {outcome}."
    lead = as_answered[0]
    if points(lead) != points(matched[0]):
        side = "behind" if lead < 0 else "ahead"
        words += f" With each at its own threshold, it is {points(abs(lead))} points {side}."
    return words


def _as_answered(data: Studied, found: Comparison) -> Lead:
    if data.is_balanced:
        return found.balanced_difference, found.balanced_low, found.balanced_high
    return found.difference, found.low, found.high


def _at_the_same_threshold(data: Studied, found: Comparison) -> Lead | None:
    lead = found.matched_difference, found.matched_low, found.matched_high
    if data.is_balanced:
        ends = found.matched_balanced_low, found.matched_balanced_high
        lead = found.matched_balanced_difference, *ends
    return None if pd.isna(lead[0]) else lead


def _cell(lead: Lead | None) -> str:
    if lead is None:
        return NOTHING
    difference, low, high = lead
    return points(difference) + (f" ({points(low)} to {points(high)})" if low < high else "")


def comparison_table(data: Studied) -> TableBlock | None:
    if not (data.model and data.model.comparisons):
        return None
    rows = []
    for each in data.model.comparisons:
        matched = _at_the_same_threshold(data, each)
        as_answered = _as_answered(data, each)
        cells = [shortened(each.other), verdict_of(*(matched or as_answered)[1:])]
        cells += [_cell(matched), _cell(as_answered), f"{each.size:,}"]
        rows.append(Row([*cells, percent(each.accuracy), percent(each.other_accuracy)]))
    name = quoted(data.model.run.name)
    columns = ["Other model", f"{name} is", "Its lead at the same threshold", "At their own"]
    return TableBlock(
        f"Leads are in points of {data.metric}, with 95% confidence intervals that allow for "
        "groups. For the same decision threshold, both models are recalibrated out of fold, so "
        "that neither wins by where it draws the line between the classes. "
        "tables/comparisons.csv has every pair.",
        [*columns, f"Shared {data.case}s", f"{name} is right on", "The other on"],
        rows,
    )
