"""All that one cross-fitting says about a data set's limit, as tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.limit.classifiers import cross_validated
from ambiguity.limit.estimate import (
    FRACTIONS,
    AccuracyLimit,
    Stacks,
    chance_margin,
    last_gain,
    limit_of,
    more_data,
    stacks_by_fraction,
    stacks_by_reading,
)
from ambiguity.limit.metrics import IMBALANCED, chance_level, decisions, metrics_for
from ambiguity.limit.names import CLASSIFIERS
from ambiguity.methods.stack.folds import Folded, make_folds
from ambiguity.methods.stack.tokens import Texts

READING_TYPES = {"metric": "str", "reading": "str"}
READING_TYPES |= dict.fromkeys(["estimate", "low", "high", "reached"], "float")


@dataclass(frozen=True)
class CrossFitted:
    """The stack on all training rows, where that has been fitted already."""

    fold: np.ndarray  # (N,)
    probabilities: pd.DataFrame  # out of fold, with a column for each class


@dataclass(frozen=True)
class LimitStudy:
    classes: np.ndarray  # (K,) names
    probabilities: np.ndarray  # (N, K), out of fold, in the order of the rows
    fold: np.ndarray  # (N,)
    limits: pd.DataFrame  # a row for each metric; see _limit_row
    confusion: pd.DataFrame  # metric, label, predicted, share (of the label's rows)
    curve: pd.DataFrame  # metric, train_size, score
    classifiers: pd.DataFrame  # see classifiers.cross_validated
    readings: pd.DataFrame  # READING_TYPES; it has rows only for a signal


def limit_study(
    features: Any,
    labels: Any,
    *,
    groups: Any = None,
    texts: Texts = (),
    embedded: int = 0,
    opinion: Mapping[str, int] | None = None,
    signal: np.ndarray | None = None,
    fitted: CrossFitted | None = None,
    classifiers: Sequence[str] = CLASSIFIERS,
    priors: str = "train",
    seed: int = 0,
    device: str = "cpu",
) -> LimitStudy:
    """The limits of `accuracy_limit` for every metric, with what explains them."""
    data = make_folds(features, labels, groups=groups, seed=seed, texts=texts, embedded=embedded)
    data = data.with_pretrained(opinion or {}).with_signal(signal)
    stacks: Stacks = {}
    by_reading: dict[str, Stacks] = {}
    if data.reader:  # a stack that was fitted before lacks the learners to which it gave no weight
        stacks, by_reading = stacks_by_reading(data, device)
    elif fitted:
        data = replace(data, fold=fitted.fold.astype(np.intp))
        stacks[1.0] = fitted.probabilities[data.classes].to_numpy(float)
    lacking = tuple(fraction for fraction in FRACTIONS if fraction not in stacks)
    stacks = stacks_by_fraction(data, lacking, device) | stacks
    scores = cross_validated(data, classifiers, priors=priors, device=device)
    limits = {metric: limit_of(metric, data, stacks) for metric in metrics_for(len(data.classes))}
    confusions = [
        _confusion(metric, data, stacks[1.0], limit)
        for metric, limit in limits.items()
        if metric != "auroc"
    ]
    curves = pd.concat({metric: limit.curve for metric, limit in limits.items()}, names=["metric"])
    return LimitStudy(
        classes=data.classes,
        probabilities=stacks[1.0],
        fold=data.fold,
        limits=pd.DataFrame(_limit_row(metric, data, stacks, limits[metric]) for metric in limits),
        confusion=pd.concat(confusions, ignore_index=True),
        curve=curves.reset_index(level="metric").reset_index(drop=True),
        classifiers=scores,
        readings=_readings(data, by_reading),
    )


def _readings(data: Folded, by_reading: dict[str, Stacks]) -> pd.DataFrame:
    rows = [
        {"metric": metric, "reading": name} | vars(limit_of(metric, data, stacks))
        for metric in metrics_for(len(data.classes))
        for name, stacks in by_reading.items()
    ]
    return pd.DataFrame(rows, columns=list(READING_TYPES)).astype(READING_TYPES)


def _limit_row(metric: str, data: Folded, fitted: Stacks, limit: AccuracyLimit) -> dict[str, Any]:
    counts = np.bincount(data.labels)
    leading = "balanced_accuracy" if counts.max() >= IMBALANCED * counts.min() else "accuracy"
    chance = chance_level(metric, data.priors)
    gain = last_gain(metric, data, fitted)
    return {
        "metric": metric,
        "estimate": limit.estimate,
        "low": limit.low,
        "high": limit.high,
        "reached": limit.reached,
        "margin": chance_margin(metric, data, fitted[1.0]),
        "chance": chance,
        "gain": gain,
        "more_data": more_data(gain, data, fitted, low=limit.low, high=limit.high, chance=chance),
        "leading": metric == leading,  # the metric to go by
    }


def _confusion(
    metric: str, data: Folded, probabilities: np.ndarray, limit: AccuracyLimit
) -> pd.DataFrame:
    """The stack's confusions, all thinned by the one factor that brings the metric to its limit."""
    count = len(data.classes)
    cells = data.labels * count + decisions(metric, probabilities, data.priors)
    shares = np.bincount(cells, minlength=count**2).reshape(count, count)
    shares = shares / shares.sum(axis=1, keepdims=True)
    kept = (1 - limit.estimate) / (1 - limit.reached) if limit.estimate > limit.reached else 1.0
    shares = kept * shares + (1 - kept) * np.eye(count)
    names = {"label": data.classes.repeat(count), "predicted": np.tile(data.classes, count)}
    return pd.DataFrame({"metric": metric, **names, "share": shares.ravel()})
