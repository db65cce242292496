"""One section of the report: its findings and figures, from merged tables."""

from importlib import import_module
from pathlib import Path

from ambiguity import storage
from ambiguity.jobs.runner import Spec, run
from ambiguity.report.section import Section


def main(spec: Spec, tables: list[Path], out: Path) -> None:
    module = import_module(spec["module"])
    section = Section(module.TITLE, out)
    module.write(section, {table.stem: storage.read_table(table) for table in tables}, spec)
    section.save()


if __name__ == "__main__":
    run(main)
