"""Where a referral rule is worth less than its headline says."""

from ambiguity.report.records import Rule, Subgroup
from ambiguity.report.studied import Model, Studied
from ambiguity.report.words import exact_percent, joined, percent, quoted, short, whole_percent

LUCK = 0.2  # of other draws of the calibration rows, with the opposite outcome
PARTING = 0.25  # of the risk: a gap between the errors by case and by group that matters
MOST_SUBGROUPS = 3


def warnings(data: Studied, model: Model, rule: Rule, named_class: str | None) -> list[str]:
    """`named_class` is one whose misses the headline tells of already."""
    found = [
        _above_the_promise(model, rule),
        _subgroups(model, rule, named_class),
        _weights(data, rule),
        _luck(data, rule),
    ]
    return [warning for warning in found if warning]


def _above_the_promise(model: Model, rule: Rule) -> str | None:
    error = rule.accepted_error_by_group if rule.has_groups else rule.accepted_error
    if not rule.promised or rule.risk is None or error is None or error <= rule.risk:
        return None
    causes = "chance"
    if model.run.method == "stack":
        causes += ", and from testing the model in parts, each a little weaker than the whole"
    return (
        f"The test found more errors than the promised {exact_percent(rule.risk)}. A small excess "
        f"can come from {causes}. After a large one, do not rely on the promise."
    )


def _subgroups(model: Model, rule: Rule, named_class: str | None) -> str | None:
    exceeding = [
        each
        for each in model.subgroups
        if each.exceeds(rule.risk) and (each.column, each.value) != ("label", named_class)
    ]
    if not exceeding or rule.risk is None:
        return None
    exceeding.sort(key=lambda each: each.accepted_error_low or 0, reverse=True)
    named = [_subgroup(each) for each in exceeding[:MOST_SUBGROUPS]]
    if len(exceeding) > MOST_SUBGROUPS:
        named.append(f"{len(exceeding) - MOST_SUBGROUPS:,} more")
    return (
        f"Clearly more than {exact_percent(rule.risk)} of the automatic decisions are wrong for "
        f"{joined(named)}."
    )


def _subgroup(each: Subgroup) -> str:
    column = "the class" if each.column == "label" else short(each.column, most=40)
    return f"{column} {quoted(each.value)} ({whole_percent(each.accepted_error or 0)})"


def _weights(data: Studied, rule: Rule) -> str | None:
    by_case = rule.accepted_error
    by_group = rule.accepted_error_by_group
    if not rule.promised or rule.risk is None or by_case is None or by_group is None:
        return None
    if abs(by_case - by_group) <= PARTING * rule.risk:
        return None
    harder = "Large" if by_case > by_group else "Small"
    return (
        f"{harder} {data.group}s are harder here. The promise is about the error with each "
        f"{data.group} counting the same, which was {percent(by_group)}. With each {data.case} "
        f"counting the same, it was {percent(by_case)}."
    )


def _luck(data: Studied, rule: Rule) -> str | None:
    if rule.empty_draws is None or rule.leaks or not rule.promised:
        return None
    opposite = rule.empty_draws if rule.accepts_any else 1 - rule.empty_draws
    if opposite < LUCK:
        return None
    outcome = "nothing could be promised" if rule.accepts_any else "there would be a promise"
    return (
        f"Luck matters here: with other {data.unit(rule)}s drawn to check the rule, {outcome} "
        f"{whole_percent(opposite)} of the time."
    )
