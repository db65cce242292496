"""`analyze` for Python, which runs the workflow in a process of its own."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import yaml

from ambiguity import storage
from ambiguity.commands.analyze import check_agreement, is_edited, write_config
from ambiguity.commands.drafting import Options, draft_config
from ambiguity.commands.results import Location, Results
from ambiguity.commands.run import cores_flags, run_and_wait
from ambiguity.datasets.tables.sheets import parquet_bytes
from ambiguity.studies import load
from ambiguity.workflow import folder, paths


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
    probabilities: str | Sequence[str] | None = None,
    logits: str | None = None,
    raters: str | None = None,
    votes: str | None = None,
    channel: str | None = None,
    per: str | None = None,
    backbone: str | None = None,
    finetune: bool = False,
    risk: float | Mapping[str, float] | None = None,
    test: Location | None = None,
    overall_only: bool = False,
    on_average: bool = False,
    capacity: float | None = None,
    only: object = (),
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
        probabilities=_names(probabilities or ()),
        logits=logits,
        raters=raters,
        votes=votes,
        channel=channel,
        per=_name(per),
        backbone=backbone,
        finetune=finetune,
        risk=risk,
        test=None if test is None else Path(test).expanduser(),
        overall_only=overall_only,
        on_average=on_average,
        capacity=capacity,
        only=_names(only),
        cost={str(name): number for name, number in (cost or {}).items()},
        by=_names(by),
    )
    flags = cores_flags(cores)
    path = _kept(data, out, options) if isinstance(data, pd.DataFrame) else Path(data).expanduser()
    run_and_wait(write_config(path, out, options), out, flags)
    return Results(out)


def _kept(frame: pd.DataFrame, out: Path, options: Options) -> Path:
    """The frame as a file among the results. An equal one is left alone, so that nothing reruns."""
    content = parquet_bytes(frame)
    path = out / paths.FRAME
    if is_edited(config := out / "config.yaml"):
        check_agreement(config, path, options)
    if path.exists() and path.read_bytes() == content:
        return path
    with TemporaryDirectory() as scratch:  # a frame that cannot be used replaces no earlier one
        trial = Path(scratch, path.name)
        trial.write_bytes(content)
        load(yaml.safe_load(draft_config(trial, options).text), config)
    with folder.claimed(out):
        storage.write_bytes(path, content)
    return path


def _name(column: object) -> str | None:
    """A data frame's columns may be named by numbers."""
    return None if column is None else str(column)


def _names(given: object) -> list[str]:
    """Of one column or class, or of several."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return [str(each) for each in given]
    return [] if given is None else [str(given)]
