"""The search finds what was planted, and leaves sound tables as they are."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from ambiguity.methods.pitfalls import copies, order, trial
from ambiguity.methods.pitfalls.trial import Outcome, TrialData
from benchmarks import planted
from benchmarks.pitfalls import actions, pitfalls_of


def problem(seed=0, rows=600):
    random = np.random.default_rng(seed)
    centres = np.outer([-1, 1], np.full(12, 0.22))
    return planted.Problem(random, rows, centres, shares=np.array([0.6, 0.4]))


@pytest.fixture
def found(tmp_path):
    return lambda frame: [
        (each.kind, each.column) for each in pitfalls_of(frame, "outcome", tmp_path)
    ]


@pytest.mark.parametrize("make", planted.DEVELOPMENT, ids=lambda make: make.__name__)
def test_what_was_planted_is_found_with_both_figures_and_nothing_else(make, tmp_path):
    wanted = planted.DEVELOPMENT[make]
    # In the usual problem, the patients' own noise leaves the sites no effect to speak of.
    drawn = planted.Problem.drawn(3) if len(wanted) > 1 else problem(0 if wanted else 1)
    pitfalls = pitfalls_of(make(drawn), "outcome", tmp_path)
    assert actions(pitfalls) == wanted
    for pitfall in pitfalls:
        assert pitfall.accuracy_trusting > pitfall.accuracy_guarded - 0.03
        assert f"{pitfall.accuracy_guarded:.1%}" in pitfall.note


def test_a_few_pure_groups_are_held_out_unless_new_ones_can_only_be_guessed(tmp_path):
    def action(centres):
        random = np.random.default_rng(0)
        person = random.integers(len(centres), size=640)
        frame = pd.DataFrame(centres[person] + random.normal(0, 0.2, (640, 2))).add_prefix("x")
        frame = frame.assign(name=[f"P{each}_{row}" for row, each in enumerate(person)])
        return pitfalls_of(frame.assign(outcome=person % 2), "outcome", tmp_path)[0].action

    circle = np.exp(np.arange(16) * np.pi / 8 * 1j)  # on which the classes alternate
    centres = 3 * np.c_[circle.real, circle.imag]
    assert action(centres) == "both figures"
    assert action(centres + 4 * (np.arange(16)[:, None] % 2) * [1, 0]) == "grouped"


def test_a_rounded_measurement_is_no_site_although_its_values_cannot_be_held_out(found):
    frame = problem().plain().filter(["x0", "x1"])
    wave = np.sin(3 * frame["x0"]) > frame["x1"] / 2
    level = (frame["x0"] + np.random.default_rng(1).normal(0, 0.3, len(frame))).round()
    assert found(frame.assign(level=level, outcome=wave)) == [("strong", "x0")]


def test_a_date_is_the_time_although_a_column_changes_with_it(found):
    frame = planted.drifting(problem())
    assert ("time", "q7") in found(frame.assign(phase=np.where(frame.index < 300, "a", "b")))


def test_equal_rows_are_copies_only_where_chance_does_not_make_them():
    def sets(columns):
        values = np.random.default_rng(0).integers(3, size=(500, columns)).astype("f4")
        values = np.vstack([values, values[:100]])
        table = TrialData(values, np.arange(600) % 2, {str(i): i for i in range(columns)})
        return len(np.unique(copies.of_rows(table)))

    assert [sets(20), sets(5)] == [500, 600]


@pytest.mark.parametrize("kind", ["dummies", "total", "age", "many zeros"])
def test_independent_rows_that_happen_to_be_equal_are_no_copies(found, kind):
    random = np.random.default_rng(0)
    items = pd.DataFrame(random.integers(3, size=(800, 4))).add_prefix("item")
    frame = {
        "dummies": pd.get_dummies(items.astype("str")) * 1,
        "total": items.assign(total=items.sum(axis=1)),
        "age": pd.DataFrame({"age": random.integers(20, 80, 800)}),
        "many zeros": items.add(random.random((800, 4))).mul(random.random(800) > 0.3, axis=0),
    }[kind]
    outcome = frame.iloc[:, 0].rank(pct=True) + random.normal(0, 0.3, 800) > 0.5
    assert found(frame.assign(outcome=outcome)) == []


def test_a_number_that_only_names_people_is_found_although_no_other_column_tells_them(found):
    random = np.random.default_rng(0)
    person = random.integers(60, size=900)
    frame = pd.DataFrame(random.normal(size=(900, 3))).add_prefix("x")
    outcome = frame["x0"] + 2 * random.normal(size=60)[person] + random.normal(size=900) > 0
    assert found(frame.assign(number=person, outcome=outcome)) == [("group", "number")]
    assert found(frame.assign(number=person, outcome=frame["x0"] + (person - 30) / 9 > 0)) in (
        [],
        [("strong", "number")],
    )


def test_bands_of_a_feature_are_no_sites(found):
    frame = problem().plain().filter(["x0", "x1", "x2"])
    band = pd.qcut(frame["x0"], 5, labels=["tiny", "small", "medium", "large", "huge"])
    outcome = np.sin(4 * frame["x0"]) > 0
    assert "group" not in dict(found(frame.assign(band=band.astype("str"), outcome=outcome)))


def test_a_full_grid_is_sound_although_its_neighbours_are_alike(found):
    grid = pd.MultiIndex.from_product([["low", "mid", "high", "top"]] * 4).to_frame(index=False)
    codes = grid.apply(lambda column: pd.factorize(column)[0])
    assert found(grid.assign(outcome=codes[0] * codes[1] > codes[2] + codes[3])) == []


@pytest.mark.parametrize("kind", ["quantity", "code", "missing", "empty"])
def test_a_column_that_gives_the_label_away_is_a_leak(found, kind):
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


def test_a_code_for_the_label_stays_if_the_other_columns_tell_as_much(tmp_path):
    frame = problem().plain()
    is_ill = frame["outcome"] == "c1"
    frame = frame.assign(**{f"x{i}": frame[f"x{i}"] + 2.5 * is_ill for i in range(12)}, code=is_ill)
    (pitfall,) = pitfalls_of(frame, "outcome", tmp_path)
    assert (pitfall.column, pitfall.action) == ("code", "kept")


def test_the_petals_of_the_irises_are_no_leak(found):
    irises = load_iris(as_frame=True).frame.rename(columns={"target": "outcome"})
    assert {kind for kind, _ in found(irises)} <= {"strong"}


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
    blocks = order.blocks(points, np.zeros(900, int), person % 3, count=10)
    assert (pd.Series(blocks).groupby(person).nunique() == 1).all()
    assert blocks.max() == 9


def test_sorting_by_two_columns_leaves_no_run_larger_than_their_ties():
    values = np.random.default_rng(0).integers(5, size=(500, 3)).astype(float)
    values = values[np.lexsort((-values[:, 2], values[:, 0]))]
    table = TrialData(values, np.arange(500) % 2, {"a": 0, "b": 1, "c": 2})
    assert order.sorted_runs(table, np.arange(500)).max() + 1 == 5 * 5


def test_a_leak_is_found_among_very_many_columns(found):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(120, 1100)).round(2)).add_prefix("g")
    is_ill = rng.random(120) < 0.5
    table["g900"] = 5 * is_ill + rng.normal(0, 0.1, 120).round(2)
    table["g901"] = table["g901"].where(is_ill)
    assert found(table.assign(outcome=is_ill)) == [("leak", "g900"), ("leak", "g901")]
