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
class ExcerptsSpec:
    dataset: str


@dataclass(frozen=True)
class ShownDataset:
    name: str
    runs: list[str]  # one for each of its named studies; the page's answers are of the first


@dataclass(frozen=True)
class PageSpec:
    config: dict[str, Any]  # only to be shown
    datasets: list[ShownDataset]
    folded: list[str]  # sections
