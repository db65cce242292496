"""The parts of the estimator: screening, views, mixtures and the stack."""

from functools import reduce

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_softmax, softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import ExtraTreeClassifier

from ambiguity.methods.stack.folds import split_into_folds
from ambiguity.methods.stack.mixtures import fit_mixtures
from ambiguity.methods.stack.pooling import stacked
from ambiguity.methods.stack.screening import _z_scores, relevant_columns, screening_scores
from ambiguity.methods.stack.trees import boosted_arrays, fit_forest
from ambiguity.methods.stack.views import Transformed, gaussianised, robust_scaled


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (lambda x: np.abs(x[7]) > 0.5, [7]),
        (lambda x: (np.floor(2 * x[2]) + np.floor(2 * x[9])) % 2 == 0, [2, 9]),
        (lambda x: x[1] * x[4] * x[11] > 0, [1, 4, 11]),
    ],
    ids=["alone", "chessboard", "three-way parity"],
)
def test_screening_finds_the_columns_that_matter_and_few_others(rule, expected):
    points = np.random.default_rng(0).uniform(-1, 1, (1000, 16))
    found = relevant_columns(screening_scores(points, rule(points.T).astype(int)), 32)
    assert set(expected) <= set(found)
    assert len(found) <= len(expected) + 1


def test_screening_splits_a_column_that_is_mostly_at_its_highest_value():
    points = np.random.default_rng(0).random((2000, 10)) < 0.95
    assert 3 in relevant_columns(screening_scores(points, points[:, 3].astype(int)), 1)


def test_the_screening_statistic_is_scipys_g_test():
    table = np.array([[30, 12, 20], [10, 25, 22]])
    p = stats.chi2_contingency(table, lambda_="log-likelihood").pvalue
    assert _z_scores(table[None, None, :, :, None]).item() == pytest.approx(
        stats.norm.isf(p), abs=0.1
    )


@pytest.mark.parametrize("view", [robust_scaled, gaussianised])
def test_an_outlier_does_not_flatten_its_column(view):
    points = np.random.default_rng(0).normal(size=(1000, 1))
    points[0] = 1e30
    train = view(Transformed(points))
    assert stats.iqr(train.points) > 0.4
    assert np.array_equal(
        reduce(lambda rows, step: step(rows), train.steps, points[:5]), train.points[:5]
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_boosted_trees_as_arrays_predict_as_scikit_learn_does(classes):
    points = np.random.default_rng(0).normal(size=(400, 3)).round(1)
    labels = np.digitize(points[:, 0] * points[:, 1], [0, 0.5][: classes - 1])
    model = HistGradientBoostingClassifier(max_iter=6).fit(points[:300], labels[:300])
    for rounds, expected in enumerate(model.staged_predict_proba(points), start=1):
        found = softmax(boosted_arrays(model, rounds).logits(points), axis=1)
        assert found == pytest.approx(expected, abs=1e-6)


def test_a_random_tree_as_arrays_predicts_as_scikit_learn_does():
    points = np.random.default_rng(0).normal(size=(400, 3)).astype(np.float32)
    labels = np.arange(300) % 3
    forest = fit_forest(points[:300], labels, trees=1, leaf_rows=3, tried=2, seed=5)
    tree = ExtraTreeClassifier(min_samples_leaf=3, max_features=2, random_state=5)
    expected = tree.fit(points[:300], labels).predict_proba(points) + 1 / 3
    assert np.exp(forest.logits(points)) == pytest.approx(expected, abs=1e-6)


def test_mixtures_recover_the_true_posterior():
    random = np.random.default_rng(0)
    parts = [
        [stats.multivariate_normal([m, m * side], [[1, side / 2], [side / 2, 2]]) for m in (-2, 2)]
        for side in (-1, 1)
    ]
    points = np.concatenate(
        [p.rvs(n, random) for c, n in zip(parts, (900, 2700), strict=True) for p in c]
    )
    points, labels = points.astype(np.float32), np.repeat([0, 1], [1800, 5400])
    joint = np.transpose([sum(p.pdf(points) for p in c) for c in parts]) * [1, 3]
    fitted = softmax(fit_mixtures(points, labels, seed=0)[1].logits(points), axis=1)
    assert np.abs(fitted - joint / joint.sum(axis=1, keepdims=True)).mean() < 0.01


def test_the_stack_adds_partial_views_rescales_them_and_allows_for_wrong_labels():
    random = np.random.default_rng(0)
    first, second, useless = random.normal(0, 3, (3, 3, 6000))  # each (K, N)
    truth = 0.8 * softmax(first + second, axis=0).T + 0.2 / 3
    labels = (random.random((6000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    log_ratios = log_softmax([3 * first, second, useless], axis=1).astype(np.float32)
    assert np.abs(stacked(log_ratios, split_into_folds(truth, labels)) - truth).mean() < 0.015
