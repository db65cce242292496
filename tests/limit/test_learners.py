"""The parts of the estimator: screening, views, mixtures and the stack."""

from functools import reduce

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_softmax, softmax

from ambiguity.limit.mixtures import fit_mixtures
from ambiguity.limit.screening import _z_scores, relevant_columns
from ambiguity.limit.stack import stacked
from ambiguity.limit.views import Seen, focused, tamed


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
    found = relevant_columns(points, rule(points.T).astype(int), 32)
    assert set(expected) <= set(found)
    assert len(found) <= len(expected) + 1


def test_screening_splits_a_column_that_is_mostly_at_its_highest_value():
    points = np.random.default_rng(0).random((2000, 10)) < 0.95
    assert 3 in relevant_columns(points, points[:, 3].astype(int), 1)


def test_the_screening_statistic_is_scipys_g_test():
    table = np.array([[30, 12, 20], [10, 25, 22]])
    p = stats.chi2_contingency(table, lambda_="log-likelihood").pvalue
    assert _z_scores(table[None, None, :, :, None]).item() == pytest.approx(
        stats.norm.isf(p), abs=0.1
    )


@pytest.mark.parametrize("view", [tamed, lambda seen: focused(seen, np.array([0]))])
def test_an_outlier_does_not_flatten_its_column(view):
    points = np.random.default_rng(0).normal(size=(1000, 1))
    points[0] = 1e30
    seen = view(Seen(points))
    assert stats.iqr(seen.points) > 0.4
    assert np.array_equal(
        reduce(lambda rows, step: step(rows), seen.steps, points[:5]), seen.points[:5]
    )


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
    evidence = log_softmax([3 * first, second, useless], axis=1).astype(np.float32)
    assert np.abs(stacked(evidence, labels, np.arange(6000) % 5) - truth).mean() < 0.015
