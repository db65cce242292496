"""A plan: every job with its inputs and settings, as the Snakefile's rules look them up."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ambiguity.config.root import Config
from ambiguity.plan import paths
from ambiguity.plan.digests import code_digest

Inputs = Mapping[str, str | Sequence[str]]


@dataclass(frozen=True)
class Job:
    inputs: Inputs
    spec: str  # the job's one param: it reruns when this changes
    megabytes: float  # of the data that it works on, from which its resources follow


class Plan:
    """The rule `NAME` runs the module `ambiguity.jobs.NAME`."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.jobs: dict[str, dict[str, Job]] = defaultdict(dict)  # by rule and key
        self.tables: dict[str, list[str]] = defaultdict(list)  # each merged table's parts
        self.sections: dict[str, list[str]] = {}  # the tables of each section of the report
        self.exports: list[str] = []  # results besides the tables and the report
        self.places: dict[str, str] = {"device": config.device}  # reach jobs, yet rerun nothing
        self.megabytes: dict[str, float] = {}  # of each data set
        self.warnings: list[str] = []

    def add(
        self,
        rule: str,
        key: str,
        settings: Mapping[str, Any],
        inputs: Inputs | None = None,
        *,
        megabytes: float = 1,
        imports: Sequence[str] = (),
    ) -> None:
        """Add a job. `imports` are the modules that it loads by name, with no import line."""
        code = code_digest(f"ambiguity.jobs.{rule}", *imports)
        spec = json.dumps({**settings, "code": code}, sort_keys=True)
        self.jobs[rule][key] = Job(inputs or {}, spec, megabytes)

    def add_rows(self, table: str, rule: str, key: str, *, public: bool = True) -> None:
        """Merge that job's `paths.part(rule, table)` into `table`. Private ones get no CSV."""
        merged = (paths.TABLE if public else paths.PRIVATE_TABLE).format(key=table)
        self.tables[merged].append(paths.part(rule, table).format(key=key))

    def add_section(self, name: str, tables: Sequence[str], settings: Mapping[str, Any]) -> None:
        """Have `ambiguity.report.NAME.section.write` draw on those of `tables` that have rows."""
        self.sections[name] = self.merged(tables)
        module = f"ambiguity.report.{name}.section"
        inputs = {"tables": self.sections[name]}
        self.add("figures", name, {**settings, "module": module}, inputs, imports=[module])

    def merged(self, tables: Sequence[str]) -> list[str]:
        """The files of those of `tables` that have rows."""
        kinds = (paths.TABLE, paths.PRIVATE_TABLE)
        files = [kind.format(key=table) for table in tables for kind in kinds]
        return [file for file in files if file in self.tables]

    def prepared(self, name: str) -> str:
        """The file of a data set as its source gave it."""
        return paths.DATASET.format(key=paths.slug(name))

    def dataset(self, name: str) -> str:
        """The file of a data set that studies read: embedded, if it has a backbone."""
        if self.config.dataset(name).backbone:
            return paths.EMBEDDED.format(key=paths.slug(name))
        return self.prepared(name)

    def remove_dropped_tables(self) -> None:
        """A table to which no job adds rows any more would pass for a result of this config."""
        for log in Path("logs/merge").glob("*.log"):
            if paths.TABLE.format(key=log.stem) not in self.tables:
                for file in (paths.TABLE, paths.TABLE_CSV):
                    Path(file.format(key=log.stem)).unlink(missing_ok=True)

    def targets(self, section: str) -> list[str]:
        """The tables and figures of one study."""
        if section not in self.sections:
            return []
        return [*self.sections[section], paths.SECTION.format(key=section)]
