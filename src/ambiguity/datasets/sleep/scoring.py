"""A scoring: stages over stretches of time, whatever kind of file they came from."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from ambiguity.checks import InputError
from ambiguity.datasets.sleep.stages import EPOCH, Codes, is_integer, stage_of, unknown_codes

Event = tuple[float, float, str]  # onset and duration in seconds (0 if none is given), text


@dataclass(frozen=True)
class Scoring:
    onsets: np.ndarray  # seconds after `start`, rising
    ends: np.ndarray  # infinite for a last change point, which holds to the end of the recording
    stages: np.ndarray
    start: datetime | None = None  # local clock time; None where it is the recording's start
    timed: bool = True  # False for a bare list, which only its length ties to the recording


def from_list(values: Sequence[str], codes: Codes) -> Scoring:
    """A stage for each epoch, from the start of the recording."""
    onsets = np.arange(len(values), dtype=float) * EPOCH
    return Scoring(onsets, onsets + EPOCH, _translate(values, codes), timed=False)


def from_stages(events: Sequence[Event], codes: Codes, start: datetime | None = None) -> Scoring:
    """Events that must all be stages."""
    ordered = sorted(events, key=lambda event: event[0])
    stages = _translate([text for _, _, text in ordered], codes)
    onsets, durations = np.array([event[:2] for event in ordered], dtype=float).T
    if not np.isfinite([onsets, durations]).all() or (durations < 0).any():
        raise InputError("onsets and durations must be finite, and durations not negative.")
    ends = np.where(durations > 0, onsets + durations, _implied_ends(onsets, durations, stages))
    return Scoring(onsets, ends, stages, start)


def stage_events(events: Sequence[Event], codes: Codes) -> list[Event]:
    """Leave out arousals, lights and triggers, but keep what may be a stage in an unknown code."""
    known = {text for text in {event[2] for event in events} if stage_of(text, codes)}
    durations = [duration for _, duration, text in events if text in known]
    change_points = bool(durations) and not any(durations)

    def may_be_stage(duration: float, text: str) -> bool:
        fits = change_points or (duration > 0 and duration % EPOCH == 0)
        named = re.fullmatch(r"(sleep[ _]?)?stage[ _:-]*\S{1,4}", text.strip(), re.IGNORECASE)
        return text in known or bool(named) or (fits and is_integer(text))

    known |= _in_place_of_stages(events, known)
    return [event for event in events if may_be_stage(*event[1:])]


def _in_place_of_stages(events: Sequence[Event], known: set[str]) -> set[str]:
    """Texts that only ever stand where a stage is missing, as "Wach" does among N1 and N2."""
    stages = np.array(sorted(event[:2] for event in events if event[2] in known), dtype=float)
    if not (len(stages) and np.isfinite([event[:2] for event in events]).all()):
        return set()
    begins, ends = stages[:, 0], np.maximum.accumulate(stages[:, 0] + stages[:, 1].clip(2))
    fills = defaultdict(list)
    for onset, duration, text in events:
        before = np.searchsorted(begins, onset + 1) - 1
        on_grid = (onset - begins[0] + 0.1) % EPOCH < 0.2 and duration % EPOCH == 0
        fills[text].append(on_grid and (before < 0 or ends[before] < onset + 1))
    lasting = {text for _, duration, text in events if duration}  # unlike a lone remark
    found = {text for text, gaps in fills.items() if all(gaps) and (gaps[1:] or text in lasting)}
    return {text for text in found if "light" not in text.casefold()}  # set on the grid as well


def _translate(values: Sequence[str], codes: Codes) -> np.ndarray:
    if not values:
        raise InputError("holds no sleep stages.")
    meanings = {value: stage_of(value, codes) for value in set(values)}
    if unknown := [value for value, stage in meanings.items() if stage is None]:
        raise unknown_codes(unknown, codes)
    return np.array([meanings[value] for value in values], dtype="U3")


def _implied_ends(onsets: np.ndarray, durations: np.ndarray, stages: np.ndarray) -> np.ndarray:
    """A row for every epoch lasts that epoch; a change point lasts until the next."""
    steps, following = np.diff(onsets), np.append(onsets[1:], np.inf)
    if durations.any() or not steps.any():
        return np.minimum(following, onsets + EPOCH)
    step = np.median(steps[steps > 0])
    repeats = (stages[1:] == stages[:-1])[np.isclose(steps, step, atol=0.5)].any()
    if step < EPOCH + 0.5 and (repeats or np.ptp(steps) < 0.5):
        return np.minimum(following, onsets + step)
    return following
