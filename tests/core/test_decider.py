"""What a finished run does with new rows, and what its tables say that is worth."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from ambiguity import prediction_sets
from ambiguity.cli import main
from ambiguity.methods.scoring import scores

GIVEN = {"model": "given", "risk": 0.1, "by": ["City", "age"]}


def heavier(table):
    """Each row is still like some old ones, but so many of them are not."""
    return table.assign(weight=86 + table["weight"] / 10)


@pytest.fixture(scope="module")
def old(clinic):
    return clinic.patients(2000)


@pytest.fixture(scope="module")
def new(clinic):
    return clinic.patients(500, seed=1)


@pytest.fixture(scope="module")
def results(clinic, old):
    return clinic.study(old, GIVEN)


def test_clean_rows_are_decided_by_the_threshold_and_the_cutoffs(results, new):
    table, run = results.predict(new), results.table("uncertainty").iloc[0]
    np.testing.assert_allclose(table["p_ill"], new["p_ill"])
    familiar = table[table["refer_reason"] != "unfamiliar"]
    assert len(familiar) >= 0.985 * len(new)
    doubtful = familiar[run["referral_score"]] > run["threshold"]
    for each in results.table("classes").itertuples():
        doubtful |= (familiar["predicted"] != each.label) & (
            familiar[f"p_{each.label}"] >= each.cutoff
        )
    assert list(familiar["refer_reason"]) == list(np.where(doubtful, "doubt", ""))
    assert table["refer"].equals(table["refer_reason"] != "")
    assert table["bc"].isna().all()


@pytest.mark.parametrize(("column", "value"), [("weight", 70_000), ("age", None), ("city", "Oslo")])
def test_a_broken_row_is_referred_with_its_column_and_spoils_no_other(results, new, column, value):
    broken = new.assign(**{column: new[column].mask(new.index < 10, value)})
    before, after = results.predict(new), results.predict(broken)
    assert (after["refer_reason"][:10] == "unfamiliar").all()
    assert after["unfamiliar_because"][:10].str.contains(column).all()
    assert after[10:].equals(before[10:])


def test_a_shifted_file_is_referred_unless_the_shift_is_ignored(results, clinic, tmp_path, capsys):
    heavy = heavier(clinic.patients(500, seed=2))
    heavy.to_csv(tmp_path / "heavy.csv", index=False)
    command = ["predict", str(results.folder), str(tmp_path / "heavy.csv"), "--out"]

    assert main([*command, str(tmp_path / "a.csv")]) == 0
    assert "shifted: weight" in capsys.readouterr().out
    assert set(pd.read_csv(tmp_path / "a.csv")["refer_reason"]) <= {"shift", "unfamiliar"}

    assert main([*command, str(tmp_path / "b.csv"), "--ignore-shift"]) == 0
    assert "no risk is promised" in capsys.readouterr().out
    assert pd.read_csv(tmp_path / "b.csv")["refer"].mean() < 0.5
    with pytest.warns(UserWarning, match="shifted: weight"):
        assert results.predict(heavy)["refer"].all()


def test_a_few_rows_are_not_referred_for_shift_and_not_called_safe(results, new):
    table = results.predict(heavier(new[:3]))
    assert "shift" not in set(table["refer_reason"])
    assert "too few to tell" in table.attrs["notes"][0]


def test_a_run_without_features_says_that_it_checks_no_row(clinic, old, new):
    table = clinic.study(old[["p_ill", "outcome"]], {"model": "given"}).predict(new[["p_ill"]])
    assert "unfamiliar" not in set(table["refer_reason"])
    assert "unfamiliar rows was not made" in table.attrs["notes"][0]


def test_a_further_test_set_gets_the_same_checks(clinic, old):
    heavy = heavier(clinic.patients(2000, seed=2))
    results = clinic.study(old, GIVEN | {"test_on": "other"}, other=heavy)
    there = results.table("uncertainty").iloc[1]
    assert (there["shift"], there["accepted"]) == ("shifted", 0)
    assert there["shift_differences"].startswith("weight")
    assert there["accepted_ignoring_shift"] > 0.5


@pytest.mark.parametrize("by_class", [False, True])
def test_prediction_sets_are_those_of_all_given_rows(clinic, old, new, by_class):
    results = clinic.study(old, GIVEN | {"coverage": 0.97, "coverage_by_class": by_class})
    expected = prediction_sets(
        np.c_[new["p_ill"], 1 - new["p_ill"]],
        calibration=np.c_[old["p_ill"], 1 - old["p_ill"]],
        labels=(old["outcome"] == "well").astype(int),
        coverage=0.97,
        by_class=by_class,
    )
    sets = results.predict(new)["prediction_set"].map(json.loads)
    assert list(sets) == [np.array(["ill", "well"])[row].tolist() for row in expected]
    assert results.table("uncertainty")["covered"][0] == pytest.approx(0.97, abs=0.02)


def test_subgroups_are_counted_from_the_predictions(results, old):
    rows, table = results.table("predictions"), results.table("subgroups")
    assert list(rows["City"]) == list(old["city"])
    assert table.groupby("column")["size"].sum().to_dict() == dict.fromkeys(
        ["City", "age", "label"], 2000
    )
    for group in table.query("column != 'age'").itertuples():
        own = rows[rows[group.column] == group.value]
        wrong = ~own["correct"][~own["refer"]]
        interval = binomtest(int(wrong.sum()), len(wrong)).proportion_ci()
        assert (group.accepted, group.accepted_error) == (len(wrong) / len(own), wrong.mean())
        assert (group.accepted_error_low, group.accepted_error_high) == pytest.approx(interval)


def test_rows_without_a_value_are_a_subgroup(clinic, old):
    gaps = old.assign(city=old["city"].mask(old.index < 100), age=old["age"].mask(old.index < 70))
    sizes = clinic.study(gaps, GIVEN).table("subgroups").set_index(["value", "column"])["size"]
    assert sizes["not recorded"].to_dict() == {"City": 100, "age": 70}


def test_the_operating_point_at_the_wanted_risk_is_the_runs_own(results):
    run, points = results.table("uncertainty").iloc[0], results.table("operating_points")
    (point,) = points.query("promised and risk == 0.1").itertuples()
    assert (point.threshold, point.accepted) == pytest.approx((run["threshold"], run["accepted"]))
    estimates = points.query("not promised").dropna(subset="accepted_error")
    binding = estimates[estimates["accepted"] < 0.98]
    assert len(binding) > 4
    np.testing.assert_allclose(binding["accepted_error"], binding["risk"], atol=0.01)
    assert (estimates["accepted_error"] < estimates["risk"] + 0.01).all()
    assert (points["risk"].min(), points["risk"].max()) == (0.01, 0.3)


def test_too_few_cases_say_how_many_more_it_takes(clinic, old):
    run = clinic.study(old[:50], {"model": "given"}).table("uncertainty").iloc[0]
    assert (run["threshold"], run["basis"], run["calibration_needed"]) == (-np.inf, "estimate", 59)
    assert run["more_needed"] + 50 >= 59  # the fewest that can show a risk of 5%


@pytest.mark.parametrize("method", ["dropout", "bayes-by-backprop"])
def test_a_rows_answer_does_not_depend_on_the_other_rows(clinic, old, new, method):
    results = clinic.study(old[:400], {"method": method, "epochs": 2, "passes": 20, "risk": 0.3})
    named = new.assign(id=[f"case {row}" for row in new.index])
    whole = results.predict(named)
    backwards = results.predict(named[::-1])[::-1].reset_index(drop=True)
    pd.testing.assert_frame_equal(backwards, whole)
    tested = results.table("predictions")
    again = results.predict(old.iloc[tested["id"].astype(int) - 1])
    np.testing.assert_allclose(again["doubt"], tested["doubt"], atol=1e-6)


def test_a_given_run_refuses_new_rows_without_probabilities(results, new):
    with pytest.raises(ValueError, match="probabilities"):
        results.predict(new.drop(columns="p_ill"))


def test_a_new_score_needs_only_its_entry(clinic, old, new, monkeypatch):
    def margin(samples, bins):
        return -np.ptp(samples.mean, axis=1)

    monkeypatch.setitem(scores.SCORES, "margin", scores.Score("margin", "#000000", "mean", margin))
    results = clinic.study(old, GIVEN | {"score": "margin"})
    assert "margin" in set(results.table("rankings")["score"])
    np.testing.assert_allclose(results.predict(new)["margin"], -abs(2 * new["p_ill"] - 1))
