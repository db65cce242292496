"""`adapt` and `analyze` learn from hard cases, and report what is true of ordinary ones."""

import shutil

import numpy as np
import pandas as pd
import pytest

from ambiguity import Results
from ambiguity.commands import adapt, analyze
from ambiguity.commands.drafting import Options
from ambiguity.decisions.stored import open_run
from ambiguity.workflow.reading import read_config
from benchmarks.jobs import run_jobs
from tests.loop.traffic import count, decide, decide_and_answer, error_of, flipped, week

pytestmark = pytest.mark.filterwarnings("ignore:The (new data|audits|labels)")


def cases(size, seed, offset=0):
    """A wavy boundary, which takes many labels near it."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (size, 3)).round(4)
    margin = x[:, 1] - np.sin(3 * x[:, 0]) - 0.5 * np.sin(4 * x[:, 2])
    is_ill = margin + 0.25 * rng.normal(size=size) > 0
    table = (
        pd.DataFrame(x + offset).add_prefix("x").assign(id=[f"{seed}-{row}" for row in range(size)])
    )
    return table.assign(outcome=np.where(is_ill, "ill", "well"))


OLD, FRESH = cases(600, 0), cases(4000, 99)


def run(config):
    settings = read_config(config)
    settings.pop("limit", None)
    return Results(run_jobs(settings, config.parent).folder, log=config.parent / "decisions.sqlite")


def analysed(table, folder):
    table.to_csv(folder / "cases.csv", index=False)
    return run(
        analyze.write_config(folder / "cases.csv", folder / "results", Options(label="outcome"))
    )


def adapted(results, data, out):
    return run(adapt.write_config(open_run(results.folder, None), data, out))


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return analysed(OLD, tmp_path_factory.mktemp("first")).folder


@pytest.fixture
def old(first, tmp_path):
    folder = shutil.copytree(first, tmp_path / "results")
    return Results(folder, log=folder / "decisions.sqlite")


def check_true_of_fresh_cases(results, fresh=FRESH):
    reported = results.table("uncertainty").iloc[0]
    table = decide(Results(results.folder), fresh)
    assert table.attrs["verdict"] == "alike"
    accuracy = (table["predicted"] == table["outcome"]).mean()
    assert reported["accuracy_low"] - 0.01 < accuracy < reported["accuracy_high"] + 0.01
    assert 1 - table["refer"].mean() == pytest.approx(reported["accepted"], abs=0.06)
    assert error_of(table) < reported["risk"]
    return reported, 1 - table["refer"].mean()


def test_adapt_learns_from_the_log_keeps_the_old_calibration_and_takes_the_log_along(old, tmp_path):
    _, before = check_true_of_fresh_cases(old)
    results, answers = old, 0
    for seed in (1, 2):
        table = decide_and_answer(results, cases(1500, seed))
        answers += (table["refer"] | table["audit"]).sum()
        results = adapted(results, None, tmp_path / f"week{seed}")
    reported, after = check_true_of_fresh_cases(results)
    assert after > before + 0.05
    assert reported["train_size"] == len(OLD) + answers == len(OLD) + count(results.log, "answers")
    assert reported["test_size"] == pytest.approx(len(OLD) + 0.05 * 3000, abs=40)
    assert results.monitor(out=tmp_path / "watch")["model"].nunique() == 2


def test_a_file_of_referred_rows_only_trains_even_without_a_log(old, tmp_path):
    rows = cases(1500, 1)
    table = decide(Results(old.folder), rows)
    referred = rows[table["refer"] | table["audit"]]
    reported, _ = check_true_of_fresh_cases(adapted(old, referred, tmp_path / "new"))
    assert (reported["train_size"], reported["test_size"]) == (len(OLD) + len(referred), len(OLD))


def test_analyze_in_the_same_folder_knows_the_referred_rows_but_takes_a_whole_week_whole(
    old, tmp_path
):
    some, whole = cases(1000, 1), cases(300, 2)
    referred = some[decide(old, some)["refer"]]
    decide(old, whole)
    reported, _ = check_true_of_fresh_cases(analysed(pd.concat([OLD, referred, whole]), tmp_path))
    assert (reported["train_size"], reported["test_size"]) == (900 + len(referred), 900)


@pytest.mark.parametrize("change", ["shuffled, without ids", "rounded", "ids start anew"])
def test_no_row_of_a_grown_file_counts_twice(old, tmp_path, change):
    new = cases(100, 1)
    file = {
        "shuffled, without ids": pd.concat([OLD, new, new])
        .drop(columns="id")
        .sample(frac=1, random_state=0),
        "rounded": pd.concat([OLD, new]).round(2),
        "ids start anew": new.assign(id=OLD["id"][:100]),
    }[change]
    reported = adapted(old, file, tmp_path / "new").table("uncertainty").iloc[0]
    assert (reported["train_size"], reported["test_size"]) == (700, 700)


def test_the_answers_for_a_held_batch_make_a_rule_for_its_source(old, tmp_path):
    held = decide_and_answer(old, cases(500, 1, offset=10))
    assert held["refer"].all()
    reported, share = check_true_of_fresh_cases(
        adapted(old, None, tmp_path / "new"), cases(3000, 2, 10)
    )
    assert (reported["test_size"], share > 0.4) == (500, True)


def test_a_corrected_training_label_replaces_the_old_one(old, tmp_path):
    old.feedback(pd.DataFrame({"key": ["training 0-7"], "id": ["0-7"], "outcome": ["flu"]}))
    labels = adapted(old, None, tmp_path / "new").table("predictions").set_index("id")["label"]
    assert (len(labels), labels["0-7"]) == (len(OLD), "flu")


def test_a_broken_rule_is_not_set_again_on_the_old_rows(own_model, tmp_path, capsys):
    folder = shutil.copytree(own_model, tmp_path / "results")
    results = Results(folder, log=folder / "decisions.sqlite")
    table = decide_and_answer(results, flipped(week(1, 3000), every=3), "audit")
    with pytest.raises(ValueError, match="the promise is broken, so the old rows cannot"):
        adapted(results, None, tmp_path / "new")
    results.feedback(table.query("refer"))
    new = adapted(results, None, tmp_path / "new")
    assert new.table("uncertainty")["accuracy"].item() == pytest.approx(0.63, abs=0.1)
    assert "The earlier rule has broken its promise" in capsys.readouterr().out
    assert "accepted:" not in (new.folder / "config.yaml").read_text()


@pytest.fixture
def stopped(own_model, tmp_path):
    """After three sound weeks and one in which a third of the labels are flipped."""
    folder = shutil.copytree(own_model, tmp_path / "results")
    results = Results(folder, log=folder / "decisions.sqlite")
    for rows in WEEKS:
        decide_and_answer(results, rows)
    assert decide(results, week(5))["refer"].all()
    return results


WEEKS = [week(1, 2000), week(2, 2000), week(3, 2000), flipped(week(4, 2000), every=3)]


@pytest.mark.parametrize("data", [None, "all weeks", "an archive"])
def test_no_row_from_before_a_break_sets_a_rule_again(stopped, tmp_path, data):
    files = {None: None, "all weeks": pd.concat(WEEKS), "an archive": week(6, 2000)}
    first = adapted(stopped, files[data], tmp_path / "first")
    decide_and_answer(first, flipped(week(7, 300), every=3))
    for results in (first, adapted(first, None, tmp_path / "second")):
        assert results.table("uncertainty")["accuracy"].item() < 0.75


def test_a_rerun_on_the_same_rows_inherits_the_stop(stopped, clinic):
    table = clinic.patients(3000).assign(id=[f"old{row}" for row in range(3000)])
    clinic.study(table, {"model": "given", "risk": 0.09}, out=stopped.folder)
    assert decide(Results(stopped.folder), week(8))["refer"].mean() < 0.4
    assert decide(stopped, week(8))["refer"].all()


def test_one_odd_call_does_not_displace_the_usual_cases(logged, tmp_path):
    decide_and_answer(logged, week(1, 2000))
    odd = decide_and_answer(logged, week(2, 60).assign(weight=lambda rows: rows["weight"] * 3))
    assert odd["refer"].all()
    config = adapt.write_config(open_run(logged.folder, None), None, tmp_path / "new", logged.log)
    assert decide(run(config), week(3))["refer"].mean() < 0.3


def test_a_user_s_own_model_keeps_its_rows_groups_and_settings(clinic, tmp_path):
    def visits(seed):
        rows = week(seed, 2000)
        return rows.assign(patient=[f"{seed}-{row // 4}" for row in range(2000)])

    study = {"model": "given", "risk": 0.12, "score": "entropy", "coverage": 0.8, "by": ["city"]}
    folder = clinic.study(visits(0), study, group="patient").folder
    results = Results(folder, log=folder / "decisions.sqlite")
    decide_and_answer(results, visits(1))
    new = adapted(results, None, tmp_path / "new")
    (kept,) = read_config(new.folder / "config.yaml")["uncertainty"]
    assert kept == study | {"dataset": "trial"}
    reported = new.table("uncertainty").iloc[0]
    assert (reported["calibration_unit"], reported["promised"]) == ("group", True)
    assert reported["test_size"] == pytest.approx(2100, abs=35)
