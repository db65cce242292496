"""Each row serves only for what its split is for. A label that is changed shows where it goes."""

import numpy as np
import pandas as pd
import pytest

from ambiguity.datasets.dataset import Dataset
from ambiguity.methods.referral.cases import Cases
from ambiguity.methods.referral.threshold import safe_threshold
from ambiguity.models.trained import Trained
from ambiguity.models.validation import as_trained_on

SPLITS = ["train", "validation", "calibration", "test"]
MLP = {"epochs": 3, "passes": 20, "risk": 0.2, "train": {"learning_rate": 0.03}}


def with_parts(table):
    return table.assign(part=np.resize(["train", "train", *SPLITS], len(table)))


def flipped(table, *parts):
    other = table["outcome"].map({"ill": "well", "well": "ill"})
    return table.assign(outcome=other.where(table["part"].isin(parts), table["outcome"]))


def run_of(results):
    return results.table("uncertainty").iloc[0]


@pytest.fixture(scope="module")
def table(clinic):
    return with_parts(clinic.patients(1200))


def test_a_networks_threshold_sees_only_calibration_rows_and_its_score_none(clinic, table):
    first, new_test, new_calibration = (
        run_of(clinic.study(each, MLP, split="part"))
        for each in (table, flipped(table, "test"), flipped(table, "calibration"))
    )
    assert first["threshold"] == new_test["threshold"] > new_calibration["threshold"]
    assert (
        first["referral_score"] == new_test["referral_score"] == new_calibration["referral_score"]
    )
    assert first["accepted_error"] == pytest.approx(1 - new_test["accepted_error"])
    assert first["calibration_size"] == 200


@pytest.mark.parametrize("best", ["entropy", "doubt"])
def test_the_score_is_the_one_that_ranks_the_validation_rows_best(clinic, best):
    """Of two kinds of row, entropy finds the first more doubtful, and `doubt` the second."""
    kinds = np.resize([0, 1], 800)
    chances = np.array([[0.6, 0.2, 0.2], [0.55, 0.45, 0]])[kinds]
    part = np.repeat(["validation", "calibration", "test", "test"], 200)
    errs = kinds == np.where(part == "validation", best == "doubt", best != "doubt")
    table = pd.DataFrame(chances, columns=["p_a", "p_b", "p_c"])
    table = table.assign(part=part, outcome=np.where(errs, "b", "a"))
    results = clinic.study(table, {"model": "given"}, split="part", probabilities="p_*")
    assert run_of(results)["referral_score"] == best


@pytest.mark.filterwarnings("ignore:The new data have shifted")
def test_no_calibration_or_test_row_reaches_the_stack_or_its_choice_of_score(clinic, table):
    table = table[:420]
    held_out = table["part"].isin(["calibration", "test"])
    spoilt = flipped(table, "calibration", "test")
    spoilt.loc[held_out, ["weight", "city"]] = [1e6, "Zwolle"]
    first, second = (
        clinic.study(each, {"model": "stack"}, split="part") for each in (table, spoilt)
    )

    answers = [each.predict(table).filter(regex="^(p_|bc|variance)") for each in (first, second)]
    pd.testing.assert_frame_equal(*answers, check_exact=True)
    assert run_of(first)["referral_score"] == run_of(second)["referral_score"]
    assert run_of(first)["accuracy"] > 0.8
    assert list(first.table("predictions")["id"]) == [str(row + 1) for row in range(420)]
    assert first.table("predictions")[["bc", "bc_max", "variance"]].notna().all(axis=None)
    assert (run_of(first)["name"], run_of(first)["method"]) == ("trial-stack", "stack")
    assert pd.isna(run_of(first)["dropout"])


@pytest.mark.parametrize(
    ("split", "calibrating"),
    [(None, SPLITS), ({"test": 0.2}, SPLITS[:3]), ("part", ["calibration"])],
)
def test_every_given_row_calibrates_unless_a_split_is_set_aside(clinic, table, split, calibrating):
    results = clinic.study(
        table.filter(["p_ill", "outcome", *(["part"] if split == "part" else [])]),
        {"model": "given", "risk": 0.1, "protect_classes": False},
        split=split,
    )
    run, rows = run_of(results), results.table("predictions")
    setting = rows[rows["split"].isin(calibrating)]
    cases = Cases.of(setting[run["referral_score"]], setting["correct"])
    expected = safe_threshold(cases, risk=0.1, alpha=0.05)
    assert expected > 0
    assert (run["threshold"], run["basis"]) == (expected, "held-out")
    assert run["accepted"] == pytest.approx(1 - rows["refer"].mean())
    assert run["accepted_error"] == pytest.approx(1 - rows["correct"][~rows["refer"]].mean())
    assert run["accuracy"] == ((table["p_ill"] >= 0.5) == (table["outcome"] == "ill")).mean()


def test_no_row_is_judged_by_a_rule_that_it_has_set(clinic):
    """The one miss that ill cases can afford is the one that would stop their cutoff."""
    p_ill = np.concatenate([[0.05], np.full(99, 0.9), np.linspace(0.01, 0.2, 400)])
    table = pd.DataFrame({"p_ill": p_ill, "outcome": np.repeat(["ill", "well"], [100, 400])})
    results = clinic.study(table, {"model": "given", "risk": {"ill": 0.03}}, independent=True)
    assert results.predict(table)["refer"][0]
    assert not results.table("predictions")["refer"][0]


def test_a_group_in_two_given_splits_withdraws_the_promise(clinic, table):
    def promises(patient):
        study = {"model": "given", "risk": 0.3}
        results = clinic.study(table.assign(patient=patient), study, split="part", group="patient")
        points = results.table("operating_points").query("promised")
        return run_of(results)["promised"], (points["accepted"] > 0).any()

    apart = table["part"] + (table.index // 12).astype(str)
    assert promises(apart) == (True, True)
    assert promises(apart.str.replace("calibration", "train")) == (False, False)


def test_folds_predict_every_training_row_and_leave_a_given_test_set_whole(clinic, table):
    results = clinic.study(table[:600], MLP | {"folds": 2}, split="part")
    file = results.folder / "datasets" / "trial.arrow"
    given_test = set(Dataset(file).split("test"))
    tested = []
    for model in sorted(results.folder.glob("runs/*/*/fold*/model.safetensors")):
        data = as_trained_on(Dataset(file), Trained.load(model).spec)
        assert given_test.isdisjoint(data.split(*SPLITS))
        tested += list(data.split("test"))
    assert sorted(tested) == list(Dataset(file).split("train", "validation"))
    assert list(results.table("predictions")["id"]) == [str(row + 1) for row in range(600)]
    assert run_of(results)["accuracy"] > 0.75
