"""The opinion of YASA's pretrained stager (Vallat and Walker 2021), from which the stack starts."""

import warnings
from importlib import metadata

import numpy as np
import scipy  # which loads `signal` only when it is used

from ambiguity.checks import InputError
from ambiguity.sleep.artefacts import amplitudes
from ambiguity.sleep.night import Night
from ambiguity.sleep.signals.channels import MICROVOLT, companions
from ambiguity.sleep.signals.recordings import Recorded, read_recording
from ambiguity.sleep.stages import EPOCH, STAGES

FEATURES = {stage: f"YASA {stage}" for stage in STAGES}
RATE = 100  # Hz, at which YASA works
LEAST_RATE = 60  # Hz, since it looks at up to 30
LEAST_PROBABILITY = 1e-4
MOST_FLAT = 0.1  # of the epochs of an EOG or EMG
USUAL_AMPLITUDES = {"eeg": 18.0, "eog": 18.0, "emg": 4.0}  # µV; YASA's trees split around these
MOST_FACTOR = 20  # from those, beyond which a file's unit is wrong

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


def opinion(night: Night, recorded: Recorded) -> tuple[np.ndarray, str]:
    """The logarithms (E, 5) of its probabilities, and the channels that it read, in words.

    It sees no artefact, which would move its scales, and has no opinion there.
    """
    is_eeg = night.artefacts == ""
    probabilities = np.full((len(is_eeg), len(STAGES)), 1 / len(STAGES))
    if not is_eeg.any():
        return np.log(probabilities), "no channel"
    signals = {"eeg": _calibrated(night.epochs[is_eeg], recorded.channel.unit, "eeg")}
    used = {}
    for kind, labels in companions(recorded.labels, recorded.channel.labels).items():
        for label in labels:
            if (epochs := _companion(recorded, label, night.onsets[is_eeg], kind)) is not None:
                signals[kind] = epochs
                used[kind] = label
                break
    alone = _yasa(signals).clip(LEAST_PROBABILITY)
    # YASA already looks at the neighbours, so the order of stages alone would make it too sure.
    both = np.sqrt(alone * in_order(alone, night.onsets[is_eeg]))
    probabilities[is_eeg] = (both / both.sum(axis=1, keepdims=True)).clip(LEAST_PROBABILITY)
    named = [f"the {kind.upper()} {label!r}" for kind, label in used.items()]
    return np.log(probabilities), " and ".join(["the EEG", *named]) if used else "the EEG alone"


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


def _companion(recorded: Recorded, label: str, onsets: np.ndarray, kind: str) -> np.ndarray | None:
    """Its epochs. None for a dummy, a lead that is off, or a mere envelope of the signal."""
    try:
        channel = read_recording(recorded.path, label).channel
    except InputError:
        return None
    if channel.rate <= LEAST_RATE:
        return None
    epochs = np.nan_to_num([channel.excerpt(onset, EPOCH) for onset in onsets])
    is_off = np.mean(np.ptp(epochs, axis=1) == 0) > MOST_FLAT
    return None if is_off else _calibrated(epochs, channel.unit, kind)


def _calibrated(epochs: np.ndarray, unit: str, kind: str) -> np.ndarray:
    """In µV. A signal without a credible unit gets the usual amplitude."""
    factor = USUAL_AMPLITUDES[kind] / (np.median(amplitudes(epochs)) or 1.0)
    is_credible = unit == MICROVOLT and 1 / MOST_FACTOR < factor < MOST_FACTOR
    return epochs if is_credible else epochs * factor


def _yasa(signals: dict[str, np.ndarray]) -> np.ndarray:
    """(E, 5) from the epochs (E, samples) of each kind of channel."""
    installed_version()
    import mne
    import yasa

    samples = [
        scipy.signal.resample(each.ravel(), len(each) * EPOCH * RATE) for each in signals.values()
    ]
    channels = mne.create_info(list(signals), RATE, list(signals))
    raw = mne.io.RawArray(np.array(samples) / 1e6, channels, verbose="error")
    with warnings.catch_warnings(action="ignore"):  # of the version that saved its classifier
        staging = yasa.SleepStaging(raw, **{f"{kind}_name": kind for kind in signals})
        probabilities = staging.predict().proba
    return probabilities.rename(columns={"WAKE": "W"})[list(STAGES)].to_numpy()
