import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from ambiguity import referral_threshold
from ambiguity.methods.referral import evidence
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
    threshold = referral_threshold(scores, correct, risk=RISK, groups=groups)
    assert threshold == pytest.approx(0.74, abs=0.025)


def test_fifty_nine_right_answers_are_the_fewest_that_show_five_percent():
    assert 0.95**59 < 0.05 < 0.95**58
    assert referral_threshold(range(59), [1] * 59, risk=0.05) == 58
    assert referral_threshold(range(58), [1] * 58, risk=0.05) == -np.inf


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


def test_the_fewest_groups_is_exactly_what_flawless_groups_need():
    min_sample_size = evidence.min_sample_size(0.05, 0.05, grouped=True)
    for count, expected in [(min_sample_size - 1, -np.inf), (min_sample_size, 0)]:
        groups = np.arange(3 * count) // 3
        assert referral_threshold(0 * groups, groups >= 0, risk=0.05, groups=groups) == expected


def test_running_products_are_those_made_afresh_at_each_threshold():
    rng = np.random.default_rng(0)
    groups = rng.integers(5, size=40)
    gains = (0.1 - (rng.random(40) < 0.3)) / np.bincount(groups)[groups]
    for last, logs in enumerate(evidence.log_products(gains, groups, 0.1).T):
        totals = np.bincount(groups[: last + 1], gains[: last + 1])
        assert np.exp(logs) == pytest.approx(
            np.prod(1 + np.outer(evidence.BET_FRACTIONS, totals) / 0.9, 1)
        )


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
