"""`ambiguity feedback`: record people's answers, and say what they change."""

from pathlib import Path

from ambiguity.decisions.stored import open_run
from ambiguity.loop.answers import record_answers
from ambiguity.loop.serving import Server, log_of


def feedback(results: Path, answers: Path, run: str | None, log: Path | None) -> None:
    finished = open_run(results, run)
    recorded = record_answers(Server(finished, log_of(finished, log)), answers)
    print(*recorded.lines, *(f"warning: {each}" for each in recorded.warnings), sep="\n")
