"""The job that fits a predictor, which the uncertainty and layer studies share."""

from ambiguity.plan.graph import Inputs, Plan
from ambiguity.runs.predictors.kinds import KINDS
from ambiguity.specs.training import TrainSpec


def add_training(
    plan: Plan, key: str, spec: TrainSpec, dataset: str, weights: str | None = None
) -> None:
    inputs: Inputs = {"dataset": plan.dataset(dataset), "weights": weights or []}
    megabytes = plan.megabytes[dataset] * spec.train_fraction
    module = KINDS[spec.method].fitting_module
    plan.add("train", key, spec, inputs, megabytes=megabytes, imports=[module])
