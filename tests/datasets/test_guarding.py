"""With no option, the headline is that of rows which the run never saw."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import planted

pytestmark = pytest.mark.filterwarnings("ignore:The new data have shifted")
STACK = {"model": "stack"}
PLAIN = {"probabilities": None}


@pytest.fixture
def problem():
    centres = np.outer([-1, 1], np.full(12, 0.25))
    return planted.Problem(np.random.default_rng(0), 600, centres, shares=np.array([0.6, 0.4]))


def accuracy_on(results, new):
    return (results.predict(new)["predicted"].to_numpy() == new["outcome"].to_numpy()).mean()


def test_hidden_people_are_held_out_unless_the_rows_are_called_independent(clinic, problem):
    frame, person = problem.people()
    frame = frame.assign(code=person * 3)
    new = pd.concat([problem.people()[0] for _ in range(5)])
    results = clinic.study(frame, STACK, **PLAIN)
    run = results.table("uncertainty").iloc[0]
    assert run["accuracy_low"] < accuracy_on(results, new) < run["accuracy_high"] < 0.9
    assert results.table("predictions")["group"].tolist() == frame["code"].astype("str").tolist()
    trusting = clinic.study(frame, STACK, independent=True, **PLAIN)
    assert trusting.table("uncertainty")["accuracy"][0] > 0.9


def test_a_leak_is_not_asked_of_new_rows_unless_it_is_kept(clinic, problem):
    frame = planted.restated(problem)
    results = clinic.study(frame, STACK | {"by": "q7"}, **PLAIN)
    headline = results.table("uncertainty")["accuracy"][0]
    assert accuracy_on(results, problem.plain()) == pytest.approx(headline, abs=0.06)
    assert "q7" in set(results.table("subgroups")["column"])
    assert clinic.study(frame, STACK, keep="Q7", **PLAIN).table("uncertainty")["accuracy"][0] > 0.97


def test_in_time_only_later_rows_count_and_nothing_is_promised(clinic):
    table = clinic.patients(1500).assign(week=np.random.default_rng(0).permutation(1500) // 10)
    results = clinic.study(table, {"model": "given", "risk": 0.2}, time="Week")
    rows = results.table("predictions")
    first, last = (rows.groupby("split")["week"].agg(end) for end in ("min", "max"))
    assert 100 <= first["calibration"] <= last["calibration"] < first["test"] <= last["test"] == 149
    assert not results.table("uncertainty")["promised"][0]
    later = results.predict(clinic.patients(300, seed=1).assign(week=900))
    assert later["refer"].mean() < 0.5


def test_given_groups_and_a_given_test_set_stay_as_they_are(clinic, problem):
    frame, person = problem.people()
    frame = frame.assign(
        person=person, visit=np.arange(600) // 2, part=["train"] * 500 + ["test"] * 100
    )
    by_visit = clinic.study(frame.drop(columns="part"), STACK, group="visit", **PLAIN)
    assert by_visit.table("predictions")["group"].nunique() == 300
    rows = clinic.study(frame.drop(columns="visit"), STACK, split="part", **PLAIN).table(
        "predictions"
    )
    assert (rows["split"] == "test").tolist() == (frame["part"] == "test").tolist()
    assert rows[:500].groupby(person[:500])["split"].nunique().max() == 1
