import tracemalloc
from datetime import datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ambiguity import read_night
from ambiguity.sleep.night import unscored_night
from ambiguity.sleep.signals.channels import choose
from ambiguity.sleep.signals.recordings import read_recording
from tests.sleep.files import START, clock, noise, patch, write_gapped, write_recording
from tests.sleep.files import write_annotations as write_scoring

A, B = noise(seed=1), noise(seed=2)


@pytest.mark.parametrize("name", ["night.edf", "night.bdf", "NIGHT.REC"])
def test_a_channel_comes_at_its_own_rate_in_microvolts(tmp_path, name):
    path = write_recording(tmp_path / name, [("ECG", noise(rate=500), 500), ("C3", A, 100)])
    night = read_night(str(path), channel="C3")
    assert (night.rate, night.channel, night.start) == (100, "C3", START)
    assert night.start.tzinfo is None
    assert_allclose(night.epochs, A.reshape(10, 3000), atol=0.01)
    assert night.onsets.tolist() == list(range(0, 300, 30))
    assert set(night.stages) == {"?"}


@pytest.mark.parametrize(("unit", "factor"), [("uv", 1), ("", 1), ("mV", 1e3), ("V", 1e6)])
def test_units_are_converted_or_left_alone(tmp_path, unit, factor):
    path = write_recording(tmp_path / "a.edf", [("EEG", A, 100, unit)])
    assert_allclose(read_night(path).epochs.ravel() / factor, A, atol=0.01)


def test_a_derivation_subtracts_across_units(tmp_path):
    path = write_recording(tmp_path / "a.edf", [("C4", A, 100), ("M1", B / 1000, 100, "mV")])
    night = read_night(path, channel=["C3-M2", "C4 minus M1"])
    assert night.channel == "C4 minus M1"
    assert_allclose(night.epochs.ravel(), A - B, atol=0.01)


@pytest.mark.parametrize(
    ("reference", "cause"),
    [(("M1", noise(rate=50), 50), "50 Hz and 100 Hz"), (("M1", B, 100, ""), "units are '' and")],
)
def test_a_derivation_of_unlike_channels_is_refused(tmp_path, reference, cause):
    with pytest.raises(ValueError, match=cause):
        read_night(write_recording(tmp_path / "a.edf", [("C4", A, 100), reference]))


@pytest.mark.parametrize(
    ("labels", "channel", "expected"),
    [
        (["C4", "M1", "C4-M1"], "C4-M1", ["C4-M1"]),
        (["EEG C4:M1", "ECG"], "c4-m1", ["EEG C4:M1"]),
        (["EEG C4-Ref", "EEG A1-Ref"], "EEG C4-Ref - EEG A1-Ref", ["EEG C4-Ref", "EEG A1-Ref"]),
        (["O1", "O2"], ["Oz", "O2", "O1"], ["O2"]),
        (["EOG", "EEG Pz-Oz", "EEG Fpz-Cz"], None, ["EEG Fpz-Cz"]),
        (["EEG(sec)", "EEG"], None, ["EEG"]),
        (["ECG", "EEG 1", "EEG 2"], None, ["EEG 1"]),
        (["left"], None, ["left"]),
        (["EEG Fp1-CLE", "EEG C3-CLE", "EEG C4-CLE"], None, ["EEG C4-CLE"]),
        (["EEG LOC-A2", "EEG C3-A1"], None, ["EEG C3-A1"]),
        (["FC4-M1", "C3A2"], None, ["C3A2"]),
        (["EEG ROC-A1", "EEG O1-A2"], None, ["EEG O1-A2"]),
    ],
)
def test_names_find_their_channels(labels, channel, expected):
    assert choose(labels, channel) == expected


@pytest.mark.parametrize("channel", ["Fz", None])
def test_a_missing_channel_lists_those_present(tmp_path, channel):
    path = write_recording(tmp_path / "a.edf", [("left", A, 100), ("right", B, 100)])
    with pytest.raises(ValueError, match=r"a\.edf: no channel.*left, right"):
        read_night(path, channel=channel)


def test_channels_of_one_label_are_told_apart_by_number(tmp_path):
    path = write_recording(tmp_path / "a.edf", [("C3", A, 100), ("C3", B, 100)])
    with pytest.raises(ValueError, match="C3#1, C3#2"):
        read_night(path, channel="C3")
    assert_allclose(read_night(path, channel="C3#2").epochs.ravel(), B, atol=0.01)


@pytest.mark.parametrize("limit", [b"0       ", b"        "])
def test_a_dummy_channel_blocks_only_itself(tmp_path, limit):
    path = write_recording(tmp_path / "a.edf", [("-", B, 100), ("EEG", A, 100)])
    for field in (104, 112, 120, 128):
        patch(path, 256 + 2 * field, limit)
    assert_allclose(read_night(path).epochs.ravel(), A, atol=0.01)
    with pytest.raises(ValueError, match="'-' is a dummy"):
        read_night(path, channel="-")


