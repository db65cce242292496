"""Fitted learners. `logits` maps points (N, D) to log probabilities (N, K), up to a term a row."""

from dataclasses import dataclass

import numpy as np

from ambiguity.limit.fitted.trees import Boosted, Forest

LEAST_EXPONENT = -30.0  # keeps out subnormal numbers, which are slow
TIP = 0.01  # of a bump's width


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


def products(points: np.ndarray) -> np.ndarray:
    """The upper triangle of (x, 1)(x, 1)ᵀ for each point, as (products, N)."""
    extended = np.ones((points.shape[1] + 1, len(points)), points.dtype)
    extended[:-1] = points.T
    return np.vstack([row * extended[first:] for first, row in enumerate(extended)])


def relative(logs: np.ndarray) -> np.ndarray:
    """Densities over each column's largest."""
    return np.exp(np.maximum(logs - logs.max(axis=0), LEAST_EXPONENT))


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


def squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(N, M), by one matrix product."""
    squares = points @ (-2 * others.T)
    squares += np.square(points).sum(axis=1, keepdims=True)
    squares += np.square(others).sum(axis=1)
    return np.maximum(squares, 0, out=squares)


def bumps(points: np.ndarray, landmarks: np.ndarray, width: np.ndarray) -> np.ndarray:
    """The Laplace kernel (N, M), with its tip rounded, where a root would magnify rounding."""
    values = squared_distances(points, landmarks)
    values += (TIP * width) ** 2
    np.sqrt(values, out=values)
    values /= -width
    return np.exp(np.maximum(values, LEAST_EXPONENT, out=values), out=values)


Learner = Network | Mixture | Kernel | Forest | Boosted
