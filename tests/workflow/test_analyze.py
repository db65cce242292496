import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

from ambiguity.cli import main
from ambiguity.commands import analyze
from ambiguity.config.root import load


def patients(size, seed):
    """The outcome follows the dose, in opposite directions at the two sites."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"dose": rng.normal(size=size).round(3), "site": rng.choice(["a", "b"], size)}
    )
    outcome = np.where((table["dose"] > 0) == (table["site"] == "a"), "NA", "ill")
    return table.assign(patient=[f"P{row // 2}" for row in range(size)], outcome=outcome)


def save_images(folder, count, seed):
    rng = np.random.default_rng(seed)
    for name, level in {"dark": 0, "light": 150}.items():
        (folder / name).mkdir(parents=True)
        for index in range(count):
            pixels = rng.integers(level, level + 100, (9, 9), np.uint8)
            Image.fromarray(pixels).save(folder / name / f"{index}.png")


def run_analyze(*words):
    command = [sys.executable, "-m", "ambiguity", "analyze", *words, "--cores", "1"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def drafted(tmp_path, monkeypatch):
    """The config that `analyze` would run."""
    monkeypatch.setattr(analyze, "run", lambda *arguments, **options: None)

    def drafted(*words):
        assert main(["analyze", *words]) == 0
        file = tmp_path / "results" / "config.yaml"
        return load(yaml.safe_load(file.read_text("utf-8")), file)

    return drafted


@pytest.mark.slow
def test_a_table_goes_from_analyze_to_predict(tmp_path):
    patients(400, 0).to_csv("trial.csv", index=False)
    run_analyze("trial.csv", "--label", "Outcome", "--group", "patient")
    tested = pd.read_feather("results/tables/predictions.arrow")
    assert sorted(tested["id"].astype(int)) == list(range(1, 401))
    first_screen = (tmp_path / "results/report.html").read_text().partition("</section>")[0]
    for words in ("commonest class", "decided automatically", "any model", "ore data"):
        assert words in first_screen

    new = patients(100, 1)
    new[["site", "dose"]].to_csv("new.csv", sep=";", decimal=",", index=False)
    assert main(["predict", "results", "new.csv", "--out", "new.arrow"]) == 0
    assert (pd.read_feather("new.arrow")["predicted"] == new["outcome"]).mean() > 0.9


@pytest.mark.slow
def test_an_image_folder_goes_from_analyze_to_predict(tmp_path):
    save_images(tmp_path / "scans", 40, 0)
    save_images(tmp_path / "new", 3, 1)
    run_analyze("scans")
    assert main(["predict", "results", "new", "--out", "new.arrow"]) == 0
    table = pd.read_feather("new.arrow")
    assert list(table["predicted"]) == [name.split("/")[0] for name in table["id"]]


@pytest.mark.parametrize(("rows", "folds"), [(100, 5), (3000, None)])
def test_only_small_data_is_cross_fitted(drafted, rows, folds):
    patients(rows, 0).to_csv("t.csv", index=False)
    np.savez("v.npz", x=np.zeros(rows), y=np.zeros(rows))
    assert drafted("t.csv", "--label", "outcome").uncertainty[0].folds == folds
    assert drafted("v.npz").uncertainty[0].folds == folds


def test_odd_names_stay_text_in_the_config(drafted):
    odd = 'no: "#1" \\ é'
    patients(20, 0).rename(columns={"outcome": odd}).to_csv("a: b #.csv", index=False)
    data = drafted("a: b #.csv", "--label", odd, "--ignore", "site").datasets[0]
    assert (data.name, data.label, data.ignore) == ("a: b #", odd, ["site"])


def test_an_edited_config_is_kept_and_an_untouched_one_follows_the_command(drafted, tmp_path):
    patients(20, 0).to_csv("t.csv", index=False)
    drafted("t.csv", "--label", "site")
    assert drafted("t.csv", "--label", "outcome").datasets[0].label == "outcome"
    file = tmp_path / "results" / "config.yaml"
    file.write_text(file.read_text().replace("0.05", "0.01"))
    assert drafted("t.csv", "--label", "outcome").uncertainty[0].risk == 0.01


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("gone.csv", "no file or folder gone.csv"),
        ("t.csv", "name the column of classes with --label: dose, site"),
        ("t.csv --label outcom", "Did you mean 'outcome'?"),
        ("t.csv --label outcome --channel C4", "--channel does not apply to t.csv"),
        (".", "neither images nor EDF files"),
    ],
)
def test_a_wrong_command_is_explained_and_writes_nothing(tmp_path, capsys, words, message):
    patients(20, 0).to_csv("t.csv", index=False)
    assert main(["analyze", *words.split()]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "results").exists()
