"""The stack's passes: pools of its learners under drawn weights, whose mean is its probability."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri, ndtri

from ambiguity.methods.stack.fitted import LEAST_EXPONENT, Pooling

PASSES = 100  # as in Van Molle et al. (2021)
SINKHORN_ITERATIONS = 8


def draw_departures(weights: np.ndarray, seed: int) -> np.ndarray:
    """Return what each pass adds to the learners' `weights`, as (PASSES, learners).

    The learners count as a weighted sample of effective size n (Kish's) from a normal distribution.
    A pass is a draw from the posterior predictive distribution of one more such learner, which is
    Student's with n − 1 degrees of freedom, but at least one. It is drawn by a multiplier bootstrap
    of the learners' differences from their pool, so that the same draws serve every row.

    A pass's departures sum to 0, so it equals the pool wherever the learners agree.
    """
    weights = np.maximum(weights, 0)  # the optimiser can end a rounding error below its bound
    if np.count_nonzero(weights) < 2:
        return np.zeros((PASSES, len(weights)))
    shares = weights / weights.sum()
    others = 1 / (shares @ shares) - 1  # n − 1
    freedom = max(others, 1)

    # A Latin hypercube, so that so few draws reach equally far into the tails for any seed.
    levels = np.tile((np.arange(PASSES) + 0.5) / PASSES, (1 + len(weights), 1))
    of_scale, *of_learners = np.random.default_rng(seed).permuted(levels, axis=1)
    multipliers = ndtri(of_learners).T * np.sqrt(shares)
    multipliers -= multipliers.sum(axis=1, keepdims=True) * shares
    # The factor (n + 1) / (n − 1) is Bessel's correction times 1 + 1/n for the unknown mean.
    variances = (
        (others + 2) / max(others, np.finfo(float).eps) * freedom / chdtri(freedom, of_scale)
    )
    return weights.sum() * np.sqrt(variances)[:, None] * multipliers


def pooled_passes(
    pooling: Pooling, departures: np.ndarray, by_fold: Sequence[np.ndarray]
) -> np.ndarray:
    """Return float32 probabilities (N, K, passes) from each fold's log ratios (learners, K, N).

    The folds share the passes. Each departs from the mean of all folds by its own fold's learners,
    so a new row's passes spread as those of a training row, which only one fold may predict.
    """
    logits = pooling.logits(np.mean(by_fold, axis=0, dtype=float))
    shares = np.array_split(departures.astype(np.float32), len(by_fold))
    # Each row has a matrix product of its own, which rounds alike wherever the row stands.
    shifts = [
        np.ascontiguousarray(own.T) @ share.T for own, share in zip(by_fold, shares, strict=True)
    ]
    passes = np.concatenate(shifts, axis=2)
    passes += logits.astype(np.float32)[:, :, None]
    passes -= passes.max(axis=1, keepdims=True)
    np.exp(np.maximum(passes, LEAST_EXPONENT, out=passes), out=passes)
    passes *= np.float32(1 - pooling.noise.item()) / passes.sum(axis=1, keepdims=True)
    passes += (pooling.noise * pooling.priors).astype(np.float32)[:, None]
    # A spread of logits flattens the mean, which is to stay calibrated.
    return centred(passes, pooling.softmax(logits))


def centred(passes: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return positive `passes` (N, K, T), changed in place so that they have the `mean` (N, K).

    Sinkhorn's iterations shift each class's logit alike in all passes, which keeps their spread.
    The rounding of Altschuler, Weed and Rigollet (2017) then makes the mean exact: it takes what
    is left over from the classes that have too much, and gives it to those that have too little.
    """
    wanted = (passes.shape[2] * mean).astype(passes.dtype)[:, :, None]  # sums over the passes
    by_pass = np.ones_like(passes[:, :1])
    for _ in range(SINKHORN_ITERATIONS):
        by_class = wanted / (passes @ by_pass.swapaxes(1, 2))
        by_pass = 1 / (by_class.swapaxes(1, 2) @ passes)

    sums = by_class * (passes @ by_pass.swapaxes(1, 2))
    excess = np.maximum(1 - wanted / sums, 0)  # as a share of what the class has
    lack = np.maximum(wanted - sums, 0)
    lack /= np.maximum(lack.sum(axis=1, keepdims=True), np.finfo(passes.dtype).tiny)
    taken = (by_class * excess).swapaxes(1, 2) @ passes
    passes *= by_class * (1 - excess)
    passes += lack * taken
    passes /= passes.sum(axis=1, keepdims=True)
    return passes
