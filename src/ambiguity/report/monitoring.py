"""The page of `monitor`: each batch's verdict, accuracy and errors, over time."""

import math
from base64 import b64encode
from collections import Counter
from collections.abc import Mapping, Sequence
from io import BytesIO

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter
from scipy.special import bdtrc

from ambiguity.checks import counted, listing
from ambiguity.core.batches import BatchSummary, watched
from ambiguity.decisions.stored import FinishedRun
from ambiguity.figures.blocks import NOTHING, Row, TableBlock
from ambiguity.figures.palette import PALETTE
from ambiguity.figures.style import panels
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
from ambiguity.loop.judging import PeriodSummary
from ambiguity.methods.referral.watching import ALPHA, Promise, verdict_in_words
from ambiguity.methods.shift.batches import ShiftVerdict
from ambiguity.report.aims import bounds_in_words
from ambiguity.report.html import render
from ambiguity.workflow.paths import shortened

MOST_TICKS = 6
LONGEST_NAME = 40
MOST_CLASSES = 3
LONGEST_DIFFERENCES = 200
VERDICTS: dict[str | None, tuple[str, str]] = {  # of one batch, and of several
    ShiftVerdict.ALIKE: ("is like the training data", "are like the training data"),
    ShiftVerdict.CHANGED: ("has changed a little", "have changed a little"),
    ShiftVerdict.SHIFTED: (
        "has shifted away from the training data",
        "have shifted away from the training data",
    ),
    ShiftVerdict.RELEASED: ("has shifted with no harm shown", "have shifted with no harm shown"),
    ShiftVerdict.TOO_FEW: ("is too small to check for a shift", "are too small to check"),
    None: ("was not checked for a shift", "were not checked for a shift"),
}


def in_words(run: FinishedRun, batches: Sequence[BatchSummary]) -> list[str]:
    """What the labels say of the promise comes first, and what is only estimated comes last."""
    own = [each for each in batches if _is_of(run, each)]
    broken = _broken(own)
    lines = _break(run, broken) if broken else [_standing(own)]
    lines += [_promise(run, own), *_outside_the_promise(run, own)]
    if earlier := _broken([each for each in batches if not _is_of(run, each)]):
        lines.append(
            f"An earlier model exceeded its risk in {_names(earlier)}: {_size(earlier)}. "
            f"{_decisions_made(earlier)}"
        )
    lines += [_overview(batches), *_accuracies(batches)]
    return lines + list(dict.fromkeys(each.label_note for each in batches if each.label_note))


def _is_of(run: FinishedRun, batch: BatchSummary) -> bool:
    """A log also has the batches of the models that came before this one."""
    return not isinstance(batch, PeriodSummary) or batch.model == run.model


def _broken(batches: Sequence[BatchSummary]) -> list[BatchSummary]:
    return [each for each in batches if each.promise == Promise.BROKEN]


def _names(batches: Sequence[BatchSummary]) -> str:
    return listing([short(each.batch, LONGEST_NAME) for each in batches])


def _decided(batches: Sequence[BatchSummary]) -> int:
    return round(sum(each.accepted * each.size for each in batches))


def _error(batches: Sequence[BatchSummary]) -> float:
    """The share of their automatic decisions that is wrong, by each batch's random labels."""
    errors = [each.accepted_error for each in batches]
    return float(np.average(errors, weights=[each.accepted * each.size for each in batches]))


def _checked(batches: Sequence[BatchSummary]) -> tuple[int, int]:
    """How many of the automatic decisions with a random label are wrong, and how many there are."""
    judged = [each for each in batches if each.checked]
    wrong = sum(round(each.accepted_error * each.checked) for each in judged)
    return wrong, sum(each.checked for each in judged)


def _size(broken: Sequence[BatchSummary]) -> str:
    wrong, checked = _checked(broken)
    return (
        f"{share_and_count(wrong / checked, checked)} of the checked automatic decisions are wrong"
    )


def _excess_misses(batches: Sequence[BatchSummary], risks: Mapping[str, float]) -> pd.DataFrame:
    """The classes of which more than their risk is missed, by rising `p_value` of a binomial test.

    That test takes every unanswered row to be of the class.
    """
    counts = [(name, *own) for each in batches for name, own in each.missed_by_class.items()]
    classes = pd.DataFrame(counts, columns=["name", "missed", "size"]).groupby("name").sum()
    classes = classes.astype(int).assign(risk=pd.Series(risks, dtype=float))
    classes = classes[classes["missed"] > classes["risk"] * classes["size"]]
    most = classes["size"] + sum(each.unanswered for each in batches)
    p_values = bdtrc(classes["missed"] - 1, most, classes["risk"])
    return classes.assign(p_value=p_values).sort_values("p_value")


def _misses_in_words(classes: pd.DataFrame) -> str:
    named = [
        f"{share_and_count(each.missed / each.size, each.size, digits=0)} of {quoted(each.Index)}"
        for each in classes.head(MOST_CLASSES).itertuples()
    ]
    return f"{joined(named)} were decided wrongly in the checks"


