import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, binomtest

from ambiguity import referral_threshold
from ambiguity.methods.referral import evidence
from ambiguity.methods.referral.cases import Risk
from ambiguity.methods.referral.threshold import Referral, calibrate
from benchmarks.simulate_referral import ERRORS, RISK, SCORES, World


def assert_promise_held(outcomes):
    broken = sum(exceeded for exceeded, _ in outcomes)
    assert binomtest(broken, len(outcomes), 0.05, alternative="greater").pvalue > 0.01


@pytest.mark.parametrize("ties", SCORES)
@pytest.mark.parametrize("errors", ["rising to 40%", "5.05% everywhere", "up and down around 5%"])
def test_the_promise_holds(errors, ties):
    world, rng = World(ERRORS[errors], SCORES[ties]), np.random.default_rng(1)
    sets = (world.draw(rng, 1000)[:2] for _ in range(400))
    assert_promise_held([world.judge(referral_threshold(*cases, risk=RISK)) for cases in sets])


def test_with_plenty_of_cases_nearly_all_that_is_safe_is_accepted():
    scores, correct, _ = World(ERRORS["rising to 40%"]).draw(np.random.default_rng(0), 100_000)
    widest = 0.5 ** (1 / 3)  # the error up to rank r is 0.1·r³
    assert referral_threshold(scores, correct, risk=RISK) == pytest.approx(widest, abs=0.02)


def test_correlated_cases_break_the_promise_unless_groups_are_the_units():
    world, rng = World(ERRORS["5.05% everywhere"]), np.random.default_rng(0)
    few, many = ([world.draw(rng, 4000, groups) for _ in range(60)] for groups in (12, 400))
    assert np.mean([referral_threshold(s, c, risk=RISK) > -np.inf for s, c, _ in few]) > 0.12
    assert_promise_held(
        [world.judge(referral_threshold(s, c, risk=RISK, groups=g)) for s, c, g in few + many]
    )


def test_many_groups_accept_most_of_what_is_safe():
    scores, correct, groups = World(ERRORS["1%, then 50%"]).draw(
        np.random.default_rng(0), 6000, 500
    )
    rule = calibrate(scores, correct, groups, risk=Risk.of(RISK), groups=groups)
    assert rule == Referral(pytest.approx(0.74, abs=0.025), True, 500, None)


def test_fifty_nine_right_answers_are_the_fewest_that_show_five_percent():
    assert 0.95**59 < 0.05 < 0.95**58
    assert calibrate(range(59), [1] * 59, [0] * 59, risk=Risk.of(0.05)) == Referral(
        58, True, 59, None
    )
    assert calibrate(range(58), [1] * 58, [0] * 58, risk=Risk.of(0.05)) == Referral(
        -np.inf, True, 58, 59
    )
    assert calibrate([], [], [], risk=Risk.of(0.05)) == Referral(-np.inf, True, 0, 59)


def test_a_poor_model_is_not_blamed_on_too_few_cases():
    rule = calibrate(range(500), [0, 1] * 250, [0] * 500, risk=Risk.of(0.05))
    assert rule == Referral(-np.inf, True, 500, None)


@pytest.mark.parametrize("errors", range(34, 43))
def test_one_score_for_all_is_one_exact_binomial_test(errors):
    passes = binomtest(errors, 1000, 0.05, alternative="less").pvalue <= 0.05
    threshold = referral_threshold(np.zeros(1000), np.arange(1000) >= errors, risk=0.05)
    assert threshold == (0 if passes else -np.inf)


def test_tied_cases_are_accepted_together_or_not_at_all():
    assert referral_threshold([0] * 200 + [1] * 200, [1] * 300 + [0] * 100, risk=0.05) == 0


@pytest.mark.parametrize("grouped", [False, True])
def test_row_order_and_a_rising_transform_of_the_scores_change_nothing(grouped):
    rng = np.random.default_rng(2)
    scores, correct, groups = World(ERRORS["1%, then 50%"], SCORES["half at 0"]).draw(
        rng, 3000, 600
    )
    frame = pd.DataFrame({"score": np.exp(scores), "correct": correct, "group": groups.astype(str)})
    frame = frame.sample(frac=1, random_state=0)
    first = referral_threshold(scores, correct, risk=RISK, groups=groups if grouped else None)
    second = referral_threshold(
        frame.score, frame.correct, risk=RISK, groups=frame.group if grouped else None
    )
    assert first > 0
    assert second == pytest.approx(np.exp(first))


def test_groups_of_one_are_independent_cases():
    assert referral_threshold(range(59), [1] * 59, risk=0.05, groups=range(59)) == 58


