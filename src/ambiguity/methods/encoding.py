"""A table's values as numbers: imputation, missing indicators, one-hot and target encoding.

The stack, the networks and the k-NN distance all encode their rows here. A table is an array
(N, D) with NaN for a missing value and an index for a category. A fitted `Encoding` is plain
arrays, so that a stored model is applied without scikit-learn.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

MISSING = -1  # the category of a missing value
LARGEST = 1e200  # stands in for anything larger, so that sums stay finite
CONSTANT = 1e-12  # a standard deviation up to this share of the mean is rounding

MOST_ONE_HOT = 64  # categories of a column, in `fit_encoding`
MOST_TARGET_CLASSES = 3  # the commonest, whose shares encode a category
LEAST_TARGET_ROWS = 10  # a rarer category's shares would give its own rows' labels away


@dataclass(frozen=True)
class TargetEncoding:
    """Replaces each category of one column by the shares of some classes among its rows."""

    column: np.ndarray  # one number
    categories: np.ndarray  # (C,), sorted
    shares: np.ndarray  # (C + 1, classes); the last row is for any other category

    def __call__(self, features: np.ndarray) -> np.ndarray:
        values = np.fmax(features[:, self.column], MISSING)
        indices = self.categories.searchsorted(values)
        indices[self._padded[indices] != values] = -1
        return self.shares[indices]

    @cached_property
    def _padded(self) -> np.ndarray:
        return np.append(self.categories, np.nan)


@dataclass(frozen=True)
class Encoding:
    """Maps rows to their numbers, missing indicators, target encodings and one-hot columns."""

    numeric: np.ndarray  # columns
    centre: np.ndarray  # of each numeric column; a missing value is imputed by it
    incomplete: np.ndarray  # the columns that get a missing indicator
    one_hot_columns: np.ndarray  # an indicator is 1 where its column holds its category
    one_hot_categories: np.ndarray
    targets: tuple[TargetEncoding, ...] = ()
    scale: np.ndarray | None = None  # if given, the numbers become (value − centre) / scale

    def __call__(self, features: np.ndarray) -> np.ndarray:
        shares = [target(features) for target in self.targets]
        parts = [self.numbers(features), self.missing(features), *shares, self.one_hot(features)]
        return np.concatenate(parts, axis=1)

    def numbers(self, features: np.ndarray) -> np.ndarray:
        numbers = features[:, self.numeric].astype(np.float64, copy=False)
        numbers = np.where(np.isnan(numbers), self.centre, numbers.clip(-LARGEST, LARGEST))
        return numbers if self.scale is None else (numbers - self.centre) / self.scale

    def missing(self, features: np.ndarray) -> np.ndarray:
        return np.isnan(features[:, self.incomplete])

    def one_hot(self, features: np.ndarray) -> np.ndarray:
        categories = np.fmax(features[:, self.one_hot_columns], MISSING, dtype=float)
        return categories == self.one_hot_categories

    def standard_arrays(self) -> dict[str, np.ndarray]:
        """Return an encoding that standardises, under the names that stored files give it."""
        return {
            "numeric": self.numeric,
            "mean": self.centre,
            "spread": np.asarray(self.scale),
            "gaps": self.incomplete,
            "levels": np.column_stack([self.one_hot_columns, self.one_hot_categories]),
        }

    @classmethod
    def from_standard_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        columns, categories = arrays["levels"].T
        return cls(
            numeric=arrays["numeric"],
            centre=arrays["mean"],
            incomplete=arrays["gaps"],
            one_hot_columns=columns,
            one_hot_categories=categories,
            scale=arrays["spread"],
        )


def fit_encoding(
    features: np.ndarray, categorical: Sequence[int], labels: np.ndarray | None = None
) -> Encoding:
    """Return an encoding that imputes medians and leaves the numbers unscaled.

    A missing category is a category of its own, and a column of two gets one indicator. With
    `labels`, a column of more than two categories also gets a target encoding.
    """
    numeric = np.setdiff1d(np.arange(features.shape[1]), categorical)
    numbers = features[:, numeric]
    categories = {}
    targets = []
    for column in categorical:
        commonest = _commonest(_category_counts(features[:, column]), MOST_ONE_HOT)
        categories[column] = commonest[1:] if len(commonest) == 2 else commonest
        if labels is not None and len(commonest) > 2:
            targets.append(_fit_target_encoding(features, column, labels))
    incomplete = numeric[np.isnan(numbers).any(axis=0)]
    return Encoding(numeric, _medians(numbers), incomplete, *_pairs(categories), tuple(targets))


def fit_standard_encoding(
    blocks: Iterable[np.ndarray], categorical: Sequence[int] = (), most_one_hot: int = MOST_ONE_HOT
) -> Encoding:
    """Return an encoding that imputes means and standardises, from one pass over blocks of rows.

    A constant column gets an infinite scale, and so stays 0 whatever a new row holds.
    scikit-learn's `StandardScaler.partial_fit` is no substitute: its variance turns to NaN for good
    once a column is missing throughout one block.
    """
    rows = 0
    moments = []
    category_counts: dict[int, Counter[float]] = {column: Counter() for column in categorical}
    for block in blocks:
        rows += len(block)
        moments.append(_moments(block))
        for column, seen in category_counts.items():
            seen.update(_category_counts(block[:, column]))

    counts, means, squares = np.stack(moments, axis=1)  # each (blocks, D)
    count = counts.sum(axis=0)
    mean = (counts * means).sum(axis=0) / count.clip(1)
    between_blocks = counts * (means - mean) ** 2
    scale = np.sqrt((squares + between_blocks).sum(axis=0) / count.clip(1))
    scale[scale <= CONSTANT * np.abs(mean)] = np.inf

    numeric = np.setdiff1d(np.arange(len(mean)), categorical)
    incomplete = numeric[count[numeric] < rows]
    categories = {key: _commonest(seen, most_one_hot) for key, seen in category_counts.items()}
    return Encoding(numeric, mean[numeric], incomplete, *_pairs(categories), scale=scale[numeric])


def _moments(block: np.ndarray) -> np.ndarray:
    """Return (3, D): each column's count, mean and sum of squared deviations, without NaN."""
    present = ~np.isnan(block)
    count = present.sum(axis=0)
    mean = block.sum(axis=0, where=present, dtype=float) / count.clip(1)
    deviations = block - mean
    squares = np.square(deviations, out=deviations).sum(axis=0, where=present)
    return np.array([count, mean, squares])


