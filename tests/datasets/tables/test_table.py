import numpy as np
import pandas as pd
import pytest

from ambiguity.datasets.config import TableEntry
from ambiguity.datasets.conversion import converter
from ambiguity.datasets.dataset import Layout
from ambiguity.datasets.tables import table
from ambiguity.datasets.tables.sheets import parquet_bytes

N = 300


@pytest.fixture
def trial():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "dose": np.where(np.arange(N) % 100 == 6, np.nan, rng.normal(size=N)),
            "age": rng.integers(18, 90, N),
            "site": rng.choice(["north", "south", None], N),
            "smokes": rng.random(N) < 0.5,
            "Outcome": np.sort(rng.choice(["None", "007", "ill"], N)),
        }
    )


@pytest.fixture
def read(tmp_path):
    def read(frame, **given):
        frame.to_csv(path := tmp_path / "trial.csv", index=False)
        settings = TableEntry(name="trial", kind="table", path=path, **{"label": "outcome"} | given)
        return table.read(table.READER.parsed(settings.spec()), path)

    return read


def test_numbers_stay_categories_become_indices_and_labels_keep_their_spelling(read, trial):
    source = read(trial)
    assert source.layout.features == ["dose", "age", "site", "smokes"]
    assert source.layout.categories == {"site": ["north", "south"], "smokes": ["False", "True"]}
    expected = trial.assign(site=trial["site"].map({"north": 0, "south": 1})).iloc[:, :4]
    np.testing.assert_array_equal(source.inputs, expected.to_numpy(float))
    assert source.rows["label"].tolist() == trial["Outcome"].tolist()
    assert source.rows["id"].tolist() == [str(row + 1) for row in range(N)]
    assert source.notes == []


def test_declared_columns_are_no_features_and_metadata_cannot_shadow_a_key(read, trial):
    codes = [f"{row:03}" for row in range(N)]
    trial = trial.assign(code=codes, ward="01", part="test", input=1, junk=["oops"] + [1] * (N - 1))
    declared = {"id": "code", "group": "Ward", "split": "PART", "ignore": "junk"}
    source = read(trial, metadata=["age", "input"], **declared)
    assert source.layout.features == ["dose", "site", "smokes"]
    assert source.rows.iloc[7].to_dict() == {
        "id": "007",
        "label": trial["Outcome"][7],
        "group": "01",
        "PART": "test",
        "age": trial["age"][7],
        "metadata_input": 1,
    }


