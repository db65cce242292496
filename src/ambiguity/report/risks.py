"""The control for the risk: what each risk would accept and miss, in each class."""

import math
from dataclasses import dataclass

from ambiguity.checks import counted
from ambiguity.core.evaluation import InternalValidation
from ambiguity.decisions.points import ClassCounts, OperatingPoint, in_all, most_missed
from ambiguity.figures.blocks import NOTHING, Row, TableBlock
from ambiguity.figures.words import exact_percent, joined, percent, quoted, short, whole_percent
from ambiguity.methods.scoring.scores import SCORES
from ambiguity.report.aims import allowed_answers
from ambiguity.report.studied import Model, Studied

MOST_CLASSES = 12
MOST_CUTOFFS = 2
MOST_NAMED = 3  # classes, in a caution


@dataclass(frozen=True)
class Choice:
    """One threshold. The first of `decided` is of all cases, and the others of a class each."""

    title: str
    decided: list[ClassCounts]
    wrongly: list[str]  # the errors of each, in words
    caution: str  # on the classes for which the risk does not hold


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

    def choice(title: str, classes: list[ClassCounts], caution: str) -> Choice:
        everything = in_all(f"All {data.case}s", classes)
        listed = [each for each in classes if each.name in shown]
        wrongly = [data.wrongly(each.name, each.missed) for each in listed]
        all_wrong = f"{everything.missed:,} wrong"
        return Choice(title, [everything, *listed], [all_wrong, *wrongly], caution)

    own_level = None if rule.risk.capacity else rule.risk.overall
    own_title = "The rule in use"
    if rule.accepts_any and (rule.promised or rule.risk.on_average):
        own_title += ", promised" if rule.promised else ", on average"
    levels = sorted({point.risk for point in model.points})
    stops = [Stop(exact_percent(level), []) for level in levels]
    for point in model.points:
        is_own = (point.risk, point.on_average) == (own_level, rule.risk.on_average)
        title = own_title if is_own else _title(point)
        stops[levels.index(point.risk)].choices.append(
            choice(title, point.classes, _caution(point))
        )
    overview = _overview(stops)
    if own_level is None:
        label = f"by class ({rule.risk.classes_in_words})"
        if rule.risk.capacity:
            label = f"set by the capacity of {exact_percent(rule.risk.capacity)}"
        stops.insert(0, Stop(label, [choice(own_title, model.decided, "")]))
    return Risks(
        text=_text(data, rule),
        caption=_caption(data, len(widest)),
        stops=stops,
        chosen=0 if own_level is None else levels.index(own_level),
        overview=overview,
    )


def _title(point: OperatingPoint) -> str:
    if point.on_average:
        return "On average, with no promise"
    return "Could be promised" if point.promised else "Estimate, with no promise"


def _caution(point: OperatingPoint) -> str:
    sentences = []
    if point.unprotected and point.promised:
        sentences.append(f"Nothing is promised for {_named(point.unprotected)}.")
    if point.exceeding:
        sentences.append(f"More than the risk is missed of {_named(point.exceeding)}.")
    return " ".join(sentences)


def _named(classes: list[str]) -> str:
    named = [quoted(name) for name in classes[:MOST_NAMED]]
    if len(classes) > MOST_NAMED:
        named.append(counted(len(classes) - MOST_NAMED, "more class", "more classes"))
    return joined(named)


def _text(data: Studied, rule: InternalValidation) -> str:
    words = "The risk is the share of automatic decisions that may be wrong"
    if rule.risk.bounds_classes:
        words += ", and the share of each class that may be decided wrongly"
    words += ". To adopt another, run again with `--risk`, and for the second rule `--on-average`."
    if rule.accepts_any:
        conditions = _conditions(rule) or ["it is familiar"]
        words += f" The rule decides a {data.case} if {joined(conditions)}."
    if rule.unfamiliar:
        words += (
            f" Those that are unlike the training data, here {percent(rule.unfamiliar)}, always go "
            "to a person."
        )
    return words


def _conditions(rule: InternalValidation) -> list[str]:
    found = [f"its answer is {allowed_answers(rule.risk)}"] if rule.risk.only else []
    if not rule.risk.capacity:
        found.append(f"its answer is {'worth its cost' if rule.costs else 'likelier than not'}")
    if rule.threshold < math.inf:
        label = SCORES[rule.referral_score].label
        found.append(f"its `{rule.referral_score}` ({label}) is at most {rule.threshold:.3g}")
    if len(rule.cutoffs) > MOST_CUTOFFS:
        return [*found, "every other class stays below its cutoff in tables/classes.csv"]
    return found + [
        f"the probability of {quoted(name)} is below {cutoff:.3g} unless that is the answer"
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
        rows.append(Row([*cells, *(f"{each.missed:,}" for each in classes), choice.caution]))
    names = [f"{short(each.name, 14)} ({each.size:,})" for each in stops[0].choices[0].decided[1:]]
    return TableBlock(
        "Each row is what a run at that risk gives. The classes' columns count the wrong automatic "
        "decisions in each true class. A smaller risk takes more cases to protect a class, so it "
        "may leave that class out of the promise, and then decide more.",
        ["Risk", "Rule", "Decided", "Wrong of those", *names, "Caution"],
        rows,
    )
