"""`ambiguity monitor`: new data in batches, as a table and a page."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError, listing
from ambiguity.commands.batching import batches_of
from ambiguity.core.applying import Applier
from ambiguity.core.batches import BatchSummary, summarise_batches
from ambiguity.datasets.kinds import NewData
from ambiguity.decisions.stored import FinishedRun, open_run
from ambiguity.report.monitoring import in_words, monitor_page
from ambiguity.workflow import paths

TABLE = paths.TABLE.format(key="monitor")
WRITTEN = (paths.REPORT, TABLE, paths.TABLE_CSV.format(key="monitor"))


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
    taken = [name for name in WRITTEN if (out / name).exists()]
    if taken and not (out / TABLE).exists():
        raise InputError(
            f"monitor would write over {listing(taken)} in {out}. Choose another --out."
        )

    applier = Applier(run.decider, folder=run.factory_folder())
    carried = [name for name in (by, time) if name]
    source = applier.read(data, progress=progress, carried=carried, with_labels=True)
    applied = applier.decide(source, batches_of(source, by, time), progress=progress)
    found = summarise_batches(run.decider, applied)
    table = pd.DataFrame(map(asdict, found)).astype({"verdict": "str", "promise": "str"})
    page = monitor_page(run, found)
    storage.write_table(out / TABLE, table)
    storage.write_csv((out / TABLE).with_suffix(".csv"), table)
    storage.write_bytes(out / paths.REPORT, page.encode())
    return found
