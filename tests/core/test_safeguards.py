"""The checks around a model of the user's, which may see more than the table or be replaced."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator

from ambiguity import SelectiveClassifier

GOES_WITH = {"the table": ["weight", "age"], "another column": ["age"], "nothing": []}


class Remote(ClassifierMixin, BaseEstimator):
    """Stands for a model elsewhere, whose log odds are whatever they were last set to."""

    classes_ = np.array([False, True])

    def fit(self, X, y):
        return self

    def predict(self, X):
        return self.log_odds_ > 0

    def predict_proba(self, X):
        ill = expit(self.log_odds_)
        return np.column_stack([1 - ill, ill])


def patients(seed, size=2000, *, ill=0.5, group_size=1):
    random = np.random.default_rng(seed)
    groups = np.arange(size) // group_size
    is_ill = (random.random(size) < ill)[groups]
    noise = random.normal(size=size)[groups] + 0.1 * random.normal(size=size)
    weight = 70 + 10 * (noise + np.where(is_ill, 1.2, -1.2))
    frame = pd.DataFrame({"weight": weight, "age": random.uniform(20, 80, size)[groups]})
    return frame, is_ill, 2.4 * (weight - 70) / 10, groups


def decided(columns, change=lambda log_odds: log_odds, *, group_size=1, pick=None, **new):
    def shown(frame):
        return frame[columns] if columns else [None] * len(frame)

    remote = Remote()
    frame, is_ill, remote.log_odds_, groups = patients(0, group_size=group_size)
    model = SelectiveClassifier(FrozenEstimator(remote)).fit(shown(frame), is_ill, groups)
    frame, is_ill, log_odds, _ = patients(1, group_size=group_size, **new)
    rows = pick(frame) if pick else np.full(len(frame), True)
    remote.log_odds_ = change(log_odds[rows])
    with warnings.catch_warnings(action="ignore"):
        decisions = model.decide(shown(frame[rows]))
    is_wrong = (decisions["predicted"] != is_ill[rows]) & ~decisions["refer"]
    return decisions, is_wrong.sum() / max((~decisions["refer"]).sum(), 1)


@pytest.mark.parametrize("columns", GOES_WITH.values(), ids=GOES_WITH)
def test_outputs_that_saturate_are_held(columns):
    decisions, _ = decided(columns, lambda log_odds: log_odds + 90)
    assert decisions.attrs["verdict"] == "shifted"
    assert decisions["refer"].all()


@pytest.mark.parametrize("group_size", [1, 4])
@pytest.mark.parametrize("change", [np.negative, lambda log_odds: log_odds + 3, np.flip])
def test_a_model_that_answers_otherwise_on_the_same_columns_is_held(change, group_size):
    decisions, _ = decided(GOES_WITH["the table"], change, group_size=group_size)
    assert decisions["refer"].all()


@pytest.mark.parametrize("columns", GOES_WITH.values(), ids=GOES_WITH)
@pytest.mark.parametrize("new", [{}, {"ill": 0.95}, {"group_size": 4}], ids=str)
def test_the_same_model_is_not_held_whatever_the_share_of_the_classes(columns, new):
    decisions, error = decided(columns, **new)
    assert decisions["refer"].mean() < 0.5
    assert error < 0.05


def test_easier_cases_are_not_held_where_the_columns_show_that_they_are():
    decisions, error = decided(
        GOES_WITH["the table"], pick=lambda frame: (frame["weight"] - 70).abs() > 12
    )
    assert decisions["refer"].mean() < 0.1
    assert error < 0.05


def test_a_column_that_hardly_moved_the_model_is_checked():
    remote = Remote()
    frame, is_ill, remote.log_odds_, _ = patients(0)
    model = SelectiveClassifier(FrozenEstimator(remote)).fit(frame, is_ill)
    with pytest.warns(UserWarning, match="age"):
        decisions = model.decide(frame.assign(age=365 * frame["age"]))
    assert decisions["unfamiliar_because"].str.startswith("age is").all()


@pytest.mark.parametrize(("effect", "least", "most"), [(0, 0, 0.05), (3, 0.4, 0.7)])
def test_a_new_year_is_unfamiliar_only_where_it_moves_the_model(effect, least, most):
    remote = Remote()
    frame, is_ill, remote.log_odds_, _ = patients(0)
    model = SelectiveClassifier(FrozenEstimator(remote)).fit(frame.assign(year=2015), is_ill)
    frame, _, log_odds, _ = patients(1)
    remote.log_odds_ = log_odds + effect
    with warnings.catch_warnings(action="ignore"):
        decisions = model.decide(frame.assign(year=2016))
    assert least <= decisions["unfamiliar_because"].str.startswith("year is").mean() <= most
    assert decisions.attrs["verdict"] == ("shifted" if effect else "alike")


@pytest.mark.parametrize("share", [0.1, 1])
def test_swapped_probabilities_are_not_decided_on_a_wide_table_either(share):
    random = np.random.default_rng(0)
    old, new = random.normal(size=(600, 40)), random.normal(size=(1000, 40))
    was_ill = random.random(len(old)) < expit(old.sum(axis=1))
    remote = Remote()
    remote.log_odds_ = old.sum(axis=1)
    model = SelectiveClassifier(FrozenEstimator(remote)).fit(old, was_ill)
    is_swapped = random.random(len(new)) < share
    remote.log_odds_ = np.where(is_swapped, -1, 1) * new.sum(axis=1)
    with warnings.catch_warnings(action="ignore"):
        is_decided = ~model.decide(new)["refer"]
    assert is_decided[is_swapped].mean() < 0.15
    assert share == 1 or is_decided[~is_swapped].mean() > 0.5
