"""New rows as they really come: with bad cells, odd dates, and labels that are no classes."""

import unicodedata

import numpy as np
import pandas as pd
import pytest

from ambiguity import SelectiveClassifier
from ambiguity.commands.adapt import write_config
from ambiguity.datasets import npz
from ambiguity.datasets.dataset import Dataset, Layout
from ambiguity.datasets.tables import table
from ambiguity.decisions.stored import open_run
from ambiguity.workflow import paths
from ambiguity.workflow.reading import read_config
from benchmarks.jobs import run_jobs

pytestmark = pytest.mark.filterwarnings("ignore:The (new data|recent calls|labels)")
DAY_FIRST = "%d/%m/%Y"


def stays(size, seed, start="2022-01-01", days=700):
    """Those who come at a weekend or stay long are ill. A tenth has no date of a call."""
    rng = np.random.default_rng(seed)
    came = pd.Series(pd.Timestamp(start) + pd.to_timedelta(rng.integers(0, days, size), "D"))
    length, dose = rng.integers(1, 15, size), rng.normal(50, 10, size).round(1)
    risk = 3 * (came.dt.day_of_week >= 5) + length / 4 + (dose - 50) / 5
    chance = 1 / (1 + np.exp(-6 * (risk - 2.7)))
    return pd.DataFrame(
        {
            "came": came.dt.strftime(DAY_FIRST),
            "left": (came + pd.to_timedelta(length, "D")).dt.strftime(DAY_FIRST),
            "called": came.dt.strftime("%Y-%m-%d").mask(rng.random(size) < 0.1),
            "dose": dose,
            "p_ill": chance.round(4),
            "outcome": np.where(rng.random(size) < chance, "ill", "well"),
        }
    )


def spoilt(frame, **cells):
    """With one cell of its own in each of the first rows."""
    frame = frame.astype(object)
    for row, (name, cell) in enumerate(cells.items()):
        frame.loc[row, name] = cell
    return frame


def notes_of(results, dataset):
    return " ".join(Dataset(results.folder / paths.DATASET.format(key=dataset)).notes)


NEW = stays(300, 1)
FURTHER = spoilt(NEW, came="TBD", dose="high", left="01/01/1970")
FURTHER.loc[200:249, "outcome"] = "pending"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stays")
    stays(900, 0).to_csv(folder / "old.csv", index=False)
    FURTHER.to_csv(folder / "further.csv", index=False)
    old = {"name": "old", "kind": "table", "path": "old.csv", "label": "outcome"}
    old["probabilities"] = "p_ill"
    further = old | {"name": "further", "path": "further.csv", "like": "old", "split": {"test": 1}}
    study = {"dataset": "old", "model": "given", "risk": 0.1, "test_on": ["further"]}
    return run_jobs({"datasets": [old, further], "uncertainty": study}, folder)


@pytest.mark.parametrize("days", [1, 700])
def test_later_dates_are_normal_even_if_all_are_of_one_day(results, days):
    decided = results.predict(stays(300, 2, "2031-03-05", days))
    assert decided["refer"].mean() < 0.2
    assert (decided["refer_reason"] == "unfamiliar").mean() < 0.02


@pytest.mark.parametrize("cell", [None, "01/01/1970", "1900-01-01", "9999-12-31", "2099-12-31"])
def test_dates_that_are_none_are_referred_and_their_column_is_named(results, cell):
    decided = results.predict(NEW.assign(came=cell))
    assert (decided["refer_reason"] == "unfamiliar").all()
    assert decided["unfamiliar_because"].str.contains("came").all()


def test_no_accuracy_is_estimated_where_no_row_could_be_read(results):
    assert results.predict(NEW.assign(came="01/01/1970")).attrs["estimated_accuracy"] is None


def test_a_date_that_was_seldom_missing_and_now_always_is_holds_the_batch(results):
    decided = results.predict(NEW.assign(called=None))
    assert decided["refer"].all()
    assert "called" in decided.attrs["differences"]


@pytest.mark.parametrize("left", ["01/01/2021", "01/01/2026"])
def test_the_time_between_two_dates_has_a_range(results, left):
    because = results.predict(spoilt(NEW, left=left))["unfamiliar_because"]
    assert because[0].startswith("left (days from came) is ")
    assert because[0].endswith("training had 1 to 14")


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *(("dose", cell) for cell in ("high", "50 g", "50,5", np.inf, [1, 2], {"a": 1}, 10**30)),
        *(("came", cell) for cell in ("TBD", "31/02/2023", "24-07-22", "31/12/9999", 45000)),
        *(("p_ill", cell) for cell in (None, "error", 1.7)),
    ],
)
def test_one_bad_cell_refers_its_own_row_and_changes_no_other(results, name, cell):
    frame = NEW.assign(**{name: pd.Series([cell, *NEW[name][1:]], dtype=object)})
    decided, clean = results.predict(frame), results.predict(NEW)
    assert decided["refer_reason"][0] == "unfamiliar"
    assert name in decided["unfamiliar_because"][0]
    pd.testing.assert_frame_equal(decided[1:], clean[1:])
    assert decided["refer"].mean() < 0.2


def test_numbers_may_come_as_text_and_a_column_without_any_names_no_file(results):
    whole = NEW.assign(dose=NEW["dose"].astype(int))
    pd.testing.assert_frame_equal(
        results.predict(whole.astype({"dose": str})), results.predict(whole)
    )
    with pytest.raises(ValueError, match=r"^the data frame: column 'dose' must hold numbers"):
        results.predict(NEW.assign(dose="high"))


