"""The risk on average, and the error that can be promised at a capacity."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import beta, false_discovery_control

from ambiguity.methods.referral.bounds import bounds_on_average, safe_bounds
from ambiguity.methods.referral.capacity import bounds_for_capacity, risk_at_capacity
from ambiguity.methods.referral.cases import Cases, Risk
from ambiguity.methods.referral.threshold import threshold_on_average
from benchmarks.simulate_referral import ERRORS, Classes, World

CAPACITY = Risk.of(None, capacity=0.3)


@pytest.fixture(scope="module")
def world():
    world = Classes([0.7, 0.3], 1.5)
    world.population = world.population.at(np.arange(30_000))
    return world


@pytest.mark.parametrize("seed", range(3))
def test_on_average_is_benjamini_and_hochberg_on_conformal_p_values(seed):
    """For a batch with the scores of the labelled cases, and of one case that is surely right."""
    scores, correct, _ = World(ERRORS["rising to 40%"]).draw(np.random.default_rng(seed), 300)
    batch = np.append(scores, -1)
    p_values = [(1 + np.sum(scores[~correct] <= score)) / 301 for score in batch]
    selected = false_discovery_control(p_values) <= 0.05 + 1e-12
    assert threshold_on_average(Cases.of(scores, correct), 0.05) == batch[selected].max() > 0.5


@pytest.mark.parametrize(("size", "groups"), [(400, 0), (1200, 40)])
def test_on_average_keeps_each_mean_rate_and_decides_more_than_a_promise(world, size, groups):
    rng = np.random.default_rng(0)
    sets = [world.draw(rng, size, groups) for _ in range(80)]
    rates = [world.rates(bounds_on_average(each, Risk.of(0.05))) for each in sets]
    accepted, error, missed = (np.mean(each, axis=0) for each in zip(*rates, strict=True))
    assert 0.03 < error <= 0.05
    assert missed.max() <= 0.05
    promised = [safe_bounds(each, Risk.of(0.05)).accepts(each).mean() for each in sets[:20]]
    assert accepted > np.mean(promised) + 0.1


def test_a_class_of_under_nineteen_is_not_protected_even_on_average(world):
    answers = world.draw(np.random.default_rng(0), 1000)
    for size, protected in [(18, [0]), (19, [0, 1])]:
        rows = np.append(
            *(np.flatnonzero(answers.labels == k)[:n] for k, n in enumerate([500, size]))
        )
        assert bounds_on_average(answers.at(rows), Risk.of(0.05)).protected == protected


def test_the_bounds_at_a_capacity_are_clopper_and_pearsons(world):
    answers = world.draw(np.random.default_rng(0), 999)
    accepted = bounds_for_capacity(answers, 0.3).accepts(answers)
    assert accepted.sum() == 700

    def bound(among, alpha):
        errors = np.sum(accepted & answers.wrong & among)
        return np.ceil(1000 * beta.ppf(1 - alpha, errors + 1, among.sum() - errors)) / 1000

    risk = risk_at_capacity(answers, CAPACITY)
    assert risk.overall == bound(accepted, 0.025)
    assert risk.by_class == {str(k): bound(answers.labels == k, 0.0125) for k in (0, 1)}
    overall = risk_at_capacity(answers, replace(CAPACITY, protects_classes=False))
    assert (overall.overall, overall.by_class) == (bound(accepted, 0.05), {})


@pytest.mark.parametrize(("size", "groups"), [(100, 0), (1200, 40)])
def test_a_capacity_is_met_and_its_bounds_hold_together(world, size, groups):
    rng = np.random.default_rng(0)
    outcomes = [world.judge_capacity(world.draw(rng, size, groups)) for _ in range(120)]
    broken, accepted = np.mean(outcomes, axis=0)
    assert broken <= 0.05
    assert accepted == pytest.approx(0.7, abs=0.015)


def test_tied_cases_never_exceed_the_capacity(world):
    answers = world.draw(np.random.default_rng(0), 1000)
    coarse = replace(answers, scores=np.repeat([0.0, 0.1, 0.2], [600, 300, 100]))
    assert bounds_for_capacity(coarse, 0.3).accepts(coarse).mean() == 0.9
