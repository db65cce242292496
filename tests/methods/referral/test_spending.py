"""The thresholds' tests spend their level exactly, and a failed one ends nothing."""

import numpy as np
import pytest
from scipy.stats import binom

from ambiguity import referral_threshold
from ambiguity.methods.referral.cases import Cases
from ambiguity.methods.referral.spending import nominal_levels
from ambiguity.methods.referral.threshold import safe_threshold
from benchmarks.simulate_referral import ERRORS, SCORES, World


def chance_of_an_unsafe_pass(sizes, error_rates, risk, alpha):
    """By the whole distribution, where the cases before each look have their own error rate."""
    levels = nominal_levels(tuple(sizes.tolist()), risk, alpha)
    added = np.diff(sizes, prepend=0)
    is_unsafe = np.cumsum(added * error_rates) >= risk * sizes - 1e-9
    unpassed = np.ones(1)
    for look, size in enumerate(sizes):
        step = binom.pmf(np.arange(added[look] + 1), added[look], error_rates[look])
        unpassed = np.convolve(unpassed, step)
        if is_unsafe[look]:
            unpassed[binom.cdf(np.arange(size + 1), size, risk) <= levels[look]] = 0
    return 1 - unpassed.sum()


@pytest.mark.parametrize(
    ("step", "looks", "risk", "alpha"),
    [(1, 150, 0.05, 0.05), (7, 60, 0.15, 0.025), (100, 30, 0.3, 0.05), (500, 10, 0.01, 0.025)],
)
def test_at_the_risk_nearly_all_of_the_level_is_spent_and_no_more(step, looks, risk, alpha):
    sizes = step * np.arange(1, looks + 1)
    assert 0.8 * alpha < chance_of_an_unsafe_pass(sizes, np.full(looks, risk), risk, alpha) <= alpha


@pytest.mark.parametrize("risk", [0.05, 0.3])
def test_errors_that_waver_about_the_risk_pass_no_more_often_than_steady_ones(risk):
    rng = np.random.default_rng(0)
    sizes = 20 * np.arange(1, 9)
    steady = chance_of_an_unsafe_pass(sizes, np.full(8, risk), risk, 0.05)
    for _ in range(40):
        errors = risk * sizes + rng.normal(0, 0.3, 8) * (rng.random(8) < 0.5)
        rates = (np.diff(errors, prepend=0) / 20).clip(0, 1)
        assert chance_of_an_unsafe_pass(sizes, rates, risk, 0.05) <= steady + 1e-9


@pytest.mark.parametrize("errors", range(36, 41))
def test_a_single_look_is_one_exact_binomial_test(errors):
    cases = Cases.of(np.zeros(1000), np.arange(1000) >= errors)
    passes = binom.cdf(errors, 1000, 0.05) <= 0.05
    assert safe_threshold(cases, 0.05, 0.05) == (0 if passes else -np.inf)


def test_fifty_nine_right_answers_are_the_fewest_that_pass():
    assert safe_threshold(Cases.of(range(59), [1] * 59), 0.05, 0.05) == 58
    assert safe_threshold(Cases.of(range(58), [1] * 58), 0.05, 0.05) == -np.inf


def test_a_few_confident_errors_end_a_fixed_sequence_and_not_these_tests():
    index = np.arange(400)
    correct = (index >= 4) & (index < 350)
    assert referral_threshold(index, correct, risk=0.05) == -np.inf
    assert 349 <= safe_threshold(Cases.of(index, correct), 0.05, 0.05) < 360


@pytest.mark.parametrize("ties", SCORES)
def test_the_promise_holds_where_the_error_wavers_and_much_is_accepted_where_it_rises(ties):
    rng = np.random.default_rng(0)

    def outcomes(errors, trials):
        world = World(ERRORS[errors], SCORES[ties])
        sets = (Cases.of(*world.draw(rng, 1000)[:2]) for _ in range(trials))
        return np.mean([world.judge(safe_threshold(each, 0.05, 0.05)) for each in sets], axis=0)

    assert outcomes("up and down around 5%", 400)[0] <= 0.05
    assert outcomes("rising to 40%", 50)[1] > 0.6
