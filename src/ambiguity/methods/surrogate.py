"""A surrogate model: random trees that learn another model's probabilities from the columns.

It tells which columns that model relies on, and answers in its place. So it also serves a model
that cannot be run here.
"""

from bisect import bisect
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor

from ambiguity.methods.folds import assign_folds
from ambiguity.methods.stack.fitted import Forest
from ambiguity.methods.stack.trees import forest_arrays

MOST_ROWS = 3000
TREES = 30
FOLDS = 3  # of which one is kept from the trees

LEAST_ROWS = 100  # that can show importances
MOST_CLASSES = 10  # whose probabilities show importances: those that vary most
LEAST_R_SQUARED = 0.3  # below which the trees tell nothing of importances
NEGLIGIBLE = 0.005  # of the probabilities' variance, for all unused columns together


@dataclass(frozen=True)
class Surrogate:
    """The trees see each column's ranks, so that no outlier draws their random cuts."""

    trees: ExtraTreesRegressor
    inputs: np.ndarray  # (N, D)
    ranks: np.ndarray  # (N, D), where a missing value comes first
    probabilities: np.ndarray  # (N, K)
    test_rows: np.ndarray  # that the trees have not seen, in a random order

    @classmethod
    def fit(
        cls, inputs: np.ndarray, probabilities: np.ndarray, groups: np.ndarray | None = None
    ) -> Self:
        train_rows, test_rows = split(len(inputs), groups)
        ranks = pd.DataFrame(inputs).rank(na_option="top").to_numpy(np.float32)
        trees = ExtraTreesRegressor(TREES, min_samples_leaf=3, max_features=0.5, random_state=0)
        trees.fit(ranks[train_rows], probabilities[train_rows])
        return cls(trees, inputs, ranks, probabilities, test_rows)

    def r_squared(self, shuffled: np.ndarray | None = None) -> float:
        """The share of the probabilities' variance that the trees explain on the test rows.

        The columns `shuffled` take their values from the next of those rows, which is a random one.
        """
        ranks = self.ranks[self.test_rows]
        if shuffled is not None:
            ranks[:, shuffled] = np.roll(ranks[:, shuffled], 1, axis=0)
        truth = self.probabilities[self.test_rows]
        squared_error = np.square(self.trees.predict(ranks) - truth).mean(axis=0).sum()
        return float(1 - squared_error / max(truth.var(axis=0).sum(), 1e-12))

    def as_forest(self) -> Forest:
        """The trees as plain arrays that cut the inputs' own values, of which none may be NaN."""
        priors = self.probabilities.mean(axis=0)
        forest = forest_arrays([tree.tree_ for tree in self.trees.estimators_], priors)
        cuts = forest.cuts.copy()
        for column, (ranks, values) in enumerate(zip(self.ranks.T, self.inputs.T, strict=True)):
            nodes = forest.columns == column
            cuts[nodes] = np.interp(cuts[nodes], np.unique(ranks), np.unique(values))
        return replace(forest, cuts=cuts)


def split(count: int, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The rows that a surrogate learns from, and those that test it, each in a random order."""
    rows = np.random.default_rng(0).permutation(count)[:MOST_ROWS]
    is_tested = np.arange(len(rows)) < round(len(rows) / FOLDS)
    if groups is not None:
        is_tested = assign_folds(np.zeros(len(rows)), groups[rows], count=FOLDS) == 0
    return rows[~is_tested], rows[is_tested]


def permutation_importance(
    inputs: np.ndarray, probabilities: np.ndarray, *, are_all_inputs: bool = True
) -> np.ndarray:
    """Each column's share (D,) in a model's answers, which is 0 for the columns that it ignores.

    The shares sum to 1 or, if the model sees more than these `inputs` (N, D), to what they explain.
    Where the rows are too few or the surrogate fits badly, all columns have the same share.
    """
    rows, columns = inputs.shape
    equal_shares = np.full(columns, 1 / columns)
    if rows < LEAST_ROWS:
        return equal_shares
    varied_classes = np.argsort(-probabilities.var(axis=0))[:MOST_CLASSES]
    surrogate = Surrogate.fit(inputs, probabilities[:, varied_classes])
    r_squared = surrogate.r_squared()
    if are_all_inputs and r_squared < LEAST_R_SQUARED:
        return equal_shares

    def loss(shuffled: np.ndarray) -> float:
        return r_squared - surrogate.r_squared(shuffled)

    losses = np.array([loss(np.array([column])) for column in range(columns)])
    least_first = np.argsort(losses, kind="stable")
    unused = bisect(range(1, columns + 1), NEGLIGIBLE, key=lambda count: loss(least_first[:count]))
    shares = losses.clip(NEGLIGIBLE / columns)
    shares[least_first[:unused]] = 0
    total = 1 if are_all_inputs else max(r_squared, NEGLIGIBLE)
    return total * shares / max(shares.sum(), 1e-12)
