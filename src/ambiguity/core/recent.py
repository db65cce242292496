"""The rows of recent small calls, as counts, so that a stream of them is judged as a batch is."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

import numpy as np
from filelock import FileLock

from ambiguity import storage
from ambiguity.checks import InputError
from ambiguity.methods.shift.batches import Counts

SMALL = 200  # rows; a larger call is judged alone
WINDOW = 100  # rows, after which an earlier one counts for 1/e
REMEMBERED = 2000  # digests of rows, by which a repeated one is known


@dataclass
class Recent:
    counts: Counts | None = None
    digests: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    lock: Lock = field(default_factory=Lock)

    def take(self, rows: list[bytes]) -> tuple[np.ndarray, Callable[[Counts], Counts]]:
        """The indices of the new rows, and a function that adds their counts to the earlier."""
        digests = b"".join(hashlib.blake2b(row, digest_size=8).digest() for row in rows)
        distinct, firsts = np.unique(np.frombuffer(digests, np.uint64), return_index=True)
        is_new = ~np.isin(distinct, self.digests)
        self.digests = np.append(self.digests, distinct[is_new])[-REMEMBERED:]

        def add(counts: Counts) -> Counts:
            weight = np.exp(-counts.rows / WINDOW)
            self.counts = counts.after(self.counts, weight) if self.counts else counts
            return self.counts

        return np.sort(firsts[is_new]), add

    @contextmanager
    def held(self) -> Iterator["Recent"]:
        with self.lock:
            yield self


@dataclass
class StoredRecent:
    """The same in a file, for commands. A decider that is made anew has another `stamp`."""

    file: Path
    stamp: str
    problem: OSError | None = None  # that kept it from being written

    @contextmanager
    def held(self) -> Iterator[Recent]:
        lock = FileLock(self.file.with_suffix(".lock"))
        try:
            lock.acquire()
        except OSError as error:
            self.problem = error
            yield self._read()
            return
        try:
            recent = self._read()
            yield recent
            self._write(recent)
        finally:
            lock.release()

    def _read(self) -> Recent:
        try:
            arrays, about = storage.read_tensors(self.file)
        except (OSError, InputError):
            return Recent()
        if about["stamp"] != self.stamp:
            return Recent()
        counts = Counts(storage.under("bins", arrays), about["rows"], about["unfamiliar"])
        return Recent(counts, arrays["digests"])

    def _write(self, recent: Recent) -> None:
        if counts := recent.counts:
            arrays = storage.prefixed("bins", counts.bins) | {"digests": recent.digests}
            about = {"stamp": self.stamp, "rows": counts.rows, "unfamiliar": counts.unfamiliar}
            try:
                storage.write_tensors(self.file, arrays, about)
            except OSError as error:
                self.problem = error
