"""What can be decided automatically, and what is missed?"""

import math
from dataclasses import dataclass, field

from ambiguity.checks import counted
from ambiguity.core.alternatives import Alternative
from ambiguity.core.evaluation import ExternalValidation, InternalValidation, RunSummary
from ambiguity.decisions.breakdowns import Subgroup
from ambiguity.decisions.points import ClassCounts, most_missed
from ambiguity.figures.words import (
    exact_percent,
    joined,
    percent,
    quoted,
    roughly,
    share_and_count,
    short,
    whole_percent,
)
from ambiguity.methods.referral.bounds import GROUPS_TO_DECIDE
from ambiguity.methods.referral.watching import Promise, verdict_in_words
from ambiguity.methods.shift.batches import ShiftVerdict
from ambiguity.report import aims
from ambiguity.report.studied import Model, Studied
from ambiguity.workflow import paths

MOST_CLASSES = 5
RARE = 0.5  # a class is rare below this part of an even share
MOSTLY = 0.5

LUCK = 0.2  # of other draws of the calibration rows, with the opposite outcome
MOST_SUBGROUPS = 3
OFF_CAPACITY = 0.02  # of all cases: the least gap to a capacity that is explained

LONGEST_DIFFERENCES = 300
UNSHIFTED = {
    ShiftVerdict.ALIKE: "No large difference from the old data was found.",
    ShiftVerdict.CHANGED: "They have changed, so it decides more cautiously, and promises nothing.",
    ShiftVerdict.TOO_FEW: "They are too few to tell whether they are like the old data.",
}


@dataclass(frozen=True)
class Fate:
    """Of one true class."""

    decided: ClassCounts
    recall: float  # of the model, before any referral
    wrongly: str  # the automatic errors, in words

    @property
    def found(self) -> int:
        return round(self.recall * self.decided.size)

    @property
    def referred_errors(self) -> int:
        """The model's errors that go to a person, which the recall counts too."""
        return self.decided.size - self.found - self.decided.missed


@dataclass(frozen=True)
class Automation:
    headline: str
    details: list[str]
    warnings: list[str] = field(default_factory=list)
    caption: str = ""
    classes: list[Fate] = field(default_factory=list)
    other_aims: list[str] = field(default_factory=list)


def automation(data: Studied) -> Automation | None:
    model = data.model
    if not model:
        return None
    further = _results_elsewhere(data)
    shifts = _shifts_elsewhere(data)
    if not model.rule:
        lack = "Only a run on all the training data gets one, and this study has none."
        return Automation("There is no rule for automatic decisions.", [lack, *further], shifts)

    rule = model.rule
    classes = model.decided
    rare = _missed_rare_class(classes, rule) if rule.accepts_any else None
    if rule.accepts_any:
        headline = _accepted(data, rule, rare)
        details = _of_a_rule(data, model, rule, rare)
    else:
        headline = _none_decided(rule)
        details = _of_no_rule(data, rule)
    if rule.risk.only:
        details.insert(0, f"Only the answer {aims.allowed_answers(rule.risk)} may be automatic.")
    recalls = model.recalls
    worst = recalls.index
    if len(classes) > MOST_CLASSES:
        worst = recalls[recalls < 1].nsmallest(MOST_CLASSES).index
    shown = [
        Fate(each, recalls[each.name], data.wrongly(each.name, each.missed))
        for each in classes
        if each.name in worst
    ]
    return Automation(
        headline=headline,
        details=details + aims.cost_of_protection(rule) + further,
        warnings=_cautions(data, model, rule, rare.name if rare else None) + shifts,
        caption=_caption(len(shown), len(classes)),
        classes=shown,
        other_aims=aims.other_aims(rule),
    )


def _missed_rare_class(classes: list[ClassCounts], rule: InternalValidation) -> ClassCounts | None:
    """One that a risk over all cases hides: it makes up most misses, or is mostly missed."""
    if rule.risk.overall is None or rule.risk.protects_classes:
        return None
    even_size = sum(each.size for each in classes) / len(classes)
    all_missed = sum(each.missed for each in classes)
    hidden = [
        each
        for each in classes
        if each.size < RARE * even_size
        and each.missed > max(1, rule.risk.overall * each.size)
        and each.missed >= MOSTLY * min(all_missed, each.size)
    ]
    return max(hidden, key=lambda each: each.missed, default=None)


