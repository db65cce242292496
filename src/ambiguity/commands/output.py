"""The files that a command writes where the user asks for them.

A command replaces only a file that a command wrote and nobody has changed since. It knows one by
the digest of its content, which is kept in an extended attribute of the file. Where the file system
has none, the digest is kept in the user's state folder.
"""

import hashlib
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError, listing, no_such

FORMATS = {".csv": storage.csv_bytes, ".arrow": storage.arrow_bytes}
ATTRIBUTE = "user.ambiguity.sha256"


def check_output(out: Path, inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, a table's name that cannot serve whatever the table will hold."""
    if out.suffix.lower() not in FORMATS:
        raise InputError(f"--out: {no_such('format', out.suffix, FORMATS)}")
    check_places([out], inputs)


def check_places(files: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    """Refuse folders and inputs. The file system compares, as it knows of links and letter case."""
    existing = [given for given in inputs if given and given.exists()]
    for file in filter(Path.exists, files):
        if not file.is_file():
            raise InputError(f"--out would overwrite {file}, which is a folder or a device.")
        if any(file.samefile(given) for given in existing):
            raise InputError(f"--out would overwrite the input {file}.")


def table_bytes(out: Path, table: pd.DataFrame) -> bytes:
    """Return the table in the format that the name `out` asks for."""
    return FORMATS[out.suffix.lower()](table)


def write_outputs(files: Mapping[Path, bytes], inputs: Iterable[Path | None]) -> None:
    """Write all the files, or none if one of them would replace something of the user's."""
    check_places(files, inputs)
    digests = {file: hashlib.sha256(content).hexdigest() for file, content in files.items()}
    if kept := [file for file in files if not _is_replaceable(file, digests[file])]:
        raise InputError(
            f"--out would overwrite {listing(kept)}, which ambiguity did not write or someone has "
            "changed since. Choose another --out, or move or delete what is there."
        )
    for file, content in files.items():
        storage.write_bytes(file, content)
        _record(file, digests[file])


def is_ours(file: Path) -> bool:
    """Whether nothing would be lost with it, whatever replaced it."""
    return _is_replaceable(file, new_digest=None)


def _is_replaceable(file: Path, new_digest: str | None) -> bool:
    if not file.exists() or not file.stat().st_size:
        return True
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    return digest == new_digest or digest in _recorded(file)


def _record(file: Path, digest: str) -> None:
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(file, ATTRIBUTE, digest.encode())
            return
    with suppress(OSError):  # without a record, the next call refuses and loses nothing
        storage.write_bytes(_state_file(file), digest.encode())


def _recorded(file: Path) -> list[str]:
    found = []
    if sys.platform == "linux":
        with suppress(OSError):
            found.append(os.getxattr(file, ATTRIBUTE))
    with suppress(OSError):
        found.append(_state_file(file).read_bytes())
    return [digest.decode(errors="replace") for digest in found]


def _state_file(file: Path) -> Path:
    try:
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    except RuntimeError as error:  # a container's user may have no home
        raise FileNotFoundError(error) from None
    return state / "ambiguity/written" / hashlib.sha256(bytes(file.resolve())).hexdigest()
