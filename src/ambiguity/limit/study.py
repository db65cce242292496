"""All that one cross-fitting says about a data set's limit, as tables and sentences."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.limit.classifiers import CLASSIFIERS, cross_validated
from ambiguity.limit.estimate import FRACTIONS, AccuracyLimit, cross_fit, doubling_gains, limit_of
from ambiguity.limit.folds import Folded, make_folds
from ambiguity.limit.metrics import chance_level, decisions, metrics_for, score

CURVE_FRACTIONS = (0.0625, 0.125, *FRACTIONS)
IMBALANCED = 1.5  # the largest class over the smallest
TOO_WIDE = 0.15  # an interval that settles nothing
WORTHWHILE_GAIN = 0.005  # from a doubling of the data
WORDS = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy"}


@dataclass(frozen=True)
class LimitStudy:
    classes: np.ndarray  # (K,) names
    probabilities: np.ndarray  # (N, K), out of fold, in the order of the rows
    fold: np.ndarray  # (N,)
    limits: pd.DataFrame  # metric, estimate, low, high, reached, chance
    confusion: pd.DataFrame  # metric, label, predicted, share (of the label's rows)
    curve: pd.DataFrame  # metric, train_size, score
    classifiers: pd.DataFrame  # see classifiers.held_out_scores
    leading_metric: str  # balanced accuracy where classes are imbalanced
    too_little_data: bool
    more_data: str  # a sentence on whether it would help


def limit_study(
    features: Any,
    labels: Any,
    *,
    groups: Any = None,
    transformer: Any = None,
    classifiers: Sequence[str] = CLASSIFIERS,
    priors: str = "train",
    seed: int = 0,
    device: str = "cpu",
) -> LimitStudy:
    """The limits of `accuracy_limit` for every metric, with what explains them.

    A scikit-learn `transformer` turns `features`, which may then be any data frame, into
    numbers. It is cloned and fitted on each fold's training rows.
    """
    data = make_folds(features, labels, groups=groups, transformer=transformer, seed=seed)
    scores = cross_validated(data, classifiers, priors=priors, device=device)
    fitted = cross_fit(data, CURVE_FRACTIONS, device)
    limits = {metric: limit_of(metric, data, fitted) for metric in metrics_for(len(data.classes))}
    leading = "balanced_accuracy" if _imbalanced(data.labels) else "accuracy"
    return LimitStudy(
        classes=data.classes,
        probabilities=fitted[1.0],
        fold=data.fold,
        limits=_limit_table(data, fitted[1.0], limits),
        confusion=pd.concat(
            [_confusion(metric, data, fitted[1.0], limits[metric].estimate) for metric in WORDS],
            ignore_index=True,
        ),
        curve=_learning_curve(data, fitted),
        classifiers=scores,
        leading_metric=leading,
        too_little_data=limits[leading].high - limits[leading].low > TOO_WIDE,
        more_data=_more_data(leading, data, fitted, limits[leading]),
    )


def _imbalanced(labels: np.ndarray) -> bool:
    counts = np.bincount(labels)
    return bool(counts.max() >= IMBALANCED * counts.min())


def _limit_table(
    data: Folded, probabilities: np.ndarray, limits: dict[str, AccuracyLimit]
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "metric": metric,
            **asdict(limit),
            "reached": score(metric, probabilities, data.indicators)[0],
            "chance": chance_level(metric, data.priors),
        }
        for metric, limit in limits.items()
    )


def _confusion(metric: str, data: Folded, probabilities: np.ndarray, limit: float) -> pd.DataFrame:
    """The stack's confusions, all thinned by the one factor that brings the metric to its limit."""
    count = len(data.classes)
    cells = data.labels * count + decisions(metric, probabilities, data.priors)
    shares = np.bincount(cells, minlength=count**2).reshape(count, count)
    shares = shares / shares.sum(axis=1, keepdims=True)
    error = 1 - score(metric, probabilities, data.indicators)[0]
    kept = (1 - limit) / error if error > 1 - limit else 1.0
    shares = kept * shares + (1 - kept) * np.eye(count)
    names = {"label": data.classes.repeat(count), "predicted": np.tile(data.classes, count)}
    return pd.DataFrame({"metric": metric, **names, "share": shares.ravel()})


def _learning_curve(data: Folded, fitted: dict[float, np.ndarray]) -> pd.DataFrame:
    sizes = {
        fraction: round(np.mean([len(data.training_rows(fold, fraction)) for fold in data.folds]))
        for fraction in fitted
    }
    curve = pd.DataFrame(
        {"metric": metric, "train_size": sizes[f], "score": score(metric, p, data.indicators)[0]}
        for metric in metrics_for(len(data.classes))
        for f, p in fitted.items()
    )
    # In tiny data, several fractions come to the same two rows of each class.
    return curve.drop_duplicates(["metric", "train_size"], keep="last", ignore_index=True)


def _more_data(
    metric: str, data: Folded, fitted: dict[float, np.ndarray], limit: AccuracyLimit
) -> str:
    _, gain = doubling_gains(metric, fitted)
    if limit.low <= chance_level(metric, data.priors):
        return (
            "It is too early to say whether more data would help: "
            "no learner clearly beats guessing on what there is."
        )
    rows = np.mean([len(data.training_rows(fold)) for fold in data.folds])
    step = f"doubling the training rows to {rows:,.0f} raised the {WORDS[metric]} by"
    if gain >= WORTHWHILE_GAIN:
        return f"More data is likely to help: {step} about {gain:.3f}."
    return (
        f"More data of the same kind is unlikely to help much: {step} under {WORTHWHILE_GAIN}. "
        "Better features or labels may."
    )
