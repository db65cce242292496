"""The synthetic study's entries in the config, its jobs, and the job that judges the claims."""

from collections.abc import Sequence
from itertools import product
from typing import Annotated, Literal

from pydantic import Field

from ambiguity.checks import InputError
from ambiguity.datasets.config import Data
from ambiguity.limit.names import CLASSIFIERS, LARGEST_SEPARATION, LEAST_SIZE, Classifier, Repair
from ambiguity.papers.specs import (
    ClaimsSpec,
    DscSpec,
    GaussianSpec,
    Grid,
    SyntheticSection,
    TransformsSpec,
)
from ambiguity.storage import parse
from ambiguity.workflow import paths
from ambiguity.workflow.entries import Count, Settings, Some
from ambiguity.workflow.plan import Plan

TABLES = ("gaussian", "transforms", "dsc")
VALUE_MEGABYTES = 8e-6  # of one float64

JUDGED = ["datasets", "predictions", *TABLES, "layers", "recordings", "classifiers"]


class Experiment(Settings):
    """What every kind of synthetic data takes."""

    kind: str
    """`gaussian`, `transforms` or `dsc`."""
    size: Annotated[int, Field(ge=LEAST_SIZE, le=1_000_000)] = 10_000
    """Vectors in each sample, of which 80% train and 20% test."""
    classifiers: Some[Classifier] = list(CLASSIFIERS)
    """The classifiers to hold against the limit."""


class Gaussian(Experiment):
    """Two normal classes in a plane, at a growing distance."""

    kind: Literal["gaussian"]
    distances: Some[Annotated[float, Field(ge=0, le=20)]] = [step / 2 for step in range(11)]
    """Between the classes' means, in standard deviations."""
    correlation: Annotated[float, Field(ge=-0.99, le=0.99)] = 0.6
    """Of the two features in class 1. Class 0 has none."""


class Transforms(Experiment):
    """Two overlapping classes, after sin, sgn and cos of each feature."""

    kind: Literal["transforms"]


class Dsc(Experiment):
    """Random pairs of normal classes: a job per dimension, separation, correlation and repair."""

    kind: Literal["dsc"]
    dimensions: Some[Annotated[int, Field(ge=1, le=1000)]] = [5]
    """D, the number of features."""
    separations: Some[Annotated[float, Field(ge=0, le=LARGEST_SEPARATION)]] = [1.0]
    """S, the largest distance between the classes' means in each feature."""
    correlations: Some[Annotated[float, Field(ge=0, le=2)]] = [1.0]
    """C, from 0 for independent features to 2 for identical ones."""
    repair: Some[Repair] = ["absolute"]
    """What becomes of a drawn matrix's negative eigenvalues. `absolute` reproduces the paper."""
    repeats: Count = 100
    """Pairs of classes drawn in each cell."""


Synthetic = Annotated[Gaussian | Transforms | Dsc, Field(discriminator="kind")]


def add_synthetic(plan: Plan, studies: list[Synthetic]) -> None:
    seed = plan.seed
    grids = []
    for index, study in enumerate(studies):
        if isinstance(study, Dsc):
            grids.append(parse(Grid, study.spec()))
            continue
        if plan.jobs[study.kind]:
            raise InputError(f"synthetic[{index}]: there is already a study of kind {study.kind}.")
        plan.add(study.kind, "plane", _example(study, seed))
        plan.add_rows(study.kind, study.kind, "plane")
    for key, cell in sorted(_cells(grids, seed).items()):
        values = cell.size * cell.dimensions * cell.repeats
        plan.add("dsc", key, cell, megabytes=VALUE_MEGABYTES * values, uses_gpu=cell.uses_gpu)
        plan.add_rows("dsc", "dsc", key)
    if studies:
        plan.add_section("synthetic", "papers.section", TABLES, SyntheticSection(grids, seed))


def _example(study: Gaussian | Transforms, seed: int) -> GaussianSpec | TransformsSpec:
    if isinstance(study, Transforms):
        return TransformsSpec(size=study.size, classifiers=list(study.classifiers), seed=seed)
    return GaussianSpec(
        distances=sorted(study.distances),
        correlation=study.correlation,
        size=study.size,
        classifiers=list(study.classifiers),
        seed=seed,
    )


def _cells(grids: list[Grid], seed: int) -> dict[str, DscSpec]:
    """A cell that several grids share runs once, with all that any of them asks for."""
    sharing: dict[tuple[int, float, float, str, int], list[Grid]] = {}
    for grid in grids:
        values = (grid.dimensions, grid.separations, grid.correlations, grid.repair, [grid.size])
        for cell in product(*values):
            sharing.setdefault(cell, []).append(grid)
    cells = {}
    for (dimensions, separation, correlation, repair, size), owners in sharing.items():
        key = f"{repair}/{paths.branch(d=dimensions, s=separation, c=correlation, n=size)}"
        wanted = {name for grid in owners for name in grid.classifiers}
        cells[key] = DscSpec(
            dimensions=dimensions,
            separation=separation,
            correlation=correlation,
            repair=repair,
            size=size,
            repeats=max(grid.repeats for grid in owners),
            classifiers=[name for name in CLASSIFIERS if name in wanted],
            seed=seed,
        )
    return cells


def add_claims(plan: Plan, datasets: Sequence[Data], studies: list[Synthetic]) -> None:
    """A config with none of the papers' kinds of data has nothing to reproduce."""
    has_papers_data = any(data.is_of_a_paper for data in datasets)
    if not (has_papers_data or studies):
        return
    plan.add("claims", "papers", ClaimsSpec(), {"tables": plan.table_files(JUDGED)})
    plan.add_rows("claims", "claims", "papers")
    plan.add_section("claims", "papers.claims.section", ["claims"])
