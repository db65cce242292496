"""PhysioNet's Sleep-EDF cassette study: two days of 78 healthy sleepers, at home."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ambiguity.checks import listing
from ambiguity.datasets.sleep.night import Night
from ambiguity.datasets.sleep.stages import UNSCORED

SUBJECTS = tuple(n for n in range(83) if n not in (39, 68, 69, 78, 79))
LOST = ((13, 2), (36, 1), (52, 1))  # subject and night
CHANNEL = "EEG Fpz-Cz"
WAKE_KEPT = 30  # minutes on either side of the night, as is usual for this set


def available(subjects: Sequence[int], nights: Sequence[int]) -> list[tuple[int, int]]:
    """The (subject, night) pairs that exist among those asked for."""
    if unknown := [subject for subject in subjects if subject not in SUBJECTS]:
        raise ValueError(
            f"Sleep-EDF has no subject {listing(unknown)}: they run from 0 to 82, without 39, 68,"
            " 69, 78 and 79."
        )
    return [(s, night) for s in subjects for night in nights if (s, night) not in LOST]


def fetch(subject: int, night: int, folder: Path) -> tuple[Path, Path]:
    """The recording and its hypnogram, downloaded and checked by mne unless they are there."""
    from mne.datasets.sleep_physionet import age

    folder.mkdir(parents=True, exist_ok=True)
    try:
        ((recording, hypnogram),) = age.fetch_data([subject], [night], path=folder, verbose="error")
    except OSError as error:
        raise ValueError(
            f"night {night} of Sleep-EDF's subject {subject} could not be downloaded ({error})."
            f" Its two files can also be put in {folder / 'physionet-sleep-data'} by hand."
        ) from None
    return Path(recording), Path(hypnogram)


def trim_wake(night: Night, minutes: float = WAKE_KEPT) -> Night:
    """From `minutes` before the first sleep to as long after the last; all, if there is none."""
    asleep = night.onsets[(night.stages != "W") & (night.stages != UNSCORED)]
    if not len(asleep):
        return night
    first = night.onsets.searchsorted(asleep[0] - 60 * minutes)
    kept = slice(first, night.onsets.searchsorted(asleep[-1] + 60 * minutes, side="right"))
    return replace(
        night, epochs=night.epochs[kept], onsets=night.onsets[kept], stages=night.stages[kept]
    )
