"""The whole rule keeps the overall error and each class's misses, also among few groups."""

import numpy as np
import pytest
from scipy.stats import binom

from ambiguity.methods.referral import effective
from ambiguity.methods.referral.bounds import bounds_on_average, safe_bounds
from ambiguity.methods.referral.cases import Answers, Cases, Risk
from ambiguity.methods.referral.sets import set_cutoffs, sets_from_cutoffs
from ambiguity.methods.referral.threshold import safe_threshold
from benchmarks.simulate_referral import ERRORS, Classes, World

RISK = Risk.of(0.05)


def assert_promise_held(outcomes):
    assert np.mean([is_broken for is_broken, _ in outcomes]) <= 0.05


def of_two(p_ill, is_ill, eligible=True, groups=None):
    p_ill = np.asarray(p_ill, float)
    scores = np.where(eligible, np.minimum(p_ill, 1 - p_ill), np.inf)
    chances = np.c_[1 - p_ill, p_ill]
    labels = np.asarray(is_ill, int)
    return Answers(["well", "ill"], chances, chances.argmax(axis=1), labels, scores, groups)


@pytest.mark.parametrize(
    ("shares", "apart", "groups"),
    [([0.94, 0.06], 2, 0), ([0.5, 0.3, 0.2], 2, 0), ([0.7, 0.3], 2, 60)],
)
def test_every_bound_holds_together_and_much_is_decided(shares, apart, groups):
    world, rng = Classes(shares, apart), np.random.default_rng(0)
    rules = [safe_bounds(world.draw(rng, 3000, groups), RISK) for _ in range(400)]
    outcomes = [world.judge(bounds, bounds.protected) for bounds in rules]
    assert_promise_held(outcomes)
    assert np.mean([accepted for _, accepted in outcomes]) > 0.5
    assert np.mean([len(bounds.protected) for bounds in rules]) > 0.9 * len(shares)


def test_an_overall_risk_alone_lets_a_rare_class_through():
    world = Classes([0.94, 0.06], 2)
    answers = world.draw(np.random.default_rng(0), 3000)
    bounds = safe_bounds(answers, Risk.of(0.05, protects_classes=False))
    assert (world.judge(bounds, [])[0], world.judge(bounds, [1])[0]) == (False, True)


def test_a_named_class_misses_as_many_as_the_binomial_test_allows():
    p_ill = np.append(np.linspace(0.1, 0.4, 200), np.full(800, 0.01))
    answers = of_two(p_ill, np.arange(1000) < 200)
    allowed = int((binom.cdf(np.arange(200), 200, 0.1) <= 0.05).sum()) - 1
    bounds = safe_bounds(answers, Risk.of({"ill": 0.1}))
    assert (bounds.protected, bounds.accepts(answers).sum()) == ([1], 800 + allowed)


def test_a_referred_case_lends_no_evidence_but_counts_in_the_size_of_its_class():
    place = np.arange(400)
    few_right = of_two(np.zeros(400), place >= 58, eligible=place < 58)
    assert safe_bounds(few_right, RISK).threshold == -np.inf
    few_wrong = of_two(np.full(400, 0.1), place >= 0, eligible=place < 5)
    assert safe_bounds(few_wrong, Risk.of({"ill": 0.05})).accepts(few_wrong).sum() == 5


def test_a_small_class_gets_a_cutoff_by_estimate():
    rng = np.random.default_rng(0)
    p_ill = np.append(rng.uniform(0.05, 0.45, 30), rng.uniform(0, 0.06, 970))
    answers = of_two(p_ill, np.arange(1000) < 30)
    bounds = safe_bounds(answers, RISK)
    accepted = bounds.accepts(answers)
    assert (bounds.protected, accepted[:30].sum(), accepted.mean() > 0.8) == ([0], 0, True)


def test_a_hopeless_class_of_five_stops_few_decisions():
    rng = np.random.default_rng(0)
    sets = [of_two(rng.uniform(0, 0.01, 1000), np.arange(1000) < 5) for _ in range(40)]
    assert np.mean([safe_bounds(each, RISK).accepts(each).mean() for each in sets]) > 0.9


def test_an_estimate_keeps_the_risk_on_its_own_cases():
    answers = Classes([0.8, 0.2], 1.5).draw(np.random.default_rng(0), 5000)
    accepted = bounds_on_average(answers, RISK).accepts(answers)
    assert answers.wrong[accepted].mean() <= 0.05
    assert (accepted & answers.wrong)[answers.labels == 1].mean() == pytest.approx(0.049, abs=0.002)


@pytest.mark.parametrize("spread", ["0.1 to 1.9", "lognormal"])
@pytest.mark.parametrize("errors", ["rising to 40%", "5.05% everywhere"])
def test_thirty_groups_keep_the_promise(errors, spread):
    world, rng = World(ERRORS[errors]), np.random.default_rng(3)
    sets = [world.draw(rng, 3000, 30, spread) for _ in range(600)]
    found = [safe_threshold(Cases.of(s, c, groups=g), 0.05, 0.05) for s, c, g in sets]
    outcomes = list(map(world.judge, found))
    assert_promise_held(outcomes)
    assert np.mean([accepted for _, accepted in outcomes]) > 0.5 or errors.startswith("5.05")


def test_groups_that_are_wholly_right_or_wrong_count_as_one_case_each():
    groups = np.repeat(np.arange(50), 20)
    cases = Cases.of(groups, groups < 40, groups=groups)
    assert safe_threshold(cases, 0.05, 0.05) == -np.inf


def test_the_error_must_be_low_by_case_and_by_group():
    groups = np.repeat(np.arange(200), [100] * 100 + [2] * 100)
    for wrong in (groups >= 180, (groups < 100) & (np.arange(len(groups)) % 14 == 0)):
        steps, end = np.ones(len(groups)), np.array([len(groups) - 1])
        assert effective.counts(wrong, steps, groups, at=end).p_values(0.05) > 0.5


def test_sets_make_up_for_unseen_classes_and_pool_the_small_ones():
    rng = np.random.default_rng(0)
    world = Classes([0.6, 0.3, *[0.005] * 20], 2)
    old, new = world.draw(rng, 1000), world.population
    labels = np.where(rng.random(1000) < 0.05, -1, old.labels)
    cutoffs = set_cutoffs(old.probabilities, labels, coverage=0.9, by_class=True)
    sets = sets_from_cutoffs(new.probabilities, cutoffs, new.predicted)
    covered = sets[np.arange(len(sets)), new.labels]
    assert 0.95 * covered.mean() == pytest.approx(0.9, abs=0.02)
    assert covered[new.labels > 1].mean() > 0.85
    assert sets.sum(axis=1).mean() < 15