def test_too_few_groups_give_no_promise_but_an_estimate_and_the_number_it_takes():
    scores, correct, groups = World(ERRORS["1%, then 50%"]).draw(np.random.default_rng(0), 2400, 12)
    assert referral_threshold(scores, correct, risk=RISK, groups=groups) == -np.inf
    rule = calibrate(scores, correct, groups, risk=Risk.of(RISK), groups=groups)
    assert rule.threshold == referral_threshold(scores, correct, risk=RISK) > 0.7
    assert (rule.promised, rule.units) == (False, 12)
    copies = int(np.ceil(rule.needed / 12))
    more = (groups + 12 * np.arange(copies)[:, None]).ravel()
    scores, correct = np.tile(scores, copies), np.tile(correct, copies)
    assert referral_threshold(scores, correct, risk=RISK, groups=more) > 0.7


def test_the_fewest_groups_is_exactly_what_flawless_groups_need():
    fewest = evidence.fewest(0.05, 0.05, grouped=True)
    for count, expected in [(fewest - 1, -np.inf), (fewest, 0)]:
        groups = np.arange(3 * count) // 3
        assert referral_threshold(0 * groups, groups >= 0, risk=0.05, groups=groups) == expected


def test_running_products_are_those_made_afresh_at_each_threshold():
    rng = np.random.default_rng(0)
    groups = rng.integers(5, size=40)
    gains = (0.1 - (rng.random(40) < 0.3)) / np.bincount(groups)[groups]
    for last, logs in enumerate(evidence.log_products(gains, groups, 0, 0.1).T):
        totals = np.bincount(groups[: last + 1], gains[: last + 1])
        assert np.exp(logs) == pytest.approx(
            np.prod(1 + np.outer(evidence.STRENGTHS, totals) / 0.9, 1)
        )


def test_a_map_stops_before_the_first_class_loses_too_much():
    labels = np.tile(["rare"] + ["common"] * 9, 200)
    scores, correct = np.arange(2000), (labels == "common") | (np.arange(2000) < 1000)
    allowed = int((binom.cdf(np.arange(200), 200, 0.1) <= 0.05).sum()) - 1
    rule = calibrate(scores, correct, labels, risk=Risk.of({"rare": 0.1, "common": 0.01}))
    assert rule == Referral(1000 + 10 * allowed - 1, True, 2000, None)
    assert calibrate(scores, correct, labels, risk=Risk.of(0.1)).threshold == 1999


@pytest.mark.parametrize("groups", [0, 300])
def test_a_class_s_promise_holds(groups):
    world, rng, outcomes = World(lambda rank: 0.5 * rank), np.random.default_rng(0), []
    for _ in range(150):
        scores, correct, group = world.draw(rng, 2000, groups)
        labels = rng.integers(2, size=2000)
        rule = calibrate(
            scores, correct, labels, risk=Risk.of({"1": RISK}), groups=group if groups else None
        )
        outcomes.append(world.judge(rule.threshold, of_all=True))
    assert_promise_held(outcomes)
    assert np.mean([accepted for _, accepted in outcomes]) > 0.25  # 0.45 is safe


def test_a_class_with_too_few_cases_says_how_many_of_all_it_takes():
    labels = ["rare"] * 10 + ["common"] * 90
    assert calibrate(range(100), [1] * 100, labels, risk=Risk.of({"rare": 0.05})).needed == 590
    assert (
        calibrate(range(100), [1] * 100, labels, risk=Risk.of({"absent": 0.05})).threshold
        == -np.inf
    )


def test_cases_that_are_not_eligible_are_never_accepted_and_lend_no_evidence():
    scores = np.arange(200)
    correct = scores % 2 == 0
    rule = calibrate(scores, correct, scores, risk=Risk.of(0.05), eligible=correct)
    assert rule == Referral(198, True, 200, None)
    assert (
        calibrate(scores, scores >= 0, scores, risk=Risk.of(0.05), eligible=scores < 58).threshold
        < 0
    )
    assert (
        calibrate(scores, scores >= 0, scores, risk=Risk.of(0.05), eligible=scores < 0).threshold
        < 0
    )


@pytest.mark.parametrize("groups", [None, np.arange(400) // 2], ids=["cases", "groups"])
def test_a_referred_case_still_counts_in_the_size_of_its_class(groups):
    scores = np.arange(400)
    eligible = scores < 20  # too few alone, but then 95% of the class is safely referred
    arguments = {"risk": Risk.of({"a": 0.05}), "groups": groups, "eligible": eligible}
    assert calibrate(scores, eligible, ["a"] * 400, **arguments).threshold == 19


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"risk": 5}, "risk must be a number between 0 and 1"),
        ({"risk": np.nan}, "risk must be"),
        ({"level": 1}, "level must be"),
        ({"correct": [1, 2]}, "correct must hold True and False, or 1 and 0, got 2"),
        ({"correct": [1]}, "shape"),
        ({"scores": [0, np.nan]}, "scores must be finite"),
        ({"groups": ["a", None]}, "groups must have no missing value"),
        ({"scores": [], "correct": []}, "at least one case"),
    ],
)
def test_bad_input_is_refused_by_name(change, message):
    with pytest.raises(ValueError, match=message):
        referral_threshold(**{"scores": [0, 1], "correct": [1, 0], "risk": 0.05} | change)
