import numpy as np
import pytest
from scipy import stats
from scipy.stats import binomtest, norm
from sklearn.metrics import roc_auc_score, roc_curve

from ambiguity.methods.intervals import (
    accuracy_difference,
    auroc,
    cluster_variance,
    mean_with_margin,
    proportion,
    sensitivity_at,
)


def test_the_variance_of_a_mean_is_the_jackknife_that_leaves_out_each_group():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(12), rng.integers(1, 40, 12))
    values = rng.normal(size=12)[groups] + rng.normal(size=len(groups))
    without = np.array([values[groups != group].mean() for group in range(12)])
    expected = 11 * np.mean((without - values.mean()) ** 2)
    assert cluster_variance((values - values.mean()) / len(values), groups) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("errors", [0, 1, 17, 50])
def test_an_interval_without_groups_is_scipy_s_exact_one(errors):
    expected = binomtest(errors, 50).proportion_ci()
    assert proportion(np.arange(50) < errors)[1:] == pytest.approx(expected)


@pytest.mark.parametrize("count", [4, 30])
def test_an_interval_with_groups_covers_where_one_without_does_not(count):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(count), 50)
    sets = [rng.random(len(groups)) < rng.beta(1, 4, count)[groups] for _ in range(300)]
    with_groups = [proportion(wrong, groups) for wrong in sets]
    without = [proportion(wrong) for wrong in sets]
    assert np.mean([low <= 0.2 <= high for _, low, high in with_groups]) > 0.9
    assert np.mean([low <= 0.2 <= high for _, low, high in without]) < 0.7


def test_one_group_shows_nothing_of_other_groups():
    assert proportion(np.arange(50) < 5, np.zeros(50)) == (0.1, 0, 1)


@pytest.mark.parametrize("copies", [1, 10])
def test_an_auroc_is_scikit_learns_and_its_interval_covers_with_groups(copies):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(100), copies)
    is_member = groups < 30
    sets = [(1.5 * is_member + rng.normal(size=100)[groups]).round(1) for _ in range(200)]
    found = np.array([auroc(each, is_member, groups) for each in sets])
    assert found[0, 0] == pytest.approx(roc_auc_score(is_member, sets[0]))
    truth = norm.cdf(1.5 / 2**0.5)
    assert np.mean((found[:, 1] < truth) & (truth < found[:, 2])) > 0.93
    assert np.mean(found[:, 2] - found[:, 1]) < 0.22


def test_the_margin_is_that_of_a_paired_t_test():
    differences = np.random.default_rng(0).choice([-1.0, 0, 1], 300)
    mean, margin = mean_with_margin(differences, None)
    expected = stats.ttest_1samp(differences, 0).confidence_interval()
    assert (mean - margin, mean + margin) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("balanced", [False, True])
def test_equal_models_are_seldom_told_apart_where_each_suits_other_groups(balanced):
    rng = np.random.default_rng(0)
    groups = np.arange(25).repeat(40)
    classes = rng.random(len(groups)) < 0.2 if balanced else None
    alarms = []
    for _ in range(300):
        right = rng.random((2, len(groups))) < rng.beta(8, 2, (2, 25))[:, groups]
        difference, margin = accuracy_difference(*right, groups, classes)
        alarms.append(abs(difference) > margin)
    assert np.mean(alarms) < 0.08


def test_sensitivity_at_a_specificity_is_the_roc_curves_and_its_interval_covers():
    random = np.random.default_rng(0)
    truth = stats.norm.sf(stats.norm.ppf(0.9) - 1.5)
    covered = []
    for _ in range(200):
        is_positive = np.arange(300) < 150
        scores = (random.normal(size=300) + 1.5 * is_positive).round(2)
        value, low, high = sensitivity_at(0.9, scores, is_positive)
        covered.append(low <= truth <= high)
    alarms, found, _ = roc_curve(is_positive, scores, drop_intermediate=False)
    assert value == found[alarms <= 0.1].max()
    assert 0.92 <= np.mean(covered) < 1
