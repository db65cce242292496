"""The job that writes the page, and what it needs besides the studies' tables and sections."""

from typing import Any

from ambiguity.decisions.config import main_runs
from ambiguity.report.specs import PageSpec, ShownDataset
from ambiguity.workflow import paths
from ambiguity.workflow.plan import Plan

TABLES = (
    *("datasets", "notes", "pitfalls", "raters"),
    *("uncertainty", "subgroups", "classes", "comparisons", "importance", "review", "excerpts"),
    *("limit", "limit_confusion", "limit_notes"),
    *("headroom", "balanced_headroom", "avoidable_errors"),
)
FOLDED_SECTIONS = ["uncertainty", "limit", "layers", "synthetic"]  # the sections that may be folded


def add_page(plan: Plan) -> None:
    mains = main_runs(plan.config.uncertainty)
    shown = []
    predictions = []
    tested = []
    for data in plan.config.datasets:
        own = [run for run in mains if run.variant.dataset == data.name]
        shown.append(ShownDataset(data.name, [run.key for run in own]))
        predictions += [run.part(data.name, "predictions") for run in own[:1]]
        tested += [run.part(name, "uncertainty") for run in own for name in run.test_sets]
    inputs = {
        "sections": [paths.SECTION.format(key=name) for name in plan.sections],
        "tables": plan.table_files(TABLES),
        "tested": tested,
        "predictions": predictions,
        "datasets": [plan.prepared(data.name) for data in plan.config.datasets],
    }
    reproduces_a_paper = "claims" in plan.sections  # then the methods are what the reader came for
    folded = [] if reproduces_a_paper else FOLDED_SECTIONS
    plan.add("page", "", PageSpec(_as_used(plan), shown, folded), inputs)


def _as_used(plan: Plan) -> dict[str, Any]:
    """The config without the keys that play no part, such as a stack's rate of dropout."""
    settings = plan.config.spec("device", "data_dir")
    for key, entries in plan.config:
        if isinstance(entries, list):
            settings[key] = [entry.spec(*entry.unused) for entry in entries]
    return settings
