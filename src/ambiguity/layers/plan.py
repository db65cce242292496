"""The layer study: a train and a GDV job per network and seed, and an MDS job per network."""

from typing import Annotated, Literal

from pydantic import Field

from ambiguity.checks import InputError
from ambiguity.decisions.plan import add_training
from ambiguity.layers.specs import LayersSpec, NetworkKeys
from ambiguity.models.config import ARCHITECTURES, Optimiser
from ambiguity.models.specs import ModelSpec, TrainSpec
from ambiguity.workflow import paths
from ambiguity.workflow.entries import Count, Name, Seed, Some, Study
from ambiguity.workflow.plan import Plan

Network = Literal["perceptron", "autoencoder", "mlp", "mnist-cnn", "cifar-cnn"]


class Layers(Study):
    """Train networks, and measure on the test split how far the classes separate in each layer."""

    dataset: Name
    """The name of a data set."""
    networks: Some[Network] = ["perceptron", "autoencoder"]
    """The paper's two, or the uncertainty study's architectures."""
    seeds: Some[Seed] = [0]
    """A network is trained for each. The pictures show the lowest."""
    widths: Annotated[list[Count], Field(min_length=1)] = [128, 64, 16]
    """The hidden layers of the perceptron, and of the autoencoder up to its bottleneck."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.6
    """In training `mlp`, `mnist-cnn` and `cifar-cnn`. Layers are measured without it."""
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


def add_layers(plan: Plan, studies: list[Layers]) -> None:
    for study in studies:
        for network in study.networks:
            _add_network(plan, study, network)
    if studies:
        datasets = [study.dataset for study in studies]
        plan.add_section("layers", "layers.section", ["layers", "planes"], about=datasets)


def _add_network(plan: Plan, study: Layers, network: str) -> None:
    name = f"layers/{paths.slug(study.dataset)}/{network}"
    if name in plan.jobs["mds"]:
        raise InputError(f"layers: two entries name {network} for {study.dataset!r}. Keep one.")
    megabytes = plan.megabytes[study.dataset]
    for seed in sorted(study.seeds):
        key = f"{name}/{paths.branch(seed=seed)}"
        add_training(plan, key, _training(study, network, seed, plan.seed), study.dataset)

        inputs = {"dataset": plan.dataset(study.dataset), "model": paths.MODEL.format(key=key)}
        keys = NetworkKeys(study.dataset, network, seed)
        plan.add("gdv", key, LayersSpec(keys, study.gdv_points), inputs, megabytes=megabytes)
        plan.add_rows("layers", "gdv", key)
        if seed == min(study.seeds):
            plan.add("mds", name, LayersSpec(keys, study.mds_points), inputs, megabytes=megabytes)
            plan.add_rows("planes", "mds", name, public=False)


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
