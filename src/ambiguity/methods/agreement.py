"""The chance of agreeing with one other rater of the same item: for people, and for a model.

`votes` (N, K) count the raters who chose each class. Only items with two votes or more show
agreement, and each of those weighs the same, however many rated it. `groups` (N,) are codes of
the independent units, such as nights, that intervals rest on; None makes each item its own.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import entr, stdtrit

TAIL = 0.025  # on each side of a 95% interval

# Upper ends of the bins of an item's share of votes for its leading class. 1 is a bin of its own.
CONSENSUS_BINS = (0.5, 0.7, 0.9, np.nextafter(1, 0))

Standing = Literal["below", "at", "above"]


@dataclass(frozen=True)
class Comparison:
    people: float  # two raters' agreement on the same items
    difference: float  # the model's agreement with one rater, less that
    difference_low: float
    difference_high: float
    standing: Standing | None  # None where there is no interval
    unanimous_size: int
    unanimous_accuracy: float
    disputed_accuracy: float


@dataclass(frozen=True)
class Agreement:
    size: int  # items
    agreement: float
    agreement_low: float  # NaN where the items are all of one group
    agreement_high: float
    kappa: float  # the share of the way from chance agreement to 1


def unanimous_class(votes: np.ndarray) -> np.ndarray:
    """For each item, the class that all of two or more raters chose; otherwise -1."""
    most = votes.max(axis=1)
    return np.where((most >= 2) & (most == votes.sum(axis=1)), votes.argmax(axis=1), -1)


def is_shared(votes: np.ndarray) -> np.ndarray:
    """Which items have two votes or more."""
    return votes.sum(axis=1) >= 2


def pair_agreement(votes: np.ndarray) -> np.ndarray:
    """For each shared item, the chance that two of its raters agree."""
    counts = votes.astype(float)
    total = counts.sum(axis=1)
    return np.sum(counts * (counts - 1), axis=1) / (total * (total - 1))


def among_all(votes: np.ndarray, groups: np.ndarray | None = None) -> Agreement:
    """Of two raters drawn at random. The κ is Fleiss's."""
    rows = np.flatnonzero(is_shared(votes))
    usage = _usage(shares_of(votes[rows]))
    return _summary(pair_agreement(votes[rows]), usage @ usage, _part(groups, rows))


def of_rater(choices: np.ndarray, votes: np.ndarray, groups: np.ndarray | None = None) -> Agreement:
    """Of one rater, whose `choices` (N,) are among the `votes`, or negative for a skipped item."""
    rows = np.flatnonzero(choices >= 0)
    rows = rows[is_shared(votes[rows])]
    others = votes[rows]
    others[np.arange(len(rows)), choices[rows]] -= 1
    return _against(choices[rows], others, _part(groups, rows))


def of_model(choices: np.ndarray, votes: np.ndarray, groups: np.ndarray | None = None) -> Agreement:
    """Of a model, whose `choices` (N,) are negative for a class that no rater ever chose."""
    rows = np.flatnonzero(is_shared(votes))
    return _against(choices[rows], votes[rows], _part(groups, rows))


def share_agreeing(choices: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """For each item, the share of its votes that went to the choice."""
    return np.where(choices >= 0, shares_of(votes)[np.arange(len(votes)), choices], 0)


def confusion(votes: np.ndarray) -> np.ndarray:
    """(K, K), summing to 1: the chance that one rater of an item says i and another says j."""
    counts = votes[is_shared(votes)].astype(float)
    total = counts.sum(axis=1, keepdims=True)
    weighted = counts / (total * (total - 1))
    pairs = weighted.T @ counts
    np.fill_diagonal(pairs, np.sum(weighted * (counts - 1), axis=0))  # nobody pairs with themself
    return pairs / max(1, len(counts))


def shares_of(votes: np.ndarray) -> np.ndarray:
    return votes / votes.sum(axis=1, keepdims=True)


def mean_interval(values: np.ndarray, groups: np.ndarray | None) -> tuple[float, float]:
    """Student's 95% interval of the mean, with the error from leaving out one group at a time."""
    codes = np.arange(len(values))
    if groups is not None:
        _, codes = np.unique(groups, return_inverse=True)
    sizes = np.bincount(codes)
    if len(sizes) < 2:
        return np.nan, np.nan
    mean = values.mean()
    without_each = (values.sum() - np.bincount(codes, values)) / (len(values) - sizes)
    error = np.sqrt((len(sizes) - 1) * without_each.var())
    width = -stdtrit(len(sizes) - 1, TAIL) * error
    return float(mean - width), float(mean + width)


def _against(choices: np.ndarray, votes: np.ndarray, groups: np.ndarray | None) -> Agreement:
    """The κ is Cohen's, between the choices and one voter drawn at random for each item."""
    own_usage = np.bincount(choices[choices >= 0], minlength=votes.shape[1]) / max(1, len(choices))
    chance = own_usage @ _usage(shares_of(votes))
    return _summary(share_agreeing(choices, votes), chance, groups)


def _summary(agreeing: np.ndarray, chance: float, groups: np.ndarray | None) -> Agreement:
    if not len(agreeing):
        return Agreement(0, np.nan, np.nan, np.nan, np.nan)
    mean = float(agreeing.mean())
    low, high = np.clip(mean_interval(agreeing, groups), 0, 1)
    kappa = (mean - chance) / (1 - chance) if chance < 1 else np.nan
    return Agreement(len(agreeing), mean, float(low), float(high), float(kappa))


def _usage(shares: np.ndarray) -> np.ndarray:
    """How often each class is chosen."""
    return shares.sum(axis=0) / max(1, len(shares))


def _part(groups: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if groups is None else groups[rows]


def compare(
    choices: np.ndarray, correct: np.ndarray, votes: np.ndarray, groups: np.ndarray | None = None
) -> Comparison:
    """`choices` are the model's classes, and `correct` says where they match the label."""
    people = pair_agreement(votes)
    lead = share_agreeing(choices, votes) - people
    low, high = mean_interval(lead, groups)
    unanimous = unanimous_class(votes) >= 0
    return Comparison(
        people=_mean(people),
        difference=_mean(lead),
        difference_low=low,
        difference_high=high,
        standing=_standing(low, high),
        unanimous_size=int(unanimous.sum()),
        unanimous_accuracy=_mean(correct[unanimous]),
        disputed_accuracy=_mean(correct[~unanimous]),
    )


def doubt_correlation(score: np.ndarray, votes: np.ndarray) -> float:
    """Spearman's rank correlation of a score with the votes' entropy; NaN if either is flat."""
    # Sorted, so that the same counts give the very same sum, and tie, whichever classes have them.
    entropy = entr(np.sort(shares_of(votes), axis=1)).sum(axis=1)
    ranks = pd.DataFrame({"score": score, "entropy": entropy}).rank()
    return float(ranks.corr().loc["score", "entropy"])


def by_consensus(confidence: np.ndarray, correct: np.ndarray, votes: np.ndarray) -> pd.DataFrame:
    """The mean `consensus`, `confidence` and `accuracy`, and the `size`, of a few bins of items."""
    consensus = shares_of(votes).max(axis=1)
    items = pd.DataFrame({"consensus": consensus, "confidence": confidence, "accuracy": correct})
    bins = items.groupby(np.searchsorted(CONSENSUS_BINS, consensus))
    return bins.mean().assign(size=bins.size()).reset_index(drop=True)


def _standing(low: float, high: float) -> Standing | None:
    if np.isnan(low):
        return None
    if low > 0:
        return "above"
    return "below" if high < 0 else "at"


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan
