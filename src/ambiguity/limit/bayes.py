"""The two Bayes classifiers of Metzner et al. (2022), as scikit-learn estimators."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ambiguity.checks import check_choice
from ambiguity.limit.names import PRIORS

BLOCK_ROWS = 16_384
FARTHEST = 1e100  # standard deviations; squares stay finite
NO_SPREAD = 1e-12  # of a standardised feature; less is rounding
DIRECTIONS_PER_FEATURE = 4  # of the random expansion
LEAST_DIRECTIONS = 20
BANDWIDTHS_APART = 8  # the values of a two-valued feature, so that their kernels do not meet

# The grid's step follows the bandwidth, not the range, so heavy tails cost no accuracy. Nor do
# they cost much memory: N values span at most 2√N standard deviations.
BINS_PER_BANDWIDTH = 16
REACH = 10 * BINS_PER_BANDWIDTH  # bins; from there on a kernel is under 2e-22 of its peak


@dataclass(frozen=True)
class Density:
    start: float
    step: float
    table: np.ndarray  # log density at start, start + step, …

    def log_at(self, values: np.ndarray) -> np.ndarray:
        """Log density. Beyond the table it falls as the outermost kernel does."""
        position = (values - self.start) / self.step
        inside = np.clip(position, 0, len(self.table) - 1)
        left = np.minimum(inside.astype(np.intp), len(self.table) - 2)
        level = self.table[left] + (inside - left) * (self.table[left + 1] - self.table[left])
        return level + _log_kernel(np.abs(position - inside) + REACH) - _log_kernel(REACH)


class _BayesRule(ClassifierMixin, BaseEstimator):
    """Priors and Bayes' rule, around a model of each class's standardised features."""

    priors: str

    def fit(self, X: Any, y: Any) -> Self:
        check_choice("priors", self.priors, PRIORS)
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        weights = counts if self.priors == "train" else np.ones(len(counts))
        self.log_priors_ = np.log(weights / weights.sum())
        self.varying_ = np.ptp(X, axis=0) > 0  # a constant feature favours no class
        self.mean_ = X.mean(axis=0)[self.varying_]
        self.scale_ = X.std(axis=0)[self.varying_]
        self._fit_classes([self._standardise(X[codes == code]) for code in range(len(counts))])
        return self

    def predict_log_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        blocks = (self._standardise(X[rows]) for rows in gen_batches(len(X), BLOCK_ROWS))
        likelihoods = np.concatenate([self._log_likelihoods(block) for block in blocks])
        return log_softmax(likelihoods + self.log_priors_, axis=1)

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _standardise(self, X: np.ndarray) -> np.ndarray:
        return np.clip((X[:, self.varying_] - self.mean_) / self.scale_, -FARTHEST, FARTHEST)

    def _fit_classes(self, classes: list[np.ndarray]) -> None:
        raise NotImplementedError

    def _log_likelihoods(self, points: np.ndarray) -> np.ndarray:
        """(N, K), up to a term that all classes share."""
        raise NotImplementedError


class NaiveBayes(_BayesRule):
    """A kernel density estimate for each class and feature, with Scott's bandwidth.

    With `expand`, the features are first projected on max(20, 4·D) random directions, whose
    marginals show some of the correlations that naive Bayes otherwise ignores.
    `priors` is "train" (the classes' shares) or "flat".
    """

    def __init__(self, *, expand: bool = False, priors: str = "train", random_state: Any = 0):
        self.expand = expand
        self.priors = priors
        self.random_state = random_state

    def _fit_classes(self, classes: list[np.ndarray]) -> None:
        if self.expand:
            width = len(self.mean_)
            random = check_random_state(self.random_state)
            directions = max(LEAST_DIRECTIONS, DIRECTIONS_PER_FEATURE * width)
            self.projection_ = random.normal(size=(directions, width))
        by_feature = zip(*map(self._marginals, classes), strict=True)
        self.densities_ = [_densities(by_class) for by_class in by_feature]

    def _log_likelihoods(self, points: np.ndarray) -> np.ndarray:
        totals = np.zeros((len(self.classes_), len(points)))
        for densities, values in zip(self.densities_, self._marginals(points), strict=True):
            totals += [density.log_at(values) for density in densities]
        return totals.T

    def _marginals(self, points: np.ndarray) -> np.ndarray:
        return self.projection_ @ points.T if self.expand else np.ascontiguousarray(points.T)


def _densities(by_class: tuple[np.ndarray, ...]) -> list[Density]:
    """Of one feature. If it has two values, they are counted, with one more of each in each class.

    Scott's rule would give a larger class higher peaks on both values, and so favour it.
    """
    pooled = np.concatenate(by_class)
    low, high = pooled.min(), pooled.max()
    if low < high and ((pooled == low) | (pooled == high)).all():
        bandwidth = (high - low) / BANDWIDTHS_APART
        return [binned_density(np.append(values, [low, high]), bandwidth) for values in by_class]
    return [binned_density(values, _bandwidth(values)) for values in by_class]


def _bandwidth(values: np.ndarray) -> float:
    """Scott's. Where a class holds one value only, the whole feature's spread of 1 stands in."""
    spread = values.std(ddof=1) if len(values) > 1 else 0.0
    return scott_bandwidth(spread if spread > NO_SPREAD else 1.0, len(values))


class GaussianBayes(_BayesRule):
    """A normal distribution with a full covariance for each class.

    Each variance is raised by (D / rows of the class)², at most 1, in units of the features'
    variance within classes. That vanishes where the rows suffice to estimate a covariance, and
    keeps it invertible where they do not. `priors` is "train" (the classes' shares) or "flat".
    """

    def __init__(self, *, priors: str = "train"):
        self.priors = priors

    def _fit_classes(self, classes: list[np.ndarray]) -> None:
        self.means_ = [points.mean(axis=0) for points in classes]
        within = np.average(
            [points.var(axis=0) for points in classes], axis=0, weights=list(map(len, classes))
        )
        self.unit_ = np.sqrt(np.maximum(within, NO_SPREAD))
        self.shapes_ = [
            _principal_axes((points - mean) / self.unit_)
            for points, mean in zip(classes, self.means_, strict=True)
        ]

    def _log_likelihoods(self, points: np.ndarray) -> np.ndarray:
        columns = []
        for mean, (axes, variances, ridge) in zip(self.means_, self.shapes_, strict=True):
            offsets = (points - mean) / self.unit_
            squares = np.square(offsets @ axes.T)
            cost = squares @ (1 / variances) + np.log(variances).sum()
            unseen = len(mean) - len(axes)  # directions that so few rows cannot span
            if unseen:
                rest = np.square(offsets).sum(axis=1) - squares.sum(axis=1)
                cost += rest / ridge + unseen * np.log(ridge)
            columns.append(-cost / 2)
        return np.stack(columns, axis=1)


def _principal_axes(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Axes (min(N, D), D), the variance along each, and the ridge that it includes."""
    rows, width = offsets.shape
    ridge = min(1.0, (width / rows) ** 2)
    if rows < width:
        _, singular, axes = np.linalg.svd(offsets, full_matrices=False)
        return axes, singular**2 / rows + ridge, ridge
    variances, vectors = np.linalg.eigh(offsets.T @ offsets / rows)
    return vectors.T, np.maximum(variances, 0) + ridge, ridge


def scott_bandwidth(spread: float, count: int) -> float:
    return spread * count ** (-1 / 5)


def binned_density(values: np.ndarray, bandwidth: float) -> Density:
    """Share each value between its two nearest grid points, and convolve with the kernel."""
    step = bandwidth / BINS_PER_BANDWIDTH
    lowest = values.min()
    position = (values - lowest) / step
    left = position.astype(np.intp)
    share = position - left
    bins = left.max() + 2
    counts = np.bincount(left, weights=1 - share, minlength=bins)
    counts += np.bincount(left + 1, weights=share, minlength=bins)
    # Not by FFT, whose rounding noise would swamp the tails.
    sums = np.convolve(counts, np.exp(_log_kernel(np.arange(-REACH, REACH + 1))))
    # In a gap that no kernel reaches, the nearest value alone decides.
    table = _log_kernel(distance_transform_edt(np.pad(counts, REACH) == 0))
    np.log(sums, out=table, where=sums > 0)
    table -= np.log(len(values) * bandwidth * np.sqrt(2 * np.pi))
    return Density(lowest - REACH * step, step, table)


def _log_kernel(bins: np.ndarray | int) -> np.ndarray:
    return -0.5 * np.square(bins / BINS_PER_BANDWIDTH)
