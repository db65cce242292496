"""`Results` reads and applies what a run has left. It loads nothing that only a run needs."""

import html
import warnings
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
from ambiguity.core.audits import AUDIT_SHARE
from ambiguity.core.rows import named_rows
from ambiguity.decisions.stored import open_run
from ambiguity.loop.answers import record_answers
from ambiguity.loop.serving import Server, log_of
from ambiguity.workflow import paths

Location = str | PathLike[str]
NewData: TypeAlias = (
    Location | pd.DataFrame | pd.Series | Mapping[str, Any] | Sequence[Any] | np.ndarray
)


class Results:
    """A results folder. In a notebook, it shows the report's findings."""

    def __init__(self, folder: Location, log: Location | None = None) -> None:
        """Decisions are logged, and answers taken, only with the path of a `log`."""
        self.folder = Path(folder).expanduser().absolute()
        self.log = None if log is None else Path(log).expanduser().absolute()
        self._servers: dict[str | None, Server] = {}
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
        audit: float = AUDIT_SHARE,
    ) -> pd.DataFrame:
        """The table of `ambiguity predict`: a row for each input, in order, with its decision.

        `new_data` is a path, a data frame, an array, a list of dicts, a dict of lists, or one row
        as a dict or Series. A frame keeps its index, and classes have the type that the labels had.
        The table's `attrs` have the `notes`, the `verdict` and the `estimated_accuracy`. What the
        command would print as a warning is a Python warning here.
        """
        data = _held(new_data)
        with naming_missing_libraries():
            server = self._opened(run)
            served = server.decide(
                server.applier.read(data),
                audit=audit,
                ignore_shift=ignore_shift,
                explain=explain,
            )
        of_the_log = server.record(served, data.name if isinstance(data, Path) else "")
        for note in of_the_log:
            warnings.warn(note, stacklevel=2)
        return decision_frame(
            server.run.decider,
            served.applied,
            served.summary,
            index=data.index if isinstance(data, pd.DataFrame) else None,
            ignore_shift=ignore_shift,
            further_notes=server.run.notes + of_the_log,
        )

    def feedback(self, answers: NewData, *, run: str | None = None) -> list[str]:
        """Run `ambiguity feedback`, and give the lines that it prints. A stopped rule is a warning.

        `answers` have the label's column, and `key` or `id`.
        """
        if self.log is None:
            raise InputError(
                "answers need a log. Give one, as in Results(folder, log='log.sqlite')."
            )
        data = _held(answers)
        if isinstance(data, np.ndarray):
            raise InputError("answers must be a table with named columns, got an array.")
        with naming_missing_libraries():
            recorded = record_answers(self._opened(run), data)
        for warning in recorded.warnings:
            warnings.warn(warning, stacklevel=2)
        return recorded.lines

    def select(self, pool: NewData, count: int, *, run: str | None = None) -> pd.DataFrame:
        """The table of `ambiguity select`. The rows of a frame keep their index."""
        data = _held(pool)
        with naming_missing_libraries():
            from ambiguity.loop.selecting import selected

            server = self._opened(run)
            table, notes = selected(server, server.applier.read(data), count)
        table.attrs["notes"] = notes
        if isinstance(data, pd.DataFrame):
            table.index = data.index[table.index]
        return table

    @naming_missing_libraries()
    def monitor(
        self,
        new_data: NewData | None = None,
        *,
        out: Location,
        by: str | None = None,
        time: str | None = None,
        run: str | None = None,
    ) -> pd.DataFrame:
        """Run `ambiguity monitor` into the folder `out`, and give its table."""
        from ambiguity.commands.monitor import TABLE, write_monitor  # loads Matplotlib

        out = Path(out).expanduser()
        finished = self._opened(run).run
        data = None if new_data is None else _held(new_data)
        write_monitor(finished, log_of(finished, self.log), data, out, by=by, time=time)
        return storage.read_table(out / TABLE)

    def adapt(
        self,
        labelled_data: Location | pd.DataFrame | None = None,
        *,
        out: Location,
        run: str | None = None,
        cores: int | None = None,
    ) -> "Results":
        """Run `ambiguity adapt`. It warns if the new model is less accurate, or decides less."""
        out = Path(out).expanduser()
        with naming_missing_libraries():
            from ambiguity.commands.adapt import adapt_and_wait  # loads what planning a run needs

            data = None if labelled_data is None else _held(labelled_data)
            adapt_and_wait(self._opened(run).run, data, out, self.log, cores)
        is_own = self.log == self.folder / paths.LOG
        return Results(out, out / paths.LOG if is_own else self.log)

    def _opened(self, run: str | None) -> Server:
        """A run is kept, with its recent calls, until the folder is run again."""
        with self._lock:
            if run not in self._servers or not self._servers[run].run.is_current:
                finished = open_run(self.folder, run)
                self._servers[run] = Server(
                    finished, log_of(finished, self.log) if self.log else None
                )
            return self._servers[run]

    def __reduce__(self) -> tuple[type, tuple[Path, Path | None]]:
        """A copy, as for another process, opens the folder anew."""
        return Results, (self.folder, self.log)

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
