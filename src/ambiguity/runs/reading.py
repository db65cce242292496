"""A data set as one run sees it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ambiguity.datasets.conversion import converter
from ambiguity.datasets.dataset import Dataset, Layout
from ambiguity.datasets.splits import Provenance, fold_splits
from ambiguity.specs.training import TrainSpec


def with_splits_of(spec: TrainSpec, path: Path) -> Dataset:
    """The data set, split as this model needs it: for a fold's model, that fold is the test set."""
    data = Dataset(path)
    if spec.fold:
        rows = data.rows
        if Provenance.of(data.facts).given_test:
            rows = rows[rows["split"] != "test"]
        data.rows["split"] = fold_splits(rows, spec.fold.folds, spec.fold.fold, spec.split_seed)
    return data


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
