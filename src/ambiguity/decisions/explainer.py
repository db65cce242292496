"""What a decider needs to say why it gave an answer, and those reasons in words."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.datasets.dataset import Dataset, Layout
from ambiguity.figures.words import quoted, short
from ambiguity.methods import explaining
from ambiguity.methods.explaining import Ask, Reason, Rows, Usual
from ambiguity.methods.stack.fitted import Forest

MOST_ROWS = 3000
MOST_VALUES = 6_000_000
MOST_COLUMNS = 40
LONGEST_NAME = 40
GAP = -1e30  # to trees, a missing value lies below all others
NO_REASON = "nothing stands out"


@dataclass(frozen=True)
class Explainer:
    usual: Usual  # of the features that may be named
    mimic: Forest | None = None  # on those features, for a model that cannot be asked

    @classmethod
    def fit(cls, data: Dataset, rows: np.ndarray, probabilities: np.ndarray) -> Self | None:
        """From some predicted rows. None if the inputs have no column or word to name."""
        layout = data.layout
        is_vector = len(layout.shape) == 1 and layout.has_features
        if not (is_vector and data.nature.has_telling_features) or "embedding" in data.settings:
            return None
        plain = plain_places(layout)
        inputs = data.inputs(rows)[:, plain]
        chosen = explaining.most_telling(inputs, probabilities, MOST_COLUMNS)
        places = plain[chosen]
        return cls(
            Usual.of(inputs[:, chosen], places, are_categories(layout, places), probabilities)
        )

    def mimicking(self, inputs: np.ndarray, probabilities: np.ndarray) -> tuple[Self, np.ndarray]:
        """With a `mimic` if one is faithful, and the places of the rows that it has not seen."""
        from ambiguity.methods.stack.mimic import fit_mimic  # loads scikit-learn

        mimic, unseen = fit_mimic(self._points(inputs), probabilities)
        return type(self)(self.usual, mimic), unseen

    def ask_mimic(self, rows: Rows) -> np.ndarray:
        assert self.mimic
        totals = self.mimic.totals(self._points(rows.inputs))
        return totals / totals.sum(axis=1, keepdims=True)

    def because(self, ask: Ask, rows: Rows, answers: np.ndarray, layout: Layout) -> list[str]:
        """Such as "T3 = 0.3; “refund”", for each row. An answer of -1 is no class, and has none."""
        names = layout.features or layout.numbered()

        def in_words(reason: Reason, values: np.ndarray) -> str:
            if reason.place is None:
                return quoted(reason.word)
            name = names[reason.place]
            value = layout.spelt(name, values[[reason.place]])[0]
            if pd.isna(value):
                value = "missing" if np.isnan(values[reason.place]) else "a new value"
                return f"{short(name, LONGEST_NAME)} is {value}"
            shown = short(value, LONGEST_NAME) if isinstance(value, str) else f"{value:.6g}"
            return f"{short(name, LONGEST_NAME)} = {shown}"

        found = explaining.reasons(ask, rows, answers, self.usual)
        return [
            "; ".join(in_words(reason, values) for reason in own if answer >= 0) or NO_REASON
            for own, values, answer in zip(found, rows.inputs, answers, strict=True)
        ]

    def to_arrays(self) -> dict[str, np.ndarray]:
        mimic = storage.prefixed("mimic", asdict(self.mimic)) if self.mimic else {}
        return storage.prefixed("usual", vars(self.usual)) | mimic

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        mimic = storage.under("mimic", arrays)
        return cls(Usual(**storage.under("usual", arrays)), Forest(**mimic) if mimic else None)

    def _points(self, inputs: np.ndarray) -> np.ndarray:
        values = np.nan_to_num(inputs[:, self.usual.places], nan=GAP).clip(GAP, -GAP)
        return np.ascontiguousarray(values, np.float32)


def plain_places(layout: Layout) -> np.ndarray:
    """Of the features that are neither a text's length nor its vector."""
    names = layout.features or layout.numbered()
    own = names[: len(names) - layout.embedded]
    return np.array([place for place, name in enumerate(own) if name not in layout.texts], int)


def are_categories(layout: Layout, places: np.ndarray) -> np.ndarray:
    names = layout.features or layout.numbered()
    return np.array([names[place] in layout.categories for place in places], bool)


def some_of(count: int, layout: Layout) -> np.ndarray:
    """The places of as many of `count` rows as it takes, in a random order."""
    most = min(MOST_ROWS, max(1, MOST_VALUES // max(1, int(np.prod(layout.shape)))))
    return np.random.default_rng(0).permutation(count)[:most]
