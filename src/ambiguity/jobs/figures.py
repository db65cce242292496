"""One section of the report: its findings and figures, from result tables."""

from importlib import import_module
from pathlib import Path
from typing import get_type_hints

from ambiguity import storage
from ambiguity.jobs.runner import by_table, run
from ambiguity.report.section import Section
from ambiguity.specs.parsing import parse
from ambiguity.specs.tables import FiguresSpec


def main(spec: FiguresSpec, tables: list[Path], out: Path) -> None:
    """`tables` are the merged public ones, and the parts of those that only figures read."""
    module = import_module(f"ambiguity.report.{spec.section}.section")
    settings = parse(get_type_hints(module.write)["settings"], spec.settings)
    frames = {
        name: storage.concatenated(parts).to_pandas() for name, parts in by_table(tables).items()
    }
    section = Section(module.TITLE, out)
    module.write(section, frames, settings)
    section.save()


if __name__ == "__main__":
    run(main)
