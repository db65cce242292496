"""Scoring files: EDF+ annotations, XML, a stage a line or a table in, and EDF+ annotations out."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from ambiguity.checks import InputError, check_choice
from ambiguity.datasets import sheets
from ambiguity.datasets.sleep.header import NO_DATE, SUFFIXES, read_header, read_timeline
from ambiguity.datasets.sleep.scoring import Event, Scoring, from_list, from_stages, stage_events
from ambiguity.datasets.sleep.stages import (
    CONVENTIONS,
    EPOCH,
    STAGES,
    UNSCORED,
    Codes,
    stage_of,
    unknown_codes,
)
from ambiguity.datasets.sleep.tables import below_title, read_table

MOST_BYTES = 50_000_000  # of text; a row for each second of a whole day is about 5 MB
PROFUSION = {str(code): stage for code, stage in CONVENTIONS["rk"].items()}


def read_hypnogram(path: Path, codes: Codes, column: str | None = None) -> Scoring:
    """The scoring in a file of any of the forms. `column` picks among a table's stage columns."""
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    suffix = path.suffix.lower()
    try:
        if suffix in SUFFIXES:
            return _annotations(path, codes)
        if (size := path.stat().st_size) > MOST_BYTES:
            raise InputError(f"has {size:,} bytes; a hypnogram may have {MOST_BYTES:,}.")
        if suffix == ".xml":
            return _xml(path, codes)
        if suffix not in sheets.EXCEL and (values := _stage_lines(path, codes)) is not None:
            return from_list(values, codes)
        return read_table(path, codes, column)
    except ValueError as error:
        cause = str(error).removeprefix(f"{path}: ").removeprefix(f"{path.name}: ")
        raise InputError(f"{path}: {cause}") from None


def hypnogram_edf(
    onsets: Iterable[float],
    stages: Iterable[str],
    start: datetime,
    marks: Iterable[tuple[float, str]] = (),
) -> bytes:
    """An EDF+ file of annotations: a stage for each epoch, and `marks` of (epoch onset, text).

    With the recording's `start`, a viewer lays the file over the recording.
    """
    from edfio import Edf, EdfAnnotation, Recording

    annotations = []
    for onset, stage in zip(onsets, stages, strict=True):
        check_choice("stage", stage, [*STAGES, UNSCORED])
        name = "R" if stage == "REM" else stage  # as in EDF+'s standard texts
        annotations.append(EdfAnnotation(float(onset), EPOCH, f"Sleep stage {name}"))
    for onset, text in marks:
        # Control characters are what separates one annotation from the next.
        annotations.append(EdfAnnotation(float(onset), EPOCH, re.sub(r"[\x00-\x1f]", " ", text)))
    recording = Recording(startdate=None if start.date() == NO_DATE else start.date())
    return Edf([], recording=recording, starttime=start.time(), annotations=annotations).to_bytes()


def _annotations(path: Path, codes: Codes) -> Scoring:
    timeline = read_timeline(read_header(path))
    events = stage_events(timeline.annotations, codes)
    if timeline.annotations and not events:
        raise unknown_codes([text for _, _, text in timeline.annotations], codes)
    return from_stages(events, codes, timeline.start)


def _xml(path: Path, codes: Codes) -> Scoring:
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError) as error:
        raise InputError(f"is not well-formed XML: {error}.") from None
    if listed := [(stage.text or "").strip() for stage in root.iter("SleepStage")]:
        length = _seconds(root, "EpochLength", EPOCH)
        events = [(index * length, length, value) for index, value in enumerate(listed)]
        return from_stages(events, codes | PROFUSION)  # the format fixes what its codes mean
    if root.tag != "PSGAnnotation":
        raise InputError("is neither NSRR XML (<PSGAnnotation>) nor Profusion XML (<SleepStage>).")
    return from_stages(_nsrr_events(root, codes), codes)


def _nsrr_events(root: ElementTree.Element, codes: Codes) -> list[Event]:
    events = []
    for event in root.iter("ScoredEvent"):
        kind, concept = event.findtext("EventType", ""), event.findtext("EventConcept", "")
        if "stages" in kind.casefold() or (not kind.strip() and stage_of(concept, codes)):
            events.append((_seconds(event, "Start"), _seconds(event, "Duration", 0), concept))
    return events


def _seconds(parent: ElementTree.Element, tag: str, default: float = np.nan) -> float:
    text = parent.findtext(tag, str(default))
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"<{tag}> must be a number of seconds, got {text[:40]!r}.") from None


def _stage_lines(path: Path, codes: Codes) -> list[str] | None:
    """The values of a file with a stage a line, or None if it has columns."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError("is not UTF-8 text. Save it as UTF-8, .xlsx, EDF+ or XML.")
    lines = (line.split("#")[0].strip(" \t\xa0,;\"'\x1a") for line in text.splitlines())
    values = [line for line in lines if line]
    counts = Counter(values)
    single = {v for v in counts if stage_of(v, codes) or not re.search(r"[\s,;|]", v)}
    if 2 * sum(counts[value] for value in single) < len(values):
        return None
    return below_title(values, codes)
