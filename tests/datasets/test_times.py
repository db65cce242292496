import numpy as np
import pandas as pd
import pytest

from ambiguity.datasets import times

MOMENTS = pd.Series(pd.date_range("2019-11-03", periods=90, freq="31h")).sample(
    frac=1, random_state=0
)


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d",
        "%d.%m.%Y",
        "%m/%d/%Y %H:%M",
        "%d/%m/%y",
        "%d %b %Y",
        "%B %d, %Y",
    ],
)
def test_dates_are_put_in_order_however_they_are_spelt(spelling):
    column = MOMENTS.dt.strftime(spelling).rename("seen")
    for read in (times.as_times, times.as_dates):
        np.testing.assert_array_equal(read(column).argsort(), MOMENTS.to_numpy().argsort())


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["03/02/2020", "01/04/2020", "02/03/2020", "02/01/2020"], "the day or the month first"),
        (["2020-01-01", None], "empty in data row 2"),
        (["early", "late"], "must be numbers, or dates"),
    ],
)
def test_a_time_that_is_unclear_is_refused_if_named_and_else_passed_over(values, cause):
    column = pd.Series(values, name="seen", dtype="str")
    with pytest.raises(ValueError, match=cause):
        times.as_times(column)
    assert times.as_dates(column) is None


@pytest.mark.parametrize(
    ("name", "values", "is_a_time"),
    [
        ("year", [2015, 2015, 2016], True),
        ("timestamp", [1.7e9, 1.6e9, 1.65e9], True),
        ("day", [3, 1, 17], False),
        ("age", [20, 30, 40], False),
        ("birth_date", ["1950-01-01", "1960-01-01"], False),
    ],
)
def test_numbers_are_a_time_only_by_both_their_name_and_their_values(name, values, is_a_time):
    assert (times.as_dates(pd.Series(values, name=name)) is not None) == is_a_time
