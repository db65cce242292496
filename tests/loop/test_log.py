"""The log: what it keeps, that it is shared and survives, and how answers get into it."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from ambiguity import Results
from ambiguity.cli import main
from tests.loop.traffic import count, decide, dump, week


def test_a_random_twentieth_of_the_decisions_is_marked_the_same_in_any_call(logged, own_model):
    rows = week(1, 8000)
    table = decide(logged, rows)
    decided = table[~table["refer"]]
    assert len(decided) > 5000
    assert not table["audit"][table["refer"]].any()
    assert binomtest(decided["audit"].sum(), len(decided), 0.05).pvalue > 0.001
    assert abs(np.corrcoef(decided["audit"], decided["doubt"])[0, 1]) < 0.04
    assert table["key"].is_unique
    part = decide(Results(own_model), rows.sample(500, random_state=0))
    assert part[["key", "audit"]].equals(table.loc[part.index, ["key", "audit"]])
    assert decide(logged, rows[:500], audit=1).eval("audit != refer").all()
    assert not decide(logged, rows[:500], audit=0)["audit"].any()
    with pytest.raises(ValueError, match="from 0 to 1"):
        decide(logged, rows, audit=5)


def test_equal_rows_of_different_cases_get_keys_and_audits_of_their_own(clinic):
    def signs(size, seed):
        rows = clinic.patients(size, seed)
        coarse = rows["p_ill"].round(1).clip(0.01, 0.99)
        return rows[["city", "outcome"]].assign(p_ill=coarse)

    results = Results(clinic.study(signs(2000, 0), {"model": "given", "risk": 0.1}).folder)
    first, second = (decide(results, signs(2000, seed)) for seed in (1, 2))
    assert pd.concat([first, second])["key"][5:].is_unique
    assert first["audit"][~first["refer"]].mean() == pytest.approx(0.05, abs=0.02)
    assert decide(results, signs(2000, 1)[:900])["key"].equals(first["key"][:900])


def test_repeating_a_call_adds_nothing_and_a_grown_file_only_its_new_rows(logged):
    rows = week(1)
    decide(logged, rows[:600])
    decide(logged, rows[600:603])
    before = dump(logged.log)
    decide(logged, rows[:600])
    decide(logged, rows[600:603])
    assert dump(logged.log) == before
    decide(logged, rows)
    assert count(logged.log, "decisions") == len(rows)


def test_only_rows_that_go_to_people_leave_their_inputs(logged):
    rows = week(1).assign(weight=lambda each: each["weight"] + each.index * 1e-5 + 1e-7)
    table = decide(logged, rows)
    with closing(sqlite3.connect(logged.log)) as connection:
        stored = b"".join(each for (each,) in connection.execute("SELECT inputs FROM cases"))
    is_stored = [weight.tobytes() in stored for weight in rows["weight"].to_numpy()]
    assert is_stored == (table["refer"] | table["audit"]).tolist()
    content = logged.log.read_bytes()
    assert not any(
        weight.tobytes() in content for weight in rows["weight"][~np.array(is_stored)].to_numpy()
    )


def test_threads_and_processes_share_a_log(logged, own_model, tmp_path):
    week(9, 300).drop(columns="outcome").to_csv(tmp_path / "rows.csv", index=False)
    command = [sys.executable, "-m", "ambiguity", "predict", own_model, "rows.csv"]
    process = subprocess.Popen([*command, "--out=p.csv", f"--log={logged.log}"], cwd=tmp_path)

    def client(seed):
        results = Results(own_model, log=logged.log)
        table = decide(results, week(seed, 300))
        results.feedback(table)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(client, range(1, 5)))
    assert process.wait() == 0
    assert (count(logged.log, "decisions"), count(logged.log, "answers")) == (1500, 1200)


def test_a_kill_within_a_write_loses_no_earlier_answer(logged):
    table = decide(logged, week(1))
    logged.feedback(table[:100])
    program = f"""
import os, signal
from pathlib import Path
from ambiguity.loop.log import Log
with Log(Path({str(logged.log)!r})).transaction(writes=True) as log:
    log.execute("PRAGMA cache_size = 1")
    log.execute("DELETE FROM answers")
    log.execute("DELETE FROM decisions")
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    assert logged.feedback(table[:150])[0].startswith("Recorded 50 new answers.")


@pytest.mark.parametrize("kind", ["in a file", "a folder", "a text", "another database"])
def test_without_a_writable_log_predict_works_and_says_so(own_model, tmp_path, capsys, kind):
    log = tmp_path / "log"
    if kind == "a folder":
        log.mkdir()
    elif kind == "another database":
        with closing(sqlite3.connect(log)) as connection:
            connection.execute("CREATE TABLE mine (x)")
    else:
        log.write_text("mine " * 100)
    before = log.is_file() and log.read_bytes()
    week(1, 30).to_csv(tmp_path / "rows.csv", index=False)
    words = ["predict", str(own_model), f"{tmp_path}/rows.csv", f"--out={tmp_path}/p.csv"]
    assert main([*words, f"--log={log / 'within' if kind == 'in a file' else log}"]) == 0
    assert "These decisions are not logged, as " in capsys.readouterr().out
    assert not pd.read_csv(tmp_path / "p.csv")["refer"].all()
    assert (log.is_file() and log.read_bytes()) == before


