"""The workflow from Python: `analyze` runs it, and `Results` reads and applies what it left."""

import html
import subprocess
import sys
import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError, check_choice, check_count
from ambiguity.commands import predict
from ambiguity.commands.analyze import check_agreement, is_edited, write_config
from ambiguity.commands.drafting import Options, draft_config
from ambiguity.datasets.tables.sheets import parquet_bytes
from ambiguity.decisions.applying import apply
from ambiguity.decisions.stored import open_run
from ambiguity.workflow import folder, paths

Location = str | PathLike[str]
LAST_LINES = 30
FRAME = Path("datasets/data.parquet")  # where a data frame is kept, for the run and for reruns


class Results:
    """A results folder. In a notebook, it shows the report's findings."""

    def __init__(self, folder: Location) -> None:
        self.folder = Path(folder).expanduser().absolute()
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
        new_data: Location | pd.DataFrame,
        *,
        run: str | None = None,
        ignore_shift: bool = False,
    ) -> pd.DataFrame:
        """The table of `ambiguity predict`: a row for each input, in order, with its decision.

        What the command would print as a warning, such as a shift, is a Python warning here.
        """
        finished = open_run(self.folder, run)
        with TemporaryDirectory() as scratch:
            if isinstance(new_data, pd.DataFrame):
                path = Path(scratch, "new_data.parquet")
                path.write_bytes(parquet_bytes(new_data))
            else:
                path = Path(new_data).expanduser()
            applied = apply(finished, path, ignore_shift=ignore_shift)
        for note in predict.notes(finished, applied):
            print(f"note: {note}", file=sys.stderr)
        if caution := predict.shift_warning(applied, ignore_shift):
            warnings.warn(caution, stacklevel=2)
        return applied.table

    def __repr__(self) -> str:
        return f"Results({str(self.folder)!r})"

    def _repr_html_(self) -> str:
        findings = self.folder / paths.FINDINGS
        shown = findings.read_text("utf-8") if findings.exists() else ""
        return f"{shown}<p>The whole report is <code>{html.escape(str(self.report))}</code>.</p>"

    def _tables(self) -> list[str]:
        return sorted(file.stem for file in self.folder.glob(paths.TABLE.format(key="*")))


def analyze(
    data: Location | pd.DataFrame,
    *,
    out: Location = "results",
    label: str | None = None,
    group: str | None = None,
    id: str | None = None,
    time: str | None = None,
    independent: bool = False,
    keep: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    text: str | Sequence[str] = (),
    answer: str | None = None,
    confidence: str | None = None,
    probabilities: str | None = None,
    logits: str | None = None,
    raters: str | None = None,
    votes: str | None = None,
    channel: str | None = None,
    risk: float | Mapping[str, float] | None = None,
    overall_only: bool = False,
    cost: Mapping[str, float] | None = None,
    by: str | Sequence[str] = (),
    cores: int | None = None,
) -> Results:
    """Run `ambiguity analyze` on a path or a data frame, with the command's options.

    It shows a line for each finished job. A second call reruns only what has changed. Bad input
    raises ValueError, and any other failure RuntimeError, with the cause.
    """
    out = Path(out).expanduser()
    if isinstance(risk, Mapping):
        risk = {str(name): share for name, share in risk.items()}
    options = Options(
        label=_name(label),
        group=_name(group),
        id=_name(id),
        time=_name(time),
        independent=independent,
        keep=_names(keep),
        ignore=_names(ignore),
        categorical=_names(categorical),
        text=_names(text),
        answer=_name(answer),
        confidence=_name(confidence),
        probabilities=probabilities,
        logits=logits,
        raters=raters,
        votes=votes,
        channel=channel,
        risk=risk,
        overall_only=overall_only,
        cost={str(name): number for name, number in (cost or {}).items()},
        by=_names(by),
    )
    flags = [] if cores is None else [f"--cores={check_count('cores', cores)}"]
    path = _kept(data, out, options) if isinstance(data, pd.DataFrame) else Path(data).expanduser()
    _run(write_config(path, out, options), out, flags)
    return Results(out)


def _kept(frame: pd.DataFrame, out: Path, options: Options) -> Path:
    """The frame as a file among the results. An equal one is left alone, so that nothing reruns."""
    content = parquet_bytes(frame)
    path = out / FRAME
    if is_edited(config := out / "config.yaml"):
        check_agreement(config, path, options)
    if path.exists() and path.read_bytes() == content:
        return path
    with TemporaryDirectory() as scratch:  # a frame that cannot be used replaces no earlier one
        trial = Path(scratch, FRAME.name)
        trial.write_bytes(content)
        draft_config(trial, options)
    with folder.claimed(out):
        storage.write_bytes(path, content)
    return path


def _run(config: Path, out: Path, flags: list[str]) -> None:
    """In a process of its own, whose lines are passed on, since a notebook shows only its own."""
    command = [sys.executable, "-m", "ambiguity", "run", str(config.absolute()), f"--out={out}"]
    printed = []
    with subprocess.Popen(
        [*command, *flags],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            print(line, end="", file=sys.stderr, flush=True)
            printed.append(line)
    if process.returncode:
        errors = [line.strip() for line in printed if line.startswith("error: ")]
        if errors:
            raise InputError(
                " ".join(line.removeprefix("error: ") for line in dict.fromkeys(errors))
            )
        raise RuntimeError("The run failed:\n" + "".join(printed[-LAST_LINES:]))


def _name(column: object) -> str | None:
    """A data frame's columns may be named by numbers."""
    return None if column is None else str(column)


def _names(columns: str | Sequence[str]) -> list[str]:
    return [columns] if isinstance(columns, str) else [str(column) for column in columns]
