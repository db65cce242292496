"""Recordings that mne reads."""

from datetime import UTC

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose

from ambiguity import read_night
from ambiguity.datasets.sleep.cohort import find_cohort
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


def test_a_recording_that_was_paused_warns(tmp_path):
    path = write_brainvision(tmp_path / "a.vhdr", ["New Segment,,9001,1,0,20240310001000000000"])
    with pytest.warns(UserWarning, match="joined from pieces, first at 90 s"):
        read_night(path)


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
