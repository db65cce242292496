"""Train a network or an ensemble, or take over a network that comes trained."""

import os
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from torch import nn

from ambiguity import storage
from ambiguity.checks import InputError, listing
from ambiguity.datasets.dataset import Layout
from ambiguity.methods.networks.devices import resolve
from ambiguity.methods.networks.factory import BUILT_IN, takes_dropout
from ambiguity.methods.networks.pretrained import imagenet_classes, load_weights
from ambiguity.methods.networks.training import (
    Examples,
    Loss,
    Recipe,
    State,
    cross_entropy,
    reconstruction_error,
    train_network,
)
from ambiguity.methods.networks.transformers_vision import unpacked
from ambiguity.models.embedding import check_pictures
from ambiguity.models.encoding import Encoded, Encoder
from ambiguity.models.fitting import Fitted, Training
from ambiguity.models.network_storage import as_arrays, as_tensors, new_network, packed
from ambiguity.models.specs import ModelSpec
from ambiguity.models.trained import Facts, Trained

SEEDS_APART = 1000  # so that no member of one seed's ensemble has the seed of another's

SAVE_SECONDS = 1  # epochs shorter than this are not each worth a file
REPORT_SECONDS = 5


def fit(training: Training) -> Fitted:
    weights = as_tensors(storage.read_tensors(training.weights)[0]) if training.weights else None
    if weights and not training.spec.model.finetune:
        return Fitted(_pretrained(training, weights))
    return Fitted(_trained(training, weights))


def _trained(training: Training, weights: State | None) -> Trained:
    """Fine-tuning starts from the `weights`."""
    data = training.data
    spec = replace(training.spec, description=unpacked(weights)[1])
    classes = spec.model.classes or data.classes
    if missing := [name for name in data.classes if name not in classes]:
        raise InputError(f"The model's `classes` lack some of {data.name}: {listing(missing)}.")
    train, validation = training.rows()
    encoder = _encoder(spec.model, data.layout, "standard").fit(data.blocks(train))
    labels = data.labels(classes)
    device = resolve(training.device)
    train_examples = Examples(Encoded.of(data, train, encoder), labels[train], device)
    validation_examples = Examples(
        Encoded.of(data, validation, encoder), labels[validation], device
    )
    chosen = {name: value for name, value in asdict(spec.recipe).items() if value is not None}

    networks = []
    most_epochs = 0
    for member in range(spec.members):
        network = new_network(
            spec, encoder, len(classes), training.folder, spec.seed, member, weights=weights
        )
        epochs = fit_resumably(
            network,
            train_examples,
            validation_examples,
            Recipe(**chosen),
            seed=spec.seed * SEEDS_APART + member,
            checkpoint=training.checkpoints / f".checkpoint{member}.safetensors",
            identity=[asdict(spec), training.data_version],
            loss=reconstruction_error if spec.reconstructs else cross_entropy,
        )
        networks.append(network)
        most_epochs = max(most_epochs, epochs)
    facts = replace(
        _facts(training),
        train_size=len(train),
        epochs=most_epochs,
        trained_on=device.type,
        started_from=str(training.weights or ""),
    )
    return Trained(packed(encoder, networks), data.layout, classes, spec, facts, encoder.scaling)


def _encoder(model: ModelSpec, layout: Layout, default: str) -> Encoder:
    if not model.factory and model.name not in BUILT_IN:  # which normalises its inputs itself
        check_pictures(layout, model.name)
        return Encoder(layout, model.scaling or "unit")
    if model.mean and model.std:
        return Encoder.with_statistics(layout, model.mean, model.std)
    return Encoder(layout, model.scaling or default)


def _pretrained(training: Training, weights: State) -> Trained:
    spec, data = training.spec, training.data
    is_own = spec.model.factory or spec.model.name in BUILT_IN
    if is_own and data.layout.is_image and not (spec.model.scaling or spec.model.mean):
        raise InputError(
            f"{spec.model.name} comes trained, so say how its images were scaled. For ImageNet's "
            "way, give the model `mean: [0.485, 0.456, 0.406]` and `std: [0.229, 0.224, 0.225]`. "
            "For plain pixels from 0 to 1, give `scaling: unit`."
        )
    encoder = _encoder(spec.model, data.layout, "unit")
    if encoder.scaling in ("standard", "range"):
        if not len(data.split("train")):
            raise InputError(f"The model's `scaling` needs a train split, which {data.name} lacks.")
        encoder.fit(data.blocks(data.split("train")))
    if is_own:
        classes = spec.model.classes or data.classes
        network = new_network(spec, encoder, len(classes), training.folder)
        load_weights(network, weights, spec.model.name)
    else:
        classes = spec.model.classes or imagenet_classes()
        network = new_network(spec, encoder, len(classes), training.folder, weights=weights)
    arrays = packed(encoder, [network])
    return Trained(arrays, data.layout, classes, spec, _facts(training), encoder.scaling)


def _facts(training: Training) -> Facts:
    """The facts record where the user's module lay: relative to the results, and absolutely."""
    model = training.spec.model
    if not model.factory:
        return Facts(training.data.settings)
    return Facts(
        training.data.settings,
        takes_dropout=takes_dropout(model.factory, model.args, training.folder),
        folders=[os.path.relpath(training.folder), str(training.folder)],
    )


def fit_resumably(
    model: nn.Module,
    train: Examples,
    validation: Examples,
    recipe: Recipe,
    *,
    seed: int,
    checkpoint: Path,
    identity: Any,
    loss: Loss = cross_entropy,
) -> int:
    """Train a network, and return its number of epochs. The caller removes the checkpoint.

    Training resumes from the checkpoint if that was written for the same `identity`.
    """
    title = "/".join(checkpoint.parts[1:-1])  # the run's key
    resume = None
    if checkpoint.exists():
        arrays, about = storage.read_tensors(checkpoint)
        if about["identity"] == identity:
            print(f"{title}: resuming after epoch {about['epoch']}", flush=True)
            resume = as_tensors(arrays)
    saved = reported = time.monotonic()

    def after_epoch(epoch: int, epochs: int, loss: float, state: State) -> None:
        nonlocal saved, reported
        if time.monotonic() - saved > SAVE_SECONDS:
            storage.write_tensors(
                checkpoint, as_arrays(state), {"identity": identity, "epoch": epoch}
            )
            saved = time.monotonic()
        if time.monotonic() - reported > REPORT_SECONDS:
            print(f"{title}: epoch {epoch} of at most {epochs}, loss {loss:.4g}", flush=True)
            reported = time.monotonic()

    return train_network(
        model,
        train,
        validation,
        recipe,
        seed=seed,
        loss=loss,
        resume=resume,
        after_epoch=after_epoch,
    )
