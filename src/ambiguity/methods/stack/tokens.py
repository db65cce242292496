"""Sparse features: the word and character n-grams of texts, and high-cardinality categories.

Each is hashed into a block of its own (the hashing trick), so counting needs nothing fitted.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

BLOCK = 1 << 20  # hashes
WORD = re.compile(r"\w+|[?!]")
WORDS = {"ngram_range": (1, 2), "token_pattern": WORD.pattern}
WORD_PAIRS = WORDS | {"ngram_range": (2, 2)}
CHARACTERS = {"ngram_range": (2, 5), "analyzer": "char_wb"}
LEAST_ROWS = 2  # in which a token must occur

Texts = Sequence[Sequence[str]]  # a column of texts for each; an empty one is ""


def count_tokens(texts: Texts, codes: np.ndarray | None = None) -> sparse.csr_array:
    """Return the counts (N, blocks · BLOCK) of `texts`, and of the categories `codes` (N, C)."""
    blocks = []
    for column in texts:
        blocks += _text_counts(column)
    for values in () if codes is None else codes.T:
        rows = np.flatnonzero(~np.isnan(values))
        entries = (rows, values[rows].astype(int) % BLOCK)
        ones = np.ones(len(rows), np.float32)
        blocks.append(sparse.csr_array((ones, entries), shape=(len(values), BLOCK)))
    return sparse.hstack(blocks, format="csr")


def _hashed(texts: Sequence[str], kind: dict[str, Any]) -> sparse.csr_array:
    from sklearn.feature_extraction.text import HashingVectorizer  # only texts need it

    hashing = HashingVectorizer(
        n_features=BLOCK, alternate_sign=False, norm=None, dtype=np.float32, **kind
    )
    return sparse.csr_array(hashing.transform(texts))


def _text_counts(texts: Sequence[str]) -> list[sparse.csr_array]:
    """Return the `_hashed` counts of `WORDS` and of `CHARACTERS`, without reading anything twice.

    Texts share words, and the copies that explain a text share most sentences. No n-gram of
    characters spans two words, and only one pair of words spans the seam between two sentences.
    """

    @cache
    def ends(sentence: str) -> list[str]:
        tokens = WORD.findall(sentence.lower())
        return tokens[:1] + tokens[-1:]

    def seams(own: list[str]) -> list[str]:
        return [f"{left[-1]} {right[0]}" for left, right in pairwise(filter(None, map(ends, own)))]

    def characters(own: list[str]) -> sparse.csr_array:
        return _summed(map(str.split, own), partial(_hashed, kind=CHARACTERS))

    sentences = [text.replace(". ", ".\n").split("\n") for text in texts]
    within = _summed(sentences, partial(_hashed, kind=WORDS))
    across = _summed(map(seams, sentences), partial(_hashed, kind=WORD_PAIRS))
    return [within + across, _summed(sentences, characters)]


def _summed(
    wholes: Iterable[list[str]], count: Callable[[list[str]], sparse.csr_array]
) -> sparse.csr_array:
    """Return the sum of the counts of each whole's pieces. A distinct piece is counted once."""
    numbers = {"": 0}
    columns: list[int] = []
    starts = [0]
    for pieces in wholes:
        columns += [numbers.setdefault(piece, len(numbers)) for piece in pieces]
        starts.append(len(columns))
    ones = np.ones(len(columns), np.float32)
    entries = ones, np.array(columns, np.int32), np.array(starts, np.int32)
    holds = sparse.csr_array(entries, (len(starts) - 1, len(numbers)))
    by_piece = count(list(numbers))
    hashes, compact = used_columns(by_piece)  # few of a block's
    shape = len(numbers), len(hashes)
    by_piece = sparse.csr_array((by_piece.data, compact, by_piece.indptr), shape)
    sums = (by_piece.T.tocsr() @ holds.T.tocsr()).T.tocsr()  # transposing sorts the indices
    return sparse.csr_array((sums.data, hashes[sums.indices], sums.indptr), (sums.shape[0], BLOCK))


def used_columns(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns that have entries, and each entry's index among those."""
    used = np.sort(pd.unique(matrix.indices))
    numbers = np.empty(matrix.shape[1], np.int32)
    numbers[used] = np.arange(len(used))
    return used, numbers.take(matrix.indices)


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
        columns = self._column_of_hash.take(counts.indices, mode="clip")
        values = (1 + np.log(counts.data)) * self.idf.take(columns)
        entries = values**2, counts.indices // BLOCK, counts.indptr  # those of a block are summed
        norms = np.sqrt(sparse.csr_array(entries, (count, width // BLOCK), float).toarray())
        known = np.flatnonzero((columns < len(self)) & (values > 0))
        starts = known.searchsorted(counts.indptr).astype(np.int32)  # as liblinear needs them
        rows = np.repeat(np.arange(count), np.diff(starts))
        values = values[known]
        values /= norms.clip(1)[rows, counts.indices[known] // BLOCK]
        return sparse.csr_array((values, columns[known], starts), (count, len(self)))

    @cached_property
    def _column_of_hash(self) -> np.ndarray:
        columns = np.full(self.hashes.max(initial=0) + 2, len(self), np.int32)
        columns[self.hashes] = np.arange(len(self))
        return columns
