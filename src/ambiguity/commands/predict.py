"""`ambiguity predict`: decide on new data, and say what those decisions are worth."""

from pathlib import Path

import numpy as np

from ambiguity.commands.applying import Applied, apply
from ambiguity.commands.finished import FinishedRun, open_run
from ambiguity.commands.output import check_output, write_output
from ambiguity.uncertainty.shift import Verdict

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
    check_output(out, ["id", "predicted", "refer"], [new_data, *finished.files])
    applied = apply(finished, new_data, channel=channel, ignore_shift=ignore_shift, progress=True)
    write_output(out, applied.table)
    extras = []
    if hasattr(applied.reader, "write_predictions"):
        extras = applied.reader.write_predictions(applied.source, applied.table, out)

    for note in notes(finished, applied):
        print(f"note: {note}")
    if warning := shift_warning(applied, ignore_shift):
        print(f"warning: {warning}")
    print(summary(finished, applied))
    print(*extras, out, sep="\n")


def notes(run: FinishedRun, applied: Applied) -> list[str]:
    found = list(applied.source.notes)
    if run.rule and not run.safeguards:
        found.append(
            "These results are of format 1, so the checks for unfamiliar rows and for a shifted "
            "file were not made, and there are no prediction sets. Run their config again to get "
            "them."
        )
    if run.safeguards and not run.safeguards.checks_rows:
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
    if run.rule is None or run.rule.threshold == -np.inf:
        return "the run has no safe threshold"
    if applied.shift and applied.shift.shifted:
        return "the promise is withdrawn, and no risk is promised"
    if not run.rule.promised:
        return "no risk is promised"
    return "the risk is promised only for data like the old"
