"""A user's text file as a string, whichever way it was saved or packed."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
from math import inf
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from ambiguity.checks import InputError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # Excel's "CSV UTF-8", "Unicode text" and "CSV"
PACKED: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
MOST_UNPACKED_BYTES = 2_000_000_000


def read_text(path: Path) -> str:
    """The text without a byte-order mark. An error leaves it to the caller to name the file."""
    content = _unpacked(path) if path.suffix.lower() in PACKED else path.read_bytes()
    # A table is no prose. Judged by how it reads, "ж,12" in UTF-8 would pass for Windows-1252.
    match = from_bytes(
        content,
        cp_isolation=ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=inf,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError("the text is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(match)


def _unpacked(path: Path) -> bytes:
    try:
        with PACKED[path.suffix.lower()](path) as file:
            if file.seek(MOST_UNPACKED_BYTES) == MOST_UNPACKED_BYTES:  # seeking takes no memory
                most = MOST_UNPACKED_BYTES / 1e9
                raise InputError(f"it unpacks to more than {most:g} GB. Unpack it first.")
            file.seek(0)
            return file.read()
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"it cannot be unpacked: {error}") from None
