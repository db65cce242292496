"""Inter-rater agreement: how often a person, or a model, agrees with another rater of an item.

`votes` (N, K) count the raters who chose each class. Only items with two votes or more show
agreement, and each of those weighs the same, however many rated it. `groups` (N,) are codes of
the independent units, such as nights, that intervals rest on; None makes each item its own.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import entr

from ambiguity.methods.intervals import mean_with_margin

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
    kappa: float  # chance-corrected: 0 at chance agreement, and 1 at perfect agreement


def unanimous_class(votes: np.ndarray) -> np.ndarray:
    """Return for each item the class that all of two or more raters chose, and otherwise -1."""
    most = votes.max(axis=1)
    return np.where((most >= 2) & (most == votes.sum(axis=1)), votes.argmax(axis=1), -1)


def is_shared(votes: np.ndarray) -> np.ndarray:
    """Return which items have two votes or more."""
    return votes.sum(axis=1) >= 2


def pair_agreement(votes: np.ndarray) -> np.ndarray:
    """Return for each item, of two votes or more, the share of its pairs of raters that agree."""
    counts = votes.astype(float)
    total = counts.sum(axis=1)
    return np.sum(counts * (counts - 1), axis=1) / (total * (total - 1))


def among_all(votes: np.ndarray, groups: np.ndarray | None = None) -> Agreement:
    """Return the agreement of two raters drawn at random, with Fleiss's κ."""
    rows = np.flatnonzero(is_shared(votes))
    marginals = _marginals(shares_of(votes[rows]))
    return _summary(pair_agreement(votes[rows]), marginals @ marginals, _groups_of(groups, rows))


def of_rater(choices: np.ndarray, votes: np.ndarray, groups: np.ndarray | None = None) -> Agreement:
    """Return one rater's agreement with the others, with Cohen's κ.

    The rater's `choices` (N,) are counted among the `votes`, and are negative for a skipped item.
    """
    rows = np.flatnonzero(choices >= 0)
    rows = rows[is_shared(votes[rows])]
    others = votes[rows]
    others[np.arange(len(rows)), choices[rows]] -= 1
    return _agreement_with_votes(choices[rows], others, _groups_of(groups, rows))


def of_model(choices: np.ndarray, votes: np.ndarray, groups: np.ndarray | None = None) -> Agreement:
    """Return a model's agreement with the raters, with Cohen's κ.

    Its `choices` (N,) are negative for a class that no rater ever chose.
    """
    rows = np.flatnonzero(is_shared(votes))
    return _agreement_with_votes(choices[rows], votes[rows], _groups_of(groups, rows))


def share_agreeing(choices: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Return for each item the share of its votes that went to the choice."""
    return np.where(choices >= 0, shares_of(votes)[np.arange(len(votes)), choices], 0)


def confusion(votes: np.ndarray) -> np.ndarray:
    """Return the joint probabilities (K, K) that one rater of an item says i and another j."""
    counts = votes[is_shared(votes)].astype(float)
    total = counts.sum(axis=1, keepdims=True)
    weighted = counts / (total * (total - 1))
    pairs = weighted.T @ counts
    np.fill_diagonal(pairs, np.sum(weighted * (counts - 1), axis=0))  # nobody pairs with themself
    return pairs / max(1, len(counts))


def shares_of(votes: np.ndarray) -> np.ndarray:
    return votes / votes.sum(axis=1, keepdims=True)


def mean_interval(values: np.ndarray, groups: np.ndarray | None) -> tuple[float, float]:
    """Return the cluster-robust 95% confidence interval of the mean; NaN for a single group."""
    if len(values) < 2:
        return np.nan, np.nan
    mean, margin = mean_with_margin(values, groups)
    return mean - margin, mean + margin


def _agreement_with_votes(
    choices: np.ndarray, votes: np.ndarray, groups: np.ndarray | None
) -> Agreement:
    """Return the agreement and Cohen's κ of the choices with one random voter of each item."""
    own_marginals = np.bincount(choices[choices >= 0], minlength=votes.shape[1]) / max(
        1, len(choices)
    )
    chance = own_marginals @ _marginals(shares_of(votes))
    return _summary(share_agreeing(choices, votes), chance, groups)


def _summary(agreeing: np.ndarray, chance: float, groups: np.ndarray | None) -> Agreement:
    if not len(agreeing):
        return Agreement(0, np.nan, np.nan, np.nan, np.nan)
    mean = float(agreeing.mean())
    low, high = np.clip(mean_interval(agreeing, groups), 0, 1)
    kappa = (mean - chance) / (1 - chance) if chance < 1 else np.nan
    return Agreement(len(agreeing), mean, float(low), float(high), float(kappa))


def _marginals(shares: np.ndarray) -> np.ndarray:
    """Return the marginal distribution (K,) of the classes that are chosen."""
    return shares.sum(axis=0) / max(1, len(shares))


def _groups_of(groups: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if groups is None else groups[rows]


def compare(
    choices: np.ndarray, correct: np.ndarray, votes: np.ndarray, groups: np.ndarray | None = None
) -> Comparison:
    """Return the paired comparison of a model's agreement with the raters' own.

    `choices` are the model's classes, and `correct` says where they match the label.
    """
    people = pair_agreement(votes)
    differences = share_agreeing(choices, votes) - people
    low, high = mean_interval(differences, groups)
    unanimous = unanimous_class(votes) >= 0
    return Comparison(
        people=_mean(people),
        difference=_mean(differences),
        difference_low=low,
        difference_high=high,
        standing=_standing(low, high),
        unanimous_size=int(unanimous.sum()),
        unanimous_accuracy=_mean(correct[unanimous]),
        disputed_accuracy=_mean(correct[~unanimous]),
    )


def doubt_correlation(score: np.ndarray, votes: np.ndarray) -> float:
    """Return Spearman's correlation of a score with the votes' entropy; NaN if one is constant."""
    # Sorted, so that the same counts give the very same sum, and tie, whichever classes have them.
    entropy = entr(np.sort(shares_of(votes), axis=1)).sum(axis=1)
    ranks = pd.DataFrame({"score": score, "entropy": entropy}).rank()
    return float(ranks.corr().loc["score", "entropy"])


def by_consensus(confidence: np.ndarray, correct: np.ndarray, votes: np.ndarray) -> pd.DataFrame:
    """Return the mean `consensus`, `confidence` and `accuracy`, and the `size`, of a few bins."""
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
