"""Train a network or an ensemble, or take over a network that comes trained."""

import os
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from torch import nn

from ambiguity import storage
from ambiguity.checks import InputError, listing
from ambiguity.methods.networks.devices import resolve
from ambiguity.methods.networks.factory import BUILT_IN, takes_dropout
from ambiguity.methods.networks.pretrained import Pretrained, imagenet_classes, load_weights
from ambiguity.methods.networks.training import (
    Examples,
    Loss,
    Recipe,
    State,
    cross_entropy,
    reconstruction_error,
    train_network,
)
from ambiguity.models.embedding import check_pictures
from ambiguity.models.encoding import Encoded, Encoder
from ambiguity.models.fitting import Fitted, Training
from ambiguity.models.network_storage import as_arrays, as_tensors, new_network, packed
from ambiguity.models.trained import Facts, Trained

SEEDS_APART = 1000  # so that no member of one seed's ensemble has the seed of another's

SAVE_SECONDS = 1  # epochs shorter than this are not each worth a file
REPORT_SECONDS = 5


def fit(training: Training) -> Fitted:
    if training.weights:
        return Fitted(_pretrained(training, training.weights))
    return Fitted(_trained(training))


def _trained(training: Training) -> Trained:
    spec, data = training.spec, training.data
    classes = spec.model.classes or data.classes
    if missing := [name for name in data.classes if name not in classes]:
        raise InputError(f"The model's `classes` lack some of {data.name}: {listing(missing)}.")
    train, validation = training.rows()
    encoder = Encoder(data.layout, spec.model.scaling or "standard").fit(data.blocks(train))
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
        network = new_network(spec, encoder, len(classes), training.folder, spec.seed, member)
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
        _facts(training), train_size=len(train), epochs=most_epochs, trained_on=device.type
    )
    return Trained(packed(encoder, networks), data.layout, classes, spec, facts, encoder.scaling)


def _pretrained(training: Training, file: Path) -> Trained:
    spec, data = training.spec, training.data
    weights = as_tensors(storage.read_tensors(file)[0])
    encoder = Encoder(data.layout, spec.model.scaling or "unit")
    if encoder.scaling in ("standard", "range"):
        if not len(data.split("train")):
            raise InputError(f"The model's `scaling` needs a train split, which {data.name} lacks.")
        encoder.fit(data.blocks(data.split("train")))
    if spec.model.factory or spec.model.name in BUILT_IN:
        classes = spec.model.classes or data.classes
        network = new_network(spec, encoder, len(classes), training.folder)
        load_weights(network, weights, spec.model.name)
    else:
        check_pictures(data.layout, spec.model.name)
        classes = spec.model.classes or imagenet_classes()
        pretrained = Pretrained(spec.model.name, weights, as_published=spec.as_published)
        network = pretrained.with_dropout(spec.dropout)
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
