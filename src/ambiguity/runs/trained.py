"""The model file: any predictor as named arrays, with what it takes and how it was made."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ambiguity import storage
from ambiguity.datasets.dataset import Layout
from ambiguity.specs.parsing import parse
from ambiguity.specs.training import TrainSpec


@dataclass(frozen=True)
class Facts:
    """How training went, and on what. The defaults are those of a model that came trained."""

    source: dict[str, Any]  # the data set's settings, by which `predict` reads new data
    train_size: int = 0
    epochs: int = 0
    trained_on: str = "elsewhere"
    takes_dropout: bool = True  # a factory of the user's may ignore the rate that is asked for
    folders: list[str] = field(default_factory=list)  # where the user's own module lay


@dataclass(frozen=True)
class Trained:
    arrays: dict[str, np.ndarray]  # only its kind of predictor knows what they mean
    layout: Layout  # of the inputs that it takes
    classes: list[str]  # in the order of its probabilities
    spec: TrainSpec
    facts: Facts
    scaling: str = "none"  # of a network's inputs

    def save(self, path: Path) -> None:
        about = {
            "layout": self.layout,
            "scaling": self.scaling,
            "classes": self.classes,
            "settings": self.spec,
            "facts": self.facts,
        }
        storage.write_tensors(path, self.arrays, about)

    @classmethod
    def load(cls, path: Path) -> "Trained":
        arrays, about = storage.read_tensors(path)
        return cls(
            arrays=arrays,
            layout=Layout(**about["layout"]),
            classes=about["classes"],
            spec=parse(TrainSpec, about["settings"]),
            facts=parse(Facts, about["facts"]),
            scaling=about["scaling"],
        )
