"""The figures' captions, for `snakemake --report`."""

from dataclasses import dataclass
from pathlib import Path

from ambiguity.report.blocks import read_section


@dataclass(frozen=True)
class Captions:
    """Of one section. As a param it reaches the caption's template, and never causes a rerun."""

    folder: str

    def of(self, figure: str) -> str:
        blocks = read_section(Path(self.folder)).blocks
        return next(" ".join(block.text.split()) for block in blocks if block.name == figure)
