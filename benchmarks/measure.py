"""Time and peak memory of a call, and the row of the table that two of them make."""

import ctypes
import gc
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.sizes import each_of


@dataclass(frozen=True)
class Measured:
    result: Any
    seconds: float  # the fastest repeat
    megabytes: float  # peak resident memory above that at the start


@dataclass(frozen=True)
class Row:
    """One comparison. Without a peer, it reports our time and memory alone."""

    work: str
    ours: Measured
    peer_name: str = ""
    peer: Measured | None = None
    target: str = ""
    agreement: str = ""  # how far the two answers are apart, in words and numbers
    agrees: bool = True


def measure(call: Callable[[], Any], repeats: int = 3) -> Measured:
    """Run `call` `repeats` times. Reads memory from /proc, so it needs Linux."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # else freed memory is reused unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, times, result = _status("VmRSS"), [], None
    for _ in each_of(range(repeats)):
        result = None  # the last repeat's answer is no part of this one's peak
        _synchronize()
        start = time.perf_counter()
        result = call()
        _synchronize()
        times.append(time.perf_counter() - start)
    return Measured(result, min(times), _status("VmHWM") - before)


def _status(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _synchronize() -> None:
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.synchronize()