def _medians(values: np.ndarray) -> np.ndarray:
    """Return the median of each column's observed values, and 0 where it has none."""
    ordered = np.sort(values, axis=0)  # which puts NaN last
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    middles = np.take_along_axis(ordered, np.array([counts - 1, counts]) // 2, axis=0)
    return np.nan_to_num(middles.astype(np.float64).clip(-LARGEST, LARGEST).mean(axis=0))


def _category_counts(values: np.ndarray) -> Counter[float]:
    categories, counts = np.unique(np.nan_to_num(values, nan=MISSING), return_counts=True)
    return Counter(dict(zip(categories.tolist(), counts.tolist(), strict=True)))


def _commonest(counts: Counter[float], most: int) -> list[float]:
    return [category for category, _ in counts.most_common(most)]


def _pairs(categories: Mapping[int, list[float]]) -> tuple[np.ndarray, np.ndarray]:
    """Return the column and the category of each one-hot indicator."""
    pairs = [(column, code) for column, codes in categories.items() for code in sorted(codes)]
    columns, codes = np.array(pairs, np.int64).reshape(-1, 2).T
    return columns, codes


def _fit_target_encoding(features: np.ndarray, column: int, labels: np.ndarray) -> TargetEncoding:
    """Each share is shrunk towards the class's prior, as if by `LEAST_TARGET_ROWS` more rows."""
    priors = np.bincount(labels) / len(labels)
    width = np.clip(len(priors) - 1, 1, MOST_TARGET_CLASSES)
    classes = np.argsort(-priors, kind="stable")[:width]
    values = np.nan_to_num(features[:, column], nan=MISSING)
    categories, members, sizes = np.unique(values, return_inverse=True, return_counts=True)
    counts = np.column_stack([np.bincount(members, weights=labels == label) for label in classes])
    shares = (counts + LEAST_TARGET_ROWS * priors[classes]) / (sizes[:, None] + LEAST_TARGET_ROWS)
    is_common = sizes >= LEAST_TARGET_ROWS
    shares = np.vstack([shares[is_common], priors[classes]])
    return TargetEncoding(np.array(column), categories[is_common], shares)