def _accepted(data: Studied, rule: InternalValidation, rare: ClassCounts | None) -> str:
    if rule.accepted is None:
        return f"Some {data.case}s can be decided automatically, but none is left to test that on."
    share = f"{whole_percent(rule.accepted)} of {data.case}s can be decided automatically"
    if rare:
        return (
            f"{rare.missed:,} of the {rare.size:,} {quoted(rare.name)} {data.case}s would be "
            f"missed, although {share}."
        )
    size = rule.referral_test_size
    rest = f"{round((1 - rule.accepted) * size):,} of the {size:,} go to a person"
    if rule.promised:
        return f"{share}; {rest}."
    if rule.is_kept_on_average:
        return f"{share}, with the risk kept only on average; {rest}."
    return f"An estimated {share}, without a promise; {rest}."


def _of_a_rule(
    data: Studied, model: Model, rule: InternalValidation, rare: ClassCounts | None
) -> list[str]:
    details = []
    if rare:
        details.append(
            f"A risk over all {data.case}s protects a rare class little. To limit its misses, "
            "leave out `--overall-only`, or set `protect_classes: true`."
        )
    if rule.accepted and rule.accepted_error is not None:
        where = f"On held-out {data.case}s"
        if model.is_out_of_fold:
            where = f"Out of fold (on {data.case}s that the model had not learnt from)"
        decided = round(rule.accepted * rule.referral_test_size)
        wrong = share_and_count(rule.accepted_error, decided)
        details.append(f"{where}, {wrong} of the automatic decisions were wrong.")
    details += _of_a_given_test(data, model)
    if rule.promised:
        return [*details, _promise(data, rule)]
    if rule.is_kept_on_average:
        return [*details, _on_average(rule)]
    if rule.risk.capacity:
        return [*details, f"No error can be promised for them, because {_lack(data, rule)}."]
    return [*details, f"The aim is {_aim(rule)}, but {_lack(data, rule)}.", *_more(data, rule)]


def _of_a_given_test(data: Studied, model: Model) -> list[str]:
    parts = {each.value: each for each in model.subgroups if each.column == "split"}
    if len(parts) < 2 or "test" not in parts:
        return []
    test = parts["test"]
    return [
        f"Of the {data.cases(test.size)} in your test set alone, it decides "
        f"{_decides(test.accepted, test.accepted_error)}."
    ]


def _promise(data: Studied, rule: InternalValidation) -> str:
    start = "We promise"
    if rule.risk.capacity:
        start = f"At a capacity of {exact_percent(rule.risk.capacity)}, we promise"
    words = f"{start} {aims.bounds_in_words(rule)}, with 95% confidence, on new data like these."
    if rule.has_groups:
        words += f" That allows for the correlation of {data.case}s within a {data.group}."
    if rule.basis == "cross-validated":
        words += " It rests on cross-validation, which is borne out by trials but is no proof."
    return words


def _on_average(rule: InternalValidation) -> str:
    return (
        f"Rules that are set this way have {aims.bounds_in_words(rule)} on average, on new data "
        "like these. That is no promise: this one rule may well lie above the risk."
    )


def _unprotected(data: Studied, model: Model, rule: InternalValidation) -> str | None:
    """In a mere estimate every class is, so only those are named that exceed the risk."""
    is_estimate = not (rule.promised or rule.is_kept_on_average)
    classes = [each for each in model.decided if each.name in rule.unprotected]
    if is_estimate:
        risk = rule.risk
        classes = [
            each for each in classes if each.missed > (risk.of_class(each.name) or 1) * each.size
        ]
    if not (classes and rule.accepts_any):
        return None
    worst = most_missed(classes, MOST_SUBGROUPS)
    named = [
        f"{quoted(each.name)} ({data.wrongly(each.name, each.missed)} of {each.size:,})"
        for each in worst
    ]
    if len(classes) > len(worst):
        named.append(counted(len(classes) - len(worst), "more class", "more classes"))
    if is_estimate:
        return f"More than the risk is decided wrongly of {joined(named)}."
    if rule.risk.on_average:
        return f"Unprotected even on average, as too small or too hard to tell: {joined(named)}."
    if rule.risk.capacity:
        return f"Unprotected, as nothing can be promised of their misses: {joined(named)}."
    return (
        f"Unprotected, with too few {data.unit(rule)}s for a promise of their own: "
        f"{joined(named)}. More than the risk may be missed of these."
    )


def _none_decided(rule: InternalValidation) -> str:
    if rule.risk.on_average:
        return f"No automatic decisions can be made with {_aim(rule)}."
    words = f"No automatic decisions can be promised with {_aim(rule)}."
    if estimate := next((each for each in _at_its_risk(rule) if each.rule.risk.on_average), None):
        words += (
            f" All go to a person, although an estimated {whole_percent(estimate.accepted)} could "
            "be decided."
        )
    return words


