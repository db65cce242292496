"""Fitting a predictor: what each kind is given and gives back, and the job that stores it."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np

from ambiguity.checks import InputError, listing
from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.splits import thin
from ambiguity.models.kinds import KINDS
from ambiguity.models.samples import write_samples
from ambiguity.models.specs import TrainSpec
from ambiguity.models.trained import Trained, with_splits_of
from ambiguity.workflow.runner import place


@dataclass(frozen=True)
class Training:
    spec: TrainSpec
    data: Dataset
    weights: Path | None  # of a model that comes trained
    scratch: Path  # a folder for checkpoints
    folder: Path  # of the config, and of the user's own module
    device: str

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

    rows: np.ndarray  # (N,) their places in the data set
    passes: np.ndarray  # (N, T, K)


@dataclass(frozen=True)
class Fitted:
    trained: Trained
    held_out: HeldOut | None = None


def fit(training: Training) -> Fitted:
    return import_module(KINDS[training.spec.method].fitting_module).fit(training)


def train(spec: TrainSpec, dataset: Path, weights: Path | None, out: Path, held_out: Path) -> None:
    training = Training(
        spec=spec,
        data=with_splits_of(spec, dataset),
        weights=weights,
        scratch=out.parent,
        folder=Path(place("folder")),
        device=place("device"),
    )
    fitted = fit(training)
    fitted.trained.save(out)
    if fitted.held_out:
        write_samples(held_out, [fitted.held_out.passes], fitted.held_out.rows, keep=None, about={})
    else:  # the rule has this output for every kind of predictor
        write_samples(held_out, blocks=[], rows=np.arange(0), keep=None, about={})
    for checkpoint in out.parent.glob(".checkpoint*"):
        checkpoint.unlink()
