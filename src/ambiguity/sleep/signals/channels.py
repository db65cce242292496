"""A channel of a recording, and which of a file's channels a name means."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ambiguity.checks import InputError, listing, no_such

# The central derivations that the AASM recommends, then Sleep-EDF's and the SHHS's names.
USUAL = ("C4-M1", "C4-A1", "C3-M2", "C3-A2", "Fpz-Cz", "EEG", "C4", "C3", "Cz")
MICROVOLT = "µV"
CENTRAL = ("c4", "c3", "cz")
MINUS = re.compile(r"[-−]| minus ", re.IGNORECASE)
# These match what `_electrodes` leaves of a label.
SCALP = re.compile(r"(?:fp|af|f|fc|ft|c|cp|t|tp|p|po|o)(?:\d{1,2}|z)(?![a-z0-9])")
NO_EEG = re.compile(r"e[omck]g|chin|^(?:[lr]oc|e[12])(?![a-z0-9])")

# The best first: YASA has learnt from the left eye and the chin. A bare "EMG" is the chin's.
COMPANIONS = {
    "eog": [
        r"^(?:loc|e1|eog\W?(?:loc|e1|left|l|1))(?![a-z0-9])|^l(?:eft)?-?(?:eog|eye)",
        r"eog|eye|^(?:roc|e2)(?![a-z0-9])",
    ],
    "emg": [r"chin|mental", r"^emg\d?(?:-emg\d)?(?:#1)?$"],
}


class Piece(NamedTuple):
    """A stretch that was recorded without a break."""

    onset: float  # seconds after the first sample of the recording
    samples: np.ndarray


@dataclass(frozen=True)
class Channel:
    labels: list[str]  # one, or two of which the second is subtracted
    rate: float  # Hz
    pieces: list[Piece]
    unit: str  # MICROVOLT for every unit of voltage, which is converted; else as the file spells it

    @property
    def name(self) -> str:
        return " minus ".join(self.labels)

    @property
    def seconds(self) -> float:
        """From the first sample to the last, gaps included."""
        return self.pieces[-1].onset + len(self.pieces[-1].samples) / self.rate

    def excerpt(self, onset: float, seconds: float) -> np.ndarray:
        """The samples from `onset` on, with NaN where nothing was recorded."""
        excerpt = np.full(round(seconds * self.rate), np.nan)
        for piece in self.pieces:
            indices = round((onset - piece.onset) * self.rate) + np.arange(len(excerpt))
            within = (indices >= 0) & (indices < len(piece.samples))
            excerpt[within] = piece.samples[indices[within]]
        return excerpt


def numbered(labels: Sequence[str]) -> list[str]:
    """Labels made unique: those that repeat become "C3#1" and "C3#2"."""
    totals = Counter(labels)
    seen: Counter[str] = Counter()
    names = []
    for label in labels:
        seen[label] += 1
        names.append(f"{label}#{seen[label]}" if totals[label] > 1 else label)
    return names


def choose(labels: Sequence[str], channel: str | Sequence[str] | None) -> list[str]:
    """The label that `channel` means, or two, of which the second is to be subtracted.

    Of several names, the first that the file has is taken.

    >>> choose(["EEG C4-Ref", "EEG M1-Ref", "ECG"], ["C3-M2", "C4-M1"])
    ['EEG C4-Ref', 'EEG M1-Ref']
    """
    if channel is None:
        return _default(labels)
    names = [channel] if isinstance(channel, str) else channel
    if not isinstance(names, Sequence) or not names or not all(isinstance(n, str) for n in names):
        raise InputError(f"channel must be a name or a list of names, got {channel!r}.")
    for name in names:
        if found := _find(labels, name):
            return found
    raise InputError(no_such("channel", " or ".join(names), labels))


def companions(labels: Sequence[str], taken: Sequence[str]) -> dict[str, list[str]]:
    """The labels that may be an EOG, and those that may be the chin's EMG, the best first.

    >>> companions(["C4-M1", "ROC-A1", "LOC-A2", "EMG Leg L", "EMG Chin"], taken=["C4-M1"])
    {'eog': ['LOC-A2', 'ROC-A1'], 'emg': ['EMG Chin']}
    """
    names = {label: _electrodes(label) for label in labels if label not in taken}
    found = {
        kind: [label for each in patterns for label, name in names.items() if re.search(each, name)]
        for kind, patterns in COMPANIONS.items()
    }
    return {kind: list(dict.fromkeys(own)) for kind, own in found.items()}


class Fallback(NamedTuple):
    """That no central lead could be chosen, in words."""

    message: str
    is_doubtful: bool  # there are several other leads, or the only channel is no EEG


def fallback(labels: Sequence[str], channel: str | Sequence[str] | None) -> Fallback | None:
    """None if a `channel` is named, or the one that is chosen without it is a usual one."""
    if channel is not None:
        return None
    chosen = _default(labels)[0]
    name = _electrodes(chosen)
    if name in map(_electrodes, USUAL) or _lead(chosen) in CENTRAL:
        return None
    cause = "no channel is a central EEG lead (C3, C4 or Cz)"
    if len(_leads(labels)) > 1 or NO_EEG.search(name):
        return Fallback(f"{cause}. Set `channel` to one of: {listing(labels)}.", is_doubtful=True)
    if SCALP.match(name):
        return Fallback(f"{cause}, so {chosen!r} is read.", is_doubtful=False)
    return None


def default_of_format_1(labels: Sequence[str]) -> str | None:
    """The label that format 1 took for want of a usual one, and so trained its models on."""
    if any(_find(labels, name) for name in USUAL):
        return None
    return next((label for label in labels if label.upper().startswith("EEG")), None)


def _default(labels: Sequence[str]) -> list[str]:
    for name in USUAL:
        if found := _find(labels, name):
            return found
    central = [label for lead in CENTRAL for label in labels if _lead(label) == lead]
    if candidates := central or _leads(labels):
        return [candidates[0]]
    if len(labels) == 1:
        return [labels[0]]
    raise InputError(f"no channel is marked as EEG. Set `channel` to one of: {listing(labels)}.")


def _leads(labels: Sequence[str]) -> list[str]:
    """The labels that are marked as EEG, or else those that name a place on the scalp."""
    eeg = [label for label in labels if not NO_EEG.search(_electrodes(label))]
    marked = [label for label in eeg if label.upper().startswith("EEG")]
    return marked or [label for label in eeg if SCALP.match(_electrodes(label))]


def _lead(label: str) -> str:
    """The first electrode, whatever its reference: "EEG C3-CLE" and "C3A2" give "c3"."""
    return re.split(r"[-/#(.]|(?<=[\dz])(?=[a-z])", _electrodes(label))[0]


def _find(labels: Sequence[str], name: str) -> list[str]:
    if label := _match(labels, name):
        return [label]
    for sign in MINUS.finditer(name):  # a label may itself hold a hyphen, so try each
        first = _match(labels, name[: sign.start()])
        second = _match(labels, name[sign.end() :])
        if first and second:
            return [first, second]
    return []


def _match(labels: Sequence[str], name: str) -> str | None:
    for spelling in (str.strip, _electrodes):
        matches = [label for label in labels if spelling(label) == spelling(name)]
        if len(matches) > 1:
            raise InputError(f"channel {name!r} could be any of: {listing(matches)}.")
        if matches:
            return matches[0]
    return None


def _electrodes(label: str) -> str:
    """What is left of a label without the habits of its device: "EEG C4:M1" gives "c4-m1"."""
    name = re.sub(r"^eeg[ _]+|-ref$", "", label.strip().casefold())
    return re.sub(r"[-−:_]| minus ", "-", name).replace(" ", "")
