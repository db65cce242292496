"""Which of a file's channels a name means."""

import re
from collections import Counter
from collections.abc import Sequence

from ambiguity.checks import InputError, listing, no_such

# The central derivations that the AASM recommends, then Sleep-EDF's and the SHHS's names.
USUAL = ("C4-M1", "C4-A1", "C3-M2", "C3-A2", "Fpz-Cz", "EEG", "C4", "C3", "Cz")
MINUS = re.compile(r"[-−]| minus ", re.IGNORECASE)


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


def _default(labels: Sequence[str]) -> list[str]:
    for name in USUAL:
        if found := _find(labels, name):
            return found
    marked = [label for label in labels if label.upper().startswith("EEG")]
    if marked or len(labels) == 1:
        return [(marked or labels)[0]]
    raise InputError(f"no channel is marked as EEG. Set `channel` to one of: {listing(labels)}.")


def _find(labels: Sequence[str], name: str) -> list[str]:
    if label := _match(labels, name):
        return [label]
    for sign in MINUS.finditer(name):  # a label may itself hold a hyphen, so try each
        first, second = _match(labels, name[: sign.start()]), _match(labels, name[sign.end() :])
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
