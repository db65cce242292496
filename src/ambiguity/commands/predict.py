"""`ambiguity predict`: decide on new data, and say what those decisions are worth."""

from pathlib import Path

from ambiguity import storage
from ambiguity.checks import listing
from ambiguity.commands.output import check_no_input, check_output, write_output
from ambiguity.decisions.applying import Applied, apply
from ambiguity.decisions.stored import FinishedRun, open_run
from ambiguity.methods.shift.batches import Verdict

MOST_DIFFERENCES = 5


def predict(
    results: Path,
    new_data: Path,
    out: Path,
    run: str | None = None,
    channel: str | None = None,
    ignore_shift: bool = False,
) -> None:
    finished = open_run(results, run)
    inputs = [new_data, *finished.inputs()]
    check_output(out, ["id", "predicted", "refer"], inputs)
    applied = apply(finished, new_data, channel=channel, ignore_shift=ignore_shift, progress=True)
    beside = applied.reader.beside
    extras = beside(applied.source, applied.table, out) if beside else {}
    for path in extras:
        check_no_input(path, inputs)
    write_output(out, applied.table)
    for path, content in extras.items():
        storage.write_bytes(path, content)
    for note in notes(finished, applied):
        print(f"note: {note}")
    if warning := shift_warning(applied, ignore_shift):
        print(f"warning: {warning}")
    print(summary(finished, applied))
    print(*extras, out, sep="\n")


def notes(run: FinishedRun, applied: Applied) -> list[str]:
    found = list(applied.source.notes)
    if not run.is_reported:
        found.append("The report is still that of an earlier run. Let the last run finish.")
    safeguards = run.decider.safeguards
    if run.decider.rule and not safeguards.reference:
        found.append(
            "These results are of format 1, so the checks for unfamiliar rows and for a shifted "
            "file were not made, and there are no prediction sets. Run their config again to get "
            "them."
        )
    rule = run.decider.rule
    if rule and rule.promised and rule.accepts_any and rule.unprotected:
        found.append(f"Too small for a promise of their own: {listing(rule.unprotected)}.")
    if safeguards.reference and not safeguards.checks_rows:
        found.append(
            "The check for unfamiliar rows was not made: the run has no features, or too few "
            "training rows or groups to show what is usual."
        )
    if applied.shift and applied.shift.verdict is Verdict.TOO_FEW:
        found.append("The new data are too few to tell whether they are like the old.")
    unfamiliar = applied.table[applied.table["refer_reason"] == "unfamiliar"]
    if len(unfamiliar):
        first = unfamiliar.iloc[0]
        found.append(
            f"Referred as unfamiliar: {len(unfamiliar):,} of {len(applied.table):,}. "
            f"The first has the id {first['id']}: {first['unfamiliar_because']}."
        )
    return found


def shift_warning(applied: Applied, ignore_shift: bool) -> str | None:
    if not (applied.shift and applied.shift.shifted):
        return None
    differences = [each.words for each in applied.shift.differences[:MOST_DIFFERENCES]]
    effect = "Every row is referred; --ignore-shift decides them all the same."
    if ignore_shift:
        effect = "The shift is ignored, as asked."
    return f"The new data have shifted: {'; '.join(differences)}. {effect}"


def summary(run: FinishedRun, applied: Applied) -> str:
    refer = applied.table["refer"]
    return f"{run.key}: {refer.sum():,} of {len(refer):,} are referred ({_promise(run, applied)})."


def _promise(run: FinishedRun, applied: Applied) -> str:
    rule = run.decider.rule
    if rule is None or not rule.accepts_any:
        return "the run has no safe threshold"
    if applied.shift and applied.shift.shifted:
        return "the promise is withdrawn, and no risk is promised"
    if not rule.promised:
        return "no risk is promised"
    return "the risk is promised only for data like the old"
