from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

from ambiguity import Night
from ambiguity.sleep.features import FEATURES, feature_names, night_features
from tests.sleep.files import START, clock, noise


def night_of(values, rate):
    epochs = np.reshape(values, (-1, round(30 * rate)))
    return Night(
        epochs, rate, 30.0 * np.arange(len(epochs)), np.full(len(epochs), "?"), START, "C4"
    )


def tones(rate, *frequencies):
    return night_of(sum(np.sin(2 * np.pi * f * clock(90, rate) + 1) for f in frequencies), rate)


def named(night, kind="bands"):
    return dict(zip(feature_names(kind), night_features(night, kind).T, strict=True))


@pytest.mark.parametrize("rate", [100, 256, 500])
def test_a_tone_has_the_same_known_magnitude_at_any_rate(rate):
    height = np.sqrt(2) * 7680 / 2  # of a sine with variance 1
    assert_allclose(
        night_features(tones(rate, 10), "fourier")[0], [0, height, 0, 0, 0, 0], atol=0.01
    )
    assert_allclose(named(tones(rate, 10), "spectrum")["10 Hz"], np.sqrt(height), rtol=1e-6)


@pytest.mark.parametrize("rate", [100, 256, 500])
def test_a_lag_is_the_same_time_at_any_rate(rate):
    found = night_features(tones(rate, 7), "autocorrelation", lags=[1, 9, 40])
    assert_allclose(found[0], np.cos(2 * np.pi * 7 * np.array([1, 9, 40]) / 256), atol=1e-3)


@pytest.mark.parametrize("rate", [100, 125, 256, 400])
def test_the_paper_s_features_agree_with_the_slow_obvious_version(rate):
    night = night_of(noise(70 * 30, rate).cumsum() % 200 + 50, rate)
    epochs = signal.resample(stats.zscore(night.epochs, axis=None), 7680, axis=1)
    magnitudes = np.abs(np.fft.fft(epochs))
    pearson = [[np.corrcoef(e[:-k], e[k:])[0, 1] for k in range(1, 12, 2)] for e in epochs]
    assert_allclose(night_features(night, "fourier"), magnitudes[:, 150:901:150], rtol=1e-5)
    assert_allclose(night_features(night, "spectrum"), np.sqrt(magnitudes[:, :784]), rtol=1e-5)
    assert_allclose(night_features(night, "autocorrelation"), pearson, atol=1e-6)


@pytest.mark.parametrize("kind", FEATURES)
def test_gain_offset_polarity_and_flat_epochs_change_nothing(kind):
    night = night_of(noise(), 100)
    other = night_of(np.append(5 - 1e-6 * noise(), np.full(6000, 900)), 100)
    features = night_features(other, kind)
    assert features.shape == (12, len(feature_names(kind)))
    assert np.isnan(features[10:]).all()
    assert_allclose(features[:10], night_features(night, kind), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "rate", "options", "cause"),
    [
        ("fourier", 100, {"frequencies": [10, 50]}, "need 50 Hz.* 100 Hz"),
        ("fourier", 50, {}, "need 30 Hz"),
        ("spectrum", 50, {}, "need 26.1 Hz"),
        ("bands", 50, {}, "need 30 Hz"),
        ("fourier", 500, {"frequencies": [200]}, "between 0 and 128"),
        ("autocorrelation", 100, {"lags": [0]}, "at least 1"),
        ("autocorrelation", 100, {"lags": []}, "one or more"),
        ("furier", 100, {}, "Did you mean 'fourier'"),
    ],
)
def test_what_cannot_be_measured_is_refused(kind, rate, options, cause):
    with pytest.raises(ValueError, match=cause):
        night_features(tones(rate, 10), kind, **options)


def test_a_night_that_is_all_flat_is_refused():
    with pytest.raises(ValueError, match="flat in every epoch"):
        night_features(night_of(np.ones(6000), 100))


@pytest.mark.parametrize(
    ("band", "hertz"),
    [("slow", 1), ("delta", 3), ("theta", 6), ("alpha", 10), ("sigma", 14), ("beta", 22)],
)
def test_a_tone_falls_in_its_band(band, hertz):
    found = named(tones(200, hertz))
    assert_allclose([found[f"{band} share"], found["power"], found["complexity"]], 0, atol=0.01)
    assert_allclose(found["zero crossings"], 2 * hertz, atol=0.1)
    assert_allclose(found["mobility"], 2 * np.sin(np.pi * hertz / 64), rtol=1e-3)
    assert_allclose(10 ** found["kurtosis"], 1.5, rtol=1e-3)


def test_band_shares_agree_with_scipy_s_welch():
    night = night_of(noise(rate=128), 128)
    hertz, power = signal.welch(night.epochs, 128, nperseg=256)
    theta = power[:, (hertz >= 4) & (hertz < 8)].sum(1) / power[:, 1:60].sum(1)
    assert_allclose(10 ** named(night)["theta share"], theta, rtol=0.02)


def test_a_spindle_shows_as_a_burst():
    values = noise(60)
    values[4000:4100] += 60 * np.sin(2 * np.pi * 13 * clock(1, 100))
    plain, spindle = named(night_of(values, 100))["sigma bursts"]
    assert spindle > plain + 0.7


def test_context_is_the_mean_of_the_epochs_nearby_in_time():
    onsets = 30.0 * np.r_[0:4, 100:106]
    found = named(replace(night_of(noise(), 100), onsets=onsets))
    power = found["power"]
    means = [power[np.abs(onsets - onset) <= 60].mean() for onset in onsets]
    assert_allclose(found["power ±1 min"], means, atol=1e-6)


@pytest.mark.parametrize("rate", [100, 256])
def test_muscle_is_the_share_of_fast_power_beside_that_of_light_sleep(rate):
    seconds = clock(90, rate)
    fast = np.repeat([0.01, 0.1, 1], 30 * rate) * np.sin(2 * np.pi * 37 * seconds)
    found = named(night_of(np.sin(2 * np.pi * 10 * seconds) + fast, rate))
    assert_allclose(found["muscle"], [-2, 0, 2], atol=1e-3)
