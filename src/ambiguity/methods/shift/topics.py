"""Whether a text is about something that the training texts are about.

It is if some training text is about as near to it as the nearest is to nearly all training texts.
Nearness is the cosine of a sentence encoder's vectors or, without those, of TF-IDF.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ambiguity.methods.stack.tokens import Vocabulary, count_tokens

FALSE_ALARMS = 0.007  # the other checks have the rest of 1%
FEWEST_TEXTS = 20
MOST_ANCHORS = 20_000
MOST_ANCHOR_TOKENS = 2_000_000
MOST_TOKENS = 200_000
COMMON = 0.05  # a token in more of the texts says little of a topic, and costs most of the time
LEAST_COMMON_ROWS = 100
BLOCK_ROWS = 500
OFF_TOPIC = "the text is unlike any in training"
EMPTY = "the text is empty; training always had one"


@dataclass(frozen=True)
class Topics:
    anchors: Any  # (width, M): training texts as dense or sparse columns
    vocabulary: Vocabulary | None  # of sparse ones
    least: float  # the nearness below which a text is off topic
    may_be_empty: bool
    own_reasons: np.ndarray | None = None  # of the fitted rows, each judged without its group

    @classmethod
    def fit(
        cls, texts: list[str], vectors: np.ndarray | None, groups: np.ndarray | None
    ) -> "Topics | None":
        """None where there are too few texts to show what is usual."""
        filled = np.flatnonzero([bool(text) for text in texts])
        units = np.arange(len(texts)) if groups is None else groups
        if len(filled) < FEWEST_TEXTS or len(np.unique(units[filled])) < 2:
            return None
        rows = np.random.default_rng(0).permutation(filled)[:MOST_ANCHORS]
        vocabulary = None
        if vectors is None:
            counts = count_tokens([texts])
            rows = rows[
                : np.searchsorted(np.diff(counts.indptr)[rows].cumsum(), MOST_ANCHOR_TOKENS) + 1
            ]
            commonest = max(LEAST_COMMON_ROWS, COMMON * len(rows))
            vocabulary = Vocabulary.fit(counts[rows], MOST_TOKENS, most_rows=commonest)
            points = vocabulary(counts)
            anchors = points[rows].T.tocsr()
        else:
            points = vectors
            anchors = vectors[rows].T.astype(np.float16).astype(np.float32)
        nearness = _nearness(points, anchors, units, units[rows])
        least = np.quantile(nearness[filled], FALSE_ALARMS, method="lower")
        topics = cls(anchors, vocabulary, float(least), may_be_empty=len(filled) < len(texts))
        return replace(topics, own_reasons=topics._in_words(texts, nearness))

    def reasons(self, texts: list[str], vectors: np.ndarray | None) -> np.ndarray:
        """(N,) texts: empty for a familiar row, and otherwise why it is not."""
        points = self.vocabulary(count_tokens([texts])) if self.vocabulary is not None else vectors
        return self._in_words(texts, _nearness(points, self.anchors))

    def _in_words(self, texts: list[str], nearness: np.ndarray) -> np.ndarray:
        reasons = np.where(nearness < self.least, OFF_TOPIC, "").astype(object)
        reasons[[not text for text in texts]] = "" if self.may_be_empty else EMPTY
        return reasons

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"least": np.array(self.least), "may_be_empty": np.array(self.may_be_empty)}
        if self.vocabulary is None:
            return arrays | {"anchors": self.anchors.astype(np.float16)}
        entries = self.anchors.tocoo()
        arrays |= {"places": np.array(entries.coords), "shape": np.array(entries.shape)}
        words = {"hashes": self.vocabulary.hashes, "rarities": self.vocabulary.idf}
        return arrays | words | {"anchors": entries.data}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Topics":
        anchors: Any = arrays["anchors"].astype(np.float32)
        vocabulary = None
        if "hashes" in arrays:
            vocabulary = Vocabulary(arrays["hashes"], arrays["rarities"])
            anchors = sparse.csr_array((anchors, arrays["places"]), tuple(arrays["shape"]))
        return cls(anchors, vocabulary, arrays["least"].item(), arrays["may_be_empty"].item())


def _nearness(
    points: Any, anchors: Any, units: np.ndarray | None = None, of_anchors: np.ndarray | None = None
) -> np.ndarray:
    """Each point's cosine with the nearest anchor, other than those of its own unit."""
    nearness = np.empty(points.shape[0])
    for start in range(0, len(nearness), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        cosines = points[rows].astype(np.float32) @ anchors
        cosines = cosines.toarray() if sparse.issparse(cosines) else cosines
        if units is not None:
            cosines[units[rows, None] == of_anchors] = -1
        nearness[rows] = cosines.max(axis=1)
    return nearness
