"""A night's sleep statistics, and the ranges that its stages' probabilities leave open."""

import math
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from ambiguity.sleep.stages import ALL_STAGES, EPOCH

SLEEP = [stage for stage in ALL_STAGES if stage != "W"]

DRAWS = 1000  # hypnograms
ENDS = (0.025, 0.975)


@dataclass(frozen=True)
class SleepStatistics:
    """In minutes, except `efficiency`. What needs sleep or REM is NaN in a night without."""

    time_in_bed: float  # from the first epoch to the last, staged or not
    total_sleep: float
    efficiency: float  # total sleep in percent of the time in bed
    latency: float  # from the first epoch to the first sleep
    # From the first sleep to the first REM, as the AASM defines it: YASA's Lat_REM less its SOL.
    rem_latency: float
    waso: float  # wake between the first sleep and the last
    W: float
    N1: float
    N2: float
    N3: float
    NREM: float  # in a scoring that does not divide it
    REM: float
    unstaged: float


def sleep_statistics(
    onsets: np.ndarray, stages: np.ndarray, seconds: float = EPOCH
) -> SleepStatistics:
    """Of epochs of so many `seconds` at `onsets`. Any value but a stage counts as unstaged.

    >>> night = sleep_statistics(30 * np.arange(6), np.array(["W", "N1", "W", "?", "REM", "W"]))
    >>> night.total_sleep, night.latency, night.rem_latency, night.waso
    (1.0, 0.5, 1.5, 0.5)
    """
    minutes = (onsets - onsets[0]) / 60
    length = seconds / 60
    asleep = minutes[np.isin(stages, SLEEP)]
    awake = minutes[stages == "W"]
    first_sleep = _first(asleep)
    waso = math.nan
    if len(asleep):
        waso = length * int(np.sum((awake > asleep[0]) & (awake < asleep[-1])))
    by_stage = {stage: length * int(np.sum(stages == stage)) for stage in ALL_STAGES}
    time_in_bed = float(minutes[-1]) + length
    total_sleep = length * len(asleep)
    return SleepStatistics(
        time_in_bed=time_in_bed,
        total_sleep=total_sleep,
        efficiency=100 * total_sleep / time_in_bed,
        latency=first_sleep,
        rem_latency=_first(minutes[stages == "REM"]) - first_sleep,
        waso=waso,
        unstaged=abs(round(time_in_bed - sum(by_stage.values()), 6)),
        **by_stage,
    )


def statistic_ranges(
    onsets: np.ndarray, probabilities: pd.DataFrame, seconds: float = EPOCH
) -> pd.DataFrame:
    """The `low` and the `high` end of each statistic over 95% of the hypnograms that are drawn.

    `probabilities` has a column for each stage, and NaN in an epoch that stays unstaged. The stages
    are drawn by the Gumbel-max trick, with one noise for the whole night: each epoch keeps its
    probabilities, and the errors go together, as those of a stager that favours a stage all night.
    An end is NaN where it stands for a night without sleep or REM.
    """
    is_staged = probabilities.notna().all(axis=1).to_numpy()
    logarithms = np.log(probabilities.fillna(1).to_numpy().clip(np.finfo(float).tiny))
    names = probabilities.columns.to_numpy(str)
    drawn = []
    for noise in np.random.default_rng(0).gumbel(size=(DRAWS, len(names))):
        stages = np.where(is_staged, names[(logarithms + noise).argmax(axis=1)], "")
        drawn.append(asdict(sleep_statistics(onsets, stages, seconds)))
    never = np.finfo(float).max  # as a latency, for what does not come
    ends = pd.DataFrame(drawn).fillna(never).quantile(ENDS, interpolation="nearest")
    return ends.mask(ends == never).set_axis(["low", "high"])


def _first(minutes: np.ndarray) -> float:
    return float(minutes[0]) if len(minutes) else math.nan
