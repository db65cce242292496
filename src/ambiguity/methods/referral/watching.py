"""Whether labelled decisions keep their promise, by a test that may be repeated as labels come in.

The *evidence* that an error rate exceeds its risk is a likelihood ratio, mixed over a few higher
rates. If the risk is kept, its running product ever reaches 1/α with a chance of at most α (Ville's
inequality). A break may begin in any batch, so each starts a product of its own, and the k-th has a
weight of 1 / (k · (k + 1)). Those weights sum to 1.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from scipy.special import logsumexp

from ambiguity.methods.intervals import effective_sample_size

ALPHA = 0.05
HIGHER = np.array([1.5, 2, 4])  # the rates that are tried, as multiples of the risk
MOST_RATE = 0.999
HARMLESS = 2  # times the risk, which must be ruled out for a promise to hold


class Promise(StrEnum):
    HOLDS = "holds"
    BROKEN = "broken"
    TOO_FEW = "too few"


PROMISES = {
    Promise.HOLDS: "the promise holds",
    Promise.BROKEN: "the promise is broken",
    Promise.TOO_FEW: "the labels are too few to judge the promise",
}


@dataclass(frozen=True)
class Trials:
    """Of one bound in one batch: so many errors among so many independent cases."""

    errors: float
    size: float

    @classmethod
    def of(cls, wrong: np.ndarray, groups: np.ndarray | None) -> "Trials":
        size = effective_sample_size(wrong.astype(float), groups) if len(wrong) else 0
        return cls(size * wrong.mean() if size else 0, size)


def verdicts(batches: Iterable[list[Trials]], risks: list[float]) -> Iterator[Promise]:
    """For each batch, from its trials of each bound and those of the batches before it.

    The first bound weighs as much as all others. After a break, counting starts anew.
    """
    risk = np.array(risks)[:, None]
    higher = np.minimum(HIGHER * risk, 1 - (1 - risk) * (1 - MOST_RATE))
    shares = np.append(max(len(risks) - 1, 1), np.ones(len(risks) - 1))
    log_weights = np.log(shares / shares.sum() / len(HIGHER))[:, None]
    against = np.full(higher.shape, -np.inf)  # log evidence, for each bound and rate
    so_far = np.zeros(2)  # the first bound's errors and size since the last verdict
    turn = 0
    for trials in batches:
        errors, sizes = np.array([[each.errors, each.size] for each in trials]).T[:, :, None]
        if sizes.any():
            turn += 1
            started = np.logaddexp(against, log_weights - np.log(turn * (turn + 1)))
            against = started + _log_ratio(errors, sizes, higher, risk)
        so_far += errors[0, 0], sizes[0, 0]
        if logsumexp(against) >= -np.log(ALPHA):
            against[:] = -np.inf
            so_far[:] = 0
            yield Promise.BROKEN
        elif _is_kept(*so_far, risk=risks[0]):
            so_far[:] = 0
            yield Promise.HOLDS
        else:
            yield Promise.TOO_FEW


def _is_kept(errors: float, size: float, *, risk: float) -> bool:
    """Whether the rate seen is within the risk, and clearly below `HARMLESS` times it."""
    if not size or errors > risk * size:
        return False
    lower = risk * np.array([0.2, 0.6, 1])
    evidence = logsumexp(_log_ratio(errors, size, lower, min(HARMLESS * risk, MOST_RATE)), b=1 / 3)
    return bool(evidence >= -np.log(ALPHA))


def _log_ratio(errors: Any, size: Any, rate: np.ndarray, null: Any) -> np.ndarray:
    return errors * np.log(rate / null) + (size - errors) * np.log((1 - rate) / (1 - null))
