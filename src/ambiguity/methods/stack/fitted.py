"""Fitted learners, the committee of one fold, and the pooling of their predictions."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import compress
from typing import Self

import numpy as np
from scipy import sparse

from ambiguity.methods.encoding import Encoding
from ambiguity.methods.stack.signals import AS_IT_IS, OTHER_COLUMNS, Readings
from ambiguity.methods.stack.steps import Step
from ambiguity.methods.stack.tokens import Vocabulary, used_columns

LEAST_LOG_RATIO = -12.0  # in nats; a wrong model can be wrong by thousands
BLOCK_ROWS = 512

LEAST_EXPONENT = -30.0  # keeps out subnormal numbers, which are slow
KERNEL_TIP = 0.01  # of the bandwidth
KERNEL_ROWS = 64  # whose distances to the landmarks stay in the cache

FEW_CLASSES = 4
LEVELS_AT_ONCE = 4  # walked before the rows that have reached a leaf are set aside


@dataclass(frozen=True)
class Network:
    """A multilayer perceptron with SiLU activations. With one layer, it is a linear model."""

    weights: tuple[np.ndarray, ...]  # (inputs, outputs) for each layer
    biases: tuple[np.ndarray, ...]

    def logits(self, points: np.ndarray) -> np.ndarray:
        signal = points @ self.weights[0] + self.biases[0]
        for weight, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            half = signal / 2
            activation = half + half * np.tanh(half)  # x · sigmoid(x), which cannot overflow
            signal = activation @ weight + bias
        return signal


@dataclass(frozen=True)
class Mixture:
    """Mixture discriminant analysis: a Gaussian mixture for each class, and Bayes' rule."""

    coefficients: np.ndarray  # (components, quadratic features): of each weighted log density
    sizes: np.ndarray  # (K,) components of each class
    log_priors: np.ndarray

    def logits(self, points: np.ndarray) -> np.ndarray:
        by_component = self.coefficients @ quadratic_features(points)
        logs = by_component[self._components]  # (most components, K, N)
        shares = shifted_exp(logs) * self._is_own[:, :, None]
        return (logs.max(axis=0) + np.log(shares.sum(axis=0))).T + self.log_priors

    @cached_property
    def _is_own(self) -> np.ndarray:
        """(most components, K): whether a class has that many."""
        return np.arange(self.sizes.max())[:, None] < self.sizes

    @cached_property
    def _components(self) -> np.ndarray:
        """(most components, K): their indices. A class with fewer repeats its last."""
        return self.sizes.cumsum() - self.sizes + self._is_own.cumsum(axis=0) - 1


@dataclass(frozen=True)
class Kernel:
    """Kernel ridge regression of the class indicators, on Nyström landmarks."""

    landmarks: np.ndarray  # (M, D)
    width: np.ndarray  # the distance at which the kernel has fallen to 1/e
    weights: np.ndarray  # (M, K)
    biases: np.ndarray  # (K,)
    floor: np.ndarray  # (K,), as a regression can fall below 0

    def logits(self, points: np.ndarray) -> np.ndarray:
        blocks = range(0, max(len(points), 1), KERNEL_ROWS)
        fitted = [self._kernel(points[at : at + KERNEL_ROWS]) @ self.weights for at in blocks]
        return np.log(np.maximum(np.concatenate(fitted) + self.biases, self.floor))

    def _kernel(self, points: np.ndarray) -> np.ndarray:
        """Return `laplace_kernel` to the landmarks, in fewer passes over the (N, M) values."""
        extended = np.column_stack([points, np.square(points).sum(axis=1), np.ones(len(points))])
        values = extended @ self._to_squares
        values.clip(self._tip / float(self.width) ** 2, LEAST_EXPONENT**2, out=values)
        return np.exp(np.negative(np.sqrt(values, out=values), out=values), out=values)

    @cached_property
    def _tip(self) -> float:
        return float((KERNEL_TIP * self.width) ** 2)

    @cached_property
    def _to_squares(self) -> np.ndarray:
        """The matrix that maps (x, |x|², 1) to (|x − landmark|² + tip) / width²."""
        norms = np.square(self.landmarks).sum(axis=1).astype(float)
        rows = [-2 * self.landmarks.T, np.ones(len(norms)), norms + self._tip]
        return np.ascontiguousarray(np.vstack(rows)) / float(self.width) ** 2


