"""Lay a scoring over a recording, by time."""

from dataclasses import replace
from datetime import datetime, time, timedelta

import numpy as np

from ambiguity.checks import InputError
from ambiguity.sleep.scorings.clock import (
    CHANGE_HOURS,
    DAY,
    GIVE_OFFSETS,
    HOUR,
    is_skipped_somewhere,
)
from ambiguity.sleep.scorings.scoring import JITTER, OFF_GRID, Scoring
from ambiguity.sleep.signals.header import NO_DATE
from ambiguity.sleep.signals.recordings import Recorded
from ambiguity.sleep.stages import ALL_STAGES, EPOCH, UNSCORED

SLACK = 2 * EPOCH  # by which a scoring and its recording may differ at their ends
WAKE_OUTSIDE = 0.2  # of the recording's length: scorers pad a night with wake
LEAST_COVERED = 0.05  # above the 1/30 that comes of reading epoch numbers as seconds
USUAL_EPOCHS = (1, 2, 4, 5, 10, 15, 20, 30, 60)  # seconds
SHORTEST_EPOCH = 4  # seconds, which hold three of the windows in which a spectrum is measured
MOSTLY_WHOLE = 0.9  # the share of the rows that last whole epochs; a last one may be cut short


def align(scoring: Scoring, start: datetime, seconds: float, offset: float = 0.0) -> Scoring:
    """The scoring in seconds after `start`. Refuses one that does not fit `seconds` of signal."""
    scoring = _without_skipped_hour(_placed(scoring, start, seconds, offset), start, seconds)
    onsets = scoring.onsets
    ends = scoring.ends
    open_ended = np.isinf(ends)
    aligned = replace(scoring, ends=np.where(open_ended, onsets, ends))
    if not _fits(aligned, seconds):
        raise InputError(_misfit(aligned, start, seconds))
    _refuse_end_times(aligned, seconds)
    return replace(aligned, ends=np.where(open_ended, np.maximum(onsets, seconds), ends))


def counts_pauses(scoring: Scoring, recorded: Recorded, offset: float) -> bool:
    """Whether a scoring's time runs on in the pauses that the recording's samples leave out.

    A clock's does. Seconds may count either way, so where the scoring ends must tell.
    """
    if not recorded.joins:
        return True
    paused = sum(recorded.joins.values())  # NaN if the file does not tell some pause's length
    elapsed = recorded.channel.seconds
    sampled = elapsed - np.nansum(list(recorded.joins.values()))
    scoring = _placed(scoring, recorded.start, elapsed, offset)
    if paused > 0 and scoring.origin and scoring.origin.follows_clock:
        return True
    end = scoring.ends.max()
    first = min(recorded.joins)
    if end <= first + JITTER or paused < EPOCH / 2:  # either way, each epoch has the same stage
        return False
    slack = SLACK if np.isnan(paused) else float(np.clip(paused / 2, EPOCH, SLACK))
    ends_with_samples = abs(end - sampled) < slack
    ends_with_clock = abs(end - sampled - paused) < slack
    if ends_with_samples and not ends_with_clock:
        return False
    outlasts_samples = (scoring.onsets[-1] if np.isinf(end) else end) >= sampled + slack
    if paused > 0 and (scoring.origin or outlasts_samples or ends_with_clock > ends_with_samples):
        return True
    if np.isnan(paused):
        raise InputError(
            f"the recording is joined at {first:g} s, and does not tell how long its pauses were,"
            " so the later stages cannot be placed. Give a stage for every epoch of its"
            f" {_length(sampled)} of samples, or save each piece as a recording of its own."
        )
    raise InputError(
        f"the recording pauses for {paused:g} s, first at {first:g} s, and the scoring's seconds"
        " may count that time or leave it out. Give the scoring clock times."
    )


def epoch_length(scoring: Scoring) -> int:
    """30 s, or the length of the scorer's own epochs in a scoring with NREM.

    That is how long most rows last, or else the longest usual epoch of which they last a multiple.
    Epochs that are too short to measure are joined.
    """
    if "NREM" not in scoring.stages:
        return EPOCH
    durations = (scoring.ends - scoring.onsets)[scoring.stages != UNSCORED]
    candidates = [
        np.median(durations).round(1),
        *(each for each in USUAL_EPOCHS[::-1] if each <= EPOCH),
    ]
    for length in candidates:
        misses = np.abs(durations - length * np.round(durations / max(length, OFF_GRID)))
        if 0 < length <= USUAL_EPOCHS[-1] and np.mean(misses < OFF_GRID) >= MOSTLY_WHOLE:
            multiples = (length * np.arange(1, 10 * SHORTEST_EPOCH + 1)).round(1)
            return int(multiples[(multiples >= SHORTEST_EPOCH) & (multiples % 1 == 0)][0])
    return EPOCH


