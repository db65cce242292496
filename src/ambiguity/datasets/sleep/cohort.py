"""Which recordings there are, with whose scoring and of which subject.

This runs whenever the workflow is parsed, so it goes by names and opens no more than a header.
"""

import os
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from ambiguity.checks import InputError, listing
from ambiguity.datasets.sleep.header import SUFFIXES, read_header
from ambiguity.datasets.sleep.members import Cohort, Recording
from ambiguity.datasets.sleep.names import (
    FORMS,
    MNE_SUFFIXES,
    OTHER_FIF,
    RECORDING_SUFFIXES,
    SCORING,
    SIDECAR,
    pairing_key,
    suffix_of,
)
from ambiguity.datasets.sleep.subjects import guess_subjects

LARGEST_SHEET = 10_000_000  # bytes, some 100,000 nights; a larger table is not read just to tell
JSON_PEEK = 64  # bytes, enough to tell a list from the object that a BIDS sidecar holds


def is_nights(path: Path) -> bool:
    """Whether `path` is a recording, a folder with recordings, or a sheet of recordings."""
    if path.is_dir():
        return any(suffix_of(file) in RECORDING_SUFFIXES for file in _files(path))
    if suffix_of(path) in RECORDING_SUFFIXES:
        return True
    if not path.is_file() or path.stat().st_size > LARGEST_SHEET:
        return False
    from ambiguity.datasets.sleep.cohort_sheet import lists_recordings

    return lists_recordings(path)


def find_cohort(path: Path) -> Cohort:
    """The recordings in a folder and below it, in a sheet, or in a single file."""
    if path.is_dir():
        cohort = _pair(path, _files(path))
    elif not path.is_file():
        raise InputError(f"{path}: no such folder or file.")
    elif suffix_of(path) in RECORDING_SUFFIXES:
        cohort = _single(path)
    else:
        from ambiguity.datasets.sleep.cohort_sheet import read_cohort_sheet  # loads pandas

        cohort = read_cohort_sheet(path)
    if not cohort.recordings:
        raise InputError(f"{path}: holds no recording ({listing(RECORDING_SUFFIXES)}).")
    return cohort


