"""The checks on new data: whether a row is familiar, and whether a batch is like the old."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.core.predictions import LabelledPredictions, Predictions
from ambiguity.datasets.dataset import Dataset, Layout, joined
from ambiguity.datasets.found import are_of_new_sites
from ambiguity.datasets.repeats import Digester, repeat_share
from ambiguity.datasets.signals import summary_names
from ambiguity.datasets.splits import group_codes
from ambiguity.datasets.tables.dates import DAY
from ambiguity.methods.scoring.isotonic import IsotonicCalibration
from ambiguity.methods.shift.batches import Pool, Reference, Shift
from ambiguity.methods.shift.columns import flatten_rows, most_rows
from ambiguity.methods.shift.familiarity import Familiarity
from ambiguity.methods.shift.topics import Topics
from ambiguity.methods.signals.readings import summaries
from ambiguity.models.importance import MOST_COLUMNS, column_importances
from ambiguity.models.kinds import KINDS
from ambiguity.models.trained import StoredInputs, Trained
from ambiguity.models.validation import ValidationScheme, current_rows

MOST_BLOCKS = 8  # of inputs that a check holds at once, which bounds its memory for large images
SMALL_RESIDUAL = 0.2  # in probability
OTHER_OUTPUTS = "the model's probabilities are unlike those that it gave such rows"

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class CheckedFeatures:
    """The features that the checks look at: the plain ones whose values can move the model.

    The time between two dates is one of them, in days. Of any other date they see only whether it
    is there, since a new batch is often of one day, and always of a later one. Of a signal they
    see a few summaries, which come last, since a single step of it may hold anything.
    """

    layout: Layout
    columns: list[int] | slice  # within the model's inputs
    factors: dict[int, float] = field(default_factory=dict)  # for the dates among those columns
    with_signal: Layout | None = None  # of the model's inputs, if they hold one

    @classmethod
    def of(cls, trained: Trained, *, with_image: bool = False) -> Self:
        """`with_image` keeps the vector of an image that has columns beside it."""
        dates = _checked_dates(trained.layout)
        derived = [] if with_image and trained.layout.has_image_vector else trained.layout.derived
        unchecked = {*derived, *trained.unused, *trained.layout.steps} - set(dates)
        if not (unchecked or dates or trained.layout.signal):
            return cls(trained.layout, slice(None))
        layout, columns = trained.layout.without(unchecked)
        names = layout.features or []
        factors = {names.index(feature): factor for feature, (_, factor) in dates.items()}
        shown = [dates[name][0] if name in dates else name for name in names]
        if not trained.layout.signal:
            return cls(replace(layout, features=shown), columns, factors)
        shown += summary_names(trained.layout)
        layout = replace(layout, shape=[len(shown)], features=shown, signal={})
        return cls(layout, columns, factors, trained.layout)

    @property
    def are_few(self) -> bool:
        """Whether they are a vector that is short enough for a surrogate to learn from."""
        shape = self.layout.shape
        return len(shape) == 1 and 0 < shape[0] <= MOST_COLUMNS and not self.with_signal

    def values(self, inputs: np.ndarray) -> np.ndarray:
        """Their values in a block of the model's inputs."""
        traces = self.with_signal.traces(inputs) if self.with_signal else None
        if traces is None:
            values = inputs[:, self.columns]
        else:
            values = np.hstack(
                [flatten_rows(inputs)[:, self.columns], flatten_rows(summaries(traces))]
            )
        if self.factors:  # then `values` are a copy
            values[:, list(self.factors)] *= list(self.factors.values())
        return values

    def select(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray] | None:
        """The same for several blocks, or None if there are no such features."""
        return map(self.values, blocks) if self.layout.has_features else None

    def importances(self, by_name: Mapping[str, float]) -> np.ndarray:
        """From those of the plain features. A date's or a signal's is taken to be high."""
        names = self.layout.features or []
        of_a_date = max(*by_name.values(), 1 / max(len(names), 1))
        return np.array([by_name.get(name, of_a_date) for name in names])


