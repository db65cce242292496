"""Results that earlier releases stored, a folder for each format version, still open and apply."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ambiguity import Results, storage
from ambiguity.cli import main
from ambiguity.datasets.dataset import Dataset

STORED = Path(__file__).parents[1] / "stored"
VERSIONS = [STORED / str(version + 1) for version in range(storage.FORMAT_VERSION)]


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_stored_data_set_holds_its_whole_source(folder):
    source = pd.read_csv(folder / "trial.csv", keep_default_na=False, na_values=[""])
    data = Dataset(folder / "results" / "datasets" / "trial.arrow")
    inputs = pd.DataFrame(data.inputs(np.arange(len(source))), columns=data.layout.features)
    assert list(data.rows["label"]) == list(source["outcome"])
    np.testing.assert_allclose(inputs[["dose", "age"]], source[["dose", "age"]])
    assert [data.layout.categories["site"][int(i)] for i in inputs["site"]] == list(source["site"])


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
@pytest.mark.parametrize(
    ("name", "data", "tolerance"),
    [
        ("trial-mlp-ensemble", "trial.csv", 1e-5),
        ("trial-mlp-dropout", "trial.csv", 0.04),  # the noise of 1,000 passes
        ("trial-mlp-bayes-by-backprop", "trial.csv", 0.04),
        ("spots-mnist-cnn-dropout", "spots.npz", 0.04),
    ],
)
def test_a_stored_model_predicts_what_it_did(folder, name, data, tolerance, tmp_path):
    results, out = folder / "results", tmp_path / "now.arrow"
    words = ["predict", results, folder / data, "--run", name, "--out", out]
    assert main([*map(str, words), f"--log={tmp_path}/log.sqlite"]) == 0
    then = storage.read_table(results / "tables" / "predictions.arrow").query("name == @name")
    now = storage.read_table(out).set_index("id").loc[then["id"]]
    of_label = [now.loc[row.id, f"p_{row.label}"] for row in then.itertuples()]
    assert np.ptp(of_label) > 0.1
    np.testing.assert_allclose(of_label, then["label_probability"], atol=tolerance)


@pytest.mark.parametrize("folder", VERSIONS[1:], ids=lambda folder: folder.name)
@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("trial-stack", "trial.csv"),
        ("trial-mlp-dropout", "trial.csv"),
        ("scored-given", "scored.csv"),
    ],
)
def test_a_stored_rule_decides_as_it_did(folder, name, data):
    results = Results(folder / "results")
    held_out = "name == @name and split in ['calibration', 'test']"
    then = results.table("predictions").query(held_out).set_index("id")
    if (folder / "answers").exists():  # from format 3, that table's rows are judged out of fold
        then = storage.read_table(folder / "answers" / f"{name}.arrow").set_index("id")
    now = results.predict(folder / data, run=name).set_index("id").loc[then.index]
    assert then["predicted"].nunique() == 3
    np.testing.assert_allclose(now["doubt"], then["doubt"], atol=1e-5)
    for column in ("predicted", "refer", "unfamiliar_because", "prediction_set"):
        assert list(now[column]) == list(then[column])


@pytest.mark.parametrize("folder", VERSIONS[3:], ids=lambda folder: folder.name)
def test_a_stored_log_keeps_its_keys_answers_and_waiting_cases(folder, tmp_path):
    results = shutil.copytree(folder / "results", tmp_path / "results")
    logged = Results(results, log=results / "decisions.sqlite")
    then, answers = (pd.read_csv(folder / f"answers/{name}.csv") for name in ("new", "given"))
    now = logged.predict(folder / "new.csv", run="trial-stack")
    assert now[["key", "audit", "refer"]].to_dict("list") == then[
        ["key", "audit", "refer"]
    ].to_dict("list")
    found = logged.monitor(out=tmp_path / "watch", run="trial-stack")
    assert (found["size"].item(), found["labelled"].item()) == (len(then), len(answers))
    assert main(["review", str(results), "--run=trial-stack", f"--out={tmp_path}/page.html"]) == 0
    page = (tmp_path / "page.html").read_text("utf-8")
    is_waiting = (then["refer"] | then["audit"]) & ~then["key"].isin(answers["key"])
    assert ([key in page for key in then["key"]], is_waiting.any()) == (is_waiting.tolist(), True)


def test_format_1_says_which_checks_were_not_made(tmp_path, capsys):
    arguments = [STORED / "1/results", STORED / "1/trial.csv", "--out", tmp_path / "now.arrow"]
    assert main(["predict", *map(str, arguments), "--no-log", "--run", "trial-mlp-ensemble"]) == 0
    assert (
        "checks for unfamiliar rows and for a shifted file were not made" in capsys.readouterr().out
    )
    assert set(storage.read_table(tmp_path / "now.arrow")["refer_reason"]) <= {"", "doubt"}


@pytest.mark.parametrize("name", ["scored-given", "answered-given"])
def test_format_3_keeps_its_costs_confidences_unchecked_columns_and_explanations(name):
    folder = STORED / "3-further"
    then = storage.read_table(folder / "answers" / f"{name}.arrow")
    now = Results(folder / "results").predict(folder / "new.csv", run=name, explain=True)
    assert set(then["refer_reason"]) == {"", "doubt", "unfamiliar"}
    assert then["because"].str.contains("dose").any()
    np.testing.assert_allclose(now[["p_ill", "doubt"]], then[["p_ill", "doubt"]], atol=1e-12)
    for column in ("predicted", "refer_reason", "unfamiliar_because", "prediction_set", "because"):
        assert list(now[column]) == list(then[column])
