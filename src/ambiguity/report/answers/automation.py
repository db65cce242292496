"""What can be decided automatically, and what is missed?"""

import json
import math
from dataclasses import dataclass, field

from ambiguity.datasets.wording import counted
from ambiguity.report.answers import cautions, elsewhere
from ambiguity.report.decisions import Decided, Decisions, most_missed
from ambiguity.report.records import Point, Rule
from ambiguity.report.studied import Model, Studied
from ambiguity.report.words import exact_percent, percent, quoted, roughly, whole_percent

MOST_CLASSES = 5
RARE = 0.5  # a class is rare below this part of an even share
MOSTLY = 0.5


@dataclass(frozen=True)
class Automation:
    headline: str
    details: list[str]
    warnings: list[str] = field(default_factory=list)
    caption: str = ""
    classes: list[Decided] = field(default_factory=list)


def automation(data: Studied) -> Automation | None:
    model = data.model
    if not model:
        return None
    further = elsewhere.details(data)
    shifts = elsewhere.warnings(data)
    if not model.rule:
        lack = "Only a run on all the training data gets one, and this study has none."
        return Automation("There is no rule for automatic decisions.", [lack, *further], shifts)

    rule = model.rule
    estimate = _estimate(model, rule)
    is_estimated = estimate is not None and not rule.accepts_any
    threshold = estimate.threshold if estimate and is_estimated else rule.threshold
    classes = Decisions(model.predictions, rule.referral_score).by_class(threshold)
    rare = _missed_rare_class(classes, rule) if rule.accepts_any else None
    if rule.accepts_any:
        headline = _accepted(data, rule, rare)
        details = _of_a_rule(data, model, rule, rare)
    else:
        headline = _none_promised(data, model, rule)
        details = _of_no_rule(data, model, rule)
    shown = most_missed(classes, MOST_CLASSES) if threshold > -math.inf else []
    return Automation(
        headline=headline,
        details=details + further,
        warnings=cautions.warnings(data, model, rule, rare.name if rare else None) + shifts,
        caption=_caption(len(classes), is_estimated=is_estimated),
        classes=shown,
    )


def _missed_rare_class(classes: list[Decided], rule: Rule) -> Decided | None:
    """One that a risk over all cases hides: it makes up most misses, or is mostly missed."""
    if rule.risk is None:
        return None
    even_size = sum(each.size for each in classes) / len(classes)
    all_missed = sum(each.missed for each in classes)
    hidden = [
        each
        for each in classes
        if each.size < RARE * even_size
        and each.missed > max(1, rule.risk * each.size)
        and each.missed >= MOSTLY * min(all_missed, each.size)
    ]
    return max(hidden, key=lambda each: each.missed, default=None)


def _accepted(data: Studied, rule: Rule, rare: Decided | None) -> str:
    if rule.accepted is None:
        return f"Some {data.case}s can be decided automatically, but none is left to test that on."
    share = f"{whole_percent(rule.accepted)} of {data.case}s can be decided automatically"
    if rare:
        return (
            f"{rare.missed:,} of the {rare.size:,} {quoted(rare.name)} {data.case}s would be "
            f"missed, although {share}."
        )
    return f"{share}." if rule.promised else f"An estimated {share}, without a promise."


def _of_a_rule(data: Studied, model: Model, rule: Rule, rare: Decided | None) -> list[str]:
    details = []
    if rare:
        setting = json.dumps({rare.name: rule.risk}, ensure_ascii=False)
        details.append(
            f"A risk over all {data.case}s protects a rare class little. To limit its misses, set "
            f"a risk by class in the config: `risk: {setting}`."
        )
    if rule.accepted_error is not None:
        details.append(
            f"In a test on {data.cases(rule.referral_test_size)}, {percent(rule.accepted_error)} "
            "of the automatic decisions were wrong."
        )
    if rule.promised:
        return [*details, _promise(data, rule)]
    return [*details, f"The aim is {_aim(rule)}, but {_lack(data, rule)}.", *_more(data, rule)]


def _promise(data: Studied, rule: Rule) -> str:
    words = f"We promise {_aim(rule)}, with 95% confidence, on new data like these."
    if rule.has_groups:
        words += f" In that promise each {data.group} counts the same, whatever its size."
    return words


def _none_promised(data: Studied, model: Model, rule: Rule) -> str:
    words = f"No automatic decisions can be promised with {_aim(rule)}."
    if estimate := _estimate(model, rule):
        words += (
            f" Without a promise, an estimated {whole_percent(estimate.accepted)} of {data.case}s "
            "could be decided."
        )
    return words


def _of_no_rule(data: Studied, model: Model, rule: Rule) -> list[str]:
    is_too_often_wrong = rule.risk is not None and not _estimate(model, rule)
    details = []
    if rule.leaks or rule.calibration_needed or not is_too_often_wrong:
        details.append(f"There is no promise because {_lack(data, rule)}.")
    if is_too_often_wrong:
        details.append("Even the model's surest answers are wrong too often for that risk.")
    if promise := _smallest(model, promised=True):
        details.append(
            f"The smallest risk that could be promised is {exact_percent(promise.risk)}, for "
            f"{whole_percent(promise.accepted)} of {data.case}s."
        )
    elif model.points:
        widest = max(point.risk for point in model.points)
        details.append(f"No risk up to {exact_percent(widest)} could be promised.")
    if not _estimate(model, rule) and (estimate := _smallest(model, promised=False)):
        details.append(
            f"Without a promise, an estimated {whole_percent(estimate.accepted)} could be decided "
            f"at a risk of {exact_percent(estimate.risk)}."
        )
    return details + _more(data, rule)


def _estimate(model: Model, rule: Rule) -> Point | None:
    """At the wanted risk, if it accepts anything."""
    estimates = (point for point in model.points if not point.promised and point.accepted)
    return next((point for point in estimates if point.risk == rule.risk), None)


def _smallest(model: Model, *, promised: bool) -> Point | None:
    usable = [point for point in model.points if point.promised == promised and point.accepted]
    return min(usable, key=lambda point: point.risk, default=None)


def _aim(rule: Rule) -> str:
    if rule.risk is None:
        return f"at most {rule.risk_by_class} missed"
    return f"at most {exact_percent(rule.risk)} wrong"


def _lack(data: Studied, rule: Rule) -> str:
    """Why there is no promise."""
    if rule.leaks:
        return f"the same {data.group}s both train the model and check it"
    unit = data.unit(rule)
    if not rule.calibration_size:
        return f"there are too few {unit}s to set some aside and check the rule"
    units = counted(rule.calibration_size, unit)
    if rule.calibration_needed is None:
        return f"the check on {units} shows no threshold to be safe"
    return f"the check has only {units}, and takes at least {rule.calibration_needed:,.0f}"


def _more(data: Studied, rule: Rule) -> list[str]:
    if not rule.more_needed:
        return []
    more = counted(roughly(rule.more_needed), f"more labelled {data.unit(rule)}")
    return [f"About {more} would make it a promise."]


def _caption(classes: int, *, is_estimated: bool) -> str:
    words = "By true class"
    if classes > MOST_CLASSES:
        words = f"The {MOST_CLASSES} most missed of {classes:,} classes"
    return f"{words}, as estimated without a promise" if is_estimated else words
