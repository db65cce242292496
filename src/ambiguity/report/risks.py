"""The control for the risk: what each risk would accept and miss, in each class."""

from dataclasses import dataclass

from ambiguity.decisions.outcomes import JudgedAtHome
from ambiguity.figures.blocks import NOTHING, Row, Table
from ambiguity.figures.words import exact_percent, percent, whole_percent
from ambiguity.methods.scoring.scores import SCORES
from ambiguity.report.decided import Decided, Decisions, in_all, most_missed
from ambiguity.report.studied import Model, Studied

MOST_CLASSES = 12


@dataclass(frozen=True)
class Choice:
    """One threshold. The first of `decided` is of all cases, and the others of a class each."""

    title: str
    decided: list[Decided]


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
    overview: Table


def risks(data: Studied, model: Model, rule: JudgedAtHome) -> Risks:
    decisions = Decisions(model.predictions, rule.referral_score)
    widest = max([rule.threshold, *(point.threshold for point in model.points)])
    shown = {each.name for each in most_missed(decisions.by_class(widest), MOST_CLASSES)}

    def choice(title: str, threshold: float) -> Choice:
        classes = decisions.by_class(threshold)
        everything = in_all(f"All {data.case}s", classes)
        return Choice(title, [everything, *(each for each in classes if each.name in shown)])

    is_promise = rule.promised and rule.accepts_any
    own = choice(f"The rule in use{', promised' if is_promise else ''}", rule.threshold)
    thresholds = {(point.risk, point.promised): point.threshold for point in model.points}
    levels = sorted({point.risk for point in model.points})
    stops = []
    for risk in levels:
        cautious = (
            own
            if risk == rule.risk.overall
            else choice("Could be promised", thresholds[risk, True])
        )
        estimated = choice("Estimate, with no promise", thresholds[risk, False])
        stops.append(Stop(exact_percent(risk), [cautious, estimated]))
    overview = _overview(stops)
    if rule.risk.overall is None:
        stops.insert(0, Stop(f"by class ({rule.risk.classes_in_words})", [own]))
    return Risks(
        text=_text(data, rule),
        caption=_caption(data, model, rule, len(decisions.classes)),
        stops=stops,
        chosen=0 if rule.risk.overall is None else levels.index(rule.risk.overall),
        overview=overview,
    )


def _text(data: Studied, rule: JudgedAtHome) -> str:
    words = (
        "The risk is the share of automatic decisions that may be wrong. Only the risk that was "
        "chosen beforehand is promised; to adopt another, run again with `--risk`."
    )
    if rule.accepts_any:
        words += (
            f" The rule ranks {data.case}s by {SCORES[rule.referral_score].label}, and decides "
            f"those whose `{rule.referral_score}` is at most {rule.threshold:.3g}."
        )
    if rule.unfamiliar:
        words += (
            f" Those that are unlike the training data, here {percent(rule.unfamiliar)}, always go "
            "to a person."
        )
    return words


def _caption(data: Studied, model: Model, rule: JudgedAtHome, classes: int) -> str:
    words = f"A missed {data.case} is decided automatically, and wrongly."
    if rule.referral_test_size != len(model.predictions):
        words += (
            f" The counts cover all {data.cases(len(model.predictions))}, so they differ a little "
            "from the first screen's test, which leaves out those that set the threshold."
        )
    if classes > MOST_CLASSES:
        words += f" These are the {MOST_CLASSES} most missed of {classes:,} classes."
    return words


def _overview(stops: list[Stop]) -> Table:
    rows = []
    for stop in stops:
        cells = [stop.label]
        for choice in stop.choices:
            total = choice.decided[0]
            wrong = percent(total.missed / total.accepted) if total.accepted else NOTHING
            cells += [whole_percent(total.accepted / total.size), wrong]
        rows.append(Row(cells))
    columns = ["Risk", "Decided, cautiously", "Wrong of those", "Decided, as estimated"]
    return Table(
        "The cautious threshold is the rule in use at its own risk, and elsewhere the one that "
        "could be promised.",
        [*columns, "Wrong of those"],
        rows,
    )
