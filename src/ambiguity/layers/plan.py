"""The layer study: a train and a GDV job per network and seed, and an MDS job per network."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from ambiguity.checks import InputError
from ambiguity.decisions.plan import add_training, model_spec, recipe_for, weights_of
from ambiguity.layers.specs import LayersSpec, NetworkKeys
from ambiguity.models.config import ARCHITECTURES, Model, Optimiser
from ambiguity.models.specs import ModelSpec, TrainSpec
from ambiguity.workflow import paths
from ambiguity.workflow.entries import Count, Name, Seed, Several, Some, Study
from ambiguity.workflow.plan import Inputs, Plan

Network = Literal["perceptron", "autoencoder", "mlp", "mnist-cnn", "cifar-cnn"]


class ProbedModel(Model):
    """A network of the layer study. It takes the keys of a `model`, and this one."""

    modules: Several[Name] = []
    """The names of the modules whose outputs are measured, as `named_modules` gives them. By
    default each ReLU of a `Sequential`, a fine-tuned backbone's stages, or else its children."""

    @model_validator(mode="after")
    def _has_layers(self) -> Self:
        if not self.is_network:
            raise InputError(f"`{self.name}` is no network, and so has no layers.")
        return self


AnyNetwork = Annotated[
    Annotated[Network, Tag("built in")] | Annotated[ProbedModel, Tag("described")],
    Discriminator(lambda given: "built in" if isinstance(given, str) else "described"),
]


class Layers(Study):
    """Train networks, and measure on the test split how far the classes separate in each layer."""

    dataset: Name
    """The name of a data set."""
    networks: Some[AnyNetwork] = ["perceptron", "autoencoder"]
    """The paper's two, the uncertainty study's architectures, or any network described as a
    `model` is."""
    seeds: Some[Seed] = [0]
    """A network is trained for each. The pictures show the lowest."""
    widths: Annotated[list[Count], Field(min_length=1)] = [128, 64, 16]
    """The hidden layers of the perceptron, and of the autoencoder up to its bottleneck."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.6
    """In training all but the paper's two. Layers are measured without it."""
    scaling: Literal["standard", "unit", "range", "none"] = "standard"
    """How inputs are scaled. `unit` divides 8-bit values by 255, and `range` maps all to [0, 1]."""
    epochs: Count | None = None
    """An upper bound; training stops early on the validation split."""
    train: Optimiser = Optimiser()
    """The optimiser's settings."""
    gdv_points: Annotated[int, Field(ge=10)] = 20_000
    """A larger test split is measured on a stratified sample of about this size."""
    mds_points: Annotated[int, Field(ge=10, le=20_000)] = 2000
    """A larger test split is drawn as a stratified sample of about this size."""


def add_layers(plan: Plan, studies: list[Layers], folder: Path) -> None:
    """`folder` holds the config, and beside it the user's own models."""
    for study in studies:
        for network in study.networks:
            _add_network(plan, study, network, folder)
    if studies:
        datasets = [study.dataset for study in studies]
        plan.add_section("layers", "layers.section", ["layers", "planes"], about=datasets)


def _add_network(plan: Plan, study: Layers, network: str | ProbedModel, folder: Path) -> None:
    title, modules = (network, []) if isinstance(network, str) else (network.name, network.modules)
    name = f"layers/{paths.slug(study.dataset)}/{paths.slug(title)}"
    if name in plan.jobs["mds"]:
        raise InputError(f"layers: two entries name {title} for {study.dataset!r}. Keep one.")
    megabytes = plan.megabytes[study.dataset]
    for seed in sorted(study.seeds):
        key = f"{name}/{paths.branch(seed=seed)}"
        model = key
        if isinstance(network, str):
            add_training(plan, key, _training(study, network, seed, plan.seed), study.dataset)
        else:
            model = _add_described(plan, study, network, key, seed, folder)

        inputs = {"dataset": plan.dataset(study.dataset), "model": paths.MODEL.format(key=model)}
        spec = LayersSpec(NetworkKeys(study.dataset, title, seed), study.gdv_points, modules)
        plan.add("gdv", key, spec, inputs, megabytes=megabytes)
        plan.add_rows("layers", "gdv", key)
        if seed == min(study.seeds):
            plan.add(
                "mds", name, replace(spec, points=study.mds_points), inputs, megabytes=megabytes
            )
            plan.add_rows("planes", "mds", name, public=False)


def _add_described(
    plan: Plan, study: Layers, model: Model, key: str, seed: int, folder: Path
) -> str:
    """The key of the job that makes the network. That is a run's own, if it makes the same."""
    spec = replace(model_spec(plan, model, folder), dropout=study.dropout)
    if model.is_trained_here:
        recipe = recipe_for(plan, model, study.dataset, study.train.recipe(study.epochs))
        spec = replace(spec, seed=seed, recipe=recipe)
    weights = weights_of(plan, model, study.dataset)
    inputs: Inputs = {"dataset": plan.dataset(study.dataset), "weights": weights or []}
    for other, job in plan.jobs["train"].items():
        if job.inputs == inputs and job.spec | {"tests_new_sites": False} == asdict(spec):
            return other
    add_training(plan, key, spec, study.dataset, weights)
    return key


def _training(study: Layers, network: str, seed: int, split_seed: int) -> TrainSpec:
    """The paper's perceptron is an `mlp` without dropout."""
    of_the_paper = network not in ARCHITECTURES
    model = ModelSpec(
        name="mlp" if network == "perceptron" else network,
        args={"hidden": study.widths} if of_the_paper else {},
        scaling=study.scaling,
    )
    return TrainSpec(
        model=model,
        method="dropout",
        split_seed=split_seed,
        seed=seed,
        dropout=0 if of_the_paper else study.dropout,
        recipe=study.train.recipe(study.epochs),
        reconstructs=network == "autoencoder",
    )
