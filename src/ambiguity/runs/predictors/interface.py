"""What a kind of predictor is given and gives back, when it is fitted and when it is asked."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ambiguity.checks import InputError, listing
from ambiguity.datasets.dataset import Dataset, Given
from ambiguity.datasets.splits import thin
from ambiguity.runs.predictors.kinds import KINDS
from ambiguity.runs.trained import Trained
from ambiguity.specs.training import TrainSpec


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


class Inputs(Protocol):
    """Unscaled inputs in the model's layout: an array, or what reads rows when asked for them."""

    def __len__(self) -> int: ...
    def __getitem__(self, rows: Any, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Request:
    inputs: Inputs
    passes: int  # unless the predictor has a number of its own
    seed: int
    given: Given | None = None  # the probabilities that came with the inputs
    masks: str = "shared"  # as in `sample`; only results of format 1 have their "own"


class Predictor(Protocol):
    def __init__(self, trained: Trained, device: str, folder: Path | None) -> None:
        """`folder` is where the module of the user's own model lies."""

    def passes(self, request: Request) -> Iterator[np.ndarray]:
        """Blocks (n, T, K) of probabilities, in the order of the inputs."""


def fit(training: Training) -> Fitted:
    return import_module(KINDS[training.spec.method].fitting_module).fit(training)


def load(trained: Trained, device: str, folder: Path | None) -> Predictor:
    module = import_module(KINDS[trained.spec.method].passing_module)
    return module.Predictor(trained, device, folder)
