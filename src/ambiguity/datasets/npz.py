"""An .npz file with `x`, `y` and maybe `groups`. Other vectors of that length are metadata.

It may also hold a model's `probabilities` or `logits`, and people's `votes`, for its `classes`.
"""

import zlib
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np
import pandas as pd
import psutil

from ambiguity.arrays import as_array
from ambiguity.checks import InputError, check_choice, listing, no_such
from ambiguity.datasets import given, ratings
from ambiguity.datasets.dataset import (
    Given,
    Layout,
    Ratings,
    Source,
    in_natural_order,
    metadata_name,
)
from ambiguity.datasets.kinds import NewData, Reader
from ambiguity.datasets.labels import type_of_dtype
from ambiguity.datasets.signals import with_signal
from ambiguity.datasets.tables.classes import missing_codes
from ambiguity.datasets.tables.sheets import naming
from ambiguity.datasets.tables.spellings import in_one_spelling, known_spellings

COLUMNS = {"y": "label", "groups": "group", "ids": "id"}
BY_CLASS = ("probabilities", "logits", "votes")  # their last axis follows `classes`
NOT_FINITE = "x has infinite values, or NaN in an image"
MOST_CHANNELS = 4  # a longer first axis of an image is its height

Arrays = dict[str, np.ndarray]

USUAL_KEYS = ("x", "y", "groups", "ids", "probabilities", "logits", "votes", "classes")


@dataclass(frozen=True)
class Settings:
    split: str | dict[str, float] | None = None
    seed: int = 0
    carried: list[str] = field(default_factory=list)  # further keys to read of new rows
    signal: bool | None = None
    backbone: str | None = None  # which takes the rows for images


def files(settings: Settings, location: Path) -> list[Path]:
    return [location]


def read(settings: Settings, location: Path) -> Source:
    arrays = load_arrays(location)
    with naming(location):
        by_class = _by_class(arrays)
        if "y" not in arrays and "votes" not in by_class:
            raise InputError(no_such("key", "y", arrays))
        source = _source(arrays, settings.split)
        source = _recognised(source, False if settings.backbone else settings.signal)
        source.id_column = "ids" if "ids" in arrays else None
        if "y" in arrays:
            _refuse_continuous(arrays["y"])
            source.label_type = type_of_dtype(arrays["y"].dtype)
        for key in source.rows.filter(["group"] if "classes" in arrays else ["label", "group"]):
            source.rows[key], notes = in_one_spelling(source.rows[key], key)
            source.notes += notes
        if not by_class:
            return _without_missing_codes(source) if "classes" not in arrays else source

        rows = source.rows
        classes = _stated_classes(arrays) or _implied_classes(rows, by_class)
        if "label" in rows:
            rows["label"] = _as_classes(rows["label"], classes)
        if "votes" in by_class:
            source.ratings = _ratings(by_class["votes"], classes)
            if "label" not in rows:
                rows["label"], notes = ratings.majority(source.ratings, rows["id"], settings.seed)
                source.notes += notes
        source.given = _given(by_class, classes)
        if source.given:
            source.notes += given.label_notes(source.given, rows["label"])
    return source


def read_new(settings: Settings, layout: Layout, data: NewData) -> Source:
    arrays = load_arrays(data) if isinstance(data, Path) else {"x": as_array("new_data", data)}
    with naming(data if isinstance(data, Path) else Path("new_data")):
        scored = _by_class(arrays) if layout.given_classes else {}
        scored.pop("votes", None)
        needed = ("x", "ids") if layout.has_features else ("ids",)
        if layout.has_features and "x" not in arrays:
            raise InputError(no_such("key", "x", arrays))
        if not (layout.has_features or scored):
            raise InputError(no_such("key", "probabilities", arrays))
        is_unusable = _are_unusable(arrays["x"], layout) if layout.has_features else None
        if is_unusable is not None:
            arrays = arrays | {"x": arrays["x"].copy()}
            arrays["x"][is_unusable] = np.nan_to_num(arrays["x"][is_unusable], posinf=0, neginf=0)
        source = _source({key: arrays[key] for key in needed if key in arrays} | scored, None)
        if source.layout.shape == layout.shape:
            source.layout.signal = layout.signal
        _refuse_gaps_in_images(source)
        if scored and layout.given_classes:
            source.given = _given(scored, _new_classes(arrays, layout.given_classes))
        source.known = _known(arrays, len(source.rows))
        source.id_column = "ids" if "ids" in arrays else None
        others = {key: key for key in arrays if key not in ("x", "y", "groups", "classes")}
        source.unused = _vectors(arrays, others, len(source.rows))
        for key in settings.carried:
            check_choice("key", key, arrays)
        source.carried = _vectors(arrays, {key: key for key in settings.carried}, len(source.rows))
        if is_unusable is not None:
            source.unfamiliar = np.where(is_unusable, NOT_FINITE, "").astype(object)
    return source