@dataclass(frozen=True)
class Trees:
    """The nodes of many trees in one numbering. Both children of a leaf are the leaf itself."""

    roots: np.ndarray
    columns: np.ndarray  # (nodes,)
    cuts: np.ndarray  # (nodes,); a value above the cut goes to the second child
    children: np.ndarray  # (nodes, 2)
    # What the leaves add to the classes, as the entries of a sparse matrix (nodes, K).
    value_nodes: np.ndarray
    value_classes: np.ndarray
    values: np.ndarray
    start: np.ndarray  # (K,), which the leaves' values are added to

    def totals(self, points: np.ndarray) -> np.ndarray:
        """Return (N, K): the sum of the leaves that each row reaches, and `start`."""
        leaves = self._leaves(points)
        if len(self.start) <= FEW_CLASSES:  # a sparse matrix takes long to make for one row
            values = self._values_by_class.take(
                leaves.reshape(len(points), len(self.roots)), axis=1
            )
            return values.sum(axis=2).T + self.start
        row_starts = np.arange(len(points) + 1) * len(self.roots)
        reached = sparse.csr_array(
            (np.ones(len(leaves), np.float32), leaves, row_starts),
            shape=(len(points), len(self.cuts)),
        )
        return (reached @ self._value_matrix).toarray() + self.start

    @cached_property
    def _value_matrix(self) -> sparse.csr_array:
        entries = (self.value_nodes, self.value_classes)
        return sparse.csr_array((self.values, entries), shape=(len(self.cuts), len(self.start)))

    @cached_property
    def _values_by_class(self) -> np.ndarray:
        return self._value_matrix.toarray().T.astype(float, order="C")  # (K, nodes)

    @cached_property
    def _edges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The columns, cuts and children, with node n at 2n and its two edges at 2n and 2n + 1.

        They have the types that NumPy would otherwise convert them to at every level.
        """
        columns, cuts = self.columns.astype(np.intp), self.cuts.astype(float)
        return columns.repeat(2), cuts.repeat(2), 2 * self.children.ravel().astype(np.intp)

    def _leaves(self, points: np.ndarray) -> np.ndarray:
        """Return (N · trees,): the leaf at which each row ends in each tree."""
        rows, width = points.shape
        values = points.astype(float, copy=False).ravel()
        columns, cuts, children = self._edges
        leaves = np.tile(2 * self.roots.astype(np.intp), rows)
        walking = np.arange(len(leaves))
        while len(walking):
            nodes = leaves[walking]
            row_starts = walking // len(self.roots) * width
            for _ in range(LEVELS_AT_ONCE):
                nodes = children[nodes + (values[row_starts + columns[nodes]] > cuts[nodes])]
            leaves[walking] = nodes
            walking = walking[children[nodes] != nodes]
        return leaves // 2


class Forest(Trees):
    """Trees whose leaves add up to probabilities."""

    def logits(self, points: np.ndarray) -> np.ndarray:
        return np.log(self.totals(points))

    def probabilities(self, points: np.ndarray) -> np.ndarray:
        totals = self.totals(points)
        return totals / totals.sum(axis=1, keepdims=True)


def without_gaps(values: np.ndarray) -> np.ndarray:
    """Values as a surrogate's trees take them: finite, with a missing one below all others."""
    farthest = 1e30
    finite = np.nan_to_num(values, nan=-farthest).clip(-farthest, farthest)
    return np.ascontiguousarray(finite, np.float32)


class Boosted(Trees):
    """Trees whose leaves add up to logits."""

    def logits(self, points: np.ndarray) -> np.ndarray:
        return self.totals(points)


Learner = Network | Mixture | Kernel | Forest | Boosted


@dataclass(frozen=True)
class View:
    """One preprocessing of the encoded features, and the learners that were fitted on it."""

    steps: tuple[Step, ...]
    learners: tuple[Learner, ...]

    def logits(self, points: np.ndarray) -> list[np.ndarray]:
        for step in self.steps:
            points = step(points)
        # How a matrix product rounds depends on a row's position. In float64, that stays far
        # below the precision of the float32 log ratios.
        points = points.astype(np.float64)
        return [learner.logits(points) for learner in self.learners]

    def pruned(self, kept: np.ndarray) -> "View":
        return View(self.steps, tuple(compress(self.learners, kept)))


