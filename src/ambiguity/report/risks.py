"""The control for the risk: what each risk would accept and miss, in each class."""

import math
from dataclasses import dataclass

from ambiguity.core.evaluation import InternalValidation
from ambiguity.decisions.points import ClassCounts, in_all, most_missed
from ambiguity.figures.blocks import NOTHING, Row, TableBlock
from ambiguity.figures.words import exact_percent, joined, percent, quoted, short, whole_percent
from ambiguity.methods.scoring.scores import SCORES
from ambiguity.report.studied import Model, Studied

MOST_CLASSES = 12
MOST_CUTOFFS = 2


@dataclass(frozen=True)
class Choice:
    """One threshold. The first of `decided` is of all cases, and the others of a class each."""

    title: str
    decided: list[ClassCounts]
    wrongly: list[str]  # the errors of each, in words


@dataclass(frozen=True)
class Stop:
    """One position of the control."""

    label: str
    choices: list[Choice]


@dataclass(frozen=True)
class Risks:
    text: str
    caption: str
    stops: list[Stop]
    chosen: int  # the place of the rule's own stop
    overview: TableBlock


def risks(data: Studied, model: Model, rule: InternalValidation) -> Risks:
    widest = max(model.points, key=lambda point: point.accepted).classes
    shown = {each.name for each in most_missed(widest, MOST_CLASSES)}

    def choice(title: str, classes: list[ClassCounts]) -> Choice:
        everything = in_all(f"All {data.case}s", classes)
        listed = [each for each in classes if each.name in shown]
        wrongly = [data.wrongly(each.name, each.missed) for each in listed]
        return Choice(title, [everything, *listed], [f"{everything.missed:,} wrong", *wrongly])

    is_promise = rule.promised and rule.accepts_any
    own = choice(f"The rule in use{', promised' if is_promise else ''}", model.decided)
    decided = {(point.risk, not point.on_average): point.classes for point in model.points}
    levels = sorted({point.risk for point in model.points})
    stops = []
    for risk in levels:
        cautious = choice("Could be promised", decided[risk, True])
        estimated = choice("Estimate, with no promise", decided[risk, False])
        stops.append(
            Stop(exact_percent(risk), [own if risk == rule.risk.overall else cautious, estimated])
        )
    overview = _overview(stops)
    if rule.risk.overall is None:
        stops.insert(0, Stop(f"by class ({rule.risk.classes_in_words})", [own]))
    return Risks(
        text=_text(data, rule),
        caption=_caption(data, len(widest)),
        stops=stops,
        chosen=0 if rule.risk.overall is None else levels.index(rule.risk.overall),
        overview=overview,
    )


def _text(data: Studied, rule: InternalValidation) -> str:
    words = "The risk is the share of automatic decisions that may be wrong"
    if rule.risk.at(0).protects_classes:
        words += ", and the share of each class that may be decided wrongly"
    words += ". To adopt another, run again with `--risk`."
    if rule.accepts_any:
        words += f" The rule decides a {data.case} if {joined(_conditions(rule))}."
    if rule.unfamiliar:
        words += (
            f" Those that are unlike the training data, here {percent(rule.unfamiliar)}, always go "
            "to a person."
        )
    return words


def _conditions(rule: InternalValidation) -> list[str]:
    found = ["its answer is worth its cost" if rule.costs else "its answer is likelier than not"]
    if rule.threshold < math.inf:
        label = SCORES[rule.referral_score].label
        found.append(f"its `{rule.referral_score}` ({label}) is at most {rule.threshold:.3g}")
    if len(rule.cutoffs) > MOST_CUTOFFS:
        return [*found, "every other class stays below its cutoff in tables/classes.csv"]
    return found + [
        f"any other answer than {quoted(name)} leaves that class a probability below {cutoff:.3g}"
        for name, cutoff in rule.cutoffs.items()
    ]


def _caption(data: Studied, classes: int) -> str:
    words = f"Each row counts the {data.case}s of a true class."
    if classes > MOST_CLASSES:
        words += f" These are the {MOST_CLASSES} with most errors of {classes:,} classes."
    return words


def _overview(stops: list[Stop]) -> TableBlock:
    rows = []
    for stop, choice in ((each, own) for each in stops for own in each.choices):
        total, *classes = choice.decided
        wrong = percent(total.missed / total.accepted) if total.accepted else NOTHING
        cells = [stop.label, choice.title, whole_percent(total.accepted / total.size), wrong]
        rows.append(Row([*cells, *(f"{each.missed:,}" for each in classes)]))
    names = [f"{short(each.name, 14)} ({each.size:,})" for each in stops[0].choices[0].decided[1:]]
    return TableBlock(
        "The last columns count the wrong automatic decisions in each true class. What could be "
        "promised at one risk holds at a larger one too, so it may be the rule of a smaller risk.",
        ["Risk", "Rule", "Decided", "Wrong of those", *names],
        rows,
    )
