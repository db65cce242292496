"""One prediction for each case of several rows, from the evidence of them all."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from ambiguity.core.predictions import LabelledPredictions, Predictions
from ambiguity.core.recalibration import AnyPredictions
from ambiguity.datasets.cases import case_codes
from ambiguity.datasets.dataset import Dataset
from ambiguity.methods.scoring import evaluation
from ambiguity.methods.scoring.condensed import condense
from ambiguity.methods.scoring.scores import SCORES

CORRELATIONS = (1, 0.8, 0.6, 0.4, 0.2, 0.1, 0.03, 0)  # of equally good ones, the first is taken
LEAST_PROBABILITY = 1e-6  # so that no single row rules a class out


@dataclass(frozen=True)
class CasePooling:
    """A logarithmic opinion pool, in which a case's n rows count as n / (1 + (n − 1) ρ).

    That is their effective sample size at the intraclass correlation ρ. Copies of one row then
    add nothing, and independent rows multiply their likelihood ratios.
    """

    per: str  # the column that names the cases
    correlation: float
    priors: list[float]  # (K,) the model's mean probabilities

    @classmethod
    def fit(cls, predictions: LabelledPredictions, data: Dataset, per: str) -> Self:
        """With the correlation that gives these rows' cases the lowest log loss."""
        classes = len(predictions.classes)
        if not len(predictions):
            return cls(per, CORRELATIONS[0], [1 / classes] * classes)
        priors = predictions.probabilities.mean(axis=0).clip(LEAST_PROBABILITY).tolist()
        codes = case_codes(data.rows.iloc[predictions.rows], per)
        labels = predictions.labels[_first_rows(codes)]

        def loss(pooling: Self) -> float:
            pooled = pooling.probabilities(predictions.probabilities, codes)
            return evaluation.log_loss(evaluation.probability_of(labels, pooled))

        return min((cls(per, each, priors) for each in CORRELATIONS), key=loss)

    def probabilities(self, of_rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Those (C, K) of the cases. `codes` are the rows' `case_codes`."""
        log_priors = np.log(self.priors)
        log_ratios = np.log(of_rows.astype(float).clip(LEAST_PROBABILITY)) - log_priors
        sums = pd.DataFrame(log_ratios).groupby(codes).sum().to_numpy()
        design_effects = 1 + (np.bincount(codes) - 1) * self.correlation
        return softmax(log_priors + sums / design_effects[:, None], axis=1)

    def pooled(self, predictions: AnyPredictions, codes: np.ndarray) -> AnyPredictions:
        """Each case's first row, with the prediction of them all.

        A score that needs passes is the mean of the rows'. One unfamiliar row makes its case so.
        """
        if not len(predictions):
            return predictions
        probabilities = self.probabilities(predictions.probabilities, codes)
        whole = Predictions.from_samples(condense(probabilities[:, None]), predictions.classes, 1)
        for name in (name for name, score in SCORES.items() if score.needs != "mean"):
            whole.scores[name] = np.bincount(codes, predictions.scores[name]) / np.bincount(codes)
        reasons = pd.Series(predictions.unfamiliar_because, dtype=object).groupby(codes).max()
        return replace(
            predictions[_first_rows(codes)],
            probabilities=whole.probabilities,
            predicted=whole.predicted,
            scores=whole.scores,
            weighted_confidence=whole.weighted_confidence,
            unfamiliar_because=reasons.to_numpy(object, copy=True),
        )


def by_case(
    predictions: LabelledPredictions, data: Dataset, pooling: CasePooling | None
) -> LabelledPredictions:
    """The predictions for a data set's cases. Without a `pooling`, each row is one."""
    if pooling is None:
        return predictions
    return pooling.pooled(predictions, case_codes(data.rows.iloc[predictions.rows], pooling.per))


def by_row(
    of_cases: LabelledPredictions, rows: np.ndarray, data: Dataset, pooling: CasePooling | None
) -> LabelledPredictions:
    """The `rows` that `by_case` pooled, each with its case's prediction, as `predict` has them."""
    if pooling is None:
        return of_cases
    return replace(of_cases[case_codes(data.rows.iloc[rows], pooling.per)], rows=rows)


def _first_rows(codes: np.ndarray) -> np.ndarray:
    return np.unique(codes, return_index=True)[1]
