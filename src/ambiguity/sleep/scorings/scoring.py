"""A scoring: stages over stretches of time, whatever kind of file they came from."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from numbers import Real

import numpy as np

from ambiguity.checks import InputError
from ambiguity.sleep.scorings.clock import CHANGE_HOURS, DAY, GIVE_OFFSETS, HOUR, Origin
from ambiguity.sleep.signals.header import Event
from ambiguity.sleep.stages import (
    EPOCH,
    UNSCORED,
    WITHIN_NREM,
    Codes,
    Stages,
    code,
    is_integer,
    read_codes,
    stage_of,
    unknown_codes,
)

JITTER = 0.5  # seconds by which rounding may move a row
INSTANT = 0.1  # seconds; many formats give a marker the length of one sample

CALLED_A_STAGE = re.compile(r"(sleep[ _]?)?stage[ _:-]*\S{1,4}", re.IGNORECASE)
OFF_GRID = 0.1  # seconds by which an event may miss the start of an epoch
NEAR = 1  # seconds within which an event and a stage begin together


@dataclass(frozen=True)
class Reading:
    """What the user says about their scorings. `read_night` explains each field."""

    stages: Stages = None
    stage_column: str | None = None
    epoch_seconds: float | None = None
    offset: float = 0.0
    own_codes: Codes | None = None  # a reader's: `stages`, joined with the codes of its format

    def __post_init__(self) -> None:
        read_codes(self.stages)
        if not _is_number(self.offset):
            raise InputError(f"offset must be a number of seconds, got {self.offset!r}.")
        length = self.epoch_seconds
        if length is not None and not (_is_number(length) and length > 0):
            raise InputError(f"epoch_seconds must be a number above 0, got {length!r}.")

    @property
    def codes(self) -> Codes:
        return self.own_codes or read_codes(self.stages)

    @property
    def row_seconds(self) -> float:
        """How long a row lasts, where its file does not say."""
        return self.epoch_seconds or EPOCH


@dataclass(frozen=True)
class Scoring:
    onsets: np.ndarray  # seconds after `origin`, rising
    ends: np.ndarray  # infinite for a last change point, which holds to the end of the recording
    stages: np.ndarray
    origin: Origin | None = None  # None where it is the recording's start
    timed: bool = True  # False for a bare list, which only its length ties to the recording
    assumed_epoch: float | None = None  # seconds, where rows are counted and the file has no times
    may_be_ends: bool = False  # True if the file does not say that its times are those of starts


def from_list(values: Sequence[str], reading: Reading) -> Scoring:
    """A stage for each epoch, from the start of the recording."""
    length = reading.row_seconds
    events = [(index * length, length, value) for index, value in enumerate(values)]
    return replace(from_stages(events, reading), timed=False, assumed_epoch=length)


def as_instants(events: Sequence[Event]) -> list[Event]:
    """Markers of one sample become events without a duration."""
    return [
        (onset, 0.0 if 0 < length <= INSTANT else length, text) for onset, length, text in events
    ]


def from_stages(events: Sequence[Event], reading: Reading, origin: Origin | None = None) -> Scoring:
    """Events that must all be stages."""
    events = as_instants(events)
    if origin and origin.follows_clock and len(events) > 1:
        events = _with_repeated_hour(events, origin)
    ordered = sorted(events, key=lambda event: event[0])
    texts = [text for _, _, text in ordered]
    stages = _translate(texts, reading.codes)
    _refuse_doubtful_fours(texts, stages, reading)
    onsets, durations = np.array([event[:2] for event in ordered], dtype=float).T
    if not (np.isfinite(onsets).all() and (durations >= 0).all()):
        raise InputError("onsets must be finite, and durations not negative.")
    if durations.any():
        ends = _stated_ends(onsets, durations, stages, reading.row_seconds)
    else:
        ends = _implied_ends(onsets, stages, reading.row_seconds)
    return Scoring(onsets, ends, stages, origin)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _translate(values: Sequence[str], codes: Codes) -> np.ndarray:
    if not values:
        raise InputError("holds no sleep stages.")
    meanings = {value: stage_of(value, codes) for value in set(values)}
    if unknown := [value for value, stage in meanings.items() if stage is None]:
        raise unknown_codes(unknown, codes)
    return np.array([meanings[value] for value in values], dtype="U4")


def _refuse_doubtful_fours(texts: Sequence[str], stages: np.ndarray, reading: Reading) -> None:
    """Codes that are read as R&K's may give stage 4 but no REM, as few nights do."""
    if isinstance(reading.stages, Mapping) and "4" in read_codes(reading.stages):
        return  # the user has said what 4 means
    read_as_rk = reading.codes.get("4") == "N3" and reading.codes.get("5") == "REM"
    if read_as_rk and "REM" not in stages and "4" in map(code, set(texts)):
        raise InputError(
            "has 4s but no 5s, so 4 may be REM, or deep sleep in a night without REM. For REM, set"
            " `stages: aasm`. For deep sleep, set"
            " `stages: {0: W, 1: N1, 2: N2, 3: N3, 4: N3, 5: REM, 6: '?', 9: '?'}`."
        )


