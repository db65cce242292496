import numpy as np
import pytest
from scipy.stats import binom, binomtest

from ambiguity import referral_threshold
from ambiguity.methods.referral import operating, rates
from ambiguity.methods.referral.cases import Cases, Risk
from benchmarks.simulate_referral import ERRORS, World


def one_score(size, errors):
    return Cases.of(np.zeros(size), np.arange(size) >= errors)


def test_each_risk_has_the_threshold_that_could_be_promised_and_a_wider_estimate():
    world = World(ERRORS["rising to 40%"])
    rng = np.random.default_rng(0)
    scores, correct, _ = world.draw(rng, 300)
    held_out = Cases.of(*world.draw(rng, 50_000)[:2])
    table = operating.operating_points(Cases.of(scores, correct), held_out, risk=0.04)
    promised = table[table["promised"]].set_index("risk")
    estimated = table[~table["promised"]].set_index("risk")
    assert promised.index.tolist() == sorted([*operating.RISKS, 0.04])
    for risk, row in promised.iterrows():
        assert row["threshold"] == referral_threshold(scores, correct, risk=risk)
        widest = min(1, (10 * risk) ** (1 / 3))  # the error up to rank r is 0.1·r³
        assert estimated.loc[risk, "accepted"] == pytest.approx(widest, abs=0.02)
    assert (estimated["accepted_error"] <= estimated.index).all()
    assert promised.loc[0.01, "accepted"] == 0


def test_a_few_lucky_cases_are_no_estimate():
    cases = Cases.of(range(100), [1] * 10 + [0, 1] * 45)
    assert operating.estimated_threshold(cases, Risk.of(0.05)) == -np.inf


def test_an_estimate_by_class_lets_that_share_of_the_class_through():
    labels = ["rare", "common"] * 100
    cases = Cases.of(range(200), [0, 1] * 100, labels)
    assert operating.estimated_threshold(cases, Risk.of({"rare": 0.1})) == 19
    assert operating.estimated_threshold(cases, Risk.of({"absent": 0.1})) == -np.inf


def chance_of_a_promise(size, error):
    allowed = np.flatnonzero(binom.cdf(np.arange(size), size, 0.05) <= 0.05).max(initial=-1)
    return binom.cdf(allowed, size, error)


def test_the_share_of_empty_draws_is_that_of_a_failed_binomial_test():
    expected = 1 - chance_of_a_promise(400, 0.03)
    assert operating.empty_share(one_score(1000, 30), Risk.of(0.05), 400) == pytest.approx(
        expected, abs=0.1
    )


def test_the_cases_needed_give_a_promise_about_four_times_in_five():
    needed = operating.units_needed(one_score(1000, 30), Risk.of(0.05), 100)
    assert chance_of_a_promise(needed, 0.03) > 0.72
    assert chance_of_a_promise(needed // 2, 0.03) < 0.72
    assert operating.units_needed(one_score(1000, 60), Risk.of(0.05)) is None


def test_groups_are_redrawn_whole_and_each_copy_counts():
    groups = np.arange(30) // 3
    flawless = Cases.of(np.zeros(30), np.ones(30), groups=groups)
    assert operating.empty_share(flawless, Risk.of(0.05), 68) == 1  # it takes 69 groups
    assert operating.empty_share(flawless, Risk.of(0.05), 69) == 0


def test_no_cases_give_no_threshold():
    none = Cases.of([], [])
    assert (operating.operating_points(none, none)["threshold"] == -np.inf).all()
    assert operating.units_needed(none, Risk.of(0.05)) is None


@pytest.mark.parametrize("errors", [0, 1, 17, 50])
def test_an_interval_without_groups_is_scipy_s_exact_one(errors):
    expected = binomtest(errors, 50).proportion_ci()
    assert rates.error_interval(np.arange(50) < errors) == pytest.approx(expected)


@pytest.mark.parametrize("count", [4, 30])
def test_an_interval_with_groups_covers_where_one_without_does_not(count):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(count), 50)
    sets = [rng.random(len(groups)) < rng.beta(1, 4, count)[groups] for _ in range(300)]
    with_groups = [rates.error_interval(wrong, groups) for wrong in sets]
    without = [rates.error_interval(wrong) for wrong in sets]
    assert np.mean([low <= 0.2 <= high for low, high in with_groups]) > 0.9
    assert np.mean([low <= 0.2 <= high for low, high in without]) < 0.7


def test_one_group_shows_nothing_of_other_groups():
    assert rates.error_interval(np.arange(50) < 5, np.zeros(50)) == (0, 1)


def test_groups_weigh_the_same_in_the_promised_error():
    groups = np.array([0] * 8 + [1, 2])
    accepted = np.ones(10, dtype=bool)
    assert rates.group_weighted_error(groups == 0, accepted, groups) == pytest.approx(1 / 3)
