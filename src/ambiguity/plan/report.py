"""The job that writes the page, and what it needs besides the studies' tables and sections."""

from ambiguity.config.sleep import Nights
from ambiguity.plan import paths
from ambiguity.plan.graph import Plan
from ambiguity.plan.runs import Run, main_runs
from ambiguity.specs.tables import ExcerptsSpec, PageSpec, ShownDataset

TABLES = (
    *("datasets", "notes", "raters"),
    *("uncertainty", "operating_points", "subgroups", "review", "excerpts"),
    *("limit", "limit_confusion", "limit_notes", "headroom", "avoidable_errors"),
)
METHODS = ["uncertainty", "limit", "layers", "synthetic"]  # the sections that may be folded


def add_page(plan: Plan) -> None:
    mains = main_runs(plan.config.uncertainty)
    shown = []
    predictions = []
    datasets = []
    for data in plan.config.datasets:
        own = [run for run in mains if run.variant.dataset == data.name]
        shown.append(ShownDataset(data.name, [run.key for run in own]))
        if not own:
            continue
        predictions.append(paths.part("score", "predictions").format(key=own[0].on(data.name)))
        datasets.append(plan.prepared(data.name))
        if isinstance(data, Nights):
            _add_excerpts(plan, own[0])
    inputs = {
        "sections": [paths.SECTION.format(key=name) for name in plan.sections],
        "tables": plan.table_files(TABLES),
        "predictions": predictions,
        "datasets": datasets,
    }
    reproduces_a_paper = "claims" in plan.sections  # then the methods are what the reader came for
    folded = [] if reproduces_a_paper else METHODS
    spec = PageSpec(plan.config.spec("device", "data_dir"), shown, folded)
    plan.add("page", "", spec, inputs)


def _add_excerpts(plan: Plan, run: Run) -> None:
    key = paths.slug(run.variant.dataset)
    inputs = {
        "review": paths.part("review", "review").format(key=run.key),
        "nights": plan.jobs["prepare"][key].inputs["parts"],
    }
    plan.add("excerpts", key, ExcerptsSpec(run.variant.dataset), inputs)
    plan.add_rows("excerpts", "excerpts", key, public=False)