def from_features(x: np.ndarray) -> Source:
    """An array's rows as `read` finds them, for labels that come apart from it."""
    return _recognised(_source({"x": x}, None), None)


def _recognised(source: Source, is_signal: bool | None) -> Source:
    _refuse_gaps_in_images(with_signal(source, is_signal))
    return source


def _refuse_gaps_in_images(source: Source) -> None:
    if source.layout.is_image and source.layout.span is None:  # which any NaN leaves unknown
        raise InputError(f"{NOT_FINITE}.")


def _without_missing_codes(source: Source) -> Source:
    labels = source.rows["label"]
    if codes := missing_codes(labels.dropna().unique()):
        source.rows["label"] = labels.mask(labels.isin(codes))
        source.notes.append(
            f"In y, we read {listing(codes)} as no label. If it is a class, give it another number."
        )
    return source


def _are_unusable(x: np.ndarray, layout: Layout) -> np.ndarray | None:
    """Which rows would be refused, or None unless that is some of them and not all."""
    if x.dtype.kind != "f" or not x.ndim or not x.size:
        return None
    are_images = x.ndim > 2 and not layout.signal
    is_bad = (~np.isfinite(x) if are_images else np.isinf(x)).reshape(len(x), -1).any(axis=1)
    return is_bad if 0 < is_bad.sum() < len(x) else None


def _vectors(arrays: Arrays, keys: dict[str, str], count: int) -> pd.DataFrame:
    """As text: those of the `keys` that have a value for each row, under their own names."""
    vectors = {key for key in arrays if arrays[key].shape in [(count,), (count, 1)]}
    return pd.DataFrame(
        {name: _as_text(arrays[key]) for name, key in keys.items() if key in vectors}
    )


def _known(arrays: Arrays, count: int) -> pd.DataFrame:
    known = _vectors(arrays, {"label": "y", "group": "groups"}, count)
    if "label" in known and (classes := _stated_classes(arrays)):
        known["label"] = _as_classes(known["label"], classes)
    return known


def _by_class(arrays: Arrays) -> Arrays:
    """A vector under one of these names is metadata, as any other is."""
    found = {key: arrays[key] for key in BY_CLASS if key in arrays}
    return {key: array for key, array in found.items() if array.ndim > 1 and array.shape[-1] > 1}


def _source(arrays: Arrays, split: str | dict[str, float] | None) -> Source:
    by_class = _by_class(arrays)
    if "x" in arrays:
        inputs = _inputs(arrays["x"])
        layout = Layout(list(inputs.shape[1:]), inputs.dtype.name)
        if not np.isnan(lowest := inputs.min()):
            layout.span = [float(lowest), float(inputs.max())]
    elif by_class:
        inputs = np.empty((len(next(iter(by_class.values()))), 0))
        layout = Layout.without_features()
    else:
        raise InputError(f"{no_such('key', 'x', arrays)} Probabilities (N, K) can stand in for x.")

    count = len(inputs)
    rows = pd.DataFrame({"id": np.arange(count).astype(str)})
    for key, values in arrays.items():
        is_vector = values.shape in [(count,), (count, 1)]
        if (key in COLUMNS and not is_vector) or (key in by_class and len(values) != count):
            raise InputError(
                f"{key} needs a value for each of {count} rows, got shape {values.shape}."
            )
        if key in COLUMNS:
            rows[COLUMNS[key]] = _as_text(values)
        elif is_vector and key != "x" and not (by_class and key == "classes"):
            rows[key if key == split else metadata_name(key)] = values.ravel()
    return Source(rows, inputs, layout)


def _inputs(x: np.ndarray) -> np.ndarray:
    """(N, D) vectors or (N, C, H, W) images, from those, (N,), (N, H, W) or (N, H, W, C).

    A signal (N, channels, steps) is held as such an image of one channel.
    """
    if x.dtype.kind not in "biuf" or not 1 <= x.ndim <= 4 or not x.size:
        raise InputError(f"x must be numbers with 1 to 4 axes, got {x.dtype} of shape {x.shape}.")
    if np.isinf(x).any():
        raise InputError(f"{NOT_FINITE}.")
    if x.ndim == 4 and x.shape[3] in (1, 3) and x.shape[1] > MOST_CHANNELS:
        x = x.transpose(0, 3, 1, 2)
    if x.dtype.name not in ("uint8", "float32", "float64"):
        x = x.astype(np.result_type(x.dtype, np.float32))
    return x[:, None] if x.ndim in (1, 3) else x


def _as_text(values: np.ndarray) -> pd.Series:
    """1.0 is the class 1, and NaN or an empty text is none."""
    values = values.astype(str) if values.dtype.kind == "S" else values
    return pd.Series(values.ravel()).convert_dtypes().astype("str").replace("", None)


