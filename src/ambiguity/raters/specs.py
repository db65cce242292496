"""The settings of the raters study's job."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RatersSpec:
    dataset: str
    runs: list[str]  # in the order of the files of their predictions
