"""`ambiguity predict`: decide on new data, and say what those decisions are worth."""

import math
from pathlib import Path

from ambiguity.checks import InputError, counted
from ambiguity.commands.output import check_output, is_ours, table_bytes, write_outputs
from ambiguity.core.answering import cautions, notes
from ambiguity.core.audits import AUDIT_SHARE
from ambiguity.core.batches import BatchSummary
from ambiguity.decisions.stored import FinishedRun, open_run
from ambiguity.figures.words import percent
from ambiguity.loop.serving import Served, Server, log_of
from ambiguity.methods.referral.watching import verdict_in_words
from ambiguity.methods.shift.batches import ShiftVerdict
from ambiguity.workflow.paths import shortened


def predict(
    results: Path,
    new_data: Path,
    out: Path,
    run: str | None = None,
    channel: str | None = None,
    ignore_shift: bool = False,
    explain: bool = False,
    audit: float = AUDIT_SHARE,
    log: Path | None = None,
    no_log: bool = False,
) -> None:
    finished = open_run(results, run)
    kept = log_of(finished, log)
    inputs = [new_data, kept.path, *finished.inputs()]
    check_output(out, inputs)
    if not no_log and out.resolve() == kept.path.resolve():
        raise InputError("--out and --log name the same file.")
    # A call that is likely to be refused leaves no trace among the recent ones.
    server = Server(finished, None if no_log else kept, pools=is_ours(out))
    source = server.applier.read(
        new_data, progress=True, **({"channel": channel} if channel else {})
    )
    served = server.decide(
        source,
        audit=audit,
        ignore_shift=ignore_shift,
        explain=explain,
        progress=True,
    )
    applied, batch = served.applied, served.summary
    table = applied.table()
    beside = server.applier.reader_for(new_data).beside
    extras = beside(applied.source, table, out) if beside else {}
    write_outputs({out: table_bytes(out, table), **extras}, inputs)
    of_the_log = server.record(served, new_data.name)

    for note in [*finished.notes, *notes(finished.decider, applied, batch), *of_the_log]:
        print(f"note: {note}")
    for caution in cautions(applied, batch, ignore_shift):
        print(f"warning: {caution}")
    if line := in_a_line(batch):
        print(line)
    print(summary(finished, served))
    print(*extras, out, sep="\n")


def in_a_line(batch: BatchSummary) -> str:
    """The estimated accuracy, and what any labels show."""
    sentences = []
    if not math.isnan(batch.estimated_accuracy):
        span = (
            f"{percent(batch.estimated_accuracy_low)} to {percent(batch.estimated_accuracy_high)}"
        )
        sentences.append(
            "Accuracy on all rows, estimated without labels: "
            f"{percent(batch.estimated_accuracy)} ({span})."
        )
    if batch.labelled:
        words = f"Of {counted(batch.labelled, 'labelled row')}, {percent(batch.accuracy)} are right"
        if not math.isnan(batch.accepted_error):
            words += f", and {percent(batch.accepted_error)} of the decided ones are wrong"
        if batch.promise and batch.accepted:
            words += f": {verdict_in_words(batch.promise, is_promised=batch.promised)}"
        sentences.append(f"{words}.")
    return " ".join(sentences)


def summary(run: FinishedRun, served: Served) -> str:
    accepted = served.applied.decisions.accepted
    words = (
        f"{shortened(run.key)}: {(~accepted).sum():,} of {len(accepted):,} are referred to a person"
    )
    words += f" ({_promise(run, served)})."
    if audits := (served.applied.audits.is_marked & accepted).sum():
        words += f" Marked for an audit (a random check by a person): {audits:,} of the others."
    return words


def _promise(run: FinishedRun, served: Served) -> str:
    rule = run.decider.rule
    if rule is None or not rule.accepts_any:
        return "the run has no safe threshold; its report says what else is possible"
    shift = served.applied.batches[0].shift
    if (served.applied.decisions.reasons == "broken").any():
        return "the rule is stopped"
    if shift and shift.shifted:
        withdrawn = "" if rule.risk.on_average else "the promise is withdrawn, and "
        return f"{withdrawn}no risk is promised"
    if shift and shift.verdict is ShiftVerdict.RELEASED:
        return "the risk is an estimate for released data, and no promise"
    if shift and shift.verdict is ShiftVerdict.CHANGED:
        return "the risk is an estimate for changed data, and no promise"
    if served.is_borne_out and not rule.promised:
        return "the audits bear the risk out, so it is promised for data like theirs"
    if rule.is_kept_on_average:
        return "the risk is kept only on average, for data like the old"
    if not rule.promised:
        return "no risk is promised"
    return "the risk is promised only for data like the old"
