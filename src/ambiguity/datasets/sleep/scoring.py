"""A scoring: stages over stretches of time, whatever kind of file they came from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Real

import numpy as np

from ambiguity.checks import InputError
from ambiguity.datasets.sleep.clock import Origin
from ambiguity.datasets.sleep.stages import (
    EPOCH,
    UNSCORED,
    Codes,
    Stages,
    code,
    read_codes,
    stage_of,
    unknown_codes,
)

# Onset and duration in seconds, and text. A duration of 0 is none; an infinite one has no end.
Event = tuple[float, float, str]
JITTER = 0.5  # seconds by which rounding may move a row
AASM_SUSPECTED = (
    "the scoring has 4s, which are read as N3, but no 5s and no REM. If 4 means REM here, set"
    " `stages: aasm`; to confirm N3, give `stages` as a map without 5."
)


@dataclass(frozen=True)
class Reading:
    """What the user says about their scorings. `read_night` explains each field."""

    stages: Stages = None
    stage_column: str | None = None
    epoch_seconds: float | None = None
    offset: float = 0.0

    def __post_init__(self) -> None:
        read_codes(self.stages)
        if not _is_number(self.offset):
            raise InputError(f"offset must be a number of seconds, got {self.offset!r}.")
        length = self.epoch_seconds
        if length is not None and not (_is_number(length) and length > 0):
            raise InputError(f"epoch_seconds must be a number above 0, got {length!r}.")

    @property
    def codes(self) -> Codes:
        return read_codes(self.stages)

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
    warnings: list[str] = field(default_factory=list)


def from_list(values: Sequence[str], reading: Reading) -> Scoring:
    """A stage for each epoch, from the start of the recording."""
    length = reading.row_seconds
    events = [(index * length, length, value) for index, value in enumerate(values)]
    return replace(from_stages(events, reading), timed=False, assumed_epoch=length)


def from_stages(events: Sequence[Event], reading: Reading, origin: Origin | None = None) -> Scoring:
    """Events that must all be stages."""
    ordered = sorted(events, key=lambda event: event[0])
    texts = [text for _, _, text in ordered]
    stages = _translate(texts, reading.codes)
    onsets, durations = np.array([event[:2] for event in ordered], dtype=float).T
    if not (np.isfinite(onsets).all() and (durations >= 0).all()):
        raise InputError("onsets must be finite, and durations not negative.")
    if durations.any():
        ends = _stated_ends(onsets, durations, stages, reading.row_seconds)
    else:
        ends = _implied_ends(onsets, stages, reading.row_seconds)
    warnings = [AASM_SUSPECTED] if _seems_aasm(texts, stages, reading.codes) else []
    return Scoring(onsets, ends, stages, origin, warnings=warnings)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _translate(values: Sequence[str], codes: Codes) -> np.ndarray:
    if not values:
        raise InputError("holds no sleep stages.")
    meanings = {value: stage_of(value, codes) for value in set(values)}
    if unknown := [value for value, stage in meanings.items() if stage is None]:
        raise unknown_codes(unknown, codes)
    return np.array([meanings[value] for value in values], dtype="U3")


def _seems_aasm(texts: Sequence[str], stages: np.ndarray, codes: Codes) -> bool:
    """Whether codes that are read as R&K's give stage 4 but no REM, as few nights do."""
    read_as_rk = codes.get("4") == "N3" and codes.get("5") == "REM"
    return read_as_rk and "REM" not in stages and "4" in map(code, set(texts))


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
