"""A sheet with a row for each recording."""

import math
import re
from collections import Counter
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from ambiguity.checks import InputError, listing
from ambiguity.datasets import sheets
from ambiguity.datasets.sleep.members import Cohort, Recording
from ambiguity.datasets.sleep.names import FORMS, RECORDING_SUFFIXES
from ambiguity.datasets.sleep.subjects import guess_subjects, one_spelling

FILES = ("recording", "hypnogram", "probabilities")
SECONDS = ("offset", "epoch_seconds")
ROLES = (*FILES, *SECONDS, "subject", "channel")
SCORER = "hypnogram_"  # and then the scorer's name
THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
LIKENESS = 0.8  # of a column's name to a role, above which it is taken for a misspelling

Row = dict[str, str | None]


def lists_recordings(path: Path) -> bool:
    """Whether a table's column `recording` holds the names of recordings' files."""
    try:
        frame = sheets.read_sheet(path, text=["recording"], only=["recording"])
    except InputError:
        return False
    names = [name for column in frame for name in frame[column].dropna()]
    return bool(names) and all(name.lower().endswith(RECORDING_SUFFIXES) for name in names)


def read_cohort_sheet(path: Path) -> Cohort:
    sheet = sheets.open_sheet(path, expected=ROLES)
    frame = sheet.frame(text=sheet.names)  # a site called 007 stays so
    sheets.column(frame, "recording", path)
    frame = frame.rename(columns=lambda name: _spelt(name) if _spelt(name) in ROLES else name)
    scorers = [name for name in frame if _names_hypnograms(name, frame[name])]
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


def _names_hypnograms(name: str, values: pd.Series) -> bool:
    """Unlike a column `hypnogram_date`, which is metadata."""
    return _spelt(name).startswith(SCORER) and any(
        value.lower().endswith(FORMS) for value in values.dropna()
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
