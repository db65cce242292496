"""Out-of-distribution detection for texts, by the similarity to the nearest training text.

A text is off topic if that similarity is below a low quantile of the training texts' own. It is the
cosine similarity of a sentence encoder's vectors or, without those, of TF-IDF vectors.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ambiguity.methods.stack.tokens import Vocabulary, count_tokens

FALSE_ALARM_RATE = 0.007  # the other checks have the rest of 1%
FEWEST_TEXTS = 20
MOST_REFERENCES = 20_000
MOST_REFERENCE_TOKENS = 2_000_000
MOST_TOKENS = 200_000
MAX_DOCUMENT_FREQUENCY = 0.05  # commoner tokens say little of a topic, and cost most of the time
LEAST_COMMON_ROWS = 100
BLOCK_ROWS = 500
OFF_TOPIC = "the text is unlike any in training"
EMPTY = "the text is empty; training always had one"


@dataclass(frozen=True)
class Topics:
    references: Any  # (width, M): training texts as dense or sparse columns
    vocabulary: Vocabulary | None  # of the TF-IDF vectors; None with a sentence encoder
    min_similarity: float  # the similarity below which a text is off topic
    may_be_empty: bool
    own_reasons: np.ndarray | None = None  # of the fitted rows, each judged without its group

    @classmethod
    def fit(
        cls, texts: list[str], vectors: np.ndarray | None, groups: np.ndarray | None
    ) -> "Topics | None":
        """Return the fitted check, or None if there are too few texts or groups."""
        non_empty = np.flatnonzero([bool(text) for text in texts])
        units = np.arange(len(texts)) if groups is None else groups
        if len(non_empty) < FEWEST_TEXTS or len(np.unique(units[non_empty])) < 2:
            return None
        rows = np.random.default_rng(0).permutation(non_empty)[:MOST_REFERENCES]
        vocabulary = None
        if vectors is None:
            counts = count_tokens([texts])
            cumulative_tokens = np.diff(counts.indptr)[rows].cumsum()
            rows = rows[: np.searchsorted(cumulative_tokens, MOST_REFERENCE_TOKENS) + 1]
            max_documents = max(LEAST_COMMON_ROWS, MAX_DOCUMENT_FREQUENCY * len(rows))
            vocabulary = Vocabulary.fit(counts[rows], MOST_TOKENS, most_rows=max_documents)
            points = vocabulary(counts)
            references = points[rows].T.tocsr()
        else:
            points = vectors
            references = vectors[rows].T.astype(np.float16).astype(np.float32)
        similarity = _max_similarity(points, references, units, units[rows])
        min_similarity = np.quantile(similarity[non_empty], FALSE_ALARM_RATE, method="lower")
        topics = cls(
            references, vocabulary, float(min_similarity), may_be_empty=len(non_empty) < len(texts)
        )
        return replace(topics, own_reasons=topics._reasons_from(texts, similarity))

    def reasons(self, texts: list[str], vectors: np.ndarray | None) -> np.ndarray:
        """Return (N,) texts that say why each row is unfamiliar, and are empty if it is not."""
        points = self.vocabulary(count_tokens([texts])) if self.vocabulary is not None else vectors
        return self._reasons_from(texts, _max_similarity(points, self.references))

    def _reasons_from(self, texts: list[str], similarity: np.ndarray) -> np.ndarray:
        reasons = np.where(similarity < self.min_similarity, OFF_TOPIC, "").astype(object)
        reasons[[not text for text in texts]] = "" if self.may_be_empty else EMPTY
        return reasons

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {
            "least": np.array(self.min_similarity),
            "may_be_empty": np.array(self.may_be_empty),
        }
        if self.vocabulary is None:
            return arrays | {"anchors": self.references.astype(np.float16)}
        entries = self.references.tocoo()
        arrays |= {"places": np.array(entries.coords), "shape": np.array(entries.shape)}
        words = {"hashes": self.vocabulary.hashes, "rarities": self.vocabulary.idf}
        return arrays | words | {"anchors": entries.data}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Topics":
        references: Any = arrays["anchors"].astype(np.float32)
        vocabulary = None
        if "hashes" in arrays:
            vocabulary = Vocabulary(arrays["hashes"], arrays["rarities"])
            references = sparse.csr_array((references, arrays["places"]), tuple(arrays["shape"]))
        return cls(references, vocabulary, arrays["least"].item(), arrays["may_be_empty"].item())


def _max_similarity(
    points: Any,
    references: Any,
    units: np.ndarray | None = None,
    reference_units: np.ndarray | None = None,
) -> np.ndarray:
    """Return each point's largest cosine similarity with a reference text of another unit."""
    similarity = np.empty(points.shape[0])
    for start in range(0, len(similarity), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        cosines = points[rows].astype(np.float32) @ references
        cosines = cosines.toarray() if sparse.issparse(cosines) else cosines
        if units is not None:
            cosines[units[rows, None] == reference_units] = -1
        similarity[rows] = cosines.max(axis=1)
    return similarity
