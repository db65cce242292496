"""`ambiguity monitor`: new data in batches, as a table and a page."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd

from ambiguity.checks import InputError
from ambiguity.commands.batching import batches_of
from ambiguity.commands.output import check_places, table_bytes, write_outputs
from ambiguity.core.applying import Applier
from ambiguity.core.batches import BatchSummary, summarise_batches
from ambiguity.datasets.kinds import NewData
from ambiguity.decisions.stored import FinishedRun, open_run
from ambiguity.report.monitoring import in_words, monitor_page
from ambiguity.workflow import folder, paths

TABLE = paths.TABLE.format(key="monitor")
TABLE_CSV = paths.TABLE_CSV.format(key="monitor")


def monitor(
    results: Path, new_data: Path, out: Path, run: str | None, by: str | None, time: str | None
) -> None:
    finished = open_run(results, run)
    batches = write_monitor(finished, new_data, out, by=by, time=time, progress=True)
    print(*in_words(batches), out / paths.REPORT, sep="\n")


def write_monitor(
    run: FinishedRun,
    data: NewData,
    out: Path,
    *,
    by: str | None,
    time: str | None,
    progress: bool = False,
) -> list[BatchSummary]:
    if by and time:
        raise InputError("give --by or --time, not both.")
    if folder.is_ours(out):
        raise InputError(
            f"{out} holds results, and monitor would write over their report. Choose another --out."
        )
    holders = (out / paths.REPORT).resolve().parents
    if any(each.name == "figures" and folder.is_ours(each.parent) for each in holders):
        raise InputError(f"{out} may be shared, and monitor's page may not. Choose another --out.")
    if out.is_file():
        raise InputError(f"{out} is a file, and monitor needs a folder. Choose another --out.")
    tables = [out / TABLE, out / TABLE_CSV]
    inputs = [data if isinstance(data, Path) else None, *run.inputs()]
    check_places([*tables, out / paths.REPORT], inputs)

    applier = Applier(run.decider, folder=run.factory_folder())
    carried = [name for name in (by, time) if name]
    source = applier.read(data, progress=progress, carried=carried, with_labels=True)
    applied = applier.decide(source, batches_of(source, by, time), progress=progress)
    found = summarise_batches(run.decider, applied)
    table = pd.DataFrame(map(asdict, found)).astype({"verdict": "str", "promise": "str"})
    files = {file: table_bytes(file, table) for file in tables}
    write_outputs(files | {out / paths.REPORT: monitor_page(run, found).encode()}, inputs)
    return found
