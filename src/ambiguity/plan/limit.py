"""The jobs of the limit study: one for each data set, and one for the headroom of its runs."""

from ambiguity.checks import InputError
from ambiguity.plan import paths
from ambiguity.plan.graph import Plan
from ambiguity.plan.headroom import add_headroom
from ambiguity.specs.limit import EstimateSpec

TABLES = ("limit", "classifiers", "limit_confusion", "limit_curve")


def add_limit(plan: Plan) -> None:
    for index, study in enumerate(plan.config.limit):
        key = paths.slug(study.dataset)
        if key in plan.jobs["estimate"]:
            raise InputError(f"limit[{index}]: {study.dataset!r} already has a limit study.")
        spec = EstimateSpec(list(study.classifiers), study.priors, study.rows, plan.config.seed)
        inputs = {"dataset": plan.dataset(study.dataset)}
        plan.add("estimate", key, spec, inputs, megabytes=plan.megabytes[study.dataset])
        for table in (*TABLES, "limit_predictions"):
            plan.add_rows(table, "estimate", key)
        plan.add_rows("limit_notes", "estimate", key, public=False)
    add_headroom(plan)
    if plan.config.limit:
        plan.add_section("limit", TABLES)
