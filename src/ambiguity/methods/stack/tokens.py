"""Sparse features: the word and character n-grams of texts, and categories of many values.

Each is hashed into a block of its own, so counting them needs nothing that was learnt.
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
    """(N, blocks · BLOCK), of `texts` and of the categories `codes` (N, C), where NaN is none."""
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
        places = (rows, values[rows].astype(int) % BLOCK)
        ones = np.ones(len(rows), np.float32)
        blocks.append(sparse.csr_array((ones, places), shape=(len(values), BLOCK)))
    return sparse.hstack(blocks, format="csr")


@dataclass(frozen=True)
class Vocabulary:
    """Counts as TF-IDF, with each block of length 1 but for the tokens that it does not know."""

    hashes: np.ndarray  # (V,), sorted
    rarities: np.ndarray  # (V + 1,) inverse document frequencies; the last is of any other token

    @classmethod
    def fit(cls, counts: sparse.csr_array, most: int, *, most_rows: float = np.inf) -> Self:
        """Of the `most` commonest tokens. Those in over `most_rows` rows weigh nothing."""
        hashes, rows = np.unique(counts.indices, return_counts=True)
        commonest = np.sort(np.argsort(-rows, kind="stable")[:most])
        kept = commonest[rows[commonest] >= LEAST_ROWS]
        rarities = 1 + np.log((1 + counts.shape[0]) / (1 + np.append(rows[kept], 1)))
        rarities[:-1][rows[kept] > most_rows] = 0
        return cls(hashes[kept], rarities.astype(np.float32))

    def __len__(self) -> int:
        return len(self.hashes)

    def __call__(self, counts: sparse.csr_array) -> sparse.csr_array:
        """(N, V)"""
        count, width = counts.shape
        places = self._places.take(counts.indices, mode="clip")
        values = (1 + np.log(counts.data)) * self.rarities[places]
        rows = np.repeat(np.arange(count, dtype=np.int32), np.diff(counts.indptr))
        parts = rows * np.int64(width // BLOCK) + counts.indices // BLOCK
        known = (places < len(self)) & (values > 0)
        values /= np.sqrt(np.bincount(parts, values**2)).clip(1)[parts]
        return sparse.csr_array((values[known], (rows[known], places[known])), (count, len(self)))

    @cached_property
    def _places(self) -> np.ndarray:
        places = np.full(self.hashes.max(initial=0) + 2, len(self), np.int32)
        places[self.hashes] = np.arange(len(self))
        return places
