"""The opinion of YASA's pretrained stager (Vallat and Walker 2021), from which the stack starts."""

import warnings
from importlib import metadata
from itertools import pairwise
from typing import Any

import numpy as np
import scipy  # which loads `signal` only when it is used

from ambiguity.checks import InputError
from ambiguity.sleep.artefacts import amplitudes
from ambiguity.sleep.night import Night
from ambiguity.sleep.signals.channels import MICROVOLT, companions
from ambiguity.sleep.signals.recordings import Recorded, read_recording
from ambiguity.sleep.stages import EPOCH, STAGES, stage_of

Signal = tuple[np.ndarray, str]  # its epochs (E, samples), and their unit

RATE = 100  # Hz, at which YASA works
LEAST_RATE = 60  # Hz, since it looks at up to 30
LEAST_PROBABILITY = 1e-4
MOST_FLAT = 0.1  # of the epochs of an EOG or EMG
USUAL_AMPLITUDES = {"eeg": 18.0, "eog": 18.0, "emg": 4.0}  # µV; YASA's trees split around these
MOST_FACTOR = 20  # from those, beyond which a file's unit is wrong

SCALE_QUANTILES = (0.05, 0.5, 0.95)  # by which YASA scales its smoothed features
USUAL_NIGHT = 960  # epochs
AROUND_SLEEP = 120  # epochs that belong to a night on each side
SHORTEST_NIGHT = 140  # epochs of sleep, which make one cycle
LEAST_ASLEEP = 0.5  # the share of its epochs that a stretch needs, to lengthen a night

# How often each of STAGES is followed by each, in adults, as round figures.
TRANSITIONS = np.array(
    [
        [0.879, 0.090, 0.020, 0.001, 0.010],
        [0.150, 0.519, 0.270, 0.001, 0.060],
        [0.030, 0.020, 0.900, 0.035, 0.015],
        [0.015, 0.002, 0.082, 0.900, 0.001],
        [0.025, 0.025, 0.015, 0.001, 0.934],
    ]
)


def installed_version() -> str:
    try:
        return metadata.version("yasa")
    except metadata.PackageNotFoundError:
        raise InputError(
            "`stager: yasa` needs the extra `sleep`: pip install 'ambiguity[sleep]'."
        ) from None


def opinion(
    night: Night, recorded: Recorded, *, finds_nights: bool = True
) -> tuple[np.ndarray, str]:
    """The logarithms (E, 5) of its probabilities, and the channels that it read, in words.

    It sees no artefact, which would move its scales, and has no opinion there. It was trained
    on nights, and scales its features over all that it is given. So the nights within a longer
    recording are found first, and set those scales.
    """
    is_eeg = night.artefacts == ""
    probabilities = np.full((len(is_eeg), len(STAGES)), 1 / len(STAGES))
    if not is_eeg.any():
        return np.log(probabilities), "no channel"
    signals = {"eeg": (night.epochs[is_eeg], recorded.channel.unit)}
    used = {}
    for kind, labels in companions(recorded.labels, recorded.channel.labels).items():
        for label in labels:
            if found := _companion(recorded, label, night.onsets[is_eeg]):
                signals[kind] = found
                used[kind] = label
                break
    alone = _night_by_night(signals) if finds_nights else _Stager(signals).probabilities()
    alone = alone.clip(LEAST_PROBABILITY)
    # YASA already looks at the neighbours, so the order of stages alone would make it too sure.
    both = np.sqrt(alone * in_order(alone, night.onsets[is_eeg]))
    probabilities[is_eeg] = (both / both.sum(axis=1, keepdims=True)).clip(LEAST_PROBABILITY)
    named = [f"the {kind.upper()} {label!r}" for kind, label in used.items()]
    return np.log(probabilities), " and ".join(["the EEG", *named]) if used else "the EEG alone"


def nights_within(asleep: np.ndarray) -> list[slice]:
    """The stretches that are mostly sleep, by its probability in each epoch, and their margins.

    The first is the stretch with the largest sum of (probability − LEAST_ASLEEP), and any others
    are found in the same way before and after it.
    """
    totals = np.append(0, np.cumsum(asleep - LEAST_ASLEEP))
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    start = int(totals[: stop + 1].argmin())
    if asleep[start:stop].sum() < SHORTEST_NIGHT:
        return []
    start, stop = max(0, start - AROUND_SLEEP), min(len(asleep), stop + AROUND_SLEEP)
    later = [slice(stop + each.start, stop + each.stop) for each in nights_within(asleep[stop:])]
    return [*nights_within(asleep[:start]), slice(start, stop), *later]


