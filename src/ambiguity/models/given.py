"""The user's own model, which is known only by the probabilities or answers in each row."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ambiguity.checks import InputError, check_choice, listing
from ambiguity.datasets.dataset import Dataset, Given
from ambiguity.methods.scoring.isotonic import IsotonicCalibration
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
    pattern = training.spec.model.probabilities
    given = data.given.of(pattern)
    arrays = {} if given.confidence is None else _scale_of_confidence(data, given)
    facts = Facts(_with_one_pattern(data.settings, pattern))
    trained = Trained(arrays, data.layout, given.classes, training.spec, facts)
    rows = data.split("train", "validation")
    return Fitted(trained, HeldOut(rows, _passes(given.at(rows), trained)))


def _with_one_pattern(settings: dict[str, Any], pattern: str | None) -> dict[str, Any]:
    """So that new data need the columns of this model alone."""
    listed = settings.get("probabilities") or []
    listed = [listed] if isinstance(listed, str) else listed
    if pattern:
        check_choice(f"pattern of {settings['name']} called", pattern, listed)
    return settings | {"probabilities": pattern or listed[0]} if listed else settings


def _scale_of_confidence(data: Dataset, given: Given) -> dict[str, np.ndarray]:
    """It keeps the order of the confidences, so no row lends the rule more than its own label."""
    rows = data.split("train", "validation", "calibration")
    rows = rows if len(rows) else data.split("test")
    labels = data.labels(given.classes)[rows]
    answers = given.at(rows).answers(given.classes)
    assert answers is not None
    assert given.confidence is not None
    counts = (answers >= 0) & ~np.isnan(given.confidence[rows])
    sureness = IsotonicCalibration.fit(given.confidence[rows][counts], (answers == labels)[counts])
    return vars(sureness) | {"sizes": np.bincount(labels, minlength=len(given.classes)) + 1.0}


def _passes(given: Given, trained: Trained) -> np.ndarray:
    """An answer gets its chance of being right, and the other classes share the rest by size."""
    flags = given.probabilities[:, :, [given.classes.index(name) for name in trained.classes]]
    if given.confidence is None:
        return flags
    arrays = trained.arrays
    chances = IsotonicCalibration(arrays["confidences"], arrays["chances"])(given.confidence)
    own = flags * chances[:, None, None]
    others = (1 - flags) * arrays["sizes"]
    return own + (1 - own.sum(axis=2, keepdims=True)) * others / others.sum(axis=2, keepdims=True)


class Predictor:
    def __init__(self, trained: Trained, device: str, folder: Path | None) -> None:
        self._trained = trained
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
        yield _passes(given, self._trained)
