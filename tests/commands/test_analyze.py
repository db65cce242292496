import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

from ambiguity import Results, read_night, storage
from ambiguity.cli import main
from ambiguity.commands import analyze
from ambiguity.sleep.simulate import simulated_files
from ambiguity.studies import load
from tests.pages import all_text, check_confidential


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


@pytest.mark.lowest
def test_a_table_goes_from_analyze_to_predict(tmp_path):
    table = patients(420, 0)
    table.assign(outcome=table["outcome"][:400]).to_csv("trial.csv", index=False)
    printed = run_analyze("trial.csv", "--label", "Outcome", "--group", "patient")
    for words in ("model is right on", "decided", "What to do next?", "20 rows have no label"):
        assert words in printed
    tested = pd.read_feather("results/tables/predictions.arrow")
    assert sorted(tested["id"].astype(int)) == list(range(1, 401))
    first_screen = (tmp_path / "results/report.html").read_text().partition("</section>")[0]
    for words in ("largest class", "decided automatically", "Best possible", "more data"):
        assert words in first_screen

    new = patients(100, 1)
    new[["site", "dose"]].to_csv("new.csv", sep=";", decimal=",", index=False)
    assert main(["predict", "results", "new.csv", "--out", "new.arrow"]) == 0
    assert (pd.read_feather("new.arrow")["predicted"] == new["outcome"]).mean() > 0.9


@pytest.mark.lowest
def test_an_image_folder_goes_from_analyze_to_predict(tmp_path):
    save_images(tmp_path / "scans", 40, 0)
    save_images(tmp_path / "new", 3, 1)
    run_analyze("scans")
    listed = Results("results").table("review")["id"]
    check_confidential(tmp_path / "results", listed, figures=["review", "examples"])
    assert ".png" not in all_text(tmp_path / "results/report.html")
    assert main(["predict", "results", "new", "--out", "new.arrow"]) == 0
    table = pd.read_feather("new.arrow")
    assert list(table["predicted"]) == [name.split("/")[0] for name in table["id"]]


@pytest.mark.lowest
def test_nights_go_from_analyze_to_predict(tmp_path):
    (tmp_path / "nights").mkdir()
    for name, seed in {"nights/anna": 0, "nights/bert": 1, "nights/cleo": 2, "new": 3}.items():
        for end, content in zip(("PSG", "Hypnogram"), simulated_files(seed, 120), strict=True):
            Path(f"{name}-{end}.edf").write_bytes(content)
    run_analyze("nights")
    check_confidential(tmp_path / "results", ["anna", "cleo", "-PSG.edf"], figures=["psg-edf"])
    words = ["predict", "results", "new-PSG.edf", "--out", "new.arrow"]
    subprocess.run([sys.executable, "-m", "ambiguity", *words], check=True)
    scored = read_night("new-PSG.edf", "new-Hypnogram.edf").stages
    assert (pd.read_feather("new.arrow")["predicted"] == scored).mean() > 0.6


def test_a_table_that_lists_images_is_one_of_images(drafted, tmp_path):
    save_images(tmp_path / "scans", 6, 0)
    files = sorted(path.as_posix() for path in Path("scans").rglob("*.png"))
    listed = pd.DataFrame({"photo": files, "kind": [name.split("/")[1] for name in files]})
    listed.assign(lesion=np.arange(12) // 2, size=1.5).to_csv("t.csv", index=False)
    (data,) = drafted("t.csv", "--label", "kind", "--group", "lesion").datasets
    assert (data.kind, data.label, data.group) == ("images", "kind", "lesion")
    assert drafted("t.csv", "--label", "kind", "--ignore", "photo").datasets[0].kind == "table"


def test_a_leak_in_arrays_is_left_out_of_new_arrays_too(tmp_path):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=300)
    x = random.normal(size=(300, 4)) + labels[:, None]
    np.savez("old.npz", x=np.insert(x, 1, labels, axis=1), y=labels)
    np.savez("new.npz", x=np.insert(x, 1, 0, axis=1))
    run_analyze("old.npz", "tables/uncertainty.arrow", "tables/pitfalls.arrow")
    results = Results("results")
    assert results.table("pitfalls")[["column", "action"]].to_numpy().tolist() == [
        ["x[1]", "left out"]
    ]
    assert (results.predict("new.npz")["predicted"].astype(int) == labels).mean() > 0.8


