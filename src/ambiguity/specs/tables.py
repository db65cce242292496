"""Of the jobs that merge tables and write the report."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class MergeSpec:
    tables: list[str]


@dataclass(frozen=True)
class ClaimsSpec:
    judges: list[str]  # modules of `report.claims`


@dataclass(frozen=True)
class FiguresSpec:
    section: str  # a folder of `report`
    settings: Any  # of the type that the section's `write` takes


@dataclass(frozen=True)
class PageSpec:
    config: dict[str, Any]  # only to be shown
