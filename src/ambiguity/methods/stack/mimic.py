"""Trees that learn a model's probabilities from the columns, to be asked in that model's place."""

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from ambiguity.methods.stack.fitted import Forest
from ambiguity.methods.stack.trees import forest_arrays

TREES = 20
LEAF_ROWS = 3
TESTED = 3  # one row in so many
LEAST_ROWS = 60
EXPLAINED = 0.5  # of the probabilities' variance, below which the trees do not speak for the model


def fit_mimic(points: np.ndarray, probabilities: np.ndarray) -> tuple[Forest | None, np.ndarray]:
    """The trees if they are faithful, and the rows that they have not seen. No value is NaN."""
    tested = np.arange(0, len(points), TESTED)
    if len(points) < LEAST_ROWS or not points.shape[1]:
        return None, tested
    learnt = np.delete(np.arange(len(points)), tested)
    model = RandomForestRegressor(
        TREES, min_samples_leaf=LEAF_ROWS, max_features=0.5, random_state=0
    )
    model.fit(points[learnt], probabilities[learnt])
    truth = probabilities[tested]
    left = np.square(model.predict(points[tested]) - truth).mean(axis=0).sum()
    if left >= (1 - EXPLAINED) * truth.var(axis=0).sum():
        return None, tested
    return forest_arrays([each.tree_ for each in model.estimators_], truth.mean(axis=0)), tested
