"""PhysioNet's Sleep-EDF cassette study: two days of 78 healthy sleepers, at home."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ambiguity.checks import InputError, listing

SUBJECTS = tuple(n for n in range(83) if n not in (39, 68, 69, 78, 79))
LOST = ((13, 2), (36, 1), (52, 1))  # subject and night


def available(subjects: Sequence[int], nights: Sequence[int]) -> list[tuple[int, int]]:
    """The (subject, night) pairs that exist among those asked for."""
    if unknown := [subject for subject in subjects if subject not in SUBJECTS]:
        raise InputError(
            f"Sleep-EDF has no subject {listing(unknown)}: they run from 0 to 82, without 39, 68,"
            " 69, 78 and 79."
        )
    pairs = [(s, night) for s in subjects for night in nights if (s, night) not in LOST]
    if not pairs:
        raise InputError(f"Sleep-EDF lacks these (subject, night) pairs: {listing(LOST)}.")
    return pairs


def night_files(subject: int, night: int, folder: Path) -> tuple[Path, Path]:
    """The recording and its hypnogram, downloaded and checked by mne unless they are there."""
    from mne.datasets.sleep_physionet import age

    folder.mkdir(parents=True, exist_ok=True)
    try:
        ((recording, hypnogram),) = age.fetch_data([subject], [night], path=folder, verbose="error")
    except OSError as error:
        raise InputError(
            f"night {night} of Sleep-EDF's subject {subject} could not be downloaded ({error})."
            f" Its two files can also be put in {folder / 'physionet-sleep-data'} by hand."
        ) from None
    return Path(recording), Path(hypnogram)


def fetch(settings: Mapping[str, Any], location: Path) -> None:
    subject, night = settings["sleep_edf"]
    night_files(subject, night, location)
