import numpy as np
import pandas as pd
import pytest

from ambiguity.config.table import Table
from ambiguity.datasets.conversion import converter
from ambiguity.datasets.dataset import Layout
from ambiguity.datasets.sources import table
from ambiguity.datasets.sources.kinds import settings_for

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
        settings = Table(name="trial", kind="table", path=path, **{"label": "outcome"} | given)
        return table.read(settings_for(table, settings.spec()), path)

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
        ("patient", [f"P{row // 5}" for row in range(N)], "may be the `group`"),
        ("remark", [f"seen on day {row % 250}" for row in range(N)], "free text: 'remark'"),
        ("nothing", None, "Left out as empty: 'nothing'"),
        ("level", [f"{row} mg" for row in range(N)], "such as '0 mg', so it is left out"),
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


@pytest.mark.parametrize("kind", ["quantity", "code", "missing"])
def test_a_column_that_gives_the_label_away_is_named(read, trial, kind):
    rng = np.random.default_rng(1)
    ill, noise = trial["Outcome"] == "ill", rng.random(N)
    leak = {
        "quantity": ill + noise,
        "code": [f"c{code}" for code in 2 * rng.integers(20, size=N) + ill],
        "missing": np.where(ill, noise, np.nan),
    }[kind]
    (note,) = read(trial.assign(Outcome=ill, leak=leak)).notes
    assert "given away by 'leak'." in note


def test_a_useful_column_is_no_leak_even_for_a_rare_class(read, trial):
    ill = np.arange(N) < 15
    signal = 2 * ill + np.random.default_rng(1).normal(size=N)
    assert read(trial.assign(Outcome=ill, signal=signal)).notes == []


def test_duplicates_are_counted_with_their_conflicts(read, trial):
    trial = trial.dropna(subset="dose")
    (note,) = read(pd.concat([trial, trial[:5], trial[5:7].assign(Outcome="ill")])).notes
    assert note.startswith("7 rows are duplicates of another in every feature, 2 of them with a")


def test_spellings_that_nearly_match_are_pointed_out(read, trial):
    trial.loc[0, "Outcome"], trial.loc[1, "site"] = "Ill", "north."
    assert read(trial).notes == [
        "In 'Outcome', these count as different values: 'Ill' and 'ill'.",
        "In 'site', these count as different values: 'north' and 'north.'.",
    ]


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


def test_a_spreadsheet_error_is_no_class_and_na_is_one_with_a_warning(read, trial):
    trial.loc[0, "Outcome"] = "#N/A"
    trial.loc[1, "Outcome"] = "NA"
    source = read(trial)
    assert source.rows["label"][:2].fillna("").tolist() == ["", "NA"]
    (note,) = source.notes
    assert note.startswith("'NA' counts as a class, but may mean that the label is missing.")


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
    with pytest.raises(ValueError, match="'dose' has 297 values; the most"):
        read(trial, categorical=["stage", "dose"])


def test_text_alone_points_to_what_can_be_studied(read, trial):
    with pytest.raises(ValueError, match=r"no column is left.*embeddings.*--probabilities"):
        read(trial[["Outcome"]].assign(review=[f"seen {row} times" for row in range(N)]))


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
