"""A night as rows of a data set, and as one row of the table of recordings."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.datasets.sleep.features import night_features
from ambiguity.datasets.sleep.night import Night
from ambiguity.datasets.sleep.published import FREQUENCIES, LAGS
from ambiguity.datasets.sleep.stages import UNSCORED

Settings = Mapping[str, Any]


def epoch_rows(night: Night, name: str) -> pd.DataFrame:
    """Each epoch's `id`, `label`, `recording`, `onset` and `clock`."""
    clock = pd.Timestamp(night.start) + pd.to_timedelta(night.onsets, "s")
    return pd.DataFrame(
        {
            "id": [f"{name}@{onset:.10g}" for onset in night.onsets],
            "label": pd.Series(night.stages, dtype="str").mask(night.stages == UNSCORED),
            "recording": name,
            "onset": night.onsets,
            "clock": clock.strftime("%H:%M:%S"),
        }
    )


def epoch_inputs(night: Night, settings: Settings) -> np.ndarray:
    """The features that a data set's settings ask for, in training and in prediction alike."""
    return night_features(
        night, settings["features"], frequencies=settings["frequencies"], lags=settings["lags"]
    )


def features_title(settings: Settings) -> str:
    """The feature set's name, with its frequencies or lags where they are not the paper's."""
    kind = settings["features"]
    for owner, key, usual in [
        ("fourier", "frequencies", FREQUENCIES),
        ("autocorrelation", "lags", LAGS),
    ]:
        if kind == owner and tuple(settings[key]) != usual:
            return f"{kind} ({', '.join(f'{value:g}' for value in settings[key])})"
    return kind


def around_sleep(night: Night, minutes: float | None) -> np.ndarray:
    """(E,) True from `minutes` before the first sleep to as long after the last."""
    asleep = night.onsets[~np.isin(night.stages, ["W", UNSCORED])]
    if minutes is None or not len(asleep):
        return np.ones(len(night.onsets), bool)
    return (night.onsets >= asleep[0] - 60 * minutes) & (night.onsets <= asleep[-1] + 60 * minutes)


def epoch_counts(night: Night, kept: np.ndarray) -> dict[str, int]:
    """How many epochs are used, and why the others are not."""
    scored, flat = night.stages != UNSCORED, night.flat
    kinds = {"used": scored, "unscored": ~scored & ~flat, "flat": flat}
    counts = {kind: int((chosen & kept).sum()) for kind, chosen in kinds.items()}
    return counts | {"trimmed": int((~kept).sum())}
