"""A table in another format or shape reads as the plain one does, in training and later."""

import numpy as np
import pandas as pd
import pytest

from ambiguity.datasets import npz
from ambiguity.datasets.conversion import converter
from ambiguity.datasets.tables import table, typed
from ambiguity.datasets.tables.classes import new_labels

N = 120
RANDOM = np.random.default_rng(0)
PLAIN = pd.DataFrame(
    {
        "a": RANDOM.normal(size=N).round(3),
        "b": np.where(np.arange(N) == 4, np.nan, RANDOM.normal(size=N).round(3)),
        "y": RANDOM.choice(["ill", "well"], N),
    }
)
VECTORS = PLAIN[["y"]].assign(v=list(PLAIN[["a", "b"]].to_numpy()))
ONE_HOT = pd.get_dummies(PLAIN, prefix="is", dtype=int)
WRITERS = {
    "t.jsonl": lambda path: PLAIN.to_json(path, orient="records", lines=True),
    "t.ndjson.gz": lambda path: PLAIN.to_json(path, orient="records", lines=True),
    "t.dta": lambda path: PLAIN.astype({"y": "category"}).to_stata(path, write_index=False),
    "stata.csv": lambda path: PLAIN.to_csv(path, index=False, na_rep=".a"),
    "vectors.parquet": VECTORS.to_parquet,
    "vectors.jsonl": lambda path: VECTORS.to_json(path, orient="records", lines=True),
    "one-hot.csv": lambda path: ONE_HOT.to_csv(path, index=False),
    "one-hot.parquet": pd.get_dummies(PLAIN, prefix="is").to_parquet,
}


@pytest.fixture
def read(tmp_path):
    def read(frame, name="t.csv", **keys):
        getattr(frame, f"to_{name.partition('.')[2]}")(tmp_path / name, index=False)
        return table.read(table.Settings(**{"label": "y"} | keys), tmp_path / name)

    return read


@pytest.mark.parametrize("name", WRITERS)
def test_it_gives_the_plain_tables_inputs_and_labels(tmp_path, name):
    WRITERS[name](tmp_path / name)
    settings = table.Settings(label="is_*" if "one-hot" in name else "y")
    source = table.read(settings, tmp_path / name)
    new = table.read_new(settings, source.layout, tmp_path / name)
    for inputs, labels in [(source.inputs, source.rows), (new.inputs, new.known)]:
        np.testing.assert_array_equal(inputs, PLAIN[["a", "b"]])
        assert labels["label"].tolist() == PLAIN["y"].tolist()
    assert (source.notes, set(new.unfamiliar)) == ([], {""})


def test_statas_own_missing_values_are_missing_and_a_quantity_with_a_label_stays_one(tmp_path):
    ages = (np.arange(N) % 60 + 20).astype("int16")
    ages[3] = 12345
    path = tmp_path / "t.dta"
    PLAIN.assign(age=ages).to_stata(path, write_index=False, value_labels={"age": {79: "or more"}})
    dot_a = np.int16(32742).tobytes()
    path.write_bytes(path.read_bytes().replace(np.int16(12345).tobytes(), dot_a))
    source = table.read(table.Settings(label="y"), path)
    np.testing.assert_array_equal(source.inputs[:, 2], np.where(ages == 12345, np.nan, ages))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.jsonl", '{"y": 1}\n\n{"y": \n', "line 3 is no JSON object"),
        ("t.jsonl", "[1, 2]\n", "line 1 is no JSON object"),
        ("t.jsonl", "\n", "no rows"),
        ("t.dta", "y,x\n1,2\n", "not a Stata file"),
        ("t.dta", "", "not a Stata file"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match=f"^{name}: .*{cause}"):
        table.read(table.Settings(label="y"), tmp_path / name)


def test_a_vector_of_another_length_is_refused_in_training_and_ruled_out_later(read):
    ragged = VECTORS.assign(v=[[1.0], *VECTORS["v"][1:]])
    with pytest.raises(ValueError, match="'v' has 1 numbers in data row 1, and 2 in most"):
        read(ragged, "t.parquet")
    assert read(ragged.assign(a=PLAIN["a"]), "t.parquet", ignore=["v"]).layout.features == ["a"]
    new = table.read_new(table.Settings(), read(VECTORS, "t.parquet").layout, ragged[:2])
    assert new.unfamiliar.tolist() == ["v does not have 2 numbers", ""]
    assert new.inputs[1].tolist() == VECTORS["v"][1].tolist()


@pytest.mark.parametrize("cell", ["error", 3, ["a", "b"]])
def test_a_cell_that_is_no_vector_rules_out_its_own_row(read, cell):
    frame = VECTORS[:3].assign(v=[cell, *VECTORS["v"][1:3]])
    new = table.read_new(table.Settings(), read(VECTORS, "t.parquet").layout, frame)
    assert new.unfamiliar.tolist() == ["v does not have 2 numbers", "", ""]


def test_a_one_hot_row_needs_one_class(read):
    frame = ONE_HOT.copy()
    frame.loc[0, ["is_ill", "is_well"]] = 0
    source = read(frame, label="is_*")
    assert source.rows["label"].isna().tolist() == [True] + [False] * (N - 1)
    assert "In 1 row, 'is_*' names no single class" in source.notes[0]
    with pytest.raises(ValueError, match=r"one class a row.*'is_smoker'"):
        read(ONE_HOT.assign(is_smoker=np.arange(N) % 2), label="is_*")


