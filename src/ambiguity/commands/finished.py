"""A finished run, as its results folder holds it."""

from dataclasses import dataclass, fields
from pathlib import Path

import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError, listing, no_such
from ambiguity.plan import paths
from ambiguity.runs.referring import Rule
from ambiguity.runs.safeguards import Safeguards
from ambiguity.runs.trained import Trained
from ambiguity.specs.parsing import parse
from ambiguity.specs.places import PLACES


@dataclass(frozen=True)
class FinishedRun:
    results: Path
    key: str
    trained: Trained
    rule: Rule | None  # a thinned run has none
    safeguards: Safeguards | None  # nor has a run of format 1
    passes: int
    bins: int
    seed: int
    masks: str
    files: list[Path]  # that it was read from, and that its last run read

    def factory_folder(self) -> Path | None:
        """Where the user's own module lies now: as it lay to the results, where it was, or here."""
        if not (factory := self.trained.spec.model.factory):
            return None
        top = factory.partition(":")[0].partition(".")[0]
        earlier = [self.results / folder for folder in self.trained.facts.folders]
        for folder in [*earlier, self.results]:
            if (folder / f"{top}.py").is_file() or (folder / top).is_dir():
                return folder.resolve()
        return Path.cwd()


def open_run(results: Path, wanted: str | None) -> FinishedRun:
    """`wanted` is a run, or a study's name, which stands for the first of its runs."""
    table = results / paths.TABLE.format(key="uncertainty")
    if not table.is_file():
        raise InputError(f"{results} holds no finished uncertainty study: {table} is missing.")
    row = _chosen(storage.read_table(table), wanted, results)
    model = results / paths.MODEL.format(key=row["run"])
    trained = Trained.load(model)
    rule = _rule(row)
    is_of_format_1 = storage.read_metadata(table)["format_version"] == 1
    guards = results / paths.SAFEGUARDS.format(key=paths.on(row["run"], row["dataset"]))
    return FinishedRun(
        results=results,
        key=row["run"],
        trained=trained,
        rule=rule,
        safeguards=Safeguards.load(guards, trained.layout) if rule and not is_of_format_1 else None,
        passes=int(row["passes"]),
        bins=int(row["bins"]),
        seed=int(row["seed"]),
        masks="own" if is_of_format_1 else "shared",
        files=[table, model, guards, *_inputs(results)],
    )


def _inputs(results: Path) -> list[Path]:
    places = storage.read_json(results / PLACES) if (results / PLACES).exists() else {}
    return [results / place for place in places.values() if isinstance(place, str)]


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


def _rule(row: pd.Series) -> Rule | None:
    if pd.isna(row.get("threshold")):
        return None
    values = row.astype(object).where(row.notna(), None)
    return parse(Rule, {each.name: values[each.name] for each in fields(Rule)})
