"""A night as rows of a data set."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ambiguity.datasets.sleep.artefacts import FLAT
from ambiguity.datasets.sleep.features import night_features
from ambiguity.datasets.sleep.night import Night
from ambiguity.datasets.sleep.published import FREQUENCIES, LAGS
from ambiguity.datasets.sleep.stages import UNSCORED
from ambiguity.specs.sleep import Features


def epoch_rows(night: Night, name: str) -> pd.DataFrame:
    """Each epoch's `id`, `label`, `recording`, `onset`, `clock` and `artefact`."""
    clock = pd.Timestamp(night.start) + pd.to_timedelta(night.onsets, "s")
    return pd.DataFrame(
        {
            "id": [f"{name}@{onset:.10g}" for onset in night.onsets],
            "label": pd.Series(night.stages, dtype="str").mask(night.stages == UNSCORED),
            "recording": name,
            "onset": night.onsets,
            "clock": clock.strftime("%H:%M:%S"),
            "artefact": night.artefacts,
        }
    )


def epoch_inputs(night: Night, wanted: Features) -> np.ndarray:
    """The features that a data set's settings ask for, in training and in prediction alike."""
    return night_features(
        night,
        wanted.features,
        frequencies=wanted.frequencies,
        lags=wanted.lags,
        bands_version=wanted.bands_version,
    )


def features_title(wanted: Features) -> str:
    """The feature set's name, with its frequencies or lags where they are not the paper's."""
    changed: Sequence[float] = []
    if wanted.features == "fourier" and tuple(wanted.frequencies) != FREQUENCIES:
        changed = wanted.frequencies
    if wanted.features == "autocorrelation" and tuple(wanted.lags) != LAGS:
        changed = wanted.lags
    values = ", ".join(f"{value:g}" for value in changed)
    return f"{wanted.features} ({values})" if values else wanted.features


def around_sleep(night: Night, minutes: float | None) -> np.ndarray:
    """(E,) True from `minutes` before the first sleep to as long after the last."""
    asleep = night.onsets[~np.isin(night.stages, ["W", UNSCORED])]
    if minutes is None or not len(asleep):
        return np.ones(len(night.onsets), bool)
    return (night.onsets >= asleep[0] - 60 * minutes) & (night.onsets <= asleep[-1] + 60 * minutes)


def artefact_counts(reasons: Iterable[str]) -> str:
    """Such as "12 saturated, 3 noise". Flat epochs have a count of their own."""
    counts = Counter(reason for reason in reasons if reason not in ("", FLAT))
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.most_common())