def test_a_test_set_is_decided_as_predict_decides_it(results):
    tested = results.table("predictions").query("test_set == 'further'").set_index("id")
    decided = results.predict(results.folder / "further.csv").set_index("id").loc[tested.index]
    assert len(tested) == 250
    assert (tested["refer_reason"][:3] == "unfamiliar").all()
    assert tested["refer"].mean() < 0.2
    for name in ("refer_reason", "unfamiliar_because"):
        assert tested[name].tolist() == decided[name].tolist()
    assert "'pending'" in notes_of(results, "further")


def test_a_pending_label_judges_nothing_and_a_new_class_is_an_error(results, tmp_path):
    def with_label(label):
        return NEW.assign(outcome=NEW["outcome"].mask(NEW.index % 3 == 0, label))

    empty, pending, new = (
        results.predict(with_label(each)).attrs for each in (None, "pending", "flu")
    )
    for name in ("labelled", "accuracy", "promise"):
        assert pending[name] == empty[name]
    assert (pending["labelled"], new["labelled"], new["promise"]) == (200, 300, "broken")
    assert ("'pending'" in str(pending["notes"]), "'flu'" in str(new["notes"])) == (True, True)
    results.monitor(with_label("pending"), out=tmp_path)
    assert "count as having no label" in (tmp_path / "report.html").read_text("utf-8")


def test_monitor_keeps_a_column_called_label_apart_from_the_labels(results, tmp_path):
    found = results.monitor(NEW.assign(label=["a", "b"] * 150), out=tmp_path, by="label")
    assert found["batch"].tolist() == ["a", "b"]
    assert found["accuracy"].mean() == pytest.approx(results.predict(NEW).attrs["accuracy"])


def test_monitor_reads_the_time_as_training_did(results, tmp_path):
    frame = NEW.assign(came=["01/03/2024", "02/03/2024", "01/02/2024"] * 100)
    frame.loc[0, "came"] = "TBD"
    found = results.monitor(frame, out=tmp_path, time="Came")
    assert found["batch"].tolist() == ["2024-02-01", "2024-03-01", "2024-03-02", "not recorded"]
    assert found["size"].tolist() == [100, 99, 100, 1]


def test_adapt_learns_a_new_class_and_a_new_spelling_but_nothing_pending_or_unreadable(tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
    stays(200, 0)[["came", "dose", "outcome"]].to_csv(tmp_path / "old.csv", index=False)
    entry = {"name": "old", "kind": "table", "path": "../old.csv", "label": "outcome"}
    config = {"datasets": [entry], "uncertainty": {"dataset": "old", "model": "stack"}}
    old = run_jobs(config, tmp_path / "old")
    frame = NEW[:150].assign(
        came=pd.to_datetime(NEW["came"], dayfirst=True).dt.strftime("%m/%d/%Y")
    )
    frame["outcome"] = frame["outcome"].mask(frame["dose"] > 58, "flu")
    frame.loc[100:, "outcome"] = "pending"
    spoilt(frame, dose="high").to_csv(tmp_path / "new.csv", index=False)
    written = write_config(open_run(old.folder, None), tmp_path / "new.csv", tmp_path / "new")
    adapted = run_jobs(read_config(written), tmp_path / "new")
    assert adapted.table("datasets")["label"].tolist() == ["flu", "ill", "well"]
    assert adapted.table("uncertainty")["test_size"].item() == 99
    notes = notes_of(adapted, "old")
    assert all(word in notes for word in ("'pending'", "'flu'", "dose is 'high'"))
    layout = open_run(adapted.folder, None).decider.trained.layout
    assert layout.date_spellings == {"came": ["%m/%d/%Y"]}


def test_the_estimator_refers_a_bad_cell_and_warns_where_it_must_answer():
    old = stays(150, 0)
    model = SelectiveClassifier(risk=0.3).fit(old[["dose", "p_ill"]], old["outcome"])
    frame = spoilt(NEW[["dose", "p_ill"]], dose="high")
    decided = model.decide(frame)
    assert decided["unfamiliar_because"][0] == "dose is 'high', which is no clear number"
    assert decided["refer"].mean() < 0.5
    with pytest.warns(UserWarning, match="would refer 1 row, as dose is 'high'"):
        model.predict(frame)


def test_an_infinite_value_in_an_array_rules_out_its_own_row():
    source = npz.read_new(npz.Settings(), Layout([2], "float64"), np.array([[1, np.inf], [2, 3]]))
    assert source.unfamiliar.tolist() == [npz.NOT_FINITE, ""]
    assert source.inputs[1].tolist() == [2, 3]


@pytest.mark.parametrize(("old", "new"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_text_is_the_same_however_its_accents_are_encoded(old, new):
    words = np.random.default_rng(0).choice(["été", "livré", "abîmé", "côté", "한국어"], (40, 5))
    texts = [" ".join(row) for row in words]

    def frame(form):
        return pd.DataFrame({"note": [unicodedata.normalize(form, text) for text in texts]})

    source = table.read_features(table.Settings(), frame(old), are_needed=True)
    later = table.read_new(table.Settings(), source.layout, frame(new))
    assert source.texts["note"].tolist() == later.texts["note"].tolist() == texts
