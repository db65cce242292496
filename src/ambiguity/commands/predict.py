"""`ambiguity predict`: decide on new data, and say what those decisions are worth."""

import math
from pathlib import Path

from ambiguity import storage
from ambiguity.checks import counted, listing
from ambiguity.commands.output import check_no_input, check_output, write_output
from ambiguity.decisions.applying import Applied, Applier
from ambiguity.decisions.outcomes import Watched
from ambiguity.decisions.recent import StoredRecent
from ambiguity.decisions.stored import FinishedRun, open_run
from ambiguity.decisions.watching import watched
from ambiguity.figures.words import percent
from ambiguity.methods.referral.watching import PROMISES, Promise
from ambiguity.methods.shift.batches import ShiftVerdict
from ambiguity.workflow import paths


def predict(
    results: Path,
    new_data: Path,
    out: Path,
    run: str | None = None,
    channel: str | None = None,
    ignore_shift: bool = False,
    explain: bool = False,
) -> None:
    finished = open_run(results, run)
    inputs = [new_data, *finished.inputs()]
    check_output(out, ["id", "predicted", "refer"], inputs)
    recent = StoredRecent(results / paths.RECENT.format(key=finished.key), finished.stamp)
    applied = Applier(finished, recent)(
        new_data,
        asked={"channel": channel} if channel else {},
        ignore_shift=ignore_shift,
        explain=explain,
        progress=True,
    )
    beside = applied.reader.beside
    extras = beside(applied.source, applied.table, out) if beside else {}
    for path in extras:
        check_no_input(path, inputs)
    write_output(out, applied.table)
    for path, content in extras.items():
        storage.write_bytes(path, content)

    (batch,) = watched(finished.decider, applied)
    for note in notes(finished, applied, batch):
        print(f"note: {note}")
    if recent.problem:
        print(f"note: {results} cannot be written to, so later calls are not judged with this one.")
    for warning in warnings(applied, batch, ignore_shift):
        print(f"warning: {warning}")
    if line := in_a_line(batch):
        print(line)
    print(summary(finished, applied))
    print(*extras, out, sep="\n")


def notes(run: FinishedRun, applied: Applied, batch: Watched) -> list[str]:
    found = list(applied.source.notes)
    if not run.is_reported:
        found.append("The report is still that of an earlier run. Let the last run finish.")
    safeguards = run.decider.safeguards
    rule = run.decider.rule
    if rule and not safeguards.reference:
        found.append(
            "These results are of format 1, so the checks for unfamiliar rows and for a shifted "
            "file were not made, and there are no prediction sets. Run their config again to get "
            "them."
        )
    if rule and rule.promised and rule.accepts_any and rule.unprotected:
        found.append(f"Too small for a promise of their own: {listing(rule.unprotected)}.")
    if safeguards.reference and not safeguards.checks_rows:
        found.append(
            "The check for unfamiliar rows was not made: the run has no features, or too few "
            "training rows or groups to show what is usual."
        )
    if batch.verdict == ShiftVerdict.TOO_FEW:
        found.append("The new data are too few to tell whether they are like the old.")
    if batch.verdict == ShiftVerdict.CHANGED:
        found.append(
            f"{_subject(applied)} have changed, but the old data still cover them: "
            f"{batch.differences}."
        )
    if batch.unfamiliar:
        unfamiliar = applied.table[applied.table["refer_reason"] == "unfamiliar"]
        first = unfamiliar.iloc[0]
        found.append(
            f"Referred as unfamiliar: {len(unfamiliar):,} of {len(applied.table):,}. "
            f"The first has the id {first['id']}: {first['unfamiliar_because']}."
        )
    return found


def warnings(applied: Applied, batch: Watched, ignore_shift: bool) -> list[str]:
    found = []
    if batch.verdict == ShiftVerdict.SHIFTED:
        effect = "Every row is referred; --ignore-shift decides them all the same."
        if ignore_shift:
            effect = "The shift is ignored, as asked."
        found.append(f"{_subject(applied)} have shifted: {batch.differences}. {effect}")
    if batch.promise == Promise.BROKEN:
        found.append(
            "The labels show more errors or misses than the risk allows. `ambiguity adapt` makes "
            "a new rule from them."
        )
    return found


def _subject(applied: Applied) -> str:
    return "The recent calls" if applied.batches[0].with_recent else "The new data"


def in_a_line(batch: Watched) -> str:
    """The estimated accuracy, and what any labels show."""
    sentences = []
    if not math.isnan(batch.estimated_accuracy):
        span = (
            f"{percent(batch.estimated_accuracy_low)} to {percent(batch.estimated_accuracy_high)}"
        )
        sentences.append(f"Estimated accuracy: {percent(batch.estimated_accuracy)} ({span}).")
    if batch.labelled:
        words = f"Of {counted(batch.labelled, 'labelled row')}, {percent(batch.accuracy)} are right"
        if not math.isnan(batch.accepted_error):
            words += f", and {percent(batch.accepted_error)} of the decided ones are wrong"
        sentences.append(
            f"{words}: {PROMISES[Promise(batch.promise)]}." if batch.promise else f"{words}."
        )
    return " ".join(sentences)


def summary(run: FinishedRun, applied: Applied) -> str:
    refer = applied.table["refer"]
    return f"{run.key}: {refer.sum():,} of {len(refer):,} are referred ({_promise(run, applied)})."


def _promise(run: FinishedRun, applied: Applied) -> str:
    rule = run.decider.rule
    if rule is None or not rule.accepts_any:
        return "the run has no safe threshold"
    if applied.shift and applied.shift.shifted:
        return "the promise is withdrawn, and no risk is promised"
    if applied.shift and applied.shift.verdict is ShiftVerdict.CHANGED:
        return "the risk is an estimate for changed data, and no promise"
    if not rule.promised:
        return "no risk is promised"
    return "the risk is promised only for data like the old"
