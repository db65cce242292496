"""The rows that pass through the core: a model's predictions, their labels, and the decisions."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, listing
from ambiguity.datasets.dataset import Dataset, Given
from ambiguity.methods.scoring import evaluation
from ambiguity.methods.scoring.condensed import Condensed, condense
from ambiguity.methods.scoring.scores import SCORES, score, suitable_bins
from ambiguity.models.kinds import KINDS
from ambiguity.models.samples import Samples
from ambiguity.models.trained import Trained

NO_CLASS = "(no class)"


@dataclass(frozen=True)
class RowWise:
    """A dataclass whose arrays all have the same rows, which are selected and joined together."""

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, **{name: array[rows] for name, array in self._arrays().items()})

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        arrays = [part._arrays() for part in parts]
        joined = {name: np.concatenate([own[name] for own in arrays]) for name in arrays[0]}
        return replace(parts[0], **joined)

    def _arrays(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


@dataclass(frozen=True, kw_only=True)
class Predictions(RowWise):
    """A model's answers for some rows."""

    classes: Sequence[str]
    probabilities: np.ndarray  # (N, K)
    predicted: np.ndarray  # (N,) indices of `classes`, or -1 for an answer that is no class
    scores: np.ndarray  # (N,) records with a field for each of `SCORES`
    # (N,) the probability of the answer or, where errors have costs, its cost-weighted probability
    weighted_confidence: np.ndarray
    unfamiliar_because: np.ndarray  # (N,) text, which is empty for a familiar row

    @staticmethod
    def from_samples(
        samples: Condensed, classes: Sequence[str], bins: int, answers: np.ndarray | None = None
    ) -> "Predictions":
        """The answer is the likeliest class, unless the model gave its own `answers` (N,)."""
        scores = score(samples, bins, has_passes=samples.passes.shape[2] > 1)
        predicted = scores["predicted"] if answers is None else answers
        weighted_confidence = evaluation.probability_of(predicted, samples.mean)
        scores["doubt"] = 1 - weighted_confidence
        records = np.empty(len(predicted), [(name, float) for name in SCORES])
        for name in SCORES:
            records[name] = scores[name]
        return Predictions(
            classes=classes,
            probabilities=samples.mean,
            predicted=predicted,
            scores=records,
            weighted_confidence=weighted_confidence,
            unfamiliar_because=np.full(len(predicted), "", object),
        )

    @staticmethod
    def from_given(given: Given) -> "Predictions":
        """From the probabilities, with a single pass, of a model that the user runs."""
        samples, answers = condense(given.probabilities), given.answers(given.classes)
        return Predictions.from_samples(samples, given.classes, suitable_bins(1), answers)

    def __len__(self) -> int:
        return len(self.predicted)

    @property
    def confidence(self) -> np.ndarray:
        """The probability of each answer."""
        return evaluation.probability_of(self.predicted, self.probabilities)

    @property
    def is_familiar(self) -> np.ndarray:
        return self.unfamiliar_because == ""

    def with_probabilities(self, probabilities: np.ndarray) -> Self:
        """The same answers, with other probabilities and so another `doubt`."""
        confidence = evaluation.probability_of(self.predicted, probabilities)
        scores = self.scores.copy()
        scores["doubt"] = 1 - confidence
        return replace(
            self, probabilities=probabilities, scores=scores, weighted_confidence=confidence
        )

    def answers(self, typed_classes: np.ndarray | None = None) -> np.ndarray:
        """The predicted classes, by their names or as these values (K,) in their place."""
        classes = np.array(self.classes, object) if typed_classes is None else typed_classes
        if (self.predicted < 0).any():
            classes = np.array([*classes.tolist(), NO_CLASS], object)
        return classes[self.predicted]

    def labelled(self, labels: pd.Series, groups: pd.Series | None = None) -> "LabelledPredictions":
        """With the name of each row's true class and group. The index of `labels` are the rows."""
        codes = np.full(len(labels), -1) if groups is None else pd.factorize(groups)[0]
        is_alone = codes < 0
        codes[is_alone] = len(codes) + np.flatnonzero(is_alone)
        return LabelledPredictions(
            **{each.name: getattr(self, each.name) for each in fields(Predictions)},
            rows=labels.index.to_numpy(),
            label_names=labels.to_numpy(object),
            labels=pd.Index(self.classes).get_indexer(labels),
            units=codes,
        )


