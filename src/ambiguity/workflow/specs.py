"""The settings of the jobs that merge tables and draw the report's sections."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class MergeSpec:
    tables: list[str]


@dataclass(frozen=True)
class FiguresSpec:
    module: str  # with the section's `TITLE` and `write`
    settings: Any  # of the type that `write` takes
