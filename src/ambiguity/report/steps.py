"""What to do next? Each step gets its verdict from a rule that the page states."""

import shlex
from dataclasses import dataclass, replace
from typing import Literal

from ambiguity.checks import counted
from ambiguity.datasets.specs import BACKBONE, OTHER_BACKBONE
from ambiguity.datasets.splits import group_codes
from ambiguity.decisions.thresholding import balancing_costs, correct_if_recalibrated
from ambiguity.figures.words import exact_percent, joined, percent, points, quoted, whole_percent
from ambiguity.limit.findings import overlap_in_words
from ambiguity.limit.headroom import Headroom
from ambiguity.methods.intervals import accuracy_difference
from ambiguity.methods.referral.cases import USUAL_RISK
from ambiguity.report.quality import ABOUT, is_far_above_the_limit
from ambiguity.report.studied import Model, Studied
from ambiguity.workflow import paths

Outlook = Literal["yes", "perhaps", "no", "unknown"]

WORTHWHILE = 0.01  # of accuracy, gained by a better model
ROOM = 0.02  # below the limit, that a model better than ours might gain
MOST_COSTS = 3
SUREST = 0.25  # of the answers
FEWEST_SUSPECTS = 5
SUSPECT = 0.5  # times the error rate over all answers
DISPUTED = 0.2  # of pairs of raters
NEEDS_A_LIMIT = "This takes a study of the accuracy limit"
UNCERTAIN = "The limit is too uncertain to tell."
OUTDONE = "The model does better than our estimate of the limit, which therefore cannot tell."


@dataclass(frozen=True)
class Step:
    action: str
    verdict: Outlook
    reason: str
    rule: str


@dataclass(frozen=True)
class Steps:
    headline: str
    steps: list[Step]

    @property
    def grounds(self) -> list[str]:
        """The reasons behind the headline, each once."""
        for verdict in ("yes", "perhaps", "unknown"):
            if reasons := [step.reason for step in self.steps if step.verdict == verdict]:
                return list(dict.fromkeys(reasons))
        return []


def next_steps(data: Studied) -> Steps | None:
    if not (data.model or data.limits):
        return None
    steps = [_more_data(data), _backbone(data) if data.image_backbone else _features(data)]
    if data.model:
        steps = [_better_model(data, data.model), *steps, _labels(data, data.model)]
    if data.model and (threshold := _threshold(data, data.model)):
        steps.insert(0, threshold)
    return Steps(_headline(steps), steps)


def _no_limit(data: Studied) -> tuple[Outlook, str]:
    if data.model and data.model.run.per:
        return "unknown", f"{NEEDS_A_LIMIT}, which judges single rows and no whole cases."
    lack = (
        "which this run lacks and `ambiguity analyze` makes"
        if data.has_features
        else "which needs features"
    )
    return "unknown", f"{NEEDS_A_LIMIT}, {lack}."


def _is_outdone(data: Studied) -> bool:
    """Whether the model is clearly better than the limit study found possible."""
    limit = data.leading_limit
    if not (data.model and limit):
        return False
    beats_guessing = data.model.run.accuracy_low > data.model.run.commonest_share
    is_above = data.excess > ABOUT or is_far_above_the_limit(data)
    return is_above or (beats_guessing and limit.low <= limit.chance)


def _threshold(data: Studied, model: Model) -> Step | None:
    """Only where it is the remedy."""
    rows = model.predictions
    recut = None if model.costs else correct_if_recalibrated(rows, balanced=data.is_balanced)
    if recut is None:
        return None
    classes = rows["label"].to_numpy(str) if data.is_balanced else None
    gain, margin = accuracy_difference(
        recut, rows["correct"].to_numpy(bool), group_codes(rows), classes
    )
    if not (gain >= ROOM and gain > margin):
        return None
    score = data.score(model.run)
    change = f"would take the {data.metric} from {percent(score)} to {percent(score + gain)}"
    reason = f"The model ranks well, but its threshold is off. `recalibrate: true` {change}."
    if data.is_balanced:
        costs = balancing_costs(rows["label"]).sort_values(ascending=False)[:-1]
        rounded = {name: float(f"{cost:.2g}") for name, cost in costs.items()}
        flags = [f"--cost {shlex.quote(f'{name}={cost:g}')}" for name, cost in rounded.items()]
        remedy = f"`{' '.join(flags)}`"
        if len(flags) > MOST_COSTS:
            remedy = f"Costs in inverse proportion to the classes' sizes, as in `{flags[0]}`,"
        reason = f"{remedy} {change}, with {percent(recut.mean())} of all {data.case}s right."
    rule = (
        f"Yes if other answers from the same probabilities clearly gain at least {100 * ROOM:g} "
        "points. The decision threshold is the probability from which a class is the answer."
    )
    return Step("Move the decision threshold", "yes", reason, rule)


