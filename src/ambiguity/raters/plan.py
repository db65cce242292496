"""The jobs of the raters study: one for each data set that several people have rated."""

from collections.abc import Sequence

from ambiguity.datasets.config import Data
from ambiguity.decisions.config import Uncertainty, all_runs
from ambiguity.raters.specs import RatersSpec
from ambiguity.workflow import paths
from ambiguity.workflow.plan import Plan

TABLES = ("raters", "rater_confusion", "rater_scores")


def add_raters(plan: Plan, datasets: Sequence[Data], uncertainty: list[Uncertainty]) -> None:
    rated = [data.name for data in datasets if data.may_have_ratings]
    for name in rated:
        key = paths.slug(name)
        predictions = _predictions(uncertainty, name)
        inputs: dict[str, str | list[str]] = {
            "dataset": plan.prepared(name),
            "predictions": list(predictions.values()),
        }
        plan.add("compare_raters", key, RatersSpec(name, list(predictions)), inputs)
        for table in TABLES:
            plan.add_rows(table, "compare_raters", key)
        plan.add_rows("rater_consensus", "compare_raters", key, public=False)
    if rated:
        plan.add_section("raters", "raters.section", [*TABLES, "rater_consensus"])


def _predictions(uncertainty: list[Uncertainty], dataset: str) -> dict[str, str]:
    """The file of each full run that is scored on the data set, as its own or by `test_on`."""
    return {
        run.key: run.part(dataset, "predictions")
        for run in all_runs(uncertainty)
        if run.is_full and dataset in run.test_sets
    }
