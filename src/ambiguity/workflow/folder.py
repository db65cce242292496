"""The results folder: whose it is, who is using it, and what may be deleted from it."""

from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from ambiguity import replacing, storage
from ambiguity.checks import InputError, listing
from ambiguity.workflow import paths
from ambiguity.workflow.runner import PLACES

PRIVATE = ("datasets", "embeddings", "weights", "runs", "work")
WRITTEN = (
    *(paths.REPORT, paths.CASES, "figures", paths.CASE_FIGURES),
    *("tables", "worklists", "simulated", "logs", "benchmarks"),
)
MARK = Path("work/ambiguity.json")


def check_ours(folder: Path) -> None:
    """Refuse a folder of someone else's in which a run would write among their files."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and results need a folder. Choose another --out.")
    if is_ours(folder):
        return
    if taken := [name for name in (*WRITTEN, *PRIVATE) if _is_taken(folder / name)]:
        raise InputError(
            f"{folder.absolute()} is no results folder, and a run would write over its "
            f"{listing(taken)}. Choose another folder with --out."
        )


def claim(folder: Path) -> BaseFileLock:
    """Mark the folder as ours and take its lock, which lasts while the result is kept."""
    check_ours(folder)
    if not (folder / MARK).exists():
        storage.write_json(folder / MARK, {})
    lock = FileLock(folder / "work/locks/run")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"another run is using {folder.absolute()}. Wait for it, stop it, or choose another "
            "folder."
        ) from None
    return lock


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    lock = claim(folder)
    try:
        yield
    finally:
        lock.release()


@cache  # keeps the lock, which the system releases however this process ends
def claim_for_this_run() -> BaseFileLock:
    return claim(Path.cwd())


def check_no_input_is_an_output(
    folder: Path, inputs: Iterable[Path], outputs: Iterable[str]
) -> None:
    """`outputs` are files and folders within the results' `folder`."""
    results = folder.resolve()
    written = {results / output for output in outputs}
    for given in inputs:
        found = given.resolve()
        if found == results:
            raise InputError(
                f"{given} holds the data, and a later run would read the results as data too. "
                "Choose another folder with --out."
            )
        if not written.isdisjoint([found, *found.parents]):
            raise InputError(
                f"{given} is an input, and the run would write over it. Move it, or choose "
                "another folder with --out."
            )


def dropped_tables(kept: Container[str]) -> list[str]:
    """The files of the tables that an earlier config had here, and this one has not.

    They would pass for results of this config. A table is ours if its Arrow file says so.
    """
    files = []
    for file in Path("tables").glob("*.arrow"):
        if file.stem not in kept and _is_merged(file):
            files += [str(file), str(file.with_suffix(".csv"))]
    return files


def tidy(dropped: Iterable[str]) -> None:
    """Delete dropped tables, and the half-written files of jobs that were killed."""
    for file in dropped:
        Path(file).unlink(missing_ok=True)
    replacing.delete_abandoned(Path().glob(replacing.PARTIALS))
    for name in (*WRITTEN, *PRIVATE):
        replacing.delete_abandoned(Path(name).rglob(replacing.PARTIALS))


def is_ours(folder: Path) -> bool:
    """Whether it is a results folder. Format 1 had no mark, but left places and data sets."""
    if (folder / MARK).exists() or (folder / PLACES).exists():
        return True
    return any("layout" in _stamp(file) for file in folder.glob("datasets/*.arrow"))


def _is_taken(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()


def _is_merged(table: Path) -> bool:
    """A merged table lists the settings of its parts. What `predict` writes has none."""
    return isinstance(_stamp(table).get("settings"), list)


def _stamp(file: Path) -> dict[str, object]:
    try:
        return storage.read_metadata(file)
    except InputError:
        return {}
