"""How good is the model, and how good could any be?"""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from ambiguity.checks import counted
from ambiguity.core.evaluation import Performance
from ambiguity.figures.words import has_interval, joined, percent, points, quoted, whole_percent
from ambiguity.limit.findings import FoundLimit
from ambiguity.limit.headroom import Headroom
from ambiguity.methods.agreement import Agreement
from ambiguity.report.rivals import verdicts
from ambiguity.report.studied import Images, Model, Studied

ABOUT = 0.02  # an excess over the limit up to which a model is said to be at it
ROUNDING = 0.0005  # a smaller excess over the limit does not show in a figure with one decimal
MOST_OTHER_MODELS = 3
POOR = 0.5  # the share of a class that is found, below which the first screen names it
MOST_POOR_CLASSES = 5
MOST_COLUMNS = 12  # that are named
BALANCED = "balanced accuracy (the mean over the classes)"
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
    verdicts: list[str]  # on the model beside others
    worst: str = ""  # on the classes that it finds least often
    plain_accuracy: str = ""  # where the headline is on another scale


def quality(data: Studied) -> Quality | None:
    if not (data.model or data.limits or data.raters):
        return None
    scales = [_balanced_scale(data)] if data.is_balanced and (data.model or data.limits) else []
    scales += [_accuracy_scale(data)] if data.model or data.limits else []
    scales += [_raters_scale(data, data.raters)] if data.raters else []
    details = _of_the_model(data, data.model) if data.model else []
    if limit := data.leading_limit:
        details.append(_of_the_limit(data, limit))
    warnings = data.pitfalls + _warnings(data)
    details += _unused_columns(data.images) if data.images else []
    worst = _worst_classes(data.model) if data.model else ""
    plain = ""
    if data.model and _leads_with_balanced(data, data.model.run):
        accuracy = _accuracy(data, data.model.run)
        plain = f"By plain accuracy, which favours large classes, the model {accuracy}."
    beside_others = verdicts(data)[:MOST_OTHER_MODELS]
    return Quality(_headline(data), scales, details, warnings, beside_others, worst, plain)


def _leads_with_balanced(data: Studied, run: Performance) -> bool:
    """An earlier model and a new site are known only by their plain accuracy, which then leads."""
    return data.is_balanced and data.earlier_accuracy is None and pd.isna(run.new_site_accuracy)


def is_far_above_the_limit(data: Studied) -> bool:
    """Whether neither chance nor the estimate's own range explains the model's accuracy."""
    limit = data.limits.get("accuracy")
    if not (data.model and limit) or data.model.run.accuracy <= limit.high:
        return False
    headroom = data.model.headroom
    return headroom is None or not headroom.headroom_high >= 0  # it is NaN for a single group


def _headline(data: Studied) -> str:
    """The limit follows the model's figure on the same scale, and no other comes between them."""
    if not data.model:
        if limit := data.leading_limit:
            metric = BALANCED if data.is_balanced else data.metric
            return f"{_the_best(data, metric)} is about {percent(limit.estimate)}."
        return f"Two raters agree on {percent(data.raters.agreement)}." if data.raters else ""
    run = data.model.run
    subject = f"The model {quoted(run.name)}" if data.has_rivals else "The model"
    accuracy = _accuracy(data, run)
    if data.earlier_accuracy is not None:
        earlier = f"The earlier model is right on {percent(data.earlier_accuracy)} of them"
        if data.earlier_accepted is not None:
            earlier += f", and decides {whole_percent(data.earlier_accepted)} automatically"
        return f"{subject} {accuracy}. {earlier}."
    if not data.is_balanced:
        return f"{subject} {accuracy}.{_beside_the_limit(data, run)}"
    balanced = f"has a {BALANCED} of {percent(run.balanced_accuracy)}"
    if _leads_with_balanced(data, run):
        return f"{subject} {balanced}.{_beside_the_limit(data, run)}"
    return f"{subject} {accuracy}. For known ones, it {balanced}.{_beside_the_limit(data, run)}"


