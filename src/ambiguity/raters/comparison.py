"""A model beside the people, on items that each have two votes or more."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import entr

from ambiguity.raters.agreement import mean_interval, pair_agreement, share_agreeing, shares_of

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


def unanimous_class(votes: np.ndarray) -> np.ndarray:
    """For each item, the class that all of two or more raters chose; otherwise -1."""
    most = votes.max(axis=1)
    return np.where((most >= 2) & (most == votes.sum(axis=1)), votes.argmax(axis=1), -1)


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
