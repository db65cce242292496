"""The sequential tests: seldom wrong however they are looked at, and quick where there is harm."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, binomtest

from ambiguity.methods.referral.random_labels import look_random, random_sample
from ambiguity.methods.referral.watching import Watched, standings, trial_verdict

OVERALL = Watched(0.05, {})


def sample(wrong, batch=0, group=None, label="a"):
    predicted = np.where(wrong, "other", label)
    columns = {"batch": batch, "group": group, "predicted": predicted, "label": label}
    return pd.DataFrame(columns).assign(accepted=True)


def verdicts(rows, watched=OVERALL):
    return [each.promise for each in standings(rows, rows["batch"].max() + 1, watched)]


def trial(errors, labels, risk):
    """With the errors first, so that no earlier round is more favourable."""
    return trial_verdict(np.arange(labels) < errors, risk)


def test_a_release_stands_until_more_than_the_risk_is_shown():
    first = np.arange(40) < 3
    assert trial_verdict(np.append(first, [True] * 2), 0.1) == "holds"
    assert trial_verdict(np.append(first, [True] * 8), 0.1) == "broken"


def test_the_batch_in_which_a_break_began_is_found():
    rng = np.random.default_rng(0)
    batches = np.arange(3000) // 100
    rows = sample(rng.random(3000) < np.where(batches < 20, 0.03, 0.15), batches)
    found = standings(rows, 30, OVERALL)
    assert (found[19].is_stopped, found[-1].broken_since) == (False, 20)


def test_a_weekly_test_seldom_ever_finds_a_kept_promise_broken():
    rng = np.random.default_rng(0)

    def ever_broken(rate):
        return "broken" in verdicts(sample(rng.random(5000) < rate, np.arange(5000) // 100))

    assert np.mean([ever_broken(0.05) for _ in range(100)]) <= 0.05
    assert np.mean([ever_broken(0.08) for _ in range(30)]) > 0.95
    assert verdicts(sample(np.arange(20) < 1)) == ["too few"]


def test_a_batch_for_each_patient_is_no_more_alarming_than_one_for_all():
    rng = np.random.default_rng(0)
    patients = np.repeat(np.arange(30), 200)

    def ever_broken(mean):
        rates = rng.beta(0.5, 0.5 / mean - 0.5, 30)
        return "broken" in verdicts(sample(rng.random(6000) < rates[patients], patients, patients))

    assert np.mean([ever_broken(0.05) for _ in range(100)]) <= 0.05
    assert np.mean([ever_broken(0.25) for _ in range(20)]) > 0.9


def test_a_promise_holds_only_if_every_class_s_bound_does():
    watched = Watched(0.05, {"a": 0.05, "b": 0.05})
    common = sample(np.arange(2000) < 20)
    assert verdicts(pd.concat([common, sample(np.arange(40) < 7, label="b")]), watched) != ["holds"]
    assert verdicts(pd.concat([common, sample(np.arange(10) < 0, label="b")]), watched) == [
        "too few"
    ]
    assert verdicts(pd.concat([common, sample(np.arange(200) < 2, label="b")]), watched) == [
        "holds"
    ]
    assert verdicts(pd.concat([common, sample(np.arange(60) < 20, label="b")]), watched) == [
        "broken"
    ]


def test_referred_rows_without_a_label_may_be_of_the_class_that_seems_to_be_missed():
    rows = pd.concat([sample(np.arange(1000) < 0), sample(np.arange(20) < 12, label="b")])
    referred = sample(np.zeros(300, bool)).assign(accepted=False, label=None)
    watched = Watched(0.05, {"b": 0.05})
    assert verdicts(rows, watched) == ["broken"]
    assert verdicts(pd.concat([rows, referred]), watched) == ["too few"]


def test_a_risk_that_is_just_exceeded_is_seldom_ever_borne_out():
    rng = np.random.default_rng(0)

    def ever(rate):
        rows = sample(rng.random(3000) < rate, np.arange(3000) // 100)
        return any(each.is_borne_out for each in standings(rows, 30, OVERALL))

    assert np.mean([ever(0.052) for _ in range(100)]) <= 0.05
    assert np.mean([ever(0.025) for _ in range(20)]) > 0.9


@pytest.mark.parametrize("risk", [0.02, 0.05, 0.1, 0.2])
def test_rounds_of_forty_seldom_release_twice_the_risk_and_nearly_always_half(risk):
    def chance_of_release(rate):
        undecided, released = np.ones(1), 0  # the exact chances, by the number of errors
        for labels in range(40, 801, 40):
            undecided = np.convolve(undecided, binom.pmf(np.arange(41), 40, rate))
            found = np.array([trial(errors, labels, risk) for errors in range(labels + 1)])
            released += undecided[found == "holds"].sum()
            undecided[found != "too few"] = 0
        return released

    assert chance_of_release(2 * risk) < 0.05
    assert chance_of_release(risk / 2) > 0.95


def test_a_trial_stops_after_a_few_errors_and_releases_after_a_few_right_answers():
    assert (trial(3, 5, 0.1), trial(0, 14, 0.1)) == ("broken", "holds")
    assert binomtest(3, 5, 0.1, alternative="greater").pvalue < 0.025
    assert (trial(1, 5, 0.1), trial(0, 13, 0.1)) == ("too few", "too few")


@pytest.mark.parametrize(("size", "sampled"), [(200, 200), (20, 1)])
def test_a_period_that_is_wholly_referred_and_answered_counts_unless_it_is_small(size, sampled):
    rows = pd.DataFrame({"draw": (np.arange(size) + 0.5) / size, "chance": 0.05})
    rows = rows.assign(accepted=False, audit=False, is_labelled=True)
    assert random_sample(rows).sum() == sampled


@pytest.mark.parametrize("answered", [1, 0.5])
def test_audits_and_the_referred_rows_beside_them_have_the_shares_of_all(answered):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"accepted": rng.random(100_000) < 0.8, "draw": rng.random(100_000)})
    rows = rows.assign(chance=0.05, audit=rows["accepted"] & (rows["draw"] < 0.05))
    rows["is_labelled"] = ~rows["accepted"] | (rows["audit"] & (rng.random(100_000) < answered))
    drawn = rows[random_sample(rows)]
    assert len(drawn) == pytest.approx(5000 * answered, rel=0.05)
    assert drawn["accepted"].mean() == pytest.approx(0.8, abs=0.02)
    accepted = rows["accepted"].to_numpy()
    assert not look_random(accepted, rows["is_labelled"].to_numpy())
    assert look_random(accepted, rng.random(100_000) < 0.3)
