"""Fitted learners, the committee of one fold, and how its evidence is pooled into one opinion."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
from scipy import sparse

from ambiguity.methods.encoding import Encoding
from ambiguity.methods.stack.steps import Step
from ambiguity.methods.stack.tokens import Vocabulary

MOST_EVIDENCE = 12.0  # nats against a class; a wrong model can be wrong by thousands
BLOCK_ROWS = 512


LEAST_EXPONENT = -30.0  # keeps out subnormal numbers, which are slow
BUMP_TIP = 0.01  # of a bump's width

FEW_CLASSES = 4
LEVELS_AT_ONCE = 4  # walked before the rows that have reached a leaf are set aside


@dataclass(frozen=True)
class Network:
    """A perceptron with SiLU between its layers. With one layer, it is a linear model."""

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
    """A mixture of normal distributions for each class."""

    coefficients: np.ndarray  # (components, products): of each weighted log density
    sizes: np.ndarray  # (K,) components of each class
    log_priors: np.ndarray

    def logits(self, points: np.ndarray) -> np.ndarray:
        by_component = self.coefficients @ products(points)
        by_class = np.split(by_component, self.sizes.cumsum()[:-1])
        densities = [logs.max(axis=0) + np.log(relative(logs).sum(axis=0)) for logs in by_class]
        return np.transpose(densities) + self.log_priors


@dataclass(frozen=True)
class Kernel:
    """Each class's probability as a weighted sum of bumps around landmarks."""

    landmarks: np.ndarray  # (M, D)
    width: np.ndarray  # the distance at which a bump has fallen to 1/e
    weights: np.ndarray  # (M, K)
    biases: np.ndarray  # (K,)
    floor: np.ndarray  # (K,), as a sum of bumps can fall below 0

    def logits(self, points: np.ndarray) -> np.ndarray:
        fitted = bumps(points, self.landmarks, self.width) @ self.weights + self.biases
        return np.log(np.maximum(fitted, self.floor))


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
        """(N, K)"""
        leaves = self._leaves(points)
        if len(self.start) <= FEW_CLASSES:  # a sparse matrix takes long to make for one row
            values = self._dense_values[leaves].reshape(len(points), len(self.roots), -1)
            return values.sum(axis=1, dtype=float) + self.start
        row_starts = np.arange(len(points) + 1) * len(self.roots)
        reached = sparse.csr_array(
            (np.ones(len(leaves), np.float32), leaves, row_starts),
            shape=(len(points), len(self.cuts)),
        )
        return (reached @ self._value_matrix).toarray() + self.start

    @cached_property
    def _value_matrix(self) -> sparse.csr_array:
        places = (self.value_nodes, self.value_classes)
        return sparse.csr_array((self.values, places), shape=(len(self.cuts), len(self.start)))

    @cached_property
    def _dense_values(self) -> np.ndarray:
        return self._value_matrix.toarray()

    def _leaves(self, points: np.ndarray) -> np.ndarray:
        """(N · trees,): the leaf at which each row ends in each tree."""
        rows, width = points.shape
        values = points.ravel()
        children = self.children.ravel()
        leaves = np.tile(self.roots, rows)
        walking = np.arange(len(leaves))
        while len(walking):
            nodes = leaves[walking]
            row_starts = walking // len(self.roots) * width
            for _ in range(LEVELS_AT_ONCE):
                above = values.take(row_starts + self.columns.take(nodes)) > self.cuts.take(nodes)
                nodes = children.take(2 * nodes + above)
            leaves[walking] = nodes
            walking = walking[children.take(2 * nodes) != nodes]
        return leaves


class Forest(Trees):
    """Trees whose leaves add up to probabilities."""

    def logits(self, points: np.ndarray) -> np.ndarray:
        return np.log(self.totals(points))


class Boosted(Trees):
    """Trees whose leaves add up to logits."""

    def logits(self, points: np.ndarray) -> np.ndarray:
        return self.totals(points)


Learner = Network | Mixture | Kernel | Forest | Boosted


@dataclass(frozen=True)
class View:
    """One way to look at the encoded features, and the learners that look at them so."""

    steps: tuple[Step, ...]
    learners: tuple[Learner, ...]

    def logits(self, points: np.ndarray) -> list[np.ndarray]:
        for step in self.steps:
            points = step(points)
        # How a matrix product rounds depends on a row's place in it. In float64, that stays far
        # below the precision of the float32 evidence.
        points = points.astype(np.float64)
        return [learner.logits(points) for learner in self.learners]


@dataclass(frozen=True)
class TokenWeights:
    weights: np.ndarray  # (V, K), in half precision
    biases: np.ndarray


@dataclass(frozen=True)
class TokenView:
    """The sparse features, and the linear learners that look at them."""

    vocabulary: Vocabulary
    learners: tuple[TokenWeights, ...]

    def logits(self, counts: sparse.csr_array) -> list[np.ndarray]:
        points = self.vocabulary(counts)
        used, places = np.unique(points.indices, return_inverse=True)  # few of very many weights
        points = sparse.csr_array(
            (points.data, places, points.indptr), (counts.shape[0], len(used))
        )
        return [points @ own.weights[used].astype(float) + own.biases for own in self.learners]


