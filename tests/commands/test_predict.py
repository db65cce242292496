"""`ambiguity predict` loses nothing, and says what it has to in any terminal."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from ambiguity import storage
from ambiguity.cli import main


@pytest.fixture(autouse=True)
def _beside_stored_results(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parents[1] / "stored" / "2", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    pd.read_csv("trial.csv")[:5].assign(ID=[50, 40, 30, 20, 10]).to_csv("new.csv", index=False)


def predict(out):
    return main(["predict", "results", "new.csv", "--run", "trial-stack", "--out", str(out)])


@pytest.mark.parametrize(
    "name",
    [
        "new.csv",
        "trial.csv",
        "scored.csv",
        "link.csv",
        "results/datasets/trial.arrow",
        "results/tables/predictions.arrow",
    ],
)
def test_no_file_that_a_run_read_or_made_is_written_over(name, capsys):
    Path("link.csv").symlink_to("trial.csv")
    before = Path(name).read_bytes()
    assert predict(name) == 1
    assert "--out would overwrite" in capsys.readouterr().err
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize("name", ["decisions.csv", "results/tables/decisions.arrow"])
def test_an_empty_file_and_an_earlier_output_are_replaced(name):
    Path(name).touch()
    assert [predict(name), predict(name)] == [0, 0]


def test_the_files_own_ids_name_the_decisions():
    predict("out.csv")
    assert pd.read_csv("out.csv")["id"].tolist() == [50, 40, 30, 20, 10]


def test_a_letter_that_the_terminal_lacks_is_escaped():
    pd.read_csv("new.csv").assign(site="Zürich").to_csv("new.csv", index=False)
    command = [sys.executable, "-m", "ambiguity", "predict", "results", "new.csv"]
    command += ["--run", "trial-stack", "--out", "out.csv"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert b"Z\\xfcrich" in printed


def test_a_column_that_the_user_added_to_an_output_is_not_lost(capsys):
    predict("out.arrow")
    storage.write_csv(Path("checked.csv"), storage.read_table(Path("out.arrow")).assign(truth="x"))
    assert predict("checked.csv") == 1
    assert "would overwrite checked.csv" in capsys.readouterr().err
    assert "truth" in pd.read_csv("checked.csv")


def test_score_keeps_the_ids_and_finds_the_labels_by_them(capsys):
    Path("p.csv").write_text("ID,p_a,p_b\n9,0.9,0.1\n4,0.2,0.8\n7,0.7,0.3\n")
    Path("labels.csv").write_text("id,label\n4,b\n7,a\n9,a\n")
    assert main(["score", "p.csv", "--labels", "labels.csv", "--out", "scores.csv"]) == 0
    scores = pd.read_csv("scores.csv")
    assert (scores["id"].tolist(), scores["correct"].all()) == ([9, 4, 7], True)


@pytest.mark.parametrize("content", ["", "{}", "[]", '{"cut'])
def test_a_damaged_record_of_the_runs_inputs_is_not_needed(content):
    storage.write_bytes(Path("results/work/places.json"), content.encode())
    assert [predict("out.csv"), predict("trial.csv")] == [0, 1]