def _refuse_continuous(labels: np.ndarray) -> None:
    if labels.dtype.kind == "f" and (labels[~np.isnan(labels)] % 1).any():
        raise InputError(
            f"y is continuous, with {len(np.unique(labels)):,} values that are not all whole "
            "numbers. The studies are about classes: cut it into some."
        )


def _stated_classes(arrays: Arrays) -> list[str]:
    if "classes" not in arrays:
        return []
    classes = _as_text(arrays["classes"])
    if classes.isna().any() or classes.duplicated().any():
        raise InputError(f"`classes` must name each class once, got: {listing(classes)}.")
    return classes.tolist()


def _implied_classes(rows: pd.DataFrame, by_class: Arrays) -> list[str]:
    """Indices, if the labels are such; or else the sorted labels, as scikit-learn has them."""
    key, array = next(iter(by_class.items()))
    indices = [str(index) for index in range(array.shape[-1])]
    labels = in_natural_order(rows["label"].dropna().unique()) if "label" in rows else []
    if set(labels) <= set(indices):
        return indices
    if len(labels) != len(indices):
        raise InputError(
            f"add `classes`, the {len(indices)} classes in the order of the last axis of {key}. "
            f"The labels are: {listing(labels)}."
        )
    return labels


def _new_classes(arrays: Arrays, known: list[str]) -> list[str]:
    """The `known` classes in the file's order, which it need not state if they are indices."""
    stated = _stated_classes(arrays)
    if not stated and known == [str(index) for index in range(len(known))]:
        return known
    spellings = known_spellings(stated, known)
    classes = [spellings.get(name, name) for name in stated]
    if sorted(classes) != sorted(known):
        raise InputError(
            f"`classes` must name these, in the order of the probabilities: {listing(known)}."
        )
    return classes


def _as_classes(labels: pd.Series, classes: list[str]) -> pd.Series:
    """Labels may be the classes' names, or indices into them."""
    found = labels.dropna().unique().tolist()
    spellings = known_spellings(found, classes)
    by_index = {str(index): name for index, name in enumerate(classes)}
    if len(spellings) < len(found) and by_index.keys() >= set(found):
        spellings = by_index
    return labels.replace(spellings)


def _given(by_class: Arrays, classes: list[str]) -> Given | None:
    key = next((key for key in ("probabilities", "logits") if key in by_class), None)
    if key is None:
        return None
    values = by_class[key]
    if values.dtype.kind not in "biuf" or values.ndim > 3 or not values.size:
        raise InputError(
            f"{key} must be numbers (N, K) or (N, T, K), got {values.dtype} {values.shape}."
        )
    if key == "logits":
        values = given.probabilities_of_logits(values)
    return given.from_probabilities(values, classes)


def _ratings(votes: np.ndarray, classes: list[str]) -> Ratings:
    if votes.dtype.kind not in "biuf" or votes.shape[1:] != (len(classes),):
        raise InputError(
            f"votes must be counts (N, {len(classes)}), got {votes.dtype} of shape {votes.shape}."
        )
    return ratings.from_votes(votes.astype(float), classes)


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    """By key, whose usual ones may be in capitals. An .npy file holds `x` alone."""
    if not path.is_file():
        raise InputError(f"{path} must be an .npz file.")
    _refuse_large(path)
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return {"x": loaded}
            members = {_usual(key): loaded[key] for key in loaded}
    except (MemoryError, OverflowError) as error:
        raise InputError(f"{path.name} states an array that no memory holds: {error}.") from None
    except (ValueError, BadZipFile, EOFError, zlib.error):
        raise InputError(
            f"{path.name} is no whole NumPy file of numbers and text. Arrays of objects are "
            "pickled, and are not read: save text with `.astype(str)`."
        ) from None
    return {key: member for key, member in members.items() if isinstance(member, np.ndarray)}


def array_keys(path: Path) -> set[str]:
    """The keys of `load_arrays`, without reading an array."""
    sizes = _member_sizes(path)
    return {_usual(name.removesuffix(".npy")) for name in sizes} if sizes else {"x"}


def _usual(key: str) -> str:
    return key.lower() if key.lower() in USUAL_KEYS else key


def _member_sizes(path: Path) -> dict[str, int]:
    if not is_zipfile(path):
        return {}
    try:
        with ZipFile(path) as archive:
            return {member.filename: member.file_size for member in archive.infolist()}
    except BadZipFile:
        return {}  # loading it says so


def _refuse_large(path: Path) -> None:
    size = sum(_member_sizes(path).values()) or path.stat().st_size
    memory = psutil.virtual_memory().total
    if size > memory:
        raise InputError(
            f"{path.name} is read whole, but unpacks to {size / 1e9:,.1f} GB, and this machine has "
            f"{memory / 1e9:,.1f} GB of memory."
        )


READER = Reader(Settings, read, files=files, read_new=read_new, takes=(pd.DataFrame, np.ndarray))