def _accuracy(data: Studied, run: Performance) -> str:
    span = f"95% confidence interval: {percent(run.accuracy_low)} to {percent(run.accuracy_high)}"
    if not data.has_intervals:
        span = f"a single tested {data.group} gives no confidence interval"
    cases = f"later {data.case}s" if data.is_by_time else f"{data.case}s"
    words = f"is right on {percent(run.accuracy)} of {cases}"
    if pd.isna(run.new_site_accuracy):
        return f"{words} ({span})"
    groups = f"a known {quoted(data.site)}" if data.site else "a known group"
    new_span = f"{percent(run.new_site_accuracy_low)} to {percent(run.new_site_accuracy_high)}"
    return (
        f"{words} from {groups} ({span}), and on {percent(run.new_site_accuracy)} from a new one "
        f"({new_span})"
    )


def _for_known(run: Performance) -> str:
    return " for known groups" if pd.notna(run.new_site_accuracy) else ""


def _beside_the_limit(data: Studied, run: Performance) -> str:
    limit = data.leading_limit
    if not limit:
        return ""
    if data.is_limit_uncertain:
        return " There is too little data to tell how good any model could be."
    best = f"best possible {data.metric}{_with_backbone(data)}{_for_known(run)}"
    if data.excess > ABOUT:
        return f" The {best} is at least the model's."
    if data.excess > ROUNDING:
        return f" That is about the {best}, which we estimate at {percent(limit.estimate)}."
    return f" {_the_best(data, data.metric + _for_known(run))} is about {percent(limit.estimate)}."


def _with_backbone(data: Studied) -> str:
    return f" with the features of {data.image_backbone}" if data.image_backbone else ""


def _worst_classes(model: Model) -> str:
    """Accuracy hides them, and they are often the classes that matter."""
    found = model.predictions.groupby("label")["correct"].agg(["mean", "sum", "size"])
    (name, share, right, size), *others = found.sort_values("mean", kind="stable").itertuples()
    if share == 1:
        return ""
    count = f"{right:,} of {size:,} ({whole_percent(share)})"
    words = f"The class found worst is {quoted(name)}, with {count}."
    poor = [f"{quoted(each)} ({whole_percent(own)})" for each, own, *_ in others if own < POOR]
    if more := len(poor[MOST_POOR_CLASSES:]):
        poor[MOST_POOR_CLASSES:] = [counted(more, "more class", "more classes")]
    return f"{words} Under half is also found of {joined(poor)}." if poor else words


def _unused_columns(images: Images) -> list[str]:
    if not images.unused:
        return []
    named = list(map(quoted, images.unused[:MOST_COLUMNS]))
    if more := len(images.unused) - len(named):
        named.append(counted(more, "more column"))
    return [
        f"The model does not see {joined(named)}. If one is known when a case is decided, `--keep` "
        "makes it a feature beside the image."
    ]


def _the_best(data: Studied, metric: str) -> str:
    words = f"The best {metric} that any model can reach{_with_backbone(data)}"
    if data.texts:
        words += " with our reading of the text"
    if data.unread:
        named = list(map(quoted, data.unread[:MOST_OTHER_MODELS]))
        if more := len(data.unread) - len(named):
            named.append(counted(more, "more column"))
        words += f", without {joined(named)},"
    return words


def _accuracy_scale(data: Studied) -> Scale:
    commonest = data.sizes.max() / data.sizes.sum()
    if data.model:
        commonest = data.model.run.commonest_share
    marks = [Mark("Guessing the largest class", commonest, "guess")]
    if data.model:
        run = data.model.run
        ends = (run.accuracy_low, run.accuracy_high) if data.has_intervals else (None, None)
        marks.append(Mark(data.model_name, run.accuracy, "model", *ends))
        if pd.notna(run.new_site_accuracy):
            ends = run.new_site_accuracy_low, run.new_site_accuracy_high
            label = f"{data.model_name}, on a new group"
            marks.append(Mark(label, run.new_site_accuracy, "other", *ends))
    marks += [Mark(run.name, run.accuracy, "other") for run in _on_the_same_rows(data)]
    return Scale(f"Accuracy, over all {data.case}s", marks + _limit_marks(data, "accuracy"))


def _balanced_scale(data: Studied) -> Scale:
    limit = data.leading_limit
    chance = limit.chance if limit else 1 / (data.sizes > 0).sum()  # a limit may leave classes out
    marks = [Mark("Guessing", chance, "guess")]
    if data.model:
        marks.append(Mark(data.model_name, data.model.run.balanced_accuracy, "model"))
    marks += [Mark(run.name, run.balanced_accuracy, "other") for run in _on_the_same_rows(data)]
    marks += _limit_marks(data, "balanced_accuracy")
    return Scale("Balanced accuracy", marks)


