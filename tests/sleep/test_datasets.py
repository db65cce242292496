"""From a folder or sheet of nights to a data set's rows, with the jobs called in this process."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ambiguity import read_night, storage
from ambiguity.datasets.dataset import Layout
from ambiguity.sleep import recording, source
from ambiguity.sleep.features import night_features
from ambiguity.sleep.simulate import simulate_night
from ambiguity.sleep.specs import RecordingSpec
from ambiguity.sleep.stages import STAGES
from ambiguity.storage import parse
from ambiguity.studies import make_plan
from ambiguity.workflow.runner import PLACES
from tests.sleep.files import noise, write_recording

EPOCHS = 20
STAGED, EEG = simulate_night(EPOCHS, seed=0)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_night(stem, signal=EEG, label="C4-M1", unit="uV"):
    write_recording(Path(f"{stem}.edf"), [(label, signal.ravel(), 100, unit)])
    Path(f"{stem}.txt").write_text("\n".join(STAGED))


def planned(path, **keys):
    data = {"name": "nights", "kind": "sleep", "path": path} | keys
    return make_plan({"datasets": [data]}, Path.cwd() / "config.yaml")


def settings_of(plan):
    return source.READER.parsed(plan.jobs["prepare"]["nights"].spec["entry"])


def prepared(path, **keys):
    """The source, and the table of recordings."""
    plan = planned(path, **keys)
    storage.write_json(PLACES, plan.places)
    parts = []
    rows = []
    for number, job in enumerate(plan.jobs["recording"].values()):
        parts.append(Path(f"work/epochs{number}.arrow"))
        recording.cut_recording(parse(RecordingSpec, job.spec), parts[-1], Path("work/row.arrow"))
        rows.append(storage.read_table(Path("work/row.arrow")))
    return source.read(settings_of(plan), parts), pd.concat(rows).set_index("recording")


def with_rail(rows):
    signal = EEG.copy()
    signal[rows] = np.clip(100 * signal[rows], -500, 500)
    return signal


def test_artefact_is_counted_and_gets_no_row():
    write_night("in/a", with_rail([4, 5, 6]))
    write_night("in/b", noise(30 * EPOCHS))
    data, recordings = prepared("in")
    assert recordings[["used", "artefact", "artefact_reasons"]].to_numpy().tolist() == [
        [17, 3, "3 saturated"],
        [0, 20, "20 noise"],
    ]
    assert data.rows["onset"].tolist() == [30 * i for i in range(EPOCHS) if i not in (4, 5, 6)]
    expected = np.delete(night_features(read_night("in/a.edf")), [4, 5, 6], axis=0)
    assert_allclose(np.vstack(list(data.blocks())), expected)
    assert "b.edf: 100% of the scored epochs are no EEG" in data.notes[-1]


def test_a_cohort_without_any_eeg_is_used_with_a_warning():
    write_night("in/a", noise(30 * EPOCHS))
    data, _ = prepared("in")
    assert len(data.rows) == EPOCHS
    assert "No scored epoch of any night looks like EEG" in data.notes[-1]


def test_a_night_s_warnings_and_notes_reach_the_data_set():
    write_night("in/a", label="EEG Fp1", unit=".V")
    data, recordings = prepared("in")
    assert [note[:29] for note in data.notes] == [
        "a.edf: no channel is a centra",
        "a.edf: channel 'EEG Fp1' has ",
    ]
    assert "unknown unit" in recordings["notes"]["a.edf"]


def test_subjects_that_cannot_be_guessed_need_a_sheet_unless_the_split_is_by_epoch():
    for stem in ("anna/quiet", "anna/loud", "ben/quiet", "ben/loud"):
        write_night(f"in/{stem}")
    with pytest.raises(ValueError, match=r"'anna', by its folder, or of 'loud'.*give a sheet"):
        planned("in")
    assert len(planned("in", group=None).jobs["recording"]) == 4


def test_a_row_of_the_sheet_overrules_the_config_s_offset():
    for stem in "ab":
        write_night(stem)
        Path(f"{stem}.txt").write_text("N2\n" * 5)
    Path("sheet.csv").write_text("recording,hypnogram,offset\na.edf,a.txt,\nb.edf,b.txt,300\n")
    rows = prepared("sheet.csv", offset=60)[0].rows.dropna(subset="label")
    assert rows.groupby("recording")["onset"].min().tolist() == [60, 300]


def test_a_model_of_format_1_gets_the_features_that_it_was_trained_on():
    write_night("a", with_rail([4, 5]))
    night = read_night("a.edf")
    stored = planned("a.edf").jobs["prepare"]["nights"].spec["entry"]
    layout = prepared("a.edf")[0].layout
    now = source.read_new(source.READER.parsed(stored), layout, Path("a.edf"))
    del stored["bands_version"]
    then = source.read_new(source.READER.parsed(stored), layout, Path("a.edf"))
    assert_allclose(then.inputs, night_features(night, bands_version=1))
    assert len(then.layout.features) == then.inputs.shape[1] == 45
    assert_allclose(now.inputs, night_features(night))
    assert pd.Series(then.unfamiliar)[3:7].tolist() == ["", *["no EEG: saturated"] * 2, ""]


def test_a_sheet_s_probabilities_stay_with_their_epochs():
    write_night("a", with_rail([4]))
    values = np.random.default_rng(0).dirichlet(np.ones(5), size=EPOCHS)
    pd.DataFrame(values, columns=STAGES).to_csv("a-yasa.csv")
    Path("sheet.csv").write_text("recording,hypnogram,probabilities\na.edf,a.txt,a-yasa.csv\n")
    data, _ = prepared("sheet.csv")
    order = [STAGES.index(stage) for stage in data.given.classes]
    assert_allclose(data.given.probabilities[:, 0], np.delete(values, 4, axis=0)[:, order])

    plan = planned("sheet.csv")
    layout = replace(data.layout, given_classes=data.given.classes)
    new = source.read_new(settings_of(plan), layout, Path("sheet.csv"))
    assert_allclose(new.given.probabilities[:, 0], values[:, order])
    with pytest.raises(ValueError, match="needs a sheet with the columns recording and prob"):
        source.read_new(settings_of(plan), layout, Path("a.edf"))


@pytest.mark.parametrize(("first", "labels"), [("hypnogram", STAGED), ("hypnogram_ann", "REM")])
def test_further_scorers_are_raters_and_give_the_label_only_without_a_hypnogram(first, labels):
    write_night("a")
    Path("bo.txt").write_text("REM\n" * EPOCHS)
    Path("cy.csv").write_text("onset,duration,stage\n0,570,REM")
    Path("sheet.csv").write_text(
        f"recording,{first},hypnogram_bo,hypnogram_cy\na.edf,a.txt,bo.txt,cy.csv\n"
    )
    data, _ = prepared("sheet.csv")
    assert list(planned("sheet.csv").jobs["compare_raters"]) == ["nights"]
    assert (data.rows["label"].to_numpy() == labels)[:-1].all()
    names = np.array([*data.ratings.classes, "skipped"])
    choices = dict(zip(data.ratings.raters, names[data.ratings.choices.T].tolist(), strict=True))
    assert choices == {
        first.removeprefix("hypnogram_"): STAGED.tolist(),
        "bo": ["REM"] * EPOCHS,
        "cy": ["REM"] * 19 + ["skipped"],
    }


@pytest.mark.parametrize(("version", "channel"), [(1, "EEG Fp1-CLE"), (2, "EEG C3-CLE")])
def test_a_stored_model_keeps_the_default_channel_that_it_was_trained_on(version, channel):
    signals = [(label, EEG.ravel(), 100) for label in ("EEG Fp1-CLE", "EEG C3-CLE")]
    settings = source.Settings(features="bands", frequencies=[], lags=[], bands_version=version)
    new = source.read_new(settings, Layout([0], "float32"), write_recording(Path("a.edf"), signals))
    assert new.notes == [f"a.edf: channel {channel}, 100 Hz."]
