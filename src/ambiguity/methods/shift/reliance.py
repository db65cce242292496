"""How far a model relies on each column, told from its answers alone.

Random trees learn the model's probabilities from the columns, and each column is then shuffled. So
it serves a model that cannot be run here, too.
"""

from bisect import bisect

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor

MOST_ROWS = 3000
LEAST_ROWS = 100
MOST_CLASSES = 10  # whose probabilities are learnt: those that vary most
TREES = 30
TESTED = 1 / 3  # of the rows
EXPLAINED = 0.3  # of the probabilities' variance, below which the trees tell nothing
NEGLIGIBLE = 0.005  # of that variance, for all unused columns together


def reliance(inputs: np.ndarray, probabilities: np.ndarray, *, are_all: bool = True) -> np.ndarray:
    """(D,): shares that sum to at most 1, and are 0 for the columns that the model does not use.

    Unless the `inputs` (N, D) `are_all` that it sees, they share only what they explain.
    """
    count, width = inputs.shape
    even = np.full(width, 1 / width)
    if count < LEAST_ROWS:
        return even
    random = np.random.default_rng(0)
    rows = random.permutation(count)[:MOST_ROWS]
    tested, learnt = np.split(rows, [round(TESTED * len(rows))])
    points = pd.DataFrame(inputs).rank(na_option="top").to_numpy(np.float32)
    targets = probabilities[:, np.argsort(-probabilities.var(axis=0))[:MOST_CLASSES]]
    trees = ExtraTreesRegressor(TREES, min_samples_leaf=3, max_features=0.5, random_state=0)
    trees.fit(points[learnt], targets[learnt])
    variance = max(targets[tested].var(axis=0).sum(), 1e-12)
    others = random.permutation(tested)

    def loss(columns: np.ndarray) -> float:
        shuffled = points[tested]
        shuffled[:, columns] = points[others][:, columns]
        return np.square(trees.predict(shuffled) - targets[tested]).sum(axis=1).mean() / variance

    unshuffled = loss(np.arange(0))
    if are_all and 1 - unshuffled < EXPLAINED:
        return even
    gains = np.array([loss(np.array([column])) - unshuffled for column in range(width)])
    order = np.argsort(gains, kind="stable")
    unused = bisect(
        range(1, width + 1), NEGLIGIBLE, key=lambda count: loss(order[:count]) - unshuffled
    )
    shares = gains.clip(NEGLIGIBLE / width)
    shares[order[:unused]] = 0
    return shares / max(shares.sum(), 1e-12) * (1 if are_all else max(1 - unshuffled, NEGLIGIBLE))
