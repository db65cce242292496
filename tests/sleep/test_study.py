"""Nights of EEG, from a sheet of recordings to the report, the worklists and `predict`."""

import shutil
import subprocess
import sys
from datetime import datetime, timedelta

import edfio
import mne
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score, recall_score

from ambiguity import read_night, storage
from ambiguity.commands.predict import predict
from ambiguity.datasets.dataset import Dataset
from ambiguity.report.contents import ShownSection
from ambiguity.sleep import simulate, source
from ambiguity.sleep.features import night_features
from ambiguity.sleep.signals.header import read_header
from ambiguity.sleep.simulate import simulate_night
from ambiguity.sleep.specs import SimulateNightsSpec
from ambiguity.studies import make_plan
from tests.sleep.files import START, noise, write_recording

EPOCHS, FLAT, BUDGET = 80, [3, 4], 5
SHEET = """recording,hypnogram,subject,device,split
anna 1.edf,anna 1.txt,anna,Grael,train
anna 2.edf,anna 2.txt,anna,Grael,train
ben.edf,ben.txt,ben,Somno,train
=$cy$.edf,=$cy$.txt,cy,Somno,test
cut.edf,cut.txt,dee,Somno,train
gone.edf,,eve,Somno,train
"""
DATA = {"name": "nights", "kind": "sleep", "path": "cohort.csv"}


def write_night(folder, name, seed, scored=EPOCHS):
    stages, signal = simulate_night(EPOCHS, seed)
    signal[FLAT] = 0
    (folder / f"{name}.txt").write_text("\n".join(stages[:scored]))
    return write_recording(folder / f"{name}.edf", [("EEG C4-M1", signal.ravel(), 100)])


def planned(folder, **data):
    return make_plan({"data_dir": "data", "datasets": [DATA | data]}, folder / "config.yaml")


def specs(plan):
    return {key: job.spec for key, job in plan.jobs["recording"].items()}


@pytest.fixture(scope="module")
def study(new_project):
    project = new_project()
    for seed, name in enumerate(["anna 1", "anna 2", "ben", "=$cy$"]):
        write_night(project.folder, name, seed)
    write_night(project.folder, "cut", 9, scored=40)
    (project.folder / "cohort.csv").write_text(SHEET)
    config = {
        "datasets": [DATA | {"on_error": "skip", "split": "split"}],
        "uncertainty": [{"dataset": "nights", "passes": 20, "review": BUDGET, "score": "variance"}],
    }
    tables = [f"tables/{name}.arrow" for name in ("predictions", "review", "uncertainty")]
    project.run(config, "sleep", *tables)
    return project


def test_each_recording_has_its_row_and_a_bad_one_its_cause(study):
    table = study.table("recordings").set_index("recording")
    good = table[table["problem"].isna()]
    assert good["subject"].tolist() == ["anna", "anna", "ben", "cy"]
    assert (good[["channel", "rate", "used", "flat"]] == ["EEG C4-M1", 100, 78, 2]).all(axis=None)
    assert "1200 s (40 epochs) and the recording 2400 s" in table["problem"]["cut.edf"]
    assert "gone.edf: no such file" in table["problem"]["gone.edf"]
    assert str(study.folder) not in "".join(table["problem"].dropna())


def test_the_report_lists_the_skipped_and_draws_the_test_night(study):
    page = (study.out / "work/sections/sleep/section.json").read_text()
    assert "Recordings that were skipped" in page
    assert "cut.txt with cut.edf: the scoring lasts" in page
    drawn = {path.stem for path in study.out.glob("work/sections/sleep/*.png")}
    names = ["features-by-stage", "covariances-by-stage", "night-cy-edf"]
    names += ["confusions", "doubtful-epochs"]
    assert drawn == {f"nights-{name}" for name in names}


def test_whatever_names_or_draws_a_night_is_confidential(study):
    section = ShownSection.read(study.out / "work/sections/sleep", is_open=True)
    shared = section.part(confidential=False)
    for name in [".edf", "anna", "$cy$", "doubtful-epochs", "REM latency"]:
        assert name not in repr([shared.blocks, shared.findings])
        assert name in repr(section.part(confidential=True).blocks)
    assert "4 recordings of 3 subjects gave 312 epochs of 30 s. 2 more were skipped." in repr(
        shared
    )


