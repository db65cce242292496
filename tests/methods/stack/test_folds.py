import numpy as np
import pandas as pd
import pytest

from ambiguity.methods.stack import folds
from ambiguity.methods.stack.folds import make_folds


def test_rows_are_dealt_evenly_by_class():
    labels = np.repeat(["a", "b", "c"], [100, 23, 5])
    table = pd.crosstab(make_folds(np.arange(128), labels).fold, labels)
    assert len(table) == 5
    assert (table.max() - table.min() <= 1).all()


@pytest.mark.parametrize("count", [2, 3, 7, 200])
def test_no_group_straddles_a_fold_and_training_never_sees_the_held_out_groups(count):
    random = np.random.default_rng(count)
    groups, labels = random.integers(count, size=1000), random.integers(3, size=1000)
    data = make_folds(groups, labels, groups=groups)
    assert len(data.folds) == min(count, 5)
    for fold in data.folds:
        task = data.task(fold)
        assert not set(task.train.flat) & set(task.test.flat)
        assert len(task.train) + len(task.test) == 1000


@pytest.mark.parametrize("seed", range(5))
def test_the_groups_of_a_rare_class_go_to_different_folds(seed):
    groups = np.repeat(np.arange(50), 6)
    data = make_folds(np.arange(300), groups < 5, groups=groups, seed=seed)
    assert len(set(data.fold[groups < 5])) == 5
    assert np.ptp(np.bincount(data.fold)) <= 6


def test_smaller_training_sets_are_nested_stratified_and_made_of_fewer_groups():
    groups, labels = np.repeat(np.arange(100), 10), np.arange(1000) % 10 == 0
    data = make_folds(np.arange(1000), labels, groups=groups)
    quarter, half = data.training_rows(0, 0.25), data.training_rows(0, 0.5)
    assert set(quarter) < set(half)
    assert np.bincount(labels[quarter]).tolist() == [180, 20]
    assert len(set(groups[quarter])) == 20


def test_training_rows_are_capped_and_still_come_from_every_group(monkeypatch):
    monkeypatch.setattr(folds, "MOST_TRAINING_ROWS", 100)
    groups = np.arange(1000) // 100
    rows = make_folds(np.arange(1000), np.arange(1000) % 2, groups=groups).training_rows(0)
    assert (len(rows), len(set(groups[rows]))) == (100, 8)


def test_the_encoding_learns_from_the_training_rows_alone():
    table = pd.DataFrame({"dose": np.arange(20.0) ** 2, "site": list("abcdefghijklmnopqrst")})
    table.loc[0, "dose"] = np.nan
    table.index += 100
    data = make_folds(table, np.arange(20) % 2)
    fold = data.fold[0]
    task = data.task(fold)
    assert task.test[0, 0] == pytest.approx(table.dose[data.fold != fold].median())
    assert task.train.shape == (16, 17)
    assert not task.test[:, 1:].any()
