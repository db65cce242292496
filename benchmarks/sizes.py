"""With AMBIGUITY_BENCH_TINY set, a script does the least that shows that it still runs."""

import os
from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

VARIABLE = "AMBIGUITY_BENCH_TINY"

T = TypeVar("T")


def sized(full: T, tiny: T) -> T:
    return tiny if os.environ.get(VARIABLE) else full


def each_of(cases: Iterable[T], tiny: int = 1) -> list[T]:
    """Return all cases or, at the tiny size, the first so many."""
    return list(islice(cases, sized(None, tiny)))
