"""Epochs that are no EEG, by rules that need no calibrated unit.

The shape of an epoch is judged by itself, so that a night without any EEG is found too. Its size
is judged against the night's median. Each limit lies well outside what sleep and wake give.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft

from ambiguity.sleep.bands import HIGHEST, LOWEST, TINY, band_passed
from ambiguity.sleep.stages import EPOCH

FLAT = "flat"
MOST_AT_RAIL = 0.1  # of the samples, at the epoch's highest or lowest value
MOST_FLAT = 1 / 6  # of its seconds
MAINS = (50, 60)  # Hz
MOST_MAINS = 1000  # times the power within 0.5–30 Hz
MOST_IN_ONE_TONE = 0.9  # of that power, within TONE_WIDTH
TONE_WIDTH = 0.2  # Hz, but at least two bins
LEAST_TILT = 1.5  # power density within 1–12 Hz over that within 16–30 Hz; white noise has 1
MOST_TILT = 10_000  # the deepest sleep has some hundreds
MOST_KURTOSIS = 8  # in the typical stretch of 3 s; EEG has about 3, and an ECG over 10
STRETCH = 3  # seconds
FEWEST_STRETCHES = 3  # of a short epoch, for one of them to be typical
LARGEST = 6  # times the night's median amplitude; deep sleep has up to about 4
SMALLEST = 1 / 5
BLOCK = 64  # epochs at a time


@dataclass(frozen=True)
class Spectra:
    """The Fourier transforms of a block of epochs, in which bin k is k / `seconds` Hz."""

    transforms: np.ndarray  # (E, bins)
    rate: float
    seconds: int

    def power(self, low: float, high: float) -> np.ndarray:
        """(E, bins) from `low` up to `high` Hz."""
        return (
            np.abs(self.transforms[:, round(low * self.seconds) : round(high * self.seconds)]) ** 2
        )

    def mains_power(self) -> np.ndarray:
        """(E,) at the mains' frequencies or, above half the rate, at their aliases."""
        total = np.zeros(len(self.transforms))
        for hertz in MAINS:
            alias = abs(hertz - self.rate * round(hertz / self.rate))
            if alias > HIGHEST:
                total += self.power(alias - 1, alias + 1).sum(axis=1)
        return total


def find_artefacts(epochs: np.ndarray, rate: float) -> np.ndarray:
    """(E,) the first reason that applies to each of `epochs` (E, samples), and "" for none."""
    blocks = np.split(epochs, range(BLOCK, len(epochs), BLOCK))
    reasons = np.concatenate([_by_shape(block, rate) for block in blocks]).astype(object)
    sizes = amplitudes(epochs, round(epochs.shape[1] / rate))
    plausible = reasons == ""
    if plausible.any():
        usual = np.median(sizes[plausible])
        reasons[plausible & (sizes > LARGEST * usual)] = "too large"
        reasons[plausible & (sizes < SMALLEST * usual)] = "too small"
    return reasons.astype(str)


def amplitudes(epochs: np.ndarray, seconds: int = EPOCH) -> np.ndarray:
    """(E,) the root mean square within 0.5–30 Hz, which neither drift nor the mains add to."""
    sums = [
        Spectra(rfft(block), block.shape[1] / seconds, seconds).power(LOWEST, HIGHEST).sum(axis=1)
        for block in np.split(epochs, range(BLOCK, len(epochs), BLOCK))
    ]
    return np.sqrt(2 * np.concatenate(sums)) / epochs.shape[1]


def _by_shape(epochs: np.ndarray, rate: float) -> np.ndarray:
    highest = epochs.max(axis=1, keepdims=True)
    lowest = epochs.min(axis=1, keepdims=True)
    at_rail = ((epochs == highest) | (epochs == lowest)).mean(axis=1)
    rules = {FLAT: (highest == lowest).ravel()}
    if rate > 2 * HIGHEST:  # a slower recording lacks the frequencies that the other rules need
        ranges = np.where(highest > lowest, highest - lowest, 1)
        centred = (epochs - epochs.mean(axis=1, keepdims=True)) / ranges
        seconds = round(epochs.shape[1] / rate)
        transforms = rfft(centred * _taper(epochs.shape[1], seconds))
        by_spectrum = _by_spectrum(Spectra(transforms, rate, seconds))
        rules["mains"] = by_spectrum.pop("mains")  # first, since sampled mains has few values
        rules["saturated"] = at_rail > MOST_AT_RAIL
        rules["partly flat"] = _flat_seconds(epochs, seconds) / seconds > MOST_FLAT
        rules |= by_spectrum
    return np.select(list(rules.values()), list(rules), default="")


def _taper(length: int, seconds: int) -> np.ndarray:
    """Fades the first and last second, lest the cut at the ends leak into every frequency."""
    times = np.linspace(0, seconds, length)
    return np.sin(np.pi / 2 * np.minimum(times, seconds - times).clip(max=1)) ** 2


def _flat_seconds(epochs: np.ndarray, seconds: int) -> np.ndarray:
    return (np.ptp(_parts(epochs, seconds), axis=2) == 0).sum(axis=1)


def _parts(epochs: np.ndarray, count: int) -> np.ndarray:
    """(E, count, samples), without the few samples that are left over."""
    return epochs[:, : epochs.shape[1] // count * count].reshape(len(epochs), count, -1)


def _by_spectrum(spectra: Spectra) -> dict[str, np.ndarray]:
    power = spectra.power(LOWEST, HIGHEST)
    total = power.sum(axis=1)
    mains = spectra.mains_power()
    slow = spectra.power(1, 12).mean(axis=1)
    fast = spectra.power(16, HIGHEST).mean(axis=1)
    is_white = slow < LEAST_TILT * fast
    tone_bins = max(2, round(TONE_WIDTH * spectra.seconds))
    strongest = sliding_window_view(power, tone_bins, axis=1).sum(axis=2).max(axis=1)
    return {
        "mains": (mains > MOST_MAINS * total) | (is_white & (mains > total)),
        "one tone": strongest > MOST_IN_ONE_TONE * total,
        "noise": is_white,
        "drift": slow > MOST_TILT * fast,
        "spikes": _typical_kurtosis(spectra) > MOST_KURTOSIS,
    }


def _typical_kurtosis(spectra: Spectra) -> np.ndarray:
    """The median over stretches, so that a heartbeat counts and a K-complex or a blink does not."""
    count = max(FEWEST_STRETCHES, spectra.seconds // STRETCH)
    stretches = _parts(band_passed(spectra.transforms, spectra.seconds), count)
    squares = (stretches - stretches.mean(axis=2, keepdims=True)) ** 2
    kurtosis = (squares**2).mean(axis=2) / (squares.mean(axis=2) ** 2 + TINY**2)
    return np.median(kurtosis, axis=1)
