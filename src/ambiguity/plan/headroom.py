"""The jobs that hold runs against the limit: one for each data set that has both."""

from ambiguity.plan import paths
from ambiguity.plan.graph import Plan
from ambiguity.plan.runs import runs
from ambiguity.specs.limit import ComparedRun, HeadroomSpec

TABLES = ("headroom", "avoidable_errors")


def add_headroom(plan: Plan) -> None:
    full_runs = [
        run
        for study in plan.config.uncertainty
        for variant in study.variants()
        for run in runs(study, variant)
        if run.is_full
    ]
    for limit in plan.config.limit:
        own = [run for run in full_runs if run.variant.dataset == limit.dataset]
        if not own:
            continue
        key = paths.slug(limit.dataset)
        scored = paths.part("score", "predictions")
        inputs = {
            "predictions": [scored.format(key=run.on(limit.dataset)) for run in own],
            "limit": paths.part("estimate", "limit").format(key=key),
            "limit_predictions": paths.part("estimate", "limit_predictions").format(key=key),
        }
        spec = HeadroomSpec(limit.dataset, [ComparedRun(run.key, run.study.by) for run in own])
        plan.add("headroom", key, spec, inputs, megabytes=plan.megabytes[limit.dataset])
        for table in TABLES:
            plan.add_rows(table, "headroom", key)