def test_predictions_keep_each_epoch_s_stage_time_and_metadata(study):
    table, live = study.table("predictions"), np.delete(np.arange(EPOCHS), FLAT)
    assert table["label"].tolist() == simulate_night(EPOCHS, 3)[0][live].tolist()
    assert table["onset"].tolist() == (30 * live).tolist()
    assert table["clock"][[0, 3]].tolist() == ["23:58:00", "00:00:30"]
    assert set(zip(table["group"], table["device"], strict=True)) == {("cy", "Somno")}
    assert table["correct"].mean() > 0.5


def test_the_covariances_shown_are_those_of_the_scaled_features(study):
    stems = [study.folder / name for name in ["anna 1", "anna 2", "ben", "=$cy$"]]
    nights = [read_night(f"{stem}.edf", f"{stem}.txt") for stem in stems]
    features = np.vstack([night_features(night)[~night.flat, :15] for night in nights])
    stages = np.hstack([night.stages[~night.flat] for night in nights])
    table = storage.read_table(study.out / "work/stage_features/nights/stage_features.arrow")
    shown = np.stack(table[table["stage"] == "N2"]["covariance"].tolist())
    expected = np.cov((features / features.std(axis=0))[stages == "N2"].T)
    np.testing.assert_allclose(shown, expected, atol=1e-4)


