"""The Arrow data set: `id`, `input`, `label`, `group`, `split`, and metadata columns.

It may also hold a model's probabilities and people's ratings, and then needs no `input`.
"""

from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from math import prod
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from ambiguity import storage
from ambiguity.checks import InputError, check_choice
from ambiguity.datasets.labels import LabelType

KEYS = ["id", "label", "group", "split"]
PROBABILITIES = "(probabilities)"
VOTES = "(votes)"
CHOICES = "(choices)"
RIVALS = "(rivals)"
CONFIDENCE = "(confidence)"
TEXTS = "(texts)"
UNFAMILIAR = "(unfamiliar)"
# The columns that are no metadata. Most have an array in each cell.
ARRAYS = ["input", PROBABILITIES, RIVALS, CONFIDENCE, VOTES, CHOICES, TEXTS, UNFAMILIAR]
SITE = "(site)"  # a column of `rows`, where the search for pitfalls found a few recurring groups
IMAGE_VECTOR = "(image)"  # begins the names of those features
# Another such column: why a row only trains, and neither calibrates nor is reported; or else null.
TRAIN_ONLY = "(train only)"
EARLIER = "earlier"  # it is of the source that the results were adapted from
CHOSEN = "chosen"  # it was not drawn at random, but referred or selected
KEY = "(key)"  # and one more: the row's key in the log of decisions, if it came from there
OWN_COLUMNS = (*KEYS, SITE, TRAIN_ONLY, KEY)
SKIPPED = -1  # a rater's choice for an item that they did not rate
BATCH_BYTES = 32 << 20


