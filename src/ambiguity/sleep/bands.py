"""The `bands` features: what a scorer looks for in an epoch, and in the minutes around it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import irfft, rfft, rfftfreq
from scipy.special import softmax

from ambiguity.sleep import stages
from ambiguity.sleep.stages import EPOCH

BANDS = {  # Hz, from the first up to but not including the second
    "slow": (0.5, 2),
    "delta": (2, 4),
    "theta": (4, 8),
    "alpha": (8, 12),
    "sigma": (12, 16),
    "beta": (16, 30),
}
LOWEST, HIGHEST = 0.5, 30  # Hz; what lies outside differs more by device than by stage
RATE = 64  # Hz, at which every recording is measured
WINDOW = 2 * RATE  # samples: a spindle or a slow wave fills most of one
REACHES = {"1 min": 60, "5 min": 300}  # seconds to either side
MUSCLE = (30, 45)  # Hz, between the EEG's own rhythms and the mains
MUSCLE_RATE = 96  # Hz
TINY = 1e-12
# Versions 1 and 2 go by the night's medians. Version 1 also counts artefact, and lacks `muscle`.
VERSION = 3
LIGHT_SLEEP = (1.5, 0.3)  # the mean and the deviation of its `depth`
OWN_SHARE = 0.5  # of a sleeper's difference from others, which is taken for no matter of stage

MEASURES = [
    *(f"{band} share" for band in BANDS),
    *["power", "spectral entropy", "slow bursts", "sigma bursts"],
    *["mobility", "complexity", "zero crossings", "skewness", "kurtosis"],
]
LOGARITHMS = {*MEASURES} - {"spectral entropy", "mobility", "zero crossings", "skewness"}
NAMES = MEASURES + [f"{name} ±{reach}" for reach in REACHES for name in MEASURES]
MUSCLE_NAMES = ["muscle", *(f"muscle ±{reach}" for reach in REACHES)]


def measures(transforms: np.ndarray, seconds: int = EPOCH) -> np.ndarray:
    """(E, 15) from the epochs' Fourier transforms at 256 Hz, in the order of MEASURES."""
    epochs = band_passed(transforms * (RATE / stages.RATE), seconds)
    return np.column_stack([*_spectral(epochs), *_temporal(epochs)])


def muscle(transforms: np.ndarray, seconds: int = EPOCH) -> np.ndarray:
    """(E, 1) log10 of the power within 30–45 Hz over that below. It falls in REM, as muscles relax.

    Devices filter this band differently, so only its changes within a night mean anything.
    """
    low, high = (hertz * seconds for hertz in MUSCLE)
    kept = transforms[:, :high] * (MUSCLE_RATE / stages.RATE)
    kept[:, :low] = 0
    # The filter rings where the epoch is cut, so the first and the last second are left out.
    fast = irfft(kept, MUSCLE_RATE * seconds)[:, MUSCLE_RATE:-MUSCLE_RATE]
    slow = band_passed(transforms * (RATE / stages.RATE), seconds)
    return np.log10((fast.var(axis=1) + TINY) / (slow.var(axis=1) + TINY))[:, None]


def band_passed(transforms: np.ndarray, seconds: int) -> np.ndarray:
    """(E, samples) at RATE of what the epochs' Fourier transforms hold within 0.5–30 Hz."""
    kept = transforms[:, : HIGHEST * seconds].copy()
    kept[:, : round(LOWEST * seconds)] = 0
    return irfft(kept, RATE * seconds)


