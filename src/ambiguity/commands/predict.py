"""`ambiguity predict`: decide on new data, and say what those decisions are worth."""

import math
from pathlib import Path

from ambiguity.checks import counted
from ambiguity.commands.output import check_output, table_bytes, write_outputs
from ambiguity.core.answering import cautions, notes
from ambiguity.core.applying import Applier
from ambiguity.core.batches import Applied, BatchSummary, summarise_batches
from ambiguity.core.recent import StoredRecent
from ambiguity.decisions.stored import FinishedRun, open_run
from ambiguity.figures.words import percent
from ambiguity.methods.referral.watching import verdict_in_words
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
    check_output(out, inputs)
    recent = StoredRecent(results / paths.RECENT.format(key=finished.key), finished.stamp)
    applier = Applier(finished.decider, recent=recent, folder=finished.factory_folder())
    source = applier.read(new_data, progress=True, **({"channel": channel} if channel else {}))
    applied = applier.decide(source, ignore_shift=ignore_shift, explain=explain, progress=True)
    table = applied.table()
    beside = applier.reader_for(new_data).beside
    extras = beside(source, table, out) if beside else {}
    write_outputs({out: table_bytes(out, table), **extras}, inputs)

    rule = finished.decider.rule
    (batch,) = summarise_batches(finished.decider, applied)
    for note in [*finished.notes, *notes(finished.decider, applied, batch)]:
        print(f"note: {note}")
    if recent.problem:
        print(f"note: {results} cannot be written to, so later calls are not judged with this one.")
    for caution in cautions(applied, batch, ignore_shift):
        print(f"warning: {caution}")
    if line := in_a_line(batch, is_promised=bool(rule and rule.promised)):
        print(line)
    print(summary(finished, applied))
    print(*extras, out, sep="\n")


def in_a_line(batch: BatchSummary, *, is_promised: bool) -> str:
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
        if batch.promise:
            words += f": {verdict_in_words(batch.promise, is_promised=is_promised)}"
        sentences.append(f"{words}.")
    return " ".join(sentences)


def summary(run: FinishedRun, applied: Applied) -> str:
    refer = ~applied.decisions.accepted
    return f"{run.key}: {refer.sum():,} of {len(refer):,} are referred ({_promise(run, applied)})."


def _promise(run: FinishedRun, applied: Applied) -> str:
    rule = run.decider.rule
    if rule is None or not rule.accepts_any:
        return "the run has no safe threshold"
    shift = applied.batches[0].shift
    if shift and shift.shifted:
        withdrawn = "" if rule.risk.on_average else "the promise is withdrawn, and "
        return f"{withdrawn}no risk is promised"
    if shift and shift.verdict is ShiftVerdict.CHANGED:
        return "the risk is an estimate for changed data, and no promise"
    if rule.is_kept_on_average:
        return "the risk is kept only on average, for data like the old"
    if not rule.promised:
        return "no risk is promised"
    return "the risk is promised only for data like the old"
