"""Files as labs publish them, with counts and values from their sources and from edfio."""

from collections import Counter
from datetime import datetime

import edfio
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ambiguity import read_night
from ambiguity.sleep.cohorts.cohort import find_cohort
from ambiguity.sleep.features import night_features
from ambiguity.sleep.signals.channels import numbered
from ambiguity.sleep.signals.header import read_header, read_timeline
from ambiguity.sleep.signals.recordings import read_channel
from ambiguity.sleep.stages import STAGES
from tests.sleep.files import START, noise, write_recording

pytestmark = pytest.mark.real_data


def counts(night):
    found = Counter(night.stages.tolist())
    return [found[stage] for stage in (*STAGES, "?")]


def test_the_three_nights_have_their_published_stages(nights):
    assert {name: (night.rate, counts(night)) for name, night in nights.items()} == {
        "dynamo01": (100, [2, 7, 95, 37, 26, 0]),
        "ucddb018": (128, [328, 58, 280, 137, 19, 0]),
        "ucddb022": (128, [266, 68, 213, 131, 44, 65]),
    }


@pytest.mark.parametrize("name", ["ucddb018", "ucddb022"])
def test_the_original_scoring_gives_the_same_night(real_data, nights, name):
    stem = real_data / "sleep/nights" / name
    night = read_night(f"{stem}-PSG.edf", f"{stem}_stage.txt", stages="ucd")
    assert night.stages.tolist() == nights[name].stages.tolist()


def test_bands_beat_the_paper_s_features_for_every_held_out_subject(nights):
    def kappas(kind):
        data = [(night_features(n, kind)[~n.flat], n.stages[~n.flat]) for n in nights.values()]
        for held_out, (features, stages) in enumerate(data):
            rest = zip(*data[:held_out], *data[held_out + 1 :], strict=True)
            model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
            yield cohen_kappa_score(model.fit(*map(np.concatenate, rest)).predict(features), stages)

    best = np.maximum(list(kappas("fourier")), list(kappas("autocorrelation")))
    assert (np.array(list(kappas("bands"))) > best + 0.1).all()


HYPNOGRAMS = [
    ("SC4001EC-Hypnogram.edf", None, datetime(1989, 4, 24, 16, 13), [1997, 58, 250, 220, 125, 230]),
    (
        "hmc_SN001_sleepscoring.edf",
        None,
        datetime(2001, 1, 1, 23, 59, 30),
        [151, 109, 430, 23, 141, 0],
    ),
    ("sub-1_task-Sleep_acq-psg_events.tsv", "aasm", START, [200, 57, 398, 172, 87, 1]),
    ("yasa_full_6hrs_hypno_30s.txt", "aasm", START, [43, 22, 318, 182, 155, 0]),
    ("yasa_sub-02_hypno_30s.txt", None, START, [36, 9, 31, 22, 0, 0]),
    ("ucddb008_stage.txt", "ucd", START, [263, 76, 302, 83, 33, 11]),
    # Its first 106 epochs of wake lie before time 0, where the recording starts.
    ("dynamo_night_stages.csv", "dynamo", START, [198 - 106, 55, 574, 118, 222, 0]),
]


@pytest.mark.parametrize(("name", "stages", "start", "expected"), HYPNOGRAMS)
def test_each_hypnogram_gives_its_counts(real_data, tmp_path, name, stages, start, expected):
    channel = ("EEG", noise(30 * sum(expected), 1), 1)
    recording = write_recording(tmp_path / "a.edf", [channel], start=start)
    hypnogram = real_data / "sleep/hypnograms" / name
    assert counts(read_night(recording, hypnogram, stages=stages)) == expected
    if stages:
        with pytest.raises(ValueError, match="set `stages`"):
            read_night(recording, hypnogram)


@pytest.mark.filterwarnings("ignore::UserWarning:edfio")
def test_every_channel_of_every_awkward_file_agrees_with_edfio(real_data):
    paths = sorted((real_data / "sleep/edf-files").rglob("*.*"))
    assert len(paths) == len(find_cohort(real_data / "sleep/edf-files").recordings) == 18
    for path in paths:
        header = read_header(path)
        timeline = read_timeline(header)
        read = edfio.read_bdf if path.suffix == ".bdf" else edfio.read_edf
        theirs = read(path, header_encoding="latin-1")
        assert timeline.start == theirs.startdatetime
        for name, signal in zip(numbered(theirs.labels), theirs.signals, strict=True):
            ours = read_channel(header, timeline, name)
            samples = np.concatenate([piece.samples for piece in ours.pieces])
            factor = {"mV": 1e3, "V": 1e6}.get(signal.physical_dimension, 1)
            assert ours.rate == pytest.approx(signal.sampling_frequency)
            assert_allclose(samples / factor, signal.data, rtol=1e-9, atol=1e-6, err_msg=name)


def test_a_real_file_s_gaps_are_found(real_data):
    path = real_data / "sleep/edf-files/edfReader_edfPlusD.edf"
    header = read_header(path)
    pieces = read_channel(header, read_timeline(header), "ramp").pieces
    assert [piece.onset for piece in pieces] == [0, 2, 4, 12, 15, 19]
    with pytest.raises(ValueError, match="lasts 20 s, and its gaps leave at most 6 s"):
        read_night(path, channel="ramp")
