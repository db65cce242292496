"""How good is the model, and how good could any be?"""

import math
from dataclasses import dataclass
from typing import Literal

from ambiguity.checks import counted
from ambiguity.figures.words import joined, percent, points, quoted, whole_percent
from ambiguity.limit.findings import FoundLimit
from ambiguity.limit.headroom import Headroom
from ambiguity.methods.agreement import Agreement
from ambiguity.report.studied import Model, Studied

UNEQUAL = 0.03  # a gap between accuracy and balanced accuracy that earns the latter a scale
ROUNDING = 0.0005  # a smaller excess over the limit does not show in a figure with one decimal
MOST_OTHER_MODELS = 3
STANDINGS = {"below": "less often than", "at": "about as often as", "above": "more often than"}


@dataclass(frozen=True)
class Mark:
    label: str
    value: float
    kind: Literal["guess", "model", "other", "raters", "limit"]
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Scale:
    title: str
    marks: list[Mark]


@dataclass(frozen=True)
class Quality:
    headline: str
    scales: list[Scale]
    details: list[str]
    warnings: list[str]


def quality(data: Studied) -> Quality | None:
    if not (data.model or data.limits or data.raters):
        return None
    scales = [_accuracy_scale(data)]
    if _classes_are_unequal(data):
        scales.append(_balanced_scale(data))
    details = _of_the_model(data, data.model) if data.model else []
    if limit := data.limits.get("accuracy"):
        details.append(_of_the_limit(data, limit))
    return Quality(_headline(data), scales, details, data.pitfalls + _warnings(data))


def is_far_above_the_limit(data: Studied) -> bool:
    """Whether neither chance nor the estimate's own range explains the model's accuracy."""
    limit = data.limits.get("accuracy")
    if not (data.model and limit) or data.model.run.accuracy <= limit.high:
        return False
    headroom = data.model.headroom
    return headroom is None or not headroom.headroom_high >= 0  # it is NaN for a single group


def _headline(data: Studied) -> str:
    limit = data.limits.get("accuracy")
    if not data.model:
        if limit:
            return f"{_the_best(data)} is about {percent(limit.estimate)} right."
        return f"Two raters agree on {percent(data.raters.agreement)}." if data.raters else ""
    accuracy = data.model.run.accuracy
    span = f"{percent(data.model.run.accuracy_low)} to {percent(data.model.run.accuracy_high)}"
    cases = f"later {data.case}s" if data.is_by_time else f"{data.case}s"
    words = f"The model is right on {percent(accuracy)} of {cases} (95% range: {span})."
    if data.earlier_accuracy is not None:
        return f"{words} The earlier model is right on {percent(data.earlier_accuracy)} of them."
    if not limit:
        return words
    if limit.more_data == "needed":
        return f"{words} There is too little data to tell how good any model could be."
    if accuracy > limit.estimate + ROUNDING:
        return (
            f"{words} That is above our estimate of the best possible, {percent(limit.estimate)}."
        )
    return f"{words} {_the_best(data)} is about {percent(limit.estimate)}."


def _the_best(data: Studied) -> str:
    words = "The best that any model can do"
    if data.texts:
        words += " with our reading of the text"
    if data.unread:
        named = list(map(quoted, data.unread[:MOST_OTHER_MODELS]))
        if more := len(data.unread) - len(named):
            named.append(counted(more, "more column"))
        words += f", without {joined(named)},"
    return words


def _accuracy_scale(data: Studied) -> Scale:
    limit = data.limits.get("accuracy")
    commonest = data.sizes.max() / data.sizes.sum()
    if data.model:
        commonest = data.model.run.commonest_share
    marks = [Mark("Guessing the largest class", commonest, "guess")]
    if data.model:
        run = data.model.run
        marks.append(Mark("This model", run.accuracy, "model", run.accuracy_low, run.accuracy_high))
    others = [each.run for each in data.others if each.run.test_set == data.name]
    marks += [Mark(run.name, run.accuracy, "other") for run in others[:MOST_OTHER_MODELS]]
    if limit and not (data.model and data.model.run.method == "stack"):
        marks.append(Mark("Our best model", limit.reached, "other"))
    if data.raters:
        marks.append(_agreement_mark("Two raters agree", data.raters))
    if data.model and data.model.agreement:
        marks.append(_agreement_mark("This model agrees with a rater", data.model.agreement))
    if limit:
        marks.append(_limit_mark(limit))
    return Scale(f"Right answers, of all {data.case}s", marks)


def _balanced_scale(data: Studied) -> Scale:
    limit = data.limits.get("balanced_accuracy")
    chance = limit.chance if limit else 1 / (data.sizes > 0).sum()  # a limit may leave classes out
    marks = [Mark("Guessing", chance, "guess")]
    if data.model:
        marks.append(Mark("This model", data.model.run.balanced_accuracy, "model"))
    if limit:
        marks.append(_limit_mark(limit))
    return Scale("Right answers, if rare classes count as much as common ones", marks)


def _limit_mark(limit: FoundLimit) -> Mark:
    return Mark("Best possible", limit.estimate, "limit", limit.low, limit.high)


def _agreement_mark(label: str, found: Agreement) -> Mark:
    if math.isnan(found.agreement_low):
        return Mark(label, found.agreement, "raters")
    return Mark(label, found.agreement, "raters", found.agreement_low, found.agreement_high)