def test_the_worklist_keeps_its_budget_and_lies_over_the_recording(study):
    review, folder = study.table("review"), study.out / "worklists/nights"
    counts = review.groupby("reason").size()
    assert counts["ambiguous"] == BUDGET >= counts["disagrees"]
    sheet = pd.read_csv(folder / "cy-review.csv")
    assert sheet["onset"].tolist() == sorted(set(review["onset"]))
    assert (sheet["epoch"] == sheet["onset"] // 30 + 1).all()
    clock = [f"{START + timedelta(seconds=onset):%H:%M:%S}" for onset in sheet["onset"]]
    assert sheet["clock"].tolist() == clock
    assert mne.read_annotations(folder / "cy-review.edf").onset.tolist() == sheet["onset"].tolist()
    assert edfio.read_edf(folder / "cy-review.edf").startdatetime == START


def test_the_only_finding_has_the_model_s_kappa_and_recalls(study):
    table = study.table("predictions")
    (finding,) = storage.read_json(study.out / "work/sections/sleep/section.json")["findings"]
    assert f"κ {cohen_kappa_score(table['label'], table['predicted']):.2f}" in finding["text"]
    recall = recall_score(table["label"] == "N2", table["predicted"] == "N2")
    assert f"N2 {recall:.0%}" in finding["text"]


def test_the_test_night_is_summed_up_by_both_hypnograms(study):
    table = study.table("sleep_statistics").set_index("source")
    predictions = study.table("predictions")
    for source_name, column in [("scored", "label"), ("predicted", "predicted")]:
        asleep = predictions["onset"][predictions[column] != "W"]
        expected = ["=$cy$.edf", len(asleep) / 2, asleep.min() / 60, len(FLAT) / 2]
        found = table.loc[source_name, ["recording", "total_sleep", "latency", "unstaged"]]
        assert found.tolist() == expected


def test_the_strip_under_a_hypnogram_has_the_score_of_the_rule(study):
    epochs = storage.read_table(study.out / "work/timelines/nights/timelines.arrow")
    assert set(epochs["referral_score"]) == {"variance"}
    assert epochs["score"].dropna().tolist() == study.table("predictions")["variance"].tolist()


def test_the_traces_are_the_eeg_around_the_most_doubtful_epochs(study):
    traces = storage.read_table(study.out / "work/timelines/nights/traces.arrow")
    doubtful = study.table("predictions").nlargest(len(traces), "variance")
    assert traces["id"].tolist() == doubtful["id"].tolist()
    assert [stages[0] for stages in traces["leading"]] == doubtful["predicted"].tolist()
    epochs = read_night(study.folder / "=$cy$.edf").epochs
    padded = np.pad(epochs, [(1, 1), (0, 0)], constant_values=np.nan)
    for onset, eeg in zip(traces["onset"], traces["eeg"], strict=True):
        np.testing.assert_allclose(eeg, padded[int(onset) // 30 :][:3].ravel(), atol=1e-4)


def test_no_epoch_of_a_night_without_eeg_is_decided(study, tmp_path):
    write_recording(tmp_path / "new.edf", [("EEG C4-M1", noise(), 100)])
    predict(study.out, tmp_path / "new.edf", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    found = table[["refer", "refer_reason", "unfamiliar_because"]].to_numpy().tolist()
    assert found == [[True, "unfamiliar", "no EEG: noise"]] * 10
    texts = {note.text for note in edfio.read_edf(tmp_path / "out-new-predicted.edf").annotations}
    assert texts == {"Sleep stage ?", "no EEG: noise"}


def test_predict_stages_an_unscored_night_as_the_study_did(study, tmp_path, capsys):
    shutil.copy(study.folder / "=$cy$.edf", tmp_path / "new.edf")
    predict(study.out, tmp_path / "new.edf", tmp_path / "out.csv")
    assert "2 flat epochs get no row" in capsys.readouterr().out
    table = pd.read_csv(tmp_path / "out.csv")
    assert (table["predicted"] == study.table("predictions")["predicted"]).mean() > 0.9
    night = read_night(tmp_path / "new.edf", tmp_path / "out-new-predicted.edf")
    assert night.stages[~night.flat].tolist() == table["predicted"].tolist()


@pytest.mark.parametrize(("referred", "marked"), [(20, 20), (78, 8)])
def test_referred_epochs_are_marked_unless_all_are(study, tmp_path, referred, marked):
    data = Dataset(study.out / "datasets/nights.arrow")
    night = source.read_new(
        source.READER.parsed(data.settings), data.layout, study.folder / "ben.edf"
    )
    entropy = np.arange(78)  # so the last epoch is the most doubtful
    table = night.rows.assign(predicted="N2", entropy=entropy, refer=entropy >= 78 - referred)
    (file,) = source.predicted_hypnograms(night, table, tmp_path / "out.csv").values()
    found = [(note.text, note.onset) for note in edfio.read_edf(file).annotations]
    marks = {(f"Doubtful {rank}", 30 * (EPOCHS - rank)) for rank in range(1, marked + 1)}
    assert {note for note in found if not note[0].startswith("Sleep stage")} == marks
    assert [onset for text, onset in found if text == "Sleep stage ?"] == [90, 120]


def test_predict_names_the_channels_of_a_night_that_lacks_the_one_asked_for(study, tmp_path):
    with pytest.raises(ValueError, match=r"ben\.edf: no channel 'Fz'.*EEG C4-M1"):
        predict(study.out, study.folder / "ben.edf", tmp_path / "out.csv", channel="Fz")


def test_without_skip_every_bad_recording_is_named_at_once(study):
    parts = sorted(study.out.glob("work/recording/nights/*/epochs.arrow"))
    with pytest.raises(ValueError, match=r"(?s)2 of 6 recordings.*cut\.edf.*gone\.edf.*: skip`"):
        source.read(source.Settings(features="bands", frequencies=[], lags=[]), parts)
    with pytest.raises(ValueError, match=r"(?s)1 of 6 recordings.*gone\.edf"):
        planned(study.folder)  # what shows in the names alone stops the run before any job


def test_a_new_or_rescored_night_changes_no_other_night_s_job(tmp_path):
    for name in "ab":
        write_night(tmp_path, name, 0)
    before = specs(planned(tmp_path, path="."))
    write_night(tmp_path, "a0", 1)
    (tmp_path / "b.txt").write_text("W\n" * EPOCHS)
    after = specs(planned(tmp_path, path="."))
    assert {key for key in after if after[key] != before.get(key)} == {
        "nights/a0.edf",
        "nights/b.edf",
    }


def test_the_paper_s_entries_take_sleep_edf_only_where_there_are_no_other_nights(tmp_path):
    data = {"path": None, "otherwise": "sleep-edf", "features": "fourier"}
    plan = planned(tmp_path, **data)
    assert len(plan.jobs["sleep_edf"]) == len(plan.jobs["recording"]) == 76
    settings = plan.jobs["prepare"]["nights"].spec
    assert [settings["entry"][key] for key in ("kind", "features")] == ["sleep-edf", "fourier"]
    assert "nights is Sleep-EDF" in plan.warnings[0]
    (tmp_path / "data/sleep/nights").mkdir(parents=True)
    write_night(tmp_path / "data/sleep/nights", "a", 0)
    plan = planned(tmp_path, **data)
    assert (list(plan.jobs["recording"]), plan.jobs["sleep_edf"]) == (["nights/a.edf"], {})


def test_a_further_test_cohort_is_drawn_but_gets_no_worklist(tmp_path):
    names = ["simulated a", "simulated b"]
    config = {
        "datasets": [{"name": name, "kind": "simulated-sleep"} for name in names],
        "uncertainty": {"dataset": names[0], "test_on": names[1]},
    }
    jobs = make_plan(config, tmp_path / "config.yaml").jobs
    assert len(jobs["worklist"]) == 1
    drawn = [f"on-{key}/" in job.inputs["predictions"][0] for key, job in jobs["timelines"].items()]
    assert drawn == [True, True]


def test_simulated_nights_say_so_in_their_names_and_headers(tmp_path):
    simulate.write_nights(SimulateNightsSpec(nights=2, seed=0), tmp_path)
    files = sorted(tmp_path.glob("simulated-*-PSG.edf"))
    assert [read_header(file).is_simulated for file in files] == [True, True]
    assert files[0].read_bytes() != files[1].read_bytes()
    assert read_night(files[0]).start == datetime(1985, 1, 1, 23)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"kind": "simulated-sleep"}, "must hold the word 'simulated'"),
        ({"kind": "sleep"}, "'path' is required"),
        ({"kind": "sleep", "path": ".", "stages": "assm"}, "Did you mean 'aasm'"),
        ({"kind": "sleep", "path": ".", "stages": {0: "N5"}}, "maps '0' to 'N5'"),
        ({"kind": "sleep", "path": ".", "lags": [2]}, "`lags` needs `features: autocorrelation`"),
        ({"kind": "sleep", "path": "."}, "holds no recording"),
        ({"kind": "sleep-edf", "subjects": [39]}, "no subject 39"),
    ],
)
def test_a_bad_entry_is_refused_before_any_job(tmp_path, data, message):
    with pytest.raises(ValueError, match=message):
        make_plan({"datasets": [{"name": "nights"} | data]}, tmp_path / "config.yaml")


