import pandas as pd
import pytest

from ambiguity.methods.pitfalls.stems import Key, stems


@pytest.mark.parametrize(
    ("stem", "name", "wanted"),
    [
        ("first 1", "Müller_01_a.png", "Müller"),
        ("first 1", "Иван_02_b.png", "Иван"),
        ("first 3", "phon_R01_S01_1", "phon_R01_S01"),
        ("part 3", "phon_R01_S01_1", "S01"),
        ("unnumbered", "cats/p12a.png", "p12"),
        ("unnumbered", "cats/anna (12).jpeg", "anna"),
        ("folder", "train/cats/p12/a.png", "train/cats/p12"),
        ("last folder", r"train\cats\p12\a.png", "p12"),
    ],
)
def test_a_stem_is_the_same_part_of_any_name(stem, name, wanted):
    assert Key("name", stem).values(pd.Series([name])).tolist() == [wanted]


def test_equal_stems_are_offered_once_and_prose_has_none():
    found = stems("name", pd.Series(["a_1", "a_2", "b_1"]))
    assert [values.tolist() for values in found.values()] == [
        ["a", "a", "b"],
        ["a_1", "a_2", "b_1"],
        ["1", "2", "1"],
    ]
    assert stems("note", pd.Series(["it came on time", "it came too late"])) == {}
