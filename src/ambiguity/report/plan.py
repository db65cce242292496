"""The job that writes the page, and what it needs besides the studies' tables and sections."""

from typing import Any

from ambiguity.decisions.config import Uncertainty, main_runs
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


def add_page(plan: Plan, uncertainty: list[Uncertainty], settings: dict[str, Any]) -> None:
    """`settings` are the config as the page shows it."""
    mains = main_runs(uncertainty)
    shown = []
    predictions = []
    tested = []
    for dataset in plan.datasets:
        own = [run for run in mains if run.variant.dataset == dataset]
        shown.append(ShownDataset(dataset, [run.key for run in own]))
        predictions += [run.part(dataset, "predictions") for run in own[:1]]
        tested += [run.part(name, "uncertainty") for run in own for name in run.test_sets]
    inputs = {
        "sections": [paths.SECTION.format(key=name) for name in plan.sections],
        "tables": plan.table_files(TABLES),
        "tested": tested,
        "predictions": predictions,
        "datasets": [plan.prepared(dataset) for dataset in plan.datasets],
    }
    reproduces_a_paper = "claims" in plan.sections  # then the methods are what the reader came for
    folded = [] if reproduces_a_paper else FOLDED_SECTIONS
    plan.add("page", "", PageSpec(settings, shown, folded), inputs)