@pytest.mark.parametrize(
    ("name", "values", "note"),
    [
        ("n", np.arange(N)[::-1] + 1000, "Left out as identifiers: 'n'"),
        ("PatientID", np.arange(N) ** 2, "Left out as identifiers: 'PatientID'"),
        ("patient", [f"P{row // 5}" for row in range(N)], "identifiers that repeat"),
        ("code", [f"X{row % 250:x}Y" for row in range(N)], "codes that seldom repeat"),
        ("nothing", None, "Left out as empty: 'nothing'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_column_that_is_no_feature_is_left_out_with_a_note(read, trial, name, values, note):
    source = read(trial.assign(**{name: values}))
    assert name not in source.layout.features
    assert [note in each for each in source.notes] == [True]


def test_quantities_are_not_mistaken_for_identifiers(read, trial):
    more = {
        "income": np.arange(N) * 137 % 301 * 100,
        "lipid": trial["age"],
        "site_id": trial["age"] % 3,
    }
    assert read(trial.assign(**more)).layout.features[-3:] == list(more)


def test_spellings_that_nearly_match_are_one_class_group_or_category(read, trial):
    trial["ward"] = [f"W{row % 30}" for row in range(N)]
    clean = read(trial, group="ward")
    trial.loc[N - 1, "Outcome"] = "Ill "
    trial.loc[trial["site"].eq("north").idxmax(), "site"] = "NORTH."
    trial.loc[0, "ward"] = "w 0"
    source = read(trial, group="ward")
    pd.testing.assert_frame_equal(source.rows, clean.rows)
    np.testing.assert_array_equal(source.inputs, clean.inputs)
    assert [note.partition(" If")[0] for note in source.notes] == [
        "In 'Outcome', we read 'Ill' as 'ill'.",
        "In 'ward', we read 'w 0' as 'W0'.",
        "In 'site', we read 'NORTH.' as 'north'.",
    ]


@pytest.mark.parametrize(
    "values",
    [
        ["A", "a", "b"],
        ["AA", "Aa", "aa"],
        ["007", "7", "7.5"],
        ["250", "250.0", "250.1"],
        ["1 2", "12", "x"],
    ],
)
def test_spellings_that_may_mean_different_things_stay_apart(read, trial, values):
    source = read(trial.assign(Outcome=values * (N // 3)))
    assert source.rows["label"][:3].tolist() == values


def test_a_declared_category_keeps_its_spellings(read, trial):
    source = read(trial.assign(Outcome=["CO", "Co", "Ni"] * (N // 3)), categorical="outcome")
    assert source.rows["label"][:3].tolist() == ["CO", "Co", "Ni"]


def as_frame(source):
    return pd.DataFrame(source.inputs, columns=source.layout.features)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["12 mg", "1.5mg", "3 MG", None], [12, 1.5, 3, np.nan]),
        (["1 year", "20 years", "NA"], [1, 20, np.nan]),
        (["22.5 kg/m2", "31 kg/m2"], [22.5, 31]),
        (["<0.01", "0.01", "0.25", "> 90", "≤2", ">=3"], [0.005, 0.01, 0.25, 90.5, 2, 3]),
        (["120 mm Hg", "80 mm Hg"], [120, 80]),
        (["5 x10^9/L", "7.5 x10^9/L"], [5, 7.5]),
        (["<5 ng/ml", "5 ng/ml"], [4.5, 5]),
        (["1.5", "?", "2.5", " "], [1.5, np.nan, 2.5, np.nan]),
    ],
)
def test_numbers_with_a_unit_or_a_bound_are_numbers(trial, tmp_path, suffix, cells, numbers):
    path = tmp_path / f"t.{suffix}"
    getattr(trial.assign(level=cells * (N // len(cells))), f"to_{suffix}")(path, index=False)
    source = table.read(table.Settings(label="Outcome"), path)
    assert "level" not in source.layout.categories
    np.testing.assert_allclose(as_frame(source)["level"][: len(cells)], numbers)


@pytest.mark.parametrize(
    "cells",
    [
        ["<=50K", ">50K"],
        ["<18", "18-65", ">65"],
        ["1st", "2nd", "3rd"],
        ["3G", "4G", "5G"],
        [f"{row}{'ABC'[row % 3]}" for row in range(30)],
        [f"V{row}" for row in range(5)] + [str(row) for row in range(145)],
    ],
)
def test_brackets_and_codes_stay_categories(read, trial, cells):
    source = read(trial.assign(level=cells * (N // len(cells))))
    assert source.layout.categories["level"] == sorted(cells)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([f"{row} {'mg' if row % 2 else 'g'}" for row in range(N)], "in g, mg, but not all in one"),
        ([f"{row}{' mg' if row % 2 else ''}" for row in range(N)], "in mg, but not all in one"),
        ([f"{row} {'mW' if row % 2 else 'MW'}" for row in range(N)], "in MW, mW, but not all"),
        ([row if row % 3 else "not done" for row in range(N)], "also 'not done'"),
        ([row + 0.5 if row % 5 else f"about {row}" for row in range(N)], "also 'about 0'"),
    ],
)
def test_a_quantity_that_is_unclear_is_refused_with_the_settings(read, trial, cells, cause):
    with pytest.raises(ValueError, match=rf"{cause}.*--categorical.*--ignore"):
        read(trial.assign(level=cells))


def test_new_rows_may_lack_the_unit_but_not_have_another(read, trial, tmp_path):
    layout = read(trial[["Outcome"]].assign(level=[f"{row**2} mg" for row in range(N)])).layout

    def read_new(cell):
        (tmp_path / "new.csv").write_text(f"level,note\n{cell},x\n")
        found = table.read_new(table.Settings(), layout, tmp_path / "new.csv")
        return converter(found.layout, layout)(found.inputs).item()

    assert [read_new(cell) for cell in ("12 mg", "12", "<1 mg")] == [12, 12, 0.5]
    with pytest.raises(ValueError, match="'level' has the unit g, and training had mg"):
        read_new("12 g")


@pytest.mark.parametrize("given", [{}, {"ignore": "id"}])
def test_a_column_called_id_is_the_id(read, trial, tmp_path, given):
    ids = [f"{row:04}" for row in range(N, 0, -1)]
    source = read(trial.assign(ID=ids), **given)
    assert (source.rows["id"].tolist(), source.notes) == (ids, [])
    trial[:3].assign(Id=[9, 9, 4]).to_csv(new := tmp_path / "new.csv", index=False)
    assert table.read_new(table.Settings(), source.layout, new).rows["id"].tolist() == list("994")


def test_an_id_that_repeats_is_kept_beside_the_row_numbers(read, trial):
    source = read(trial.assign(id=np.arange(N) // 2))
    assert source.rows["metadata_id"].tolist() == [row // 2 for row in range(N)]
    assert source.notes == ["'id' does not tell the rows apart, so the results' `id` counts them."]
    with pytest.raises(ValueError, match="ids are not unique: 1"):
        read(trial.assign(id=np.arange(N).clip(1)))


@pytest.mark.parametrize("index", [pd.RangeIndex(900, 0, -3), pd.Index(np.arange(N) ** 2)])
def test_a_named_index_is_a_column(trial, tmp_path, index):
    indexed = trial.set_index(index.rename("id"))
    indexed.to_parquet(tmp_path / "file.parquet")
    (tmp_path / "frame.parquet").write_bytes(parquet_bytes(indexed))
    for name in ("file.parquet", "frame.parquet"):
        source = table.read(table.Settings(label="Outcome"), tmp_path / name)
        assert source.rows["id"].tolist() == list(map(str, index))


def test_merged_cells_keep_their_group_and_their_remains_in_text_are_refused(read, trial, tmp_path):
    visits = trial.assign(patient=np.arange(N) // 3, visit=np.arange(N) % 3)
    visits.set_index(["patient", "visit"]).to_excel(path := tmp_path / "t.xlsx")
    source = table.read(table.Settings(label="Outcome", group="patient"), path)
    assert source.rows["group"].tolist() == [str(row // 3) for row in range(N)]
    with pytest.raises(ValueError, match="fill the column down"):
        read(pd.read_excel(path, engine="openpyxl", keep_default_na=False), group="patient")


@pytest.mark.parametrize(
    ("change", "given", "message"),
    [
        ({}, {"label": "dose"}, "'dose' is continuous"),
        ({"price": np.arange(N) ** 2 // 200}, {"label": "price"}, "'price' is continuous"),
        ({"name": [f"n{row}" for row in range(N)]}, {"label": "name"}, "too many to be classes"),
        ({"Outcome": None}, {}, "is empty in every row"),
        ({}, {"label": "Outcom"}, "Did you mean 'Outcome'"),
        ({}, {"ignore": "agee"}, "Did you mean 'age'"),
        ({}, {"group": "Outcome"}, "cannot be more than the label"),
        ({}, {"id": "site"}, "the id 'site' is empty in data row"),
        ({"age": np.inf}, {}, "'age' is infinite in data row 1"),
        ({}, {"ignore": ["dose", "age", "site", "smokes"]}, "no column is left"),
    ],
)
def test_what_cannot_be_studied_is_refused_with_the_reason(read, trial, change, given, message):
    with pytest.raises(ValueError, match=rf"^trial\.csv: .*{message}"):
        read(trial.assign(**change), **given)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_new_rows_match_by_name_whatever_else_the_file_holds(read, trial, tmp_path, suffix):
    source, path = read(trial), tmp_path / f"new.{suffix}"
    new = trial.iloc[5:9, 3::-1].rename(columns=str.upper).assign(junk=["1", "2", "3", "oops"])
    getattr(new, f"to_{suffix.replace('xlsx', 'excel')}")(path, index=False)
    found = table.read_new(table.Settings(id="absent"), source.layout, path)
    inputs = converter(found.layout, source.layout)(found.inputs)
    np.testing.assert_allclose(inputs, source.inputs[5:9])
    assert (found.rows["id"].tolist(), found.notes) == (["1", "2", "3", "4"], [])


def test_new_rows_keep_their_ids_and_say_what_the_model_cannot_use(read, trial, tmp_path):
    layout, path = read(trial).layout, tmp_path / "new.csv"

    def read_new(content):
        path.write_text(content)
        return table.read_new(table.Settings(id="code"), layout, path)

    found = read_new("code,dose,age,site,smokes\n007,,40,12,\n")
    assert found.rows["id"].tolist() == ["007"]
    assert found.notes == ["In 1 row, 'site' has a value that training did not see: 12."]
    with pytest.raises(ValueError, match="lacks columns that the model needs: 'age', 'smokes'"):
        read_new("dose,site\n1,north\n")
    with pytest.raises(ValueError, match="'age' must hold numbers, got 'old'"):
        read_new("dose,age,site,smokes\n1,old,north,True\n")


def test_a_spreadsheet_error_is_no_class_nor_is_na_unless_the_label_is_declared(read, trial):
    trial.loc[0, "Outcome"] = "#N/A"
    trial.loc[1, "Outcome"] = "NA"
    source = read(trial)
    assert source.rows["label"][:2].isna().all()
    (note,) = source.notes
    assert note.startswith("In 'Outcome', we read 'NA' as no label.")
    assert read(trial, categorical="outcome").rows["label"][:2].fillna("").tolist() == ["", "NA"]


@pytest.mark.parametrize(
    ("classes", "gap"), [(["NA", "0", "1"], ""), (["NA", "ill", "well"], "NA")]
)
def test_a_common_na_is_no_class_where_the_file_shows_that(read, trial, classes, gap):
    source = read(
        trial.assign(Outcome=classes * (N // 3), dose=trial["dose"].astype(object).fillna(gap))
    )
    assert set(source.rows["label"].dropna()) == {*classes[1:]}


@pytest.mark.parametrize("classes", [["NA", "ill"], ["EU", "NA", "AS"], ["NA", "ill", "well"]])
def test_na_is_a_class_where_it_can_hardly_be_a_gap(read, trial, classes):
    assert set(read(trial.assign(Outcome=classes * (N // len(classes)))).rows["label"]) == {
        *classes
    }


@pytest.mark.parametrize(
    ("classes", "is_noted"),
    [
        (["ill", "old", "ill;old"], True),
        (["['a', 'b']", "['b', 'c']", "['a', 'c']"], True),
        (["Asian/Pacific", "white", "black"], False),
        (["mild, early", "severe, late", "none"], False),
    ],
)
def test_several_labels_in_a_cell_are_pointed_out(read, trial, classes, is_noted):
    notes = read(trial.assign(Outcome=classes * (N // 3))).notes
    assert any("several labels a sample" in note for note in notes) == is_noted


def test_codes_are_categories_where_the_config_says_so(read, trial):
    trial["stage"] = ["3a"] + ["1", "2"] * 149 + ["1"]
    with pytest.raises(ValueError, match=r"also '3a'.*`categorical: \[stage\]`"):
        read(trial)
    assert read(trial, categorical="Stage").layout.categories["stage"] == ["1", "2", "3a"]
    assert len(read(trial, categorical=["stage", "dose"]).layout.categories["dose"]) == 297


def test_codes_alone_point_to_the_flag_for_text(read, trial):
    with pytest.raises(ValueError, match=r"no column is left.*--text"):
        read(trial[["Outcome"]].assign(review=[f"X{row:x}Y" for row in range(N)]))


def test_an_empty_row_changes_no_id_in_training_and_is_counted_in_new_rows(read, trial, tmp_path):
    source = read(trial.reindex([0, -1, *range(1, N)]))
    assert source.rows["id"][:3].tolist() == ["1", "2", "3"]
    assert source.rows["data_row"][:3].tolist() == [1, 3, 4]
    found = table.read_new(table.Settings(), source.layout, tmp_path / "trial.csv")
    assert found.rows["id"].tolist() == source.rows["data_row"].astype("str").tolist()


@pytest.mark.parametrize(
    "row",
    [
        "70,125;4758;Zürich;True;1;2",
        "70.125;4,758;Zürich;True;1;2",
        "70,125;4.758;Zürich;True;1;2",
        "70,125;4758;Zu\u0308rich;1;TRUE;2.0",
        "70,125;4758;ZÜRICH;yes;yes;2",
    ],
)
def test_one_new_row_is_read_in_the_light_of_the_stored_columns(read, tmp_path, row):
    old = {
        "weight": [60.5, 90.5],
        "cost": [400, 5000],
        "city": ["Gent", "Zürich"],
        "smokes": [False, True],
        "drinks": [0, 1],
        "stage": [1, 2],
    }
    layout = read(pd.DataFrame(old).assign(outcome=["a", "b"]), categorical="stage").layout
    (tmp_path / "new.csv").write_text(f"{';'.join(old)}\n{row}\n", encoding="utf-8")
    found = table.read_new(table.Settings(), layout, tmp_path / "new.csv")
    assert converter(found.layout, layout)(found.inputs).tolist() == [[70.125, 4758, 1, 1, 1, 1]]
    assert found.notes == []


@pytest.mark.parametrize("magnitudes", [{}, {"cost": [1, 5000]}])
def test_a_new_value_that_fits_both_readings_is_still_refused(tmp_path, magnitudes):
    (tmp_path / "new.csv").write_text("cost;note\n4,758;x\n")
    layout = Layout([1], "float64", ["cost"], magnitudes=magnitudes)
    with pytest.raises(ValueError, match=r"may mean 4758 or 4\.758"):
        table.read_new(table.Settings(), layout, tmp_path / "new.csv")


def test_codes_one_and_two_are_not_taken_for_flags(tmp_path):
    (tmp_path / "new.csv").write_text("smokes\n1\n2\n")
    layout = Layout([1], "float64", ["smokes"], {"smokes": ["no", "yes"]})
    (note,) = table.read_new(table.Settings(), layout, tmp_path / "new.csv").notes
    assert note == "In 2 rows, 'smokes' has a value that training did not see: 1, 2."
