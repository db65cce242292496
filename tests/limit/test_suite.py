"""The yardsticks of benchmarks/suite are themselves right."""

import numpy as np
import pytest
from scipy import stats
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform

from benchmarks.suite import bounds
from benchmarks.suite.held_out import HELD_OUT
from benchmarks.suite.problems import PROBLEMS, draw_labels, shifted, true_limits


def test_true_limits_match_the_closed_forms():
    limits = true_limits(shifted(3, 1.0), 100_000)
    assert list(limits.values()) == pytest.approx(stats.norm.cdf([0.5, 0.5, 0.5**0.5]), abs=0.002)


@pytest.mark.parametrize("name", PROBLEMS | HELD_OUT)
def test_the_best_guess_is_right_as_often_as_the_posterior_says(name):
    random = np.random.default_rng(0)
    points, posteriors = (PROBLEMS | HELD_OUT)[name](random, 5000)
    right = draw_labels(random, posteriors) == posteriors.argmax(axis=1)
    assert np.isfinite(points).all()
    assert posteriors.sum(axis=1) == pytest.approx(1)
    assert right.mean() == pytest.approx(posteriors.max(axis=1).mean(), abs=0.025)


def test_the_bounds_count_what_the_full_distance_matrix_shows():
    random = np.random.default_rng(0)
    points, posteriors = shifted(3, 2.0)(random, 200)
    labels, distances = draw_labels(random, posteriors), squareform(pdist(points))
    first, second = minimum_spanning_tree(distances).nonzero()
    crossing = (np.sum(labels[first] != labels[second]) - 1) / 200
    error = np.mean(labels[distances.argsort(axis=1)[:, 1]] != labels)
    found = (
        bounds.nearest_neighbour_limit(points, labels),
        bounds.spanning_tree_limit(points, labels),
    )
    assert found == pytest.approx((1 + np.sqrt(1 - 2 * np.array([error, crossing]))) / 2)
