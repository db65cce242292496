"""Whatever is fitted on the reported rows is cross-fitted."""

import numpy as np
import pandas as pd
import pytest

from ambiguity.decisions.thresholding import correct_if_recalibrated

CLASSES = 20


def guesses(size, seed):
    """A weak model of twenty classes, whose probabilities are already true."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(CLASSES, size=size)
    odds = np.exp(2 * (rng.normal(size=(size, CLASSES)) + 2 * np.eye(CLASSES)[labels]))
    table = pd.DataFrame(odds / odds.sum(axis=1, keepdims=True)).add_prefix("p_")
    return table.assign(outcome=labels)


def test_recalibrating_many_classes_on_few_rows_shows_no_gain_that_fresh_rows_lack(clinic):
    fresh = guesses(5000, seed=99)
    excesses, advised = [], []
    for seed in range(8):
        old = guesses(150, seed)
        results = clinic.study(old, {"model": "given", "recalibrate": True}, probabilities="p_*")
        as_given = old.filter(like="p_").to_numpy().argmax(axis=1) == old["outcome"]
        on_fresh = results.predict(fresh)["predicted"] == fresh["outcome"]
        fresh_as_given = fresh.filter(like="p_").to_numpy().argmax(axis=1) == fresh["outcome"]
        true_gain = on_fresh.mean() - fresh_as_given.mean()
        excesses.append(results.table("uncertainty")["accuracy"][0] - as_given.mean() - true_gain)
        rows = old.assign(
            id=old.index.astype("str"), group=None, label=old["outcome"].astype("str")
        )
        advised.append(
            correct_if_recalibrated(rows, balanced=False).mean() - as_given.mean() - true_gain
        )
    assert np.mean(excesses) == pytest.approx(0, abs=0.025)
    assert np.mean(advised) == pytest.approx(0, abs=0.025)


@pytest.mark.parametrize("seed", range(5))
def test_a_recalibration_never_splits_a_level_of_coarse_probabilities(clinic, seed):
    """The doubtful level errs so often that the risk allows half of it, but not all."""
    rng = np.random.default_rng(seed)
    support = np.repeat([0.99, 0.6], [2600, 400])
    says_ill = rng.random(3000) < 0.5
    is_ill = says_ill == (rng.random(3000) < support)
    table = pd.DataFrame({"p_ill": np.where(says_ill, support, 1 - support)})
    table["outcome"] = np.where(is_ill, "ill", "well")
    study = {"model": "given", "recalibrate": True, "protect_classes": False, "risk": 0.04}
    results = clinic.study(table, study)
    accepted = ~results.predict(table)["refer"]
    assert accepted[:2600].all()
    assert accepted[2600:].mean() < 0.6
    assert results.table("uncertainty")["accepted"][0] == pytest.approx(accepted.mean(), abs=0.04)


def test_the_probabilities_of_mere_answers_are_judged_on_rows_that_did_not_fit_them(clinic):
    def answers(size, seed):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame({"answer": rng.choice(["a", "b"], size), "sure": rng.random(size)})
        is_right = rng.random(size) < 0.55 + 0.4 * table["sure"]
        return table.assign(
            outcome=table["answer"].where(is_right, table["answer"].map({"a": "b", "b": "a"}))
        )

    keys = {"probabilities": None, "answer": "answer", "confidence": "sure"}
    old = answers(300, 0)
    results = clinic.study(old, {"model": "given"}, **keys)
    in_sample = results.predict(old)
    of_label = np.where(old["outcome"] == "a", in_sample["p_a"], in_sample["p_b"])
    assert results.table("uncertainty")["nll"][0] > -np.log(of_label).mean()


@pytest.mark.parametrize("risk", [0.02, 0.05, 0.15])
def test_a_promised_operating_point_is_what_a_run_at_that_risk_gives(clinic, risk):
    table = clinic.patients(1500)
    points = clinic.study(table, {"model": "given", "risk": 0.1}).table("operating_points")
    run = clinic.study(table, {"model": "given", "risk": risk}).table("uncertainty").iloc[0]
    (point,) = points.query("promised and risk == @risk").itertuples()
    assert run["accepted"] > 0
    assert (point.threshold, point.accepted) == pytest.approx((run["threshold"], run["accepted"]))


def test_the_share_accepted_is_that_of_the_final_rule_even_where_one_error_stops_it(clinic):
    """Without any one of the confident errors, a rule would accept all."""
    p_ill = np.concatenate(
        [np.linspace(0.03, 0.05, 3), np.full(97, 0.9), np.linspace(0.01, 0.2, 400)]
    )
    table = pd.DataFrame({"p_ill": p_ill, "outcome": np.repeat(["ill", "well"], [100, 400])})
    results = clinic.study(table, {"model": "given", "risk": {"ill": 0.065}}, independent=True)
    deployed = 1 - results.predict(table)["refer"].mean()
    assert 0.25 < deployed < 0.5
    assert results.table("uncertainty")["accepted"][0] == pytest.approx(deployed, abs=0.03)
