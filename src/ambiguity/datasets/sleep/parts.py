"""The file that a recording's job writes: a row for each epoch, and a summary of the night."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ambiguity import storage
from ambiguity.specs.parsing import parse
from ambiguity.specs.sleep import RecordingSpec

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
    notes: list[str] = field(default_factory=list)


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