def _of_no_rule(data: Studied, rule: InternalValidation) -> list[str]:
    is_too_often_wrong = rule.risk.overall and not (_at_its_risk(rule) or rule.calibration_needed)
    details = []
    if rule.leaks or rule.by_time or not is_too_often_wrong:
        lacking = "such rule" if rule.risk.on_average else "promise"
        details.append(f"There is no {lacking} because {_lack(data, rule)}.")
    if rule.has_groups and rule.calibration_size < GROUPS_TO_DECIDE and not rule.by_time:
        details.append(
            f"Even an estimate takes {GROUPS_TO_DECIDE} {data.group}s in the check, to show how "
            "the next may differ, so nothing is decided."
        )
    if is_too_often_wrong:
        yet = f" on this many {data.unit(rule)}s" if rule.more_needed else ""
        details.append(
            f"Even the model's surest answers are wrong too often to show that risk{yet}."
        )
    return details + _more(data, rule)


def _at_its_risk(rule: InternalValidation) -> list[Alternative]:
    """The alternatives that decide something, and differ only in how they keep the same risk."""
    return [
        each
        for each in rule.alternatives or []
        if each.accepted and each.rule.risk.overall == rule.risk.overall
    ]


def _aim(rule: InternalValidation) -> str:
    ending = " on average" if rule.risk.on_average else ""
    if rule.risk.overall is None:
        return f"at most {rule.risk.classes_in_words} missed{ending}"
    return f"at most {exact_percent(rule.risk.overall)} wrong{ending}"


def _lack(data: Studied, rule: InternalValidation) -> str:
    """Why there is no promise."""
    if rule.leaks:
        return f"the same {data.group}s both train the model and check it"
    if rule.by_time:
        return "these data change with time, and may change further"
    unit = data.unit(rule)
    if not (rule.risk.overall or rule.calibration_needed):
        return f"there are too few such {unit}s"
    if rule.basis == "estimate" and not rule.calibration_needed:
        return f"no {unit}s are set aside to check the rule"
    units = counted(rule.calibration_size, unit)
    if rule.calibration_needed is None:
        return f"the check on {units} shows no threshold to be safe"
    return (
        f"the rule is checked on only {units}, and even a flawless model needs "
        f"{rule.calibration_needed:,.0f}"
    )


def _more(data: Studied, rule: InternalValidation) -> list[str]:
    if not rule.more_needed:
        return []
    more = counted(roughly(rule.more_needed), f"more labelled {data.unit(rule)}")
    return [f"For a model that errs as often as this one, a promise takes about {more}."]


def _caption(shown: int, classes: int) -> str:
    which = f"The hardest {shown} of {classes:,} classes" if shown < classes else "Each true class"
    return f"{which}. Recall is the share that the model finds, before any referral."


def _cautions(
    data: Studied, model: Model, rule: InternalValidation, named_class: str | None
) -> list[str]:
    """`named_class` is one whose misses the headline tells of already."""
    found = [
        _unprotected(data, model, rule),
        _above_the_promise(model, rule),
        _above_the_capacity(data, rule),
        _tied_at_the_capacity(data, model, rule),
        _subgroups(model, rule, named_class),
        _luck(data, rule),
    ]
    return [warning for warning in found if warning]


def _above_the_promise(model: Model, rule: InternalValidation) -> str | None:
    error = rule.accepted_error
    risk = rule.risk.overall
    if not rule.promised or risk is None or error is None or error <= risk:
        return None
    causes = "chance"
    if model.run.method == "stack":
        causes += ", and from testing the model in parts, each a little weaker than the whole"
    return (
        f"The validation found more errors than the promised {exact_percent(risk)}. A small excess "
        f"can come from {causes}. After a large one, do not rely on the promise."
    )


def _above_the_capacity(data: Studied, rule: InternalValidation) -> str | None:
    if not rule.risk.capacity or rule.threshold < math.inf or rule.accepted in (None, 1):
        return None
    kinds = "are unfamiliar or get another answer" if rule.risk.only else "are unfamiliar"
    return (
        f"The capacity of {exact_percent(rule.risk.capacity)} does not suffice, as the "
        f"{data.case}s that {kinds} always go to a person."
    )


def _tied_at_the_capacity(data: Studied, model: Model, rule: InternalValidation) -> str | None:
    capacity = rule.risk.capacity
    if not capacity or rule.threshold == math.inf or rule.accepted is None:
        return None
    referred = 1 - rule.accepted
    largest_tie = model.predictions[rule.referral_score].value_counts(normalize=True).max()
    if not OFF_CAPACITY <= abs(referred - capacity) <= largest_tie:
        return None
    return (
        f"The capacity is {exact_percent(capacity)}, but {whole_percent(referred)} go to a person: "
        f"the model gives many {data.case}s the very same confidence, and a threshold cannot "
        "part those."
    )


