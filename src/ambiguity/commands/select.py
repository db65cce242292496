"""`ambiguity select`: the unlabelled cases that are most worth labelling."""

from pathlib import Path

from ambiguity.checks import counted
from ambiguity.commands.output import check_output, table_bytes, write_outputs
from ambiguity.decisions.stored import open_run
from ambiguity.loop.selecting import selected
from ambiguity.loop.serving import Server, log_of


def select(
    results: Path, pool: Path, count: int, out: Path, run: str | None, log: Path | None
) -> None:
    finished = open_run(results, run)
    kept = log_of(finished, log)
    inputs = [pool, kept.path, *finished.inputs()]
    check_output(out, inputs)
    server = Server(finished, kept)
    source = server.applier.read(pool, progress=True)
    table, notes = selected(server, source, count)
    write_outputs({out: table_bytes(out, table)}, inputs)
    for note in notes:
        print(f"note: {note}")
    print(f"Selected {len(table):,} of {counted(len(source.rows), 'case')}.", out, sep="\n")
