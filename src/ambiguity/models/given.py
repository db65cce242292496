"""The user's own model, which is known only by the probabilities or answers in each row."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ambiguity.checks import InputError, check_choice, listing
from ambiguity.datasets.dataset import Dataset, Given
from ambiguity.methods.scoring.isotonic import IsotonicCalibration
from ambiguity.models.fitting import Fitted, HeldOut, Training
from ambiguity.models.trained import Facts, Request, Trained
from ambiguity.models.validation import as_trained_on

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
    arrays = {} if given.confidence is None else _fit_confidence(data, given, _fitting_rows(data))
    facts = Facts(_with_one_pattern(data.settings, pattern))
    trained = Trained(arrays, data.layout, given.classes, training.spec, facts)
    rows = data.split("train", "validation")
    return Fitted(trained, HeldOut(rows, [_passes(given.at(rows), trained.classes, arrays)]))


def _with_one_pattern(settings: dict[str, Any], pattern: str | None) -> dict[str, Any]:
    """The settings with one model's pattern, so that new data need only that model's columns."""
    listed = settings.get("probabilities") or []
    listed = [listed] if isinstance(listed, str) else listed
    if pattern:
        check_choice(f"pattern of {settings['name']} called", pattern, listed)
    return settings | {"probabilities": pattern or listed[0]} if listed else settings


def refitted(data: Dataset, trained: Trained, *, without: np.ndarray) -> Trained:
    """The model for mere answers, with their confidence calibrated without some of the rows."""
    assert data.given
    rows = np.setdiff1d(_fitting_rows(as_trained_on(data, trained.spec)), without)
    return replace(trained, arrays=_fit_confidence(data, data.given, rows))


def probabilities_of(given: Given, trained: Trained) -> np.ndarray:
    """(N, K): the mean of the passes."""
    return _passes(given, trained.classes, trained.arrays).mean(axis=1)


def _fitting_rows(data: Dataset) -> np.ndarray:
    rows = data.split("train", "validation", "calibration")
    return rows if len(rows) else data.split("test")


def _fit_confidence(data: Dataset, given: Given, rows: np.ndarray) -> dict[str, np.ndarray]:
    """The arrays that turn a confidence on any scale into probabilities.

    They keep the order of the confidences, so a threshold that is set on the same rows holds.
    """
    labels = data.labels(given.classes)[rows]
    answers = given.at(rows).answers(given.classes)
    assert answers is not None
    assert given.confidence is not None
    confidence = given.confidence[rows]
    is_usable = (answers >= 0) & ~np.isnan(confidence)
    isotonic = IsotonicCalibration.fit(confidence[is_usable], (answers == labels)[is_usable])
    class_sizes = np.bincount(labels, minlength=len(given.classes)) + 1.0
    return vars(isotonic) | {"sizes": class_sizes}


def _passes(given: Given, classes: list[str], arrays: dict[str, np.ndarray]) -> np.ndarray:
    """The probabilities (N, T, K) in the order of `classes`.

    A mere answer gets its calibrated confidence, and the other classes share the rest by size.
    """
    probabilities = given.probabilities[:, :, [given.classes.index(name) for name in classes]]
    if given.confidence is None:
        return probabilities
    one_hot = probabilities
    calibrated = IsotonicCalibration(arrays["confidences"], arrays["probabilities"])(
        given.confidence
    )
    of_answer = one_hot * calibrated[:, None, None]
    rest = 1 - of_answer.sum(axis=2, keepdims=True)
    other_sizes = (1 - one_hot) * arrays["sizes"]
    return of_answer + rest * other_sizes / other_sizes.sum(axis=2, keepdims=True)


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
        yield _passes(given, self._classes, self._trained.arrays)
