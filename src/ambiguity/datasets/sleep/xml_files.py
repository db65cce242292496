"""Scorings in the XML of the NSRR and of Compumedics Profusion."""

import math
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from ambiguity.checks import InputError
from ambiguity.datasets.sleep.scoring import Event, Reading, Scoring, from_stages
from ambiguity.datasets.sleep.stages import Codes, read_codes, stage_of

PROFUSION = read_codes("rk")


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
