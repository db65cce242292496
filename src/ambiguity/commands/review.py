"""`ambiguity review`: a page on which a person answers the waiting cases."""

from collections.abc import Iterator
from pathlib import Path

from ambiguity.checks import InputError, counted
from ambiguity.commands.output import check_places, write_outputs
from ambiguity.datasets.dataset import KEY, OWN_COLUMNS, Source
from ambiguity.decisions.stored import open_run
from ambiguity.loop.answers import label_column
from ambiguity.loop.cases import AUDIT, CASE_COLUMNS, SELECTED, WAITING, kept_cases
from ambiguity.loop.serving import log_of
from ambiguity.report.answering import Case, review_page, shown_inputs
from ambiguity.workflow.digests import digest

MOST_CASES = 1000  # on a page
REASONS = {
    AUDIT: "An audit of an automatic decision",
    SELECTED: "Selected as worth labelling",
    "unfamiliar": "Unlike the training rows",
    "shift": "Its batch has shifted",
    "broken": "The rule is stopped",
    "only": "This answer may not be automatic",
    "doubt": "The model is in doubt",
}


def review(results: Path, out: Path, run: str | None, log: Path | None) -> None:
    finished = open_run(results, run)
    kept = log_of(finished, log)
    kept.check_exists()
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out must end in .html, got {out.name}.")
    inputs = [kept.path, *finished.inputs()]
    check_places([out], inputs)
    with kept.transaction() as transaction:
        waiting = transaction.value(f"SELECT count(*) FROM cases WHERE {WAITING}")
        sources = list(kept_cases(transaction, WAITING, MOST_CASES))
    in_turn = sorted((pair for each in sources for pair in _cases(each)), key=lambda pair: pair[0])
    page = review_page(
        [case for _, case in in_turn],
        finished.decider.trained.classes,
        title=f"{finished.dataset_name} ({digest([kept.path.resolve()])[:6]})",  # one for each log
        label_column=label_column(finished),
        more=waiting - len(in_turn),
    )
    write_outputs({out: page.encode()}, inputs)
    words = f"Waiting for an answer: {counted(waiting, 'case')}."
    if waiting > len(in_turn):
        words += f" The page has the first {len(in_turn):,}, and after `feedback` the next."
    print(words, out, sep="\n")


def _cases(source: Source) -> Iterator[tuple[float, Case]]:
    """Each with its turn."""
    shown = shown_inputs(source.layout, source.array, source.texts)
    beside = source.rows.drop(columns=[*CASE_COLUMNS, *OWN_COLUMNS], errors="ignore")
    about = source.rows[[KEY, "id", *CASE_COLUMNS]].itertuples(index=False)
    for index, (key, name, reason, turn, predicted, probability) in enumerate(about):
        own = (
            shown[index] if source.traces is None else {"values": {}, "trace": source.traces[index]}
        )
        own["values"] |= beside.iloc[index].dropna().astype("str").to_dict()
        answer = {"reason": REASONS[reason], "predicted": predicted, "probability": probability}
        yield turn, Case(key=key, id=str(name), **answer, **own)
