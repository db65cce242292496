"""Simulated nights, and Sleep-EDF from a server of our own."""

import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import edfio
import numpy as np
import pytest
from mne.datasets.sleep_physionet import age
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from ambiguity import read_night, storage
from ambiguity.datasets.downloads import RETRIES
from ambiguity.sleep import recording, sleep_edf
from ambiguity.sleep import sleep_edf as fetch
from ambiguity.sleep.epochs import around_sleep
from ambiguity.sleep.features import night_features
from ambiguity.sleep.simulate import simulate_night, simulated_files
from ambiguity.sleep.specs import RecordingSpec, SleepEdfSpec
from ambiguity.storage import parse
from ambiguity.studies import make_plan
from ambiguity.workflow.runner import PLACES
from tests.sleep.files import clock, write_annotations, write_recording


def write_night(folder, name, **options):
    paths = [folder / f"{name}-{role}.edf" for role in ("PSG", "Hypnogram")]
    for path, content in zip(paths, simulated_files(**options), strict=True):
        path.write_bytes(content)
    return paths


def test_a_simulated_night_is_a_real_edf_file_that_says_what_it_is(tmp_path):
    signals, hypnogram = write_night(tmp_path, "a", epochs=20, seed=3)
    stages, epochs = simulate_night(20, seed=3)
    night = read_night(signals, hypnogram)
    assert night.stages.tolist() == stages.tolist()
    assert_allclose(night.epochs, epochs, atol=0.02)
    assert edfio.read_edf(signals).patient.name == "simulated"
    assert write_night(tmp_path, "b", epochs=20, seed=3)[0].read_bytes() == signals.read_bytes()


def test_simulated_stages_can_be_learnt_but_overlap(tmp_path):
    *train, test = (read_night(*write_night(tmp_path, str(n), seed=n)) for n in range(3))
    features = np.vstack([night_features(night) for night in train])
    model = LinearDiscriminantAnalysis().fit(features, np.hstack([n.stages for n in train]))
    assert len(model.classes_) == 5
    assert 0.6 < model.score(night_features(test), test.stages) < 0.97


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """One night of subject 0 on a loopback server, with its checksums in mne's list."""
    served = tmp_path / "served"
    write_recording(served / "SC4001E0-PSG.edf", [("EEG Fpz-Cz", clock(9000), 10)])
    events = [
        (0, 3000, "Sleep stage W"),
        (3000, 600, "Sleep stage 2"),
        (3600, 5400, "Sleep stage W"),
    ]
    write_annotations(served / "SC4001EC-Hypnogram.edf", [*events, (9000, 6900, "Sleep stage ?")])
    lines = [
        f"0,1,{path.stem[9:]},,,,{hashlib.sha1(path.read_bytes()).hexdigest()},{path.name}"
        for path in served.iterdir()
    ]
    header = Path(age.AGE_SLEEP_RECORDS).read_text().splitlines()[0]
    (tmp_path / "records.csv").write_text("\n".join([header, *lines]))
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    url = f"http://127.0.0.1:{server.server_port}/"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(age, "AGE_SLEEP_RECORDS", tmp_path / "records.csv")
    monkeypatch.setattr(age, "BASE_URL", url)
    yield served
    server.shutdown()
    server.server_close()


def test_sleep_edf_is_fetched_once_and_its_long_wake_trimmed(tmp_path, mirror):
    sleep_edf.fetch_night(0, 1, tmp_path / "data")
    night = read_night(*sleep_edf.night_files(0, 1, tmp_path / "data"))
    kept = around_sleep(night, 30)
    assert night.stages[kept].tolist() == ["W"] * 60 + ["N2"] * 20 + ["W"] * 60
    assert_allclose(night.epochs[kept, 0], np.arange(1200, 5400, 30), atol=0.2)
    (mirror / "SC4001E0-PSG.edf").unlink()
    sleep_edf.fetch_night(0, 1, tmp_path / "data")  # which would fail if it asked again


def test_a_damaged_file_of_sleep_edf_is_fetched_again_for_all_to_read(tmp_path, mirror):
    signals, hypnogram = sleep_edf.night_files(0, 1, tmp_path / "data")
    signals.parent.mkdir(parents=True)
    signals.write_bytes((mirror / signals.name).read_bytes()[:5000])
    sleep_edf.fetch_night(0, 1, tmp_path / "data")
    assert signals.read_bytes() == (mirror / signals.name).read_bytes()
    assert hypnogram.stat().st_mode == (tmp_path / "records.csv").stat().st_mode


def test_a_night_of_sleep_edf_goes_from_its_plan_to_its_epochs(tmp_path, mirror, monkeypatch):
    data = {"name": "a", "kind": "sleep-edf", "subjects": 0, "nights": 1}
    config = {"data_dir": "data", "datasets": [data | {"features": "autocorrelation"}]}
    plan = make_plan(config, tmp_path / "config.yaml")
    monkeypatch.chdir(tmp_path)
    storage.write_json(PLACES, plan.places)
    (fetching,), (reading,) = (plan.jobs[rule].values() for rule in ("sleep_edf", "recording"))
    fetch.fetch(parse(SleepEdfSpec, fetching.spec), tmp_path / "fetched.json")
    shutil.rmtree(mirror)
    spec = parse(RecordingSpec, reading.spec)
    recording.cut_recording(spec, tmp_path / "epochs.arrow", tmp_path / "row.arrow")
    row = storage.read_table(tmp_path / "row.arrow").iloc[0]
    expected = {"subject": "SC400", "channel": "EEG Fpz-Cz", "used": 140, "trimmed": 160}
    assert row[list(expected)].to_dict() == expected
    assert storage.read_table(tmp_path / "epochs.arrow")["clock"][0] == "00:18:00"


def test_a_failed_download_is_retried_and_says_where_the_files_go(tmp_path, mirror, monkeypatch):
    pauses = []
    monkeypatch.setattr("time.sleep", pauses.append)
    (mirror / "SC4001E0-PSG.edf").unlink()
    with pytest.raises(ValueError, match=r"not download .*SC4001E0-PSG.*physionet-sleep-data"):
        sleep_edf.fetch_night(0, 1, tmp_path / "data")
    assert len(pauses) == RETRIES


def test_the_nights_on_offer_are_those_in_mne_s_list():
    listed = np.loadtxt(age.AGE_SLEEP_RECORDS, int, skiprows=1, delimiter=",", usecols=(0, 1))
    assert set(sleep_edf.available(sleep_edf.SUBJECTS, [1, 2])) == set(map(tuple, listed))
    with pytest.raises(ValueError, match="no subject 39"):
        sleep_edf.available([39], [1])
