"""An estimate of the best score that any classifier can reach on labelled data."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, check_choice
from ambiguity.limit.metrics import METRICS, chance_level, metrics_for, score
from ambiguity.methods.intervals import margin_of_error, wilson_upper_bound
from ambiguity.methods.signals.recognition import signal_of
from ambiguity.methods.stack.folds import Folded, make_folds
from ambiguity.methods.stack.learners import fit_committees, out_of_fold_log_ratios
from ambiguity.methods.stack.pooling import fit_pooling, stacked
from ambiguity.methods.stack.signals import CONVOLUTIONS, READINGS

# The gap to the limit is taken to shrink as N^−rate: for the estimate as fast as for a model of
# the right form, and for the upper end as slowly as for a smoother in four dimensions.
FAST_RATE = 1.0
SLOW_RATE = 0.5
# Each fold trains on the others' test rows, which can double the variance of the mean over folds.
SHARED_ROWS = 2**0.5

FRACTIONS = (0.25, 0.5, 1.0)  # of the training rows
WORTHWHILE_GAIN = 0.005  # from a doubling of the rows
TOO_WIDE = 0.15  # an interval that settles nothing
EVIDENT = 0.9  # the level of an interval, so that chance passes its lower end one time in 20

# The stack's out-of-fold probabilities (N, K), for each fraction of the training rows.
Stacks = dict[float, np.ndarray]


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
    and missing values. A signal, such as (N, channels, steps), is recognised and read in several
    ways at once. Each class needs five rows. Rows that share one of `groups` (a patient, a night)
    are never used to predict each other, and the limit is then that for new groups.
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
    data = data.with_signal(signal_of(features, data.features, data.categorical))
    return limit_of(metric, data, stacks_by_fraction(data))


def stacks_by_fraction(
    data: Folded, fractions: tuple[float, ...] = FRACTIONS, device: str = "cpu"
) -> Stacks:
    rows = np.arange(len(data.labels))
    fitted = {}
    for fraction in fractions:
        log_ratios = out_of_fold_log_ratios(data, fit_committees(data, fraction, device), rows)
        fitted[fraction] = stacked(log_ratios, data)
    return fitted


def stacks_by_reading(data: Folded, device: str = "cpu") -> tuple[Stacks, dict[str, Stacks]]:
    """The stacks of a signal, and those that pool only the learners of each of its readings."""
    rows = np.arange(len(data.labels))
    whole: Stacks = {}
    by_reading: dict[str, Stacks] = {name: {} for name in READINGS}
    for fraction in FRACTIONS:
        committees = fit_committees(data, fraction, device)
        log_ratios = out_of_fold_log_ratios(data, committees, rows)
        whole[fraction] = stacked(log_ratios, data)
        for reading, name in enumerate(READINGS):
            own = data if reading == CONVOLUTIONS else replace(data, reader=None)
            by_reading[name][fraction] = stacked(log_ratios[committees[0].of_reading(reading)], own)
    return whole, by_reading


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
    seen = SHARED_ROWS * margin_of_error(influence, data.groups)
    return float(np.hypot(seen, wilson_upper_bound(rows / SHARED_ROWS**2)))


def learning_curve(metric: str, data: Folded, fitted: Stacks) -> pd.DataFrame:
    """Columns: train_size, score."""
    points = []
    for fraction, probabilities in fitted.items():
        size = np.mean([len(data.training_rows(fold, fraction)) for fold in data.folds])
        value, _ = score(metric, probabilities, data.indicators)
        points.append({"train_size": round(size), "score": value})
    # In tiny data, several fractions come to the same two rows of each class.
    return pd.DataFrame(points).drop_duplicates("train_size", keep="last", ignore_index=True)


def apparent_gains(metric: str, fitted: Stacks) -> tuple[float, float]:
    """What the metric gained from a quarter to half of the training rows, and from half to all.

    The full stack's probabilities stand in for the labels, whose noise would hide such steps. As
    the full stack so judges itself, any disagreement with it counts as a gain.
    """
    quarter, half, whole = (score(metric, fitted[share], fitted[1.0])[0] for share in FRACTIONS)
    return max(half - quarter, 0.0), max(whole - half, 0.0)


def last_gain(metric: str, data: Folded, fitted: Stacks) -> float:
    """What the metric gained from half of the training rows to all, without favour to either.

    The judge is the pooling of both stacks that fits the labels best. Where they are equally
    good it lies between them, and their disagreements cancel.
    """
    stacks = [fitted[0.5], fitted[1.0]]
    log_ratios = np.log(np.array(stacks) / data.priors).transpose(0, 2, 1)
    rows = np.arange(len(data.labels))
    judge = fit_pooling(log_ratios, data.labels, data.priors, rows=rows).probabilities(log_ratios)
    half, whole = (score(metric, probabilities, judge)[0] for probabilities in stacks)
    return max(whole - half, 0.0)


def more_data(
    gain: float, data: Folded, fitted: Stacks, *, low: float, high: float, chance: float
) -> str:
    """The verdict on more rows: "needed", "unknown", "likely" to help, or "unlikely"."""
    if high - low > TOO_WIDE:
        return "needed"
    if low <= chance:
        return "unknown"
    return "likely" if gain >= WORTHWHILE_GAIN and _still_learning(data, fitted) else "unlikely"


def _still_learning(data: Folded, fitted: Stacks) -> bool:
    """Whether the last doubling made the labels likelier by more than chance explains."""
    truth = data.indicators
    gains = np.log(fitted[1.0][truth] / fitted[0.5][truth])
    influence = (gains - gains.mean()) / len(gains)
    return gains.mean() > margin_of_error(influence, data.groups, EVIDENT)