def in_order(probabilities: np.ndarray, onsets: np.ndarray) -> np.ndarray:
    """The same, given how stages follow each other: a hidden Markov model's posteriors."""
    shares = np.linalg.matrix_power(TRANSITIONS, 1000)[0]
    steps = np.rint(np.diff(onsets) / EPOCH).astype(int)
    moves = [np.linalg.matrix_power(TRANSITIONS, count) for count in steps]
    likelihoods = probabilities / shares
    forward = probabilities.copy()
    backward = np.ones_like(probabilities)
    for before, move in enumerate(moves):
        ahead = forward[before] @ move * likelihoods[before + 1]
        forward[before + 1] = ahead / ahead.sum()
    for before, move in reversed(list(enumerate(moves))):
        behind = move @ (likelihoods[before + 1] * backward[before + 1])
        backward[before] = behind / behind.sum()
    return forward * backward / (forward * backward).sum(axis=1, keepdims=True)


def _companion(recorded: Recorded, label: str, onsets: np.ndarray) -> Signal | None:
    """None for a dummy, a lead that is off, or a mere envelope of the signal."""
    try:
        channel = read_recording(recorded.path, label).channel
    except InputError:
        return None
    if channel.rate <= LEAST_RATE:
        return None
    epochs = np.nan_to_num([channel.excerpt(onset, EPOCH) for onset in onsets])
    is_off = np.mean(np.ptp(epochs, axis=1) == 0) > MOST_FLAT
    return None if is_off else (epochs, channel.unit)


def _calibrated(epochs: np.ndarray, unit: str, kind: str, rows: Any) -> np.ndarray:
    """In µV. A signal without a credible unit gets the usual amplitude in these `rows`."""
    factor = USUAL_AMPLITUDES[kind] / (np.median(amplitudes(epochs[rows])) or 1.0)
    is_credible = unit == MICROVOLT and 1 / MOST_FACTOR < factor < MOST_FACTOR
    return epochs if is_credible else epochs * factor


def _night_by_night(signals: dict[str, Signal]) -> np.ndarray:
    """(E, 5), with each epoch judged against the nearest night."""
    stager = _Stager(signals)
    whole = stager.probabilities()
    count = len(whole)
    if count <= USUAL_NIGHT:
        return whole
    # Amid much wake it misses much sleep, but still shows which hours have most.
    first = int(np.convolve(whole[:, 0], np.ones(USUAL_NIGHT), "valid").argmin())
    nights = nights_within(1 - stager.probabilities(slice(first, first + USUAL_NIGHT))[:, 0])
    if not nights or nights == [slice(0, count)]:
        return whole
    stager = _Stager(signals, calibrated_on=np.r_[*nights])
    middles = [(before.stop + after.start) // 2 for before, after in pairwise(nights)]
    territories = pairwise([0, *middles, count])
    return np.vstack(
        [
            stager.probabilities(own)[slice(*ends)]
            for own, ends in zip(nights, territories, strict=True)
        ]
    )


class _Stager:
    """YASA's features of some channels' epochs, and its classifier for those channels."""

    def __init__(self, signals: dict[str, Signal], calibrated_on: Any = slice(None)) -> None:
        installed_version()
        import mne
        import yasa

        epochs = (_calibrated(*signal, kind, calibrated_on) for kind, signal in signals.items())
        samples = [scipy.signal.resample(each.ravel(), len(each) * EPOCH * RATE) for each in epochs]
        channels = mne.create_info(list(signals), RATE, list(signals))
        raw = mne.io.RawArray(np.array(samples) / 1e6, channels, verbose="error")
        with warnings.catch_warnings(action="ignore"):  # of the version that saved its classifier
            staging = yasa.SleepStaging(raw, **{f"{kind}_name": kind for kind in signals})
            self._features = staging.get_features()
            self._classifier = staging._load_model("auto")

    def probabilities(self, night: slice | None = None) -> np.ndarray:
        """(E, 5) for all epochs, with the scales and the clock that the `night` alone gives."""
        features = self._features[self._classifier.feature_name_]
        if night:
            scaled = features.filter(regex="min_norm$")
            low, median, high = np.nanquantile(scaled.iloc[night], SCALE_QUANTILES, axis=0)
            last = night.stop - night.start - 1
            elapsed = (np.arange(len(features)) - night.start).clip(0, last)
            features = features.assign(
                **(scaled - median) / np.where(high > low, high - low, 1),
                time_hour=elapsed * EPOCH / 3600,
                time_norm=elapsed / max(last, 1),
            )
        # It was saved with eight threads, which it would take whatever the job has.
        found = self._classifier.booster_.predict(features, num_threads=1)
        stages = [stage_of(name, {}) for name in self._classifier.classes_]
        return found[:, [stages.index(stage) for stage in STAGES]]
