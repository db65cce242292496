"""The report as one self-contained page, and its figures as files."""

from pathlib import Path

from ambiguity import storage
from ambiguity.jobs.runner import Spec, run
from ambiguity.report.page import render


def main(spec: Spec, sections: list[Path], out: Path, figures: Path) -> None:
    figures.mkdir(exist_ok=True)
    for section in sections:
        for figure in [*section.glob("*.png"), *section.glob("*.pdf")]:
            storage.write_bytes(figures / f"{section.name}-{figure.name}", figure.read_bytes())
    storage.write_bytes(out, render(sections, spec["config"]).encode())


if __name__ == "__main__":
    run(main)
