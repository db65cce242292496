"""Lay a scoring over a recording, by time."""

from dataclasses import replace
from datetime import datetime, time

import numpy as np

from ambiguity.checks import InputError
from ambiguity.datasets.sleep.clock import DAY
from ambiguity.datasets.sleep.header import NO_DATE
from ambiguity.datasets.sleep.scoring import Scoring
from ambiguity.datasets.sleep.stages import EPOCH, STAGES, UNSCORED

SLACK = 2 * EPOCH  # by which a scoring and its recording may differ at their ends
WAKE_OUTSIDE = 0.2  # of the recording's length: scorers pad a night with wake
LEAST_COVERED = 0.05  # above the 1/30 that comes of reading epoch numbers as seconds


def align(scoring: Scoring, start: datetime, seconds: float) -> Scoring:
    """The scoring in seconds after `start`. Refuses one that does not fit `seconds` of signal."""
    shift = _shift(scoring, start, seconds)
    onsets, ends = scoring.onsets + shift, scoring.ends + shift
    open_ended = np.isinf(ends)
    aligned = replace(scoring, onsets=onsets, ends=np.where(open_ended, onsets, ends), start=start)
    if not _fits(aligned, seconds):
        raise InputError(_misfit(aligned, seconds, shift))
    return replace(aligned, ends=np.where(open_ended, np.maximum(onsets, seconds), ends))


def grid_offset(scoring: Scoring, begin: float, end: float) -> float:
    """Where, in [0, 30) s, the scorer's epochs begin for most of the time from `begin` to `end`."""
    scored = scoring.stages != UNSCORED
    inside = (np.minimum(scoring.ends, end) - np.maximum(scoring.onsets, begin)).clip(0) * scored
    if not inside.any():
        return 0.0
    offsets = scoring.onsets % EPOCH
    tenths = np.round(offsets * 10).astype(int) % (10 * EPOCH)
    votes = np.bincount(tenths, inside)
    first = np.argmax(inside > 0)
    # Rows that are shorter than an epoch agree on no offset; then the first row sets it.
    winner = votes.argmax() if 2 * votes.max() > votes.sum() else tenths[first]
    return float(offsets[np.argmax((tenths == winner) & (inside > 0))]) if winner else 0.0


def stages_at(scoring: Scoring, onsets: np.ndarray) -> np.ndarray:
    """For each epoch, the stage that covers more than half of it."""
    covered = np.array([_covered(scoring, stage, onsets) for stage in STAGES])  # (5, E) seconds
    holds = covered > EPOCH / 2 + 1e-3
    if (clash := holds.sum(axis=0) > 1).any():
        both = " and ".join(np.array(STAGES)[holds[:, clash.argmax()]])
        raise InputError(f"the epoch at {onsets[clash.argmax()]:g} s is scored as {both}.")
    return np.where(holds.any(axis=0), np.array(STAGES)[holds.argmax(axis=0)], UNSCORED)


def _covered(scoring: Scoring, stage: str, onsets: np.ndarray) -> np.ndarray:
    chosen = scoring.stages == stage
    if not chosen.any():
        return np.zeros(len(onsets))
    ends = np.maximum.accumulate(scoring.ends[chosen])
    begins = np.maximum(scoring.onsets[chosen], np.append(-np.inf, ends[:-1]))  # count time once
    total = np.cumsum(ends - begins)
    times, so_far = np.c_[begins, ends].ravel(), np.c_[total - (ends - begins), total].ravel()
    return np.interp(onsets + EPOCH, times, so_far) - np.interp(onsets, times, so_far)


def _shift(scoring: Scoring, start: datetime, seconds: float) -> float:
    """Seconds from the start of the recording to the scoring's zero. Both clocks are local."""
    if scoring.start is None:
        return 0.0
    shift = (scoring.start - start).total_seconds()
    if NO_DATE not in (scoring.start.date(), start.date()):
        return shift
    # With the time of day alone, take the day that centres the scoring on the recording.
    centred = (seconds - scoring.onsets[0] - scoring.onsets[-1]) / 2
    shift -= DAY * round((shift - centred) / DAY)
    if scoring.start != datetime.combine(NO_DATE, time()):
        return shift
    # Midnight with no date is also how elapsed time looks, and a header that was given no start.
    if shift >= 1 and shift + scoring.onsets[-1] + EPOCH <= seconds:
        raise InputError(
            f"the scoring starts at 00:00:00 with no date, which may be midnight, {shift:.0f} s"
            " into the recording, or the recording's start. Give it a date, or onsets in seconds."
        )
    return 0.0


def _fits(scoring: Scoring, seconds: float) -> bool:
    if not scoring.timed:
        return bool(abs(scoring.ends[-1] - seconds) <= SLACK)
    inside = scoring.ends.clip(0, seconds) - scoring.onsets.clip(0, seconds)
    outside = scoring.ends - scoring.onsets - inside
    asleep = ~np.isin(scoring.stages, ["W", UNSCORED])
    return bool(
        outside[asleep].sum() <= SLACK
        and outside[scoring.stages == "W"].sum() <= max(SLACK, WAKE_OUTSIDE * seconds)
        and inside.sum() >= LEAST_COVERED * seconds
    )


def _misfit(scoring: Scoring, seconds: float, shift: float) -> str:
    begin, end = scoring.onsets[0], scoring.ends.max()
    message = f"the scoring lasts {_length(end - begin)} and the recording {_length(seconds)}."
    if abs(begin) >= 1:
        side = "after" if begin > 0 else "before"
        message += f" The scoring begins {abs(begin):.0f} s {side} the recording"
        message += ", by the clock times in the two files." if shift else "."
    if not scoring.timed and abs(len(scoring.stages) - seconds) <= SLACK:
        return f"{message} It seems to hold a value for each second: give it an `onset` column."
    if not scoring.timed:
        return f"{message} Without an `onset` column it needs one line for every {EPOCH} s."
    return f"{message} Check that they belong together, and that onsets are in seconds."


def _length(seconds: float) -> str:
    return f"{seconds:.0f} s ({seconds / EPOCH:.0f} epochs)"