@dataclass(frozen=True)
class Opinion:
    """A pretrained model's, which some features hold as the logarithms of its probabilities."""

    columns: np.ndarray  # (K,)
    priors: np.ndarray  # (K,)

    def evidence(self, features: np.ndarray) -> np.ndarray:
        return (features[:, self.columns] - np.log(self.priors)).T.astype(np.float32)


@dataclass(frozen=True)
class Committee:
    """All that was fitted on one fold's training rows."""

    encoding: Encoding
    views: tuple[View, ...]
    counts: np.ndarray  # (K,) training rows; the learners know only the classes that had any
    token_view: TokenView | None = None
    opinion: Opinion | None = None  # which counts as the last learner

    @property
    def sizes(self) -> list[int]:
        """How many learners each view has, and last the view of the tokens."""
        of_tokens = len(self.token_view.learners) if self.token_view else 0
        return [*(len(view.learners) for view in self.views), of_tokens]

    def evidence(self, features: np.ndarray, tokens: sparse.csr_array | None = None) -> np.ndarray:
        """(learners, K, N): the log of each learner's probability over the class's prior."""
        learners = sum(self.sizes)
        # A class that the training rows lack is ruled out.
        evidence = np.full((learners, len(self.counts), len(features)), -MOST_EVIDENCE, np.float32)
        for first in range(0, len(features) if learners else 0, BLOCK_ROWS):
            rows = slice(first, first + BLOCK_ROWS)
            own = None if tokens is None else tokens[rows]
            evidence[:, self.counts > 0, rows] = self._block_evidence(features[rows], own)
        if self.opinion:
            return np.concatenate([evidence, self.opinion.evidence(features)[None]])
        return evidence

    def keeping(self, kept: np.ndarray) -> Self:
        """Without the learners whose flag in `kept` is false."""
        *of_views, of_tokens, of_opinion = np.split(kept, np.cumsum(self.sizes))
        views = [
            View(view.steps, tuple(compress(view.learners, flags)))
            for view, flags in zip(self.views, of_views, strict=True)
        ]
        token_view = None
        if self.token_view and of_tokens.any():
            learners = tuple(compress(self.token_view.learners, of_tokens))
            token_view = replace(self.token_view, learners=learners)
        used = tuple(view for view in views if view.learners)
        opinion = self.opinion if of_opinion.any() else None
        return replace(self, views=used, token_view=token_view, opinion=opinion)

    def _block_evidence(self, features: np.ndarray, tokens: sparse.csr_array | None) -> np.ndarray:
        points = self.encoding(features)
        by_learner = [own for view in self.views for own in view.logits(points)]
        if self.token_view:
            by_learner += self.token_view.logits(tokens)
        logits = np.array([own.T for own in by_learner])
        counts = self.counts[self.counts > 0, None]
        logits -= logits.max(axis=1, keepdims=True)  # SciPy's softmax is slow for one row
        evidence = logits - np.log(
            np.exp(logits).sum(axis=1, keepdims=True) * counts / counts.sum()
        )
        return np.maximum(evidence, -MOST_EVIDENCE)


@dataclass(frozen=True)
class Pooling:
    """p = (1 − noise) · softmax(log prior + bias + Σ weightₘ · evidenceₘ) + noise · prior

    Summing logarithms lets learners that each see a part of the signal add up to more than any
    one. The noise term lets a boundary be sharp although some labels on each side are wrong.
    """

    weights: np.ndarray  # (learners,), none below 0
    biases: np.ndarray  # (K,)
    noise: np.ndarray  # one number
    priors: np.ndarray  # (K,)

    def probabilities(self, evidence: np.ndarray, offsets: np.ndarray | float = 0) -> np.ndarray:
        """(N, K) from evidence (learners, K, N), and any `offsets` (N, K) of the logits."""
        logits = self.biases + np.log(self.priors) + weighed_sum(self.weights, evidence) + offsets
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return (1 - self.noise) * odds / odds.sum(axis=1, keepdims=True) + self.noise * self.priors


def weighed_sum(weights: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """(N, K). Unlike a matrix product, it rounds a row alike wherever that stands."""
    return (weights[:, None, None] * evidence).sum(axis=0).T


def products(points: np.ndarray) -> np.ndarray:
    """The upper triangle of (x, 1)(x, 1)ᵀ for each point, as (products, N)."""
    extended = np.ones((points.shape[1] + 1, len(points)), points.dtype)
    extended[:-1] = points.T
    return np.vstack([row * extended[first:] for first, row in enumerate(extended)])


def relative(logs: np.ndarray) -> np.ndarray:
    """Densities over each column's largest."""
    return np.exp(np.maximum(logs - logs.max(axis=0), LEAST_EXPONENT))


def squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(N, M), by one matrix product."""
    squares = points @ (-2 * others.T)
    squares += np.square(points).sum(axis=1, keepdims=True)
    squares += np.square(others).sum(axis=1)
    return np.maximum(squares, 0, out=squares)


def bumps(points: np.ndarray, landmarks: np.ndarray, width: np.ndarray) -> np.ndarray:
    """The Laplace kernel (N, M), with its tip rounded, where a root would magnify rounding."""
    values = squared_distances(points, landmarks)
    values += (BUMP_TIP * width) ** 2
    np.sqrt(values, out=values)
    values /= -width
    return np.exp(np.maximum(values, LEAST_EXPONENT, out=values), out=values)
