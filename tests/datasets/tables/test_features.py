"""Free text, dates and categories of many values become features, in training and later."""

import numpy as np
import pandas as pd
import pytest

from ambiguity.datasets.tables import table

SETTINGS = table.Settings(label="y")
MOMENTS = pd.date_range("2023-12-25 06:30", periods=60, freq="31h").to_series(index=range(60))
WORDS = np.array(["pain", "left", "knee", "since", "fever", "mild", "night", "cough", "none"])


@pytest.fixture
def read(tmp_path):
    def read(layout=None, settings=SETTINGS, **columns):
        frame = pd.DataFrame(columns)
        frame.assign(y=np.arange(len(frame)) % 2).to_csv(tmp_path / "t.csv", index=False)
        if layout:
            return table.read_new(settings, layout, tmp_path / "t.csv")
        return table.read(settings, tmp_path / "t.csv")

    return read


def sentences(count):
    return [" ".join(row) for row in np.random.default_rng(0).choice(WORDS, (count, 5))]


def feature(source, name):
    return source.inputs[:, source.layout.features.index(name)]


def test_text_is_told_by_its_filled_cells_and_phrases_and_codes_are_not_text(read):
    source = read(
        note=sentences(30) + [None] * 370,
        japanese=[
            "".join(row)
            for row in np.random.default_rng(0).choice(list("猫犬が好きです"), (400, 9))
        ],
        payment=["Bank transfer (automatic)", "Credit card of the firm"] * 200,
        code=[f"AB-{row:x}-C" for row in range(400)],
        town=[f"T{row % 150}" for row in range(400)],
    )
    assert source.layout.texts == ["note", "japanese"]
    assert source.texts["note"].tolist() == sentences(30) + [""] * 370
    assert list(source.layout.categories) == ["payment", "town"]
    assert source.facts["unread"] == ["code"]


def test_a_column_can_be_declared_text(read):
    source = read(
        settings=table.Settings(label="y", text=["Code"]), code=[f"ab{row}" for row in range(50)]
    )
    assert source.layout.texts == ["code"]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M+02:00",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M",
        "%d/%m/%y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d %b %Y %H:%M",
        "%d-%b-%y %H:%M",
        "%B %d, %Y %H:%M",
    ],
)
def test_a_date_in_any_usual_spelling_gives_its_parts(read, spelling):
    shuffled = (
        MOMENTS.sample(frac=1, random_state=0).reset_index(drop=True).mask(np.arange(60) == 7)
    )
    source = read(seen=shuffled.dt.strftime(spelling), x=np.arange(60) / 7)
    np.testing.assert_array_equal(feature(source, "seen (weekday)"), shuffled.dt.day_of_week)
    np.testing.assert_array_equal(feature(source, "seen (hour)"), shuffled.dt.hour + 0.5)
    np.testing.assert_array_equal(
        feature(source, "seen (day of the year)"), shuffled.dt.day_of_year
    )


def test_new_dates_have_the_day_where_training_had_it_or_say_so_themselves(read):
    layout = read(seen=MOMENTS.dt.strftime("%d/%m/%Y")).layout
    for dates in (["02/03/2025", "01/04/2025"], ["2025-03-02", "2025-04-01"]):
        assert feature(read(layout, seen=dates), "seen (day of the year)").tolist() == [61, 91]
    with pytest.raises(ValueError, match="'seen' must be dates"):
        read(layout, seen=["soon", "later"])
    with pytest.raises(ValueError, match="day or the month first"):
        read(read(seen=MOMENTS).layout, seen=["02/03/2025"])


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%d %B %Y", "%d.%m.%y"])
def test_the_days_of_one_month_are_no_quantity(read, spelling):
    days = pd.date_range("2024-01-01", periods=31).repeat(2)
    assert feature(read(seen=days.strftime(spelling)), "seen (weekday)").tolist() == list(
        days.day_of_week
    )


def test_dates_of_two_readings_are_never_guessed(read):
    source = read(seen=["03/04/2020", "01/02/2020", "05/03/2020"] * 9, x=np.arange(27) / 7)
    assert (source.layout.features, source.facts["unread"]) == (["x"], ["seen"])
