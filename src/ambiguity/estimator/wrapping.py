"""The user's own scikit-learn classifier, as a source of out-of-fold probabilities."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.utils import _safe_indexing

from ambiguity.datasets.dataset import Given
from ambiguity.estimator.inputs import names_of

PROBES = 200  # rows on which a classifier's margins are held against its answers
LEAST_AGREEMENT = 0.9  # of the two; the margins of one class against another have less

Output = Literal["predict_proba", "decision_function", "predict"]


@dataclass(frozen=True)
class Wrapped:
    """A fitted classifier, and the method that its probabilities come from."""

    model: Any
    classes: np.ndarray  # (K,), of which the model may lack some
    output: Output

    @classmethod
    def of(cls, model: Any, classes: np.ndarray, X: Any, rows: np.ndarray) -> Self:
        """With the most telling output that the model has, as some `rows` of `X` show."""
        if hasattr(model, "predict_proba"):
            return cls(model, classes, "predict_proba")
        if hasattr(model, "decision_function"):
            probes = _safe_indexing(X, rows[:: 1 + len(rows) // PROBES])
            margins = _margins(model, probes)
            answers = pd.Index(model.classes_).get_indexer(model.predict(probes))
            has_one_for_each_class = margins.shape[1] == len(model.classes_)
            if has_one_for_each_class and np.mean(margins.argmax(1) == answers) > LEAST_AGREEMENT:
                return cls(model, classes, "decision_function")
        return cls(model, classes, "predict")

    def __call__(self, X: Any) -> Given:
        """The model's own answers, and probabilities that are calibrated only if its own are."""
        answers = np.asarray(self.model.predict(X))
        if self.output == "predict_proba":
            own = self.model.predict_proba(X)
        elif self.output == "decision_function":
            own = softmax(_margins(self.model, X), axis=1)
        else:
            own = answers[:, None] == self.model.classes_
        probabilities = np.zeros((len(answers), 1, len(self.classes)))
        probabilities[:, 0, self._indices(self.model.classes_)] = own
        return Given(self._names, probabilities, predicted=self._indices(answers))

    @cached_property
    def _names(self) -> list[str]:
        return names_of(self.classes)

    def _indices(self, labels: np.ndarray) -> np.ndarray:
        """Return each label's index in `classes`, or -1. pandas would be slow for one row."""
        known = {label: index for index, label in enumerate(self.classes.tolist())}
        return np.array([known.get(label, -1) for label in np.asarray(labels).tolist()], int)


def fitted_clone(estimator: Any, X: Any, y: np.ndarray, rows: np.ndarray) -> Any:
    return clone(estimator).fit(_safe_indexing(X, rows), y[rows])


def cross_predict(final: Wrapped, X: Any, y: np.ndarray, folds: np.ndarray) -> Given:
    """Each row's answer by a clone that was fitted on the other folds.

    A row of the fold -1 trains no clone, and is answered by the `final` model.
    """
    probabilities = np.empty((len(y), 1, len(final.classes)))
    predicted = np.empty(len(y), int)
    for fold in np.unique(folds):
        train_rows = np.flatnonzero((folds >= 0) & (folds != fold))
        if fold < 0:
            wrapped = final
        elif len(np.unique(y[train_rows])) == 1:  # most classifiers refuse that
            wrapped = Wrapped(
                fitted_clone(DummyClassifier(), X, y, train_rows), final.classes, "predict"
            )
        else:
            model = fitted_clone(final.model, X, y, train_rows)
            wrapped = Wrapped(model, final.classes, final.output)
        rows = np.flatnonzero(folds == fold)
        given = wrapped(_safe_indexing(X, rows))
        probabilities[rows], predicted[rows] = given.probabilities, given.predicted
    return Given(names_of(final.classes), probabilities, predicted=predicted)


def _margins(model: Any, X: Any) -> np.ndarray:
    """(N, K). Of two classes, scikit-learn gives only the second's."""
    margins = model.decision_function(X)
    return np.c_[-margins, margins] if margins.ndim == 1 else margins
