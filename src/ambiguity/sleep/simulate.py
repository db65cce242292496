"""Simulated nights, for the demo and for tests. They show the pipeline, and nothing about sleep."""

from datetime import datetime
from pathlib import Path

import numpy as np
from scipy.fft import irfft, rfft, rfftfreq

from ambiguity import storage
from ambiguity.checks import check_count
from ambiguity.sleep.cohorts.cohort import Recording
from ambiguity.sleep.scorings.hypnogram import hypnogram_edf
from ambiguity.sleep.signals.header import NO_DATE, SIMULATED
from ambiguity.sleep.specs import SimulateNightsSpec
from ambiguity.sleep.stages import EPOCH

RATE = 100  # Hz
START = datetime(NO_DATE.year, NO_DATE.month, NO_DATE.day, 23)
CYCLE = [("W", 8), ("N1", 5), ("N2", 16), ("N3", 12), ("N2", 8), ("REM", 12)]  # mean epochs
RHYTHMS = np.array([[1, 0.8], [6, 1.5], [10, 1], [13.5, 0.8], [22, 6]])  # centre, width in Hz
# µV, root mean square of each rhythm: slow, theta, alpha, spindles, beta
AMPLITUDES: dict[str, list[float]] = {
    "W": [6, 4, 11, 2, 6],
    "N1": [8, 7, 6, 2, 4],
    "N2": [16, 7, 4, 5, 2.5],
    "N3": [36, 8, 4, 3.5, 2],
    "REM": [9, 8, 4, 1.5, 3],
}
BACKGROUND = 8  # µV of 1/f noise
LAG = 0.35  # the weight of the previous epoch's stage in the rhythms' strength
SLEEPER_SPREAD = 0.15  # standard deviations of its logarithm
EPOCH_SPREAD = 0.3

MOST_NIGHTS = 1000  # as in the config, so that no two seeds share a night


def simulate_night(epochs: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Stages (E,), and a signal (E, 3000) in µV of noise with each stage's rhythms.

    The rhythms' strength varies by sleeper and by epoch, and lags behind a change of stage, so
    that the stages overlap as real ones do.
    """
    check_count("epochs", epochs)
    rng = np.random.default_rng(seed)
    stages: list[str] = []
    while len(stages) < epochs:
        stages += [stage for stage, mean in CYCLE for _ in range(1 + rng.poisson(mean - 1))]
    levels = np.log([AMPLITUDES[stage] for stage in stages[:epochs]])  # (E, 5)
    levels[1:] = (1 - LAG) * levels[1:] + LAG * levels[:-1]
    by_sleeper = rng.normal(scale=SLEEPER_SPREAD, size=len(RHYTHMS))
    levels += by_sleeper + rng.normal(scale=EPOCH_SPREAD, size=levels.shape)
    hertz = rfftfreq(EPOCH * RATE, 1 / RATE)
    shapes = np.exp(-0.5 * ((hertz - RHYTHMS[:, :1]) / RHYTHMS[:, 1:]) ** 2)
    shapes = np.vstack([shapes, 1 / np.maximum(hertz, 0.5)])  # (6, bins) of power
    variances = np.c_[np.exp(2 * levels), np.full(epochs, BACKGROUND**2)]
    power = variances @ (shapes / shapes.mean(axis=1, keepdims=True))
    noise = rfft(rng.standard_normal((epochs, EPOCH * RATE)))
    return np.array(stages[:epochs]), irfft(noise * np.sqrt(power))


def simulated_cohort(folder: str | Path, nights: int) -> list[Recording]:
    """Where the files of simulated nights go."""
    subjects = [f"{SIMULATED}-{number + 1}" for number in range(nights)]
    return [
        Recording(
            name=f"{subject}-PSG.edf",
            path=Path(folder, f"{subject}-PSG.edf"),
            hypnogram=Path(folder, f"{subject}-Hypnogram.edf"),
            subject=subject,
        )
        for subject in subjects
    ]


def simulated_files(seed: int, epochs: int = 240) -> tuple[bytes, bytes]:
    """A recording as EDF, whose header says that it is simulated, and its hypnogram as EDF+."""
    import edfio

    stages, signal = simulate_night(epochs, seed)
    channel = edfio.EdfSignal(signal.ravel(), RATE, label="EEG", physical_dimension="uV")
    recording = edfio.Edf(
        [channel],
        patient=edfio.Patient(name=SIMULATED),
        recording=edfio.Recording(equipment_code=SIMULATED),
        starttime=START.time(),
        data_record_duration=EPOCH,
    )
    return recording.to_bytes(), hypnogram_edf(EPOCH * np.arange(epochs), stages, START)


def write_nights(spec: SimulateNightsSpec, out: Path) -> None:
    for index, recording in enumerate(simulated_cohort(out, spec.nights)):
        contents = simulated_files(spec.seed * MOST_NIGHTS + index)
        for path, content in zip(recording.files, contents, strict=True):
            storage.write_bytes(path, content)
