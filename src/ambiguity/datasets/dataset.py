"""The Arrow data set: `id`, `input`, `label`, `group`, `split`, and metadata columns."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError, check_choice

KEYS = ["id", "label", "group", "split"]
BATCH_BYTES = 32 << 20


@dataclass
class Layout:
    """What one input is."""

    shape: list[int]  # (channels, height, width) for an image
    dtype: str
    features: list[str] | None = None  # a name per value of a vector
    categories: dict[str, list[str]] = field(default_factory=dict)  # such a feature holds an index

    @property
    def is_image(self) -> bool:
        return len(self.shape) == 3

    @property
    def batch_rows(self) -> int:
        """How many inputs to read or write at a time."""
        return max(1, BATCH_BYTES // (prod(self.shape) * np.dtype(self.dtype).itemsize))


@dataclass
class Source:
    """What a source's `read` returns.

    `rows` has `id`, and may have `label`, `group` (both text, null where absent), `split` (the
    official one, or the user's) and metadata. `inputs` are unscaled: one array, or blocks of rows.
    """

    rows: pd.DataFrame
    inputs: np.ndarray | Iterable[np.ndarray]
    layout: Layout
    notes: list[str] = field(default_factory=list)  # what was left out or looks wrong
    facts: dict[str, Any] = field(default_factory=dict)  # anything else to keep, as JSON

    def blocks(self) -> Iterator[np.ndarray]:
        """The inputs in blocks of a bounded size."""
        for block in [self.inputs] if isinstance(self.inputs, np.ndarray) else self.inputs:
            for start in range(0, len(block), self.layout.batch_rows):
                yield block[start : start + self.layout.batch_rows]


def write_dataset(path: Path, source: Source, settings: dict[str, Any]) -> None:
    """Store `source` block by block, so that it may be larger than memory."""
    rows = source.rows.reset_index(drop=True)
    for key in KEYS:
        rows[key] = (
            rows[key].astype("str") if key in rows else pd.Series(index=rows.index, dtype="str")
        )
    table = storage.as_arrow(rows[KEYS + [name for name in rows if name not in KEYS]])
    about = {"layout": asdict(source.layout), "notes": source.notes, "facts": source.facts}
    done = 0
    with storage.batch_writer(path, about | {"settings": settings}) as append:
        for block in source.blocks():
            inputs = storage.as_column(block.astype(source.layout.dtype, copy=False))
            append(table.slice(done, len(block)).add_column(1, "input", inputs))
            done += len(block)
        if done != len(rows) or not done:
            raise InputError(f"The source has {len(rows)} rows and {done} inputs.")


class Dataset:
    """A stored data set. All but the inputs is in memory, as the data frame `rows`."""

    def __init__(self, path: Path) -> None:
        about, table = storage.read_metadata(path), storage.open_table(path).read_all()
        self.path = path
        self.settings: dict[str, Any] = about["settings"]
        self.notes: list[str] = about["notes"]
        self.facts: dict[str, Any] = about["facts"]
        self.layout = Layout(**about["layout"])
        self.rows: pd.DataFrame = table.drop_columns("input").to_pandas()
        self.classes = in_natural_order(self.rows["label"].dropna().unique())
        self._starts = np.cumsum([0, *map(len, table["input"].chunks)])

    @property
    def name(self) -> str:
        return self.settings["name"]

    @property
    def metadata(self) -> list[str]:
        return [name for name in self.rows if name not in KEYS]

    def labels(self, classes: Sequence[str] | None = None) -> np.ndarray:
        """Each row's index among `classes`, by default its own; -1 if it has none there."""
        return pd.Index(self.classes if classes is None else classes).get_indexer(
            self.rows["label"]
        )

    def split(self, *names: str) -> np.ndarray:
        """Indices of the rows in these splits. A row without a label is in none."""
        return np.flatnonzero(self.rows["split"].isin(names))

    def check_class(self, name: str) -> None:
        check_choice(f"class of {self.name} called", name, self.classes)

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        """The unscaled inputs of `rows`. The file is mapped anew, so no page stays resident."""
        reader = storage.open_table(self.path)
        inputs = np.empty((len(rows), prod(self.layout.shape)), self.layout.dtype)
        batches = np.searchsorted(self._starts, rows, side="right") - 1
        for batch in np.unique(batches):
            stored = storage.from_column(reader.get_batch(batch)["input"])
            inputs[batches == batch] = stored[rows[batches == batch] - self._starts[batch]]
        return inputs.reshape(len(rows), *self.layout.shape)

    def blocks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """The inputs of `rows` in blocks of a bounded size."""
        for start in range(0, len(rows), self.layout.batch_rows):
            yield self.inputs(rows[start : start + self.layout.batch_rows])


def metadata_name(name: str, taken: Container[str] = ()) -> str:
    """The name of a metadata column, with a prefix where its own is in use."""
    return f"metadata_{name}" if name in (*KEYS, "input") or name in taken else name


def in_natural_order(names: Iterable[str]) -> list[str]:
    """By value if all names are numbers, so that 2 comes before 10; otherwise as text."""
    ordered = sorted(names)
    try:
        return sorted(ordered, key=float)
    except ValueError:
        return ordered
