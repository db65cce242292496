"""`ambiguity monitor`: new data in batches, as a table and a page."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity.checks import InputError
from ambiguity.commands.batching import batches_of
from ambiguity.commands.output import check_places, table_bytes, write_outputs
from ambiguity.core.batches import BatchSummary, summarise_batches
from ambiguity.datasets.kinds import NewData
from ambiguity.decisions.stored import FinishedRun, open_run
from ambiguity.loop.judging import PeriodSummary, summarise_periods
from ambiguity.loop.log import Log
from ambiguity.loop.serving import Server, log_of
from ambiguity.report.monitoring import in_words, monitor_page
from ambiguity.workflow import folder, paths

TABLE = paths.TABLE.format(key="monitor")
TABLE_CSV = paths.TABLE_CSV.format(key="monitor")


def monitor(
    results: Path,
    new_data: Path | None,
    out: Path,
    run: str | None,
    by: str | None,
    time: str | None,
    log: Path | None,
) -> None:
    finished = open_run(results, run)
    kept = log_of(finished, log)
    if log:
        kept.check_exists()
    batches = write_monitor(finished, kept, new_data, out, by=by, time=time, progress=True)
    print(*in_words(finished, batches), out / paths.REPORT, sep="\n")


def write_monitor(
    run: FinishedRun,
    log: Log,
    data: NewData | None,
    out: Path,
    *,
    by: str | None,
    time: str | None,
    progress: bool = False,
) -> Sequence[BatchSummary]:
    """Without `data`, it shows the log. Otherwise the log tells how their rows were decided."""
    if data is None and (by or time):
        raise InputError("--by and --time need new data. The log has a batch for each call or day.")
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
    inputs = [data if isinstance(data, Path) else None, log.path, *run.inputs()]
    check_places([*tables, out / paths.REPORT], inputs)

    found: Sequence[BatchSummary]
    if data is None:
        found = _of_the_log(log)
    else:
        found = _of_new_data(Server(run, log, pools=False), data, by, time, progress)
    table = pd.DataFrame(map(asdict, found)).astype({"verdict": "str", "promise": "str"})
    table["missed_by_class"] = table["missed_by_class"].map(partial(json.dumps, ensure_ascii=False))
    files = {file: table_bytes(file, table) for file in tables}
    write_outputs(files | {out / paths.REPORT: monitor_page(run, found).encode()}, inputs)
    return found


def _of_the_log(log: Log) -> list[PeriodSummary]:
    log.check_exists()
    with log.transaction() as transaction:
        if found := summarise_periods(transaction):
            return found
    raise InputError(f"the log {log.path} has no decision yet.")


def _of_new_data(
    server: Server, data: NewData, by: str | None, time: str | None, progress: bool
) -> list[BatchSummary]:
    """A row that the log has is judged as it was decided then."""
    carried = [name for name in (by, time) if name]
    source = server.applier.read(data, progress=progress, carried=carried, with_labels=True)
    applied = server.applier.decide(source, batches_of(source, by, time), progress=progress)
    origins = server.origins(applied)
    if origins and origins.reasons is not None:
        reasons = np.where(pd.isna(origins.reasons), applied.decisions.reasons, origins.reasons)
        applied = replace(applied, decisions=replace(applied.decisions, reasons=reasons))
    return summarise_batches(server.run.decider, applied, origins)
