"""A plan: every job with its inputs and settings, as the Snakefile's rules look them up."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ambiguity.workflow import paths
from ambiguity.workflow.digests import code_digest
from ambiguity.workflow.specs import FiguresSpec, MergeSpec

Inputs = Mapping[str, str | Sequence[str]]


@dataclass(frozen=True)
class Job:
    inputs: Inputs
    spec: dict[str, Any]
    megabytes: float  # of the data that it works on, from which its resources follow
    imports: Sequence[str]  # the modules that it loads by name, with no import line
    uses_gpu: bool = True  # if its rule offers one

    def param(self, function: str) -> str:
        """The job's one param, for a rule that runs `module:function`. A change reruns the job."""
        module = function.partition(":")[0]
        code = code_digest("ambiguity.workflow.runner", f"ambiguity.{module}", *self.imports)
        return json.dumps(self.spec | {"job": function, "code": code}, sort_keys=True)


@dataclass(frozen=True)
class PlannedTable:
    """A table, to which each of some jobs of one rule adds its part."""

    rule: str
    public: bool  # merged into `tables/`; otherwise only figures read its parts
    parts: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PlannedDataset:
    """What the jobs of any subject may need to know of a data set's entry in the config."""

    kind: str
    has_backbone: bool
    is_learnt: bool  # whether a study fits a model to it
    per: str | None = None  # the column that names its rows' cases, if a study pools those


class Plan:
    """The jobs of each rule in `workflow/rules/`. A `key` names one job among those of its rule.

    It holds the settings that all subjects share. Each subject is handed its own entries.
    """

    def __init__(
        self, datasets: Mapping[str, PlannedDataset], *, seed: int, device: str, data_dir: Path
    ) -> None:
        self.datasets = datasets  # by name
        self.seed = seed
        self.device = device
        self.data_dir = data_dir
        self.jobs: dict[str, dict[str, Job]] = defaultdict(dict)  # by rule and key
        self.tables: dict[str, PlannedTable] = {}
        self.sections: dict[str, list[str]] = {}  # the tables of each study in the report
        self.exports: list[str] = []  # results besides the tables and the report
        self.places: dict[str, str] = {}  # the paths of inputs: they reach jobs, yet rerun nothing
        self.megabytes: dict[str, float] = {}  # of each data set
        self.warnings: list[str] = []

    def add(
        self,
        rule: str,
        key: str,
        spec: Any,
        inputs: Inputs | None = None,
        *,
        megabytes: float = 1,
        imports: Sequence[str] = (),
        uses_gpu: bool = True,
    ) -> None:
        """Add a job. Its `spec` is a dataclass of its subject's `specs`."""
        self.jobs[rule][key] = Job(inputs or {}, asdict(spec), megabytes, imports, uses_gpu)

    def add_rows(self, table: str, rule: str, key: str, *, public: bool = True) -> None:
        """Make that job's `paths.part(rule, table)` a part of `table`."""
        parts = self.tables.setdefault(table, PlannedTable(rule, public)).parts
        parts.append(paths.part(rule, table).format(key=key))

    def add_section(
        self,
        name: str,
        module: str,
        tables: Sequence[str],
        settings: Any = None,
        *,
        about: Sequence[str] = (),
    ) -> None:
        """Have the module's `write` draw on those of `tables` that have rows.

        It also gets the rows of `datasets` for the data sets that it is `about`, and no others.
        """
        self.sections[name] = self.table_files(tables)
        counts = paths.part("prepare", "datasets")
        own = [counts.format(key=paths.slug(dataset)) for dataset in dict.fromkeys(about)]
        inputs = {"tables": self.sections[name] + own}
        spec = FiguresSpec(f"ambiguity.{module}", settings)
        self.add("figures", name, spec, inputs, imports=[spec.module])

    def table_files(self, names: Sequence[str]) -> list[str]:
        """The files that hold those of these tables that have rows."""
        files = []
        for name in names:
            if table := self.tables.get(name):
                files += [paths.TABLE.format(key=name)] if table.public else table.parts
        return files

    def merges(self) -> dict[str, list[str]]:
        """The public tables, by the rule that writes their parts. One job merges each list."""
        merges = defaultdict(list)
        for name, table in self.tables.items():
            if table.public:
                merges[table.rule].append(name)
        return merges

    def add_merges(self) -> None:
        for rule, names in self.merges().items():
            parts = [part for name in names for part in self.tables[name].parts]
            self.add("merge", rule, MergeSpec(names), {"parts": parts}, megabytes=len(parts))

    def prepared(self, name: str) -> str:
        """The file of a data set as its source gave it."""
        return paths.DATASET.format(key=paths.slug(name))

    def dataset(self, name: str) -> str:
        """The file of a data set that studies read: embedded, if it has a backbone."""
        if self.datasets[name].has_backbone:
            return paths.EMBEDDED.format(key=paths.slug(name))
        return self.prepared(name)

    def targets(self, section: str) -> list[str]:
        """The tables and figures of one study."""
        if section not in self.sections:
            return []
        return [*self.sections[section], paths.SECTION.format(key=section)]
