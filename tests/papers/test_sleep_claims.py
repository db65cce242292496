"""The rules of A7 and A10, on tables that hold the paper's own figures."""

import pandas as pd
import pytest

from ambiguity.papers.claims.real_data import judge_sleep

FEATURES = ["fourier", "autocorrelation", "spectrum"]
PERCEPTRON, AUTOENCODER = [-0.035, -0.096, -0.122, -0.181], [-0.035, -0.037, -0.041, -0.036]


def verdicts(*, simulated=False, group="a", gaussian=0.2, autoencoder=AUTOENCODER, **names):
    night = {"recording": "a.edf", "subject": "a", "simulated": simulated, "problem": None}
    accuracies = {"naive-bayes": 0.45, "perceptron": 0.5, "gaussian-bayes": gaussian}
    networks = {"perceptron": PERCEPTRON, "autoencoder": autoencoder}
    tables = {
        "recordings": [night | {"dataset": f, "features": names.get(f, f)} for f in FEATURES],
        "classifiers": [
            {"dataset": features, "classifier": name, "group": group, "accuracy": accuracy}
            for features in FEATURES[:2]
            for name, accuracy in accuracies.items()
        ],
        "layers": [
            {"dataset": "spectrum", "network": name, "layer": layer, "gdv": gdv}
            for name, values in networks.items()
            for layer, gdv in enumerate(values)
        ],
    }
    return list(judge_sleep({name: pd.DataFrame(rows) for name, rows in tables.items()}))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, ["holds", "holds"]),
        ({"gaussian": 0.4}, ["differs", "holds"]),
        ({"autoencoder": PERCEPTRON}, ["holds", "differs"]),
        ({"simulated": True}, ["not run", "not run"]),
        ({"group": None}, ["not run", "holds"]),
        ({"fourier": "fourier (2, 4)", "spectrum": "bands"}, ["not run", "not run"]),
    ],
)
def test_a_verdict_follows_from_the_tables(change, expected):
    assert [verdict["verdict"] for verdict in verdicts(**change)] == expected


def test_the_cohort_that_stands_in_is_named_by_its_data_sets_and_not_by_its_people():
    assert "subjects (spectrum) for the paper's 68" in verdicts()[1]["stand_in"]


def test_without_nights_neither_claim_is_run():
    assert [verdict["verdict"] for verdict in judge_sleep({})] == ["not run", "not run"]
