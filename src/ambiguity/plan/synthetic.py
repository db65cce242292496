"""The jobs of the synthetic study: one for each example, and one for each cell of a DSC grid."""

from itertools import product

from ambiguity.checks import InputError
from ambiguity.config.synthetic import Dsc, Gaussian, Transforms
from ambiguity.limit.names import CLASSIFIERS
from ambiguity.plan import paths
from ambiguity.plan.graph import Plan
from ambiguity.specs.parsing import parse
from ambiguity.specs.synthetic import DscSpec, GaussianSpec, Grid, SyntheticSection, TransformsSpec

TABLES = ("gaussian", "transforms", "dsc")
VALUE_MEGABYTES = 8e-6  # of one float64


def add_synthetic(plan: Plan) -> None:
    seed = plan.config.seed
    grids = []
    for index, study in enumerate(plan.config.synthetic):
        if isinstance(study, Dsc):
            grids.append(parse(Grid, study.spec()))
            continue
        if plan.jobs[study.kind]:
            raise InputError(f"synthetic[{index}]: there is already a study of kind {study.kind}.")
        plan.add(study.kind, "plane", _example(study, seed))
        plan.add_rows(study.kind, study.kind, "plane")
    for key, cell in sorted(_cells(grids, seed).items()):
        values = cell.size * cell.dimensions * cell.repeats
        plan.add("dsc", key, cell, megabytes=VALUE_MEGABYTES * values)
        plan.add_rows("dsc", "dsc", key)
    if plan.config.synthetic:
        plan.add_section("synthetic", TABLES, SyntheticSection(grids, seed))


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
