import numpy as np
import pandas as pd
import pytest

from ambiguity.checks import InputError
from ambiguity.datasets import dataset, given, ratings
from ambiguity.datasets.dataset import Dataset, Layout, Source, write_dataset


def drawn(rows, classes):
    return np.random.default_rng(0).dirichlet(np.ones(classes), rows)


@pytest.mark.parametrize("classes", [2, 5, 100])
@pytest.mark.parametrize("decimals", [2, 3, 6])
def test_rounded_probabilities_pass_and_sum_to_one(classes, decimals):
    exact = drawn(2000, classes)
    checked = given.checked_probabilities(exact.round(decimals))
    np.testing.assert_allclose(checked.sum(axis=2), 1)
    np.testing.assert_allclose(checked[:, 0], exact, atol=3 * 10**-decimals)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.log(drawn(9, 3)), "look like logits"),
        (100 * drawn(9, 3), "look like percentages"),
        (drawn(9, 3)[:, :2], "do not sum to 1 .* have no column"),
        ([[0.5, 0.5], [0.9, 0.8]], "in 1 row: data row 2 sums to 1.7"),
        ([[0.5, 0.5], [np.nan, 1]], "missing in data row 2"),
    ],
)
def test_what_are_no_probabilities_is_refused_with_the_likely_cause(values, message):
    with pytest.raises(InputError, match=message):
        given.checked_probabilities(np.array(values))


def test_logits_give_their_probabilities_and_probabilities_are_no_logits():
    exact = drawn(9, 3)
    np.testing.assert_allclose(given.probabilities_of_logits(np.log(exact) + 800), exact)
    assert given.probabilities_of_logits(np.log([[3.0]])) == pytest.approx(0.75)
    with pytest.raises(InputError, match="look like probabilities"):
        given.probabilities_of_logits(exact)


def test_the_order_of_classes_matters_only_where_it_is_wrong():
    exact = drawn(300, 3)
    labels = pd.Series(np.array(["2", "10", "9"])[exact.argmax(axis=1)])
    right = given.from_probabilities(exact, ["2", "10", "9"])
    assert right.classes == ["2", "9", "10"]
    assert given.label_notes(right, labels) == []
    for order in (["9", "2", "10"], ["10", "2", "9"]):  # the second is no worse than chance
        with pytest.raises(InputError, match=r"another order.*would be on 100.0%"):
            given.label_notes(given.from_probabilities(exact, order), labels)
    with pytest.raises(InputError, match="no column of probabilities for the class '3'"):
        given.label_notes(right, labels.replace("2", "3"))


def test_a_rare_class_is_refused_when_flipped_and_not_when_merely_overrated():
    rng = np.random.default_rng(0)
    labels = (rng.random(5000) < 0.02).astype(int)
    overrated = given.with_complement(0.3 - 0.2 * labels[:, None] + rng.random((5000, 1)) / 10)
    given.check_order(overrated, labels, ["0", "1"])
    flipped = given.with_complement(0.05 + 0.2 * labels[:, None] + rng.random((5000, 1)) / 10)
    with pytest.raises(InputError, match="those for '1' fit '0'"):
        given.check_order(flipped, labels, ["0", "1"])


@pytest.mark.parametrize(("rows", "classes"), [(12, 2), (200, 2), (60, 10), (500, 50)])
def test_a_model_that_guesses_is_not_refused_for_its_order(rows, classes):
    rng = np.random.default_rng(0)
    for _ in range(50):
        guesses = rng.dirichlet(np.full(classes, 0.3), rows)
        names = list(map(str, range(classes)))
        assert given.check_order(guesses, rng.integers(classes, size=rows), names) is None


def test_a_model_that_guesses_is_not_called_worse_than_chance():
    rng = np.random.default_rng(0)
    trials = [rng.choice(2, (2, 200), p=[0.9, 0.1]) for _ in range(200)]
    assert sum(bool(given.chance_notes(*trial)) for trial in trials) <= 2


def test_choices_are_counted_and_a_skipped_row_has_no_label():
    chosen = pd.DataFrame({"10": ["b", None, None], "2": ["b", "a", None], "3": ["a", None, None]})
    rated = ratings.from_choices(chosen)
    assert (rated.classes, rated.raters) == (["a", "b"], ["2", "3", "10"])
    assert rated.votes.tolist() == [[1, 2], [1, 0], [0, 0]]
    assert rated.choices.tolist() == [[1, 0, 1], [0, -1, -1], [-1, -1, -1]]
    labels, notes = ratings.majority(rated, pd.Series(["x", "y", "z"]), seed=0)
    assert (labels.fillna("none").tolist(), notes) == (["b", "a", "none"], [])


def test_a_tie_is_drawn_fairly_by_the_seed_whatever_the_order():
    ids = pd.Series(range(2000)).astype("str")
    votes = np.tile([2, 1, 2], (2000, 1))
    labels, (note,) = ratings.majority(ratings.from_votes(votes, ["a", "b", "c"]), ids, seed=0)
    assert "tied on 2,000 rows" in note
    assert set(labels) == {"a", "c"}
    assert (labels == "a").mean() == pytest.approx(0.5, abs=0.04)
    turned = ratings.from_votes(votes, ["c", "b", "a"])
    assert ratings.majority(turned, ids[::-1], seed=0)[0].sort_index().equals(labels)
    assert (ratings.majority(turned, ids, seed=1)[0] == labels).mean() < 0.55


@pytest.mark.parametrize("count", [-1, 0.4, np.inf])
def test_votes_must_be_counts(count):
    with pytest.raises(InputError, match=f"data row 2 has {count} for 'b'"):
        ratings.from_votes(np.array([[1, 2], [3, count]]), ["a", "b"])


@pytest.mark.parametrize("layout", [Layout.without_features(), Layout([2], "float64")])
@pytest.mark.parametrize("has_raters", [False, True])
def test_probabilities_and_ratings_are_stored_and_outlast_new_inputs(
    tmp_path, monkeypatch, layout, has_raters
):
    monkeypatch.setattr(dataset, "BATCH_BYTES", 50)
    rows = pd.DataFrame({"id": range(20), "label": ["a", "b"] * 10, "votes": 1})
    model = given.from_probabilities(drawn(60, 2).reshape(20, 3, 2), ["a", "b"])
    rated = ratings.from_choices(pd.DataFrame({"x": rows["label"], "y": ["a", None] * 10}))
    if not has_raters:
        rated = ratings.from_votes(rated.votes, rated.classes)
    source = Source(rows, np.zeros((20, *layout.shape)), layout, given=model, ratings=rated)
    write_dataset(tmp_path / "first.arrow", source, {})
    first = Dataset(tmp_path / "first.arrow")
    assert first.inputs(np.array([19, 0])).shape == (2, *layout.shape)

    embedded = first.with_inputs([np.ones((20, 1))], Layout([1], "float32"))
    write_dataset(tmp_path / "second.arrow", embedded, {})
    second = Dataset(tmp_path / "second.arrow")
    np.testing.assert_equal(vars(second.given), vars(model))
    np.testing.assert_equal(vars(second.ratings), vars(rated))
    assert (second.metadata, second.layout.given_classes) == (["votes"], ["a", "b"])
