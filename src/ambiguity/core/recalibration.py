"""Recalibrated probabilities, and the answer of least expected cost, which needs those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
import scipy  # which loads `optimize` only when it is used
from scipy.special import log_softmax, softmax

from ambiguity.core.predictions import Predictions
from ambiguity.methods.scoring.evaluation import probability_of

LEAST_PROBABILITY = 1e-6  # a model's 0 is seldom meant as "never"
RIDGE = 0.5  # nats for a squared unit away from the model's own probabilities
LEAST_SLOPE = 0.01

AnyPredictions = TypeVar("AnyPredictions", bound=Predictions)


@dataclass(frozen=True)
class Recalibration:
    """Probabilities p become softmax(slope · log p + intercepts).

    That is temperature scaling with an intercept for each class, and Platt's scaling for two.
    """

    costs: list[float]  # of a wrong answer for a case of each class
    slope: float
    intercepts: list[float]

    @classmethod
    def fit(cls, probabilities: np.ndarray, labels: np.ndarray, costs: Sequence[float]) -> Self:
        """By penalised maximum likelihood. A label of -1 is a class that the model lacks."""
        logs = _logs(probabilities[labels >= 0])
        one_hot = labels[labels >= 0, None] == np.arange(len(costs))
        identity = np.append(1.0, np.zeros(len(costs)))

        def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            fitted = log_softmax(parameters[0] * logs + parameters[1:], axis=1)
            residuals = np.exp(fitted) - one_hot
            moved = parameters - identity
            loss = RIDGE / 2 * moved @ moved - fitted[one_hot].sum()
            return loss, np.append((residuals * logs).sum(), residuals.sum(axis=0)) + RIDGE * moved

        bounds = [(LEAST_SLOPE, None)] + [(None, None)] * len(costs)
        best = scipy.optimize.minimize(loss_and_gradient, identity, jac=True, bounds=bounds)
        slope, *intercepts = best.x.tolist()
        return cls(list(costs), slope, intercepts)

    def __call__(self, predictions: AnyPredictions) -> AnyPredictions:
        """The predictions with new probabilities and answers. An answer that is no class stays."""
        probabilities = self.probabilities(predictions.probabilities)
        weighted = self.cost_weighted(probabilities)
        predicted = np.where(predictions.predicted < 0, -1, weighted.argmax(axis=1))
        answered = replace(predictions, predicted=predicted).with_probabilities(probabilities)
        return replace(answered, weighted_confidence=probability_of(predicted, weighted))

    def probabilities(self, uncalibrated: np.ndarray) -> np.ndarray:
        return softmax(self.slope * _logs(uncalibrated) + self.intercepts, axis=1)

    def cost_weighted(self, probabilities: np.ndarray) -> np.ndarray:
        """Probabilities times costs, scaled to sum to 1. The largest is the cheapest answer."""
        weighted = probabilities * self.costs
        return weighted / weighted.sum(axis=1, keepdims=True)


def _logs(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities.clip(LEAST_PROBABILITY))
