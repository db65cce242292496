"""A night as rows of a data set, and the file in which a recording's job leaves them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ambiguity import storage
from ambiguity.sleep.artefacts import FLAT
from ambiguity.sleep.features import night_features
from ambiguity.sleep.night import Night
from ambiguity.sleep.pretrained import opinion
from ambiguity.sleep.signals.recordings import Recorded
from ambiguity.sleep.specs import Features, RecordingSpec
from ambiguity.sleep.stages import EPOCH, FREQUENCIES, LAGS, UNSCORED
from ambiguity.storage import parse

COLUMNS = ["id", "label", "recording", "onset", "clock"]  # those that the data set takes
SCORER = "scorer "  # and the scorer's name, for a column of their stages


@dataclass(frozen=True)
class Summary:
    """Of one recording. One that has a `problem` has no epochs, and lacks all that follows."""

    hypnogram: str | None
    problem: str | None = None
    channel: str | None = None
    rate: float | None = None
    start: str = ""  # in ISO order
    simulated: bool | None = None
    used: int | None = None  # epochs; the others are counted by why they are not
    unscored: int | None = None
    flat: int | None = None
    artefact: int | None = None
    trimmed: int | None = None
    artefact_reasons: str | None = None
    stager_reads: str | None = None
    extent: list[float] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    epoch_seconds: int = EPOCH


class Part:
    def __init__(self, path: Path) -> None:
        about = storage.read_metadata(path)
        self.path = path
        self.spec = parse(RecordingSpec, about["settings"])
        self.summary = parse(Summary, about["night"])

    @cached_property
    def epochs(self) -> pd.DataFrame:
        """COLUMNS, `artefact` and any scorers' stages, of every epoch that is not trimmed."""
        table = self._table()
        plain = [each.name for each in table.schema if not pa.types.is_fixed_size_list(each.type)]
        return table.select(plain).to_pandas()

    @property
    def scorers(self) -> pd.DataFrame:
        """A column of stages for each of the night's scorers."""
        names = [name for name in self.epochs if name.startswith(SCORER)]
        return self.epochs[names].rename(columns=lambda name: name.removeprefix(SCORER))

    def has(self, name: str) -> bool:
        return name in storage.open_table(self.path).schema.names

    def array(self, name: str) -> np.ndarray:
        """(E, width) of `input`, `spectrogram` or `probabilities`."""
        return storage.from_column(self._table()[name].chunk(0))

    def _table(self) -> pa.Table:
        return storage.open_table(self.path).read_all()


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


def epoch_inputs(
    night: Night, recorded: Recorded, wanted: Features
) -> tuple[np.ndarray, str | None]:
    """The features that a data set's settings ask for, in training and in prediction alike.

    With a pretrained stager, it also says which channels that has read. It can stage only
    epochs of 30 s, and is done without for others.
    """
    own = night_features(
        night,
        wanted.features,
        frequencies=wanted.frequencies,
        lags=wanted.lags,
        bands_version=wanted.bands_version,
    )
    if not wanted.yasa_version or night.seconds != EPOCH:
        return own, None
    logarithms, channels = opinion(night, recorded, finds_nights=wanted.finds_nights)
    return np.hstack([own, logarithms], dtype=np.float32), channels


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


def write_part(
    path: Path,
    spec: RecordingSpec,
    summary: Summary,
    epochs: pd.DataFrame,
    arrays: dict[str, np.ndarray],
) -> None:
    table = storage.as_arrow(epochs)
    for name, values in arrays.items():
        table = table.append_column(name, storage.as_column(values))
    storage.write_table(path, table.combine_chunks(), {"settings": spec, "night": summary})
