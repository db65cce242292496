"""The layer study: a train and a GDV job per network and seed, and an MDS job per network."""

from ambiguity.checks import InputError
from ambiguity.config.layers import Layers
from ambiguity.config.networks import ARCHITECTURES
from ambiguity.plan import paths
from ambiguity.plan.graph import Plan
from ambiguity.plan.training import add_training
from ambiguity.specs.layers import LayersSpec, NetworkKeys
from ambiguity.specs.training import ModelSpec, TrainSpec


def add_layers(plan: Plan) -> None:
    for study in plan.config.layers:
        for network in study.networks:
            _add_network(plan, study, network)
    if plan.config.layers:
        datasets = [study.dataset for study in plan.config.layers]
        plan.add_section("layers", ["layers", "planes"], about=datasets)


def _add_network(plan: Plan, study: Layers, network: str) -> None:
    name = f"layers/{paths.slug(study.dataset)}/{network}"
    if name in plan.jobs["mds"]:
        raise InputError(f"layers: two entries name {network} for {study.dataset!r}. Keep one.")
    megabytes = plan.megabytes[study.dataset]
    for seed in sorted(study.seeds):
        key = f"{name}/{paths.branch(seed=seed)}"
        add_training(plan, key, _training(study, network, seed, plan.config.seed), study.dataset)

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
