"""The jobs of the synthetic study: one for each example, and one for each cell of a DSC grid."""

from itertools import product
from typing import Any

from ambiguity.checks import InputError
from ambiguity.config.synthetic import Dsc
from ambiguity.limit.names import CLASSIFIERS
from ambiguity.plan import paths
from ambiguity.plan.graph import Plan

TABLES = ("gaussian", "transforms", "dsc")


def add_synthetic(plan: Plan) -> None:
    grids = []
    for index, study in enumerate(plan.config.synthetic):
        if isinstance(study, Dsc):
            grids.append(study)
            continue
        if plan.jobs[study.kind]:
            raise InputError(f"synthetic[{index}]: there is already a study of kind {study.kind}.")
        plan.add(study.kind, "plane", study.spec("kind") | {"seed": plan.config.seed})
        plan.add_rows(study.kind, study.kind, "plane")
    for key, cell in sorted(_cells(grids).items()):
        megabytes = 8e-6 * cell["size"] * cell["dimensions"] * cell["repeats"]
        plan.add("dsc", key, cell | {"seed": plan.config.seed}, megabytes=megabytes)
        plan.add_rows("dsc", "dsc", key)
    if plan.config.synthetic:
        shown = {"grids": [grid.spec() for grid in grids], "seed": plan.config.seed}
        plan.add_section("synthetic", TABLES, shown)


def _cells(grids: list[Dsc]) -> dict[str, dict[str, Any]]:
    """A cell that several grids share runs once, with all that any of them asks for."""
    cells: dict[str, dict[str, Any]] = {}
    for grid in grids:
        for d, s, c, repair in product(
            grid.dimensions, grid.separations, grid.correlations, grid.repair
        ):
            key = f"{repair}/{paths.branch(d=d, s=s, c=c, n=grid.size)}"
            earlier = cells.get(key, {"repeats": 0, "classifiers": []})
            wanted = {*grid.classifiers, *earlier["classifiers"]}
            cells[key] = {
                "dimensions": d,
                "separation": s,
                "correlation": c,
                "repair": repair,
                "size": grid.size,
                "repeats": max(grid.repeats, earlier["repeats"]),
                "classifiers": [name for name in CLASSIFIERS if name in wanted],
            }
    return cells
