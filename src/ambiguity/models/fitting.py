"""Fitting a predictor: what each kind is given and gives back, and the job that stores it."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ambiguity.checks import InputError, listing
from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.splits import thin
from ambiguity.methods.folds import FOLDS
from ambiguity.models.kinds import KINDS
from ambiguity.models.samples import Samples, condensed, draw_samples, write_samples
from ambiguity.models.specs import Fold, SampleSpec, TrainSpec
from ambiguity.models.trained import Trained
from ambiguity.models.validation import accuracy_by_site, as_trained_on, by_site
from ambiguity.workflow.runner import place

SITE_PASSES = 10  # of a network on new sites, whose mean gives its answer
SITE_CHECKPOINTS = ".new sites"  # a folder beside the model's own


@dataclass(frozen=True)
class Training:
    """What a kind of model is fitted from. `data` has the splits of `as_trained_on`."""

    spec: TrainSpec
    data: Dataset
    device: str = "cpu"
    # Only networks use the rest.
    weights: Path | None = None  # of a model that comes trained
    folder: Path = Path()  # of the config, and of the user's own module
    checkpoints: Path = Path()  # a folder for them
    data_version: int = 0  # a checkpoint counts only for the same one

    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The train and validation rows, thinned as the run asks. No others may be learnt from."""
        data, spec = self.data, self.spec
        if len(data.classes) < 2 or not len(data.split("train")):
            raise InputError(
                f"Training needs two classes and a train split. {data.name} has "
                f"{len(data.split('train'))} train rows and the classes: {listing(data.classes)}."
            )
        if not data.layout.has_features:
            raise InputError(f"{data.name} has no features to train {spec.model.name} on.")
        for name in spec.class_fractions:
            data.check_class(name)
        everywhere = dict.fromkeys(data.classes, spec.train_fraction)
        train = self._thinned("train", everywhere | spec.class_fractions)
        # A thinned class is as rare in validation, or early stopping would guard what train lacks.
        validation = self._thinned("validation", spec.class_fractions)
        return train, validation

    def _thinned(self, split: str, fractions: dict[str, float]) -> np.ndarray:
        rows = self.data.split(split)
        return rows[thin(self.data.rows.iloc[rows], fractions, self.spec.split_seed)]


@dataclass(frozen=True)
class HeldOut:
    """Passes for train and validation rows, each from a part of the model that never saw it."""

    rows: np.ndarray  # (N,) their indices in the data set
    passes: Iterable[np.ndarray]  # blocks (n, T, K), which may be read only once
    kept_classes: int | None = None

    def samples(self) -> Samples:
        return condensed(self.passes, self.rows, self.kept_classes)


@dataclass(frozen=True)
class Fitted:
    trained: Trained
    held_out: HeldOut | None = None


def fit(spec: TrainSpec, data: Dataset, **options: Any) -> Fitted:
    """Fit a model on the rows that its validation scheme allows. `options` are of `Training`."""
    training = Training(spec, as_trained_on(data, spec), **options)
    fitted = _fit(training)
    if spec.tests_new_sites and (sites := by_site(training.data)):
        as_split = replace(spec, resplits=False)
        accuracy = _new_site_accuracy(replace(training, spec=as_split, data=sites))
        facts = replace(fitted.trained.facts, new_site_accuracy=accuracy)
        return replace(fitted, trained=replace(fitted.trained, facts=facts))
    return fitted


def _fit(training: Training) -> Fitted:
    return import_module(KINDS[training.spec.method].fitting_module).fit(training)


def _new_site_accuracy(training: Training) -> list[float]:
    """Cross-validate the same model with the sites, which are its data's groups, held out."""
    data = training.data
    labels = data.labels(training.spec.model.classes)
    rows, is_right = [], []
    for own_rows, batch in _out_of_fold(training):
        rows.append(own_rows)
        is_right.append(batch.mean.argmax(axis=1) == labels[own_rows])
    return accuracy_by_site(data, np.concatenate(rows), np.concatenate(is_right))


def _out_of_fold(training: Training) -> Samples:
    spec, data = training.spec, training.data
    if KINDS[spec.method].predicts_every_row:
        held_out = _fit(training).held_out
        assert held_out
        yield from held_out.samples()
        return
    count = min(FOLDS, data.rows["group"].nunique())
    sampling = SampleSpec(["test"], SITE_PASSES, None, is_external=False, seed=spec.seed)
    training = replace(training, checkpoints=training.checkpoints / SITE_CHECKPOINTS)
    for fold in range(count):
        own = replace(spec, fold=Fold(count, fold))
        trained = _fit(replace(training, spec=own, data=as_trained_on(data, own))).trained
        yield from draw_samples(trained, data, sampling, training.device, training.folder)


def train(spec: TrainSpec, dataset: Path, weights: Path | None, out: Path, held_out: Path) -> None:
    """The job that fits a model, and stores it with its out-of-fold passes, if it has any."""
    fitted = fit(
        spec,
        Dataset(dataset),
        device=place("device") if KINDS[spec.method].fits_on_gpu else "cpu",
        weights=weights,
        folder=Path(place("folder")),
        checkpoints=out.parent,
        data_version=dataset.stat().st_mtime_ns,
    )
    fitted.trained.save(out)
    write_samples(held_out, fitted.held_out.samples() if fitted.held_out else (), about={})
    for checkpoint in out.parent.glob(".checkpoint*"):
        checkpoint.unlink()
    shutil.rmtree(out.parent / SITE_CHECKPOINTS, ignore_errors=True)
