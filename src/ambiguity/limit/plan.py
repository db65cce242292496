"""The limit study's entry in the config, and its jobs: an estimate, and each run's headroom."""

from typing import Annotated

from pydantic import Field

from ambiguity.checks import InputError
from ambiguity.decisions.config import Run, Uncertainty, all_runs
from ambiguity.limit.names import CLASSIFIERS, Classifier, Priors
from ambiguity.limit.specs import ComparedRun, EstimateSpec, HeadroomSpec
from ambiguity.workflow import paths
from ambiguity.workflow.entries import Name, Some, Study
from ambiguity.workflow.plan import Inputs, Plan

TABLES = ("limit", "classifiers", "limit_confusion", "limit_curve", "limit_readings")

HEADROOM_TABLES = ("headroom", "balanced_headroom", "avoidable_errors")


class Limit(Study):
    """How accurate any classifier can get on a data set. It cross-validates over all splits."""

    dataset: Name
    """The name of the data set."""
    classifiers: Some[Classifier] = list(CLASSIFIERS)
    """The paper's classifiers to score beside the estimate, which does not depend on them."""
    priors: Priors = "train"
    """Of the Bayes classifiers: the classes' shares in training, or the same for all."""
    rows: Annotated[int, Field(ge=100)] | None = 20_000
    """A larger data set is sampled down to about this many rows. Null uses them all."""


def add_limit(plan: Plan, studies: list[Limit], uncertainty: list[Uncertainty]) -> None:
    runs = all_runs(uncertainty)
    for index, study in enumerate(studies):
        key = paths.slug(study.dataset)
        if key in plan.jobs["estimate"]:
            raise InputError(f"limit[{index}]: {study.dataset!r} already has a limit study.")
        spec = EstimateSpec(list(study.classifiers), study.priors, study.rows, plan.seed)
        inputs = {"dataset": plan.dataset(study.dataset), **_fitted_stack(runs, study.dataset)}
        plan.add("estimate", key, spec, inputs, megabytes=plan.megabytes[study.dataset])
        for table in (*TABLES, "limit_predictions"):
            plan.add_rows(table, "estimate", key)
        plan.add_rows("limit_notes", "estimate", key, public=False)
    _add_headroom(plan, studies, runs)
    if studies:
        plan.add_section("limit", "limit.section", TABLES)


def _fitted_stack(runs: list[Run], dataset: str) -> Inputs:
    """The files of a run that fits the same stack to all rows, which then is fitted only once."""
    for run in runs:
        is_alike = run.variant.dataset == dataset and run.variant.method == "stack"
        if is_alike and not run.study.is_thinned:
            held_out = paths.part("train", "held_out").format(key=run.key)
            return {"model": paths.MODEL.format(key=run.key), "held_out": held_out}
    return {"model": [], "held_out": []}


def _add_headroom(plan: Plan, studies: list[Limit], runs: list[Run]) -> None:
    full_runs = [run for run in runs if run.is_full and not run.study.per]  # it knows rows
    for limit in studies:
        own = [run for run in full_runs if run.variant.dataset == limit.dataset]
        if not own:
            continue
        key = paths.slug(limit.dataset)
        inputs = {
            "predictions": [run.part(limit.dataset, "predictions") for run in own],
            "limit": paths.part("estimate", "limit").format(key=key),
            "limit_predictions": paths.part("estimate", "limit_predictions").format(key=key),
        }
        spec = HeadroomSpec(limit.dataset, [ComparedRun(run.key, run.study.by) for run in own])
        plan.add("headroom", key, spec, inputs, megabytes=plan.megabytes[limit.dataset])
        for table in HEADROOM_TABLES:
            plan.add_rows(table, "headroom", key)
