"""Finding a finished run's decider in its results folder, whichever release stored it."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError, listing, no_such
from ambiguity.datasets.dataset import Dataset
from ambiguity.decisions.decider import Decider, Sampling
from ambiguity.decisions.rule import Rule
from ambiguity.decisions.safeguards import Safeguards
from ambiguity.methods.referral.cases import Risk
from ambiguity.models.trained import Trained
from ambiguity.workflow import paths
from ambiguity.workflow.runner import PLACES

SAFEGUARDS = "runs/{key}/safeguards.safetensors"  # of format 2
FIRST_WITH_DECIDER = 3  # format


@dataclass(frozen=True)
class FinishedRun:
    results: Path
    key: str
    decider: Decider
    is_reported: bool  # false if a rerun has made its decider, but not yet its tables
    files: tuple[Path, ...]  # that it was read from
    stamp: str  # of those, at that time

    @property
    def is_current(self) -> bool:
        return _stamp(self.files) == self.stamp

    def factory_folder(self) -> Path | None:
        """Where the user's own module lies now: as it lay to the results, where it was, or here."""
        if not (factory := self.decider.trained.spec.model.factory):
            return None
        top = factory.partition(":")[0].partition(".")[0]
        earlier = [self.results / folder for folder in self.decider.trained.facts.folders]
        for folder in [*earlier, self.results]:
            if (folder / f"{top}.py").is_file() or (folder / top).is_dir():
                return folder.resolve()
        return Path.cwd()

    def inputs(self) -> list[Path]:
        """The files and folders that the last run in these results read."""
        places = (
            storage.read_json(self.results / PLACES) if (self.results / PLACES).exists() else {}
        )
        return [self.results / place for place in places.values() if isinstance(place, str)]


def open_run(results: Path, wanted: str | None) -> FinishedRun:
    """`wanted` is a run, or a study's name, which stands for the first of its runs."""
    table = results / paths.TABLE.format(key="uncertainty")
    if not table.is_file():
        raise InputError(f"{results} holds no finished uncertainty study: {table} is missing.")
    row = _chosen(storage.read_table(table), wanted, results)
    file = results / paths.DECIDER.format(key=paths.on(row["run"], row["dataset"]))
    stamp = _stamp((table, file))
    version = storage.read_metadata(table)["format_version"]
    try:
        is_whole = file.exists() or version >= FIRST_WITH_DECIDER
        decider = Decider.load(file) if is_whole else _from_pieces(results, row, version)
    except FileNotFoundError:
        raise _unfinished(results) from None
    rule = decider.rule
    is_reported = rule is None or (rule.threshold, rule.risk.overall or 0) == (
        row["threshold"],
        np.nan_to_num(row["risk"]),
    )
    return FinishedRun(results, row["run"], decider, is_reported, (table, file), stamp)


def _stamp(files: tuple[Path, ...]) -> str:
    return " ".join(str(file.stat().st_mtime_ns) for file in files if file.exists())


def _unfinished(results: Path) -> InputError:
    return InputError(
        f"{results} is being run again, or that was interrupted. Let the run finish, or give its "
        "command again."
    )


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


def _from_pieces(results: Path, row: pd.Series, version: int) -> Decider:
    """Formats 1 and 2 kept the model, safeguards and backbone apart, and the rule in a row."""

    def piece(name: str) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        arrays, about = storage.read_tensors(results / name)
        if about["format_version"] != version:  # a later release has begun to run it again
            raise _unfinished(results)
        return arrays, about

    trained = Trained.of(*piece(paths.MODEL.format(key=row["run"])))
    masks = "own" if version == 1 else "shared"
    decider = Decider(
        trained,
        Sampling(int(row["passes"]), int(row["bins"]), int(row["seed"]), masks),
        Safeguards(trained.layout),
    )
    if embedding := trained.facts.source.get("embedding"):
        embedding["precision"] = _precision_used(results, row["dataset"])
        decider = replace(decider, backbone=piece(embedding["weights"])[0])
    if pd.isna(row.get("threshold")):
        return decider
    if version == 2:
        arrays, about = piece(SAFEGUARDS.format(key=paths.on(row["run"], row["dataset"])))
        if about["classes"] != trained.classes or row["train_size"] != trained.facts.train_size:
            raise _unfinished(results)
        decider = replace(decider, safeguards=Safeguards.from_arrays(arrays, trained))
    return replace(decider, rule=_rule_in(row))


def _rule_in(row: pd.Series) -> Rule:
    values = {"coverage": np.nan, "coverage_by_class": False} | row.dropna().to_dict()
    by_class = re.findall(r"([\d.e-]+)% of “(.*?)”", values.get("risk_by_class", ""))
    risk = Risk(values.get("risk"), {name: float(share) / 100 for share, name in by_class})
    basis = {} if values["promised"] else {"basis": "estimate"}
    return storage.parse(Rule, {"calibration_needed": None} | values | {"risk": risk} | basis)


def _precision_used(results: Path, dataset: str) -> str:
    """The machine chose it. Embeddings in bfloat16 have their lower bits clear."""
    file = results / paths.EMBEDDED.format(key=paths.slug(dataset))
    if file.exists() and not (Dataset(file).inputs(np.arange(1)).view(np.uint32) & 0xFFFF).any():
        return "bfloat16"
    return "float32"