def _files(folder: Path) -> list[Path]:
    """Less those in folders of results, whose tables and worklists look like hypnograms."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [
            name
            for name in folders
            if not (name.startswith((".", "__MACOSX")) or Path(parent, name, ".snakemake").exists())
        ]
        found += [Path(parent, name) for name in names if not name.startswith((".", "~$"))]
    return sorted(found)


def _single(path: Path) -> Cohort:
    """The recording, with the hypnogram of its name that lies beside it."""
    beside = [
        other
        for other in sorted(path.parent.iterdir())
        if other.is_file() and pairing_key(other) == pairing_key(path)
    ]
    if suffix_of(path) in MNE_SUFFIXES:  # a copy as EDF would be preferred to it
        beside = sorted(set(beside) - _signal_files(beside) | {path})
    paired = _pair(path.parent, beside).recordings
    return Cohort([recording for recording in paired if recording.path == path])


def _pair(folder: Path, files: list[Path]) -> Cohort:
    names = {path: path.relative_to(folder).as_posix() for path in files}
    signals = _signal_files(files)
    unused = _copies(signals, names)
    scorings = [path for path in files if path not in signals and _is_scoring(path)]
    claims, unclaimed = _claims(sorted(signals - set(unused)), scorings)
    unused |= unclaimed
    owners = Counter(scoring for candidates in claims.values() for scoring in candidates)
    guess = guess_subjects([names[path] for path in claims])
    recordings = []
    for path, candidates in claims.items():
        recording = Recording(names[path], path, None, guess.subjects[names[path]])
        best = [each for each in candidates if _form(each) == min(map(_form, candidates))]
        if len(best) > 1:
            problem = f"has {len(best)} hypnograms: {listing(names[each] for each in best)}"
            recording = replace(recording, problem=f"{problem}. Pair them in a sheet.")
        elif best and owners[best[0]] > 1:
            problem = f"shares the hypnogram {names[best[0]]} with another recording"
            recording = replace(recording, problem=f"{problem}. Pair them in a sheet.")
        elif best:
            recording = replace(recording, hypnogram=best[0])
            reason = f"{names[best[0]]} scores the same night"
            unused |= {other: reason for other in candidates if other != best[0]}
        elif not _may_have_annotations(path):
            recording = replace(recording, problem="has no hypnogram of a matching name.")
        recordings.append(recording)
    return Cohort(recordings, {names[path]: unused[path] for path in sorted(unused)}, guess.doubt)


def _signal_files(files: list[Path]) -> set[Path]:
    brainvision = {path.with_suffix("") for path in files if suffix_of(path) in (".vhdr", ".ahdr")}
    signals = {path for path in files if suffix_of(path) in SUFFIXES and _has_signals(path)}
    signals |= {
        path
        for path in files
        if suffix_of(path) in MNE_SUFFIXES
        and not OTHER_FIF.search(path.name)
        and not (suffix_of(path) == ".eeg" and path.with_suffix("") in brainvision)  # its samples
    }
    # A scoring may hold a signal too, so beside its recording the name decides.
    called_scorings = {path for path in signals if SCORING.search(path.stem)}
    keys = {pairing_key(path) for path in signals - called_scorings}
    return signals - {path for path in called_scorings if pairing_key(path) in keys}


def _copies(signals: set[Path], names: dict[Path, str]) -> dict[Path, str]:
    """Recordings in another format that are there as EDF or BDF too, each with the reason."""
    edf = {pairing_key(path): path for path in sorted(signals) if suffix_of(path) in SUFFIXES}
    return {
        path: f"{names[edf[pairing_key(path)]]} is the same night"
        for path in signals
        if suffix_of(path) in MNE_SUFFIXES and pairing_key(path) and pairing_key(path) in edf
    }


def _has_signals(path: Path) -> bool:
    try:
        return bool(read_header(path).channels)
    except (InputError, OSError):  # a damaged file is for its job to report
        return not SCORING.search(path.stem)


def _may_have_annotations(path: Path) -> bool:
    try:
        return suffix_of(path) in MNE_SUFFIXES or bool(read_header(path).annotation_signals)
    except (InputError, OSError):
        return True


def _is_scoring(path: Path) -> bool:
    if not path.name.lower().endswith(FORMS) or SIDECAR.fullmatch(path.stem):
        return False
    return suffix_of(path) != ".json" or _holds_a_list(path)


def _holds_a_list(path: Path) -> bool:
    with path.open("rb") as file:
        return b"[" in file.read(JSON_PEEK).split(b"{")[0]


def _form(path: Path) -> int:
    return next(rank for rank, form in enumerate(FORMS) if path.name.lower().endswith(form))


def _claims(
    signals: list[Path], scorings: list[Path]
) -> tuple[dict[Path, list[Path]], dict[Path, str]]:
    """Each scoring goes to the recordings of its name that lie nearest to it among the folders."""
    by_key = defaultdict(list)
    beside = defaultdict(list)
    for path in signals:
        by_key[pairing_key(path)].append(path)
        beside[path.parent, pairing_key(path)].append(path)
    claims: dict[Path, list[Path]] = {path: [] for path in signals}
    unused = {}
    for scoring in scorings:
        owners = beside[scoring.parent, pairing_key(scoring)] or by_key[pairing_key(scoring)]
        shared = [len(set(path.parent.parts) & set(scoring.parent.parts)) for path in owners]
        most = max(shared, default=0)
        for path, count in zip(owners, shared, strict=True):
            if count == most:
                claims[path].append(scoring)
        if not owners:
            unused[scoring] = "no recording has a matching name"
    return claims, unused
