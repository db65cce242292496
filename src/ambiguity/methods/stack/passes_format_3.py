"""The ten passes of a stack of format 2 or 3, on which its stored rule may have a threshold."""

from collections.abc import Sequence

import numpy as np

from ambiguity.methods.stack.fitted import Pooling, weighted_sum

HASH_STEPS_PER_LOGIT = 20
CENTRING_ITERATIONS = 8


def member_passes(
    pooling: Pooling | None, members: Sequence[Pooling], by_fold: Sequence[np.ndarray]
) -> np.ndarray:
    """Return probabilities (N, members, K) from each fold's log ratios (learners, K, N)."""
    if pooling is None:  # In format 2, pair after pair of members takes the next fold.
        turns = [by_fold[number // 2 % len(by_fold)] for number in range(len(members))]
        return np.stack(list(map(Pooling.probabilities, members, turns)), axis=1)
    fold_logits = np.array([weighted_sum(pooling.weights, each) for each in by_fold])
    mean_logits = fold_logits.mean(axis=0)
    folds = (np.ptp(mean_logits, axis=1) * HASH_STEPS_PER_LOGIT).astype(int) % len(by_fold)
    log_ratios = np.choose(folds, by_fold)
    offsets = mean_logits - np.choose(folds[:, None], fold_logits)
    mean, *drawn = (each.softmax(each.logits(log_ratios) + offsets) for each in (pooling, *members))
    passes = np.maximum(np.stack(drawn, axis=1), np.finfo(float).tiny)
    for _ in range(CENTRING_ITERATIONS):
        passes *= (mean / passes.mean(axis=1))[:, None]
        passes /= passes.sum(axis=2, keepdims=True)
    return passes
