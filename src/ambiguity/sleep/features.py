"""A vector of features for each epoch of a night.

`fourier`, `autocorrelation` and `spectrum` follow Metzner et al. (2022), Scientific Reports 12,
22121, whose recordings have 256 Hz. Other rates are resampled in the frequency domain, where it
costs nothing: bin k of an epoch's transform is k/30 Hz at any rate, or k/4 Hz in one of 4 s.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.fft import irfft, rfft

from ambiguity.checks import InputError, check_choice, check_count
from ambiguity.methods.signals.readings import autocorrelation
from ambiguity.sleep import bands
from ambiguity.sleep.artefacts import amplitudes
from ambiguity.sleep.night import Night
from ambiguity.sleep.stages import EPOCH, FREQUENCIES, LAGS, RATE

FEATURES = ("bands", "fourier", "autocorrelation", "spectrum")
SPECTRUM_BINS = 784  # as many as MNIST has pixels
BLOCK = 64  # epochs at a time

Describer = Callable[[np.ndarray], np.ndarray]  # from a block of transforms to its features


def feature_names(
    kind: str,
    *,
    frequencies: Sequence[float] = FREQUENCIES,
    lags: Sequence[int] = LAGS,
    bands_version: int = bands.VERSION,
    seconds: int = EPOCH,
) -> list[str]:
    """A name for each column of `night_features`."""
    check_choice("features", kind, FEATURES)
    if kind == "bands":
        return bands.NAMES if bands_version == 1 else bands.NAMES + bands.MUSCLE_NAMES
    if kind == "autocorrelation":
        return [f"lag {lag}" for lag in lags]
    return [f"{round(k / seconds, 2):g} Hz" for k in _bins(kind, frequencies, seconds).tolist()]


def night_features(
    night: Night,
    kind: str = "bands",
    *,
    frequencies: Sequence[float] = FREQUENCIES,
    lags: Sequence[int] = LAGS,
    bands_version: int = bands.VERSION,
) -> np.ndarray:
    """(E, D) float32, with NaN for flat epochs.

    The paper's features are those of the night z-scored. That and the context of `bands` go by the
    epochs that are no artefact. An earlier `bands_version` gives what stored models learnt from.

    Stages play no part, so a night gives the same features with and without its scoring.
    `spectrum` is not yet scaled to [0, 1], which `scaling: range` does in training.
    """
    check_choice("features", kind, FEATURES)
    describe = _describer(kind, night.rate, night.seconds, frequencies, lags)
    live = np.flatnonzero(~night.flat)
    if not len(live):
        raise InputError(f"channel {night.channel!r} is flat in every epoch.")
    if kind == "bands" and bands_version > 1:
        values = _robust_bands(night, live, bands_version)
    else:
        counted = live[_trusted(night, live)] if bands_version > 2 else live
        values = _described(night, live, counted, _deviation(night, counted), describe)
        if kind == "bands":
            values = bands.with_context(values, night.onsets[live], np.ones(len(live), bool))
    features = np.full((len(night.epochs), values.shape[1]), np.nan, dtype=np.float32)
    features[live] = values
    return features


def spectrogram(night: Night) -> np.ndarray:
    """(E, 60) float32: power in dB in steps of 0.5 Hz up to 30 Hz; NaN where there is none."""
    taper = np.hanning(night.epochs.shape[1])
    bins = bands.HIGHEST * night.seconds
    power = np.zeros((len(night.epochs), bins))
    for first in range(0, len(power), BLOCK):
        block = slice(first, first + BLOCK)
        epochs = night.epochs[block] - night.epochs[block].mean(axis=1, keepdims=True)
        transforms = rfft(epochs * taper)[:, :bins]
        power[block, : transforms.shape[1]] = np.abs(transforms) ** 2
    halves = power.repeat(2, axis=1)  # of the bins, so that 0.5 Hz is a whole number of them
    density = halves.reshape(len(power), -1, night.seconds).mean(axis=2) * 2 / night.rate
    density[(density == 0) | night.flat[:, None]] = np.nan
    return (10 * np.log10(density / np.sum(taper**2))).astype(np.float32)


def _robust_bands(night: Night, live: np.ndarray, version: int) -> np.ndarray:
    def describe(transforms: np.ndarray) -> np.ndarray:
        return np.hstack(
            [each(transforms, night.seconds) for each in (bands.measures, bands.muscle)]
        )

    trusted = _trusted(night, live)
    scale = np.median(amplitudes(night.epochs, night.seconds)[live][trusted]) or 1.0
    values = _described(night, live, live, scale, describe)
    onsets = night.onsets[live]
    if version > 2:
        return bands.against_light_sleep(values, onsets, trusted)
    measures, muscle = np.hsplit(values, [len(bands.MEASURES)])
    muscle -= np.median(muscle[trusted])
    return np.hstack([bands.with_context(each, onsets, trusted) for each in (measures, muscle)])


def _trusted(night: Night, live: np.ndarray) -> np.ndarray:
    """Which of the `live` epochs are EEG; or all, if none is."""
    is_eeg = night.artefacts[live] == ""
    return is_eeg if is_eeg.any() else np.ones(len(live), bool)


def _described(
    night: Night, live: np.ndarray, counted: np.ndarray, scale: float, describe: Describer
) -> np.ndarray:
    """The `live` epochs, less the mean of the `counted` ones."""
    mean = night.epochs.mean(axis=1)[counted].mean()
    transforms = (
        _transform(night.epochs[block], mean, scale, night.seconds) for block in _blocks(live)
    )
    return np.vstack([describe(block) for block in transforms])


def _deviation(night: Night, live: np.ndarray) -> float:
    """The standard deviation of all samples, without a copy of the whole night."""
    mean = night.epochs.mean(axis=1)[live].mean()
    squares = sum(np.square(night.epochs[block] - mean).sum() for block in _blocks(live))
    return np.sqrt(squares / (len(live) * night.epochs.shape[1]))


def _blocks(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(BLOCK, len(rows), BLOCK))


def _describer(
    kind: str, rate: float, seconds: int, frequencies: Sequence[float], lags: Sequence[int]
) -> Describer:
    if kind == "autocorrelation":
        length = RATE * seconds
        if not len(lags) or max(check_count("each lag", lag) for lag in lags) > length // 2:
            raise InputError(f"lags must be one or more from 1 to {length // 2}, got {lags!r}.")
        return lambda transforms: autocorrelation(irfft(transforms, length), lags)
    if kind == "bands":
        _check_holds(rate, bands.HIGHEST, kind)
        return partial(bands.measures, seconds=seconds)
    bins = _bins(kind, frequencies, seconds)
    _check_holds(rate, bins.max() / seconds, kind)
    power = 1 if kind == "fourier" else 0.5
    return lambda transforms: np.abs(transforms[:, bins]) ** power


def _bins(kind: str, frequencies: Sequence[float], seconds: int) -> np.ndarray:
    if kind == "spectrum":
        return np.arange(SPECTRUM_BINS * seconds // EPOCH)
    if not len(frequencies) or not all(0 < frequency < RATE / 2 for frequency in frequencies):
        raise InputError(
            f"frequencies must be one or more between 0 and {RATE // 2} Hz, got {frequencies!r}."
        )
    return np.round(np.multiply(frequencies, seconds)).astype(int)


def _check_holds(rate: float, frequency: float, kind: str) -> None:
    if frequency >= rate / 2:
        raise InputError(
            f"the {kind} features need {frequency:g} Hz, but a rate of {rate:g} Hz holds only"
            f" frequencies below {rate / 2:g} Hz."
        )


def _transform(epochs: np.ndarray, mean: float, scale: float, seconds: int) -> np.ndarray:
    """The Fourier transform that each scaled epoch has at 256 Hz, up to the lower Nyquist."""
    length = epochs.shape[1]
    wanted = RATE * seconds
    transforms = rfft(epochs - mean)[:, : wanted // 2 + 1]
    transforms *= wanted / length / scale
    # A Nyquist bin stands alone, and every other bin for a pair of frequencies, ±f.
    if length > wanted:
        transforms[:, -1] *= 2
    elif length < wanted and length % 2 == 0:
        transforms[:, -1] /= 2
    return transforms
