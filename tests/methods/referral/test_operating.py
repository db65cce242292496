import numpy as np
import pytest
from scipy.stats import binom

from ambiguity.methods.referral import operating
from ambiguity.methods.referral.cases import Cases, group_weighted_error
from ambiguity.methods.referral.threshold import estimated_threshold
from benchmarks.simulate_referral import ERRORS, World


def one_score(size, errors):
    return Cases.of(np.zeros(size), np.arange(size) >= errors)


def test_a_few_lucky_cases_are_no_estimate():
    cases = Cases.of(range(100), [1] * 10 + [0, 1] * 45)
    assert estimated_threshold(cases, 0.05) == -np.inf


def chance_of_a_promise(size, error):
    allowed = np.flatnonzero(binom.cdf(np.arange(size), size, 0.05) <= 0.05).max(initial=-1)
    return binom.cdf(allowed, size, error)


def test_the_share_of_empty_draws_is_that_of_a_failed_binomial_test():
    expected = 1 - chance_of_a_promise(400, 0.03)
    assert operating.empty_share(one_score(1000, 30), 0.05, 400) == pytest.approx(expected, abs=0.1)


def test_the_cases_needed_give_a_promise_about_four_times_in_five():
    needed = operating.units_needed(one_score(1000, 30), 0.05, 100)
    assert chance_of_a_promise(needed, 0.03) > 0.72
    assert chance_of_a_promise(needed // 2, 0.03) < 0.72
    assert operating.units_needed(one_score(1000, 60), 0.05) is None


def test_groups_are_redrawn_whole_and_each_copy_counts():
    groups = np.arange(30) // 3
    flawless = Cases.of(np.zeros(30), np.ones(30), groups=groups)
    assert operating.empty_share(flawless, 0.05, 19) == 1  # it takes 59 cases
    assert operating.empty_share(flawless, 0.05, 45) == 0


def test_no_cases_give_no_threshold():
    none = Cases.of([], [])
    assert estimated_threshold(none, 0.05) == -np.inf
    assert operating.units_needed(none, 0.05) is None


def test_groups_weigh_the_same_in_the_promised_error():
    groups = np.array([0] * 8 + [1, 2])
    accepted = np.ones(10, dtype=bool)
    assert group_weighted_error(groups == 0, accepted, groups) == pytest.approx(1 / 3)


def test_an_estimate_is_as_wide_as_the_risk_allows():
    scores, correct, _ = World(ERRORS["rising to 40%"]).draw(np.random.default_rng(0), 50_000)
    widest = 0.4 ** (1 / 3)  # the error up to rank r is 0.1·r³
    assert estimated_threshold(Cases.of(scores, correct), 0.04) == pytest.approx(widest, abs=0.02)
