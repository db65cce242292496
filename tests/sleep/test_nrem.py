"""Scorings with one stage for all non-REM sleep, in epochs of their own length."""

import subprocess
import sys

import edfio
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from ambiguity import analyze, read_night
from ambiguity.datasets.earlier import in_layout
from ambiguity.sleep.features import feature_names, night_features, spectrogram
from ambiguity.sleep.simulate import simulate_night
from tests.sleep.files import noise, write_annotations, write_recording
from tests.sleep.test_datasets import _in_a_folder, prepared  # noqa: F401

RHYTHMS = {"Wake": 11, "NREM": 2, "REM": 6}  # Hz


def write_mouse(folder, name, seconds, *, epochs=60, seed=0):
    """Returns the stages, which change every five epochs."""
    rng = np.random.default_rng(seed)
    stages = rng.permutation(np.resize(list(RHYTHMS), epochs // 5)).repeat(5)
    hertz = np.array([RHYTHMS[stage] for stage in stages]).repeat(100 * seconds)
    eeg = lfilter([1], [1, -0.8], noise(epochs * seconds, seed=seed))
    eeg += 40 * np.sin(2 * np.pi * np.cumsum(hertz) / 100)
    write_recording(folder / f"{name}.edf", [("EEG", eeg, 100)])
    table = pd.DataFrame({"onset": seconds * np.arange(epochs), "stage": stages})
    table.to_csv(folder / f"{name}.csv", index=False)
    return [stage.replace("Wake", "W") for stage in stages]


@pytest.mark.parametrize("seconds", [4, 5, 10, 30, 60])
def test_the_epochs_are_the_scorer_s_own_and_every_feature_keeps_its_frequency(tmp_path, seconds):
    stages = write_mouse(tmp_path, "a", seconds)
    night = read_night(tmp_path / "a.edf", tmp_path / "a.csv")
    assert night.stages.tolist() == stages
    assert night.epochs.shape == (60, 100 * seconds)
    assert (night.artefacts == "").all()
    is_rem = night.stages == "REM"
    names = feature_names("spectrum", seconds=seconds)
    assert names[night_features(night, "spectrum")[is_rem].mean(axis=0).argmax()] == "6 Hz"
    assert spectrogram(night)[is_rem].mean(axis=0).argmax() == 12
    bands = pd.DataFrame(night_features(night), columns=feature_names("bands"))
    assert bands["theta share"][is_rem].min() > bands["theta share"][~is_rem].max()


@pytest.mark.parametrize(
    ("durations", "seconds"), [([8, 12, 20], 4), ([30, 10, 70], 10), ([2.5] * 40, 5), ([1] * 40, 4)]
)
def test_the_length_is_found_from_bouts_and_short_epochs_are_joined(tmp_path, durations, seconds):
    onsets = np.cumsum([0, *durations])
    names = np.resize(["W", "NREM", "REM"], len(durations))
    events = [
        (float(o), float(d), str(n)) for o, d, n in zip(onsets, durations, names, strict=False)
    ]
    recording = write_recording(tmp_path / "a.edf", [("EEG", noise(onsets[-1]), 100)])
    assert read_night(recording, write_annotations(tmp_path / "b.edf", events)).seconds == seconds


def test_a_mark_of_a_period_of_nrem_among_five_stages_is_no_stage(tmp_path):
    events = [(0, 30, "W"), (30, 30, "N1"), (60, 30, "N2"), (30, 60, "NREM")]
    recording = write_recording(tmp_path / "a.edf", [("EEG", noise(90), 100)], annotations=events)
    assert read_night(recording).stages.tolist() == ["W", "N1", "N2"]


def test_nights_that_are_scored_in_different_ways_are_refused(tmp_path):
    write_mouse(tmp_path / "lab", "anna", 4)
    write_mouse(tmp_path / "lab", "bert", 10)
    with pytest.raises(ValueError, match=r"4 s in anna.*10 s in bert"):
        prepared("lab")
    (tmp_path / "lab/bert.csv").write_text("onset,duration,stage\n0,600,N2\n")
    with pytest.raises(ValueError, match=r"anna.edf has the stage NREM, and bert.edf has N1"):
        prepared("lab")


def test_nights_to_adapt_to_must_have_the_earlier_length_of_epochs(tmp_path):
    write_mouse(tmp_path / "old", "anna", 4)
    write_mouse(tmp_path / "new", "bert", 10)
    with pytest.raises(ValueError, match="last 10 s, and the earlier ones 4 s"):
        in_layout(prepared("new")[0], prepared("old")[0].layout)


def test_yasa_s_opinion_of_nrem_is_the_sum_of_its_three(tmp_path):
    stages, eeg = simulate_night(20, seed=0)
    write_recording(tmp_path / "lab/a.edf", [("EEG", eeg.ravel(), 100)])
    (tmp_path / "lab/a.txt").write_text("\n".join(stages))
    fine = np.exp(next(prepared("lab", stager="yasa")[0].blocks())[:, -5:])
    source, _ = prepared("lab", stager="yasa", stages=dict.fromkeys(["N1", "N2", "N3"], "NREM"))
    assert list(source.layout.opinion) == ["W", "NREM", "REM"]
    expected = np.add.reduceat(fine, [0, 1, 4], axis=1)
    assert_allclose(np.exp(next(source.blocks())[:, -3:]), expected, rtol=1e-4)


@pytest.mark.slow
def test_mice_are_analysed_and_staged_in_epochs_of_four_seconds(tmp_path):
    for seed, name in enumerate(["anna", "bert", "cleo"]):
        write_mouse(tmp_path / "lab", name, 4, epochs=150, seed=seed)
    stages = write_mouse(tmp_path, "new", 4, epochs=150, seed=9)
    results = analyze(tmp_path / "lab", out=tmp_path / "results")
    assert "YASA is not used" in (tmp_path / "results/cases.html").read_text()
    statistics = results.table("sleep_statistics")
    assert_allclose(statistics[["W", "NREM", "REM", "unstaged"]].sum(axis=1), 10)
    assert_allclose(statistics["time_in_bed"], 10)

    arguments = [tmp_path / "results", tmp_path / "new.edf", "--out", tmp_path / "out.csv"]
    subprocess.run([sys.executable, "-m", "ambiguity", "predict", *arguments], check=True)
    assert np.mean(pd.read_csv(tmp_path / "out.csv")["predicted"] == stages) > 0.95
    written = edfio.read_edf(tmp_path / "out-new-predicted.edf").annotations
    assert {each.duration for each in written} == {4}