def _with_repeated_hour(events: list[Event], origin: Origin) -> list[Event]:
    """In autumn the clocks go back, which only the order of the file's rows shows."""
    onsets, durations = np.array([event[:2] for event in events], dtype=float).T
    steps = np.diff(onsets)
    if (steps < 0).sum() > 1 or not (steps > 0).any():  # the rows are in no order of time
        return events
    lengths = np.where(durations > 0, durations, min(np.median(steps[steps > 0]), EPOCH))
    for row in np.flatnonzero((steps <= 0) & (steps > -HOUR)):
        before, after = (origin.moment + timedelta(seconds=onset) for onset in onsets[row:][:2])
        if before.hour != after.hour or after.hour not in CHANGE_HOURS:
            continue
        length = steps[row] + HOUR
        # A duration that is taken from the clock time of the row's end goes round the day.
        if np.isclose(lengths[row], [length, steps[row] + DAY], rtol=0, atol=JITTER).any():
            turning = (onsets[row], length if durations[row] else 0.0, events[row][2])
            later = [(onset + HOUR, lasts, text) for onset, lasts, text in events[row + 1 :]]
            return [*events[:row], turning, *later]
        order = np.argsort(onsets)
        is_seamless = np.allclose(np.diff(onsets[order]), lengths[order][:-1], rtol=0, atol=JITTER)
        if steps[row] < 0 and not is_seamless:
            raise InputError(
                f"its times step back from {before:%H:%M:%S} to {after:%H:%M:%S}. If a row is out"
                f" of order, sort the rows. Or did the clocks go back that night? {GIVE_OFFSETS}"
            )
    return events


def _stated_ends(
    onsets: np.ndarray, durations: np.ndarray, stages: np.ndarray, epoch: float
) -> np.ndarray:
    """Among rows with a duration, one without lasts an epoch, and may not leave a gap."""
    following = np.append(onsets[1:], np.inf)
    ends = np.where(durations > 0, onsets + durations, np.minimum(following, onsets + epoch))
    before_gap = np.maximum.accumulate(ends)[:-1] + JITTER < following[:-1]
    within_another = np.append(-np.inf, np.maximum.accumulate(ends)[:-1]) > onsets + JITTER
    unclear = (durations == 0) & (stages != UNSCORED) & ~within_another
    if len(rows := np.flatnonzero(unclear[:-1] & before_gap)):
        raise InputError(
            f"the row at {onsets[rows[0]]:g} s has no duration although others have, so it may"
            " last one epoch or until the next row. Give every row a duration, or none."
        )
    return ends


def _implied_ends(onsets: np.ndarray, stages: np.ndarray, epoch: float) -> np.ndarray:
    """A row for every epoch lasts that epoch; a change point lasts until the next."""
    steps = np.diff(onsets)
    following = np.append(onsets[1:], np.inf)
    if not steps.any():
        return np.minimum(following, onsets + epoch)
    step = np.median(steps[steps > 0])
    stage_repeats = (stages[1:] == stages[:-1])[np.isclose(steps, step, atol=JITTER)].any()
    if step < max(epoch, EPOCH) + JITTER and (stage_repeats or np.ptp(steps) < JITTER):
        return np.minimum(following, onsets + step)
    return following


def stage_events(events: Sequence[Event], codes: Codes) -> list[Event]:
    """The stages, and what may be a stage in an unknown code, so that it can be refused."""
    events = as_instants(events)
    known = {text for text in {event[2] for event in events} if stage_of(text, codes)}
    if any(stage_of(text, codes) in WITHIN_NREM for text in known):  # then NREM marks a period
        events = [event for event in events if stage_of(event[2], codes) != "NREM"]
    durations = [duration for _, duration, text in events if text in known]
    are_change_points = bool(durations) and not any(durations)
    known |= _in_place_of_stages(events, known)

    def may_be_stage(duration: float, text: str) -> bool:
        if text in known or CALLED_A_STAGE.fullmatch(text.strip()):
            return True
        lasts_whole_epochs = duration > 0 and duration % EPOCH == 0
        return is_integer(text) and (are_change_points or lasts_whole_epochs)

    return [event for event in events if may_be_stage(*event[1:])]


def _in_place_of_stages(events: Sequence[Event], known: set[str]) -> set[str]:
    """Texts that only ever stand where a stage is missing, as "Wach" does among N1 and N2."""
    stages = sorted((onset, duration) for onset, duration, text in events if text in known)
    if not (stages and np.isfinite([onset for onset, _, _ in events]).all()):
        return set()
    begins, durations = np.array(stages, dtype=float).T
    ends = np.maximum.accumulate(begins + durations.clip(2 * NEAR))
    fills_gap = defaultdict(list)
    for onset, duration, text in events:
        before = np.searchsorted(begins, onset + NEAR) - 1
        on_grid = (onset - begins[0] + OFF_GRID) % EPOCH < 2 * OFF_GRID and duration % EPOCH == 0
        fills_gap[text].append(on_grid and (before < 0 or ends[before] < onset + NEAR))
    lasting = {text for _, duration, text in events if duration}
    return {
        text
        for text, fills in fills_gap.items()
        if all(fills)
        and (len(fills) > 1 or text in lasting)  # unlike a lone remark
        and "light" not in text.casefold()  # lights off and on are set on the grid as well
    }
