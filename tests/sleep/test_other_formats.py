"""Recordings that mne reads."""

from datetime import UTC, timedelta

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from ambiguity import read_night
from ambiguity.sleep.cohorts.cohort import find_cohort
from tests.sleep.files import NIGHT, START, noise, write_recording

A, B = noise(seed=1), noise(seed=2)


def write_fif(path, first_sample=0, dated=True):
    info = mne.create_info(["C4", "M1"], 100, "eeg")
    raw = mne.io.RawArray(np.stack([A, B]) * 1e-6, info, first_samp=first_sample, verbose="error")
    raw.set_meas_date(START.replace(tzinfo=UTC) if dated else None)
    raw.set_annotations(mne.Annotations(30 * np.arange(10), 30, NIGHT))
    raw.save(path, verbose="error")
    return path


def write_brainvision(path, markers):
    """By the format's specification: a header, the markers, and the samples as float32."""
    A.astype("<f4").tofile(path.with_suffix(".eeg"))
    common = f"[Common Infos]\nCodepage=UTF-8\nDataFile={path.stem}.eeg\n"
    path.write_text(
        f"Brain Vision Data Exchange Header File Version 1.0\n{common}"
        f"MarkerFile={path.stem}.vmrk\nDataFormat=BINARY\nDataOrientation=MULTIPLEXED\n"
        "NumberOfChannels=1\nSamplingInterval=10000\n[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n"
        "[Channel Infos]\nCh1=C3,,1,µV\n",
        "utf-8",
    )
    lines = [f"New Segment,,1,1,0,{START:%Y%m%d%H%M%S}000000", *markers]
    path.with_suffix(".vmrk").write_text(
        f"Brain Vision Data Exchange Marker File, Version 1.0\n{common}[Marker Infos]\n"
        + "".join(f"Mk{number}={line}\n" for number, line in enumerate(lines, 1))
    )
    return path


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("name", ["a_raw.fif", "a.fif.gz"])
def test_a_cropped_fif_file_gives_microvolts_and_its_own_stages(tmp_path, name, dated):
    night = read_night(write_fif(tmp_path / name, first_sample=4500, dated=dated))
    assert (night.channel, night.stages.tolist()) == ("C4 minus M1", NIGHT)
    assert_allclose(night.epochs.ravel(), A - B, atol=1e-4)
    assert f"{night.start:%F %T}" == ("2024-03-09 23:58:45" if dated else "1985-01-01 00:00:00")


def test_brainvision_s_comments_are_stages_and_its_triggers_are_not(tmp_path):
    markers = [f"Comment,{stage},{3000 * i + 1},3000,0" for i, stage in enumerate(NIGHT)]
    night = read_night(write_brainvision(tmp_path / "a.vhdr", [*markers, "Stimulus,S  1,50,1,0"]))
    assert (night.start, night.stages.tolist()) == (START, NIGHT)
    assert_allclose(night.epochs.ravel(), A, atol=1e-4)


def write_eeglab(path, events):
    """`events` holds a type, a latency that counts samples from 1, and a duration in samples."""
    fields = [("type", object), ("latency", object), ("duration", object)]
    content = {"nbchan": 1.0, "trials": 1.0, "pnts": float(len(A)), "srate": 100.0, "xmin": 0.0}
    content |= {"data": A[None].astype("f4"), "event": np.array(events, fields)}
    savemat(path, content | {"chanlocs": np.array([("C3",)], [("labels", object)])})
    return path


@pytest.mark.parametrize("changes_only", [False, True])
@pytest.mark.parametrize("name", ["a.vhdr", "a.set"])
def test_markers_of_one_sample_are_stages(tmp_path, name, changes_only):
    marks = [
        (stage, 3000 * i + 1, 1)
        for i, stage in enumerate(NIGHT)
        if not (changes_only and i and stage == NIGHT[i - 1])
    ]
    if name == "a.set":
        path = write_eeglab(tmp_path / name, [*marks, ("S  2", 50, 1)])
    else:
        path = write_brainvision(tmp_path / name, [f"Comment,{s},{at},1,0" for s, at, _ in marks])
    assert read_night(path).stages.tolist() == NIGHT


