"""From a model's predictions for rows that it has not seen, to a decider and its honest outcomes.

Calibration fits four things to those rows: a recalibration if one is asked for, the choice of
score, the rule, and the prediction sets. All four are cross-fitted: a row that helps to fit them is
decided by those of the other folds. So every row can calibrate, and every row can be reported.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ambiguity.checks import InputError
from ambiguity.core.decider import Decider
from ambiguity.core.predictions import Decisions, LabelledPredictions, Outcomes
from ambiguity.core.recalibration import Recalibration
from ambiguity.core.rule import as_answers, best_score, fit_rule, tightest_bounds
from ambiguity.core.safeguards import BatchCheck, RowCheck
from ambiguity.core.specs import RuleSpec
from ambiguity.datasets.dataset import Dataset, class_called
from ambiguity.datasets.splits import Provenance, row_folds, units_of
from ambiguity.methods.referral.cases import Answers, Risk
from ambiguity.methods.referral.sets import set_cutoffs
from ambiguity.models import given
from ambiguity.models.trained import Trained
from ambiguity.models.validation import Splits, ValidationScheme, current_rows, validation_scheme

FOLDS = 10
NO_FOLD = -1  # of a row that fits nothing, and of the decider that all folds fit


@dataclass(frozen=True)
class Calibrated:
    decider: Decider
    outcomes: Outcomes  # of the reported rows
    calibration: "Calibration"  # which can also tell what another risk would give


def calibrate(
    uncalibrated: Decider, data: Dataset, predictions: LabelledPredictions, spec: RuleSpec
) -> Calibrated:
    """Give a decider its checks on new data, its rule and its prediction sets.

    `predictions` are of rows of `data`, each from a model that did not learn from that row.
    """
    trained = uncalibrated.trained
    scheme = scheme_of(trained, data)
    spec = _with_class_names(spec, data)

    row_check, predictions = RowCheck.fit(trained, data, scheme, predictions)
    calibration = Calibration(replace(uncalibrated, row_check=row_check), data, predictions, spec)
    decider, outcomes = calibration.cross_fit(spec.risk)
    reference = calibration.cross_fitted[_is_in(scheme.reference, data, predictions)]
    decider = replace(decider, batch_check=BatchCheck.fit(trained, data, scheme, reference))

    if data.has_answers and trained.spec.method == "given" and not decider.recalibration:
        # Such answers got their probabilities from these very rows, in the order of confidence.
        honest = given.cross_fitted_probabilities(data, trained, FOLDS)[outcomes.predictions.rows]
        outcomes = replace(
            outcomes, predictions=replace(outcomes.predictions, probabilities=honest)
        )
    return Calibrated(decider, outcomes, calibration)


def scheme_of(trained: Trained, data: Dataset) -> ValidationScheme:
    return validation_scheme(data, trained.spec, learns=trained.facts.train_size > 0)


def reported(
    trained: Trained, data: Dataset, predictions: LabelledPredictions
) -> LabelledPredictions:
    """Those of the predictions that the figures are about."""
    is_reported = _is_in(scheme_of(trained, data).reported, data, predictions)
    if not is_reported.any():
        raise InputError(f"{data.name} has no labelled row in its test split.")
    return predictions[is_reported]


class Calibration:
    """The predictions with their roles and folds, from which deciders are fitted."""

    def __init__(
        self, uncalibrated: Decider, data: Dataset, predictions: LabelledPredictions, spec: RuleSpec
    ) -> None:
        self.scheme = scheme_of(uncalibrated.trained, data)
        self.novel_classes = _novel_classes(uncalibrated.trained, data)
        self._uncalibrated = uncalibrated
        self._predictions = predictions
        self._spec = spec
        self._reported = reported(uncalibrated.trained, data, predictions)
        self._is_selecting = _is_in(self.scheme.selection, data, predictions)
        self._is_calibrating = _is_in(self.scheme.calibration, data, predictions)
        # A few periods allow no test by groups, and their rule is an estimate anyway.
        self._has_groups = (
            predictions[self._is_calibrating].groups is not None
            and not Provenance.of(data.facts).periods
        )
        self._fixed_score = spec.score or ("doubt" if data.has_answers else None)

        is_fitted_on = self._is_selecting | self._is_calibrating
        self._folds = np.full(len(predictions), NO_FOLD)
        if is_fitted_on.any():
            rows = data.rows.iloc[predictions.rows[is_fitted_on]]
            self._folds[is_fitted_on] = row_folds(rows, FOLDS, seed=0)

    def cross_fit(self, risk: Risk) -> tuple[Decider, Outcomes]:
        """The decider for a risk, and the outcomes of the reported rows."""
        final = self._fit(risk)
        folds = self._folds[np.isin(self._predictions.rows, self._reported.rows)]
        predictions, decisions = [], []
        for fold in np.unique(folds):
            decider = final if fold == NO_FOLD else self._refit(final, without=fold)
            predictions.append(decider.recalibrated(self._reported[folds == fold]))
            decisions.append(decider.decide(predictions[-1]))
        joined = Outcomes(
            LabelledPredictions.concatenate(predictions), Decisions.concatenate(decisions)
        )
        return final, joined[np.argsort(joined.predictions.rows)]

    @cached_property
    def cross_fitted(self) -> LabelledPredictions:
        """All predictions, each after the recalibration that the other folds fit."""
        if not self._recalibrations:
            return self._predictions
        parts = [
            recalibration(self._predictions[self._folds == fold])
            for fold, recalibration in self._recalibrations.items()
        ]
        joined = LabelledPredictions.concatenate(parts)
        return joined[np.argsort(joined.rows)]

    def _fit(self, risk: Risk) -> Decider:
        """The decider that all calibration rows give."""
        versions = self._answers(without=NO_FOLD)
        spec = replace(self._spec, risk=risk)
        return replace(
            self._uncalibrated,
            recalibration=self._recalibrations.get(NO_FOLD),
            rule=fit_rule(versions, self._scores[NO_FOLD], spec, self.scheme.basis),
            set_cutoffs=self._set_cutoffs(versions),
        )

    def _refit(self, final: Decider, *, without: int) -> Decider:
        """The decider that the other folds would give, if they had as many rows as all folds.

        Whether anything is accepted at all is known of the final decider, and is not estimated.
        """
        assert final.rule
        versions = self._answers(without)
        rows = len(versions[0].labels)
        if not rows:
            return final
        rule = final.rule
        if rule.accepts_any:
            bounds = tightest_bounds(
                versions, rule.risk, size_factor=self._is_calibrating.sum() / rows
            )
            if bounds.threshold > -np.inf:
                rule = rule.with_bounds(bounds, self._scores[without], final.trained.classes)
        return replace(
            final,
            recalibration=self._recalibrations.get(without),
            rule=rule,
            set_cutoffs=self._set_cutoffs(versions),
        )

    def _answers(self, without: int) -> list[Answers]:
        """The calibration rows outside a fold, in each version that a rule must be safe on.

        A recalibration flatters the rows that it was fitted on, so the cross-fitted ones count.
        But those break ties that new rows will have, so the flattered ones count too.
        """
        rows = self._is_calibrating & self._is_outside(without)
        versions = [self.cross_fitted[rows]]
        if recalibration := self._recalibrations.get(without):
            versions.insert(0, recalibration(self._predictions[rows]))
        answers = [as_answers(version, self._scores[without]) for version in versions]
        return answers if self._has_groups else [replace(each, groups=None) for each in answers]

    def _set_cutoffs(self, versions: list[Answers]) -> np.ndarray | None:
        """The lowest that any version needs. Novel classes stand for those not yet seen."""
        labels = versions[0].labels
        if not len(labels):
            return None
        is_novel = pd.Index(versions[0].classes).isin(self.novel_classes)[labels]
        cutoffs = [
            set_cutoffs(
                answers.probabilities,
                np.where(is_novel, -1, labels),
                coverage=self._spec.coverage,
                by_class=self._spec.coverage_by_class,
            )
            for answers in versions
        ]
        return np.min(cutoffs, axis=0)

    @cached_property
    def _recalibrations(self) -> dict[int, Recalibration]:
        """By the fold that each leaves out. There are none unless they are asked for."""
        if not (self._spec.costs or self._spec.recalibrate):
            return {}
        costs = [self._spec.costs.get(name, 1.0) for name in self._predictions.classes]
        fitted = {}
        for fold in {NO_FOLD, *self._folds.tolist()}:
            others = self._predictions[self._is_calibrating & self._is_outside(fold)]
            fitted[fold] = Recalibration.fit(others.probabilities, others.labels, costs)
        return fitted

    @cached_property
    def _scores(self) -> dict[int, str]:
        """The score to refer by, by the fold that its choice leaves out."""
        return {
            fold: self._fixed_score
            or best_score(self.cross_fitted[self._is_selecting & self._is_outside(fold)])
            for fold in {NO_FOLD, *self._folds.tolist()}
        }

    def _is_outside(self, fold: int) -> np.ndarray:
        return (self._folds != fold) | (fold == NO_FOLD)


def _is_in(splits: Splits, data: Dataset, predictions: LabelledPredictions) -> np.ndarray:
    return np.isin(predictions.rows, current_rows(data, splits))


def _novel_classes(trained: Trained, data: Dataset) -> list[str]:
    """The classes of a single row or group, if the model learnt its classes from these data.

    As many new cases will be of classes that no one has seen (Good and Turing's estimate).
    """
    if not trained.facts.train_size:
        return []
    rows = data.rows.dropna(subset="label")
    units = units_of(rows).groupby(rows["label"]).nunique()
    return units.index[units == 1].tolist()


def _with_class_names(spec: RuleSpec, data: Dataset) -> RuleSpec:
    """The spec with its classes spelt as the data set spells them."""

    def respelt(numbers: dict[str, float]) -> dict[str, float]:
        return {class_called(name, data.classes, data.name): numbers[name] for name in numbers}

    risk = replace(spec.risk, by_class=respelt(spec.risk.by_class))
    return replace(spec, risk=risk, costs=respelt(spec.costs))
