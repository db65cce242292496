"""All that one cross-fitting says about a data set's limit, as tables."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.limit.classifiers import cross_validated
from ambiguity.limit.estimate import FRACTIONS, doubling_gains, limit_of, stacks_by_fraction
from ambiguity.limit.folds import Folded, make_folds
from ambiguity.limit.metrics import chance_level, decisions, metrics_for, score
from ambiguity.limit.names import CLASSIFIERS

CURVE_FRACTIONS = (0.125, *FRACTIONS)
IMBALANCED = 1.5  # the largest class over the smallest


@dataclass(frozen=True)
class LimitStudy:
    classes: np.ndarray  # (K,) names
    probabilities: np.ndarray  # (N, K), out of fold, in the order of the rows
    fold: np.ndarray  # (N,)
    limits: pd.DataFrame  # metric, estimate, low, high, reached, chance, gain, leading
    confusion: pd.DataFrame  # metric, label, predicted, share (of the label's rows)
    curve: pd.DataFrame  # metric, train_size, score
    classifiers: pd.DataFrame  # see classifiers.cross_validated


def limit_study(
    features: Any,
    labels: Any,
    *,
    groups: Any = None,
    classifiers: Sequence[str] = CLASSIFIERS,
    priors: str = "train",
    seed: int = 0,
    device: str = "cpu",
) -> LimitStudy:
    """The limits of `accuracy_limit` for every metric, with what explains them."""
    data = make_folds(features, labels, groups=groups, seed=seed)
    scores = cross_validated(data, classifiers, priors=priors, device=device)
    fitted = stacks_by_fraction(data, CURVE_FRACTIONS, device)
    limits = _limits(data, fitted)
    confusions = [
        _confusion(limit.metric, data, fitted[1.0], limit.estimate)
        for limit in limits[limits["metric"] != "auroc"].itertuples()
    ]
    return LimitStudy(
        classes=data.classes,
        probabilities=fitted[1.0],
        fold=data.fold,
        limits=limits,
        confusion=pd.concat(confusions, ignore_index=True),
        curve=_learning_curve(data, fitted),
        classifiers=scores,
    )


def _limits(data: Folded, fitted: dict[float, np.ndarray]) -> pd.DataFrame:
    """`gain` came with the last doubling of the rows. `leading` marks the metric to go by."""
    counts = np.bincount(data.labels)
    leading = "balanced_accuracy" if counts.max() >= IMBALANCED * counts.min() else "accuracy"
    return pd.DataFrame(
        {
            "metric": metric,
            **asdict(limit_of(metric, data, fitted)),
            "reached": score(metric, fitted[1.0], data.indicators)[0],
            "chance": chance_level(metric, data.priors),
            "gain": doubling_gains(metric, fitted)[1],
            "leading": metric == leading,
        }
        for metric in metrics_for(len(data.classes))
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
