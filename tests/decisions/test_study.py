"""One run of the uncertainty study with most of its settings, on names that are hard to keep."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file
from sklearn import metrics

from ambiguity import storage
from ambiguity.cli import main
from tests.pages import check_confidential

CLASSES = np.array(["=1+1", "<script>alert(1)</script>", r"$\frac$"])
NAME = "my $(set); {x} 'a'"
OWN = """
from torch import nn

def make(input_shape, classes, dropout, width):
    first, last = nn.Linear(input_shape[0], width), nn.Linear(width, classes)
    return nn.Sequential(first, nn.Dropout(dropout), last)
"""
FACTORY = {"factory": "given_model:make", "args": {"width": 3}}
QUICK = {"dataset": NAME, "epochs": 8, "passes": 20, "risk": 0.2, "train": {"learning_rate": 0.03}}
CONFIG = {
    "datasets": [
        {"name": NAME, "kind": "arrays", "path": "x.npz"},
        {"name": "shifted", "kind": "arrays", "path": "shifted.npz", "split": {"test": 1}},
    ],
    "uncertainty": [
        QUICK | {"name": "swept", "rare_class": "=1+1", "class_fractions": [0], "by": ["site"]},
        QUICK | {"name": "members", "method": "ensemble", "members": 3, "test_on": ["shifted"]},
        QUICK | {"name": "bayes", "method": "bayes-by-backprop", "kept_classes": 2},
        {
            "dataset": NAME,
            "name": "given",
            "dropout": 0.1,
            "risk": 0.1,  # at 5%, its 90 calibration rows give a rule only by luck
            "model": FACTORY
            | {"name": "own", "weights": "w.safetensors", "classes": CLASSES.tolist()},
        },
    ],
}


def blobs(size, seed, classes=3):
    """The feature of a row's own class is 3 higher, so the limit is about 0.97."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=size)
    return {"x": rng.normal(size=(size, 3)) + 3 * np.eye(3)[labels], "y": CLASSES[labels]}


@pytest.fixture(scope="module")
def study(new_project):
    project = new_project()
    np.savez(project.folder / "x.npz", **blobs(600, 0), site=np.tile(["<b>", "south"], 300))
    np.savez(project.folder / "shifted.npz", **blobs(100, 1, classes=2))
    (project.folder / "given_model.py").write_text(OWN)
    weights = {f"{i}.weight": torch.eye(3) for i in (0, 2)}
    weights |= {f"{i}.bias": torch.zeros(3) for i in (0, 2)}
    save_file(weights, project.folder / "w.safetensors")
    project.run(CONFIG)
    return project


def test_tables_have_the_designed_columns(study):
    keys = {"run", "name", "dataset", "test_set", "model", "method", "dropout", "seed"}
    keys |= {"train_fraction", "rare_class", "class_fraction"}
    scores = {"bc", "bc_max", "bc_gaussian", "variance", "entropy", "mutual_information", "doubt"}
    sample = {"id", "group", "label", "predicted"}
    assert set(study.table("predictions")) >= keys | scores | sample | {"correct", "site"}
    assert set(study.table("uncertainty")) >= keys | {"train_size", "accuracy"}
    assert set(study.table("review")) >= sample | {"dataset", "reason", "rank"}


def test_every_method_learns_and_classes_match_by_name_on_another_set(study):
    runs = study.table("uncertainty").query("class_fraction == 1")
    assert list(runs["name"]) == ["swept", "members", "members", "bayes", "given"]
    assert (runs["accuracy"] > 0.85).all()


def test_summaries_are_scikit_learns_on_the_predictions(study):
    runs = study.table("uncertainty").set_index(["run", "test_set"])
    aurocs = study.table("rankings").set_index(["run", "test_set", "score"])["auroc"]
    for key, rows in study.table("predictions").groupby(["run", "test_set"]):
        accuracy = metrics.accuracy_score(rows["label"], rows["predicted"])
        assert runs["accuracy"][key] == pytest.approx(accuracy)
        if accuracy < 1:
            score = "bc_gaussian" if key[0].startswith("members") else "bc"
            expected = metrics.roc_auc_score(~rows["correct"], rows[score])
            assert aurocs[*key, score] == pytest.approx(expected)


