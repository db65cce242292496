"""The table that a command writes where the user asks for it."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError, listing, no_such

WRITERS = {".csv": storage.write_csv, ".arrow": storage.write_table}
ADVICE = "Choose another name, or delete that file."
OURS = re.compile(r"p_.*|recording|onset|clock")  # the columns that differ between runs
LONGEST_HEADER = 1_000_000  # bytes


def check_output(out: Path, columns: Sequence[str], inputs: Iterable[Path | None]) -> None:
    """Before any work: is the format known, and would nothing be lost?

    No command knows every run that has read a file. So the only table that it replaces is one of
    its own, which begins with the first of `columns`, and has the others too.
    """
    if out.suffix.lower() not in WRITERS:
        raise InputError(f"--out: {no_such('format', out.suffix, WRITERS)}")
    if out.is_dir():
        raise InputError(f"--out must name a file, and {out} is a folder.")
    check_no_input(out, inputs)
    found = _columns(out)
    if found and not (found[0] == columns[0] and set(columns) <= set(found)):
        raise InputError(f"--out would overwrite {out}, which this command did not write. {ADVICE}")


def check_no_input(out: Path, inputs: Iterable[Path | None]) -> None:
    """By the file system, which knows of links, and of names that differ only in letter case."""
    if out.exists() and any(given and given.exists() and given.samefile(out) for given in inputs):
        raise InputError(f"--out would overwrite the input {out}.")


def write_output(out: Path, table: pd.DataFrame) -> None:
    """Another run's classes may be replaced, but no column that the user added to an output."""
    if added := [name for name in _columns(out) if name not in table and not OURS.fullmatch(name)]:
        raise InputError(f"--out would overwrite {out}, and lose {listing(added)}. {ADVICE}")
    WRITERS[out.suffix.lower()](out, table)


def _columns(file: Path) -> list[str]:
    """As the writers spell them. A file without a second line holds no table, and has none."""
    if not file.is_file():
        return []
    try:
        return storage.open_table(file).schema.names
    except InputError:
        with file.open("rb") as content:
            lines = re.split(
                r"[\r\n]+", content.read(LONGEST_HEADER).decode(errors="replace").strip()
            )
    is_table = len(lines) > 1 or "\0" in lines[0] or file.stat().st_size > LONGEST_HEADER
    if not is_table:
        return []
    return (
        next(csv.reader(lines[:1])) if lines[0].startswith('"') and "\0" not in lines[0] else ["?"]
    )
