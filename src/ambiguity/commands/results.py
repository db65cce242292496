"""`Results` reads and applies what a run has left. It loads nothing that only a run needs."""

import html
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.arrays import as_array
from ambiguity.checks import InputError, check_choice, naming_missing_libraries
from ambiguity.core.answering import decision_frame
from ambiguity.core.applying import Applier
from ambiguity.core.recent import Recent
from ambiguity.core.rows import named_rows
from ambiguity.decisions.stored import FinishedRun, open_run
from ambiguity.workflow import paths

Location = str | PathLike[str]
NewData: TypeAlias = (
    Location | pd.DataFrame | pd.Series | Mapping[str, Any] | Sequence[Any] | np.ndarray
)


class Results:
    """A results folder. In a notebook, it shows the report's findings."""

    def __init__(self, folder: Location) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self._runs: dict[str | None, tuple[FinishedRun, Applier]] = {}
        self._lock = Lock()
        if not self._tables():
            raise InputError(f"{self.folder} holds no results: it has no tables/*.arrow.")

    @property
    def report(self) -> Path:
        """The path of report.html."""
        return self.folder / paths.REPORT

    def table(self, name: str) -> pd.DataFrame:
        """A result table, such as `predictions`, `uncertainty` or `limit`."""
        check_choice("table", name, self._tables())
        return storage.read_table(self.folder / paths.TABLE.format(key=name))

    def predict(
        self,
        new_data: NewData,
        *,
        run: str | None = None,
        ignore_shift: bool = False,
        explain: bool = False,
    ) -> pd.DataFrame:
        """The table of `ambiguity predict`: a row for each input, in order, with its decision.

        `new_data` is a path, a data frame, an array, a list of dicts, a dict of lists, or one row
        as a dict or Series. A frame keeps its index, and classes have the type that the labels had.
        The table's `attrs` have the `notes`, the `verdict` and the `estimated_accuracy`. What the
        command would print as a warning is a Python warning here.
        """
        data = _held(new_data)
        with naming_missing_libraries():
            finished, applier = self._opened(run)
            applied = applier.decide(applier.read(data), ignore_shift=ignore_shift, explain=explain)
        return decision_frame(
            applier.decider,
            applied,
            index=data.index if isinstance(data, pd.DataFrame) else None,
            ignore_shift=ignore_shift,
            further_notes=finished.notes,
        )

    @naming_missing_libraries()
    def monitor(
        self,
        new_data: NewData,
        *,
        out: Location,
        by: str | None = None,
        time: str | None = None,
        run: str | None = None,
    ) -> pd.DataFrame:
        """Run `ambiguity monitor` into the folder `out`, and give its table."""
        from ambiguity.commands.monitor import TABLE, write_monitor  # loads Matplotlib

        out = Path(out).expanduser()
        finished, _ = self._opened(run)
        write_monitor(finished, _held(new_data), out, by=by, time=time)
        return storage.read_table(out / TABLE)

    def adapt(
        self,
        labelled_data: Location | pd.DataFrame,
        *,
        out: Location,
        run: str | None = None,
        cores: int | None = None,
    ) -> "Results":
        """Run `ambiguity adapt`. It warns if the new model is less accurate than this one."""
        out = Path(out).expanduser()
        with naming_missing_libraries():
            from ambiguity.commands.adapt import adapt_and_wait  # loads what planning a run needs

            finished, _ = self._opened(run)
            adapt_and_wait(finished, _held(labelled_data), out, cores)
        return Results(out)

    def _opened(self, run: str | None) -> tuple[FinishedRun, Applier]:
        """A run is kept, with its recent calls, until the folder is run again."""
        with self._lock:
            if run not in self._runs or not self._runs[run][0].is_current:
                finished = open_run(self.folder, run)
                applier = Applier(
                    finished.decider, recent=Recent(), folder=finished.factory_folder()
                )
                self._runs[run] = finished, applier
            return self._runs[run]

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        """A copy, as for another process, opens the folder anew."""
        return Results, (self.folder,)

    def __repr__(self) -> str:
        return f"Results({str(self.folder)!r})"

    def _repr_html_(self) -> str:
        findings = self.folder / paths.FINDINGS
        shown = findings.read_text("utf-8") if findings.exists() else ""
        return f"{shown}<p>The whole report is <code>{html.escape(str(self.report))}</code>.</p>"

    def _tables(self) -> list[str]:
        return sorted(file.stem for file in self.folder.glob(paths.TABLE.format(key="*")))


def _held(data: NewData) -> Path | pd.DataFrame | np.ndarray:
    if isinstance(data, str | PathLike):
        return Path(data).expanduser()
    frame = named_rows(data)
    return np.atleast_2d(as_array("new_data", data)) if frame is None else frame
