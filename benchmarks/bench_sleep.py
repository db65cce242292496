"""A full night of 12 channels, from its files to the paper's Fourier features."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import edfio
import mne
import numpy as np

from ambiguity import read_night
from ambiguity.sleep.features import FREQUENCIES, night_features
from ambiguity.sleep.scorings.hypnogram import hypnogram_edf
from ambiguity.sleep.simulate import START, simulate_night
from benchmarks.measure import Row, measure
from benchmarks.sizes import sized

EPOCHS = sized(960, 20)
CHANNELS = 12
RATE = 200
CHANNEL = "EEG 0"


def write_files(folder: Path) -> tuple[Path, Path]:
    rng = np.random.default_rng(0)
    signals = [
        edfio.EdfSignal(
            rng.normal(0, 30, EPOCHS * 30 * RATE), RATE, label=f"EEG {n}", physical_dimension="uV"
        )
        for n in range(CHANNELS)
    ]
    recording = folder / "night.edf"
    hypnogram = folder / "night-Hypnogram.edf"
    edfio.Edf(signals, starttime=START.time()).write(recording)
    stages, _ = simulate_night(EPOCHS, seed=0)
    hypnogram.write_bytes(hypnogram_edf(30 * np.arange(EPOCHS), stages, START))
    return recording, hypnogram


def by_mne(recording: Path, hypnogram: Path, include: list[str] | None) -> np.ndarray:
    """Load, resample, `Epochs`, FFT. Only the wanted channel is resampled.

    Two slow habits are avoided, which would flatter us: the default padding, which gives a
    transform of awkward length, and `events_from_annotations`.
    """
    with mne.use_log_level("error"):
        raw = mne.io.read_raw_edf(recording, include=include, preload=True).pick(CHANNEL)
        raw.resample(256, npad=0)
        onsets = (256 * mne.read_annotations(hypnogram).onset).astype(int)
        events = np.c_[onsets, np.zeros_like(onsets), np.ones_like(onsets)]
        epochs = mne.Epochs(raw, events, tmin=0, tmax=30 - 1 / 256, baseline=None).get_data()[:, 0]
    epochs = (epochs - epochs.mean()) / epochs.std()
    return np.abs(np.fft.rfft(epochs))[:, np.multiply(FREQUENCIES, 30)]


def rows(device: str) -> Iterator[Row]:
    work = f"8 h of {CHANNELS} channels at {RATE} Hz to"
    with TemporaryDirectory() as folder:
        files = write_files(Path(folder))

        def features(kind: str) -> np.ndarray:
            return night_features(read_night(*files, channel=CHANNEL), kind)

        features("fourier")  # mne loads its modules on first use
        ours = measure(lambda: features("fourier"))
        for name, include, target in [
            ("mne: load, resample, Epochs, FFT", None, "3× as fast, a third of the memory"),
            ("the same, loading one channel", [CHANNEL], ""),
        ]:
            peer = measure(lambda include=include: by_mne(*files, include))
            apart = np.abs(ours.result - peer.result).mean() / peer.result.mean()
            agreement = f"magnitudes {apart:.1%} apart on average"
            yield Row(f"{work} `fourier`", ours, name, peer, target, agreement, apart < 0.02)
        yield Row(f"{work} `bands`", measure(lambda: features("bands")))
