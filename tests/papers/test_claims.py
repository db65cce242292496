"""The verdicts follow the tables, and only those that a claim is about."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ambiguity.papers.claims.bhattacharyya import TRAIN_FRACTIONS, judge
from ambiguity.papers.claims.known_limits import THREE_CLASSIFIERS, judge_dsc
from ambiguity.studies import load
from ambiguity.workflow.reading import read_config

CAUSES = Path(__file__).parents[2] / "config" / "causes.yaml"
PAPER = CAUSES.with_name("paper.yaml")
MODELS = {"mnist": "mnist-cnn", "cifar10": "cifar-cnn", "imagenet": "resnet50.a1_in1k"}
FULL = {"method": "dropout", "dropout": 0.6, "train_fraction": 1, "class_fraction": 1}


def run(dataset, accuracy, right_bc=0.1, wrong_bc=0.6, **keys):
    correct = np.arange(100) < 100 * accuracy
    bc = np.where(correct, right_bc, wrong_bc)
    rows = pd.DataFrame({"id": range(100), "correct": correct, "bc": bc, "bc_max": bc})
    named = dict.fromkeys(["name", "dataset", "test_set"], dataset)
    named["model"] = MODELS.get(dataset, "mlp")
    return rows.assign(variance=0.01, label="3", rare_class="3").assign(**named | FULL | keys)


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


def with_gaps(rows, share, gap):
    return rows.assign(bc_max=rows["bc"] + np.where(rows["id"] < 100 * share, gap, 0))


@pytest.mark.parametrize(
    ("share", "gap", "verdict"),
    [(0.07, 0.018, "holds"), (0.12, 0.018, "differs"), (0.07, 0.03, "differs")],
)
def test_u2_needs_few_samples_with_a_larger_overlap_and_a_small_gap(share, gap, verdict):
    runs = [with_gaps(run(name, 0.9), share, gap) for name in ("mnist", "cifar10")]
    assert verdicts(*runs)["verdict"]["U2"] == verdict


def class_sweep(dataset, rare_class, absent_bc, unusual_at):
    rare = {"label": rare_class, "rare_class": rare_class}
    yield run(dataset, 0, wrong_bc=absent_bc, class_fraction=0, **rare)
    for fraction in TRAIN_FRACTIONS:
        right_bc = 0.9 if fraction == unusual_at else 0.1
        yield run(dataset, 0.5, right_bc=right_bc, class_fraction=fraction, **rare)


@pytest.mark.parametrize(
    ("absent_bc", "unusual_at", "verdict", "start"),
    [
        (0.1, 0.2, "holds", "0.4"),
        (0.3, 0.2, "differs", "0.4"),
        (0.1, 0.8, "differs", "1"),
        (0.1, 1, "differs", "no fraction"),
    ],
)
def test_u6_counts_from_the_last_unusual_fraction(absent_bc, unusual_at, verdict, start):
    mnist = class_sweep("mnist", "3", absent_bc, unusual_at=0.01)
    cifar = class_sweep("cifar10", "cat", absent_bc, unusual_at)
    found = verdicts(*mnist, *cifar).loc["U6"]
    assert found["verdict"] == verdict
    assert found["measured"].endswith(f"usual from {start}")


@pytest.mark.parametrize(
    ("full", "small", "rare", "verdict"),
    [
        (0.96, 0.1, 0.0, "holds"),
        (0.99, 0.1, 0.0, "differs"),
        (0.96, 0.9, 0.0, "differs"),
        (0.96, 0.1, 0.9, "differs"),
    ],
)
def test_u7_needs_the_accuracy_and_both_failures(full, small, rare, verdict):
    bayesian = {"method": "bayes-by-backprop", "dropout": 0}
    runs = [run("mnist", full, **bayesian), run("mnist", 0, class_fraction=0, **bayesian)]
    for fraction in TRAIN_FRACTIONS[:-1]:
        runs.append(run("mnist", small, train_fraction=fraction, **bayesian))
        runs.append(run("mnist", rare, class_fraction=fraction, **bayesian))
    assert verdicts(*runs)["verdict"]["U7"] == verdict


@pytest.mark.parametrize(
    ("accuracy", "bc", "verdict"),
    [(0.12, 0.95, "holds"), (0.3, 0.95, "differs"), (0.12, 0.7, "differs")],
)
def test_u10_needs_guessing_and_a_bc_near_one(accuracy, bc, verdict):
    runs = [
        run("cifar10", accuracy, right_bc=bc, wrong_bc=bc, train_fraction=fraction)
        for fraction in TRAIN_FRACTIONS
    ]
    assert verdicts(*runs)["verdict"]["U10"] == verdict


@pytest.mark.parametrize(("certain", "verdict"), [(55, "holds"), (49, "holds"), (48, "differs")])
def test_u8_allows_three_standard_errors_of_501_images(certain, verdict):
    """For a share of 0.55, those are 0.067."""
    rows = run("skin", 0.82, dx_type="histo")
    rows["bc"] = np.select([rows["id"] < certain, rows["id"] < 72], [0, 0.1], default=0.5)
    embedded = {"dataset": "skin", "kind": "ham10000", "backbone": "vit", "stand_in": "small"}
    tables = {"datasets": pd.DataFrame([embedded]), "predictions": rows}
    found = pd.DataFrame(judge(tables)).set_index("claim")
    assert found["verdict"]["U8"] == verdict
    assert found["stand_in"]["U8"] == "small; vit for ResNet50"


def uniform_rms(correlation):
    """Of terms that are uniform on the DSC model's range."""
    low = np.maximum(correlation - 1, 0)
    high = np.minimum(correlation, 1)
    return np.sqrt((low**2 + low * high + high**2) / 3)


@pytest.mark.parametrize(
    ("curve", "verdict"),
    [
        (uniform_rms, "holds"),
        (lambda correlation: correlation / 2, "holds"),
        (lambda correlation: correlation**2 / 4, "differs"),
        (lambda correlation: correlation / 3, "differs"),
    ],
    ids=["the-models-own", "straight", "bent", "short-of-one"],
)
def test_a2_asks_for_a_nearly_straight_rise_from_zero_to_one(curve, verdict):
    correlations = [0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 1, 1.25, 1.5, 1.75, 2]  # those of `paper`
    grid = product([0, 0.1, 1, 3, 5], correlations, range(20), THREE_CLASSIFIERS)
    rows = pd.DataFrame(grid, columns=["separation", "correlation", "repeat", "classifier"])
    rows = rows.assign(dimensions=5, repair="absolute", accuracy=0.5)
    rows = rows.assign(gdv=-rows["separation"], rms_correlation=curve(rows["correlation"]))
    found = pd.DataFrame(judge_dsc(rows)).set_index("claim")
    assert found["verdict"]["A2"] == verdict


def test_the_config_of_causes_has_no_run_that_a_verdict_could_take_for_the_papers():
    """Its only verdict is A8's, on the first copy of MNIST."""
    causes, paper = (load(read_config(file), file) for file in (CAUSES, PAPER))
    assert causes.datasets[0] == paper.datasets[0]
    unimportant = {"networks", "mds_points"}
    first = causes.layers[0].model_dump(exclude=unimportant)
    assert first == paper.layers[0].model_dump(exclude=unimportant)
    for study in causes.layers:
        assert study.networks == (["perceptron"] if "mnist" in study.dataset else ["autoencoder"])
    for study in causes.uncertainty:
        assert set(study.train_fractions) < set(TRAIN_FRACTIONS)
        if "dropout" in study.method:
            assert 1 not in [*study.train_fractions, *study.class_fractions]
