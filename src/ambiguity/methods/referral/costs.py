"""The answer of least expected cost, where wrong answers cost more for some classes."""

from dataclasses import dataclass, field

import numpy as np
import scipy  # which loads `optimize` only when it is used
from scipy.special import log_softmax, softmax

LEAST_PROBABILITY = 1e-6  # a model's 0 is seldom meant as "never"
RIDGE = 0.5  # nats for a squared unit away from the model's own probabilities
LEAST_POWER = 0.01


@dataclass(frozen=True)
class Costs:
    """Costs mean something only beside true probabilities, so those are calibrated first.

    They become softmax(power · log p + biases), which for two classes is Platt's scaling. The
    default has no costs, and leaves the model's probabilities and answers as they are.
    """

    by_class: list[float] = field(default_factory=list)  # of a wrong answer for a case of it
    power: float = 1
    biases: list[float] = field(default_factory=list)

    @classmethod
    def fit(cls, by_class: list[float], probabilities: np.ndarray, labels: np.ndarray) -> "Costs":
        """From held-out probabilities (N, K). A label of -1 is a class that the model lacks."""
        logs = _logs(probabilities[labels >= 0])
        truth = labels[labels >= 0, None] == np.arange(len(by_class))
        unchanged = np.append(1.0, np.zeros(len(by_class)))

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            fitted = log_softmax(parameters[0] * logs + parameters[1:], axis=1)
            by_logit = np.exp(fitted) - truth
            moved = parameters - unchanged
            gradient = np.append((by_logit * logs).sum(), by_logit.sum(axis=0)) + RIDGE * moved
            return RIDGE / 2 * moved @ moved - fitted[truth].sum(), gradient

        bounds = [(LEAST_POWER, None)] + [(None, None)] * len(by_class)
        power, *biases = scipy.optimize.minimize(
            loss, unchanged, jac=True, bounds=bounds
        ).x.tolist()
        return cls(by_class, power, biases)

    def calibrated(self, probabilities: np.ndarray) -> np.ndarray:
        if not self.by_class:
            return probabilities
        return softmax(self.power * _logs(probabilities) + self.biases, axis=1)

    def stakes(self, calibrated: np.ndarray) -> np.ndarray:
        """Each class's share of the cost of answering none. The largest is the cheapest answer."""
        if not self.by_class:
            return calibrated
        weighted = calibrated * self.by_class
        return weighted / weighted.sum(axis=1, keepdims=True)


NO_COSTS = Costs()


def _logs(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities.clip(LEAST_PROBABILITY))