def _break(run: FinishedRun, broken: Sequence[BatchSummary]) -> list[str]:
    assert run.decider.rule
    bounds = watched(run.decider.rule)
    verdict = verdict_in_words(Promise.BROKEN, is_promised=_has_a_promise(broken))
    words = f"{verdict.capitalize()} in {_names(broken)}: "
    if bounds.overall and _error(broken) > bounds.overall:
        words += f"{_size(broken)}, where {exact_percent(bounds.overall)} may be."
    elif len(worst := _excess_misses(broken, bounds.by_class).head(1)):
        words += f"{_misses_in_words(worst)}, where {exact_percent(worst['risk'].item())} may be."
    else:
        words += f"{_size(broken)}. The excess lies in some groups, or in earlier batches."
    remedy = "For new cases, `ambiguity adapt` makes a new rule from these labels."
    return [words, f"{_decisions_made(broken)} {remedy}"]


def _decisions_made(broken: Sequence[BatchSummary]) -> str:
    decided = _decided(broken)
    wrong, checked = _checked(broken)
    rows = "they are the rows whose `refer` is false."
    if checked >= decided:
        return (
            f"All {counted(decided, 'automatic decision')} there are checked, so correct the "
            f"{wrong:,} wrong. Have a person check any that the same rule has made since: {rows}"
        )
    wrong = min(roughly(round(_error(broken) * decided)), decided)
    return (
        f"About {wrong:,} of the {counted(decided, 'automatic decision')} there are wrong. Have a "
        f"person check those decisions, and any that the same rule has made since: {rows}"
    )


def _outside_the_promise(run: FinishedRun, batches: Sequence[BatchSummary]) -> list[str]:
    """A class without a bound of its own stops no rule, so its clear misses must be told."""
    rule = run.decider.rule
    if not (rule and rule.risk.overall):
        return []
    unwatched = set(run.decider.trained.classes) - watched(rule).by_class.keys()
    classes = _excess_misses(batches, dict.fromkeys(unwatched, rule.risk.overall))
    classes = classes[classes["p_value"] * len(unwatched) <= ALPHA]
    if classes.empty:
        return []
    return [f"That does not protect every class, and {_misses_in_words(classes)}."]


def _standing(batches: Sequence[BatchSummary]) -> str:
    """Where no labels show a break."""
    noun = "promise" if _has_a_promise(batches) else "risk"
    if not _decided(batches):
        return "This model has decided nothing automatically, so there is no decision to judge."
    judged = [each for each in batches if each.accepted and each.promise]
    if not judged:
        return f"No automatic decision has a label yet, so the {noun} cannot be judged."
    holds = verdict_in_words(Promise.HOLDS, is_promised=_has_a_promise(batches))
    if judged[-1].promise == Promise.HOLDS:
        return f"The labels show that {holds}."
    if kept := [each for each in judged if each.promise == Promise.HOLDS]:
        return (
            f"The labels show that {holds} up to {_names(kept[-1:])}. Later ones show nothing "
            "wrong, but are not yet enough to confirm it."
        )
    return f"The labels show nothing wrong, but are not yet enough to confirm that {holds}."


def _promise(run: FinishedRun, batches: Sequence[BatchSummary]) -> str:
    rule = run.decider.rule
    if not (rule and rule.accepts_any):
        return "The run found no rule that keeps its risk, so every row goes to a person."
    bounds = bounds_in_words(rule) or f"at most {rule.risk.classes_in_words} missed"
    if rule.promised or _has_a_promise(batches):
        return f"The promise for automatic decisions is {bounds}."
    return f"The aim for automatic decisions, with no guarantee, is {bounds}."


def _overview(batches: Sequence[BatchSummary]) -> str:
    rows = sum(each.size for each in batches)
    decided = _decided(batches)
    counts = Counter(each.verdict for each in batches)
    kinds = f"which {VERDICTS[batches[0].verdict][0]}"
    if len(batches) > 1:
        parts = [f"{count:,} {VERDICTS[verdict][count > 1]}" for verdict, count in counts.items()]
        kinds = f"of which {joined(parts)}"
        if len(counts) == 1:
            kinds = f"all of which {VERDICTS[batches[0].verdict][1]}"
    return (
        f"{counted(rows, 'row')} came in {counted(len(batches), 'batch', 'batches')}, {kinds}. "
        f"Decided automatically: {decided:,} ({whole_percent(decided / rows)})."
    )


def _accuracies(batches: Sequence[BatchSummary]) -> list[str]:
    lines = []
    judged = [each for each in batches if not math.isnan(each.accuracy)]
    labelled = sum(each.labelled for each in judged)
    if labelled and isinstance(judged[0], PeriodSummary):
        right = np.average(
            [each.accuracy for each in judged], weights=[each.size for each in judged]
        )
        lines.append(
            f"Judged by {counted(labelled, 'answer')}, the model is right on "
            f"{whole_percent(right)} of all rows, referred ones included."
        )
    elif labelled:
        right = sum(each.accuracy * each.labelled for each in judged) / labelled
        lines.append(
            f"The model is right on {percent(right)} of {counted(labelled, 'labelled row')}, "
            "referred ones included."
        )
    last = batches[-1]
    if not math.isnan(last.estimated_accuracy):
        words = (
            "Without labels, the last batch's accuracy is estimated at "
            f"{percent(last.estimated_accuracy)}"
        )
        if last.accuracy < last.estimated_accuracy_low:
            words += f", but its labels give only {percent(last.accuracy)}"
        lines.append(f"{words}.")
    return lines


