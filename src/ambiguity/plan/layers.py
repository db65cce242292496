"""The layer study: a train and a GDV job per network and seed, and an MDS job per network."""

from typing import Any

from ambiguity.checks import InputError
from ambiguity.config.layers import Layers
from ambiguity.config.networks import ARCHITECTURES
from ambiguity.plan import paths
from ambiguity.plan.graph import Plan


def add_layers(plan: Plan) -> None:
    for study in plan.config.layers:
        for network in study.networks:
            _add_network(plan, study, network)
    if plan.config.layers:
        plan.add_section("layers", ["layers", "planes"], {})


def _add_network(plan: Plan, study: Layers, network: str) -> None:
    name, megabytes = f"layers/{paths.slug(study.dataset)}/{network}", plan.megabytes[study.dataset]
    if name in plan.jobs["mds"]:
        raise InputError(f"layers: two entries name {network} for {study.dataset!r}. Keep one.")
    dataset = {"dataset": plan.dataset(study.dataset)}
    for seed in sorted(study.seeds):
        key = f"{name}/{paths.branch(seed=seed)}"
        training = _training(study, network) | {"seed": seed, "split_seed": plan.config.seed}
        plan.add("train", key, training, dataset | {"weights": []}, megabytes=megabytes)

        inputs = dataset | {"model": paths.MODEL.format(key=key)}
        about = {"keys": {"dataset": study.dataset, "network": network, "seed": seed}}
        plan.add("gdv", key, about | {"points": study.gdv_points}, inputs, megabytes=megabytes)
        plan.add_rows("layers", "gdv", key)
        if seed == min(study.seeds):
            plan.add("mds", name, about | {"points": study.mds_points}, inputs, megabytes=megabytes)
            plan.add_rows("planes", "mds", name, public=False)


def _training(study: Layers, network: str) -> dict[str, Any]:
    """The settings of a train job. The paper's perceptron is an `mlp` without dropout."""
    of_the_paper = network not in ARCHITECTURES
    model = {
        "name": "mlp" if network == "perceptron" else network,
        "args": {"hidden": study.widths} if of_the_paper else {},
        "scaling": study.scaling,
        "factory": None,
        "classes": None,
    }
    return {
        "model": model,
        "method": "dropout",
        "dropout": 0 if of_the_paper else study.dropout,
        "reconstructs": network == "autoencoder",
        "recipe": study.train.spec() | {"epochs": study.epochs},
        "members": 1,
        "fold": None,
        "train_fraction": 1,
        "class_fractions": {},
    }
