"""The user's own model, which is known only by the probabilities that come with each row."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ambiguity.checks import InputError, listing
from ambiguity.models.fitting import Fitted, HeldOut, Training
from ambiguity.models.trained import Facts, Request, Trained

WHERE_FROM = (
    "Name a table's columns with `probabilities` or `logits`, or put `probabilities` and `classes` "
    "in an .npz file."
)


def fit(training: Training) -> Fitted:
    """Nothing is learnt. The user's model saw none of the rows, so all of them are held out."""
    data = training.data
    if data.given is None:
        raise InputError(
            f"`model: given` needs probabilities, and {data.name} has none. {WHERE_FROM}"
        )
    trained = Trained({}, data.layout, data.given.classes, training.spec, Facts(data.settings))
    rows = data.split("train", "validation")
    return Fitted(trained, HeldOut(rows, data.given.probabilities[rows]))


class Predictor:
    def __init__(self, trained: Trained, device: str, folder: Path | None) -> None:
        self._classes = trained.classes

    def passes(self, request: Request) -> Iterator[np.ndarray]:
        given = request.given
        if given is None:
            raise InputError(
                f"This run needs your model's probabilities with each row. {WHERE_FROM}"
            )
        if sorted(given.classes) != sorted(self._classes):
            raise InputError(
                f"These probabilities are of the classes {listing(given.classes)}, and the run's "
                f"of {listing(self._classes)}."
            )
        yield given.probabilities[:, :, [given.classes.index(name) for name in self._classes]]
