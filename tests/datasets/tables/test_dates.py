"""Dates are read as they are meant, or not at all."""

import numpy as np
import pandas as pd
import pytest

from ambiguity.datasets import times
from ambiguity.datasets.tables.dates import Settled, find_dates, read_dates

RANDOM = np.random.default_rng(0)
DAYS = pd.Series(pd.Timestamp("2023-01-01") + pd.to_timedelta(RANDOM.integers(0, 700, 200), "D"))
MOMENTS = DAYS + pd.to_timedelta(RANDOM.integers(0, 1440, 200), "min")


def column(*cells, name="seen"):
    return pd.Series(cells, dtype="str", name=name)


def trained(spelling, days=DAYS, name="seen"):
    found = find_dates(days.dt.strftime(spelling).rename(name))
    return Settled(found.spellings, tuple(found.years))


def days_of(found):
    return found.moments.dt.strftime("%Y-%m-%d").fillna("").tolist()


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y%m%d", "%Y%m%d.0", "%d%b%Y", "%d%b%y", "%y-%m-%d", "%y/%m/%d", "%d-%m-%y"),
        *("%m/%d/%y", "%-d. %-m. %Y", "%A, %B %-d, %Y", "%Y-%b-%d", "%-dth of %B %Y"),
        *("%d%b%Y:%H:%M:%S", "%Y%m%dT%H%M%SZ", "%Y%m%d%H%M%S", "%a %b %d %H:%M:%S %Y"),
        *("%a, %d %b %Y %H:%M:%S GMT", "%m/%d/%Y, %-I:%M %p", "%Y-%m-%d %H:%M:%S.%f CET"),
        *(f"%Y-%m-%d %H:%M:%S{zone}" for zone in ("+01", "+01:00", "+0100", " -0530", "Z")),
    ],
)
def test_a_spelling_gives_the_moments_on_the_wall(spelling):
    meant = MOMENTS if "%M" in spelling else DAYS
    assert find_dates(meant.dt.strftime(spelling).str.upper()).moments.tolist() == meant.tolist()


def test_the_order_of_time_heeds_the_zone():
    cells = column("2024-01-01 10:00+05", "2024-01-01 09:00+00", "2024-01-01 08:00-05")
    assert times.as_times(cells).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("birth", 1925, 2005),
        ("birth", 1927, 1935),
        ("hired", 1940, 2010),
        ("geburtstag", 1930, 1965),
        ("due", 2024, 2036),
    ],
)
def test_years_of_two_digits_get_their_century_in_training_and_in_one_new_row(name, first, last):
    days = pd.Series(pd.date_range(f"{first}-01-01", f"{last}-12-31", 300).normalize())
    days = days.sample(frac=1, random_state=0).reset_index(drop=True)
    cells = days.dt.strftime("%d/%m/%y").rename(name)
    assert find_dates(cells).moments.tolist() == days.tolist()
    settled = trained("%d/%m/%y", days, name)
    assert [read_dates(cells[[row]], settled).moments.item() for row in range(9)] == list(days[:9])


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y", "%y-%m-%d", "%d.%m.%y"])
def test_one_new_row_is_read_as_training_was(spelling):
    settled, cells = trained(spelling), DAYS.dt.strftime(spelling)
    assert [read_dates(cells[[row]], settled).moments.item() for row in range(20)] == list(
        DAYS[:20]
    )


@pytest.mark.parametrize("spelling", ["%m/%d/%Y", "%y-%m-%d", "%d/%m/%y", "%Y%m%d"])
def test_new_rows_may_show_a_spelling_of_their_own(spelling):
    assert read_dates(DAYS.dt.strftime(spelling), trained("%d/%m/%Y")).moments.tolist() == list(
        DAYS
    )


@pytest.mark.parametrize("cell", ["24-07-22", "03-04-2024", "03/04/24"])
def test_an_unclear_date_that_departs_from_training_is_not_guessed(cell):
    found = read_dates(column("03/04/2024", cell), trained("%d/%m/%Y"))
    assert (days_of(found), found.is_unclear.tolist()) == (["2024-04-03", ""], [False, True])


def test_one_date_of_the_other_order_turns_no_other_round():
    settled = trained("%d/%m/%Y")
    few = read_dates(column("03/04/2024", "03/25/2024"), settled)
    assert (days_of(few), few.is_unclear.tolist()) == (["", "2024-03-25"], [True, False])
    many = read_dates(column(*["03/04/2024"] * 50, "03/25/2024"), settled)
    assert days_of(many) == ["2024-04-03"] * 50 + [""]


def test_a_column_of_both_orders_has_no_reading():
    cells = DAYS.dt.strftime("%d/%m/%Y").mask(DAYS.index % 3 == 0, DAYS.dt.strftime("%m/%d/%Y"))
    assert not find_dates(cells).has_one_reading


def test_results_of_format_3_keep_their_reading():
    found = read_dates(column("24-07-22", "03/04/55"), Settled.by_order(day_first=True))
    assert days_of(found) == ["2022-07-24", "2055-04-03"]


@pytest.mark.parametrize("row", [0, 50])
@pytest.mark.parametrize(
    ("cell", "is_stray"),
    [
        *((cell, True) for cell in ("TBD", "31/02/2024", "03/04/2024 25:70", "Q3 2024")),
        *((cell, False) for cell in ("9999-12-31", "01/01/0001", "0000-00-00", "NA", ".a")),
    ],
)
def test_one_cell_that_is_no_date_leaves_the_others_alone(row, cell, is_stray):
    is_odd = DAYS.index == row
    found = find_dates(DAYS.dt.strftime("%d/%m/%Y").mask(is_odd, cell))
    assert found.moments.tolist() == DAYS.mask(is_odd).tolist()
    assert found.is_stray.tolist() == (is_odd & is_stray).tolist()


def test_a_time_names_the_cell_that_is_no_date():
    with pytest.raises(ValueError, match="is 'TBD' in data row 8"):
        times.as_times(DAYS.dt.strftime("%Y-%m-%d").mask(DAYS.index == 7, "TBD"))


@pytest.mark.parametrize(
    "cells",
    [
        [str(20240101 + row) for row in range(200)],
        [f"{row % 3}.{row % 7}.{row % 12}" for row in range(200)],
        [f"seen on {day:%d %B %Y} by the nurse" for day in DAYS],
        ["May", "June", "March 5"],
    ],
)
def test_codes_and_sentences_are_no_dates(cells):
    assert find_dates(column(*cells)) is None


@pytest.mark.parametrize("day", ["31/12", "01/01", "30/06"])
def test_one_day_of_many_years_is_not_taken_for_many_days_of_one_year(day):
    found = read_dates(column(*(f"{day}/{year:02}" for year in RANDOM.integers(1, 25, 200))))
    assert found.moments.dropna().dt.strftime("%d/%m").eq(day).all()


@pytest.mark.parametrize(("clock", "unit"), [("T%H", "h"), ("T%H%M", "min"), ("T%H%M%S+01", "s")])
def test_a_time_of_day_may_lack_its_colons(clock, unit):
    found = find_dates(MOMENTS.dt.strftime(f"%Y-%m-%d{clock}"))
    assert found.moments.tolist() == MOMENTS.dt.floor(unit).tolist()
