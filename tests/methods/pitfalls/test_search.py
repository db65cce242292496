"""The search finds what was planted, and leaves sound tables as they are."""

import numpy as np
import pandas as pd
import pytest

from ambiguity.methods.pitfalls import order, trial
from ambiguity.methods.pitfalls.trial import Outcome, TrialData
from benchmarks import planted
from benchmarks.pitfalls import pitfalls_of


def problem(seed=0, rows=600):
    random = np.random.default_rng(seed)
    centres = np.outer([-1, 1], np.full(12, 0.22))
    return planted.Problem(random, rows, centres, shares=np.array([0.6, 0.4]))


@pytest.fixture
def found(tmp_path):
    return lambda frame: [
        (each.kind, each.column) for each in pitfalls_of(frame, "outcome", tmp_path)
    ]


@pytest.mark.parametrize("make", planted.PLANTED, ids=lambda make: make.__name__)
def test_a_planted_pitfall_is_found_with_both_figures(make, tmp_path):
    *_, pitfall = pitfalls_of(make(problem()), "outcome", tmp_path)
    assert {pitfall.kind} == planted.PLANTED[make]
    assert pitfall.column == (None if pitfall.kind in ("order", "copies") else "q7")
    assert pitfall.accuracy_trusting > pitfall.accuracy_guarded - 0.03
    assert f"{pitfall.accuracy_guarded:.1%}" in pitfall.note


@pytest.mark.parametrize("make", planted.SOUND, ids=lambda make: make.__name__)
def test_a_sound_table_loses_no_column_and_gains_no_group(make, found):
    assert {kind for kind, _ in found(make(problem(1)))} <= {"strong"}


def test_a_full_grid_is_sound_although_its_neighbours_are_alike(found):
    grid = pd.MultiIndex.from_product([["low", "mid", "high", "top"]] * 4).to_frame(index=False)
    codes = grid.apply(lambda column: pd.factorize(column)[0])
    assert found(grid.assign(outcome=codes[0] * codes[1] > codes[2] + codes[3])) == []


@pytest.mark.parametrize("kind", ["quantity", "code", "missing", "empty"])
def test_a_column_that_gives_the_label_away_is_left_out(found, kind):
    frame = problem().plain()
    random = np.random.default_rng(1)
    ill = frame["outcome"] == "c1"
    noise = random.random(len(frame))
    leak = {
        "quantity": ill + noise,
        "code": [f"c{code}" for code in 2 * random.integers(20, size=len(frame)) + ill],
        "missing": np.where(ill, noise, np.nan),
        "empty": np.where(ill & (noise < 0.3), np.nan, noise),
    }[kind]
    assert found(frame.assign(leak=leak)) == [("leak", "leak")]


def test_a_very_strong_column_stays_and_is_asked_about(found):
    frame = problem().plain()
    light = 4 * (frame["outcome"] == "c1") + np.random.default_rng(1).normal(size=len(frame))
    assert found(frame.assign(light=light)) == [("strong", "light")]
    assert found(frame.assign(outcome=frame["x0"] > 0).filter(["x0", "ward", "outcome"])) == [
        ("strong", "x0")
    ]


def test_a_useful_column_is_no_leak_even_for_a_rare_class(found):
    frame = problem().plain()
    ill = np.arange(len(frame)) < 30
    signal = 2 * ill + np.random.default_rng(1).normal(size=len(frame))
    assert found(frame.assign(outcome=ill, signal=signal)) == []


def test_a_persons_height_is_no_leak_although_it_tells_their_class(found):
    frame, person = problem().people()
    height = np.random.default_rng(1).normal(170, 10, len(frame)).round(2)[person]
    assert found(frame.assign(person=[f"P{each}" for each in person], height=height)) == [
        ("group", "person")
    ]


def test_a_drop_counts_if_it_is_clear_and_large_or_doubles_the_errors():
    def drops(rows, trusting_errors, guarded_errors):
        return Outcome(
            *(np.arange(rows) >= each for each in (trusting_errors, guarded_errors))
        ).drops()

    assert [drops(1000, 200, 240), drops(1000, 10, 25)] == [True, True]
    assert [drops(50, 10, 14), drops(10_000, 2000, 2200)] == [False, False]


def test_a_sample_of_whole_groups_keeps_pairs_together():
    groups = np.random.default_rng(0).permutation(np.arange(50_000) // 2)
    assert set(np.unique(groups[trial.sample_whole_groups(groups)], return_counts=True)[1]) == {2}


def test_blocks_are_cut_between_people():
    random = np.random.default_rng(0)
    person = np.sort(random.integers(60, size=900))
    points = 3 * random.normal(size=(60, 10))[person] + random.normal(size=(900, 10))
    blocks = order.blocks(points, np.arange(900), np.zeros(900, int), count=10)
    assert (pd.Series(blocks).groupby(person).nunique() == 1).all()
    assert blocks.max() == 9


def test_sorting_by_two_columns_leaves_no_stratum_larger_than_their_ties():
    values = np.random.default_rng(0).integers(5, size=(500, 3)).astype(float)
    values = values[np.lexsort((-values[:, 2], values[:, 0]))]
    table = TrialData(values, np.arange(500) % 2, {"a": 0, "b": 1, "c": 2})
    strata, is_sorted = order.strata(table, np.arange(500))
    assert (is_sorted, strata.max() + 1) == (True, 5 * 5 * 2)


def test_a_leak_is_found_among_very_many_columns(found):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(120, 1100)).round(2)).add_prefix("g")
    is_ill = rng.random(120) < 0.5
    table["g900"] = 5 * is_ill + rng.normal(0, 0.1, 120).round(2)
    table["g901"] = table["g901"].where(is_ill)
    assert found(table.assign(outcome=is_ill)) == [("leak", "g900"), ("leak", "g901")]
