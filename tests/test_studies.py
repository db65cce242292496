from pathlib import Path

import pytest
import yaml

from ambiguity.studies import load

DIGITS = "datasets: [{name: d, kind: digits}]\n"


def study(keys):
    return f"{DIGITS}uncertainty: [{{dataset: d, {keys}}}]"


def read(text, folder=Path()):
    return load(yaml.safe_load(text), folder / "my.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{}", "nothing to run"),
        (f"{DIGITS}sed: 1", "my.yaml: no key 'sed'. Did you mean 'seed'?"),
        (
            "datasets: [{name: d, kind: digit}]",
            "datasets[0]: no kind 'digit'. Did you mean 'digits'",
        ),
        ("datasets: [{name: d}]", "datasets[0]: the key 'kind' is required"),
        ("datasets: [{name: d, kind: arrays}]", "datasets[0]: the key 'path' is required"),
        ("datasets: [{name: d, kind: arrays, path: x.npz}]", "datasets[0].path: no file or folder"),
        ("datasets: [{name: d, kind: digits, split: {test: 0.6, train: 0.6}}]", "add up to 1.2"),
        ("datasets: [{name: d, kind: digits}, {name: D, kind: mnist}]", "2 entries are called"),
        (f"{DIGITS}limit: [{{dataset: e}}]", "limit[0]: no data set 'e'"),
        (study("pases: 5"), "uncertainty[0]: no key 'pases'. Did you mean 'passes'?"),
        (study("passes: 1"), "uncertainty[0].passes: Input should be greater than or equal to 2"),
        (study("dropout: [0.5, 1]"), "uncertainty[0].dropout[1]: Input should be less than 1"),
        (study("dropout: 0"), "needs rates above 0"),
        (study("method: ensembel"), "Did you mean 'ensemble'?"),
        (study("model: mnist_cnn"), "Did you mean 'mnist-cnn'?"),
        (study("model: resnet50.a1_in1k, folds: 3"), "comes trained"),
        (study("class_fractions: [0]"), "needs `rare_class`"),
        (study("rare_class: yes"), "Put quotes around text"),
        (study("score: confidence"), "no score 'confidence'"),
        (study("test_on: [e]"), "uncertainty[0]: no data set 'e'"),
        (study("}, {dataset: d"), "2 entries are called 'd-mlp-dropout'"),
    ],
)
def test_a_fault_is_refused_with_its_place_and_the_nearest_choice(text, message):
    with pytest.raises(ValueError, match=r"^my\.yaml: ") as error:
        read(text)
    assert message in str(error.value)


def test_values_may_be_typed_as_people_type_them():
    typed = read(
        study("rare_class: 3, seeds: 1, train: {learning_rate: 1e-3}, dropout: [.5, 0.50]")
    )
    clean = study("rare_class: '3', seeds: [1], train: {learning_rate: 0.001}, dropout: [0.5]")
    assert typed == read(clean)


def test_relative_paths_start_at_the_config(tmp_path):
    (tmp_path / "x.npz").touch()
    config = read("data_dir: sets\ndatasets: [{name: d, kind: arrays, path: x.npz}]", tmp_path)
    assert (config.data_dir, config.datasets[0].path) == (tmp_path / "sets", tmp_path / "x.npz")
