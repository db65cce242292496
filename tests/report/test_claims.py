"""The verdicts on the uncertainty paper follow the tables, and only those that a claim is about."""

import numpy as np
import pandas as pd
import pytest

from ambiguity.report.claims.predictions import TRAIN_FRACTIONS
from ambiguity.report.claims.uncertainty import judge

MODELS = {"mnist": "mnist-cnn", "cifar10": "cifar-cnn", "imagenet": "resnet50.a1_in1k"}
FULL = {"method": "dropout", "dropout": 0.6, "train_fraction": 1, "class_fraction": 1}


def run(dataset, accuracy, right_bc=0.1, wrong_bc=0.6, **keys):
    correct = np.arange(100) < 100 * accuracy
    bc = np.where(correct, right_bc, wrong_bc)
    rows = pd.DataFrame({"id": range(100), "correct": correct, "bc": bc, "bc_max": bc})
    named = dict.fromkeys(["name", "dataset", "test_set"], dataset) | {"model": MODELS[dataset]}
    return rows.assign(variance=0.01, label="3", rare_class="3", **named | FULL | keys)


def verdicts(*runs, kinds=tuple(MODELS)):
    datasets = pd.DataFrame({"dataset": list(MODELS), "kind": kinds, "backbone": None})
    tables = {"datasets": datasets, "predictions": pd.concat(runs, ignore_index=True)}
    return pd.DataFrame(judge(tables)).set_index("claim")


def test_without_tables_every_claim_is_not_run():
    found = {verdict["claim"]: verdict["verdict"] for verdict in judge({})}
    assert found == {f"U{number}": "not run" for number in range(1, 11)}


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [
        (run("mnist", 0.99), "holds"),
        (run("mnist", 0.95), "differs"),
        (run("mnist", 0.98, model="mlp"), "not run"),
        (run("mnist", 0.98, dropout=0.2), "not run"),
        (run("mnist", 0.98, train_fraction=0.5), "not run"),
    ],
)
def test_u1_follows_the_accuracy_of_the_papers_own_run(rows, verdict):
    assert verdicts(rows)["verdict"]["U1"] == verdict


def test_digits_under_the_name_mnist_decide_nothing():
    found = verdicts(run("mnist", 0.98), kinds=["digits", "cifar10", "imagenet"])
    assert set(found["verdict"]) == {"not run"}


@pytest.mark.parametrize(("accuracy", "verdict"), [(0.5, "holds"), (0.9, "differs")])
def test_u4_needs_bc_to_rise_and_names_its_stand_ins(accuracy, verdict):
    found = verdicts(run("mnist", 0.98), run("cifar10", 0.8), run("imagenet", accuracy))
    assert list(found["verdict"][["U3", "U4"]]) == ["holds", verdict]
    assert found["stand_in"]["U4"] == "resnet50.a1_in1k for Inception v1; 100 ImageNet images"


@pytest.mark.parametrize(("slope", "verdict"), [(-0.2, "holds"), (0.2, "differs")])
def test_u5_needs_the_whole_sweep_and_bc_to_fall_along_it(slope, verdict):
    sweeps = [
        run(name, 0.8, right_bc=0.3 + slope * fraction, train_fraction=fraction)
        for name in ("mnist", "cifar10")
        for fraction in TRAIN_FRACTIONS
    ]
    assert verdicts(*sweeps)["verdict"]["U5"] == verdict
    assert verdicts(*sweeps[1:])["verdict"]["U5"] == "not run"