def test_planning_nights_loads_neither_mne_nor_edfio(study):
    script = (
        "import sys, yaml, pathlib; from ambiguity.studies import make_plan;"
        "file = pathlib.Path('config.yaml'); make_plan(yaml.safe_load(file.read_text()), file);"
        "print({'mne', 'edfio'} & {*sys.modules})"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=study.folder, text=True)
    assert printed.strip() == "set()"


def test_a_clip_gets_no_stages_in_its_hypnogram_and_says_why(study, tmp_path):
    stages, signal = simulate_night(EPOCHS, 0)
    write_recording(tmp_path / "clip.edf", [("EEG C4-M1", signal[stages == "N3"][:9].ravel(), 100)])
    predict(study.out, tmp_path / "clip.edf", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert set(table["refer_reason"]) == {"unfamiliar"}
    assert table["unfamiliar_because"].str.contains("has 4.5 minutes of EEG").all()
    assert set(read_night(tmp_path / "clip.edf", tmp_path / "out-clip-predicted.edf").stages) == {
        "?"
    }


def test_a_hypnogram_that_a_scorer_has_saved_is_not_written_over(study, tmp_path):
    shutil.copy(study.folder / "=$cy$.edf", tmp_path / "new.edf")
    (tmp_path / "out-new-predicted.edf").write_text("corrected")
    with pytest.raises(ValueError, match=r"would overwrite .*out-new-predicted\.edf"):
        predict(study.out, tmp_path / "new.edf", tmp_path / "out.csv")
    assert (tmp_path / "out-new-predicted.edf").read_text() == "corrected"
    assert not (tmp_path / "out.csv").exists()