def grid_offset(scoring: Scoring, begin: float, end: float, epoch: int = EPOCH) -> float:
    """Where, in [0, `epoch`) s, the scorer's epochs begin for most of `begin` to `end`."""
    inside = (np.minimum(scoring.ends, end) - np.maximum(scoring.onsets, begin)).clip(0)
    counts = (inside > 0) & (scoring.stages != UNSCORED)
    if not counts.any():
        return 0.0
    offsets = scoring.onsets[counts] % epoch
    tenths = np.round(offsets * 10).astype(int) % (10 * epoch)
    votes = np.bincount(tenths, weights=inside[counts])
    if 2 * votes.max() > votes.sum():
        return float(offsets[np.argmax(tenths == votes.argmax())]) if votes.argmax() else 0.0
    # Rows that are shorter than an epoch agree on no offset; then the first row sets it.
    return float(offsets[0]) if tenths[0] else 0.0


def stages_at(scoring: Scoring, onsets: np.ndarray, epoch: int = EPOCH) -> np.ndarray:
    """For each epoch, the stage that covers more than half of it."""
    covered = np.array([_covered(scoring, stage, onsets, epoch) for stage in ALL_STAGES])
    holds = covered.round(3) > epoch / 2
    if (clash := holds.sum(axis=0) > 1).any():
        both = " and ".join(np.array(ALL_STAGES)[holds[:, clash.argmax()]])
        raise InputError(f"the epoch at {onsets[clash.argmax()]:g} s is scored as {both}.")
    return np.where(holds.any(axis=0), np.array(ALL_STAGES)[holds.argmax(axis=0)], UNSCORED)


def _covered(scoring: Scoring, stage: str, onsets: np.ndarray, epoch: int) -> np.ndarray:
    """The seconds of each epoch in `stage`, from the running total of the time spent in it."""
    chosen = scoring.stages == stage
    if not chosen.any():
        return np.zeros(len(onsets))
    ends = np.maximum.accumulate(scoring.ends[chosen])
    begins = np.maximum(scoring.onsets[chosen], np.append(-np.inf, ends[:-1]))  # count time once
    total_at_ends = np.cumsum(ends - begins)
    total_at_begins = total_at_ends - (ends - begins)
    times = np.column_stack([begins, ends]).ravel()
    totals = np.column_stack([total_at_begins, total_at_ends]).ravel()
    return np.interp(onsets + epoch, times, totals) - np.interp(onsets, times, totals)


def _placed(scoring: Scoring, start: datetime, seconds: float, offset: float) -> Scoring:
    shift = _shift(scoring, start, seconds)
    _check_date(scoring, start, shift)
    origin = scoring.origin
    if origin and origin.moment == datetime.combine(NO_DATE, time()) != start and not shift:
        origin = replace(origin, follows_clock=False)  # elapsed time, spelt as hh:mm:ss
    return replace(
        scoring,
        onsets=scoring.onsets + shift + offset,
        ends=scoring.ends + shift + offset,
        origin=origin,
        timed=scoring.timed or offset != 0,
    )


def _without_skipped_hour(scoring: Scoring, start: datetime, seconds: float) -> Scoring:
    """In spring the clocks skip an hour, in which no row begins. No file names its time zone."""
    if not (scoring.origin and scoring.origin.follows_clock):
        return scoring
    onsets = scoring.onsets
    end = scoring.ends.max()
    if abs(end - seconds) <= SLACK or onsets[0] > seconds + HOUR:  # it fits, or is another night's
        return scoring
    is_an_hour_long = abs(end - HOUR - seconds) <= SLACK
    ends_unseen = np.isinf(end) and onsets[-1] > seconds - JITTER  # a last change, after the end
    follows_hole = np.append(False, abs(onsets[1:] - scoring.ends[:-1] - HOUR) < JITTER)
    before = np.append(0, onsets[:-1])
    suspects = []
    for row in np.flatnonzero(onsets - before > HOUR):
        hour = (start + timedelta(seconds=before[row] + HOUR)).replace(
            minute=0, second=0, microsecond=0
        )
        is_passed_over = (hour - start).total_seconds() + HOUR <= onsets[row] + JITTER
        if is_passed_over and hour.hour in CHANGE_HOURS:
            signs = int(follows_hole[row]) + int(is_an_hour_long or ends_unseen)
            # A date may have been shifted to hide it, so both signs together outweigh it.
            if signs == 2 or (signs if start.date() == NO_DATE else is_skipped_somewhere(hour)):
                suspects.append((row, hour))
    if not suspects:
        return scoring
    row, hour = suspects[0]
    if len(suspects) > 1 or not (is_an_hour_long or (follows_hole[row] and end > seconds)):
        raise InputError(
            f"no row of the scoring begins in the hour from {hour:%H:%M}, which the clocks may have"
            f" skipped that night. {GIVE_OFFSETS}"
        )
    ends = scoring.ends - HOUR * (scoring.ends > onsets[row] - JITTER)
    return replace(scoring, onsets=onsets - HOUR * (onsets >= onsets[row]), ends=ends)


