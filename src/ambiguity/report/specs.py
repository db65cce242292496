"""The settings of the job that writes the page."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ShownDataset:
    name: str
    runs: list[str]  # one for each of its named studies; the page's answers are of the first


@dataclass(frozen=True)
class PageSpec:
    config: dict[str, Any]  # only to be shown
    datasets: list[ShownDataset]
    folded: list[str]  # sections
