"""Sparse features: the word and character n-grams of texts, and high-cardinality categories.

Each is hashed into a block of its own (the hashing trick), so counting needs nothing fitted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

BLOCK = 1 << 20  # hashes
WORDS = {"ngram_range": (1, 2), "token_pattern": r"\w+|[?!]"}
CHARACTERS = {"ngram_range": (2, 5), "analyzer": "char_wb"}
LEAST_ROWS = 2  # in which a token must occur

Texts = Sequence[Sequence[str]]  # a column of texts for each; an empty one is ""


def count_tokens(texts: Texts, codes: np.ndarray | None = None) -> sparse.csr_array:
    """Return the counts (N, blocks · BLOCK) of `texts`, and of the categories `codes` (N, C)."""
    blocks = []
    for column in texts:
        from sklearn.feature_extraction.text import HashingVectorizer  # only texts need it

        for kind in (WORDS, CHARACTERS):
            hashing = HashingVectorizer(
                n_features=BLOCK, alternate_sign=False, norm=None, dtype=np.float32, **kind
            )
            blocks.append(sparse.csr_array(hashing.transform(column)))
    for values in () if codes is None else codes.T:
        rows = np.flatnonzero(~np.isnan(values))
        entries = (rows, values[rows].astype(int) % BLOCK)
        ones = np.ones(len(rows), np.float32)
        blocks.append(sparse.csr_array((ones, entries), shape=(len(values), BLOCK)))
    return sparse.hstack(blocks, format="csr")


@dataclass(frozen=True)
class Vocabulary:
    """Sublinear TF-IDF. Each block has an L2 norm of 1, to which unknown tokens count too.

    scikit-learn's `TfidfTransformer` leaves those out, so that a text of mostly unknown words
    seems nearer to the training texts. It classifies as well, but finds 11.5% of off-topic texts
    where this finds 14%, and a table's tokens must be applied without scikit-learn.
    """

    hashes: np.ndarray  # (V,), sorted
    idf: np.ndarray  # (V + 1,) inverse document frequencies; the last is of any unknown token

    @classmethod
    def fit(cls, counts: sparse.csr_array, most: int, *, most_rows: float = np.inf) -> Self:
        """Keep the `most` commonest tokens. Those in over `most_rows` rows weigh nothing."""
        hashes, frequencies = np.unique(counts.indices, return_counts=True)
        commonest = np.sort(np.argsort(-frequencies, kind="stable")[:most])
        kept = commonest[frequencies[commonest] >= LEAST_ROWS]
        idf = 1 + np.log((1 + counts.shape[0]) / (1 + np.append(frequencies[kept], 1)))
        idf[:-1][frequencies[kept] > most_rows] = 0
        return cls(hashes[kept], idf.astype(np.float32))

    def __len__(self) -> int:
        return len(self.hashes)

    def __call__(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Return the TF-IDF (N, V) of the known tokens."""
        count, width = counts.shape
        rows = np.repeat(np.arange(count, dtype=np.int32), np.diff(counts.indptr))
        columns = self._column_of_hash.take(counts.indices, mode="clip")
        values = (1 + np.log(counts.data)) * self.idf[columns]
        blocks = rows * np.int64(width // BLOCK) + counts.indices // BLOCK
        norms = np.sqrt(np.bincount(blocks, values**2))
        values /= norms.clip(1)[blocks]
        known = (columns < len(self)) & (values > 0)
        return sparse.csr_array((values[known], (rows[known], columns[known])), (count, len(self)))

    @cached_property
    def _column_of_hash(self) -> np.ndarray:
        columns = np.full(self.hashes.max(initial=0) + 2, len(self), np.int32)
        columns[self.hashes] = np.arange(len(self))
        return columns