def _subgroups(model: Model, rule: InternalValidation, named_class: str | None) -> str | None:
    exceeding = [
        each
        for each in model.subgroups
        if each.exceeds(rule.risk) and (each.column, each.value) != ("label", named_class)
    ]
    unnamed = sum(each.exceeds(rule.risk) for each in model.confidential_subgroups)
    risk = rule.risk.overall
    if not (exceeding or unnamed) or risk is None:
        return None
    exceeding.sort(key=lambda each: each.accepted_error_low, reverse=True)
    named = [_subgroup(each) for each in exceeding[:MOST_SUBGROUPS]]
    if len(exceeding) > MOST_SUBGROUPS:
        named.append(f"{len(exceeding) - MOST_SUBGROUPS:,} more")
    if unnamed:
        named.append(f"{counted(unnamed, 'subgroup')} in {paths.CASES}")
    return (
        f"Clearly more than {exact_percent(risk)} of the automatic decisions are wrong for "
        f"{joined(named)}."
    )


def _subgroup(each: Subgroup) -> str:
    column = "the class" if each.column == "label" else short(each.column, most=40)
    return f"{column} {quoted(each.value)} ({whole_percent(each.accepted_error)})"


def _luck(data: Studied, rule: InternalValidation) -> str | None:
    if rule.empty_draws is None or rule.leaks or not rule.promised:
        return None
    opposite = rule.empty_draws if rule.accepts_any else 1 - rule.empty_draws
    if opposite < LUCK:
        return None
    outcome = "nothing could be promised" if rule.accepts_any else "there would be a promise"
    how_often = "most" if opposite > 1 - LUCK else whole_percent(opposite)
    return (
        f"Luck matters here: with other {data.unit(rule)}s drawn to check the rule, {outcome} "
        f"{how_often} of the time."
    )


def _results_elsewhere(data: Studied) -> list[str]:
    """Other studies of the same data are set beside the model on their shared rows instead."""
    elsewhere = [each for each in data.others if each.run.test_set != data.name]
    return [_in_words(data, each) for each in elsewhere if not _is_shifted(each)]


def _shifts_elsewhere(data: Studied) -> list[str]:
    return [_in_words(data, each) for each in data.others if _is_shifted(each)]


def _is_shifted(tested: RunSummary) -> bool:
    rule = tested.rule
    return isinstance(rule, ExternalValidation) and (
        rule.shift == ShiftVerdict.SHIFTED or rule.promise == Promise.BROKEN
    )


def _in_words(data: Studied, tested: RunSummary) -> str:
    run = tested.run
    rule = tested.rule
    is_main = data.model is not None and run.run == data.model.run.run
    model = "The model" if is_main else f"The study {quoted(run.name)}"
    where = "" if run.test_set == data.name else f" of {quoted(run.test_set)}"
    sentences = [
        f"{model} is right on {percent(run.accuracy)} of {data.cases(run.test_size)}{where}."
    ]
    if isinstance(rule, ExternalValidation) and rule.shift == ShiftVerdict.SHIFTED:
        sentences.append(_shift(rule))
    elif rule:
        sentences.append(f"It decides {_decides(rule.accepted, rule.accepted_error)}.")
    if isinstance(rule, ExternalValidation):
        if rule.shift in UNSHIFTED:
            sentences.append(UNSHIFTED[rule.shift])
        if rule.estimated_accuracy is not None:
            sentences.append(
                f"Without labels, we would estimate {percent(rule.estimated_accuracy)}."
            )
        if rule.promise and rule.accepted:
            verdict = verdict_in_words(rule.promise, is_promised=rule.promised)
            sentences.append(f"By their labels, {verdict}.")
        if rule.unfamiliar:
            sentences.append(f"Unfamiliar {data.case}s make up {percent(rule.unfamiliar)}.")
    return " ".join(sentences)


def _shift(rule: ExternalValidation) -> str:
    regardless = _decides(rule.accepted_ignoring_shift, rule.accepted_error_ignoring_shift)
    return (
        "These data have shifted, so no promise holds and all go to a person. Ignoring that, it "
        f"would decide {regardless}. The notes say what differs."
    )


def shift_notes(data: Studied) -> list[str]:
    """What differs in each further test set that has shifted. That quotes values of the data."""
    notes = (
        f"What differs in {quoted(each.run.test_set)}: "
        f"{short(each.rule.shift_differences, LONGEST_DIFFERENCES)}."
        for each in data.others
        if isinstance(each.rule, ExternalValidation) and each.rule.shift == ShiftVerdict.SHIFTED
    )
    return list(dict.fromkeys(notes))


def _decides(accepted: float | None, error: float | None) -> str:
    if not accepted or error is None:
        return "nothing automatically"
    return f"{whole_percent(accepted)} automatically, and {percent(error)} of those wrongly"
