"""Anytime-valid tests of whether decisions keep their promise, as random labels come in.

Each independent unit, a group or else a row, is one bet. Its *margin* is how far its errors exceed
the risk, per row. If the risk is kept, the product of 1 + λ·margin over the units ever reaches 1/α
with a probability of at most α (Ville's inequality). For single rows that product is the likelihood
ratio of Wald's sequential test, and the *evidence* is its mean over a few alternative error rates.

A change may come in any batch, so each batch starts a product of its own, and the k-th has a weight
of 1 / (k · (k + 1)). Those weights sum to 1.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc, logsumexp

ALPHA = 0.05
HIGHER = np.array([1.5, 2, 4, 8])  # the alternative rates, as multiples of the risk
LOWER = np.array([0.2, 0.5, 0.8])
MAX_RATE = 0.999
TRIAL_ROWS = 40  # of a held batch that are labelled in each round
RULED_OUT_FACTOR = 2  # a promise holds once this multiple of the risk is ruled out


class Promise(StrEnum):
    HOLDS = "holds"
    BROKEN = "broken"
    TOO_FEW = "too few"


PROMISES = {
    Promise.HOLDS: "the promise holds",
    Promise.BROKEN: "the promise is broken",
    Promise.TOO_FEW: "the random labels are too few to judge the promise",
}
WITHOUT_A_PROMISE = {
    Promise.HOLDS: "the risk is kept",
    Promise.BROKEN: "the risk is exceeded",
    Promise.TOO_FEW: "the random labels are too few to judge the risk",
}


def verdict_in_words(verdict: str, *, is_promised: bool) -> str:
    return (PROMISES if is_promised else WITHOUT_A_PROMISE)[Promise(verdict)]


@dataclass(frozen=True)
class Watched:
    """The bounds that labels are held against."""

    overall: float | None  # the error among accepted rows
    by_class: Mapping[str, float]  # the share of a class that is accepted wrongly

    @property
    def error(self) -> float:
        """The error among accepted rows that stands for all the bounds."""
        return self.overall or min(self.by_class.values(), default=MAX_RATE)


class Standing(NamedTuple):
    """What the labels of one batch show, together with those before it."""

    promise: Promise
    is_borne_out: bool  # since any break, every bound is shown to be kept with 95% confidence
    # Until later labels bear a broken promise out: the batch in which the break likely began.
    broken_since: int | None = None

    @property
    def is_stopped(self) -> bool:
        return self.broken_since is not None


def standings(
    sample: pd.DataFrame, batches: int, watched: Watched, *, is_stopped: bool = False
) -> list[Standing]:
    """Return the standing after each of so many batches, from a random `sample` of their rows.

    Its columns are `batch`, an index; `group`, null for a row that is alone; `accepted`;
    `predicted`; and `label`, which only a referred row may lack. A group bets in the last batch
    that it is in. After a broken promise the test starts anew. A rule may be stopped from the
    first.
    """
    bounds = _bounds(sample, batches, watched)
    if not bounds:
        return [Standing(Promise.TOO_FEW, False)] * batches
    above, below, far_below, margins = (
        np.stack(each, axis=1) for each in zip(*bounds, strict=True)
    )
    # The first bound weighs as much as all others together.
    weights = np.append(max(len(bounds) - 1, 1), np.ones(len(bounds) - 1))
    log_weights = np.log(weights / weights.sum() / len(HIGHER))[:, None]

    found = []
    log_evidence = np.full(above.shape[1:], -np.inf)  # of a break: (bounds, alternatives)
    starts = 0
    since_break = since_verdict = 0  # the first batches that each test rests on
    broken_since = 0 if is_stopped else None
    below, far_below, margins = map(_running_sums, (below, far_below, margins))
    for batch in range(batches):
        if above[batch].any():
            starts += 1
            started = np.logaddexp(log_evidence, log_weights - np.log(starts * (starts + 1)))
            log_evidence = started + above[batch]
        now = batch + 1
        promise = Promise.TOO_FEW
        if logsumexp(log_evidence) >= -np.log(ALPHA):
            promise = Promise.BROKEN
            if broken_since is None:
                broken_since = since_break + _change_point(above[since_break:now])
            log_evidence[:] = -np.inf
            since_break = since_verdict = now
        elif (margins[now] <= margins[since_verdict]).all() and _are_shown(
            far_below[now] - far_below[since_verdict]
        ):
            promise = Promise.HOLDS
            since_verdict = now
        is_borne_out = _are_shown(below[now] - below[since_break])
        broken_since = None if is_borne_out else broken_since
        found.append(Standing(promise, is_borne_out, broken_since))
    return found


def _change_point(log_evidence: np.ndarray) -> int:
    """Return the batch from which on the evidence (batches, ...) is greatest, as in CUSUM."""
    from_each_on = np.cumsum(log_evidence[::-1], axis=0)[::-1]
    return int(from_each_on.reshape(len(log_evidence), -1).max(axis=1).argmax())


def trial_verdict(is_wrong: np.ndarray, risk: float) -> Promise:
    """Return what a random sample of a batch's sure rows shows, by exact binomial tests.

    The rows are in the order of their rounds. What one round has shown stands, unless all of them
    show more than the risk. Each further round is another chance to be wrong, so those must meet a
    stricter level.
    """
    if is_wrong.any() and bdtrc(is_wrong.sum() - 1, len(is_wrong), risk) <= ALPHA / 2:
        return Promise.BROKEN
    labels = np.append(np.arange(TRIAL_ROWS, len(is_wrong), TRIAL_ROWS), len(is_wrong))
    errors = np.append(0, np.cumsum(is_wrong))[labels]
    levels = np.where(labels <= TRIAL_ROWS, ALPHA, ALPHA / 3)
    p_values = bdtr(errors, labels, min(RULED_OUT_FACTOR * risk, MAX_RATE))
    is_shown = (errors <= risk * labels) & (p_values <= levels)
    return Promise.HOLDS if is_shown.any() else Promise.TOO_FEW


class _Bets(NamedTuple):
    """For one bound, the log evidence (batches, alternatives) of each batch that its rate is:"""

    above: np.ndarray  # the risk
    below: np.ndarray  # the risk
    far_below: np.ndarray  # a multiple of the risk
    margins: np.ndarray  # (batches,) the sum of the units' margins


def _bounds(sample: pd.DataFrame, batches: int, watched: Watched) -> list[_Bets]:
    units, names = pd.factorize(sample["group"])
    is_alone = units < 0
    units[is_alone] = len(names) + np.arange(is_alone.sum())
    batch_of_unit = np.zeros(units.max(initial=-1) + 1, int)
    np.maximum.at(batch_of_unit, units, sample["batch"].to_numpy(int))

    def by_unit(flags: np.ndarray) -> np.ndarray:
        return np.bincount(units, flags, minlength=len(batch_of_unit))

    def bets(
        risk: float, errors: np.ndarray, cases: np.ndarray, most: np.ndarray, sizes: np.ndarray
    ) -> _Bets:
        """Each unit has `errors` among at least so many `cases`, and at `most` so many."""
        is_used = most > 0
        errors, cases, most, sizes = (each[is_used] for each in (errors, cases, most, sizes))

        def by_batch(values: np.ndarray) -> np.ndarray:
            return np.bincount(batch_of_unit[is_used], values, minlength=batches)

        def log_evidence(null: float, rates: np.ndarray, among: np.ndarray) -> np.ndarray:
            margins = (errors - null * among) / sizes
            stakes = (rates - null) / (null * (1 - null))
            return np.stack([by_batch(np.log1p(stake * margins)) for stake in stakes], axis=1)

        risk = min(risk, MAX_RATE)
        higher = np.minimum(HIGHER * risk, risk + (1 - risk) * HIGHER / (HIGHER + 1))
        return _Bets(
            above=log_evidence(risk, higher, most),
            below=log_evidence(risk, LOWER * risk, cases),
            far_below=log_evidence(min(RULED_OUT_FACTOR * risk, MAX_RATE), LOWER * risk, cases),
            margins=by_batch((errors - risk * cases) / sizes),
        )

    labels = sample["label"].to_numpy(object, na_value=None)
    accepted = sample["accepted"].to_numpy(bool)
    missed = accepted & (labels != sample["predicted"].to_numpy(object))
    found = []
    if watched.overall:
        cases = by_unit(accepted)
        found.append(bets(watched.overall, by_unit(missed), cases, cases, np.bincount(units)))
    unlabelled = by_unit(pd.isna(labels))  # each of these may be of any class, or of none
    for name, risk in watched.by_class.items():
        cases = by_unit(is_own := labels == name)
        most = cases + unlabelled
        found.append(bets(risk, by_unit(missed & is_own), cases, most, most))
    return found


def _running_sums(values: np.ndarray) -> np.ndarray:
    """Return the sums of none of the batches, of the first, of the first two, and so on."""
    return np.cumsum(np.concatenate([np.zeros_like(values[:1]), values]), axis=0)


def _are_shown(log_evidence: np.ndarray) -> bool:
    """Return whether each bound's evidence (bounds, alternatives) suffices.

    All must, so their number needs no correction (an intersection–union test).
    """
    return bool(np.all(np.exp(log_evidence.clip(max=100)).mean(axis=1) >= 1 / ALPHA))
