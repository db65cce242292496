from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from ambiguity.datasets.splits import SHARES, assign_splits, fold_splits, thin


def make_rows(size=2000, groups=None, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.choice(["a", "b", "rare"], size, p=[0.6, 0.35, 0.05])
    group = rng.integers(groups, size=size).astype(str) if groups else None
    return pd.DataFrame({"id": np.arange(size).astype(str), "label": labels, "group": group})


@pytest.mark.parametrize("seed", range(3))
def test_each_class_is_divided_by_the_shares(seed):
    rows = make_rows(seed=seed)
    counts = pd.crosstab(rows["label"], assign_splits(rows, None, seed).names)
    expected = np.outer(counts.sum(axis=1), [SHARES[name] for name in counts])
    assert np.abs(counts - expected).max(axis=None) <= 1.5


@pytest.mark.parametrize("groups", [10, 37, 500])
def test_no_group_straddles_a_split_and_no_split_is_empty(groups):
    rows = make_rows(groups=groups)
    splits = assign_splits(rows, None, 0)
    split, notes = splits.names, splits.provenance.notes
    assert (split.groupby(rows["group"]).nunique() == 1).all()
    assert set(split) == set(SHARES)
    assert not notes


def test_splits_follow_the_seed_and_not_the_order_of_rows():
    rows = make_rows(groups=100)
    split = assign_splits(rows, None, 0).names
    assert split.equals(
        assign_splits(rows.sample(frac=1, random_state=1), None, 0).names.sort_index()
    )
    assert not split.equals(assign_splits(rows, None, 1).names)


def test_with_few_groups_nothing_is_calibrated_and_the_test_group_stays_apart():
    rows = make_rows(groups=3)
    split = assign_splits(rows, None, 0).names
    assert set(split) == {"train", "validation", "test"}
    assert not set(rows["group"][split == "test"]) & set(rows["group"][split != "test"])


def test_one_group_can_only_be_a_test_set():
    rows = make_rows(groups=1)
    with pytest.raises(ValueError, match="All rows are of one group"):
        assign_splits(rows, None, 0)
    assert set(assign_splits(rows, {"test": 1}, 0).names) == {"test"}


def test_a_given_test_set_is_kept_whole_in_any_spelling():
    rows = make_rows().assign(split=[" Testing"] * 300 + ["TRAIN"] * 1700)
    split = assign_splits(rows, None, 0).names
    assert list(split.index[split == "test"]) == list(range(300))
    assert set(split) == set(SHARES)


def test_an_unknown_split_is_refused():
    with pytest.raises(ValueError, match=r"no split 'tset'\. Did you mean 'test'"):
        assign_splits(make_rows(2).assign(split=["train", "tset"]), None, 0)


def test_a_given_split_that_divides_a_group_is_reported():
    rows = make_rows(groups=50).assign(split=["test"] * 10 + ["train"] * 1990)
    assert "inside and outside the test set" in assign_splits(rows, None, 0).provenance.notes[0]


def test_rows_without_a_label_are_in_no_split_and_are_counted():
    rows = make_rows()
    rows.loc[:6, "label"] = None
    splits = assign_splits(rows, None, 0)
    split, notes = splits.names, splits.provenance.notes
    assert split.isna().equals(rows["label"].isna())
    assert notes == ["7 rows have no label and are left out."]


@pytest.mark.parametrize("groups", [None, 3, 40])
def test_cross_fitting_tests_each_row_once_and_never_on_a_group_that_it_trains_on(groups):
    rows = make_rows(groups=groups)
    tested = [fold_splits(rows, 5, fold, 0) == "test" for fold in range(5)]
    assert (sum(tested) == 1).all()
    for test in tested:
        assert not set(rows["group"][test].dropna()) & set(rows["group"][~test].dropna())


def test_subsets_are_stratified_and_nested_and_keep_a_row_of_each_class():
    rows, before = make_rows(), np.zeros(2000, bool)
    sizes = rows["label"].value_counts().sort_index()
    for fraction in (0.001, 0.1, 0.4, 1):
        kept = thin(rows, dict.fromkeys(sizes.index, fraction), 0)
        counts = rows["label"][kept].value_counts().sort_index()
        assert list(counts) == [max(1, round(fraction * size)) for size in sizes]
        assert kept[before].all()
        before = kept


def test_a_class_fraction_of_zero_removes_that_class_alone():
    rows = make_rows()
    assert (thin(rows, {"b": 0}, 0) == (rows["label"] != "b")).all()


@pytest.mark.parametrize("sides", list(combinations(SHARES, 2)))
def test_a_group_in_any_two_given_splits_is_a_leak(sides):
    rows = make_rows().assign(group=np.arange(2000) // 10, split=np.repeat(list(SHARES), 500))
    assert not assign_splits(rows, None, 0).provenance.leaks
    rows.loc[:9, "split"] = np.repeat(sides, 5)
    splits = assign_splits(rows, None, 0)
    assert splits.provenance.leaks
    assert all(side in splits.provenance.notes[0] for side in [*sides, "no risk is promised"])


def test_only_a_test_set_that_a_column_names_is_given():
    rows = make_rows()
    assert not assign_splits(rows, {"test": 0.3}, 0).provenance.given_test
    assert assign_splits(rows.assign(split=["train", "test"] * 1000), None, 0).provenance.given_test


def test_rows_that_calibrate_are_of_unseen_classes_as_often_as_new_rows():
    random = np.random.default_rng(0)
    shares = 1 / np.arange(1, 301) ** 1.1
    shares /= shares.sum()
    among_calibration = []
    among_new = []
    for seed in range(20):
        labels = random.choice(300, 1000, p=shares)
        rows = pd.DataFrame({"id": np.arange(1000), "label": labels}).astype("str")
        split = assign_splits(rows, None, seed).names
        seen = np.isin(np.arange(300), labels[split == "train"])
        among_calibration.append(1 - seen[labels[split == "calibration"]].mean())
        among_new.append(shares[~seen].sum())
    assert np.mean(among_calibration) == pytest.approx(np.mean(among_new), abs=0.015)
