"""Answers release a held batch or keep it held, stop a rule, and are judged by `monitor`."""

import numpy as np
import pandas as pd
import pytest

from ambiguity import Results
from tests.loop.traffic import count, decide, decide_and_answer, error_of, flipped, week

pytestmark = pytest.mark.filterwarnings("ignore:The (new data|recent calls|audits|labels)")
SENSORS = 8


def readings(size, seed, drift=0.0, harm=0.0):
    """Sensors that all follow one level. Drift parts them, and leaves each within its range."""
    rng = np.random.default_rng(seed)
    level = rng.uniform(-3, 3, size)
    noise = 0.05 * rng.normal(size=(size, SENSORS)) + drift * (-1) ** np.arange(SENSORS)
    sensors = pd.DataFrame(level[:, None] + noise).add_prefix("sensor")
    chance = 1 / (1 + np.exp(-8 * level))
    is_ill = (rng.random(size) < chance) ^ (rng.random(size) < harm)
    return sensors.assign(p_ill=chance, outcome=np.where(is_ill, "ill", "well"))


@pytest.fixture(scope="module")
def sensors(clinic):
    return clinic.study(readings(1500, 0), {"model": "given", "risk": 0.1}).folder


@pytest.fixture
def watching(sensors, tmp_path):
    return Results(sensors, log=tmp_path / "log.sqlite")


def test_a_harmless_batch_outside_the_old_data_is_held_and_then_released(watching, tmp_path):
    assert decide(watching, readings(600, 1))["refer"].mean() < 0.1
    rows = readings(600, 2, drift=0.4)
    held = decide_and_answer(watching, rows, "audit")
    assert (held["refer"].all(), held["audit"].sum()) == (True, 40)
    for batch in (rows, readings(600, 3, drift=0.4)):
        table = decide(watching, batch)
        assert (table.attrs["verdict"], table["refer"].mean() < 0.1) == ("released", True)
        assert error_of(table) < 0.1
    assert count(watching.log, "cases") < 250  # of 1,800 rows
    assert decide(watching, readings(600, 4, drift=-0.4))["refer"].all()
    assert decide(Results(watching.folder), rows)["refer"].all()
    verdicts = watching.monitor(out=tmp_path / "watch")["verdict"]
    assert verdicts.tolist() == ["alike", "released", "released", "shifted"]


def test_a_harmful_batch_stays_held_and_holds_no_other(watching):
    rows = readings(600, 2, drift=0.4, harm=0.45)
    decide_and_answer(watching, rows, "audit")
    again = decide(watching, rows)
    assert (again["refer"].all(), again["audit"].any()) == (True, False)
    assert decide(watching, readings(600, 3, drift=0.4, harm=0.45))["refer"].all()
    assert decide(watching, readings(600, 4))["refer"].mean() < 0.1


def test_answers_that_settle_nothing_get_further_rows_marked(watching):
    rows = readings(600, 2, drift=0.4)
    first = decide(watching, rows).query("audit")
    wrong = first["predicted"].map({"ill": "well", "well": "ill"})
    watching.feedback(first.assign(outcome=first["predicted"].mask(np.arange(40) < 5, wrong)))
    second = decide(watching, rows)
    assert (second["refer"].all(), second["audit"].sum()) == (True, 40)
    assert not second.query("audit")["key"].isin(first["key"]).any()


def test_where_only_doubtful_answers_have_gone_wrong_the_confident_ones_are_released(watching):
    rows = readings(2000, 2, drift=0.4)
    is_doubtful = rows["p_ill"].between(0.1, 0.9)
    rows["outcome"] = np.where((rows["p_ill"] > 0.5) ^ is_doubtful, "ill", "well")
    rows = pd.concat([rows[is_doubtful][:110], rows[~is_doubtful][:700]])
    held = decide_and_answer(watching, rows)
    assert (held["predicted"] != held["outcome"]).mean() > 0.13
    table = decide(watching, rows)
    assert table["refer"][:110].all()
    assert (table["refer"][110:].mean() < 0.05, error_of(table)) == (True, 0)


def test_a_batch_whose_protected_class_is_missed_is_not_released(watching):
    rows = readings(3000, 2, drift=0.4).query("p_ill < 0.1")
    rows["outcome"] = np.where(np.arange(len(rows)) % 16, "well", "ill")
    table = decide_and_answer(watching, rows)
    assert (table["predicted"] != table["outcome"]).mean() < 0.07
    assert decide(watching, rows)["refer"].all()


def test_corrections_alone_are_no_audits_but_a_random_part_is(logged, tmp_path):
    logged.feedback(decide(logged, week(1, 6000)).query("refer or predicted != outcome"))
    assert decide(logged, week(2))["refer"].mean() < 0.3
    logged.feedback(decide(logged, flipped(week(3), every=3), audit=0).sample(300, random_state=0))
    assert decide(logged, week(4))["refer"].all()


def test_a_release_ends_when_later_audits_show_harm(watching):
    decide_and_answer(watching, readings(600, 2, drift=0.4), "audit")
    harmful = decide_and_answer(watching, readings(800, 3, drift=0.4, harm=0.5), "audit")
    assert not harmful["refer"].all()
    assert decide(watching, readings(600, 4, drift=0.4, harm=0.5))["refer"].all()


def test_audits_that_break_the_promise_stop_the_rule_until_labels_bear_it_out(watching):
    table = decide(watching, readings(1000, 1, harm=0.45))
    assert table["refer"].mean() < 0.1
    with pytest.warns(UserWarning, match="the rule is stopped"):
        watching.feedback(table.query("audit"))
    with pytest.warns(UserWarning, match="the promise is broken"):
        stopped = decide(watching, readings(400, 2))
    assert stopped["refer"].all()
    assert (stopped["refer_reason"] == "broken").mean() > 0.95
    assert decide(watching, readings(1000, 1, harm=0.45))["refer"].all()
    watching.feedback(stopped)
    assert decide(watching, readings(400, 3))["refer"].mean() < 0.1


