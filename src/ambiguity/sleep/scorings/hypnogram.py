"""Scoring files of every form in, and EDF+ annotations out."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

from ambiguity.checks import InputError, check_choice
from ambiguity.datasets.tables import sheets
from ambiguity.datasets.tables.text import read_text
from ambiguity.sleep.scorings.clock import Origin
from ambiguity.sleep.scorings.luna import read_annot
from ambiguity.sleep.scorings.scoring import (
    Event,
    Reading,
    Scoring,
    from_list,
    from_stages,
    stage_events,
)
from ambiguity.sleep.scorings.tables import below_title, read_table
from ambiguity.sleep.signals.header import NO_DATE, SUFFIXES, read_header, read_timeline
from ambiguity.sleep.stages import (
    ALL_STAGES,
    EPOCH,
    UNSCORED,
    Codes,
    read_codes,
    stage_of,
    unknown_codes,
)

MOST_BYTES = 50_000_000  # of text; a row for each second of a whole day is about 5 MB
AROUND_A_VALUE = " \t\xa0,;\"'\x1a"
LUNA_CODES = {"l": UNSCORED}  # lights on

PROFUSION = read_codes("rk")


def read_hypnogram(path: Path, reading: Reading) -> Scoring:
    """The scoring in a file of any of the forms."""
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    try:
        return _read(path, reading)
    except InputError as error:
        cause = str(error).removeprefix(f"{path}: ").removeprefix(f"{path.name}: ")
        raise InputError(f"{path}: {cause}") from None


def hypnogram_edf(
    onsets: Iterable[float],
    stages: Iterable[str],
    start: datetime,
    marks: Iterable[tuple[float, str]] = (),
    seconds: float = EPOCH,
) -> bytes:
    """An EDF+ file of annotations: a stage for each epoch, and `marks` of (epoch onset, text).

    With the recording's `start`, a viewer lays the file over the recording.
    """
    from edfio import Edf, EdfAnnotation, Recording

    annotations = []
    for onset, stage in zip(onsets, stages, strict=True):
        check_choice("stage", stage, [*ALL_STAGES, UNSCORED])
        name = "R" if stage == "REM" else stage  # as in EDF+'s standard texts
        annotations.append(EdfAnnotation(float(onset), seconds, f"Sleep stage {name}"))
    for onset, text in marks:
        # Control characters are what separates one annotation from the next.
        annotations.append(EdfAnnotation(float(onset), seconds, re.sub(r"[\x00-\x1f]", " ", text)))
    recording = Recording(startdate=None if start.date() == NO_DATE else start.date())
    return Edf([], recording=recording, starttime=start.time(), annotations=annotations).to_bytes()


def _read(path: Path, reading: Reading) -> Scoring:
    suffix = path.suffix.lower()
    if suffix in SUFFIXES:
        timeline = read_timeline(read_header(path))
        return _among_events(timeline.annotations, reading, Origin(timeline.start))
    if (size := path.stat().st_size) > MOST_BYTES:
        raise InputError(f"has {size:,} bytes; a hypnogram may have {MOST_BYTES:,}.")
    if suffix == ".xml":
        return read_xml(path, reading)
    if suffix in sheets.EXCEL:
        return read_table(path, reading)
    text = read_text(path)
    if len(text) > MOST_BYTES:
        raise InputError(f"unpacks to {len(text):,} bytes; a hypnogram may have {MOST_BYTES:,}.")
    if "\0" in text:
        raise InputError("is not UTF-8 or other text. Save it as UTF-8, .xlsx, EDF+ or XML.")
    if suffix == ".json":
        return from_list(_json_list(text), reading)
    if suffix in (".annot", ".eannot"):
        reading = replace(reading, own_codes=LUNA_CODES | reading.codes)
    if suffix == ".annot":
        events, origin = read_annot(text)
        return _among_events(events, reading, origin)
    if (values := _stage_lines(text, reading.codes)) is not None:
        return from_list(values, reading)
    return read_table(path, reading)


def _among_events(events: list[Event], reading: Reading, origin: Origin | None) -> Scoring:
    stages = stage_events(events, reading.codes)
    if events and not stages:
        raise unknown_codes([text for _, _, text in events], reading.codes)
    return from_stages(stages, reading, origin)


def _json_list(text: str) -> list[str]:
    try:
        values = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not well-formed JSON: {error}.") from None
    if not isinstance(values, list) or any(isinstance(value, list | dict) for value in values):
        raise InputError('must be a list with a stage for each epoch, such as ["W", "W", "N1"].')
    return [UNSCORED if value is None else str(value) for value in values]


def _stage_lines(text: str, codes: Codes) -> list[str] | None:
    """The values of a file with a stage a line, or None if it has columns."""
    lines = (line.split("#")[0].strip(AROUND_A_VALUE) for line in text.splitlines())
    values = [line for line in lines if line]
    counts = Counter(values)
    single = [
        value for value in counts if stage_of(value, codes) or not re.search(r"[\s,;|]", value)
    ]
    if 2 * sum(counts[value] for value in single) < len(values):
        return None
    return below_title(values, codes)


def read_xml(path: Path, reading: Reading) -> Scoring:
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:  # the last two: encodings
        raise InputError(f"is not well-formed XML: {error}.") from None
    if listed := [(stage.text or "").strip() for stage in root.iter("SleepStage")]:
        length = _seconds(root, "EpochLength", reading.row_seconds)
        events = [(index * length, length, value) for index, value in enumerate(listed)]
        return from_stages(events, replace(reading, own_codes=_profusion_codes(listed, reading)))
    if root.tag != "PSGAnnotation":
        raise InputError("is neither NSRR XML (<PSGAnnotation>) nor Profusion XML (<SleepStage>).")
    return from_stages(_nsrr_events(root, reading.codes), reading)


def _profusion_codes(values: list[str], reading: Reading) -> Codes:
    """The format's own codes, unless the user's map says otherwise.

    A convention may be meant for the cohort's other files. So only `aasm` holds here, and only in
    a file without the format's 5 for REM.
    """
    if isinstance(reading.stages, str) and (reading.stages.casefold() != "aasm" or "5" in values):
        return reading.codes | PROFUSION
    if all(stage_of(value, reading.codes) for value in set(values)):
        return reading.codes
    return PROFUSION | reading.codes


def _nsrr_events(root: ElementTree.Element, codes: Codes) -> list[Event]:
    events = []
    for event in root.iter("ScoredEvent"):
        kind = event.findtext("EventType", "")
        concept = event.findtext("EventConcept", "")
        if "stages" in kind.casefold() or (not kind.strip() and stage_of(concept, codes)):
            events.append((_seconds(event, "Start"), _seconds(event, "Duration", 0), concept))
    return events


def _seconds(parent: ElementTree.Element, tag: str, default: float = math.nan) -> float:
    text = parent.findtext(tag, str(default))
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"<{tag}> must be a number of seconds, got {text[:40]!r}.") from None
