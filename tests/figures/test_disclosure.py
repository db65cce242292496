"""Which subgroups stand for many people."""

import numpy as np
import pandas as pd
import pytest

from ambiguity.figures.disclosure import shareable_subgroups


def shareable(sizes, groups=None, column="site"):
    values = pd.Series(np.repeat(list(sizes), list(sizes.values())))
    return shareable_subgroups(column, values, pd.Series(groups, values.index, dtype="str"))


def test_a_subgroup_needs_eleven_cases():
    assert shareable({"a": 100, "b": 11, "c": 10}) == {"a", "b"}


def test_a_subgroup_of_a_few_people_is_small_however_many_rows_they_have():
    people = [*np.arange(200) // 10, *20 + np.arange(200) // 100]
    assert shareable({"many": 200, "two": 200}, people) == {"many"}


@pytest.mark.parametrize("people", [1, 3, 12])
def test_the_groups_themselves_are_never_named(people):
    sizes = {f"person {each}": 50 for each in range(people)}
    assert not shareable(sizes, np.repeat(list(sizes), 50))


def test_a_subgroup_that_spans_all_of_a_few_groups_is_named():
    assert shareable({"f": 100, "m": 100}, np.arange(200) % 4) == {"f", "m"}


def test_a_frequent_visitor_is_not_named_among_rare_ones():
    assert not shareable({"frequent": 300, "a": 8, "b": 8})


def test_many_values_of_some_rows_each_are_taken_for_people():
    assert not shareable({str(each): 20 for each in range(30)})


@pytest.mark.parametrize("column", ["patient_nbr", "Subject", "surname", "userId", "my doctor"])
def test_a_column_that_is_named_as_people_is_not_shared(column):
    assert not shareable({"a": 100, "b": 100}, column=column)


@pytest.mark.parametrize("column", ["sex", "patient_age", "covid", "inpatient"])
def test_an_attribute_of_people_is_shared(column):
    assert shareable({"a": 100, "b": 100}, column=column) == {"a", "b"}
