"""Which recordings there are, with whose scoring and of which subject.

This runs whenever the workflow is parsed, so it goes by names and opens no more than a header.
"""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from unicodedata import normalize

from ambiguity.checks import MOST_LISTED, InputError, listing
from ambiguity.datasets.sleep.header import SUFFIXES, read_header
from ambiguity.datasets.sleep.names import SCORING, SIDECAR, pairing_key, subject_of

# Of several forms of one night's scoring, the first here is read: it says most about time.
FORMS = (*SUFFIXES, "nsrr.xml", ".xml", ".tsv", ".csv", ".xlsx", ".txt")
SHEET_COLUMNS = ("recording", "hypnogram", "subject", "channel")


@dataclass(frozen=True)
class Recording:
    name: str  # its path from the folder or as the sheet spells it, so added files change none
    path: Path
    hypnogram: Path | None  # None: the scoring, if any, is inside the recording
    subject: str
    channel: str | None = None
    metadata: dict[str, str | None] = field(default_factory=dict)
    problem: str | None = None  # why it cannot serve as a scored night

    @property
    def files(self) -> list[Path]:
        return [self.path, self.hypnogram] if self.hypnogram else [self.path]


@dataclass(frozen=True)
class Cohort:
    recordings: list[Recording]
    unused: dict[str, str]  # a file that looks like a hypnogram, and why it is not read


def find_cohort(path: Path) -> Cohort:
    """The recordings in a folder and below it, in a sheet, or in a single file."""
    if path.is_dir():
        cohort = _pair(path, _files(path))
    elif not path.is_file():
        raise InputError(f"{path}: no such folder or file.")
    elif path.suffix.lower() in SUFFIXES:
        beside = [
            other
            for other in sorted(path.parent.iterdir())
            if pairing_key(other) == pairing_key(path)
        ]
        paired = _pair(path.parent, [other for other in beside if other.is_file()]).recordings
        cohort = Cohort([recording for recording in paired if recording.path == path], {})
    else:
        cohort = Cohort(_read_sheet(path), {})
    if not cohort.recordings:
        raise InputError(f"{path}: holds no recording ({listing(SUFFIXES)}).")
    return cohort


def recording_problem(name: str, files: list[Path], cause: str) -> str:
    """The cause under the recording's name, and free of the folders of this machine."""
    for file, short in zip(files, [name, files[-1].name], strict=False):
        cause = cause.replace(str(file), short)
    return cause if name in cause else f"{name}: {cause}"


def check_usable(problems: list[str], total: int, on_error: str) -> None:
    """One error for all the bad recordings among `total`, unless they may be skipped."""
    some_left = len(problems) < total
    if problems and not (on_error == "skip" and some_left):
        lines = [f"{len(problems)} of {total} recordings cannot be used:", *problems[:MOST_LISTED]]
        hint = ["To go on without them, remove them or set `on_error: skip`."] * some_left
        raise InputError("\n".join(lines + hint))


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


def _form(path: Path) -> int:
    return next((i for i, form in enumerate(FORMS) if path.name.lower().endswith(form)), -1)


def _contents(path: Path) -> tuple[bool, bool]:
    """Whether an EDF file has signals, and annotations. A damaged one is for its job to report."""
    try:
        header = read_header(path)
    except (ValueError, OSError):
        return not SCORING.search(path.stem), True
    return bool(header.channels), bool(header.annotation_signals)