@dataclass
class Layout:
    """What one input is, and what it takes to read new ones alike."""

    shape: list[int]  # (channels, height, width) for an image
    dtype: str
    features: list[str] | None = None  # a name per value of a vector
    categories: dict[str, list[str]] = field(default_factory=dict)  # such a feature holds an index
    units: dict[str, str] = field(default_factory=dict)  # that a table's numbers came with
    left_out: list[int] = field(default_factory=list)  # the places of columns that an array loses
    # Features that hold the number of words of a free text, which is itself kept beside the inputs.
    texts: list[str] = field(default_factory=list)
    embedded: int = 0  # the last so many features are the vector of those texts, or of an image
    # Features that come from a date: its column, one of `dates.PARTS`, and any origin's column.
    dates: dict[str, list[str]] = field(default_factory=dict)
    # By such a column: how its dates are spelt, as in %d/%m/%Y, and the years that they span.
    date_spellings: dict[str, list[str]] = field(default_factory=dict, compare=False)
    date_years: dict[str, list[float]] = field(default_factory=dict, compare=False)
    day_first: dict[str, bool] = field(default_factory=dict, compare=False)  # format 3's instead
    # Whether texts have each accent joined to its letter. Format 3 took them as they came.
    composes_texts: bool = field(default=False, compare=False)
    # Of a table's columns of vectors, whose numbers are the features `name[0]` and so on.
    vector_lengths: dict[str, int] = field(default_factory=dict, compare=False)
    # For each class, the feature that is the logarithm of a pretrained model's probability of it.
    opinion: dict[str, str] = field(default_factory=dict)
    # For each feature whose gaps gave the label away: some of its values, which fill any gap.
    donors: dict[str, list[float]] = field(default_factory=dict)
    # Of nights: how long and how varied a recording must be, as `sleep.extent` measures that.
    least_extent: list[float] | None = field(default=None, compare=False)
    epoch_seconds: int = field(default=30, compare=False)  # of nights
    # The classes of the probabilities that come with each input, if any do.
    given_classes: list[str] | None = field(default=None, compare=False)
    # Of a table: each numeric feature's smallest and largest absolute value but 0.
    magnitudes: dict[str, list[float]] = field(default_factory=dict, compare=False)
    # Of arrays: the lowest and the highest of all values.
    span: list[float] | None = field(default=None, compare=False)
    # Of 16-bit image files: the values that became black and white.
    window: list[int] | None = field(default=None, compare=False)
    # Of listed images: the fields of the layout of the columns that a model sees beside them.
    beside: dict[str, Any] | None = field(default=None, compare=False)
    by_patient: bool = field(default=False, compare=False)  # DICOM files were grouped by theirs
    # For each channel of a signal: the places of its steps within a flattened input.
    signal: dict[str, list[int]] = field(default_factory=dict, compare=False)

    @classmethod
    def without_features(cls) -> "Layout":
        """For rows that have only probabilities or ratings. Their inputs have the shape (N, 0)."""
        return cls([0], "float64", features=[])

    @property
    def has_features(self) -> bool:
        return prod(self.shape) > 0

    @property
    def is_image(self) -> bool:
        return len(self.shape) == 3 and not self.signal

    def traces(self, inputs: np.ndarray) -> np.ndarray | None:
        """The signal (N, channels, steps) within some inputs, or None if they hold none."""
        if not self.signal:
            return None
        return inputs.reshape(len(inputs), prod(self.shape))[:, list(self.signal.values())]

    @property
    def steps(self) -> list[str]:
        """The names of the features that are steps of a signal."""
        names = self.names
        return [names[place] for own in self.signal.values() for place in own] if names else []

    @property
    def has_image_vector(self) -> bool:
        """Whether it is of some columns, and then of the vector of an image."""
        return self.embedded > 0 and self.names[-1].startswith(IMAGE_VECTOR)

    @property
    def text_vector_width(self) -> int:
        """The stack keeps a text's vector apart from the columns, but not an image's."""
        return 0 if self.has_image_vector else self.embedded

    @property
    def derived(self) -> list[str]:
        """Those that stand for a text, date or opinion. New values of them are no sign of harm."""
        names = self.features or []
        vector = names[len(names) - self.embedded :]
        return [*self.texts, *self.dates, *self.opinion.values(), *vector]

    @property
    def opinion_columns(self) -> dict[str, int]:
        names = self.features or []
        return {name: names.index(feature) for name, feature in self.opinion.items()}

    @property
    def names(self) -> list[str]:
        """Of a vector's values. Unnamed ones go by their indices in the user's array."""
        if self.features is not None or len(self.shape) != 1:
            return self.features or []
        indices = range(self.shape[0] + len(self.left_out))
        return [f"x[{index}]" for index in indices if index not in self.left_out]

    def indices(self, names: Iterable[str]) -> list[int]:
        """Of the named features, within an input."""
        known = self.names
        return [known.index(name) for name in names]

    def columns_of(self, feature: str) -> list[str]:
        """Those of a table that it comes from."""
        column, _, *origin = self.dates.get(feature, [feature, ""])
        return [column, *origin]

    def is_a_column(self, feature: str) -> bool:
        return self.columns_of(feature) == [feature]

    def vectors(self, inputs: np.ndarray) -> np.ndarray | None:
        return inputs[:, -self.embedded :] if self.embedded else None

    def without(self, names: Collection[str]) -> tuple["Layout", list[int]]:
        """Without some of its features, and the places of the others."""
        dropped = set(names)
        known = self.names
        places = [place for place, name in enumerate(known) if name not in dropped]
        by_name: dict[str, Any] = {
            key: {name: value for name, value in getattr(self, key).items() if name not in dropped}
            for key in ("categories", "units", "magnitudes", "dates", "donors")
        }
        if self.signal:  # which is none once it lacks a step
            moved = {place: index for index, place in enumerate(places)}
            channels = self.signal.items() if known and dropped.isdisjoint(self.steps) else ()
            by_name["signal"] = {name: [moved[place] for place in own] for name, own in channels}
        if self.features is None:
            kept = {known[place] for place in places}
            indices = range(self.shape[0] + len(self.left_out))
            left_out = [index for index in indices if f"x[{index}]" not in kept]
            return replace(self, shape=[len(places)], left_out=left_out, **by_name), places
        return replace(
            self,
            shape=[len(places)],
            features=[known[place] for place in places],
            texts=[name for name in self.texts if name not in dropped],
            opinion={key: name for key, name in self.opinion.items() if name not in dropped},
            embedded=sum(place >= len(known) - self.embedded for place in places),
            **by_name,
        ), places

    def spelt(self, name: str, numbers: np.ndarray) -> pd.Series:
        """A feature as a person reads it, unless it is a free text."""
        values = pd.Series(numbers, name=name)
        if name in self.categories:
            return values.map(dict(enumerate(self.categories[name]))).astype("str")
        if name in self.dates and self.is_a_column(name):
            return pd.to_datetime(values.round(), unit="s").astype("str")
        return values

    @property
    def batch_rows(self) -> int:
        """How many inputs to read or write at a time."""
        row_bytes = max(1, prod(self.shape)) * np.dtype(self.dtype).itemsize
        return max(1, BATCH_BYTES // row_bytes)


@dataclass(frozen=True)
class Given:
    """What the user's own model says of each row."""

    classes: list[str]  # may include some that no label names
    probabilities: np.ndarray  # (N, T, K), with T = 1 where there are no passes
    # For a model that gives only an answer, whose probability is then 1, or none for no class.
    confidence: np.ndarray | None = None  # (N,) on any scale, or NaN
    # The probabilities of further models, by the pattern of their columns.
    rivals: dict[str, np.ndarray] = field(default_factory=dict)
    predicted: np.ndarray | None = None  # (N,) its own answers beside its probabilities; not stored

    def of(self, pattern: str | None) -> "Given":
        """A further model's, or else the first's."""
        return Given(self.classes, self.rivals[pattern]) if pattern in self.rivals else self

    def at(self, rows: np.ndarray) -> "Given":
        confidence = None if self.confidence is None else self.confidence[rows]
        predicted = None if self.predicted is None else self.predicted[rows]
        return Given(self.classes, self.probabilities[rows], confidence, predicted=predicted)

    def answers(self, classes: Sequence[str]) -> np.ndarray | None:
        """Their indices in `classes`, or -1 for no class. None if they are the likeliest."""
        if self.predicted is None and self.confidence is None:
            return None
        known = {name: index for index, name in enumerate(classes)}
        indices = np.array([known.get(name, -1) for name in self.classes])
        if self.predicted is not None:
            return indices[self.predicted]
        flags = self.probabilities[:, 0]
        return np.where(flags.any(axis=1), indices[flags.argmax(axis=1)], -1)


@dataclass(frozen=True)
class Ratings:
    """What several people say of each row. For counts of votes there are no raters, so R = 0."""

    classes: list[str]  # may include some that no label names
    votes: np.ndarray  # (N, K) counts
    raters: list[str]
    choices: np.ndarray  # (N, R) indices of classes, or SKIPPED


@dataclass(frozen=True)
class Nature:
    """What a source's rows are, as it declares it. Nothing is told from the name of a column."""

    case: str = "case"  # what the report calls a row
    group: str = "group"
    # For rows that are moments of a series: the column that names it, and those that place them.
    place: tuple[str, ...] = ()
    has_telling_features: bool = True  # whether one feature's value means something to a reader

    @property
    def series(self) -> str | None:
        return self.place[0] if self.place else None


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
    given: Given | None = None
    ratings: Ratings | None = None
    nature: Nature = field(default_factory=Nature)
    texts: pd.DataFrame | None = None  # a column for each of `layout.texts`; "" where it is empty
    id_column: str | None = None  # what the ids are, unless they are our own row numbers
    label_type: LabelType = "str"  # in which the user gave the labels
    unused: pd.DataFrame | None = None  # its other columns, in which groups or the time may hide
    # Of new rows: their `label`, `group` and `site` where the data have those.
    known: pd.DataFrame | None = None
    carried: pd.DataFrame | None = None  # of new rows: the further columns that were asked for
    unfamiliar: np.ndarray | None = None  # of new rows: why each is not to be decided, or ""
    traces: np.ndarray | None = None  # of new rows: the signals (N, C, T) behind their features

    @property
    def array(self) -> np.ndarray:
        """The inputs of a `rereadable` source."""
        assert isinstance(self.inputs, np.ndarray)
        return self.inputs

    def at(self, rows: np.ndarray) -> "Source":
        """Some rows of a `rereadable` source, with all that a model reads of them."""
        texts = None if self.texts is None else self.texts.iloc[rows].reset_index(drop=True)
        described = self.rows.iloc[rows].reset_index(drop=True)
        given = self.given.at(rows) if self.given else None
        return Source(
            described, self.array[rows], self.layout, given=given, nature=self.nature, texts=texts
        )

    def rereadable(self) -> "Source":
        """With its inputs as one array. Those that come in blocks go to a temporary file."""
        if isinstance(self.inputs, np.ndarray):
            return self
        with TemporaryFile() as file:  # the map keeps it alive
            for block in self.blocks():
                file.write(block.astype(self.layout.dtype, copy=False).tobytes())
            file.flush()
            shape = (len(self.rows), *self.layout.shape)
            if not prod(shape):
                return replace(self, inputs=np.empty(shape, self.layout.dtype))
            return replace(self, inputs=np.memmap(file, self.layout.dtype, "c", shape=shape))

    def blocks(self) -> Iterator[np.ndarray]:
        """The inputs in blocks of a bounded size."""
        for block in [self.inputs] if isinstance(self.inputs, np.ndarray) else self.inputs:
            for start in range(0, len(block), self.layout.batch_rows):
                yield block[start : start + self.layout.batch_rows]


def write_dataset(path: Path | pa.NativeFile, source: Source, settings: dict[str, Any]) -> None:
    """Store `source` block by block, so that it may be larger than memory."""
    table = _all_but_inputs(source)
    layout = replace(source.layout, given_classes=source.given.classes if source.given else None)
    about: dict[str, Any] = {
        "layout": asdict(layout),
        "nature": source.nature,
        "notes": source.notes,
        "facts": source.facts,
        "settings": settings,
    }
    if source.ratings:
        about["ratings"] = {"classes": source.ratings.classes, "raters": source.ratings.raters}
    if source.given:
        about["rivals"] = list(source.given.rivals)
    done = 0
    with storage.batch_writer(path, about) as append:
        for block in source.blocks():
            batch = table.slice(done, len(block))
            if layout.has_features:
                inputs = storage.as_column(block.astype(layout.dtype, copy=False))
                batch = batch.add_column(1, "input", inputs)
            append(batch)
            done += len(block)
        if done != len(table) or not done:
            raise InputError(f"The source has {len(table)} rows and {done} inputs.")


def _all_but_inputs(source: Source) -> pa.Table:
    rows = source.rows.reset_index(drop=True)
    for key in KEYS:
        rows[key] = (
            rows[key].astype("str") if key in rows else pd.Series(index=rows.index, dtype="str")
        )
    table = storage.as_arrow(rows[KEYS + [name for name in rows if name not in KEYS]])
    if source.given:
        table = table.append_column(PROBABILITIES, storage.as_column(source.given.probabilities))
        if rivals := list(source.given.rivals.values()):
            table = table.append_column(RIVALS, storage.as_column(np.stack(rivals, axis=1)))
        if source.given.confidence is not None:
            table = table.append_column(CONFIDENCE, storage.as_column(source.given.confidence))
    if source.texts is not None and source.layout.texts:
        cells = pa.array(source.texts[source.layout.texts].to_numpy().ravel(), pa.large_string())
        texts = pa.FixedSizeListArray.from_arrays(cells, len(source.layout.texts))
        table = table.append_column(TEXTS, texts)
    if source.unfamiliar is not None and (source.unfamiliar != "").any():
        table = table.append_column(UNFAMILIAR, pa.array(source.unfamiliar, pa.large_string()))
    if source.ratings:
        table = table.append_column(VOTES, storage.as_column(source.ratings.votes))
        if source.ratings.raters:
            table = table.append_column(CHOICES, storage.as_column(source.ratings.choices))
    return table


class Dataset:
    """A data set in an Arrow file or buffer. All but its arrays is in the data frame `rows`."""

    def __init__(self, path: Path | pa.Buffer) -> None:
        about = storage.read_metadata(path)
        table = storage.open_table(path).read_all()
        self._arrow = path
        self.settings: dict[str, Any] = about["settings"]
        self.notes: list[str] = about["notes"]
        self.facts: dict[str, Any] = about["facts"]
        self.layout = Layout(**about["layout"])
        self.nature = storage.parse(Nature, about.get("nature", {}))
        plain = [name for name in table.column_names if name not in ARRAYS]
        self.rows: pd.DataFrame = table.select(plain).to_pandas()
        if leading := self.facts.get("splits", {}).get("earlier_rows", 0):  # as format 3 had it
            self.rows[TRAIN_ONLY] = pd.Series(EARLIER, range(leading), dtype="str")
        self.classes = in_natural_order(self.rows["label"].dropna().unique())
        self._starts = np.cumsum([0, *map(len, table["id"].chunks)])
        self._rated: dict[str, list[str]] | None = about.get("ratings")
        self._rivals: list[str] = about.get("rivals", [])

    @classmethod
    def in_memory(cls, source: Source, settings: dict[str, Any]) -> Self:
        """The data set that `write_dataset` would store, without a file."""
        buffer = pa.BufferOutputStream()
        write_dataset(buffer, source, settings)
        return cls(buffer.getvalue())

    def with_splits(self, splits: pd.Series) -> Self:
        """The same data, with each row in the split that `splits` names."""
        return self.with_rows(self.rows.assign(split=splits))

    def with_rows(self, rows: pd.DataFrame) -> Self:
        """The same inputs, with other `rows` to describe them."""
        other = copy(self)
        other.rows = rows
        return other

    @cached_property
    def given(self) -> Given | None:
        classes = self.layout.given_classes
        if classes is None:
            return None
        probabilities = self._array(PROBABILITIES).reshape(len(self.rows), -1, len(classes))
        confidence = self._array(CONFIDENCE).ravel() if self.has_answers else None
        rivals = np.hsplit(self._array(RIVALS), len(self._rivals)) if self._rivals else []
        by_pattern = zip(self._rivals, (each[:, None] for each in rivals), strict=True)
        return Given(classes, probabilities, confidence, dict(by_pattern))

    @cached_property
    def texts(self) -> pd.DataFrame:
        """A column for each of `layout.texts`."""
        names = self.layout.texts
        if not names:
            return pd.DataFrame(index=self.rows.index)
        cells = storage.open_table(self._arrow).read_all()[TEXTS].combine_chunks().flatten()
        return pd.DataFrame(
            cells.to_numpy(zero_copy_only=False).reshape(-1, len(names)), columns=names
        )

    @cached_property
    def ratings(self) -> Ratings | None:
        if self._rated is None:
            return None
        raters = self._rated["raters"]
        choices = self._array(CHOICES) if raters else np.empty((len(self.rows), 0), int)
        return Ratings(self._rated["classes"], self._array(VOTES), raters, choices)

    @cached_property
    def unfamiliar(self) -> np.ndarray:
        """Why the reader of a test set ruled each row out, or "" where it did not."""
        table = storage.open_table(self._arrow).read_all()
        if UNFAMILIAR not in table.column_names:
            return np.full(len(self.rows), "", object)
        return table[UNFAMILIAR].to_numpy()

    @property
    def has_answers(self) -> bool:
        """Whether the user's model gave an answer and a confidence, in place of probabilities."""
        return CONFIDENCE in storage.open_table(self._arrow).schema.names

    @property
    def name(self) -> str:
        return self.settings["name"]

    @property
    def metadata(self) -> list[str]:
        return [name for name in self.rows if name not in OWN_COLUMNS]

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
        reader = storage.open_table(self._arrow)
        inputs = np.empty((len(rows), prod(self.layout.shape)), self.layout.dtype)
        if not self.layout.has_features:
            return inputs
        batches = np.searchsorted(self._starts, rows, side="right") - 1
        for batch in np.unique(batches):
            stored = storage.from_column(reader.get_batch(batch)["input"])
            inputs[batches == batch] = stored[rows[batches == batch] - self._starts[batch]]
        return inputs.reshape(len(rows), *self.layout.shape)

    def blocks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """The inputs of `rows` in blocks of a bounded size."""
        for start in range(0, len(rows), self.layout.batch_rows):
            yield self.inputs(rows[start : start + self.layout.batch_rows])

    def feature(self, place: int) -> pd.Series:
        """One feature of all rows, as a person reads it."""
        name = self.layout.features[place] if self.layout.features else ""
        if name in self.layout.texts:
            return self.texts[name].replace("", None).astype("str")
        blocks = self.blocks(np.arange(len(self.rows)))
        return self.layout.spelt(name, np.concatenate([block[:, place].copy() for block in blocks]))

    def as_source(self) -> Source:
        """This data set as if it had just been read."""
        source = self.with_inputs(self.blocks(np.arange(len(self.rows))), self.layout)
        return replace(source, id_column=self.settings.get("id_column"), unfamiliar=None)

    def with_inputs(self, inputs: Iterable[np.ndarray], layout: Layout) -> Source:
        """This data set with other inputs, such as the embeddings of its images."""
        return Source(
            self.rows,
            inputs,
            layout,
            self.notes,
            self.facts,
            self.given,
            self.ratings,
            self.nature,
            self.texts,
            unfamiliar=self.unfamiliar,
        )

    def _array(self, column: str) -> np.ndarray:
        chunks = storage.open_table(self._arrow).read_all()[column].chunks
        return np.concatenate([storage.from_column(chunk) for chunk in chunks])


def are_train_only(rows: pd.DataFrame) -> np.ndarray:
    """Which of a data set's rows are no sample of the cases to come, and so only train."""
    return rows[TRAIN_ONLY].notna().to_numpy() if TRAIN_ONLY in rows else np.zeros(len(rows), bool)


def as_columns(texts: pd.DataFrame) -> list[list[str]]:
    return [column.tolist() for _, column in texts.items()]


def joined(texts: pd.DataFrame) -> list[str]:
    """All texts of each row as one."""
    return ["\n".join(filter(None, row)) for row in texts.to_numpy()]


def metadata_name(name: str, taken: Container[str] = ()) -> str:
    """The name of a metadata column, with a prefix where its own is in use."""
    return f"metadata_{name}" if name in (*OWN_COLUMNS, *ARRAYS) or name in taken else name


def class_called(typed: str, classes: Sequence[str], dataset: str) -> str:
    """The class that a user means, whatever its letter case."""
    alike = [name for name in classes if name.casefold() == typed.strip().casefold()]
    name = alike[0] if len(alike) == 1 else typed
    check_choice(f"class of {dataset} called", name, classes)
    return name


def in_natural_order(names: Iterable[str]) -> list[str]:
    """By value if all names are numbers, so that 2 comes before 10; otherwise as text."""
    ordered = sorted(names)
    try:
        return sorted(ordered, key=float)
    except ValueError:
        return ordered
