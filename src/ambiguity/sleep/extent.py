"""Whether a recording holds enough of a night to be staged.

Stagers judge an epoch against the rest of its recording. In a short clip, or one of a single state,
they therefore find stages that are not there.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ambiguity.sleep import bands
from ambiguity.sleep.features import night_features
from ambiguity.sleep.night import Night

# The minutes of the shortest sleep cycle, and the range in log10 of depth and of spindling.
OF_A_NIGHT = (70.0, 1.0, 0.6)
OF_THE_TRAINED = 0.6  # times the extent of a typical training recording, which is enough as well
STRETCH = 9  # epochs, over which a median is taken, so that no single movement counts
ENDS = (0.03, 0.97)  # quantiles


def extent_of(night: Night) -> list[float]:
    """Of its epochs of EEG, as in OF_A_NIGHT. Too low a rate leaves the two ranges unknown."""
    is_eeg = night.artefacts == ""
    minutes = float(is_eeg.sum()) * night.seconds / 60
    if night.rate <= 2 * bands.HIGHEST or not minutes:
        return [minutes, *OF_A_NIGHT[1:]]
    measures = night_features(night)[is_eeg]
    states = pd.DataFrame(np.column_stack([bands.depth(measures), bands.spindling(measures)]))
    steady = states.rolling(STRETCH, center=True, min_periods=1).median()
    return [minutes, *np.ptp(steady.quantile(ENDS).to_numpy(), axis=0).tolist()]


def least_extent(trained_on: Sequence[Sequence[float]]) -> list[float]:
    """A model that has learnt from naps, or from a montage that varies less, may stage the like."""
    return np.minimum(OF_A_NIGHT, OF_THE_TRAINED * np.median(trained_on, axis=0)).tolist()


def too_little(extent: Sequence[float], least: Sequence[float] | None) -> str:
    """Why a recording cannot be staged, or ""."""
    if least is None:
        return ""
    minutes, *ranges = extent
    least_minutes, *least_ranges = least
    if minutes < least_minutes:
        return (
            f"the recording has {minutes:g} minutes of EEG, and it takes {least_minutes:.0f} to "
            "tell the stages apart"
        )
    if np.less(ranges, least_ranges).any():
        return "the EEG varies too little for a night with several stages, as if sleepless"
    return ""