@dataclass(frozen=True)
class SignalView:
    """A view of one reading of a signal, or of the encoded columns that are no part of it."""

    reads: np.ndarray  # one of the numbers in `signals`
    view: View


@dataclass(frozen=True)
class Inputs:
    """Some rows, with what all committees derive from them alike."""

    features: np.ndarray
    tokens: sparse.csr_array | None = None
    readings: Readings = ()

    def at(self, rows: slice | np.ndarray) -> "Inputs":
        tokens = None if self.tokens is None else self.tokens[rows]
        return Inputs(self.features[rows], tokens, tuple(each[rows] for each in self.readings))


@dataclass(frozen=True)
class TokenWeights:
    weights: np.ndarray  # (V, K), in half precision
    biases: np.ndarray


@dataclass(frozen=True)
class TokenView:
    """The sparse features, and the linear learners that were fitted on them."""

    vocabulary: Vocabulary
    learners: tuple[TokenWeights, ...]

    def logits(self, counts: sparse.csr_array) -> list[np.ndarray]:
        points = self.vocabulary(counts)
        used, columns = used_columns(points)  # few of very many weights
        shape = (points.shape[0], len(used))
        points = sparse.csr_array((points.data, columns, points.indptr), shape)
        return [points @ each.weights[used].astype(float) + each.biases for each in self.learners]


@dataclass(frozen=True)
class Pretrained:
    """A pretrained model, whose log probabilities are some of the features."""

    columns: np.ndarray  # (K,)
    priors: np.ndarray  # (K,)

    def log_ratios(self, features: np.ndarray) -> np.ndarray:
        return (features[:, self.columns] - np.log(self.priors)).T.astype(np.float32)


@dataclass(frozen=True)
class Committee:
    """The base learners of one fold, with their preprocessing."""

    encoding: Encoding
    views: tuple[View, ...]
    counts: np.ndarray  # (K,) training rows; the learners know only the classes that had any
    token_view: TokenView | None = None
    pretrained: Pretrained | None = None  # which counts as the last learner
    signal_views: tuple[SignalView, ...] = ()

    @property
    def sizes(self) -> list[int]:
        """How many learners each view has, then the view of the tokens, and each of a signal."""
        of_tokens = len(self.token_view.learners) if self.token_view else 0
        of_signal = [len(each.view.learners) for each in self.signal_views]
        return [*(len(view.learners) for view in self.views), of_tokens, *of_signal]

    def of_reading(self, reading: int) -> np.ndarray:
        """Return which learners see one of `signals.READINGS`, or else no signal at all."""
        of_signal = [each.reads.item() in (reading, OTHER_COLUMNS) for each in self.signal_views]
        return np.repeat([*[reading == AS_IT_IS] * len(self.views), True, *of_signal], self.sizes)

    def log_ratios(self, inputs: Inputs) -> np.ndarray:
        """Return (learners, K, N): the log of each learner's posterior over the class's prior."""
        features = inputs.features
        learners = sum(self.sizes)
        # A class that the training rows lack is ruled out.
        ratios = np.full((learners, len(self.counts), len(features)), LEAST_LOG_RATIO, np.float32)
        for first in range(0, len(features) if learners else 0, BLOCK_ROWS):
            rows = slice(first, first + BLOCK_ROWS)
            ratios[:, self.counts > 0, rows] = self._block_log_ratios(inputs.at(rows))
        if self.pretrained:
            return np.concatenate([ratios, self.pretrained.log_ratios(features)[None]])
        return ratios

    def pruned(self, kept: np.ndarray) -> Self:
        """Return the committee with only the learners for which `kept` is true."""
        parts = np.split(kept, np.cumsum(self.sizes))
        of_tokens, *of_signal, of_pretrained = parts[len(self.views) :]
        views = [
            view.pruned(is_kept)
            for view, is_kept in zip(self.views, parts[: len(self.views)], strict=True)
            if is_kept.any()
        ]
        signal_views = [
            SignalView(each.reads, each.view.pruned(is_kept))
            for each, is_kept in zip(self.signal_views, of_signal, strict=True)
            if is_kept.any()
        ]
        token_view = None
        if self.token_view and of_tokens.any():
            learners = tuple(compress(self.token_view.learners, of_tokens))
            token_view = replace(self.token_view, learners=learners)
        pretrained = self.pretrained if of_pretrained.any() else None
        return replace(
            self,
            views=tuple(views),
            token_view=token_view,
            pretrained=pretrained,
            signal_views=tuple(signal_views),
        )

    def _block_log_ratios(self, inputs: Inputs) -> np.ndarray:
        points = self.encoding(inputs.features)
        by_learner = [logits for view in self.views for logits in view.logits(points)]
        if self.token_view:
            by_learner += self.token_view.logits(inputs.tokens)
        for each in self.signal_views:
            by_learner += each.view.logits((points, *inputs.readings)[each.reads.item()])
        logits = np.array([each.T for each in by_learner])
        logits -= logits.max(axis=1, keepdims=True)  # SciPy's softmax is slow for one row
        normaliser = np.exp(logits).sum(axis=1, keepdims=True)
        counts = self.counts[self.counts > 0, None]
        return np.maximum(logits - np.log(normaliser * counts / counts.sum()), LEAST_LOG_RATIO)