def test_the_commands_keep_the_log_in_the_results_and_python_keeps_none(
    own_model, tmp_path, capsys
):
    folder = shutil.copytree(own_model, tmp_path / "results")
    rows = week(1, 300)
    rows.drop(columns="outcome").to_csv(tmp_path / "rows.csv", index=False)
    predict = ["predict", str(folder), f"{tmp_path}/rows.csv", f"--out={tmp_path}/p.csv"]
    decide(Results(folder), rows)
    assert main([*predict, "--no-log"]) == 0
    assert not (folder / "decisions.sqlite").exists()
    with pytest.raises(ValueError, match="need a log"):
        Results(folder).feedback(rows)

    assert main(predict) == 0
    table = pd.read_csv(tmp_path / "p.csv").assign(outcome=rows["outcome"])
    waiting = table.query("refer or audit")
    review = ["review", str(folder), f"--out={tmp_path}/review.html"]
    assert main(review) == 0
    page = (tmp_path / "review.html").read_text("utf-8")
    assert [key in page for key in table["key"]] == table.index.isin(waiting.index).tolist()
    waiting[:-2].to_csv(tmp_path / "answers.csv", index=False)
    assert main(["feedback", str(folder), f"{tmp_path}/answers.csv"]) == 0
    assert main(review) == 0
    assert "Waiting for an answer: 2 cases." in capsys.readouterr().out


def test_answers_are_read_as_people_save_them(logged, tmp_path):
    rows = week(1, 200).assign(id=lambda each: "=" + each["id"])
    table = decide(logged, rows)
    lines = [f"'{row.id};{row.outcome.upper()} " for row in table[:20].itertuples()]
    lines += [f"'{table['id'][20]};pending", f"'{table['id'][21]};", ";"]
    (tmp_path / "answers.csv").write_text(
        "\r\n".join(["Answers", "", "ID;Outcome", *lines]), "utf-8-sig"
    )
    said = logged.feedback(tmp_path / "answers.csv")
    assert said[0].startswith("Recorded 20 new answers.")
    assert "'pending'" in said[1]
    assert logged.feedback(table[["key", "outcome"]][:20])[0].startswith("Recorded 0 new answers.")
    corrected = table[["key"]][:1].assign(outcome="flu")
    assert "and replaced 1 earlier one" in logged.feedback(corrected)[0]


def test_ids_that_have_lost_their_leading_zeros_are_found(logged):
    table = decide(logged, week(1, 50).assign(id=[f"{row:04}" for row in range(50)]))
    logged.feedback(table[["outcome"]].assign(id=range(50)))
    assert logged.feedback(table)[0].startswith("Recorded 0 new answers. Still waiting: 0")


def test_no_answer_is_recorded_if_one_names_no_single_case(logged):
    first, _ = (decide(logged, week(seed, 50).drop(columns="id")) for seed in (1, 2))
    wrong = {
        "several logged cases have": first[["id", "outcome"]],
        "no case with these keys or ids: k0": first.assign(key=["k0", *first["key"][1:]]),
        "two different answers": pd.concat([first, first[:1].assign(outcome="flu")]),
        "need the column 'outcome'": first[["key", "predicted"]],
    }
    for words, answers in wrong.items():
        with pytest.raises(ValueError, match=words):
            logged.feedback(answers)
    assert count(logged.log, "answers") == 0


def test_selected_cases_are_doubtful_distinct_and_new_and_can_be_answered(logged, clinic):
    rows = week(1, 500)
    hardest = rows.iloc[[(rows["p_ill"] - 0.5).abs().argmin()] * 30]
    old = clinic.patients(3000).assign(id=[f"old{row}" for row in range(3000)])
    pool = pd.concat([rows, hardest.assign(id=list(map(str, range(30)))), old], ignore_index=True)
    table = logged.select(pool.drop(columns="outcome"), 25)
    chosen = pool.loc[table.index]
    assert (table["rank"].tolist(), table["id"].tolist()) == (
        list(range(1, 26)),
        chosen["id"].tolist(),
    )
    margins, of_pool = ((each["p_ill"] - 0.5).abs() for each in (chosen, rows))
    assert (margins.iloc[0], margins.max() < of_pool.median()) == (of_pool.min(), True)
    assert not chosen.duplicated(["weight", "age", "city"]).any()
    assert not chosen["id"].str.startswith("old").any()
    assert logged.feedback(table.assign(outcome=chosen["outcome"]))[0].startswith("Recorded 25")
    assert not logged.select(pool.drop(columns="outcome"), 25)["key"].isin(table["key"]).any()
