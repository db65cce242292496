"""The learners of one fold, and how their evidence is pooled into one opinion."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np
from scipy.special import log_softmax, softmax

from ambiguity.limit.fitted.learners import Learner
from ambiguity.limit.fitted.steps import Encoding, Step

MOST_EVIDENCE = 12.0  # nats against a class; a wrong model can be wrong by thousands
BLOCK_ROWS = 512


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
class Committee:
    """All that was fitted on one fold's training rows."""

    encoding: Encoding
    views: tuple[View, ...]
    counts: np.ndarray  # (K,) training rows; the learners know only the classes that had any

    def evidence(self, features: np.ndarray) -> np.ndarray:
        """(learners, K, N): the log of each learner's probability over the class's prior."""
        learners = sum(len(view.learners) for view in self.views)
        # A class that the training rows lack is ruled out.
        evidence = np.full((learners, len(self.counts), len(features)), -MOST_EVIDENCE, np.float32)
        if not learners:
            return evidence
        for first in range(0, len(features), BLOCK_ROWS):
            rows = slice(first, first + BLOCK_ROWS)
            evidence[:, self.counts > 0, rows] = self._block_evidence(features[rows])
        return evidence

    def keeping(self, kept: np.ndarray) -> Self:
        """Without the learners whose flag in `kept` is false."""
        ends = np.cumsum([len(view.learners) for view in self.views])
        views = [
            View(view.steps, tuple(compress(view.learners, flags)))
            for view, flags in zip(self.views, np.split(kept, ends[:-1]), strict=True)
        ]
        return replace(self, views=tuple(view for view in views if view.learners))

    def _block_evidence(self, features: np.ndarray) -> np.ndarray:
        points = self.encoding(features)
        logits = np.array([own.T for view in self.views for own in view.logits(points)])
        counts = self.counts[self.counts > 0, None]
        evidence = log_softmax(logits, axis=1) - np.log(counts / counts.sum())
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

    def probabilities(self, evidence: np.ndarray) -> np.ndarray:
        """(N, K) from evidence (learners, K, N)."""
        logits = np.tile(self.biases + np.log(self.priors), (evidence.shape[2], 1))
        for weight, own in zip(self.weights, evidence, strict=True):
            logits += weight * own.T
        return (1 - self.noise) * softmax(logits, axis=1) + self.noise * self.priors
