from dataclasses import replace

import numpy as np
import pytest

from ambiguity.checks import InputError
from ambiguity.datasets.config import TableEntry
from ambiguity.datasets.tables import table

SCORED = "outcome,p_well,p_ill\nill,0.25,0.75\nwell,0.875,0.125\n"
ILL_AND_WELL = [[[0.75, 0.25]], [[0.125, 0.875]]]


@pytest.fixture
def read(tmp_path):
    def read(content, **settings):
        (tmp_path / "t.csv").write_text(content)
        return table.read(table.Settings(**settings), tmp_path / "t.csv")

    return read


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (SCORED, {"probabilities": "p_*"}),
        (SCORED.replace("p_well,p_ill", "P(Well),P(ILL)"), {"probabilities": "p(*)"}),
        ("outcome,p_well\nill,0.25\nwell,0.875\n", {"probabilities": "p_*"}),
        ("outcome,risk_of_ill\nill,0.75\nwell,0.125\n", {"probabilities": "risk_of_ill"}),
        (f"outcome,z_ill\nill,{np.log(3)}\nwell,{-np.log(7)}\n", {"logits": "z_*"}),
        (f"outcome,z_ill,z_well\nill,{np.log(3)},0\nwell,0,{np.log(7)}\n", {"logits": "z_*"}),
    ],
)
def test_a_pattern_names_the_probabilities_and_they_are_no_features(read, content, settings):
    source = read(content, label="outcome", **settings)
    assert (source.given.classes, source.notes) == (["ill", "well"], [])
    np.testing.assert_allclose(source.given.probabilities, ILL_AND_WELL)
    assert (source.inputs.shape, source.layout.has_features) == ((2, 0), False)


@pytest.mark.parametrize(
    ("name", "pattern", "of_one"), [("p", "p", 0.75), ("p_0.0", "p_*", 0.25), ("p_1", "p_1", 0.75)]
)
def test_one_column_for_flags_is_that_of_one_unless_it_names_the_other(read, name, pattern, of_one):
    source = read(f"y,{name}\n1,0.75\n0,0.5\n", label="y", probabilities=pattern)
    assert (source.given.classes, source.given.probabilities[0, 0, 1]) == (["0", "1"], of_one)


@pytest.mark.parametrize(
    ("content", "pattern", "message"),
    [
        (SCORED, "q_*", "'q_\\*' fits none of the columns p_well, p_ill"),
        (SCORED + "old,0.5,0.5\n", "p_*", "no column of probabilities for the class 'old'"),
        (SCORED.replace("0.25", "0.5"), "p_*", "data row 1 sums to 1.25"),
        (SCORED.replace("0.25", "-2"), "p_*", "look like logits"),
        (SCORED.replace("0.25", "low"), "p_*", "'p_well' must hold numbers, got 'low'"),
        ("outcome,p\nill,0.75\nwell,0.125\n", "p", "names neither of the classes"),
        ("outcome,p_ill\nill,75\nwell,12\n", "p_*", "divide percentages by 100"),
    ],
)
def test_probabilities_that_cannot_be_used_are_refused(read, content, pattern, message):
    with pytest.raises(InputError, match=rf"^t\.csv: .*{message}"):
        read(content, label="outcome", probabilities=pattern)


def test_new_rows_give_their_probabilities_in_the_stored_order(read, tmp_path):
    settings = table.Settings(label="outcome", probabilities="p_*", ignore=["p_value"])
    old = "outcome,age,p_value,p_well,p_ill\nill,40,0.1,0.25,0.75\nwell,50,0.1,0.875,0.125\n"
    layout = replace(read(old, **vars(settings)).layout, given_classes=["ill", "well"])
    assert layout.features == ["age"]

    def read_new(content):
        (tmp_path / "new.csv").write_text(content)
        return table.read_new(settings, layout, tmp_path / "new.csv").given

    found = read_new("P_ill;p_value;age;p_Well\n0,75;1;40;0,25\n0,125;1;50;0,875\n")
    assert found.probabilities.tolist() == ILL_AND_WELL
    assert read_new("age,p_well\n40,0.25\n").probabilities.tolist() == ILL_AND_WELL[:1]
    assert read_new("age\n40\n") is None
    with pytest.raises(InputError, match="probabilities for 'old', but the run knows only"):
        read_new("age,p_well,p_ill,p_old\n40,0.25,0.25,0.5\n")


def test_a_constant_column_alone_gives_a_scored_table_no_features(read):
    source = read("y,model,p_a\na,xgb,0.9\nb,xgb,0.2\n", label="y", probabilities="p_*")
    assert (source.layout.has_features, source.notes) == (False, ["Left out as constant: 'model'."])


def test_raters_may_skip_and_spell_a_class_as_their_program_did(read):
    source = read("r_a,r_b,r_c\n1.0,1,2\n,2,NA\n2.0,2,#N/A\n", raters="r_*")
    assert (source.ratings.classes, source.ratings.raters) == (["1", "2"], ["a", "b", "c"])
    assert source.ratings.choices.tolist() == [[0, 0, 1], [-1, 1, -1], [1, 1, -1]]
    assert source.rows["label"].tolist() == ["1", "2", "2"]


def test_a_given_label_holds_against_the_votes(read):
    source = read("y,n_b,n_A\na,3,1\nb,,2\n", label="y", votes="n_*")
    assert source.rows["label"].tolist() == source.ratings.classes == ["a", "b"]
    assert (source.ratings.votes.tolist(), source.ratings.raters) == ([[1, 3], [2, 0]], [])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "'label' is required"),
        ({"raters": "r_*", "votes": "v_*"}, "not both"),
        ({"label": "y", "probabilities": "*_*"}, "one `\\*` at most"),
    ],
)
def test_keys_that_do_not_fit_are_refused(tmp_path, keys, message):
    with pytest.raises(ValueError, match=message):
        TableEntry(name="t", kind="table", path=tmp_path, **keys)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "keys", "agreement"),
    [
        ("dreem-dodh", {"raters": "scorer_*", "group": "night", "ignore": ["epoch"]}, 0.791),
        ("chaosnli-snli", {"votes": "votes_*"}, 0.658),
    ],
)
def test_real_raters_agree_as_published(real_data, name, keys, agreement):
    settings = table.Settings(probabilities="p_*", **keys)
    source = table.read(settings, real_data / "raters" / f"{name}.csv")
    votes = source.ratings.votes
    pairs = votes.sum(axis=1) * (votes.sum(axis=1) - 1)
    assert np.mean((votes * (votes - 1)).sum(axis=1) / pairs) == pytest.approx(agreement, abs=5e-4)
    assert source.given.classes == source.ratings.classes
    (note,) = source.notes
    assert "The raters are tied on" in note
