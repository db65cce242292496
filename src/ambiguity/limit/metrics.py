"""How good predicted probabilities are, and what each row adds to that figure."""

import numpy as np

METRICS = ("accuracy", "balanced_accuracy", "auroc")
IMBALANCED = 1.5  # the largest class over the smallest, from which balanced accuracy leads


def metrics_for(classes: int) -> tuple[str, ...]:
    return METRICS if classes == 2 else METRICS[:2]


def chance_level(metric: str, priors: np.ndarray) -> float:
    """What a classifier reaches without looking at the features."""
    return float(priors.max()) if metric == "accuracy" else 1 / len(priors)


def decisions(metric: str, probabilities: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """The classes that are best for a metric: for balanced accuracy, as if priors were flat."""
    return (probabilities if metric == "accuracy" else probabilities / priors).argmax(axis=1)


def score(metric: str, probabilities: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray]:
    """The metric, and each row's influence (N,) on it: what the row adds beyond its due.

    `truth` (N, K) holds labels as indicators or, for the expected metric, as probabilities.
    """
    sizes = truth.sum(axis=0)
    if metric == "auroc":
        credit = _placements(probabilities[:, 1], truth / sizes)
    else:
        chosen = decisions(metric, probabilities, sizes / len(truth))
        credit = chosen[:, None] == np.arange(len(sizes))  # (N, K), were the row of that class
    earned = np.multiply(truth, credit, dtype=float)
    if metric == "accuracy":
        value = earned.sum() / len(truth)
        return float(value), (earned.sum(axis=1) - value) / len(truth)
    by_class = earned.sum(axis=0) / sizes
    influence = (earned - truth * by_class) @ (1 / sizes)
    if metric == "balanced_accuracy":  # whereas each class's placements make up the whole AUROC
        influence /= len(sizes)
    return float(by_class.mean()), influence


def _placements(scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(N, 2): the share of the other class that a row outranks rightly, ties counting half."""
    _, rank = np.unique(scores, return_inverse=True)
    negative, positive = (np.bincount(rank, weights=share) for share in shares.T)
    below = negative.cumsum() - negative / 2
    above = 1 - positive.cumsum() + positive / 2
    return np.stack([above[rank], below[rank]], axis=1)


def agreement_scores(
    labels: np.ndarray, predicted: np.ndarray, parts: np.ndarray
) -> dict[str, np.ndarray]:
    """Accuracy, balanced accuracy, Cohen's kappa and macro-F1 within each part (codes from 0).

    As in scikit-learn, balanced accuracy averages over the classes that a part holds and F1 over
    those held or predicted. Kappa is NaN where both name one and the same class throughout.
    """
    shape = (parts.max() + 1, max(labels.max(), predicted.max()) + 1)

    def counted(classes: np.ndarray, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        counts = np.zeros(shape)
        np.add.at(counts, (parts[among], classes[among]), 1)
        return counts

    true = counted(labels)
    named = counted(predicted)
    right = counted(labels, among=labels == predicted)
    sizes = true.sum(axis=1)
    accuracy = right.sum(axis=1) / sizes
    by_chance = (true * named).sum(axis=1) / sizes**2
    with np.errstate(invalid="ignore"):
        return {
            "accuracy": accuracy,
            "balanced_accuracy": np.nanmean(right / true, axis=1),
            "kappa": (accuracy - by_chance) / (1 - by_chance),
            "macro_f1": np.nanmean(2 * right / (true + named), axis=1),
        }
