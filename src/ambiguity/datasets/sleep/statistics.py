"""The figures by which a sleep lab sums up a night."""

import math
from dataclasses import dataclass

import numpy as np

from ambiguity.datasets.sleep.stages import EPOCH, STAGES

EPOCH_MINUTES = EPOCH / 60
SLEEP = [stage for stage in STAGES if stage != "W"]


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
    REM: float
    unstaged: float


def sleep_statistics(onsets: np.ndarray, stages: np.ndarray) -> SleepStatistics:
    """Of epochs at `onsets` seconds. Any value but the five stages counts as unstaged.

    >>> night = sleep_statistics(30 * np.arange(6), np.array(["W", "N1", "W", "?", "REM", "W"]))
    >>> night.total_sleep, night.latency, night.rem_latency, night.waso
    (1.0, 0.5, 1.5, 0.5)
    """
    minutes = (onsets - onsets[0]) / 60
    asleep = minutes[np.isin(stages, SLEEP)]
    awake = minutes[stages == "W"]
    first_sleep = _first(asleep)
    waso = math.nan
    if len(asleep):
        waso = EPOCH_MINUTES * int(np.sum((awake > asleep[0]) & (awake < asleep[-1])))
    by_stage = {stage: EPOCH_MINUTES * int(np.sum(stages == stage)) for stage in STAGES}
    time_in_bed = float(minutes[-1]) + EPOCH_MINUTES
    total_sleep = EPOCH_MINUTES * len(asleep)
    return SleepStatistics(
        time_in_bed=time_in_bed,
        total_sleep=total_sleep,
        efficiency=100 * total_sleep / time_in_bed,
        latency=first_sleep,
        rem_latency=_first(minutes[stages == "REM"]) - first_sleep,
        waso=waso,
        unstaged=time_in_bed - sum(by_stage.values()),
        **by_stage,
    )


def _first(minutes: np.ndarray) -> float:
    return float(minutes[0]) if len(minutes) else math.nan
