"""Which model is better? The page's own beside each other run, on the rows that both predicted."""

from ambiguity.decisions.pairs import Comparison, verdict_of
from ambiguity.figures.blocks import Row, TableBlock
from ambiguity.figures.words import percent, points, quoted
from ambiguity.report.studied import Studied


def verdicts(data: Studied) -> list[str]:
    """A sentence for each other study, in the metric that the page goes by."""
    if not data.model:
        return []
    names = {each.run.run: each.run.name for each in data.others}
    return [
        _in_words(data, each, names[each.other])
        for each in data.model.comparisons
        if each.other in names
    ]


def _in_words(data: Studied, found: Comparison, name: str) -> str:
    difference, low, high = _leading(data, found)
    weighted = ", with each class counting the same" if data.is_balanced else ""
    rows = f"On the same {data.cases(found.size)}{weighted},"
    verdict = verdict_of(low, high)
    if verdict == "worse":
        difference, low, high = -difference, -high, -low
    span = (
        f"95% range: {points(low)} to {points(high)}" if low < high else "one group gives no range"
    )
    if verdict in ("better", "worse"):
        return (
            f"{rows} this model is {verdict} than {quoted(name)}, by {points(difference)} points "
            f"({span})."
        )
    return (
        f"{rows} it does not clearly differ from {quoted(name)}: its lead is {points(difference)} "
        f"points ({span})."
    )


def _leading(data: Studied, found: Comparison) -> tuple[float, float, float]:
    if data.is_balanced:
        return found.balanced_difference, found.balanced_low, found.balanced_high
    return found.difference, found.low, found.high


def comparison_table(data: Studied) -> TableBlock | None:
    if not (data.model and data.model.comparisons):
        return None

    def lead(difference: float, low: float, high: float) -> str:
        return points(difference) + (f" ({points(low)} to {points(high)})" if low < high else "")

    rows = [
        Row(
            [
                each.other,
                f"{each.size:,}",
                percent(each.accuracy),
                percent(each.other_accuracy),
                lead(each.difference, each.low, each.high),
                lead(each.balanced_difference, each.balanced_low, each.balanced_high),
                verdict_of(*_leading(data, each)[1:]),
            ]
        )
        for each in data.model.comparisons
    ]
    columns = ["Other run", f"Shared {data.case}s", "This model is right", "The other is"]
    return TableBlock(
        "Leads are in points, with 95% ranges that allow for groups. tables/comparisons.csv has "
        "every pair.",
        [*columns, "Lead", "Lead, if each class counts the same", "This model is"],
        rows,
    )
