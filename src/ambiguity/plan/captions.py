"""The figures' captions, for `snakemake --report`."""

from dataclasses import dataclass
from pathlib import Path

from ambiguity import storage


@dataclass(frozen=True)
class Captions:
    """Of one section. As a param it reaches the caption's template, and never causes a rerun."""

    folder: str

    def of(self, figure: str) -> str:
        blocks = storage.read_json(Path(self.folder, "section.json"))["blocks"]
        return next(" ".join(b["text"].split()) for b in blocks if b.get("name") == figure)
