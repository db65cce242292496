"""The jobs of the limit study: one for each data set."""

from ambiguity.checks import InputError
from ambiguity.plan import paths
from ambiguity.plan.graph import Plan

TABLES = ("limit", "classifiers", "limit_confusion", "limit_curve")


def add_limit(plan: Plan) -> None:
    for index, study in enumerate(plan.config.limit):
        key, inputs = paths.slug(study.dataset), {"dataset": plan.dataset(study.dataset)}
        if key in plan.jobs["estimate"]:
            raise InputError(f"limit[{index}]: {study.dataset!r} already has a limit study.")
        settings = study.spec() | {"seed": plan.config.seed}
        plan.add("estimate", key, settings, inputs, megabytes=plan.megabytes[study.dataset])
        for table in (*TABLES, "limit_predictions"):
            plan.add_rows(table, "estimate", key)
        plan.add_rows("limit_notes", "estimate", key, public=False)
    if plan.config.limit:
        plan.add_section("limit", [*TABLES, "limit_notes"], {})