def _pair(folder: Path, files: list[Path]) -> Cohort:
    contents = {path: _contents(path) for path in files if path.suffix.lower() in SUFFIXES}
    signals = {path for path in contents if contents[path][0]}
    # A scoring may hold a signal too, so beside its recording the name decides.
    keys = {pairing_key(path) for path in signals if not SCORING.search(path.stem)}
    signals -= {path for path in signals if SCORING.search(path.stem) and pairing_key(path) in keys}
    names = {path: path.relative_to(folder).as_posix() for path in files}
    scorings = [p for p in files if _form(p) >= 0 and p not in signals]
    claims, unused = _claims(
        sorted(signals), [p for p in scorings if not SIDECAR.fullmatch(p.stem)]
    )
    claimed = Counter(path for paths in claims.values() for path in paths)
    recordings = []
    for path, candidates in claims.items():
        recording = Recording(names[path], path, None, subject_of(names[path]))
        best = [p for p in candidates if _form(p) == min(map(_form, candidates))]
        if len(best) > 1:
            problem = f"has {len(best)} hypnograms: {listing(names[p] for p in best)}"
            recording = replace(recording, problem=f"{problem}. Pair them in a sheet.")
        elif best and claimed[best[0]] > 1:
            problem = f"shares the hypnogram {names[best[0]]} with another recording"
            recording = replace(recording, problem=f"{problem}. Pair them in a sheet.")
        elif best:
            recording = replace(recording, hypnogram=best[0])
            reason = f"{names[best[0]]} scores the same night"
            unused |= {other: reason for other in candidates if other != best[0]}
        elif not contents[path][1]:
            recording = replace(recording, problem="has no hypnogram of a matching name.")
        recordings.append(recording)
    return Cohort(recordings, {names[path]: unused[path] for path in sorted(unused)})


def _claims(
    signals: list[Path], scorings: list[Path]
) -> tuple[dict[Path, list[Path]], dict[Path, str]]:
    """Each scoring goes to the recordings of its name that lie nearest to it among the folders."""
    by_key, beside = defaultdict(list), defaultdict(list)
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


def _read_sheet(path: Path) -> list[Recording]:
    from ambiguity.datasets import sheets

    frame = sheets.read_sheet(path, text=SHEET_COLUMNS)
    frame = sheets.read_sheet(path, text=list(frame.columns))  # a site called 007 stays so
    sheets.column(frame, "recording", path)
    roles = {name: name.casefold() for name in frame if name.casefold() in SHEET_COLUMNS}
    _refuse_misspelt(path, [name for name in frame if name not in roles], list(roles.values()))
    rows = frame.rename(columns=roles).astype(object).where(lambda cells: cells.notna(), None)
    recordings = [_from_row(path, row) for row in rows.to_dict("records")]
    for role in ("path", "hypnogram"):
        counts = Counter(getattr(recording, role) for recording in recordings)
        if twice := [file.name for file, count in counts.items() if file and count > 1]:
            raise InputError(f"{path.name}: more than one row names {listing(twice)}.")
    spelling = {_plain(each.subject): each.subject for each in reversed(recordings)}
    return [replace(each, subject=spelling[_plain(each.subject)]) for each in recordings]


def _plain(subject: str) -> str:
    """Spellings that look alike are one subject, who would otherwise straddle the splits."""
    return "".join(filter(str.isprintable, normalize("NFKC", subject))).casefold()


def _refuse_misspelt(path: Path, others: list[str], present: list[str]) -> None:
    """Else a column `subject_id` would become metadata, and its subjects straddle the splits."""
    for role in sorted(set(SHEET_COLUMNS) - set(present)):
        if near := get_close_matches(role, [name.casefold() for name in others], cutoff=0.8):
            raise InputError(f"{path.name}: if column {near[0]!r} is the {role}, call it {role!r}.")


def _from_row(sheet: Path, row: dict[str, str | None]) -> Recording:
    recording, hypnogram, subject, channel = (row.get(role) for role in SHEET_COLUMNS)
    if not recording:
        cells = listing(filter(None, row.values()))
        raise InputError(f"{sheet.name}: a row names no recording: {cells}.")
    name = recording.replace("\\", "/")
    path = sheet.parent / Path(name).expanduser()
    scoring = sheet.parent / Path(hypnogram.replace("\\", "/")).expanduser() if hypnogram else None
    missing = [file for file in (path, scoring) if file and not file.is_file()]
    return Recording(
        name=name,
        path=path,
        hypnogram=scoring,
        subject=subject or subject_of(name),
        channel=channel,
        metadata={key: value for key, value in row.items() if key not in SHEET_COLUMNS},
        problem=f"{sheet.name} names {listing(missing)}: no such file." if missing else None,
    )