@dataclass(frozen=True, kw_only=True)
class LabelledPredictions(Predictions):
    """A model's answers for rows whose true classes are known."""

    rows: np.ndarray  # (N,) their indices in the data set or file
    label_names: np.ndarray  # (N,)
    labels: np.ndarray  # (N,) indices of `classes`, or -1 for a class that the model lacks
    units: np.ndarray  # (N,) a code for each group, and for each row without one

    @property
    def correct(self) -> np.ndarray:
        return (self.predicted == self.labels) & (self.labels >= 0)

    @cached_property
    def groups(self) -> np.ndarray | None:
        """Codes from 0, or None if no two of the rows share a group."""
        distinct, codes = np.unique(self.units, return_inverse=True)
        return codes if len(distinct) < len(codes) else None

    def table(self) -> pd.DataFrame:
        """The answers, their scores and how they fared, as in the table `predictions`."""
        columns = {"label": self.label_names, "predicted": self.answers()}
        columns |= {name: self.scores[name] for name in SCORES}
        columns["correct"] = self.correct
        columns |= evaluation.against_labels(self.probabilities, self.labels)
        return pd.DataFrame(columns, index=self.rows)


@dataclass(frozen=True)
class Decisions(RowWise):
    """What becomes of some predictions."""

    reasons: np.ndarray  # (N,) why a row is referred to a person, or "" if it is accepted
    sets: np.ndarray | None  # (N, K), true for the classes in a row's prediction set

    @property
    def accepted(self) -> np.ndarray:
        return self.reasons == ""

    def columns(self, classes: Sequence[Any]) -> dict[str, np.ndarray]:
        """As a table has them, with each prediction set as a JSON list of these `classes`."""
        return {
            "refer": ~self.accepted,
            "refer_reason": self.reasons,
            "prediction_set": self._sets_as_json(classes),
        }

    def _sets_as_json(self, classes: Sequence[Any]) -> np.ndarray:
        """Each distinct set is written once, as most rows share a few."""
        if self.sets is None:
            return np.full(len(self.reasons), None)
        packed = np.ascontiguousarray(np.packbits(self.sets, axis=1))
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        _, firsts, distinct_of_row = np.unique(keys, return_index=True, return_inverse=True)
        members = [list(compress(classes, row)) for row in self.sets[firsts]]
        texts = [json.dumps(each, ensure_ascii=False) for each in members]
        return np.array(texts, object)[distinct_of_row]


@dataclass(frozen=True)
class Outcomes:
    """Labelled predictions, and their decisions by a rule that did not know those labels."""

    predictions: LabelledPredictions
    decisions: Decisions

    def __getitem__(self, rows: np.ndarray) -> "Outcomes":
        return Outcomes(self.predictions[rows], self.decisions[rows])

    def __len__(self) -> int:
        return len(self.predictions)

    @property
    def accepted(self) -> np.ndarray:
        return self.decisions.accepted

    @property
    def missed(self) -> np.ndarray:
        """Which rows are accepted with a wrong answer."""
        return self.accepted & ~self.predictions.correct

    @property
    def covered(self) -> np.ndarray:
        """1 where the prediction set holds the label, 0 where not, and NaN without sets."""
        if self.decisions.sets is None:
            return np.full(len(self), np.nan)
        return evaluation.probability_of(self.predictions.labels, self.decisions.sets).astype(float)

    @property
    def set_sizes(self) -> np.ndarray:
        sets = self.decisions.sets
        return np.full(len(self), np.nan) if sets is None else sets.sum(axis=1)


def predictions_for(
    data: Dataset, trained: Trained, samples: Samples, bins: int
) -> LabelledPredictions:
    """A model's samples of a data set's rows, scored and in that set's order.

    Classes are matched by name. If a row is sampled twice, the later sample counts.
    """
    classes = trained.classes
    if not (data.labels(classes) >= 0).any():
        raise InputError(
            f"No class of {data.name} ({listing(data.classes)}) is among the model's "
            f"({listing(classes)}). Classes are matched by name."
        )
    reads_given = KINDS[trained.spec.method].reads_given
    answers = data.given.answers(classes) if data.given and reads_given else None
    sampled_rows = []
    parts = []
    for rows, batch in samples:
        sampled_rows.append(rows)
        own_answers = None if answers is None else answers[rows]
        parts.append(Predictions.from_samples(batch, classes, bins, own_answers))
    if not parts:
        raise InputError(f"{data.name} has no labelled row in its test split.")
    backwards = np.concatenate(sampled_rows)[::-1]
    rows, from_the_end = np.unique(backwards, return_index=True)
    predictions = Predictions.concatenate(parts)[len(backwards) - 1 - from_the_end]
    return predictions.labelled(data.rows["label"].iloc[rows], data.rows["group"].iloc[rows])