def _headline(steps: list[Step]) -> str:
    for verdict, start in [("yes", ""), ("perhaps", "perhaps ")]:
        if actions := [step.action.lower() for step in steps if step.verdict == verdict]:
            return f"{start}{joined(actions)}.".capitalize()
    unknown = [step.action.lower() for step in steps if step.verdict == "unknown"]
    if not unknown:
        return "None of these steps promises a clear gain."
    words = f"These results cannot tell whether it would help to {joined(unknown, 'or')}."
    if needless := [step.action.lower() for step in steps if step.verdict == "no"]:
        return f"There is no sign of a need to {joined(needless, 'or')}. {words}"
    return words


def _better_model(data: Studied, model: Model) -> Step:
    rule = (
        f"Yes if our best model clearly avoids at least {100 * WORTHWHILE:g} point of this model's "
        f"error. Perhaps if this model is at least {100 * ROOM:g} points below the best possible."
    )
    headroom = model.headroom
    if data.is_balanced:
        rule += " That is in balanced accuracy, with both at their best decision threshold."
        headroom = model.balanced_headroom
    verdict, reason = _judge_model(data, model, headroom)
    return Step("Try a better model", verdict, reason, rule)


def _judge_model(data: Studied, model: Model, headroom: Headroom | None) -> tuple[Outlook, str]:
    if not headroom:
        return _no_limit(data)
    if _is_outdone(data):
        return "unknown", OUTDONE
    if model.costs and not data.is_balanced:
        return "unknown", "The limit is one of accuracy, so run without costs to judge this."
    is_recut = data.is_balanced and abs(headroom.accuracy - data.score(model.run)) >= WORTHWHILE
    subject = "At its best decision threshold, this one" if is_recut else "This one"
    is_clear = headroom.avoided >= WORTHWHILE and headroom.avoided_low > 0
    if is_clear and model.run.method != "stack":
        where = ", with both at their best threshold" if data.is_balanced else _where(model)
        return "yes", (f"Ours (`model: stack`) gains {points(headroom.avoided)} points{where}.")
    if data.is_limit_uncertain:
        return "unknown", UNCERTAIN
    if headroom.headroom >= ROOM:
        return "perhaps", f"{subject} is about {points(headroom.headroom)} points below the limit."
    return "no", f"{subject} is within {100 * ROOM:g} points of the estimated limit."


def _where(model: Model) -> str:
    classes = model.avoidable_errors.query("column == 'label'").set_index("value")
    avoided = classes["errors"] - classes["stack_errors"]
    return f", most in {quoted(avoided.idxmax())}"


def _more_data(data: Studied) -> Step:
    rule = (
        "Yes if the last doubling of the data clearly helped, or the data are too few to tell the "
        "limit or to make the promise. Unknown if there is no learning curve to go by."
    )
    verdict, reason = _judge_data(data)
    return Step("Collect more data", verdict, reason, rule)


def _judge_data(data: Studied) -> tuple[Outlook, str]:
    limit = data.leading_limit
    rule = data.model.rule if data.model else None
    if limit and limit.more_data == "needed":
        more = f"More {data.group}s are" if limit.groups else "More data is"
        return "yes", f"{more} needed to tell how good a model could be."
    if limit and limit.more_data == "likely":
        return (
            "yes",
            f"The last doubling of the data gained an estimated {points(limit.gain)} points, and "
            f"about {points(limit.estimate - limit.reached)} are left to gain.",
        )
    if rule and (rule.more_needed or (rule.calibration_needed and not rule.by_time)):
        if rule.risk.on_average:
            return "yes", f"More {data.unit(rule)}s are needed to keep the risk on average."
        if rule.more_needed:
            return "yes", f"More {data.unit(rule)}s would allow a promise."
        return "yes", f"The {data.unit(rule)}s are too few for any promise."
    if rule and rule.promised and rule.accepts_any and rule.unprotected:
        return (
            "yes",
            f"More {data.unit(rule)}s of the unprotected classes would bring them into the "
            "promise, though that can lower the share decided.",
        )
    if not limit:
        return _no_limit(data)
    if _is_outdone(data):
        return "unknown", OUTDONE
    if limit.more_data == "unknown":
        return "unknown", "No learner clearly beats guessing, so nothing shows if it would help."
    return "no", "There was no clear gain from the last doubling of the data."