def against_light_sleep(values: np.ndarray, onsets: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """The features, from MEASURES and `muscle`, each set against its value in light sleep.

    That removes much of what sets one sleeper or montage apart from another. Unlike a median, it
    stays where it is if an hour of one stage is lost. Power and muscle mean nothing by themselves,
    so they lose all of it.
    """
    near, far = neighbourhoods(values, onsets, trusted)
    centre, deviation = LIGHT_SLEEP
    usual = softmax(-0.5 * ((depth(near[trusted]) - centre) / deviation) ** 2) @ values[trusted]
    is_relative = np.isin([*MEASURES, "muscle"], ["power", "muscle"])
    context = np.where(is_relative, usual, OWN_SHARE * usual)
    parts = [values - is_relative * usual, near - context, far - context]
    return np.hstack([*(each[:, :-1] for each in parts), *(each[:, -1:] for each in parts)])


def with_context(values: np.ndarray, onsets: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """Append each measure's `neighbourhoods`, less its median, as versions 1 and 2 do."""
    median = np.median(values[trusted], axis=0)
    return np.hstack([values, *(each - median for each in neighbourhoods(values, onsets, trusted))])


def neighbourhoods(values: np.ndarray, onsets: np.ndarray, trusted: np.ndarray) -> list[np.ndarray]:
    """Each measure's mean over the epochs within each of REACHES.

    Only `trusted` epochs count, and one without such neighbours stands in for them itself. They are
    found by time, so that none is borrowed from across a long gap.
    """
    sums = np.vstack([np.zeros(values.shape[1]), np.cumsum(values[trusted], axis=0)])
    means = []
    for reach in REACHES.values():
        first = np.searchsorted(onsets[trusted], onsets - reach - 1)
        last = np.searchsorted(onsets[trusted], onsets + reach + 1)
        counts = (last - first)[:, None]
        means.append(np.where(counts > 0, (sums[last] - sums[first]) / counts.clip(1), values))
    return means


def depth(values: np.ndarray) -> np.ndarray:
    """(E,) log10 of the power below 4 Hz over that of beta, from MEASURES."""
    shares = dict(zip(BANDS, values.T, strict=False))
    return np.log10(10 ** shares["slow"] + 10 ** shares["delta"]) - shares["beta"]


def spindling(values: np.ndarray) -> np.ndarray:
    """(E,) likewise of sigma over beta, which neither the eyes nor a movement raises."""
    shares = dict(zip(BANDS, values.T, strict=False))
    return shares["sigma"] - shares["beta"]


def _spectral(epochs: np.ndarray) -> list[np.ndarray]:
    """Welch's method, with Hann windows that overlap by half. Ratios are in log10."""
    taper = np.hanning(WINDOW + 1)[:-1]
    windows = sliding_window_view(epochs, WINDOW, axis=1)[:, :: WINDOW // 2] * taper
    power = np.abs(rfft(windows)) ** 2 * (2 / WINDOW / np.sum(taper**2)) + TINY  # (E, 29, 65)
    hertz = rfftfreq(WINDOW, 1 / RATE)
    by_band = {
        band: power[..., (hertz >= low) & (hertz < high)].sum(axis=2)  # (E, 29)
        for band, (low, high) in BANDS.items()
    }
    spectrum = power.mean(axis=1)[:, (hertz >= LOWEST) & (hertz < HIGHEST)]
    total = spectrum.sum(axis=1)
    shares = spectrum / total[:, None]
    bursty = [by_band["slow"], by_band["sigma"]]  # K-complexes and spindles
    return [
        *(np.log10(band.mean(axis=1) / total) for band in by_band.values()),
        np.log10(total),
        -(shares * np.log(shares)).sum(axis=1) / np.log(shares.shape[1]),
        *(np.log10(band.max(axis=1) / np.median(band, axis=1)) for band in bursty),
    ]


def _temporal(epochs: np.ndarray) -> list[np.ndarray]:
    """Hjorth's mobility and complexity, crossings per second, and the shape of the amplitudes."""
    slope = np.diff(epochs)
    squares = epochs**2
    variance = squares.mean(axis=1) + TINY
    slope_variance = slope.var(axis=1) + TINY
    mobility = np.sqrt(slope_variance / variance)
    return [
        mobility,
        np.log10(np.sqrt((np.diff(slope).var(axis=1) + TINY) / slope_variance) / mobility),
        np.diff(epochs > 0).sum(axis=1) / (epochs.shape[1] / RATE),
        np.abs((squares * epochs).mean(axis=1)) / variance**1.5,  # polarity is the montage's
        np.log10((squares**2).mean(axis=1) / variance**2 + TINY),
    ]
