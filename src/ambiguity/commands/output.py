"""The table that a command writes where the user asks for it."""

from pathlib import Path

import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError, no_such

WRITERS = {".csv": storage.write_csv, ".arrow": storage.write_table}


def check_output(out: Path, *inputs: Path | None) -> None:
    """Before any work: is the format known, and would nothing that is read be overwritten?"""
    if out.suffix.lower() not in WRITERS:
        raise InputError(f"--out: {no_such('format', out.suffix, WRITERS)}")
    if any(given and _is_same(given, out) for given in inputs):
        raise InputError(f"--out would overwrite the input {out}.")


def _is_same(given: Path, out: Path) -> bool:
    """By the file system, which knows of links, and of names that differ only in letter case."""
    return given.exists() and out.exists() and given.samefile(out)


def write_output(out: Path, table: pd.DataFrame) -> None:
    WRITERS[out.suffix.lower()](out, table)