def test_complaints_and_referred_rows_neither_stop_a_rule_nor_bear_it_out(logged, tmp_path):
    rows = week(1, 3000)
    table = decide(logged, rows)
    chosen = table.query("refer or (predicted != outcome and not audit)")
    logged.feedback(chosen)
    assert decide(logged, week(2))["refer"].mean() < 0.3
    of_log = logged.monitor(out=tmp_path / "log").iloc[0]
    of_file = logged.monitor(rows.loc[chosen.index], out=tmp_path / "file").iloc[0]
    for found in (of_log, of_file):
        assert (found["promise"], found["audited"], found["labelled"]) == (
            "too few",
            0,
            len(chosen),
        )
        assert np.isnan(found["accepted_error"])


def test_monitor_has_a_row_for_each_call_with_figures_that_are_true_of_all_its_rows(
    logged, tmp_path
):
    weeks = [week(1, 8000), flipped(week(2, 4000), every=3)]
    tables = [decide_and_answer(logged, rows) for rows in weeks]
    for row in range(3):
        decide(logged, week(3)[row : row + 1])
    found = logged.monitor(out=tmp_path)
    assert found["size"].tolist() == [8000, 4000, 3]
    assert found["audited"].tolist() == [*(table["audit"].sum() for table in tables), 0]
    assert (found["promise"][0], found["promise"][1]) == ("holds", "broken")
    for index, table in enumerate(tables):
        accuracy = (table["predicted"] == table["outcome"]).mean()
        assert found["accuracy"][index] == pytest.approx(accuracy, abs=0.03 * (1 + 2 * index))
        assert found["accepted"][index] == pytest.approx(1 - table["refer"].mean())
    assert "The promise is broken in" in (tmp_path / "report.html").read_text("utf-8")


def test_training_rows_judge_nothing(logged, clinic, tmp_path):
    old = clinic.patients(3000)
    found = logged.monitor(
        pd.concat([old[:500], flipped(week(1, 300), every=2)]).drop(columns="id"), out=tmp_path
    )
    assert (found["labelled"].item(), found["promise"].item()) == (
        pytest.approx(300, abs=100),
        "broken",
    )
    logged.feedback(decide(logged, old[:1000].assign(id=[f"old{row}" for row in range(1000)])))
    assert logged.monitor(out=tmp_path / "log")["labelled"].item() == 0


def test_audits_turn_an_estimate_into_a_promise(clinic, tmp_path):
    old = readings(1500, 0).assign(day=np.arange(1500))
    folder = clinic.study(old, {"model": "given", "risk": 0.1}, time="day").folder
    results = Results(folder, log=tmp_path / "log.sqlite")
    assert not results.table("uncertainty")["promised"].item()
    for seed, size in [(1, 200), (2, 5000)]:
        decide_and_answer(results, readings(size, seed).assign(day=2000))
    assert results.monitor(out=tmp_path / "watch")["promised"].tolist() == [False, True]


def test_a_clean_stream_of_discrete_rows_raises_no_alarm(clinic):
    def signs(size, seed):
        rng = np.random.default_rng(seed)
        found = (rng.random((size, 7)) < 0.07).astype(int)
        chance = 1 / (1 + np.exp(5 - found[:, :3] @ [9, 8, 7]))
        outcome = np.where(rng.random(size) < chance, "ill", "well")
        return pd.DataFrame(found).add_prefix("sign").assign(p_ill=chance, outcome=outcome)

    results = Results(clinic.study(signs(2000, 0), {"model": "given"}).folder)
    rows = signs(300, 1).drop(columns="outcome").to_dict("records")
    verdicts = [results.predict(row).attrs["verdict"] for row in rows]
    assert set(verdicts) == {"too few to tell", "alike"}
    assert verdicts[-1] == "alike"


@pytest.mark.parametrize("weight", [70_000, 93], ids=["unfamiliar", "ordinary"])
def test_one_client_s_bad_calls_hold_no_sound_row_of_another(logged, weight):
    sound = week(1, 60).query("weight < 85")
    bad = week(2, 60).assign(weight=weight + np.arange(60) / 100, p_ill=0.9999)
    alone = decide(Results(logged.folder), sound)
    found = {"sound": [], "bad": []}
    for row in range(len(sound)):
        found["bad"].append(decide(logged, bad[row : row + 1])["refer"].item())
        found["sound"].append(decide(logged, sound[row : row + 1])["refer"].item())
    assert found["sound"] == alone["refer"].tolist()
    assert np.mean(found["sound"]) < 0.4
    assert all(found["bad"][-10:])


@pytest.mark.real_data
def test_of_the_ageing_gas_sensors_the_harmful_batch_is_never_decided(clinic, real_data, tmp_path):
    table = pd.read_csv(real_data / "field/gas.csv").rename(columns={"gas": "outcome"})
    batch = table.pop("batch")
    old = clinic.study(table[batch <= 2], {"model": "stack", "risk": 0.1}, probabilities=None)
    results = Results(old.folder, log=tmp_path / "log.sqlite")
    for number in (3, 4, 5):
        assert decide_and_answer(results, table[batch == number], "audit")["refer"].all()
        released = decide(results, table[batch == number])
        assert (released["refer"].mean() < 0.5, error_of(released) < 0.1) == (True, True)
    assert decide_and_answer(results, table[batch == 6], "audit")["refer"].all()
    assert decide(results, table[batch == 6])["refer"].all()
