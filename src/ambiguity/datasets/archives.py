"""NumPy's files, read without unpickling anything."""

import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np
import psutil

from ambiguity.checks import InputError

USUAL_KEYS = ("x", "y", "groups", "ids", "probabilities", "logits", "votes", "classes")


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
