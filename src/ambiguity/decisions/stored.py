"""Finding a finished run's decider in its results folder, whichever release stored it."""

import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError, listing, no_such
from ambiguity.core.decider import Decider
from ambiguity.core.rule import Rule
from ambiguity.datasets.dataset import Dataset, Source
from ambiguity.decisions.migrations import as_format_3, as_format_4
from ambiguity.workflow import paths
from ambiguity.workflow.digests import digest
from ambiguity.workflow.runner import PLACES

FIRST_WITH_DECIDER = 3  # format


@dataclass(frozen=True)
class FinishedRun:
    results: Path
    key: str
    decider: Decider
    is_reported: bool  # false if a rerun has made its decider, but not yet its tables
    files: tuple[Path, ...]  # that it was read from
    stamp: str  # of those, at that time
    reported: dict[str, Any]  # its row of the table `uncertainty`
    other_datasets: frozenset[str]  # that further studies in the folder are on

    @cached_property
    def model(self) -> str:
        """A digest of what decides, by which a log tells this run from an earlier or later one."""
        decider = self.decider
        parts = [decider.trained.classes, decider.rule, decider.recalibration]
        about = json.dumps(parts, default=asdict)
        return digest([about, str(storage.checksum(decider.trained.arrays, {}))])

    @property
    def dataset_name(self) -> str:
        return self.decider.trained.facts.source["name"]

    @property
    def dataset(self) -> Path:
        """The file of its data set as the source gave it."""
        return self.results / paths.DATASET.format(key=paths.slug(self.dataset_name))

    @property
    def final_dataset(self) -> Path:
        """The same as the model got it, with its groups and splits."""
        embedded = self.results / paths.EMBEDDED.format(key=paths.slug(self.dataset_name))
        return embedded if self.decider.backbone and embedded.exists() else self.dataset

    def as_source(self) -> Source:
        """Its data set as if it had just been read, with its own model's probabilities, if any."""
        source = Dataset(self.dataset).as_source()
        pattern = self.decider.trained.spec.model.probabilities
        return replace(source, given=source.given and source.given.of(pattern))

    @property
    def is_current(self) -> bool:
        return _stamp(self.files) == self.stamp

    @property
    def notes(self) -> list[str]:
        if self.is_reported:
            return []
        return ["The report is still that of an earlier run. Let the last run finish."]

    def factory_folder(self) -> Path | None:
        """The folder that holds the user's own module now.

        It is sought where it lay relative to the results, then where it was, and then here.
        """
        if not (factory := self.decider.trained.spec.model.factory):
            return None
        top = factory.partition(":")[0].partition(".")[0]
        earlier = [self.results / folder for folder in self.decider.trained.facts.folders]
        for folder in [*earlier, self.results]:
            if (folder / f"{top}.py").is_file() or (folder / top).is_dir():
                return folder.resolve()
        return Path.cwd()

    def inputs(self) -> list[Path]:
        return inputs_of(self.results)


def inputs_of(results: Path) -> list[Path]:
    """Return the files and folders that the last run in `results` read, if its record is whole."""
    try:
        places = storage.read_json(results / PLACES)
    except (OSError, InputError):
        return []
    return [results / place for place in places.values() if isinstance(place, str)]


def open_run(results: Path, wanted: str | None) -> FinishedRun:
    """`wanted` is a run, or a study's name, which stands for the first of its runs."""
    table = results / paths.TABLE.format(key="uncertainty")
    if not table.is_file():
        raise InputError(f"{results} holds no finished uncertainty study: {table} is missing.")
    runs = storage.read_table(table)
    row = _chosen(runs, wanted, results)
    file = results / paths.DECIDER.format(key=paths.on(row["run"], row["dataset"]))
    stamp = _stamp((table, file))
    version = storage.read_metadata(table)["format_version"]
    try:
        if file.exists() or version >= FIRST_WITH_DECIDER:
            stored = storage.read_tensors(file)
        else:
            stored = as_format_3(results, row, version)
    except FileNotFoundError:
        raise InputError(
            f"{results} is being run again, or that was interrupted. Let the run finish, or give "
            "its command again."
        ) from None
    decider = Decider.from_stored(*as_format_4(*stored))
    is_reported = decider.rule is None or _is_in_row(decider.rule, row)
    others = frozenset(runs["dataset"]) - {row["dataset"]}
    return FinishedRun(
        results, row["run"], decider, is_reported, (table, file), stamp, row.to_dict(), others
    )


def _is_in_row(rule: Rule, row: pd.Series) -> bool:
    has_its_risk = (rule.risk.overall or 0) == np.nan_to_num(row["risk"])
    return bool(has_its_risk and rule.threshold == row["threshold"])


def _stamp(files: tuple[Path, ...]) -> str:
    return " ".join(str(file.stat().st_mtime_ns) for file in files if file.exists())


def _chosen(runs: pd.DataFrame, wanted: str | None, results: Path) -> pd.Series:
    runs = runs[runs["test_set"] == runs["dataset"]]
    names = list(runs["name"].unique())
    if wanted is None:
        if len(names) > 1:
            raise InputError(
                f"{results} holds several studies. Choose one with --run: {listing(names)}."
            )
        return runs.iloc[0]
    found = runs[(runs["run"] == wanted) | (runs["name"] == wanted)]
    if len(found):
        return found.iloc[0]
    raise InputError(no_such("run", wanted, [*names, *runs["run"]]))