def _classes_are_unequal(data: Studied) -> bool:
    if data.model:
        return abs(data.model.run.accuracy - data.model.run.balanced_accuracy) > UNEQUAL
    return data.leading_limit is not None and data.leading_limit.metric == "balanced_accuracy"


def _of_the_model(data: Studied, model: Model) -> list[str]:
    tested = data.cases(model.run.test_size)
    details = [f"It was tested on {tested} that it had not learned from."]
    if model.run.method == "given":
        details = [
            f"These are your own model's answers for {tested}. All figures hold only if it never "
            f"saw those {data.case}s in training."
        ]
    if len(model.over_seeds) > 1:
        details.append(
            f"Trained {len(model.over_seeds)} times, it ranges from "
            f"{percent(min(model.over_seeds))} to {percent(max(model.over_seeds))}."
        )
    if model.standing:
        details.append(f"It agrees with a rater {STANDINGS[model.standing]} two raters agree.")
    if model.costs:
        details.append(
            f"Its answers are those of least cost, where an error costs {model.costs} and "
            "otherwise 1. That gives up some accuracy."
        )
    elif model.headroom and model.headroom.accuracy < 1 and model.headroom.headroom >= 0:
        details.append(_headroom(data, model, model.headroom))
    if excess := _slight_excess(data, model):
        details.append(excess)
    return details


def _headroom(data: Studied, model: Model, headroom: Headroom) -> str:
    errors = f"this model's {points(1 - headroom.accuracy)} points of error"
    if headroom.size != model.run.test_size:
        errors += f" on the {data.cases(headroom.size)} that the estimate covers"
    in_the_data = f"we estimate that about {points(1 - headroom.limit)} lie in the data"
    if model.run.method == "stack":  # which is our best model
        return f"Of {errors}, {in_the_data}."
    avoided = points(headroom.avoided) if headroom.avoided > ROUNDING else "none"
    return f"Of {errors}, our best model avoids {avoided}; {in_the_data}."


def _slight_excess(data: Studied, model: Model) -> str | None:
    scores = {"accuracy": model.run.accuracy, "balanced_accuracy": model.run.balanced_accuracy}
    if not _classes_are_unequal(data):
        del scores["balanced_accuracy"]
    for metric, score in scores.items():
        limit = data.limits.get(metric)
        if limit and score > limit.estimate + ROUNDING and not is_far_above_the_limit(data):
            meaning = (
                f"That can be luck with the tested {data.case}s, or the estimate is a little low: "
                "read it as a model that is about at the limit."
            )
            if data.is_limit_uncertain:
                meaning = "With so little data, that estimate can well be too low."
            estimate = percent(limit.estimate)
            return f"Its {percent(score)} exceeds the estimated limit of {estimate}. {meaning}"
    return None


def _of_the_limit(data: Studied, limit: FoundLimit) -> str:
    source = "from these features"
    if limit.rows < limit.labelled_rows:
        source += f" and {limit.rows:,} of the {data.cases(limit.labelled_rows)}"
    words = f"The best possible is an estimate {source}, and no proof."
    if data.texts:
        vectors = f" and the vectors of {data.backbone}" if data.backbone else ""
        words += (
            f" It holds for the text as word and character n-grams{vectors}. A larger language "
            "model may do better."
        )
    if data.is_by_time:
        words += " It is for a model that has seen both earlier and later rows."
    return words


def _warnings(data: Studied) -> list[str]:
    warnings = []
    if data.model and is_far_above_the_limit(data):
        warnings.append(_far_above(data, data.model))
    if data.model and data.model.run.accuracy < (data.earlier_accuracy or 0) - ROUNDING:
        warnings.append(
            "The adapted model is less accurate on these cases than the earlier one. Its rule is "
            "set for them, and the earlier one's is not."
        )
    run = data.model.run if data.model and not data.model.costs else None
    if run and run.accuracy < run.commonest_share + ROUNDING:
        warnings.append("The model does no better than always guessing the commonest class.")
    if (limit := data.leading_limit) and limit.more_data == "needed":
        warnings.append(_too_little(data, limit))
    runs = [data.model.run] if data.model else []
    for run in runs + [each.run for each in data.others]:
        if run.unknown_labels:
            warnings.append(
                f"In {run.test_set}, classes that {run.name} lacks make up "
                f"{data.cases(run.unknown_labels)}, counted as errors."
            )
    return warnings + data.limit_notes


def _far_above(data: Studied, model: Model) -> str:
    causes = "It may have found a pattern that the estimate's learners miss."
    if model.run.method == "given":
        causes = (
            f"Check that it was not trained on these {data.case}s, for then no figure here holds. "
            "Otherwise it knows more than these features tell."
        )
    return f"The model's accuracy is far above the estimated limit. {causes}"


def _too_little(data: Studied, limit: FoundLimit) -> str:
    amount = data.cases(limit.rows)
    if limit.groups:
        amount += f" of {counted(limit.groups, data.group)}"
    weighted = ", with each class counting the same" if limit.metric != "accuracy" else ""
    words = (
        f"There is too little data to tell the limit: {amount} leave it anywhere from "
        f"{whole_percent(limit.low)} to {whole_percent(limit.high)}{weighted}."
    )
    if limit.rows < limit.labelled_rows:
        words += " Raise the limit study's `rows` to use more."
    return words