def _checked_dates(layout: Layout) -> dict[str, tuple[str, float]]:
    """For the features that stand for dates in the checks: their names there, and their factors.

    Results of format 3 have no `date_years`, and their checks were fitted without dates.
    """
    spans, presences = {}, {}
    for feature, (column, _, *origin) in layout.dates.items():
        if column in layout.date_years and origin:
            spans[feature] = (f"{column} (days from {origin[0]})", 1 / DAY)
        elif column in layout.date_years:
            presences[column] = feature
    return spans | {feature: (column, 0.0) for column, feature in presences.items()}


@dataclass(frozen=True)
class RowCheck:
    """Whether a row is like the training rows, in its columns and in its text."""

    layout: Layout  # of the model's inputs
    features: CheckedFeatures
    familiarity: Familiarity | None = None  # None without features or training rows
    topics: Topics | None = None  # None without free text
    image: Familiarity | None = None  # of an image's vector, where columns stand beside it

    @classmethod
    def fit(
        cls,
        trained: Trained,
        data: Dataset,
        scheme: ValidationScheme,
        predictions: LabelledPredictions,
    ) -> tuple[Self, LabelledPredictions]:
        """The check, and the predictions with its verdicts. No row is judged by itself."""
        features = CheckedFeatures.of(trained)
        rows = _training_sample(data, scheme)
        groups = group_codes(data.rows.iloc[rows])
        reasons = np.full(len(rows), "", dtype=object)
        topics = familiarity = image = None
        if data.layout.texts:
            vectors = data.layout.vectors(data.inputs(rows))
            if topics := Topics.fit(joined(data.texts.iloc[rows]), vectors, groups):
                reasons[:] = topics.own_reasons
        if len(rows) and data.layout.has_image_vector:
            of_images = data.inputs(rows)[:, -data.layout.embedded :]
            image = Familiarity.fit(of_images, groups=groups, embedded=True)
            reasons = image.own_reasons(len(rows))
        if len(rows) and (inputs := features.select(data.blocks(rows))):
            familiarity = Familiarity.fit(
                inputs,
                names=features.layout.features,
                categories=features.layout.categories,
                groups=groups,
                by_column=data.nature.has_telling_features,
                embedded="embedding" in data.settings and not image,
            )
            reasons = _first_reason(familiarity.own_reasons(len(rows)), reasons)
        check = cls(trained.layout, features, familiarity, topics, image)

        because = np.empty(len(predictions), object)
        is_fitted_on = np.isin(predictions.rows, rows)
        because[is_fitted_on] = reasons[np.searchsorted(rows, predictions.rows[is_fitted_on])]
        others = predictions[~is_fitted_on]
        because[~is_fitted_on] = check_stored_rows(check, None, data, others)
        return check, replace(predictions, unfamiliar_because=because)

    @property
    def is_made(self) -> bool:
        """Whether any row can be found unfamiliar."""
        return bool(
            self.topics or any(each and each.is_made for each in (self.familiarity, self.image))
        )

    def __call__(self, inputs: np.ndarray, texts: pd.DataFrame | None) -> np.ndarray:
        """Why each row is unfamiliar, or "" where it is not."""
        reasons = np.full(len(inputs), "", dtype=object)
        if self.topics and texts is not None:
            reasons = self.topics.reasons(joined(texts), self.layout.vectors(inputs))
        if self.image:
            reasons = self.image.reasons(inputs[:, -self.layout.embedded :])
        if self.familiarity:
            of_columns = self.familiarity.reasons(self.features.values(inputs))
            reasons = _first_reason(of_columns, reasons)
        return reasons

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = storage.prefixed("topics", self.topics.to_arrays()) if self.topics else {}
        if self.familiarity:
            arrays |= storage.prefixed("familiarity", self.familiarity.to_arrays())
        if self.image:
            arrays |= storage.prefixed("image", self.image.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays, trained: Trained) -> Self:
        features = CheckedFeatures.of(trained)
        familiarity = topics = image = None
        if stored := storage.under("familiarity", arrays):
            familiarity = Familiarity.from_arrays(
                stored, names=features.layout.features, categories=features.layout.categories
            )
        if stored := storage.under("topics", arrays):
            topics = Topics.from_arrays(stored)
        if stored := storage.under("image", arrays):
            image = Familiarity.from_arrays(stored)
        return cls(trained.layout, features, familiarity, topics, image)


