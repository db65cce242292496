"""What to do next? Each of four steps gets its verdict from a rule that the page states."""

from dataclasses import dataclass
from typing import Literal

from ambiguity.checks import counted
from ambiguity.figures.words import exact_percent, joined, points, quoted, whole_percent
from ambiguity.limit.findings import overlap_in_words
from ambiguity.limit.headroom import Headroom
from ambiguity.report.quality import is_far_above_the_limit
from ambiguity.report.studied import Model, Studied

Verdict = Literal["yes", "perhaps", "no", "unknown"]

WORTHWHILE = 0.01  # of accuracy, gained by a better model
ROOM = 0.02  # below the limit, that a model better than ours might gain
USUAL_RISK = 0.05
SURE = 0.9
FEWEST_SUSPECTS = 5
SUSPECT_ERRORS = 0.2  # of all errors
DISPUTED = 0.2  # of pairs of raters
UNCERTAIN = "The limit is too uncertain to tell."
NO_LIMIT = "This takes a limit study, which needs features."


@dataclass(frozen=True)
class Step:
    action: str
    verdict: Verdict
    reason: str
    rule: str


@dataclass(frozen=True)
class Steps:
    headline: str
    steps: list[Step]


def next_steps(data: Studied) -> Steps | None:
    if not (data.model or data.limits):
        return None
    steps = [_more_data(data), _features(data)]
    if data.model:
        steps = [_better_model(data, data.model), *steps, _labels(data, data.model)]
    return Steps(_headline(steps), steps)


def _headline(steps: list[Step]) -> str:
    for verdict, start in [("yes", ""), ("perhaps", "perhaps ")]:
        if actions := [step.action.lower() for step in steps if step.verdict == verdict]:
            return f"{start}{joined(actions)}.".capitalize()
    if all(step.verdict == "no" for step in steps):
        return "None of these steps promises a clear gain."
    return "No step stands out, but not all could be judged."


def _better_model(data: Studied, model: Model) -> Step:
    rule = (
        f"Yes if our best model clearly avoids at least {100 * WORTHWHILE:g} point of this model's "
        f"error. Perhaps if this model is at least {100 * ROOM:g} points below the best possible."
    )
    verdict, reason = _judge_model(data, model, model.headroom)
    return Step("Try a better model", verdict, reason, rule)


def _judge_model(data: Studied, model: Model, headroom: Headroom | None) -> tuple[Verdict, str]:
    if not headroom:
        return "unknown", NO_LIMIT
    if model.costs:
        return "unknown", "The limit is one of accuracy, so run without costs to judge this."
    if is_far_above_the_limit(data):
        return "unknown", "This one is beyond what our estimate can judge."
    is_clear = headroom.avoided >= WORTHWHILE and headroom.avoided_low > 0
    if is_clear and model.run.method != "stack":
        return "yes", (
            f"Ours (`model: stack`) gains {points(headroom.avoided)} points{_where(model)}."
        )
    if headroom.headroom >= ROOM:
        return "perhaps", f"This one is about {points(headroom.headroom)} points below the limit."
    if data.is_limit_uncertain:
        return "unknown", UNCERTAIN
    return "no", f"This one is within {100 * ROOM:g} points of the estimated limit."


def _where(model: Model) -> str:
    classes = model.avoidable_errors.query("column == 'label'").set_index("value")
    avoided = classes["errors"] - classes["stack_errors"]
    return f", most in {quoted(avoided.idxmax())}"


def _more_data(data: Studied) -> Step:
    rule = (
        "Yes if the last doubling of the data clearly helped, or the data are too few to tell the "
        "limit or to make the promise."
    )
    verdict, reason = _judge_data(data)
    return Step("Collect more data", verdict, reason, rule)


def _judge_data(data: Studied) -> tuple[Verdict, str]:
    limit = data.leading_limit
    rule = data.model.rule if data.model else None
    if limit and limit.more_data == "needed":
        more = f"More {data.group}s are" if limit.groups else "More data is"
        return "yes", f"{more} needed to tell how good a model could be."
    if limit and limit.more_data == "likely":
        return "yes", f"The last doubling gained an estimated {points(limit.gain)} points."
    if rule and rule.more_needed:
        return "yes", "More data would turn the estimate into a promise."
    if not limit:
        return "unknown", NO_LIMIT
    if limit.more_data == "unknown":
        return "unknown", "No learner clearly beats guessing, so nothing shows if it would help."
    return "no", "There was no clear gain from the last doubling."


def _features(data: Studied) -> Step:
    risk = USUAL_RISK
    if data.model and data.model.rule and data.model.rule.risk.overall:
        risk = data.model.rule.risk.overall
    rule = (
        f"Yes if the best possible model errs on more than {exact_percent(risk)} even at the top "
        "of its range. Perhaps if it does so at the estimate. Classes of unequal size count the "
        "same here."
    )
    verdict, reason = _judge_features(data, risk)
    return Step("Measure other features", verdict, reason, rule)


def _judge_features(data: Studied, risk: float) -> tuple[Verdict, str]:
    limit = data.leading_limit
    if not limit:
        return "unknown", NO_LIMIT
    if is_far_above_the_limit(data):
        return "unknown", "The estimate does not do justice to what the model sees."
    if limit.low <= limit.chance:
        verdict: Verdict = "perhaps" if data.is_limit_uncertain else "yes"
        return verdict, "With these, no learner clearly beats guessing."
    if 1 - limit.estimate <= risk:
        return "no", f"With these, the best possible model errs on at most {exact_percent(risk)}."
    overlap = overlap_in_words(data.shares_at_the_limit)
    if 1 - limit.high > risk:
        return "yes", overlap
    return ("unknown", UNCERTAIN) if data.is_limit_uncertain else ("perhaps", overlap)


def _labels(data: Studied, model: Model) -> Step:
    rule = (
        f"Yes if the model is at least {SURE:.0%} sure of another class in {FEWEST_SUSPECTS} or "
        f"more {data.case}s, and these are at least {SUSPECT_ERRORS:.0%} of its errors; or if two "
        f"raters disagree on at least {DISPUTED:.0%}."
    )
    verdict, reason = _judge_labels(data, model)
    return Step("Check the labels", verdict, reason, rule)


def _judge_labels(data: Studied, model: Model) -> tuple[Verdict, str]:
    errors = model.predictions[~model.predictions["correct"]]
    suspects = int((1 - errors["doubt"] >= SURE).sum())
    firm = f"The model firmly disputes {counted(suspects, 'label')}" if suspects else None
    if suspects >= max(FEWEST_SUSPECTS, SUSPECT_ERRORS * len(errors)):
        return "yes", f"{firm}, {whole_percent(suspects / len(errors))} of its errors."
    if data.raters and 1 - data.raters.agreement >= DISPUTED:
        return "yes", f"Two raters disagree on {whole_percent(1 - data.raters.agreement)}."
    if not firm:
        return "no", "The model firmly disputes no label."
    return "no", f"{firm}, among {counted(len(errors), 'error')}."