def _shift(scoring: Scoring, start: datetime, seconds: float) -> float:
    """Seconds from the start of the recording to the scoring's zero. Both clocks are local."""
    if scoring.origin is None:
        return 0.0
    zero = scoring.origin.moment
    shift = (zero - start).total_seconds()
    if NO_DATE not in (zero.date(), start.date()):
        return shift
    # With the time of day alone, take the day that centres the scoring on the recording.
    centred = (seconds - scoring.onsets[0] - scoring.onsets[-1]) / 2
    shift -= DAY * round((shift - centred) / DAY)
    if zero != datetime.combine(NO_DATE, time()) or scoring.origin.unclear_date:
        return shift
    # Midnight with no date is also how elapsed time looks, and a header that was given no start.
    if shift >= 1 and shift + scoring.onsets[-1] + EPOCH <= seconds:
        raise InputError(
            f"the scoring starts at 00:00:00 with no date, which may be midnight, {shift:.0f} s"
            " into the recording, or the recording's start. Give it a date, or onsets in seconds."
        )
    return 0.0


def _check_date(scoring: Scoring, start: datetime, shift: float) -> None:
    unclear = scoring.origin.unclear_date if scoring.origin else None
    if unclear is None or start.date() == NO_DATE:
        return
    # Some programs write the date of the evening into every row.
    if not unclear.readings & {start.date(), (start + timedelta(seconds=shift)).date()}:
        raise InputError(
            f"the scoring is dated {unclear.text}, and the recording {start.date()}. If they do"
            " belong together, correct the scoring's dates or remove them."
        )


def _refuse_end_times(scoring: Scoring, seconds: float) -> None:
    """Times that begin one row late, and whose last is the recording's end, are those of ends."""
    first, last = scoring.onsets[[0, -1]]
    if not scoring.may_be_ends or first <= JITTER or scoring.stages[-1] == UNSCORED:
        return
    step = min(EPOCH, np.diff(scoring.onsets).min(initial=EPOCH)) or EPOCH
    begins_whole_rows_late = abs(first - step * round(first / step)) < JITTER
    if begins_whole_rows_late and last > seconds - step + JITTER:
        raise InputError(
            f"the scoring's times run from {first:g} s to {last:g} s, where the recording ends, so"
            " they may be those at which rows end. Call the column `end`, or else `onset`."
        )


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


def _misfit(scoring: Scoring, start: datetime, seconds: float) -> str:
    begin = scoring.onsets[0]
    length = scoring.ends.max() - begin
    message = f"the scoring lasts {_length(length)} and the recording {_length(seconds)}."
    if abs(begin) >= 1:
        side = "after" if begin > 0 else "before"
        message += f" The scoring begins {abs(begin):.0f} s {side} the recording"
        message += f"{_clocks(scoring.origin.moment, start)}." if scoring.origin else "."
    if length < 1 and len(scoring.onsets) > 1:
        return f"{message} If its times are a spreadsheet's numbers of days, format them as times."
    if scoring.assumed_epoch is None:
        return f"{message} Check that they belong together, and that onsets are in seconds."
    rows = length / scoring.assumed_epoch
    nearest = min(USUAL_EPOCHS, key=lambda epoch: abs(rows * epoch - seconds))
    if nearest != scoring.assumed_epoch and abs(rows * nearest - seconds) <= SLACK:
        every = "each second" if nearest == 1 else f"every {nearest} s"
        return f"{message} It seems to hold a value for {every}: set `epoch_seconds: {nearest}`."
    return (
        f"{message} Without an `onset` column it needs one line for every"
        f" {scoring.assumed_epoch:g} s. If it has another length of epoch or begins later, set"
        " `epoch_seconds` or `offset`."
    )


def _clocks(zero: datetime, start: datetime) -> str:
    pattern = "%H:%M:%S" if NO_DATE in (zero.date(), start.date()) else "%Y-%m-%d %H:%M:%S"
    return f": by their clocks, it counts from {zero:{pattern}} and that from {start:{pattern}}"


def _length(seconds: float) -> str:
    return f"{seconds:.0f} s ({seconds / EPOCH:.0f} epochs)"
