from itertools import permutations

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import fleiss_kappa

from ambiguity.methods import agreement


def panel(items=200, raters=4, skipped=0.0, seed=0):
    """Choices (N, R), of which 30% are guesses, their votes, and the truth."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(3, items, p=[0.6, 0.3, 0.1])
    guesses = rng.integers(3, size=(items, raters))
    choices = np.where(rng.random((items, raters)) < 0.3, guesses, truth[:, None])
    choices[rng.random(choices.shape) < skipped] = -1
    return choices, (choices[:, :, None] == np.arange(3)).sum(axis=1), truth


def pairs_of(row):
    return list(permutations(row[row >= 0], 2))


@pytest.mark.parametrize("raters", [2, 5])
def test_the_kappa_of_all_is_statsmodels_fleiss_kappa(raters):
    _, votes, _ = panel(raters=raters)
    assert agreement.among_all(votes).kappa == pytest.approx(fleiss_kappa(votes))


def test_a_rater_s_and_a_model_s_kappa_is_cohen_s_over_all_pairs_with_the_others():
    choices, votes, truth = panel()
    expected = cohen_kappa_score(np.repeat(choices[:, 0], 3), choices[:, 1:].ravel())
    assert agreement.of_rater(choices[:, 0], votes).kappa == pytest.approx(expected)
    truth[:10] = -1  # a class that no rater chose
    expected = cohen_kappa_score(np.repeat(truth, 4), choices.ravel())
    assert agreement.of_model(truth, votes).kappa == pytest.approx(expected)


def test_with_skipped_items_each_shared_item_weighs_the_same():
    choices, votes, _ = panel(skipped=0.5)
    shared = [row for row in choices if pairs_of(row)]
    table = np.zeros((3, 3))
    for row in shared:
        for pair in pairs_of(row):
            table[pair] += 1 / len(pairs_of(row)) / len(shared)
    found = agreement.among_all(votes)
    assert (found.size, found.agreement) == (len(shared), pytest.approx(table.trace()))
    assert agreement.confusion(votes) == pytest.approx(table)
    own = [np.mean(row[1:][row[1:] >= 0] == row[0]) for row in shared if row[0] >= 0]
    found = agreement.of_rater(choices[:, 0], votes)
    assert (found.size, found.agreement) == (len(own), pytest.approx(np.mean(own)))


def test_an_interval_is_student_s_over_items_or_over_equal_groups():
    values = np.random.default_rng(0).random(60)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert agreement.mean_interval(values, None) == pytest.approx(expected)
    groups = np.arange(60) // 10
    values += np.random.default_rng(1).random(6)[groups]
    expected = stats.ttest_1samp(values.reshape(6, 10).mean(axis=1), 0).confidence_interval()
    assert agreement.mean_interval(values, groups) == pytest.approx(expected)


def test_groups_that_happen_to_agree_give_no_less_variance_than_independent_items():
    values = np.random.default_rng(0).random(60)
    expected = stats.t.interval(0.95, df=5, loc=values.mean(), scale=stats.sem(values, ddof=0))
    assert agreement.mean_interval(values, np.arange(60) // 10) == pytest.approx(expected)


def standing(choices, votes, groups=None):
    return agreement.compare(choices, choices == votes.argmax(axis=1), votes, groups).standing


def test_the_truth_is_above_the_people_and_a_guess_below():
    _, votes, truth = panel()
    assert (standing(truth, votes), standing(0 * truth, votes)) == ("above", "below")
    assert standing(truth, votes, groups=np.zeros(200)) is None


def test_one_more_rater_like_the_others_is_at_their_level_nineteen_times_in_twenty():
    standings = []
    for seed in range(200):
        choices, votes, _ = panel(seed=seed)
        others = votes - np.eye(3, dtype=int)[choices[:, 0]]
        standings.append(standing(choices[:, 0], others))
    assert standings.count("at") == pytest.approx(190, abs=8)


def test_accuracy_is_split_by_whether_the_raters_were_unanimous():
    votes = np.array([[3, 0], [0, 2], [2, 1], [1, 1]])
    found = agreement.compare(np.array([0, 1, 1, 0]), np.array([1, 1, 0, 1]) == 1, votes)
    assert (found.unanimous_size, found.unanimous_accuracy, found.disputed_accuracy) == (2, 1, 0.5)
    assert agreement.unanimous_class(np.array([[1, 0], [0, 0], [0, 2]])).tolist() == [-1, -1, 1]


def test_the_correlation_is_spearman_s_with_the_entropy_of_the_votes():
    _, votes, _ = panel(raters=7)
    entropy = stats.entropy(votes, axis=1).round(9)
    score = entropy + np.random.default_rng(0).normal(size=200)
    expected = stats.spearmanr(score, entropy).statistic
    assert agreement.doubt_correlation(score, votes) == pytest.approx(expected)
    assert np.isnan(agreement.doubt_correlation(0 * score, votes))


def test_nothing_shared_or_one_class_gives_no_kappa():
    assert agreement.among_all(np.array([[1, 0], [0, 0]])).size == 0
    found = agreement.among_all(np.array([[3, 0], [2, 0]]))
    assert found.agreement == 1
    assert np.isnan(found.kappa)
