"""Train one run's model, or take over one that comes trained."""

import os
from pathlib import Path

import numpy as np

from ambiguity import storage
from ambiguity.checks import InputError, listing
from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.encoding import Encoded, Encoder
from ambiguity.datasets.splits import cross_fit, thin
from ambiguity.jobs.runner import Spec, place, run
from ambiguity.networks.devices import resolve
from ambiguity.networks.examples import Examples
from ambiguity.networks.factory import BUILT_IN
from ambiguity.networks.pretrained import Pretrained, imagenet_classes, load_weights
from ambiguity.networks.training import Recipe, cross_entropy, reconstruction_error
from ambiguity.runs.checkpoints import fit_resumably
from ambiguity.runs.embedding import check_pictures
from ambiguity.runs.trained import Trained, as_tensors


def main(spec: Spec, dataset: Path, weights: Path | None, out: Path) -> None:
    data, model, folder = Dataset(dataset), spec["model"], Path(place("folder"))
    if spec["fold"]:
        data.rows["split"] = cross_fit(data.rows, **spec["fold"], seed=spec["split_seed"])
    encoder = Encoder(data.layout, model["scaling"] or ("unit" if weights else "standard"))
    facts = {"source": data.settings, "train_size": 0, "epochs": 0, "trained_on": "elsewhere"}
    if model["factory"]:  # `predict` finds it from the results, or where it was
        facts["folders"] = [os.path.relpath(folder), str(folder)]
    trained = Trained([], encoder, model["classes"] or data.classes, spec, facts)
    if weights:
        _take_over(trained, data, weights, folder)
    else:
        _train(trained, data, out, folder)
    trained.save(out)
    for checkpoint in out.parent.glob(".checkpoint*"):
        checkpoint.unlink()


def _train(trained: Trained, data: Dataset, out: Path, folder: Path) -> None:
    spec, device, labels = trained.settings, resolve(place("device")), data.labels(trained.classes)
    if missing := [name for name in data.classes if name not in trained.classes]:
        raise InputError(f"The model's `classes` lack some of {data.name}: {listing(missing)}.")
    if len(data.classes) < 2 or not len(data.split("train")):
        raise InputError(
            f"Training needs two classes and a train split. {data.name} has "
            f"{len(data.split('train'))} train rows and the classes: {listing(data.classes)}."
        )
    for name in spec["class_fractions"]:
        data.check_class(name)
    everywhere = dict.fromkeys(data.classes, spec["train_fraction"])
    train = _thinned(data, "train", everywhere | spec["class_fractions"], spec["split_seed"])
    # A thinned class is as rare in validation, or early stopping would guard what training lacks.
    validation = _thinned(data, "validation", spec["class_fractions"], spec["split_seed"])
    trained.encoder.fit(data.blocks(train))
    examples = [
        Examples(Encoded(data, r, trained.encoder), labels[r], device) for r in (train, validation)
    ]
    identity = [spec, data.path.stat().st_mtime_ns]
    for member in range(spec["members"]):
        network = trained.new_network(folder, spec["seed"], member)
        epochs = fit_resumably(
            network,
            examples[0],
            examples[1],
            Recipe(**spec["recipe"]),
            seed=spec["seed"] * 1000 + member,
            checkpoint=out.with_name(f".checkpoint{member}.safetensors"),
            identity=identity,
            loss=reconstruction_error if spec.get("reconstructs") else cross_entropy,
        )
        trained.networks.append(network)
        trained.facts["epochs"] = max(epochs, trained.facts["epochs"])
    trained.facts |= {"train_size": len(train), "trained_on": device.type}


def _thinned(data: Dataset, split: str, fractions: dict[str, float], seed: int) -> np.ndarray:
    rows = data.split(split)
    return rows[thin(data.rows.iloc[rows], fractions, seed)]


def _take_over(trained: Trained, data: Dataset, weights: Path, folder: Path) -> None:
    model, state = trained.settings["model"], as_tensors(storage.read_tensors(weights)[0])
    if trained.encoder.scaling in ("standard", "range"):
        if not len(data.split("train")):
            raise InputError(f"The model's `scaling` needs a train split, which {data.name} lacks.")
        trained.encoder.fit(data.blocks(data.split("train")))
    if model["factory"] or model["name"] in BUILT_IN:
        network = trained.new_network(folder)
        load_weights(network, state, model["name"])
    else:
        check_pictures(data.layout, model["name"])
        trained.classes = model["classes"] or imagenet_classes()
        network = Pretrained(model["name"], state).with_dropout(trained.settings["dropout"])
    trained.networks.append(network)


if __name__ == "__main__":
    run(main)