def test_vectors_get_the_stack(drafted):
    table = patients(100, 0)
    table.to_csv("t.csv", index=False)
    np.savez("v.npz", x=table["dose"], y=table["outcome"].to_numpy(str))
    for words in (["t.csv", "--label", "outcome"], ["v.npz"]):
        (study,) = drafted(*words).uncertainty
        assert ([model.name for model in study.model], study.folds) == (["stack"], None)


@pytest.mark.parametrize(("rows", "folds"), [(1000, 5), (3000, None)])
def test_many_classes_get_a_perceptron_and_leave_no_trace_in_the_folder(drafted, rows, folds):
    patients(rows, 0).assign(town=[f"c{row % 250}" for row in range(rows)]).to_csv("t.csv")
    (study,) = drafted("t.csv", "--label", "town").uncertainty
    assert ([model.name for model in study.model], study.folds) == (["mlp"], folds)
    storage.write_table(Path("results/tables/uncertainty.arrow"), pd.DataFrame({"model": ["mlp"]}))
    assert drafted("t.csv", "--label", "outcome").uncertainty[0].model[0].name == "stack"


def test_only_the_studies_that_the_columns_allow_are_written(drafted):
    table = patients(100, 0).assign(p_ill=0.75, read_a="ill", read_b="NA")

    def studies(columns, *words):
        table[columns].to_csv("t.csv", index=False)
        config = drafted("t.csv", *words)
        models = [study.model[0].name for study in config.uncertainty]
        return models, len(config.limit), len(config.layers)

    scored = ["--label", "outcome", "--probabilities", "p_ill"]
    assert studies(["outcome", "p_ill"], *scored) == (["given"], 0, 0)
    assert studies(["outcome", "p_ill", "dose"], *scored) == (["given"], 1, 0)
    assert studies(["read_a", "read_b"], "--raters", "read_*") == ([], 0, 0)


def test_a_column_to_break_down_by_stays_a_feature_unless_it_is_ignored(drafted):
    patients(100, 0).to_csv("t.csv", index=False)
    words = ["t.csv", "--label", "outcome", "--by", "Site", "--risk", "0.1"]
    config = drafted(*words)
    assert (config.uncertainty[0].by, config.uncertainty[0].risk) == (["Site"], 0.1)
    assert config.datasets[0].metadata == []
    assert drafted(*words, "--ignore", "site").datasets[0].metadata == ["site"]


def test_too_many_classes_leave_the_limit_study_out_with_a_note(drafted, capsys):
    patients(1000, 0).assign(outcome=[f"c{row % 250}" for row in range(1000)]).to_csv("t.csv")
    assert not drafted("t.csv", "--label", "outcome").limit
    assert "The limit study is left out" in capsys.readouterr().out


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
    ("words", "named"),
    [
        ("other.csv --label outcome", "the data other.csv"),
        ("t.csv --label site --risk 0.01", "--label site, --risk 0.01"),
        ("t.csv --label Outcome --ignore dose --by site", "--ignore dose, --by site"),
    ],
)
def test_an_option_that_contradicts_an_edited_config_is_refused(drafted, capsys, words, named):
    for name in ("t.csv", "other.csv"):
        patients(20, 0).to_csv(name, index=False)
    drafted("t.csv", "--label", "outcome")
    file = Path("results/config.yaml")
    file.write_text(edited := file.read_text() + "# my note\n")
    assert main(["analyze", *words.split()]) == 1
    assert f"does not agree with {named}." in capsys.readouterr().err
    assert file.read_text() == edited


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("gone.csv", "no file or folder gone.csv"),
        ("t.csv", "name the column of classes with --label: dose, site"),
        ("t.csv --label outcom", "Did you mean 'outcome'?"),
        ("t.csv --label outcome --channel C4", "--channel does not apply to t.csv"),
        ("t.csv --label outcome --risk 5", "risk must be a number between 0 and 1, such as 0.05"),
        ("t.csv --label outcome --by sight", "Did you mean 'site'?"),
        ("t.csv --label outcome --label site", "--label is given more than once"),
        ("t.csv --label outcome --logits=a --logits b", "--logits is given"),
        ("t.csv --label outcome --id site", "ids are not unique: a, b"),
        ("t.csv --label ward", "one class only"),
        (".", "neither images nor EDF files"),
    ],
)
def test_a_wrong_command_is_explained_and_writes_nothing(tmp_path, capsys, words, message):
    patients(20, 0).assign(ward="east").to_csv("t.csv", index=False)
    assert main(["analyze", *words.split()]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "results").exists()
