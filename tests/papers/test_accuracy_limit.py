"""Metzner et al. (2022): the data models against closed forms, then the paper's findings."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ambiguity import make_dsc
from ambiguity.papers.dsc import rms_correlation
from ambiguity.papers.experiments import dsc_cell, gaussian_sweep, transform_sweep
from ambiguity.papers.normals import exact_limit, example_pair, plane, transformed_limit


def accuracies(table, key):
    return table.pivot_table("accuracy", key, "classifier")


@pytest.mark.parametrize("distance", [0.5, 2.0, 5.0])
def test_uncorrelated_classes_have_the_limit_of_the_closed_form(distance):
    pair, expected = example_pair(distance, correlation=0), stats.norm.cdf(distance / 2)
    assert plane(pair).confusion == pytest.approx(
        np.where(np.eye(2), expected, 1 - expected), abs=1e-4
    )
    assert exact_limit(pair, np.random.default_rng(0)) == pytest.approx(expected, abs=0.003)


def test_the_grid_holds_scipys_densities_and_agrees_with_sampling():
    pair = example_pair(1.0)
    grid = plane(pair)
    expected = stats.multivariate_normal([0.5, 0], [[1, 0.6], [0.6, 1]])
    assert grid.densities[1, 150, 220] == pytest.approx(expected.pdf([grid.x1[220], grid.x2[150]]))
    assert np.allclose(grid.confusion_densities.sum(axis=1), grid.densities)
    assert grid.limit == pytest.approx(exact_limit(pair, np.random.default_rng(0)), abs=0.003)


def test_sgn_keeps_the_limit_sin_nearly_does_and_cos_destroys_it():
    whole = stats.norm.cdf(0.5)
    turns = 2 * np.pi * np.arange(-2, 3)
    sine_is_positive = np.sum(stats.norm.cdf(turns + np.pi, 0.5) - stats.norm.cdf(turns, 0.5))
    limits = [transformed_limit(name) for name in ("none", "sgn", "sin", "cos")]
    assert limits == pytest.approx([whole, whole, sine_is_positive, 0.5], abs=1e-5)


def test_dsc_without_correlation_has_the_limit_of_its_means():
    data = make_dsc(4, 1.5, 0, size=100_000, seed=3)
    first, second = (data.features[data.labels == k] for k in (0, 1))
    assert len(first) == len(second)
    assert first.mean(axis=0) == pytest.approx(0, abs=0.02)
    assert np.cov(second.T) == pytest.approx(np.eye(4), abs=0.03)
    distance = np.linalg.norm(second.mean(axis=0))
    assert data.limit == pytest.approx(stats.norm.cdf(distance / 2), abs=0.005)


@pytest.mark.parametrize("repair", ["absolute", "clip"])
@pytest.mark.parametrize("correlation", [0.5, 1.0, 2.0])
def test_normals_fitted_to_much_dsc_data_reach_its_limit(correlation, repair):
    data = make_dsc(5, 0.3, correlation, size=40_000, repair=repair)
    classes = [data.features[data.labels == k] for k in (0, 1)]
    logs = [
        stats.multivariate_normal(c.mean(0), np.cov(c.T)).logpdf(data.features) for c in classes
    ]
    assert np.mean(np.argmax(logs, axis=0) == data.labels) == pytest.approx(data.limit, abs=0.008)


@pytest.mark.parametrize(("correlation", "expected"), [(0, 0), (0.3, 0.3 / 3**0.5), (2, 1)])
def test_the_rms_correlation_is_that_of_the_uniform_distribution(correlation, expected):
    data = make_dsc(10, 1, correlation)
    assert rms_correlation(data.features, data.labels) == pytest.approx(expected, abs=0.025)


def test_the_plateau_comes_with_absolute_eigenvalues_and_not_with_clipped_ones():
    def limit(correlation, repair):
        draws = [make_dsc(5, 0.1, correlation, size=2, seed=s, repair=repair) for s in range(15)]
        return np.mean([data.limit for data in draws])

    assert [limit(c, "absolute") for c in (1, 1.5)] == pytest.approx([0.8, 0.8], abs=0.05)
    assert limit(1, "clip") > 0.95


def test_the_seed_fixes_the_classes_whatever_the_size():
    small, large, other = (make_dsc(3, 1, 1, size=n, seed=s) for n, s in [(9, 0), (99, 0), (9, 1)])
    assert small.limit == large.limit != other.limit
    assert np.array_equal(small.features, make_dsc(3, 1.0, 1.0, size=9).features)


@pytest.mark.parametrize(
    "bad",
    [
        {"dimensions": 0},
        {"dimensions": 2.5},
        {"separation": -1},
        {"separation": float("inf")},
        {"correlation": 2.1},
        {"correlation": float("nan")},
        {"correlation": "1"},
        {"size": 1},
        {"seed": -1},
        {"repair": "nearest"},
    ],
    ids=str,
)
def test_make_dsc_names_a_bad_argument(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        make_dsc(**{"dimensions": 2, "separation": 1, "correlation": 1} | bad)


def test_make_dsc_needs_no_torch():
    code = "import sys; from ambiguity import make_dsc; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_all_classifiers_reach_the_limit_but_plain_naive_bayes_at_no_distance():
    table = gaussian_sweep([0, 3])
    short = accuracies(table, "distance").rsub(table.groupby("distance").limit.first(), axis=0)
    assert short.loc[0, "naive-bayes"] > 0.08
    assert short.drop(columns="naive-bayes").abs().max(axis=None) < 0.04
    assert abs(short.loc[3, "naive-bayes"]) < 0.03


def test_classifiers_keep_their_accuracy_under_sin_and_sgn_and_lose_it_under_cos():
    table = transform_sweep()
    assert table.accuracy.to_numpy() == pytest.approx(table.limit.to_numpy(), abs=0.03)


def test_correlations_alone_separate_classes_for_all_but_naive_bayes():
    table = dsc_cell(5, 0, 1, repeats=3, size=5000, gdv=lambda points, labels: len(points))
    mean = table.groupby("classifier").accuracy.mean()
    assert mean[["perceptron", "gaussian-bayes"]].tolist() == pytest.approx(
        [table.limit.mean()] * 2, abs=0.025
    )
    assert mean["naive-bayes"] < 0.56
    assert len(table) == 12
    assert (table.gdv == 1000).all()


def test_more_repeats_or_classifiers_leave_the_earlier_rows_as_they_were():
    few = dsc_cell(2, 1, 1, repeats=2, size=200, classifiers=["naive-bayes-rde"])
    many = dsc_cell(
        2, 1.0, 1.0, repeats=3, size=200, classifiers=["naive-bayes", "naive-bayes-rde"]
    )
    kept = many.query("repeat < 2 and classifier == 'naive-bayes-rde'").reset_index(drop=True)
    pd.testing.assert_frame_equal(few, kept, check_dtype=False)


@pytest.mark.gpu
def test_a_cell_has_the_same_limits_and_nearly_the_same_accuracies_on_cuda():
    cpu, cuda = (
        dsc_cell(5, 0.1, 1, repeats=12, classifiers=["perceptron"], device=device)
        for device in ("cpu", "cuda")
    )
    assert cuda.limit.equals(cpu.limit)
    assert cuda.accuracy.to_numpy() == pytest.approx(cpu.accuracy.to_numpy(), abs=0.01)
