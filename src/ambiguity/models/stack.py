"""The stack of the limit study's learners, as a run's model."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ambiguity.datasets.dataset import as_columns
from ambiguity.datasets.splits import group_codes
from ambiguity.methods.signals.recognition import as_places
from ambiguity.methods.stack.model import Stack
from ambiguity.models.fitting import Fitted, HeldOut, Training
from ambiguity.models.importance import column_importances, unused_ranges
from ambiguity.models.trained import Facts, Request, Trained

BLOCK_ROWS = 50_000
KEPT_CLASSES = 16  # the leading ones, whose passes are stored, as by default for a network


def fit(training: Training) -> Fitted:
    """It stops nothing early, so the validation rows are training rows like the others."""
    from ambiguity.methods.stack.fitting import fit_stack  # applying a stack needs no scikit-learn

    data = training.data
    rows = np.sort(np.concatenate(training.rows()))
    stack, out_of_fold = fit_stack(
        data.inputs(rows),
        data.labels()[rows],
        classes=len(data.classes),
        categorical=data.layout.indices(data.layout.categories),
        texts=as_columns(data.texts.iloc[rows]),
        embedded=data.layout.text_vector_width,
        opinion={
            data.classes.index(name): column
            for name, column in data.layout.opinion_columns.items()
            if name in data.classes
        },
        signal=as_places(data.layout.signal),
        groups=group_codes(data.rows.iloc[rows]),
        seed=training.spec.seed,
        device=training.device,
    )
    device = "cuda" if training.device.startswith("cuda") else "cpu"
    facts = Facts(
        data.settings, train_size=len(rows), trained_on=device, learners=stack.learner_kinds()
    )
    importances = column_importances(data, rows, out_of_fold.probabilities())
    unused = unused_ranges(data, rows, importances)
    trained = Trained(
        stack.to_arrays(), data.layout, data.classes, training.spec, facts, unused=unused
    )
    held_out = HeldOut(rows[out_of_fold.rows], out_of_fold.pass_blocks(), KEPT_CLASSES)
    return Fitted(trained, held_out)


class Predictor:
    def __init__(self, trained: Trained, device: str, folder: Path | None) -> None:
        self._stack = Stack.from_arrays(trained.arrays)
        self._block_rows = min(BLOCK_ROWS, trained.layout.batch_rows)

    def passes(self, request: Request) -> Iterator[np.ndarray]:
        stack = self._stack if request.subset is None else self._stack.two_folds(request.subset)
        for start in range(0, len(request.inputs), self._block_rows):
            rows = slice(start, start + self._block_rows)
            texts = [each[rows] for each in request.texts]
            if request.mean_only:
                yield stack.probabilities(request.inputs[rows], texts)[:, None]
            else:
                yield from stack.pass_blocks(request.inputs[rows], texts)
