"""The model file: any predictor as named arrays, what it takes, and how to ask it for passes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ambiguity import storage
from ambiguity.datasets.conversion import converter
from ambiguity.datasets.dataset import Dataset, Given, Layout
from ambiguity.methods.stack.tokens import Texts
from ambiguity.models.kinds import KINDS
from ambiguity.models.specs import TrainSpec
from ambiguity.storage import parse


class StoredInputs:
    """Some rows of a data set in a model's layout, read when they are asked for."""

    def __init__(self, data: Dataset, rows: np.ndarray, layout: Layout) -> None:
        self._data = data
        self._rows = rows
        self._convert = converter(data.layout, layout) if layout.has_features else np.asarray

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self._convert(self._data.inputs(self._rows[rows]))

    def blocks(self) -> Iterator[np.ndarray]:
        return map(self._convert, self._data.blocks(self._rows))


@dataclass(frozen=True)
class Facts:
    """How training went, and on what. The defaults are those of a model that came trained."""

    source: dict[str, Any]  # the data set's settings, by which `predict` reads new data
    train_size: int = 0
    epochs: int = 0
    trained_on: str = "elsewhere"
    takes_dropout: bool = True  # a factory of the user's may ignore the rate that is asked for
    folders: list[str] = field(default_factory=list)  # where the user's own module lay
    started_from: str = ""  # of a fine-tuned network: the file of those weights, within the results
    # With its 95% interval, from refits that hold out each of the data set's few recurring groups.
    new_site_accuracy: list[float] | None = None
    learners: list[str] = field(default_factory=list)  # the kinds that have weight in a stack


@dataclass(frozen=True)
class Trained:
    arrays: dict[str, np.ndarray]  # only its kind of predictor knows what they mean
    layout: Layout  # of the inputs that it takes
    classes: list[str]  # in the order of its probabilities
    spec: TrainSpec
    facts: Facts
    scaling: str = "none"  # of a network's inputs
    # The range in training of each feature that the model hardly uses. New values are clipped to
    # it, so that they cannot move the model, and need no check.
    unused: dict[str, tuple[float, float]] = field(default_factory=dict)

    def clipped(self, inputs: np.ndarray) -> np.ndarray:
        """The inputs as the model sees them."""
        if not self.unused:
            return inputs
        columns = self.layout.indices(self.unused)
        lowest, highest = np.transpose(list(self.unused.values()))
        inputs = inputs.copy()
        inputs[:, columns] = inputs[:, columns].clip(lowest, highest)
        return inputs

    @property
    def about(self) -> dict[str, Any]:
        """All but the arrays, as it is stored beside them."""
        return {
            "layout": self.layout,
            "scaling": self.scaling,
            "classes": self.classes,
            "settings": self.spec,
            "facts": self.facts,
            "unused": self.unused,
        }

    def save(self, path: Path) -> None:
        storage.write_tensors(path, self.arrays, self.about)

    @classmethod
    def load(cls, path: Path) -> "Trained":
        return cls.of(*storage.read_tensors(path))

    @classmethod
    def of(cls, arrays: dict[str, np.ndarray], about: dict[str, Any]) -> "Trained":
        return cls(
            arrays=arrays,
            layout=Layout(**about["layout"]),
            classes=about["classes"],
            spec=parse(TrainSpec, about["settings"]),
            facts=parse(Facts, about["facts"]),
            scaling=about["scaling"],
            unused={name: tuple(ends) for name, ends in about.get("unused", {}).items()},
        )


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
    texts: Texts = ()  # likewise the free texts of `Layout.texts`
    masks: str = "shared"  # as in `sample`; only results of format 1 have their "own"
    mean_only: bool = False  # a predictor that knows the passes' mean may give it as the only one
    subset: int | None = None  # for that mean, an ensemble may ask only the members of this number


class Predictor(Protocol):
    """What the module of each kind of model has under this name."""

    def __init__(self, trained: Trained, device: str, folder: Path | None) -> None:
        """`folder` is where the module of the user's own model lies."""

    def passes(self, request: Request) -> Iterator[np.ndarray]:
        """Blocks (n, T, K) of probabilities, in the order of the inputs."""


class LoadedModel:
    """A model that is ready to answer. Every prediction of it, in a job or later, is made here."""

    def __init__(self, trained: Trained, device: str, folder: Path | None = None) -> None:
        kind = KINDS[trained.spec.method]
        self._trained = trained
        self._predictor: Predictor = import_module(kind.passing_module).Predictor(
            trained, device, folder
        )

    def passes(self, request: Request) -> Iterator[np.ndarray]:
        """Blocks (n, T, K) of probabilities, in the order of the inputs."""
        clipped = _ClippedInputs(request.inputs, self._trained)
        return self._predictor.passes(replace(request, inputs=clipped))

    def probabilities(self, request: Request) -> np.ndarray:
        """The mean (N, K) of the passes."""
        blocks = self.passes(replace(request, mean_only=True))
        return np.concatenate([block.mean(axis=1) for block in blocks])


@dataclass(frozen=True)
class _ClippedInputs:
    inputs: Inputs
    trained: Trained

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, rows: Any) -> np.ndarray:
        inputs = self.trained.clipped(self.inputs[rows])
        layout = self.trained.layout
        # The explainer asks about a signal's rows in flattened form.
        return inputs.reshape(len(inputs), *layout.shape) if layout.signal else inputs