def _has_a_promise(batches: Sequence[BatchSummary]) -> bool:
    return any(each.promised for each in batches)


def monitor_page(run: FinishedRun, batches: Sequence[BatchSummary]) -> str:
    risk = run.decider.rule.risk.overall if run.decider.rule else None
    return render.monitor_page(
        shortened(run.key),
        in_words(run, batches),
        _picture(batches, risk) if len(batches) > 1 else None,
        _table(batches),
        is_broken=any(_is_of(run, each) for each in _broken(batches)),
    )


def _picture(batches: Sequence[BatchSummary], risk: float | None) -> str:
    """A PNG in base 64."""

    def values(name: str) -> np.ndarray:
        return np.array([getattr(each, name) for each in batches], float)

    has_labels = any(each.labelled for each in batches)
    figure, axes = panels(rows=2 + has_labels, size=(4.8, 1.8), sharex=True)
    *errors, accuracy, decided = axes[:, 0]
    places = np.arange(len(batches))
    accuracy.vlines(
        places,
        values("estimated_accuracy_low"),
        values("estimated_accuracy_high"),
        color=PALETTE[0],
        alpha=0.35,
        linewidth=4,
    )
    accuracy.plot(places, values("estimated_accuracy"), "o-", label="estimated, with its interval")
    decided.plot(places, values("accepted"), "o-", label="decided automatically")
    decided.plot(places, values("unfamiliar"), "s-", label="unfamiliar")
    accuracy.set_ylabel("Accuracy")
    decided.set(ylabel="Share of rows", ylim=(-0.05, 1.05))
    if has_labels:
        accuracy.plot(places, values("accuracy"), "s", label="by the labels")
        errors[0].plot(places, values("accepted_error"), "o-", label="by the labels")
        errors[0].set_ylabel("Wrong of decided")
        if risk:
            errors[0].axhline(risk, color="black", linestyle="--", linewidth=0.9, label="risk")
        errors[0].set_ylim(bottom=0)
    for each in axes[:, 0]:
        each.yaxis.set_major_formatter(PercentFormatter(xmax=1))
        each.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    ticks = places[:: math.ceil(len(places) / MOST_TICKS)]
    axes[-1, 0].set_xticks(
        ticks, [short(batches[tick].batch) for tick in ticks], rotation=30, ha="right"
    )
    axes[-1, 0].set_xlabel("Batch")
    file = BytesIO()
    figure.savefig(file, format="png", dpi=200)
    return b64encode(file.getvalue()).decode()


def _table(batches: Sequence[BatchSummary]) -> TableBlock:
    def share(value: float) -> str:
        return NOTHING if math.isnan(value) else percent(value)

    has_labels = any(each.labelled for each in batches)
    bound = "promise" if _has_a_promise(batches) else "risk"
    of_labels = [bound.title(), "Wrong of those checked", "Accuracy", "Labelled"] * has_labels
    columns = ["Batch", *of_labels, "Rows", "Decided", "Data", "Estimated accuracy", "What differs"]
    rows = []
    for each in batches:
        cells = [short(each.batch, LONGEST_NAME)]
        if has_labels:
            wrong = share_and_count(each.accepted_error, each.checked) if each.checked else NOTHING
            cells += [_verdict(each), wrong, share(each.accuracy)]
            cells.append(f"{each.labelled:,}")
        span = f"{share(each.estimated_accuracy_low)} to {share(each.estimated_accuracy_high)}"
        cells += [f"{each.size:,}", f"{whole_percent(each.accepted)} ({_decided([each]):,})"]
        cells += [each.verdict or NOTHING, f"{share(each.estimated_accuracy)} ({span})"]
        cells.append(short(each.differences, LONGEST_DIFFERENCES))
        is_alarming = each.verdict == ShiftVerdict.SHIFTED or each.promise == Promise.BROKEN
        rows.append(Row(cells, is_marked=is_alarming))
    caption = (
        "Data are `alike` if no large difference from the training data is found. A batch that has "
        "`changed` is still decided, more cautiously, and one that has `shifted` is wholly "
        f"referred. A marked row has shifted, or has broken the {bound}. A verdict on the "
        f"{bound} also rests on the labels of the batches before it. It `holds` once the errors "
        "are within the risk, and clearly under twice that."
    )
    return TableBlock(caption, columns, rows)


def _verdict(batch: BatchSummary) -> str:
    if not batch.accepted:
        return "nothing decided"
    return "not yet settled" if batch.promise == Promise.TOO_FEW else batch.promise or NOTHING
