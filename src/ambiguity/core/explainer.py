"""What a decider needs to say why it gave an answer, and those reasons in words."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.datasets.dataset import Dataset, Layout
from ambiguity.datasets.signals import stretches_of
from ambiguity.figures.words import quoted, short
from ambiguity.methods import explaining
from ambiguity.methods.explaining import Background, Predict, Reason, Rows
from ambiguity.methods.shift.columns import flatten_rows
from ambiguity.methods.stack.fitted import Forest, without_gaps
from ambiguity.models.kinds import KINDS
from ambiguity.models.trained import Trained

MOST_ROWS = 3000
MOST_VALUES = 6_000_000
MOST_COLUMNS = 40
LONGEST_NAME = 40
LEAST_SURROGATE_ROWS = 60
LEAST_R_SQUARED = 0.5  # below which a surrogate does not speak for the model
NO_REASON = "nothing stands out"


@dataclass(frozen=True)
class Explainer:
    background: Background  # the values that stand in for each feature that may be named
    surrogate: Forest | None = None  # on those features, for a model that cannot be asked

    @classmethod
    def fit(
        cls, trained: Trained, data: Dataset, rows: np.ndarray, probabilities: np.ndarray
    ) -> Self | None:
        """From a model's probabilities for some rows. None if the inputs have nothing to name."""
        layout = data.layout
        is_vector = (len(layout.shape) == 1 and layout.has_features) or layout.signal
        if not (is_vector and data.nature.has_telling_features) or "embedding" in data.settings:
            return None
        some = shuffled_subsample(len(rows), layout)
        inputs, probabilities = flatten_rows(data.inputs(rows[some])), probabilities[some]
        plain = plain_columns(layout)
        columns = plain[explaining.most_correlated(inputs[:, plain], probabilities, MOST_COLUMNS)]
        is_category = are_categories(layout, columns)
        background = Background.of(inputs[:, columns], columns, is_category, probabilities)
        stretches = [each.places for each in stretches_of(layout)]
        explainer = cls(background.with_stretches(inputs, stretches, probabilities))
        if KINDS[trained.spec.method].reads_given:
            explainer, _ = explainer.with_surrogate(inputs, probabilities)
        return explainer

    def with_surrogate(
        self, inputs: np.ndarray, probabilities: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """The explainer with a surrogate if one is faithful, and the rows that it has not seen."""
        from ambiguity.methods.surrogate import Surrogate  # loads scikit-learn

        if len(inputs) >= LEAST_SURROGATE_ROWS and len(self.background.columns):
            surrogate = Surrogate.fit(self._surrogate_inputs(inputs), probabilities)
            if surrogate.r_squared() > LEAST_R_SQUARED:
                return replace(self, surrogate=surrogate.as_forest()), surrogate.test_rows
        return replace(self, surrogate=None), np.arange(0)

    def ask_surrogate(self, rows: Rows) -> np.ndarray:
        assert self.surrogate
        return self.surrogate.probabilities(self._surrogate_inputs(rows.inputs))

    def rows(self, inputs: np.ndarray, texts: pd.DataFrame | None, origins: np.ndarray) -> Rows:
        """Rows to be explained. A surrogate reads no text, so it gets none."""
        inputs = flatten_rows(inputs)
        if texts is None or self.surrogate:
            return Rows(inputs, np.empty((len(inputs), 0), object), origins)
        return Rows(inputs, texts.to_numpy(object, copy=True), origins)

    def because(
        self,
        ask: Predict,
        rows: Rows,
        answers: np.ndarray,
        layout: Layout,
        *,
        is_ensemble: bool = False,
    ) -> list[str]:
        """Each row's reasons, such as "T3 = 0.3; “refund”". An answer of -1 has none."""
        names = layout.names
        stretches = {each.places[0]: each.name for each in stretches_of(layout)}

        @cache
        def spelt(column: int) -> list[Any]:
            return layout.spelt(names[column], rows.inputs[:, column]).tolist()

        def in_words(reason: Reason, row: int) -> str:
            if reason.column is None:
                return quoted(reason.word)
            if reason.column in stretches:
                return stretches[reason.column]
            name = names[reason.column]
            value = spelt(reason.column)[row]
            if pd.isna(value):
                value = "missing" if np.isnan(rows.inputs[row, reason.column]) else "a new value"
                return f"{short(name, LONGEST_NAME)} is {value}"
            shown = short(value, LONGEST_NAME) if isinstance(value, str) else f"{value:.6g}"
            return f"{short(name, LONGEST_NAME)} = {shown}"

        found = explaining.reasons(ask, rows, answers, self.background, is_ensemble=is_ensemble)
        return [
            "; ".join(in_words(reason, row) for reason in own if answer >= 0) or NO_REASON
            for row, (own, answer) in enumerate(zip(found, answers, strict=True))
        ]

    def to_arrays(self) -> dict[str, np.ndarray]:
        surrogate = storage.prefixed("surrogate", asdict(self.surrogate)) if self.surrogate else {}
        return storage.prefixed("background", vars(self.background)) | surrogate

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        trees = storage.under("surrogate", arrays)
        return cls(
            Background(**storage.under("background", arrays)), Forest(**trees) if trees else None
        )

    def _surrogate_inputs(self, inputs: np.ndarray) -> np.ndarray:
        return without_gaps(flatten_rows(inputs)[:, self.background.columns])


def plain_columns(layout: Layout) -> np.ndarray:
    """The indices of the features that are no text's length or vector, and no signal's steps."""
    names = layout.names
    own = names[: len(names) - layout.embedded]
    others = {*layout.texts, *layout.steps}
    return np.array([index for index, name in enumerate(own) if name not in others], int)


def are_categories(layout: Layout, columns: np.ndarray) -> np.ndarray:
    names = layout.names
    return np.array([names[column] in layout.categories for column in columns], bool)


def shuffled_subsample(count: int, layout: Layout) -> np.ndarray:
    """The indices of as many of `count` rows as explaining takes, in a random order."""
    most = min(MOST_ROWS, max(1, MOST_VALUES // max(1, int(np.prod(layout.shape)))))
    return np.random.default_rng(0).permutation(count)[:most]
