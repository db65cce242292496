"""Public files, downloaded when they are absent and checked against their published sums."""

import os
from collections.abc import Mapping
from pathlib import Path

import pooch

from ambiguity.checks import InputError

RETRIES = 3


def download(folder: Path, base_url: str, checksums: Mapping[str, str]) -> None:
    """Make sure that `folder` holds these files. A cut download leaves none half written."""
    store = pooch.create(folder, base_url, registry=dict(checksums), retry_if_failed=RETRIES)
    for name, checksum in checksums.items():
        if is_whole(folder / name, checksum):  # also in a folder that cannot be written
            continue
        try:
            store.fetch(name, progressbar=True)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Could not download {base_url}{name}. Get it by hand and put it in {folder}. "
                f"The cause: {error}"
            ) from None
        (folder / name).chmod(_usual_mode())  # pooch's files are for their owner alone


def is_whole(file: Path, checksum: str) -> bool:
    algorithm, _, expected = checksum.partition(":")
    return file.is_file() and pooch.file_hash(str(file), algorithm) == expected


def _usual_mode() -> int:
    """That of any new file. The umask can only be read by setting it."""
    umask = os.umask(0o077)
    os.umask(umask)
    return 0o666 & ~umask
