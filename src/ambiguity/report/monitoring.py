"""The page of `monitor`: each batch's verdict, accuracy and errors, over time."""

import math
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from io import BytesIO

import numpy as np
from matplotlib.ticker import PercentFormatter

from ambiguity.checks import counted, listing
from ambiguity.core.batches import BatchSummary
from ambiguity.decisions.stored import FinishedRun
from ambiguity.figures.blocks import NOTHING, Row, TableBlock
from ambiguity.figures.palette import PALETTE
from ambiguity.figures.style import panels
from ambiguity.figures.words import joined, percent, short, whole_percent
from ambiguity.methods.referral.watching import Promise, verdict_in_words
from ambiguity.methods.shift.batches import ShiftVerdict
from ambiguity.report.html import render

MOST_TICKS = 12
LONGEST_DIFFERENCES = 200


def in_words(batches: Sequence[BatchSummary]) -> list[str]:
    verdicts = Counter(each.verdict or "not checked" for each in batches)
    rows = sum(each.size for each in batches)
    accepted = sum(each.accepted * each.size for each in batches) / rows
    lines = [
        f"{counted(len(batches), 'batch', 'batches')} of {counted(rows, 'row')} in all: "
        f"{joined([f'{count:,} {verdict}' for verdict, count in verdicts.items()])}. "
        f"{whole_percent(accepted).capitalize()} of the rows are decided automatically."
    ]
    if not math.isnan(last := batches[-1].estimated_accuracy):
        lines.append(f"The last batch has an estimated accuracy of {percent(last)}.")
    judged = [each for each in batches if not math.isnan(each.accuracy)]
    if labelled := sum(each.labelled for each in judged):
        right = sum(each.accuracy * each.labelled for each in judged) / labelled
        lines.append(
            f"The model is right on {percent(right)} of {counted(labelled, 'labelled row')}."
        )
    lines += dict.fromkeys(each.label_note for each in batches if each.label_note)
    promises = {each.promise for each in batches}
    broken, holds = (
        verdict_in_words(verdict, is_promised=_has_a_promise(batches))
        for verdict in (Promise.BROKEN, Promise.HOLDS)
    )
    if names := [short(each.batch) for each in batches if each.promise == Promise.BROKEN]:
        lines.append(
            f"{broken.capitalize()} in: {listing(names)}. `ambiguity adapt` makes a new rule from "
            "such labels."
        )
    elif Promise.HOLDS in promises:
        lines.append(f"The labels show no break, and {holds} where they are enough to tell.")
    elif Promise.TOO_FEW in promises:
        lines.append(f"The labels show no break, but are too few to show that {holds}.")
    return lines


def _has_a_promise(batches: Sequence[BatchSummary]) -> bool:
    return any(each.promised for each in batches)


def monitor_page(run: FinishedRun, batches: Sequence[BatchSummary]) -> str:
    risk = run.decider.rule.risk.overall if run.decider.rule else None
    return render.monitor_page(run.key, in_words(batches), _picture(batches, risk), _table(batches))


def _picture(batches: Sequence[BatchSummary], risk: float | None) -> str:
    """A PNG in base 64."""

    def values(name: str) -> np.ndarray:
        return np.array([getattr(each, name) for each in batches], float)

    has_labels = any(each.labelled for each in batches)
    figure, axes = panels(rows=2 + has_labels, size=(9, 2.1), sharex=True)
    accuracy, decided, *errors = axes[:, 0]
    places = np.arange(len(batches))
    accuracy.vlines(
        places,
        values("estimated_accuracy_low"),
        values("estimated_accuracy_high"),
        color=PALETTE[0],
        alpha=0.35,
        linewidth=4,
    )
    accuracy.plot(places, values("estimated_accuracy"), "o-", label="estimated, with its range")
    decided.plot(places, values("accepted"), "o-", label="decided automatically")
    decided.plot(places, values("unfamiliar"), "s-", label="unfamiliar")
    accuracy.set_ylabel("Accuracy")
    decided.set(ylabel="Share of rows", ylim=(-0.05, 1.05))
    if has_labels:
        accuracy.plot(places, values("accuracy"), "s", label="by the labels")
        errors[0].plot(places, values("accepted_error"), "o-", label="by the labels")
        errors[0].set_ylabel("Error among decided")
        if risk:
            errors[0].axhline(risk, color="black", linestyle="--", linewidth=0.9, label="risk")
    for each in axes[:, 0]:
        each.yaxis.set_major_formatter(PercentFormatter(xmax=1, decimals=0))
        each.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    ticks = places[:: math.ceil(len(places) / MOST_TICKS)]
    axes[-1, 0].set_xticks(
        ticks, [short(batches[tick].batch) for tick in ticks], rotation=30, ha="right"
    )
    axes[-1, 0].set_xlabel("Batch")
    file = BytesIO()
    figure.savefig(file, format="png")
    return b64encode(file.getvalue()).decode()


def _table(batches: Sequence[BatchSummary]) -> TableBlock:
    def share(value: float) -> str:
        return NOTHING if math.isnan(value) else percent(value)

    has_labels = any(each.labelled for each in batches)
    columns = ["Batch", "Rows", "Verdict", "Decided", "Estimated accuracy"]
    bound = "promise" if _has_a_promise(batches) else "risk"
    columns += (
        ["Labelled", "Accuracy", "Wrong of those decided", bound.title()] if has_labels else []
    )
    rows = []
    for each in batches:
        span = f"{share(each.estimated_accuracy_low)} to {share(each.estimated_accuracy_high)}"
        cells = [short(each.batch, 40), f"{each.size:,}", each.verdict or NOTHING]
        cells += [whole_percent(each.accepted), f"{share(each.estimated_accuracy)} ({span})"]
        if has_labels:
            cells += [f"{each.labelled:,}", share(each.accuracy), share(each.accepted_error)]
            cells.append(each.promise or NOTHING)
        cells.append(short(each.differences, LONGEST_DIFFERENCES))
        is_alarming = each.verdict == ShiftVerdict.SHIFTED or each.promise == Promise.BROKEN
        rows.append(Row(cells, is_marked=is_alarming))
    caption = (
        "A batch that has changed is still decided, more cautiously, and one that has shifted is "
        f"wholly referred. A marked row has shifted, or has broken the {bound}."
    )
    return TableBlock(caption, [*columns, "What differs"], rows)
