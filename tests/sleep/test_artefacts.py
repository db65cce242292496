"""Epochs that are no EEG, spliced into simulated and real nights."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ambiguity import Night
from ambiguity.sleep.artefacts import amplitudes
from ambiguity.sleep.features import feature_names, night_features
from ambiguity.sleep.simulate import simulate_night
from tests.sleep.files import START


def simulated(epochs=120, seed=0):
    stages, samples = simulate_night(epochs, seed)
    return Night(samples, 100, 30.0 * np.arange(epochs), stages, START, "C4")


def artefact(kind, eeg, rate):
    """What becomes of `eeg` (E, samples), whose size sets that of the artefact."""
    rng = np.random.default_rng(1)
    seconds = np.arange(eeg.size).reshape(eeg.shape) / rate
    size = np.median(eeg.std(axis=1))
    noise = rng.normal(0, size, eeg.shape)
    hum = np.sin(2 * np.pi * 50 * seconds + 1)
    return {
        "rail": lambda: np.clip(50 * eeg, -10 * size, 10 * size),
        "one bit": lambda: 1e-3 * size * rng.integers(0, 2, eeg.shape),
        "dropouts": lambda: np.where(seconds % 30 < 8, 0, eeg),
        "movement": lambda: 25 * eeg,
        "faint": lambda: eeg / 40,
        "white": lambda: noise,
        "50 Hz": lambda: 5 * size * hum + noise / 3,
        "60 Hz": lambda: 5 * size * np.sin(2 * np.pi * 60 * seconds) + noise / 100,
        "calibration": lambda: size * np.sin(2 * np.pi * 10.01 * seconds) + noise / 50,
        "heartbeat": lambda: 8 * size * np.exp(-((seconds % 0.8 - 0.4) ** 2) / 3e-4) + noise / 9,
        "wandering": lambda: signal.sosfilt(signal.butter(4, 1, fs=rate, output="sos"), 9 * noise),
    }[kind]()


def spoilt(night, kind, rows):
    epochs = night.epochs.copy()
    epochs[rows] = artefact(kind, epochs[rows], night.rate)
    return replace(night, epochs=epochs)


REASONS = {
    "rail": "saturated",
    "one bit": "saturated",
    "movement": "too large",
    "faint": "too small",
    "dropouts": "partly flat",
    "white": "noise",
    "50 Hz": "mains",
    "60 Hz": "mains",
    "calibration": "one tone",
    "heartbeat": "spikes",
    "wandering": "drift",
}


@pytest.mark.parametrize("gain", [1, 1e-6])
@pytest.mark.parametrize("kind", REASONS)
def test_each_artefact_gets_its_reason_in_any_unit(kind, gain):
    night = spoilt(simulated(60), kind, slice(20, 30))
    night = replace(night, epochs=gain * night.epochs)
    assert night.artefacts.tolist() == [""] * 20 + [REASONS[kind]] * 10 + [""] * 30


@pytest.mark.parametrize("kind", ["white", "one bit", "heartbeat", "50 Hz"])
def test_a_night_without_eeg_is_all_marked_and_still_has_features(kind):
    night = spoilt(simulated(20), kind, slice(None))
    assert set(night.artefacts) == {REASONS[kind]}
    assert np.isfinite(night_features(night)).all()


def test_mains_on_top_of_eeg_is_no_artefact_and_changes_no_feature():
    night = simulated(20)
    humming = replace(night, epochs=night.epochs + 100 * np.cos(np.pi * np.arange(3000)))
    assert set(humming.artefacts) == {""}
    assert_allclose(night_features(humming), night_features(night), atol=1e-4)


def test_the_amplitude_is_the_root_mean_square_within_the_band():
    seconds = np.arange(3000) / 100
    epoch = 7 + 4 * np.sin(2 * np.pi * 10 * seconds) + 90 * np.sin(2 * np.pi * 40 * seconds)
    assert_allclose(amplitudes(epoch[None]), 4 / np.sqrt(2))


def test_artefact_leaves_the_other_epochs_as_if_it_had_never_been_recorded():
    night = simulated()
    others = np.r_[0:40, 60:120]
    without = replace(night, epochs=night.epochs[others], onsets=night.onsets[others])
    features = night_features(spoilt(night, "rail", slice(40, 60)))
    assert_allclose(features[others], night_features(without), atol=1e-5)


def test_format_1_keeps_the_z_score_and_takes_its_context_from_artefact_too():
    night = spoilt(simulated(), "rail", slice(40, 60))
    names = feature_names("bands", bands_version=1)
    found = dict(zip(names, night_features(night, bands_version=1).T, strict=True))
    hertz, density = signal.welch(night.epochs / night.epochs.std(), fs=100, nperseg=200)
    power = np.log10(density[:, (hertz >= 0.5) & (hertz < 30)].sum(axis=1) * 0.5)
    assert len(found) == 45
    assert_allclose(found["power"], power, atol=0.15)
    context = found["power"][37:42].mean() - np.median(found["power"])
    assert found["power ±1 min"][39] == pytest.approx(context, abs=1e-5)


@pytest.mark.real_data
def test_real_nights_have_little_artefact(nights):
    for night in nights.values():
        assert np.mean(night.artefacts[night.stages != "?"] != "") < 0.03


@pytest.mark.parametrize("kind", ["fourier", "spectrum"])
def test_artefact_stays_out_of_the_z_score_of_the_paper_s_features(kind):
    night = simulated()
    others = np.r_[0:40, 60:120]
    without = replace(night, epochs=night.epochs[others], onsets=night.onsets[others])
    features = night_features(spoilt(night, "rail", slice(40, 60)), kind)
    assert_allclose(features[others], night_features(without, kind), rtol=1e-4, atol=1e-3)


@pytest.mark.real_data
@pytest.mark.parametrize(("kind", "epochs"), [("rail", 20), ("50 Hz", 120)])
@pytest.mark.parametrize("name", ["ucddb018", "ucddb022"])
def test_an_hour_with_a_lead_off_changes_few_other_stages(nights, name, kind, epochs):
    test = nights[name]
    train = [night for night in nights.values() if night is not test]
    features = np.vstack([night_features(night)[night.artefacts == ""] for night in train])
    stages = np.hstack([night.stages[night.artefacts == ""] for night in train])
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(features, stages)
    is_eeg = test.artefacts == ""
    before = model.predict(np.nan_to_num(night_features(test)))
    for first in range(0, 600, 120):
        rows = first + np.arange(epochs)
        after = model.predict(np.nan_to_num(night_features(spoilt(test, kind, rows))))
        assert np.delete(before != after, rows)[np.delete(is_eeg, rows)].mean() < 0.05
