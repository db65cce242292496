"""The rows of recent small calls, as counts, so that a stream of them is judged as a batch is."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Lock
from typing import Protocol, Self

import numpy as np
from safetensors.numpy import load, save

from ambiguity import storage
from ambiguity.methods.shift.batches import Counts, Pool, Shift

SMALL = 200  # rows; a larger call is judged alone
WINDOW = 100  # rows, after which an earlier one counts for 1/e
REMEMBERED = 2000  # rows, that count only once if they come again


class Memory(Protocol):
    def judged(self, judge: Callable[["Recent"], Shift]) -> Shift:
        """Let a function judge and add to the recent calls, which no one else changes meanwhile."""


@dataclass
class Recent:
    counts: Counts | None = None
    numbers: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # as in `Audits`
    lock: Lock = field(default_factory=Lock)

    def pool(self, count: int, numbers: np.ndarray | None) -> Pool:
        """For a call of so many rows. Without their `numbers`, none is taken for a repeat."""
        is_new = np.ones(count, bool)
        if numbers is not None:
            is_new = (numbers[:, None] != self.numbers).all(axis=1)
            self.numbers = np.append(self.numbers, numbers[is_new])[-REMEMBERED:]

        def add(counts: Counts) -> Counts:
            weight = np.exp(-counts.rows / WINDOW)
            self.counts = counts.after(self.counts, weight) if self.counts else counts
            return self.counts

        return Pool(is_new, add)

    def judged(self, judge: Callable[["Recent"], Shift]) -> Shift:
        with self.lock:
            return judge(self)

    def to_bytes(self) -> bytes:
        arrays = {"numbers": self.numbers}
        if counts := self.counts:
            arrays["totals"] = np.array([counts.rows, counts.remote], float)
            arrays |= storage.prefixed("bins", counts.bins)
        return save(arrays)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays = load(content)
        if "totals" not in arrays:
            return cls(None, arrays["numbers"])
        return cls(Counts(storage.under("bins", arrays), *arrays["totals"]), arrays["numbers"])