def test_a_class_left_out_of_training_is_never_predicted(study):
    rows = study.table("predictions").query("class_fraction == 0")
    assert "=1+1" in set(rows["label"]) - set(rows["predicted"])


def test_bc_is_null_exactly_where_passes_are_too_few_and_bc_max_also_where_classes_were_cut(study):
    rows = study.table("predictions")
    assert rows["bc"].isna().equals(rows["name"] == "members")
    assert rows["bc_max"].isna().equals(rows["name"].isin(["members", "bayes"]))
    assert "3 passes are too few for BC" in (study.out / "report.html").read_text("utf-8")


def test_examples_are_unsure_by_the_score_of_the_rule(study):
    run = study.table("uncertainty").query("name == 'given'").iloc[0]
    score, rows = run["referral_score"], study.table("predictions").query("name == 'given'")
    examples = storage.read_table(study.out / f"work/review/{run['run']}/examples.arrow")
    unsure = examples.query("kind == 'unsure'")[score]
    assert score != "bc"
    assert list(unsure) == list(rows[score].nlargest(len(unsure)))


def test_labels_keep_their_spelling_and_start_no_formula_in_the_csv(study):
    assert set(study.table("predictions")["label"]) == set(CLASSES)
    labels = set(pd.read_csv(study.out / "tables" / "predictions.csv")["label"])
    assert labels == {"'=1+1", *CLASSES[1:]}


@pytest.mark.parametrize("run", ["swept", "members", "bayes", "given"])
def test_predict_works_after_the_results_have_moved(study, tmp_path, run):
    moved, new, out = (
        shutil.copytree(study.out, tmp_path / "moved"),
        blobs(50, 2),
        tmp_path / "o.csv",
    )
    np.savez(tmp_path / "new.npz", x=new["x"])
    assert (
        main(["predict", str(moved), str(tmp_path / "new.npz"), "--out", str(out), "--run", run])
        == 0
    )
    table, rule = pd.read_csv(out), study.table("uncertainty").query("name == @run").iloc[0]
    assert list(table["id"]) == list(range(50))
    assert (table["predicted"].str.lstrip("'") == new["y"]).mean() > 0.85
    np.testing.assert_allclose(table[[f"p_{name}" for name in CLASSES]].sum(axis=1), 1, rtol=1e-5)
    is_doubtful = table[rule["referral_score"]] > rule["threshold"]
    is_doubtful |= 1 - table["doubt"] < rule["least_confidence"]
    for each in study.table("classes").query("name == @run").itertuples():
        is_rival = table["predicted"].str.lstrip("'") != each.label
        is_doubtful |= is_rival & (table[f"p_{each.label}"] >= each.cutoff)
    assert table["refer"].equals(is_doubtful | table["unfamiliar_because"].notna())
    assert table["refer"].mean() < 0.5


def test_predict_asks_which_run_when_none_is_obvious(study, tmp_path, capsys):
    arguments = [study.out, study.folder / "x.npz", "--out", tmp_path / "o.csv"]
    assert main(["predict", *map(str, arguments)]) == 1
    assert "Choose one with --run: swept, members, bayes, given" in capsys.readouterr().err


def test_each_figure_is_a_png_and_a_pdf(study):
    pngs, pdfs = ({f.stem for f in (study.out / "figures").glob(p)} for p in ("*.png", "*.pdf"))
    assert pngs == pdfs >= {"uncertainty-swept-class-fraction", "uncertainty-swept-by-site"}


def test_single_samples_are_drawn_among_the_cases_alone(study):
    check_confidential(study.out, ["x.npz"], figures=["examples", "overlap-against-variance"])


def test_a_browser_draws_every_figure_of_the_page_alone(study, browser, tmp_path):
    browser.get(Path(shutil.copy(study.out / "report.html", tmp_path)).as_uri())
    drawn = browser.execute_script("return [...document.images].filter(i => i.naturalWidth).length")
    assert drawn == len(list((study.out / "figures").glob("*.png")))
    assert browser.title.startswith(NAME)


def test_a_further_test_set_is_named_on_the_first_screen(study):
    assert "100 cases of “shifted”" in (study.out / "work/findings.html").read_text("utf-8")
