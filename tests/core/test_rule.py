"""With no option, the rule protects each class, and its figures are those of fresh rows."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from ambiguity.cli import main

GIVEN = {"model": "given"}
PLAIN = {"probabilities": None}


def screened(size, seed=0, rate=0.06):
    rng = np.random.default_rng(seed)
    is_ill = rng.random(size) < rate
    p_ill = expit(3 * (3 * is_ill + rng.normal(size=size)) - 4.5 + np.log(rate / (1 - rate)))
    return pd.DataFrame({"p_ill": p_ill, "outcome": np.where(is_ill, "ill", "well")})


def run_of(results):
    return results.table("uncertainty").iloc[0]


def missed_ill(results, new):
    table = results.predict(new)
    return ((table["predicted"] == "well") & ~table["refer"])[new["outcome"] == "ill"].mean()


@pytest.fixture(scope="module")
def results(clinic):
    return clinic.study(screened(4000), GIVEN)


def test_a_rare_class_is_protected_unless_only_the_overall_risk_is_asked_for(clinic, results):
    new = screened(40_000, seed=1)
    overall = clinic.study(screened(4000), GIVEN | {"protect_classes": False})
    named = clinic.study(screened(4000), GIVEN | {"risk": {"ILL": 0.05}})
    assert missed_ill(results, new) < 0.05 < 0.15 < missed_ill(overall, new)
    assert missed_ill(named, new) < 0.05
    assert min(run_of(results)["accepted"], run_of(named)["accepted"]) > 2 / 3
    assert results.table("classes")["protected"].all()
    assert not overall.table("classes")["protected"].any()
    sets = results.predict(new)["prediction_set"][new["outcome"] == "ill"]
    assert sets.map(lambda text: "ill" in json.loads(text)).mean() > 0.85


def test_the_classes_are_measured_as_a_clinician_would(results):
    rows = results.table("predictions")
    ill = results.table("classes").set_index("label").loc["ill"]
    is_ill, is_called = rows["label"] == "ill", rows["predicted"] == "ill"
    for name, flags in {
        "sensitivity": is_called[is_ill],
        "specificity": ~is_called[~is_ill],
        "ppv": is_ill[is_called],
        "npv": ~is_ill[~is_called],
        "missed": (~is_called & ~rows["refer"])[is_ill],
    }.items():
        interval = binomtest(int(flags.sum()), len(flags)).proportion_ci()
        found = ill[[name, f"{name}_low", f"{name}_high"]].tolist()
        assert found == pytest.approx([flags.mean(), *interval])
    assert ill["auroc"] == pytest.approx(roc_auc_score(is_ill, rows["p_ill"]))


def test_costs_move_the_answer_of_a_score_that_is_cut_at_the_wrong_place(clinic):
    def distorted(table):
        return table.assign(p_ill=table["p_ill"] ** 0.1)

    new = screened(20_000, seed=1)
    plain = clinic.study(distorted(screened(4000)), GIVEN).predict(distorted(new))
    assert ((plain["predicted"] == "ill") == (distorted(new)["p_ill"] >= 0.5)).all()
    costly = clinic.study(distorted(screened(4000)), GIVEN | {"costs": {"ill": 20}})
    table = costly.predict(distorted(new))
    assert np.mean((table["predicted"] == "ill") == (new["p_ill"] > 1 / 21)) > 0.97
    assert ((table["predicted"] == "ill") == (table["p_ill"] > 1 / 21)).all()
    assert missed_ill(costly, distorted(new)) < 0.05


def test_no_answer_is_accepted_that_is_likelier_wrong_than_right(clinic):
    labels = np.resize([0, 1, 2], 600)
    chances = 0.3 + 0.1 * np.eye(3)[labels]
    chances[:300] = np.eye(3)[labels[:300]]
    table = pd.DataFrame(chances).add_prefix("p_").assign(outcome=labels)
    results = clinic.study(table, GIVEN, probabilities="p_*", independent=True)
    assert results.predict(table)["refer"].tolist() == [False] * 300 + [True] * 300


def test_sixty_right_answers_are_enough(clinic):
    table = pd.DataFrame({"p_ill": [0.9, 0.1] * 30, "outcome": ["ill", "well"] * 30})
    run = run_of(clinic.study(table, GIVEN))
    assert (run["promised"], run["calibration_size"], run["accepted"]) == (True, 60, 1)


@pytest.mark.parametrize(
    ("groups", "basis", "decides"),
    [(9, "estimate", False), (12, "estimate", True), (40, "held-out", True)],
)
def test_few_groups_give_an_estimate_and_fewer_no_decision(clinic, groups, basis, decides):
    table = screened(4000).assign(site=np.arange(4000) % groups)
    results = clinic.study(table, GIVEN, group="site")
    assert run_of(results)["basis"] == basis
    assert (not results.predict(screened(200, seed=1))["refer"].all()) == decides


@pytest.mark.parametrize("score", ["doubt", "variance"])
def test_every_row_teaches_the_stack_and_its_figures_are_those_of_fresh_rows(clinic, score):
    """By chance, one sample's accepted share is about 4 points off, so two are averaged."""
    new = clinic.patients(6000, seed=9).drop(columns="p_ill")
    gaps = []
    for seed in range(2):
        old = clinic.patients(1200, seed).drop(columns="p_ill")
        results = clinic.study(old, {"model": "stack", "score": score}, **PLAIN)
        run, table = run_of(results), results.predict(new)
        assert run[["train_size", "calibration_size", "basis"]].tolist() == [
            1200,
            1200,
            "cross-validated",
        ]
        wrong = (table["predicted"] != new["outcome"])[~table["refer"]]
        assert run["accepted_error"] == pytest.approx(wrong.mean(), abs=0.02)
        gaps.append(run["accepted"] - (1 - table["refer"].mean()))
    assert np.mean(gaps) == pytest.approx(0, abs=0.08)


def test_the_rows_of_a_wide_table_are_as_familiar_as_new_ones(clinic):
    genes = np.random.default_rng(0).normal(size=(150, 1500)).round(2)
    table = pd.DataFrame(genes).add_prefix("g").join(screened(150, rate=0.5))
    assert run_of(clinic.study(table, GIVEN, independent=True))["unfamiliar"] < 0.03


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--cost ill", "--cost takes CLASS=COST"),
        ("--cost ill=much", "--cost needs a number"),
        ("--cost ill=0", "costs"),
        ("--cost il=2", "Did you mean 'ill'"),
        ("--cost ill=2 --cost ill=3", "more than once"),
        ("--risk 0.1 --risk ill=0.2", "more than once"),
        ("--risk ill=0.2 --overall-only", "--overall-only needs a number"),
    ],
)
def test_a_mistaken_risk_or_cost_is_refused_by_name(flags, message, tmp_path, capsys):
    screened(100).to_csv(tmp_path / "t.csv", index=False)
    words = ["analyze", str(tmp_path / "t.csv"), "--label", "outcome", f"--out={tmp_path / 'out'}"]
    assert main([*words, *flags.split()]) == 1
    assert message in capsys.readouterr().err