def _raters_scale(data: Studied, raters: Agreement) -> Scale:
    """One rater is a harder mark than the majority, so these share no scale with accuracy."""
    marks = [_agreement_mark("Another rater", raters)]
    if data.model and data.model.agreement:
        marks.append(_agreement_mark(data.model_name, data.model.agreement))
    return Scale("Agreement with a single rater", marks)


def _on_the_same_rows(data: Studied) -> list[Performance]:
    """Only those other studies' figures may stand beside the model's."""
    if not data.model:
        return []
    size = data.model.run.test_size
    shared = {each.other for each in data.model.comparisons if each.size == size}
    others = (each.run for each in data.others if each.run.test_set == data.name)
    return [run for run in others if run.run in shared and run.test_size == size][
        :MOST_OTHER_MODELS
    ]


def _limit_marks(data: Studied, metric: str) -> list[Mark]:
    limit = data.limits.get(metric)
    if not limit:
        return []
    ours = Mark("Our best model", limit.reached, "other")
    if data.model and getattr(data.model.run, metric) > limit.estimate + ABOUT:
        return [] if data.model.run.method == "stack" else [ours]
    best = Mark("Best possible", limit.estimate, "limit", limit.low, limit.high)
    is_ours = data.model and data.model.run.method == "stack"
    return [best] if is_ours or not limit.leading else [ours, best]


def _agreement_mark(label: str, found: Agreement) -> Mark:
    if not has_interval(found.agreement_low, found.agreement_high):
        return Mark(label, found.agreement, "raters")
    return Mark(label, found.agreement, "raters", found.agreement_low, found.agreement_high)


def _of_the_model(data: Studied, model: Model) -> list[str]:
    tested = data.cases(model.run.test_size)
    details = [f"It was tested on {tested} that it had not learned from."]
    if model.run.method == "given":
        details = [
            f"These are your own model's answers for {tested}. All figures hold only if it never "
            f"saw those {data.case}s in training."
        ]
    if model.run.per:
        details.append(f"All rows with one {quoted(model.run.per)} are one {data.case}.")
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
    elif model.headroom and model.headroom.accuracy < 1 and not (data.is_balanced or data.excess):
        details.append(_headroom(data, model, model.headroom))
    if data.leading_limit and data.excess > ABOUT and not is_far_above_the_limit(data):
        details.append(
            f"Our estimate of the limit, {percent(data.leading_limit.estimate)}, is too low, or "
            f"the model had luck with the tested {data.case}s."
        )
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


def _of_the_limit(data: Studied, limit: FoundLimit) -> str:
    source = (
        f"from the features of {data.image_backbone}"
        if data.image_backbone
        else "from these features"
    )
    if limit.rows < limit.labelled_rows:
        source += f" and {limit.rows:,} of the {data.cases(limit.labelled_rows)}"
    words = f"The best possible is an estimate {source}, and no proof."
    if data.texts:
        vectors = f" and the vectors of {data.backbone}" if data.backbone else ""
        words += (
            f" It holds for the text as word and character n-grams{vectors}. A larger language "
            "model may do better."
        )
    if data.image_backbone:
        words += " Another backbone, or fine-tuning, may do better."
    if data.is_by_time:
        words += " It is for a model that has seen both earlier and later rows."
    return words


def _warnings(data: Studied) -> list[str]:
    warnings = []
    if data.model and is_far_above_the_limit(data):
        warnings.append(_far_above(data, data.model))
    if data.model and data.model.run.accuracy < (data.earlier_accuracy or 0) - ROUNDING:
        warnings.append("The adapted model is less accurate on these cases than the earlier one.")
    rule = data.model.rule if data.model else None
    if rule and (rule.accepted or 0) < (data.earlier_accepted or 0) - ROUNDING:
        warnings.append(
            f"The adapted rule decides less than the earlier one: {percent(rule.accepted or 0)} of "
            f"these cases, against {percent(data.earlier_accepted or 0)}. Keep the earlier results "
            "in use while their audits show no break."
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
    words = (
        f"There is too little data to tell the limit: {amount} leave the best possible "
        f"{data.metric} anywhere from "
        f"{whole_percent(limit.low)} to {whole_percent(limit.high)}."
    )
    if limit.rows < limit.labelled_rows:
        words += " Raise the limit study's `rows` to use more."
    return words