@pytest.mark.parametrize("offset", [10, 100, 200, 258, 300, 530, 710])
def test_an_accented_byte_anywhere_in_the_header_blocks_nothing(tmp_path, offset):
    path = write_recording(tmp_path / "a.edf", [("EMG", B, 100), ("EEG", A, 100)])
    patch(path, offset, "é".encode("latin-1"))
    assert_allclose(read_night(path).epochs.ravel(), A, atol=0.01)


def test_an_impossible_date_keeps_the_time_of_day(recording):
    patch(recording, 168, b"00.00.00")
    assert read_night(recording).start == datetime(1985, 1, 1, 23, 58)


def test_a_cut_file_gives_its_whole_epochs(recording):
    recording.write_bytes(recording.read_bytes()[:-7])
    assert len(read_night(recording).epochs) == 9


def test_gaps_are_honoured_and_no_epoch_spans_one(tmp_path):
    path = write_gapped(tmp_path / "a.edf", np.r_[0:70, 110:185])
    night = read_night(path)
    assert night.onsets.tolist() == [0, 30, 120, 150]
    assert_allclose(night.epochs, night.onsets[:, None] + clock(30), atol=0.01)


def test_records_that_overlap_are_refused(tmp_path):
    with pytest.raises(ValueError, match="overlap"):
        read_night(write_gapped(tmp_path / "a.edf", np.r_[0:70, 50:100]))


def test_a_rate_that_does_not_divide_an_epoch_does_not_drift(tmp_path):
    rate = 71 / 7
    night = read_night(write_recording(tmp_path / "a.edf", [("EEG", clock(2800, rate), rate)]))
    assert_allclose(night.epochs[:, 0], night.onsets, atol=1 / rate)


def test_other_channels_are_never_held_in_memory(tmp_path):
    channels = [("EEG", clock(), 10), ("sound", np.zeros(12_000_000), 40_000)]
    path = write_recording(tmp_path / "a.bdf", channels)
    read_night(path)  # imports
    tracemalloc.start()
    read_night(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 3


@pytest.mark.parametrize(
    ("length", "cause"), [(0, "not an EDF"), (300, "not an EDF"), (520, "first whole record")]
)
def test_a_stump_is_named(recording, length, cause):
    recording.write_bytes(recording.read_bytes()[:length])
    with pytest.raises(ValueError, match=rf"night\.edf: .*{cause}"):
        read_night(recording)


def test_swapped_arguments_are_noticed(tmp_path, recording):
    with pytest.raises(ValueError, match="Is it the hypnogram"):
        read_night(write_scoring(tmp_path / "h.edf", [(0, 300, "W")]), recording)


def test_a_damaged_header_is_read_or_refused_but_never_crashes(recording):
    whole, rng = recording.read_bytes(), np.random.default_rng(0)
    outcomes = set()
    for offset in [*range(168, 272, 2), *range(352, 392, 2), *range(472, 480)]:
        recording.write_bytes(whole)
        patch(recording, offset, bytes(rng.choice(list(b"0-9 .e\0\xff"), 2).tolist()))
        try:
            outcomes.add(np.isfinite(read_night(recording).epochs).all())
        except ValueError as error:
            outcomes.add(str(error).split(":")[0])
    assert outcomes == {True, str(recording)}


@pytest.mark.parametrize("labels", [["O1-M2", "F4-M1"], ["EEG 1", "EEG 2"], ["ECG"]])
def test_without_a_central_lead_a_doubtful_channel_must_be_named(tmp_path, labels):
    path = write_recording(tmp_path / "a.edf", [(label, A, 100) for label in labels])
    with pytest.raises(ValueError, match=r"a\.edf: no channel is a central .* Set `channel`"):
        read_night(path)
    assert read_night(path, channel=labels[-1]).channel == labels[-1]
    to_be_staged = unscored_night(read_recording(path, None))
    assert to_be_staged.channel == labels[0]
    assert "Set `channel`" in to_be_staged.warnings[0]


def test_the_only_eeg_lead_needs_no_name(tmp_path):
    path = write_recording(tmp_path / "a.edf", [("EEG LOC-A2", B, 100), ("F4-M1", A, 100)])
    assert read_night(path).channel == "F4-M1"


def test_an_unknown_unit_has_a_note(tmp_path, recording):
    (note,) = read_night(write_recording(tmp_path / "a.edf", [("EEG", A, 100, ".V")])).notes
    assert "unknown unit '.V'" in note
    assert read_night(recording).notes == ()


@pytest.mark.parametrize(
    ("offset", "cause"),
    [
        (244, "the duration of a record is 'x'"),
        (252, "the number of signals is 'x'"),
        (256 + 2 * 112 + 8, "channel 'EEG' is .*damaged: its physical maximum is 'x'"),
        (256 + 2 * 216, "the number of samples in a record of channel 'EMG' is 'x'"),
    ],
)
def test_a_damaged_header_s_field_and_channel_are_named(tmp_path, offset, cause):
    path = write_recording(tmp_path / "a.edf", [("EMG", B, 100), ("EEG", A, 100)])
    patch(path, offset, b"x\0")
    with pytest.raises(ValueError, match=cause):
        read_night(path)
