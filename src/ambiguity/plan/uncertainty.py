"""The runs of the uncertainty study, each with its own train, sample and score jobs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from ambiguity.config.uncertainty import Uncertainty, Variant
from ambiguity.plan import paths
from ambiguity.plan.datasets import add_weights
from ambiguity.plan.digests import code_digest
from ambiguity.plan.graph import Plan
from ambiguity.uncertainty.scores import bins_warning, suitable_bins

TABLES = ("predictions", "uncertainty", "rankings")


@dataclass(frozen=True)
class Run:
    study: Uncertainty
    variant: Variant
    dropout: float
    train_fraction: float
    class_fraction: float
    seed: int

    @property
    def key(self) -> str:
        grid = {"dropout": self.dropout, "train": self.train_fraction, "class": self.class_fraction}
        return f"{paths.slug(self.variant.name)}/{paths.branch(**grid, seed=self.seed)}"

    @property
    def is_full(self) -> bool:
        return self.train_fraction == self.class_fraction == 1

    @property
    def passes(self) -> int:
        return self.study.members if self.variant.method == "ensemble" else self.study.passes

    @property
    def bins(self) -> int:
        return self.study.bins or suitable_bins(self.passes)

    def on(self, test_set: str) -> str:
        """The key of its jobs on one test set."""
        return f"{self.key}/on-{paths.slug(test_set)}"

    def keys(self, test_set: str) -> dict[str, Any]:
        """The columns that name it in every table."""
        return {
            "run": self.key,
            "name": self.variant.name,
            "dataset": self.variant.dataset,
            "test_set": test_set,
            "model": self.variant.model.name,
            "method": self.variant.method,
            "dropout": self.dropout,
            "train_fraction": self.train_fraction,
            "rare_class": self.study.rare_class,
            "class_fraction": self.class_fraction,
            "seed": self.seed,
        }


def runs(study: Uncertainty, variant: Variant) -> Iterator[Run]:
    """The two sweeps share their full run. The run with the most training data comes first."""
    rates = [0.0] if variant.method == "bayes-by-backprop" else sorted(study.dropout)
    thinnings = {(fraction, 1.0) for fraction in study.train_fractions}
    thinnings |= {(1.0, fraction) for fraction in study.class_fractions}
    grid = product(sorted(thinnings, reverse=True), rates, sorted(study.seeds))
    for thinning, rate, seed in grid:
        yield Run(study, variant, rate, *thinning, seed)


def main_runs(plan: Plan) -> list[Run]:
    """The run that stands for each named study in examples and lists."""
    return [next(runs(study, v)) for study in plan.config.uncertainty for v in study.variants()]


def add_uncertainty(plan: Plan, folder: Path) -> None:
    """`folder` holds the config, and beside it the user's own models."""
    shown, reviewed = [], set()
    for main in main_runs(plan):
        study, name = main.study, main.variant.dataset
        for run in runs(study, main.variant):
            _add_run(plan, run, folder)
        warning = bins_warning(main.bins, main.passes)
        plan.warnings += [f"{main.variant.name}: {warning}"] if warning else []
        shown.append({"run": main.key, "by": study.by, "warning": warning})
        scored = plan.jobs["score"][main.on(name)].inputs
        inputs = {
            "predictions": paths.part("score", "predictions").format(key=main.on(name)),
            "samples": scored["samples"],
            "dataset": plan.prepared(name),
        }
        plan.add("review", main.key, {"count": study.review, "bins": main.bins}, inputs)
        plan.add_rows("examples", "review", main.key, public=False)
        if name not in reviewed:
            reviewed.add(name)
            plan.add_rows("review", "review", main.key)
    if shown:
        plan.add_section("uncertainty", [*TABLES, "review", "examples"], {"studies": shown})


def _add_run(plan: Plan, run: Run, folder: Path) -> None:
    study, own = run.study, run.variant.dataset
    training, trained_on = _training(plan, run, folder)
    trained_megabytes = plan.megabytes[own] * run.train_fraction
    plan.add("train", run.key, training, trained_on, megabytes=trained_megabytes)

    def sample(key: str, model: str, test_set: str, splits: list[str]) -> str:
        settings = {"passes": run.passes, "kept_classes": study.kept_classes, "seed": run.seed}
        inputs = {"model": paths.MODEL.format(key=model), "dataset": plan.dataset(test_set)}
        plan.add(
            "sample", key, settings | {"splits": splits}, inputs, megabytes=plan.megabytes[test_set]
        )
        return paths.part("sample", "samples").format(key=key)

    held_out = ["validation", "calibration"] if run.is_full else []  # a thinned run refers nothing
    own_samples = [sample(run.on(own), run.key, own, [*held_out, "test"])]
    for fold in range(study.folds or 0):
        key, part = f"{run.key}/fold{fold}", {"fold": {"folds": study.folds, "fold": fold}}
        plan.add("train", key, training | part, trained_on, megabytes=trained_megabytes)
        own_samples.append(sample(key, key, own, ["test"]))
    samples = {own: own_samples[1:] or own_samples}
    for other in set(study.test_on) - {own}:
        samples[other] = [sample(run.on(other), run.key, other, ["test"])]

    scoring = {"bins": run.bins, "risk": study.risk if run.is_full else None, "score": study.score}
    for test_set in sorted(samples, key=lambda name: (name != own, name)):
        inputs = {
            "samples": samples[test_set],
            "dataset": plan.dataset(test_set),
            "own_samples": own_samples,
            "own_dataset": plan.dataset(own),
        }
        key, keys = run.on(test_set), list(run.keys(test_set).items())  # a list keeps its order
        plan.add("score", key, scoring | {"keys": keys}, inputs, megabytes=plan.megabytes[test_set])
        for table in TABLES:
            plan.add_rows(table, "score", key)


def _training(plan: Plan, run: Run, folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings and inputs of a train job: only what bears on its model."""
    study, (_, dataset, model, method) = run.study, run.variant
    inputs: dict[str, Any] = {"dataset": plan.dataset(dataset), "weights": []}
    settings: dict[str, Any] = {
        "model": model.spec("weights"),
        "method": method,
        "dropout": run.dropout,
        "fold": None,
        "split_seed": plan.config.seed,
    }
    if model.factory:
        settings["factory_code"] = code_digest(model.factory.partition(":")[0], root=folder)
    if not model.is_trained_here:
        return settings, inputs | {"weights": add_weights(plan, model)}
    recipe = study.train.spec() | {"epochs": study.epochs}
    if recipe["augment"] is None:
        data = plan.config.dataset(dataset)
        recipe["augment"] = ["flip"] if data.kind == "cifar10" and not data.backbone else []
    if method == "bayes-by-backprop":
        recipe |= {"kl_weight": study.kl_weight, "prior_std": study.prior_std}
    return settings | {
        "recipe": recipe,
        "members": study.members if method == "ensemble" else 1,
        "train_fraction": run.train_fraction,
        "class_fractions": {study.rare_class: run.class_fraction} if run.class_fraction < 1 else {},
        "seed": run.seed,
    }, inputs
