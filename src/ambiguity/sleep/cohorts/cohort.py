"""Which recordings there are, with whose scoring and of which subject.

This runs whenever the workflow is parsed, so it goes by names and opens no more than a header.
"""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path

from ambiguity.checks import MOST_LISTED, InputError, listing
from ambiguity.sleep.cohorts.subjects import guess_subjects, one_spelling
from ambiguity.sleep.signals.header import SUFFIXES, read_header
from ambiguity.sleep.signals.names import (
    FORMS,
    MNE_SUFFIXES,
    OTHER_FIF,
    RECORDING_SUFFIXES,
    SCORING,
    SIDECAR,
    pairing_key,
    suffix_of,
)

LARGEST_SHEET = 10_000_000  # bytes, some 100,000 nights; a larger table is not read just to tell
JSON_PEEK = 64  # bytes, enough to tell a list from the object that a BIDS sidecar holds

FILES = ("recording", "hypnogram", "probabilities")
SECONDS = ("offset", "epoch_seconds")
ROLES = (*FILES, *SECONDS, "subject", "channel")
SCORER = "hypnogram_"  # and then the scorer's name
THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
LIKENESS = 0.8  # of a column's name to a role, above which it is taken for a misspelling

Row = dict[str, str | None]


@dataclass(frozen=True)
class Recording:
    name: str  # its path from the folder or as the sheet spells it, so added files change none
    path: Path
    hypnogram: Path | None  # None: the scoring, if any, is inside the recording
    subject: str
    channel: str | None = None
    offset: float | None = None
    epoch_seconds: float | None = None
    scorers: dict[str, Path] = field(default_factory=dict)  # the hypnograms of further scorers
    probabilities: Path | None = None
    metadata: dict[str, str | None] = field(default_factory=dict)
    problem: str | None = None  # why it cannot serve as a scored night

    @property
    def files(self) -> list[Path]:
        files = [self.path, self.hypnogram, *self.scorers.values(), self.probabilities]
        return [file for file in files if file]

    def named(self, cause: str) -> str:
        """The cause under the recording's name, and free of the folders of this machine."""
        cause = cause.replace(str(self.path), self.name)
        for file in self.files[1:]:
            cause = cause.replace(str(file), file.name)
        return cause if self.name in cause else f"{self.name}: {cause}"


@dataclass(frozen=True)
class Cohort:
    recordings: list[Recording]
    unused: dict[str, str] = field(default_factory=dict)  # why a likely file is not read
    doubt: str | None = None  # why the subjects, which are guessed, are not safe to split by


def is_nights(path: Path) -> bool:
    """Whether `path` is a recording, a folder with recordings, or a sheet of recordings."""
    if path.is_dir():
        return any(suffix_of(file) in RECORDING_SUFFIXES for file in _files(path))
    if suffix_of(path) in RECORDING_SUFFIXES:
        return True
    if not path.is_file() or path.stat().st_size > LARGEST_SHEET:
        return False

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
        # loads pandas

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


def check_usable(problems: list[str], total: int, on_error: str) -> None:
    """One error for all the bad recordings among `total`, unless they may be skipped."""
    some_left = len(problems) < total
    if not problems or (on_error == "skip" and some_left):
        return
    lines = [f"{len(problems)} of {total} recordings cannot be used:", *problems[:MOST_LISTED]]
    if some_left:
        lines.append("To go on without them, remove them or set `on_error: skip`.")
    raise InputError("\n".join(lines))


def lists_recordings(path: Path) -> bool:
    """Whether a table's column `recording` holds the names of recordings' files."""
    from ambiguity.datasets.tables import sheets  # loads pandas, which a folder does without

    try:
        frame = sheets.read_sheet(path, text=["recording"], only=["recording"])
    except InputError:
        return False
    names = [name for column in frame for name in frame[column].dropna()]
    return bool(names) and all(name.lower().endswith(RECORDING_SUFFIXES) for name in names)


def read_cohort_sheet(path: Path) -> Cohort:
    from ambiguity.datasets.tables import sheets

    sheet = sheets.open_sheet(path, expected=ROLES)
    frame = sheet.frame(text=sheet.names)  # a site called 007 stays so
    sheets.column(frame, "recording", path)
    frame = frame.rename(columns=lambda name: _spelt(name) if _spelt(name) in ROLES else name)
    scorers = [name for name in frame if _names_hypnograms(name, frame[name].dropna())]
    _refuse_misspelt(path, [name for name in frame if name not in scorers])
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    recordings = [_from_row(path, row, scorers) for row in rows]
    counts = Counter(file for recording in recordings for file in set(recording.files))
    if twice := [file.name for file, count in counts.items() if count > 1]:
        raise InputError(f"{path.name}: more than one row names {listing(twice)}.")
    guess = guess_subjects([each.name for each in recordings if not each.subject])
    given = {each.name: each.subject for each in recordings if each.subject}
    subjects = one_spelling(given | guess.subjects)
    recordings = [replace(each, subject=subjects[each.name]) for each in recordings]
    return Cohort(recordings, doubt=guess.doubt)


def _spelt(name: str) -> str:
    return name.casefold().replace(" ", "_")


def _names_hypnograms(name: str, values: Iterable[str]) -> bool:
    """Unlike a column `hypnogram_date`, which is metadata."""
    return _spelt(name).startswith(SCORER) and any(
        value.lower().endswith(FORMS) for value in values
    )


def _refuse_misspelt(path: Path, names: list[str]) -> None:
    """Else a column `subject_id` would become metadata, and its subjects straddle the splits."""
    others = [name.casefold() for name in names if name not in ROLES]
    for role in sorted(set(ROLES) - set(names)):
        if near := get_close_matches(role, others, cutoff=LIKENESS):
            raise InputError(f"{path.name}: if column {near[0]!r} is the {role}, call it {role!r}.")


def _from_row(sheet: Path, row: Row, scorers: list[str]) -> Recording:
    if not (spelt := row["recording"]):
        cells = listing(filter(None, row.values()))
        raise InputError(f"{sheet.name}: a row names no recording: {cells}.")
    files = {
        column: sheet.parent / Path(cell.replace("\\", "/")).expanduser()
        for column in (*FILES, *scorers)
        if (cell := row.get(column))
    }
    missing = [file for file in files.values() if not file.is_file()]
    return Recording(
        name=spelt.replace("\\", "/"),
        path=files["recording"],
        hypnogram=files.get("hypnogram"),
        subject=row.get("subject") or "",
        channel=row.get("channel"),
        offset=_seconds(sheet, row, "offset"),
        epoch_seconds=_seconds(sheet, row, "epoch_seconds"),
        scorers={column[len(SCORER) :]: files[column] for column in scorers if column in files},
        probabilities=files.get("probabilities"),
        metadata={key: value for key, value in row.items() if key not in (*ROLES, *scorers)},
        problem=f"{sheet.name} names {listing(missing)}: no such file." if missing else None,
    )


def _seconds(sheet: Path, row: Row, column: str) -> float | None:
    if (cell := row.get(column)) is None:
        return None
    if THOUSANDS.fullmatch(cell):
        raise InputError(
            f"{sheet.name}: the {column} {cell!r} may have decimals or a mark between thousands."
            " Give it without that mark, or with another number of decimals."
        )
    try:
        seconds = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        seconds = math.nan
    if not math.isfinite(seconds):
        raise InputError(f"{sheet.name}: `{column}` must be a number of seconds, got {cell!r}.")
    return seconds
