"""The subgroups that a column of numbers makes."""

import pandas as pd

from ambiguity.datasets.breakdown import as_subgroups


def test_quartiles_do_not_give_the_lowest_or_the_highest_value_away():
    named = as_subgroups(pd.Series([3, *range(21, 40), 104]))
    assert named.unique().tolist() == ["up to 25", "25 to 30", "30 to 35", "over 35"]
    assert set(as_subgroups(pd.Series([0] * 90 + [*range(1, 11)]))) == {"any value"}