def _features(data: Studied) -> Step:
    aim = data.model.rule.risk if data.model and data.model.rule else None
    risk = aim.overall if aim and aim.overall and not aim.capacity else USUAL_RISK
    rule = (
        f"Yes if the best possible model errs on more than {exact_percent(risk)} even at the top "
        "of its interval. Perhaps if it does so at the estimate."
    )
    rule += " That is the mean over the classes." if data.is_balanced else ""
    verdict, reason = _judge_features(data, risk)
    return Step("Measure other features", verdict, reason, rule)


def _backbone(data: Studied) -> Step:
    """An image's features are its backbone's, so that is where other ones come from."""
    step = _features(data)
    other = OTHER_BACKBONE if data.backbone == BACKBONE else BACKBONE
    is_judged = data.leading_limit and step.verdict != "no"
    advice = f" Try `--backbone {other}`, or `--finetune`." if is_judged else ""
    return replace(step, action="Try another backbone", reason=step.reason + advice)


def _judge_features(data: Studied, risk: float) -> tuple[Outlook, str]:
    limit = data.leading_limit
    if not limit:
        return _no_limit(data)
    if _is_outdone(data):
        return "unknown", OUTDONE
    if limit.low <= limit.chance:
        verdict: Outlook = "perhaps" if data.is_limit_uncertain else "yes"
        return verdict, "With these, no learner clearly beats guessing."
    if 1 - limit.estimate <= risk:
        return "no", f"With these, the best possible model errs on at most {exact_percent(risk)}."
    overlap = overlap_in_words(data.shares_at_the_limit, data.model.recalls if data.model else None)
    if 1 - limit.high > risk:
        return "yes", overlap
    return ("unknown", UNCERTAIN) if data.is_limit_uncertain else ("perhaps", overlap)


def _labels(data: Studied, model: Model) -> Step:
    rule = (
        f"Yes if the model's surest quarter of answers has at least {FEWEST_SUSPECTS} errors, and "
        f"at least {SUSPECT:.0%} of the usual rate: wrong labels strike easy {data.case}s too. "
        f"Only the order of its confidence counts. Also yes if two raters disagree on "
        f"{DISPUTED:.0%}."
    )
    verdict, reason = _judge_labels(data, model)
    return Step("Check the labels", verdict, reason, rule)


def _judge_labels(data: Studied, model: Model) -> tuple[Outlook, str]:
    if data.raters and 1 - data.raters.agreement >= DISPUTED:
        return "yes", f"Two raters disagree on {whole_percent(1 - data.raters.agreement)}."
    rows = model.predictions
    wrong = ~rows["correct"]
    among = wrong[rows["doubt"] <= rows["doubt"].quantile(SUREST)]
    if wrong.sum() < FEWEST_SUSPECTS:
        return "no", f"The model disputes {counted(wrong.sum(), 'label')} in all."
    if len(among) > 2 * SUREST * len(rows):
        return "unknown", "The model is equally sure of most answers, so none stands out."
    words = f"The model disputes {among.sum():,} of the {len(among):,} labels that it is surest of."
    if among.sum() < FEWEST_SUSPECTS and among.mean() >= DISPUTED:
        return "unknown", f"{words} Those are too few to tell."
    if among.sum() < max(FEWEST_SUSPECTS, SUSPECT * wrong.mean() * len(among)):
        return "no", f"{words} Single ones may still be wrong; see {paths.CASES}."
    if wrong.mean() > SUSPECT * (1 - model.run.commonest_share):
        return "unknown", "The model errs too often for its errors to point at wrong labels."
    return "yes", words
