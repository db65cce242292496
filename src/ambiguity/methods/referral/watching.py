"""An anytime-valid test of whether labelled decisions keep their promise, as labels come in.

The *evidence* that an error rate exceeds its risk is an e-process: a likelihood ratio, mixed over a
few higher rates. If the risk is kept, its running product ever reaches 1/α with a probability of at
most α (Ville's inequality). The change point may lie in any batch, so each batch starts a product
of its own, and the k-th has a weight of 1 / (k · (k + 1)). Those weights sum to 1.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from scipy.special import logsumexp

from ambiguity.methods.intervals import effective_sample_size

ALPHA = 0.05
ALTERNATIVES = np.array(
    [1.5, 2, 4]
)  # the rates under the alternative hypothesis, as multiples of the risk
MAX_RATE = 0.999
RULED_OUT_FACTOR = 2  # a promise holds once this multiple of the risk is ruled out


class Promise(StrEnum):
    HOLDS = "holds"
    BROKEN = "broken"
    TOO_FEW = "too few"


PROMISES = {
    Promise.HOLDS: "the promise holds",
    Promise.BROKEN: "the promise is broken",
    Promise.TOO_FEW: "the decided rows' labels are too few to judge the promise",
}
WITHOUT_A_PROMISE = {
    Promise.HOLDS: "the risk is kept",
    Promise.BROKEN: "the risk is exceeded",
    Promise.TOO_FEW: "the decided rows' labels are too few to judge the risk",
}


def verdict_in_words(verdict: str, *, is_promised: bool) -> str:
    return (PROMISES if is_promised else WITHOUT_A_PROMISE)[Promise(verdict)]


@dataclass(frozen=True)
class Trials:
    """The binomial counts for one bound in one batch, scaled to the effective sample size."""

    errors: float
    size: float

    @classmethod
    def of(cls, wrong: np.ndarray, groups: np.ndarray | None) -> "Trials":
        size = effective_sample_size(wrong.astype(float), groups) if len(wrong) else 0
        return cls(size * wrong.mean() if size else 0, size)


def verdicts(batches: Iterable[list[Trials]], risks: list[float]) -> Iterator[Promise]:
    """Yield a verdict for each batch, from its trials of each bound and those of earlier batches.

    The first bound weighs as much as all others together. After a broken promise the test restarts.
    """
    risk = np.minimum(risks, MAX_RATE)[:, None]
    alternatives = np.minimum(ALTERNATIVES * risk, 1 - (1 - risk) * (1 - MAX_RATE))
    bound_weights = np.append(max(len(risks) - 1, 1), np.ones(len(risks) - 1))
    log_weights = np.log(bound_weights / bound_weights.sum() / len(ALTERNATIVES))[:, None]
    log_evidence = np.full(alternatives.shape, -np.inf)  # log evidence, for each bound and rate
    totals = np.zeros(2)  # the first bound's errors and size since the last verdict
    batch_number = 0
    for trials in batches:
        errors, sizes = np.array([[each.errors, each.size] for each in trials]).T[:, :, None]
        if sizes.any():
            batch_number += 1
            started = np.logaddexp(
                log_evidence, log_weights - np.log(batch_number * (batch_number + 1))
            )
            log_evidence = started + _log_likelihood_ratio(errors, sizes, alternatives, risk)
        totals += errors[0, 0], sizes[0, 0]
        if logsumexp(log_evidence) >= -np.log(ALPHA):
            log_evidence[:] = -np.inf
            totals[:] = 0
            yield Promise.BROKEN
        elif _is_shown_to_hold(*totals, risk=risks[0]):
            totals[:] = 0
            yield Promise.HOLDS
        else:
            yield Promise.TOO_FEW


def _is_shown_to_hold(errors: float, size: float, *, risk: float) -> bool:
    """Return whether the rate is within the risk, and significantly below a multiple of it."""
    if not size or errors > risk * size:
        return False
    alternatives = risk * np.array([0.2, 0.6, 1])
    null = min(RULED_OUT_FACTOR * risk, MAX_RATE)
    log_ratios = _log_likelihood_ratio(errors, size, alternatives, null)
    log_evidence = logsumexp(log_ratios, b=1 / len(alternatives))
    return bool(log_evidence >= -np.log(ALPHA))


def _log_likelihood_ratio(errors: Any, size: Any, rate: np.ndarray, null: Any) -> np.ndarray:
    return errors * np.log(rate / null) + (size - errors) * np.log((1 - rate) / (1 - null))
