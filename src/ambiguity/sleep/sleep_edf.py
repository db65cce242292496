"""PhysioNet's Sleep-EDF cassette study: two days of 78 healthy sleepers, at home."""

import csv
from collections.abc import Sequence
from pathlib import Path

from ambiguity import storage
from ambiguity.checks import InputError, listing
from ambiguity.sleep.specs import SleepEdfSpec
from ambiguity.workflow.runner import place

SUBJECTS = tuple(n for n in range(83) if n not in (39, 68, 69, 78, 79))
FOLDER = "physionet-sleep-data"  # where mne puts them too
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
    """Where the recording and its hypnogram lie, once they are fetched."""
    recording, hypnogram = (folder / FOLDER / name for name in _checksums(subject, night))
    return recording, hypnogram


def fetch_night(subject: int, night: int, folder: Path) -> None:
    """Check the two files against their published sums, and download those that fail."""
    from mne.datasets.sleep_physionet.age import BASE_URL

    from ambiguity.datasets.downloads import download

    download(folder / FOLDER, BASE_URL, _checksums(subject, night))


def _checksums(subject: int, night: int) -> dict[str, str]:
    """Of the recording and then of its hypnogram, from the list that comes with mne."""
    from mne.datasets.sleep_physionet.age import AGE_SLEEP_RECORDS

    with Path(AGE_SLEEP_RECORDS).open(encoding="utf-8") as file:
        rows = {
            row["record type"]: row
            for row in csv.DictReader(file)
            if (int(row["subject"]), int(row["night"])) == (subject, night)
        }
    return {rows[kind]["fname"]: f"sha1:{rows[kind]['sha']}" for kind in ("PSG", "Hypnogram")}


def fetch(spec: SleepEdfSpec, out: Path) -> None:
    fetch_night(spec.subject, spec.night, Path(place(spec.place)))
    storage.write_json(out, {"settings": spec})
