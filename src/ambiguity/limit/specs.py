"""The settings of the jobs that estimate a limit, and that hold models against it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EstimateSpec:
    classifiers: list[str]
    priors: str
    rows: int | None  # the most that are used
    seed: int


@dataclass(frozen=True)
class ComparedRun:
    run: str
    by: list[str]  # metadata columns


@dataclass(frozen=True)
class HeadroomSpec:
    dataset: str
    runs: list[ComparedRun]  # in the order of their files
