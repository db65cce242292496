"""An estimate of the best score that any classifier can reach on labelled data."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, check_choice
from ambiguity.limit.curve import FRACTIONS, Stacks, apparent_gains, learning_curve
from ambiguity.limit.folds import Folded, make_folds
from ambiguity.limit.learners import fit_committees, held_out_evidence
from ambiguity.limit.metrics import (
    LEVEL,
    METRICS,
    chance_level,
    margin,
    metrics_for,
    score,
    unseen_share,
)
from ambiguity.limit.stack import stacked

# The gap to the limit is taken to shrink as N^−rate: for the estimate as fast as for a model of
# the right form, and for the upper end as slowly as for a smoother in four dimensions.
FAST_RATE = 1.0
SLOW_RATE = 0.5
# Each fold trains on the others' test rows, which can double the variance of the mean over folds.
SHARED_ROWS = 2**0.5


@dataclass(frozen=True)
class AccuracyLimit:
    """The estimated limit of a metric, and an interval from `low` to `high` around it.

    `reached` is the stack's own cross-validated score, and `curve` its `score` by `train_size`.
    """

    estimate: float
    low: float
    high: float
    reached: float = np.nan
    curve: pd.DataFrame = field(default_factory=pd.DataFrame, compare=False, repr=False)


def accuracy_limit(
    features: Any, labels: Any, *, groups: Any = None, metric: str = "accuracy", seed: int = 0
) -> AccuracyLimit:
    """Estimate the best `metric` that any classifier can reach from these features.

    `features` are finite numbers (N, D), or a data frame, which may also hold text, categories
    and missing values. Each class needs five rows. Rows that share one of `groups` (a patient, a
    night) are never used to predict each other, and the limit is then that for new groups.
    `metric` is "accuracy", "balanced_accuracy" or, for two classes, "auroc".

    A stack of learners is cross-validated, and what its learning curve still promises is added
    to its score. `low` is a score that the stack does reach, allowing for chance. `high` is no
    proof: a pattern that no learner begins to see in this many rows leaves no trace in it. Other
    features have another limit.

    >>> from ambiguity import make_dsc
    >>> data = make_dsc(2, 2.0, 0.5, size=300)
    >>> found = accuracy_limit(data.features, data.labels)
    >>> found.low < data.limit < found.high
    True
    """
    check_choice("metric", metric, METRICS)
    data = make_folds(features, labels, groups=groups, seed=seed)
    if metric not in metrics_for(len(data.classes)):
        raise InputError(
            f"metric {metric!r} needs two classes, but labels hold {len(data.classes)}. "
            "Use 'accuracy' or 'balanced_accuracy'."
        )
    return limit_of(metric, data, stacks_by_fraction(data))


def stacks_by_fraction(
    data: Folded, fractions: tuple[float, ...] = FRACTIONS, device: str = "cpu"
) -> Stacks:
    rows = np.arange(len(data.labels))
    fitted = {}
    for fraction in fractions:
        evidence = held_out_evidence(data, fit_committees(data, fraction, device), rows)
        fitted[fraction] = stacked(evidence, data.labels, data.fold)
    return fitted


def limit_of(metric: str, data: Folded, fitted: Stacks) -> AccuracyLimit:
    reached, _ = score(metric, fitted[1.0], data.indicators)
    by_chance = chance_margin(metric, data, fitted[1.0])
    earlier, last = apparent_gains(metric, fitted)
    # A leap in one doubling is a pattern being found, and says nothing of what is left.
    estimate = reached + min(earlier, last) / (2**FAST_RATE - 1)
    high = reached + last / (2**SLOW_RATE - 1) + by_chance
    least = chance_level(metric, data.priors)
    return AccuracyLimit(
        estimate=float(np.clip(estimate, least, 1)),
        # The commonest class's share is itself uncertain, so that `low` may lie below it.
        low=max(reached - by_chance, 1 / len(data.classes)),
        high=min(max(high, least + by_chance), 1.0),
        reached=reached,
        curve=learning_curve(metric, data, fitted),
    )


def chance_margin(metric: str, data: Folded, probabilities: np.ndarray) -> float:
    """How far the stack's cross-validated score may lie from its score on endless new rows."""
    _, influence = score(metric, probabilities, data.indicators)
    rows = len(data.labels)
    if metric != "accuracy":  # the rarest classes count most
        rows *= len(data.priors) ** 2 / (1 / data.priors).sum()
    seen = SHARED_ROWS * margin(influence, data.groups, LEVEL)
    return float(np.hypot(seen, unseen_share(rows / SHARED_ROWS**2)))