@dataclass(frozen=True)
class BatchCheck:
    """Whether a batch is like the old rows, in its inputs and in the model's outputs."""

    features: CheckedFeatures
    reference: Reference
    accuracy_by_confidence: IsotonicCalibration | None  # format 2 has none
    constants: np.ndarray | None = None  # (D,): the only value that an input had, or else NaN

    @classmethod
    def fit(
        cls, trained: Trained, data: Dataset, scheme: ValidationScheme, unseen: LabelledPredictions
    ) -> Self:
        """From the training rows, and the predictions for rows that the model has not seen."""
        features = CheckedFeatures.of(trained, with_image=True)
        rows = _training_sample(data, scheme)
        importances = None
        is_of_columns = len(rows) and not data.layout.has_image_vector
        if is_of_columns and (
            by_name := column_importances(data, unseen.rows, unseen.probabilities)
        ):
            importances = features.importances(by_name)
        reference = Reference.fit(
            features.select(data.blocks(rows)) if len(rows) else None,
            unseen.probabilities,
            classes=trained.classes,
            names=features.layout.features,
            categories=features.layout.categories,
            groups=group_codes(data.rows.iloc[rows]),
            held_out_groups=unseen.groups,
            importance=importances,
        )
        constants = None
        if len(unseen) and KINDS[trained.spec.method].reads_given:
            some = unseen[subsample(len(unseen), data.layout)]
            inputs = features.values(data.inputs(some.rows)) if features.are_few else None
            reference = reference.with_unknown_inputs(
                inputs, some.probabilities, some.labels, some.groups
            )
            constants = _constants(data.inputs(rows)) if reference.residuals else None
        isotonic = None
        if len(unseen):
            isotonic = IsotonicCalibration.of_probabilities(unseen.confidence, unseen.correct)
        return cls(features, reference, isotonic, constants)

    def residuals(self, inputs: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """How far (N,) a user's model answers from what it gave such rows."""
        assert self.reference.residuals
        return self.reference.residuals(self.features.values(inputs), probabilities).ravel()

    def pardoned(self, inputs: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """The inputs with the old value in each constant column, where a new one moved nothing.

        Such a column, as the year of an export, leaves open whether a user's model reads it. A row
        shows that it does not by having the probabilities that its other columns predict.
        """
        if self.constants is None:
            return inputs
        is_pardoned = (residuals[:, None] <= SMALL_RESIDUAL) & ~np.isnan(self.constants)
        return np.where(is_pardoned, self.constants, inputs)

    def __call__(
        self,
        blocks: Iterable[np.ndarray],
        predictions: Predictions,
        groups: np.ndarray | None,
        pool: Pool | None = None,
    ) -> Shift:
        """How new rows, at most a `subsample` of a batch, differ from the old."""
        if self.constants is not None:
            inputs = np.concatenate(list(blocks))
            if np.any(inputs != self.constants, where=~np.isnan(self.constants)):
                inputs = self.pardoned(inputs, self.residuals(inputs, predictions.probabilities))
            blocks = [inputs]
        return self.reference.compare(
            self.features.select(blocks),
            predictions.probabilities,
            groups=groups,
            unfamiliar=int(np.sum(~predictions.is_familiar)),
            pool=pool,
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = storage.prefixed("reference", self.reference.to_arrays())
        if self.constants is not None:
            arrays["constants"] = self.constants
        if self.accuracy_by_confidence:
            arrays |= storage.prefixed("isotonic", vars(self.accuracy_by_confidence))
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays, trained: Trained) -> Self:
        features = CheckedFeatures.of(trained, with_image=True)
        reference = Reference.from_arrays(
            storage.under("reference", arrays),
            classes=trained.classes,
            names=features.layout.features,
            categories=features.layout.categories,
        )
        stored = storage.under("isotonic", arrays)
        isotonic = IsotonicCalibration(**stored) if stored else None
        return cls(features, reference, isotonic, arrays.get("constants"))


def check_rows(
    row_check: RowCheck,
    batch_check: BatchCheck | None,
    inputs: np.ndarray,
    texts: pd.DataFrame | None,
    probabilities: np.ndarray,
) -> np.ndarray:
    """Why each row is unfamiliar, in its inputs or in the model's outputs; or "" if it is not."""
    if batch_check is None or batch_check.reference.residuals is None:
        return row_check(inputs, texts)
    residuals = batch_check.residuals(inputs, probabilities)
    of_inputs = row_check(batch_check.pardoned(inputs, residuals), texts)
    is_far = residuals > batch_check.reference.residuals.limit
    return _first_reason(of_inputs, np.where(is_far, OTHER_OUTPUTS, ""))


def ignoring_shift(predictions: Predictions) -> Predictions:
    """Other outputs and new sites are shifts, which a user may choose to ignore."""
    because = predictions.unfamiliar_because
    is_a_shift = (because == OTHER_OUTPUTS) | are_of_new_sites(because)
    return replace(predictions, unfamiliar_because=np.where(is_a_shift, "", because))


def check_stored_rows(
    row_check: RowCheck,
    batch_check: BatchCheck | None,
    data: Dataset,
    predictions: LabelledPredictions,
) -> np.ndarray:
    """The same for the rows of some predictions, which are read a block at a time."""
    layout = row_check.layout
    reasons = np.empty(len(predictions), object)
    inputs = StoredInputs(data, predictions.rows, layout)
    for start in range(0, len(predictions), layout.batch_rows):
        block = slice(start, start + layout.batch_rows)
        texts = data.texts.loc[predictions.rows[block], layout.texts]
        probabilities = predictions.probabilities[block]
        reasons[block] = check_rows(row_check, batch_check, inputs[block], texts, probabilities)
    return reasons


def compared_rows(ruled_out: np.ndarray, layout: Layout) -> np.ndarray:
    """The indices of those of a batch's rows that its check looks at, from the reader's reasons.

    Rows of new sites hold no others back, and so count only where there are no others.
    """
    usable = np.flatnonzero(ruled_out == "")
    if not len(usable):
        usable = np.flatnonzero(are_of_new_sites(ruled_out))
    return usable[subsample(len(usable), layout)]


def subsample(count: int, layout: Layout) -> np.ndarray:
    """The sorted indices of as many of `count` rows as a check can use, drawn at random."""
    most = min(most_rows(layout.shape), MOST_BLOCKS * layout.batch_rows)
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def share_of_twins(trained: Trained, data: Dataset, scheme: ValidationScheme) -> float:
    """The share of the rows that equal another, in all that the model is given."""
    rows = current_rows(data, scheme.reported + scheme.training)
    rows = rows[subsample(len(rows), data.layout)]
    given = data.given.at(rows) if data.given and KINDS[trained.spec.method].reads_given else None
    contents = Digester(data.layout)(data.inputs(rows), data.texts.iloc[rows], given)
    return repeat_share(contents)


def _training_sample(data: Dataset, scheme: ValidationScheme) -> np.ndarray:
    """The rows that show what is familiar. There are none without features."""
    rows = current_rows(data, scheme.training)
    return rows[subsample(len(rows), data.layout)] if data.layout.has_features else rows[:0]


def _constants(inputs: np.ndarray) -> np.ndarray | None:
    is_constant = np.all(inputs == inputs[0], axis=0)
    return np.where(is_constant, inputs[0], np.nan) if is_constant.any() else None


def _first_reason(preferred: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.where(preferred == "", other, preferred)