@dataclass(frozen=True)
class Pooling:
    """The meta-learner: a logarithmic pool of the learners, with a term for label noise.

    p = (1 − noise) · softmax(log prior + bias + Σ weightₘ · log ratioₘ) + noise · prior

    Summing logarithms lets learners that each see a part of the signal add up to more than any
    one. The noise term lets a boundary be sharp although some labels on each side are wrong.
    """

    weights: np.ndarray  # (learners,), none below 0
    biases: np.ndarray  # (K,)
    noise: np.ndarray  # one number
    priors: np.ndarray  # (K,)

    def probabilities(self, log_ratios: np.ndarray) -> np.ndarray:
        """Return (N, K) from log ratios (learners, K, N)."""
        return self.softmax(self.logits(log_ratios))

    def logits(self, log_ratios: np.ndarray) -> np.ndarray:
        return self.biases + np.log(self.priors) + weighted_sum(self.weights, log_ratios)

    def softmax(self, logits: np.ndarray) -> np.ndarray:
        """Return the probabilities (N, K) for these logits, with the label noise."""
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return (1 - self.noise) * odds / odds.sum(axis=1, keepdims=True) + self.noise * self.priors


def weighted_sum(weights: np.ndarray, log_ratios: np.ndarray) -> np.ndarray:
    """Return (N, K). Unlike a matrix product, it rounds a row alike wherever that stands."""
    return (weights[:, None, None] * log_ratios).sum(axis=0).T


def quadratic_features(points: np.ndarray) -> np.ndarray:
    """Return the upper triangle of (x, 1)(x, 1)ᵀ for each point, as (features, N)."""
    extended = np.ones((points.shape[1] + 1, len(points)), points.dtype)
    extended[:-1] = points.T
    firsts, seconds = _upper_triangle(len(extended))
    products = extended.take(firsts, axis=0)
    products *= extended.take(seconds, axis=0)
    return products


_upper_triangle = cache(np.triu_indices)


def shifted_exp(logs: np.ndarray) -> np.ndarray:
    """Return exp(logs) over each column's largest, as in the log-sum-exp trick."""
    return np.exp(np.maximum(logs - logs.max(axis=0), LEAST_EXPONENT))


def squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return squared Euclidean distances (N, M), by one matrix product."""
    squares = points @ (-2 * others.T)
    squares += np.square(points).sum(axis=1, keepdims=True)
    squares += np.square(others).sum(axis=1)
    return np.maximum(squares, 0, out=squares)


def laplace_kernel(points: np.ndarray, landmarks: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Return exp(−distance / width), with a smooth tip where a root would magnify rounding."""
    values = squared_distances(points, landmarks)
    values += (KERNEL_TIP * width) ** 2
    np.sqrt(values, out=values)
    values /= -width
    return np.exp(np.maximum(values, LEAST_EXPONENT, out=values), out=values)
