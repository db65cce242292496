"""The report as one self-contained page, and its figures as files."""

from pathlib import Path

from ambiguity import storage
from ambiguity.jobs.runner import run
from ambiguity.report.page import render
from ambiguity.specs.tables import PageSpec

RECORD = Path("work/figures.json")


def main(spec: PageSpec, sections: list[Path], out: Path, figures: Path) -> None:
    """`figures` is a mark in their folder. Snakemake would empty a folder that is an output."""
    files = {
        f"{section.name}-{figure.name}": figure.read_bytes()
        for section in sections
        for figure in [*section.glob("*.png"), *section.glob("*.pdf")]
    }
    storage.replace_files(figures.parent, files, RECORD)
    storage.write_bytes(figures, b"")
    storage.write_bytes(out, render(sections, spec.config).encode())


if __name__ == "__main__":
    run(main)
