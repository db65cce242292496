"""Train a network or an ensemble, or take over a network that comes trained."""

import os
from dataclasses import asdict, replace
from pathlib import Path

from ambiguity import storage
from ambiguity.checks import InputError, listing
from ambiguity.datasets.encoding import Encoded, Encoder
from ambiguity.networks.devices import resolve
from ambiguity.networks.examples import Examples
from ambiguity.networks.factory import BUILT_IN, takes_dropout
from ambiguity.networks.pretrained import Pretrained, imagenet_classes, load_weights
from ambiguity.networks.training import Recipe, cross_entropy, reconstruction_error
from ambiguity.runs.checkpoints import fit_resumably
from ambiguity.runs.embedding import check_pictures
from ambiguity.runs.predictors.interface import Fitted, Training
from ambiguity.runs.predictors.network_storage import as_tensors, new_network, packed
from ambiguity.runs.trained import Facts, Trained

SEEDS_APART = 1000  # so that no member of one seed's ensemble has the seed of another's


def fit(training: Training) -> Fitted:
    if training.weights:
        return Fitted(_taken_over(training, training.weights))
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
    train_examples = Examples(Encoded(data, train, encoder), labels[train], device)
    validation_examples = Examples(Encoded(data, validation, encoder), labels[validation], device)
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
            checkpoint=training.scratch / f".checkpoint{member}.safetensors",
            identity=[asdict(spec), data.path.stat().st_mtime_ns],
            loss=reconstruction_error if spec.reconstructs else cross_entropy,
        )
        networks.append(network)
        most_epochs = max(most_epochs, epochs)
    facts = replace(
        _facts(training), train_size=len(train), epochs=most_epochs, trained_on=device.type
    )
    return Trained(packed(encoder, networks), data.layout, classes, spec, facts, encoder.scaling)


def _taken_over(training: Training, file: Path) -> Trained:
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
    """`predict` looks for the user's module as it lay to the results, and then where it was."""
    model = training.spec.model
    if not model.factory:
        return Facts(training.data.settings)
    return Facts(
        training.data.settings,
        takes_dropout=takes_dropout(model.factory, model.args, training.folder),
        folders=[os.path.relpath(training.folder), str(training.folder)],
    )
