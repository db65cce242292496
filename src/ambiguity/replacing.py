"""Replacing a file atomically, so that it keeps its permissions and a link stays a link."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock

from ambiguity.checks import InputError

PARTIALS = f".{'[0-9a-f]' * 32}.partial"  # the pattern of the files that are being written
STAND_INS = Path("work/replaced")  # within a results folder, which is where jobs run
NO_LOCK = (OSError, NotImplementedError)  # it is taken, or the file system has no locks


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a file to write, which takes the place of `path` once it is whole.

    If `path` is a symbolic link, the file that it points to is replaced.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    earlier = _earlier(path)
    target = Path(os.path.realpath(earlier)) if _is_followed(earlier) else path
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is no ordinary file, so it cannot be replaced.")
    with _partial_in(target.parent, is_private=earlier.exists()) as partial:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())  # some file systems report a full disk no sooner
        if earlier.exists():
            _copy_permissions(earlier, partial)
        partial.replace(target)
    if earlier != path and target != path:
        path.symlink_to(os.path.relpath(target, path.parent.resolve()))


def leave_stand_ins(outputs: Iterable[Path]) -> None:
    """Note the permissions and links of files that Snakemake will delete before their jobs run.

    A stand-in is an empty file with the same permissions, or a link to the same place.
    """
    for output in outputs:
        if output.is_dir() or not os.path.lexists(output):
            continue
        stand_in = STAND_INS / output
        stand_in.parent.mkdir(parents=True, exist_ok=True)
        stand_in.unlink(missing_ok=True)
        if output.is_symlink():
            stand_in.symlink_to(os.path.relpath(output.resolve(), stand_in.parent.resolve()))
        else:
            stand_in.touch()
            _copy_permissions(output, stand_in)


def delete_stand_ins() -> None:
    """Delete the stand-ins of the files that exist again. The others wait for a later run."""
    for stand_in in list(STAND_INS.rglob("*")):
        if not stand_in.is_dir() and stand_in.relative_to(STAND_INS).exists():
            stand_in.unlink()


def delete_abandoned(partials: Iterable[Path]) -> None:
    """Delete the half-written files whose writers are dead. A live writer holds its file's lock."""
    for partial in partials:
        lock = partial.with_suffix(".lock")
        with suppress(*NO_LOCK), FileLock(lock, blocking=False):
            partial.unlink(missing_ok=True)
            lock.unlink(missing_ok=True)


@contextmanager
def _partial_in(folder: Path, *, is_private: bool) -> Iterator[Path]:
    """Yield a new empty file, which is locked while it exists."""
    delete_abandoned(folder.glob(PARTIALS))
    partial = folder / f".{uuid4().hex}.partial"
    lock = partial.with_suffix(".lock")
    with ExitStack() as cleanup:
        cleanup.callback(lock.unlink, missing_ok=True)
        with suppress(*NO_LOCK):
            cleanup.enter_context(FileLock(lock))
        cleanup.callback(partial.unlink, missing_ok=True)
        partial.touch(0o600 if is_private else 0o666)
        yield partial


def _earlier(path: Path) -> Path:
    """Return `path`, or its stand-in if Snakemake has deleted it."""
    stand_in = STAND_INS / path
    return stand_in if not os.path.lexists(path) and os.path.lexists(stand_in) else path


def _is_followed(link: Path) -> bool:
    """A link to a read-only file is not followed, as DVC and git-annex keep their stores so."""
    return link.is_symlink() and (not link.exists() or bool(link.stat().st_mode & stat.S_IWUSR))


def _copy_permissions(source: Path, file: Path) -> None:
    """Copy the group, owner, mode and access control list, as far as this user may set them."""
    status = source.stat()
    with suppress(OSError, AttributeError):  # Windows has no chown
        os.chown(file, -1, status.st_gid)
        os.chown(file, status.st_uid, -1)
    with suppress(OSError):  # some file systems have no modes
        shutil.copystat(source, file)
    os.utime(file)  # copystat has copied the times too