@pytest.mark.parametrize("spelling", ["EUR {}", "EUR{}", "CHF {}", "Rs. {}", "US$ {}", "{} EUR"])
def test_a_currency_may_stand_before_the_amount(read, spelling):
    amounts = (50 + 10 * PLAIN["a"]).round(2)
    frame = PLAIN[["y"]].assign(cost=amounts.map(spelling.format))
    source = read(frame)
    assert source.inputs[:, 0].tolist() == amounts.tolist()
    new = table.read_new(
        table.Settings(), source.layout, frame[:2].assign(cost=[frame.cost[0], 12])
    )
    assert converter(new.layout, source.layout)(new.inputs)[:, 0].tolist() == [amounts[0], 12]


def test_other_words_before_numbers_are_categories_and_two_currencies_are_refused(read):
    assert (
        "ward" in read(PLAIN.assign(ward=[f"ICU {row % 30}" for row in range(N)])).layout.categories
    )
    with pytest.raises(ValueError, match="in eur, usd, but not all in one unit"):
        read(PLAIN.assign(cost=[f"{['EUR', 'USD'][row % 2]} {row}" for row in range(N)]))


@pytest.mark.parametrize("spelling", ["%Y%m%d", "%d%b%Y"])
@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_date_without_separators_is_a_date(read, spelling, name):
    days = pd.date_range("2024-01-01", periods=N, freq="3D")
    cells = days.strftime(spelling).str.upper()
    source = read(PLAIN.assign(seen=cells.astype(int) if spelling == "%Y%m%d" else cells), name)
    weekdays = source.inputs[:, source.layout.features.index("seen (weekday)")]
    assert weekdays.tolist() == list(days.day_of_week)


def test_a_word_among_dates_is_named_and_the_column_stays(read):
    source = read(PLAIN.assign(seen=["TBD", *pd.date_range("2024", periods=N - 1).astype(str)]))
    assert "seen (weekday)" in source.layout.features
    assert source.notes == ["In 1 row, 'seen' is no clear date and counts as missing: 'TBD'."]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([0, 1, -99], {"0", "1"}),
        ([1, 2, 3, 999, -9], {"1", "2", "3"}),
        (["ill", "well", "-99"], {"ill", "well"}),
        ([0, 1, ".a"], {"0", "1"}),
        ([-1, 0, 1], {"-1", "0", "1"}),
        ([0, 1, 9], {"0", "1", "9"}),
        ([10, 50, 99], {"10", "50", "99"}),
        (["a,b", "b, a", "a", "a,b"], {"a", "a,b"}),
        (["H/A", "A/H"], {"H/A", "A/H"}),
    ],
)
def test_the_classes_are_those_that_are_meant_and_any_change_is_noted(read, labels, classes):
    frame = PLAIN.assign(y=labels * (N // len(labels)))
    source = read(frame)
    assert set(source.rows["label"].dropna()) == classes
    assert any("we read" in note for note in source.notes) == (len(classes) < len(set(labels)))
    assert read(frame, categorical=["y"]).rows["label"].nunique() == len(set(labels))


@pytest.mark.parametrize(
    ("counts", "classes"),
    [
        ({"0": 20, "1": 20, "pending": 20}, 2),
        ({"ill": 28, "well": 28, "Pending review": 3, "TBD": 1}, 2),
        ({"granted": 20, "refused": 20, "pending": 20}, 3),
        ({"3+4": 20, "4+3": 20, "3+3": 20}, 3),
        ({"737": 20, "747": 20, "777": 20}, 3),
    ],
)
def test_a_pending_label_is_no_class_unless_it_is_as_common_as_one(read, counts, classes):
    labels = np.repeat(list(counts), list(counts.values()))
    frame = pd.DataFrame({"a": np.random.default_rng(0).normal(size=len(labels)), "y": labels})
    assert read(frame).rows["label"].nunique() == classes


def test_a_class_may_have_a_word_such_as_missing_in_its_name():
    names = ["missing_screw", "unknown caller", "open wound"]
    assert new_labels(pd.Series(names, dtype="str"), ["sound", "bent"]).tolist() == names


def test_a_gap_rounds_no_long_number_in_json_lines(tmp_path):
    (file := tmp_path / "a.jsonl").write_text('{"id": 9007199254740993}\n{"id": null}\n')
    assert typed.read_table(file, ".jsonl")["id"].to_pylist() == ["9007199254740993", None]


def test_a_missing_code_in_an_array_is_no_class_either(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.ones((3, 2)), y=[0, 1, -99])
    labels = npz.read(npz.Settings(), tmp_path / "a.npz").rows["label"]
    assert labels.fillna("").tolist() == ["0", "1", ""]


def test_a_new_label_is_a_known_class_a_new_one_or_none():
    unknown = ["pending", "Awaiting review", "TBD", "not_yet_known", "?", "-", "-99", "N/A"]
    given = pd.Series(
        ["ILL", "b,a", "measles", "Measles", "measles", "open", *unknown], dtype="str"
    )
    read = new_labels(given, ["ill", "a,b", "open"]).fillna("").tolist()
    assert read == ["ill", "a,b", *["measles"] * 3, "open", *[""] * len(unknown)]


@pytest.mark.parametrize("name", ["sample_weight", "SampleWeight", "survey wt", "ipw"])
def test_a_rows_weight_is_no_feature_unless_it_is_kept(read, name):
    frame = PLAIN.assign(**{name: PLAIN["a"].abs(), "weight": 70 + PLAIN["a"]})
    source = read(frame)
    assert source.layout.features == ["a", "b", "weight"]
    assert f"{name!r}" in source.notes[0]
    assert name in read(frame, keep=[name]).layout.features
