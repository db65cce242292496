"""An .npz file with `x`, `y` and maybe `groups`. Other vectors of that length are metadata."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, no_such
from ambiguity.datasets.dataset import Layout, Source, metadata_name

Settings = Mapping[str, Any]
COLUMNS = {"y": "label", "groups": "group", "ids": "id"}


def files(settings: Settings, location: Path) -> list[Path]:
    return [location]


def read(settings: Settings, location: Path) -> Source:
    arrays = load_arrays(location)
    if "y" not in arrays:
        raise InputError(f"{location.name}: {no_such('key', 'y', arrays)}")
    source = _source(arrays, location, settings["split"])
    labels = arrays["y"]
    if labels.dtype.kind == "f" and (labels[~np.isnan(labels)] % 1).any():
        raise InputError(
            f"{location.name}: y is continuous, with {len(np.unique(labels)):,} values that are "
            "not all whole numbers. The studies are about classes: cut it into some."
        )
    return source


def read_new(settings: Settings, layout: Layout, path: Path) -> Source:
    arrays = load_arrays(path)
    return _source({key: arrays[key] for key in arrays if key in ("x", "ids")}, path, None)


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    """By key, whose usual ones may be in capitals. An .npy file holds `x` alone."""
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"x": loaded}
        with loaded:
            return {k.lower() if k.lower() in ("x", *COLUMNS) else k: loaded[k] for k in loaded}
    except (ValueError, BadZipFile, EOFError):
        raise InputError(
            f"{path.name} is no whole NumPy file of numbers and text. Arrays of objects are "
            "pickled, and are not read: save text with `.astype(str)`."
        ) from None


def _source(arrays: dict[str, np.ndarray], path: Path, split: Any) -> Source:
    if "x" not in arrays:
        raise InputError(f"{path.name}: {no_such('key', 'x', arrays)}")
    inputs = _inputs(arrays["x"], path)
    rows = pd.DataFrame({"id": np.arange(len(inputs)).astype(str)})
    for key, values in arrays.items():
        if key != "x" and values.shape in [(len(inputs),), (len(inputs), 1)]:
            if key in COLUMNS:
                rows[COLUMNS[key]] = _as_text(values.ravel())
            else:
                rows[key if key == split else metadata_name(key)] = values.ravel()
        elif key in COLUMNS:
            raise InputError(
                f"{path.name}: {key} needs a value for each of {len(inputs)} rows, "
                f"got shape {values.shape}."
            )
    return Source(rows, inputs, Layout(list(inputs.shape[1:]), inputs.dtype.name))


def _inputs(x: np.ndarray, path: Path) -> np.ndarray:
    """(N, D) vectors or (N, C, H, W) images, from those, (N,), (N, H, W) or (N, H, W, C)."""
    if x.dtype.kind not in "biuf" or not 1 <= x.ndim <= 4 or not x.size:
        raise InputError(
            f"{path.name}: x must be numbers with 1 to 4 axes, got {x.dtype} of shape {x.shape}."
        )
    if np.isinf(x).any() or (x.ndim > 2 and np.isnan(x).any()):
        raise InputError(f"{path.name}: x has infinite values, or NaN in an image.")
    if x.ndim == 4 and x.shape[3] in (1, 3) and x.shape[1] > 4:
        x = x.transpose(0, 3, 1, 2)
    if x.dtype.name not in ("uint8", "float32", "float64"):
        x = x.astype(np.result_type(x.dtype, np.float32))
    return x[:, None] if x.ndim in (1, 3) else x


def _as_text(values: np.ndarray) -> pd.Series:
    """1.0 is the class 1, and NaN or an empty text is none."""
    series = pd.Series(values.astype(str) if values.dtype.kind == "S" else values).convert_dtypes()
    return series.astype("str").replace("", None)