def write_paused(folder, form, *, told=True, stages=()):
    """The recording stops after three epochs, for 610 s."""
    marks = [(stage, 3000 * i + 1, 3000) for i, stage in enumerate(stages)]
    if form == "set":
        boundary = ("boundary", 9000.5, 61_000 if told else np.nan)
        return write_eeglab(folder / "a.set", [("boundary", 0.5, 700), boundary, *marks])
    if form == "lay":
        np.round(A).astype("<i2").tofile(folder / "a.dat")
        (folder / "a.lay").write_text(
            "[FileInfo]\nFile=a.dat\nFileType=Interleaved\nSamplingRate=100\nHeaderLength=0\n"
            "Calibration=1\nWaveformCount=1\nDataType=0\n[Patient]\nSex=m\nHand=r\n"
            "BirthDate=01/01/80\nTestDate=03/09/2024\nTestTime=23:58:00\n[ChannelMap]\nC3=1\n"
            "[SampleTimes]\n0=86280.000\n9000=86980.000\n"
        )
        return folder / "a.lay"
    stamp = f",{START + timedelta(seconds=700):%Y%m%d%H%M%S%f}" if told else ""
    markers = [f"Comment,{stage},{at},{length},0" for stage, at, length in marks]
    return write_brainvision(folder / "a.vhdr", [f"New Segment,,9001,1,0{stamp}", *markers])


ELAPSED = [0, 30, 60, *range(700, 910, 30)]
CLOCK_TIMES = [f"{START + timedelta(seconds=onset):%T}" for onset in ELAPSED]


def write_scoring(folder, onsets):
    lines = [f"{onset},{stage}" for onset, stage in zip(onsets, NIGHT, strict=False)]
    (folder / "h.csv").write_text("\n".join(["onset,stage", *lines]))
    return folder / "h.csv"


@pytest.mark.parametrize(
    ("form", "onsets"),
    [
        *((form, ELAPSED) for form in ("vhdr", "set", "lay")),
        *((form, range(0, 300, 30)) for form in ("vhdr", "set", "lay")),
        *((form, CLOCK_TIMES) for form in ("vhdr", "lay")),
        *((form, None) for form in ("vhdr", "set")),
    ],
)
def test_a_pause_keeps_its_length_and_each_stage_its_samples(tmp_path, form, onsets):
    path = write_paused(tmp_path, form, stages=() if onsets else NIGHT)
    night = read_night(path, onsets and write_scoring(tmp_path, onsets))
    assert (night.onsets.tolist(), night.stages.tolist()) == (ELAPSED, NIGHT)
    assert_allclose(night.epochs.ravel(), A, atol=0.51)


def test_seconds_that_may_or_may_not_count_a_pause_are_refused(tmp_path):
    path = write_paused(tmp_path, "vhdr")
    with pytest.raises(ValueError, match=r"pauses for 610 s, first at 90 s.*clock times"):
        read_night(path, write_scoring(tmp_path, range(0, 180, 30)))
    before = read_night(path, write_scoring(tmp_path, [0, 30, 60]))
    assert before.stages.tolist() == NIGHT[:3] + ["?"] * 7


@pytest.mark.parametrize(("form", "onsets"), [("vhdr", CLOCK_TIMES), ("set", ELAPSED)])
def test_a_pause_of_unknown_length_is_refused_only_where_it_matters(tmp_path, form, onsets):
    path = write_paused(tmp_path, form, told=False, stages=NIGHT)
    with pytest.raises(ValueError, match="joined at 90 s, and does not tell how long"):
        read_night(path, write_scoring(tmp_path, onsets))
    for scoring in (None, write_scoring(tmp_path, range(0, 300, 30))):
        night = read_night(path, scoring)
        assert night.stages.tolist() == NIGHT
        assert "pause of unknown length" in night.notes[0]


@pytest.mark.parametrize("name", ["a.fif", "a.vhdr", "a.set", "a.gdf", "a.cnt"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_text("not a recording")
    with pytest.raises(ValueError, match=f"{name}: mne cannot read it"):
        read_night(tmp_path / name)


def test_a_folder_may_mix_formats_and_each_night_counts_once(tmp_path):
    write_brainvision(tmp_path / "a.vhdr", [])
    write_recording(tmp_path / "c.edf")
    for name in ("b_raw.fif", "b-epo.fif", "c_raw.fif", "a.txt", "b.txt", "c.txt"):
        (tmp_path / name).touch()
    cohort = find_cohort(tmp_path)
    pairs = {each.name: each.hypnogram.name for each in cohort.recordings}
    assert pairs == {"a.vhdr": "a.txt", "b_raw.fif": "b.txt", "c.edf": "c.txt"}
    assert cohort.unused == {"c_raw.fif": "c.edf is the same night"}
    assert [each.name for each in find_cohort(tmp_path / "c_raw.fif").recordings] == ["c_raw.fif"]
