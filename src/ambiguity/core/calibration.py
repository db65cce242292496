"""From a model's predictions for rows that it has not seen, to a decider and its honest outcomes.

Those rows fit up to four things: a calibration of the probabilities, the choice of score, the rule,
and the prediction sets. All are cross-fitted: they are fitted once more without each fold, and that
fit decides the fold's rows. So every row can calibrate, and every row can be reported.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ambiguity.checks import InputError
from ambiguity.core.cases import CasePooling, by_case, by_row
from ambiguity.core.decider import Decider
from ambiguity.core.predictions import Decisions, LabelledPredictions, Outcomes
from ambiguity.core.recalibration import Recalibration
from ambiguity.core.rule import Rule, as_answers, best_score, fit_rule, tightest_bounds
from ambiguity.core.safeguards import BatchCheck, RowCheck, share_of_twins
from ambiguity.core.specs import RuleSpec
from ambiguity.datasets.dataset import Dataset, class_called
from ambiguity.datasets.splits import Provenance, row_folds, units_of
from ambiguity.methods.referral.cases import Answers, Risk
from ambiguity.methods.referral.sets import set_cutoffs
from ambiguity.models import given
from ambiguity.models.trained import Trained
from ambiguity.models.validation import (
    SplitNames,
    ValidationScheme,
    current_rows,
    validation_scheme,
)

FOLDS = 10
MOST_STANDARD_ERRORS = 2  # by which a fold's accepted share may depart from the final rule's
NO_FOLD = -1  # A fit that leaves this out is the final one, and it decides the rows in no fold.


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
    spec = _with_class_names(spec, trained.classes, data.name)

    row_check, predictions = RowCheck.fit(trained, data, scheme, predictions)
    cases = uncalibrated.sampling.cases
    of_cases = by_case(predictions, data, cases)
    calibration = Calibration(replace(uncalibrated, row_check=row_check), data, of_cases, spec)
    decider, outcomes = calibration.cross_fit()
    unseen = by_row(calibration.cross_fitted, predictions.rows, data, cases)
    reference = unseen[_is_in(scheme.reference, data, predictions)]
    decider = replace(
        decider,
        batch_check=BatchCheck.fit(trained, data, scheme, reference),
        repeat_share=share_of_twins(trained, data, scheme),
    )
    return Calibrated(decider, outcomes, calibration)


def scheme_of(trained: Trained, data: Dataset) -> ValidationScheme:
    return validation_scheme(data, trained.spec, learns=trained.facts.train_size > 0)


def case_pooling(
    trained: Trained, data: Dataset, predictions: LabelledPredictions, per: str
) -> CasePooling:
    """As the rows show it that also choose the score."""
    is_selecting = _is_in(scheme_of(trained, data).selection, data, predictions)
    return CasePooling.fit(predictions[is_selecting], data, per)


def reported(
    trained: Trained, data: Dataset, predictions: LabelledPredictions
) -> LabelledPredictions:
    """Those of the predictions that the figures are about."""
    is_reported = _is_in(scheme_of(trained, data).reported, data, predictions)
    if not is_reported.any():
        raise InputError(f"{data.name} has no labelled row in its test split.")
    return predictions[is_reported]


class Calibration:
    """The predictions with their roles and folds, from which a decider is fitted for any risk."""

    def __init__(
        self, uncalibrated: Decider, data: Dataset, predictions: LabelledPredictions, spec: RuleSpec
    ) -> None:
        self.scheme = scheme_of(uncalibrated.trained, data)
        self.novel_classes = _novel_classes(uncalibrated.trained, data)
        self._uncalibrated = uncalibrated
        self._data = data
        self._predictions = predictions
        self._spec = spec
        self._is_selecting = _is_in(self.scheme.selection, data, predictions)
        self._is_calibrating = _is_in(self.scheme.calibration, data, predictions)
        self._is_reported = _is_in(self.scheme.reported, data, predictions)

        is_fitted_on = self._is_selecting | self._is_calibrating
        self._folds = np.full(len(predictions), NO_FOLD)
        if is_fitted_on.any():
            rows = data.rows.iloc[predictions.rows[is_fitted_on]]
            self._folds[is_fitted_on] = row_folds(rows, FOLDS, seed=0)
        self._every_fold = sorted({NO_FOLD, *self._folds.tolist()})

    def cross_fit(self) -> tuple[Decider, Outcomes]:
        """The final decider, and the outcomes of the reported rows."""
        rule = self.rule_for(self._spec.risk)
        final = replace(
            self._uncalibrated,
            recalibration=self._recalibrations.get(NO_FOLD),
            rule=rule,
            set_cutoffs=self._set_cutoffs(without=NO_FOLD),
        )
        predictions = self.cross_fitted[self._is_reported]
        folds = self._folds[self._is_reported]
        (accepted,) = self.accepted_by([rule])
        parts = []
        for fold in np.unique(folds):
            cutoffs = self._set_cutoffs(without=fold)
            decider = final if cutoffs is None else replace(final, set_cutoffs=cutoffs)
            own = folds == fold
            parts.append(decider.decide(predictions[own], is_sure=accepted[own]))
        in_order = np.argsort(np.argsort(folds, kind="stable"))
        return final, Outcomes(predictions, Decisions.concatenate(parts)[in_order])

    def rule_for(self, risk: Risk) -> Rule:
        """The rule that all calibration rows give for an aim."""
        versions = self._as_answers(self._versions(NO_FOLD), self._scores[NO_FOLD], risk)
        spec = replace(self._spec, risk=risk)
        return fit_rule(versions, self._scores[NO_FOLD], spec, self.scheme.basis)

    def accepted_by(self, rules: Sequence[Rule]) -> np.ndarray:
        """Which reported rows each of some final rules accepts when it is cross-fitted: (R, N)."""
        folds = self._folds[self._is_reported]
        as_final = self._calibrated(self._is_reported, without=NO_FOLD)
        by_final_rules = np.array([rule.accepts(as_final) for rule in rules])
        accepted = by_final_rules.copy()
        for fold in np.unique(folds[folds != NO_FOLD]):
            versions = self._versions(without=fold)
            predictions = self._calibrated(self._is_reported, without=fold)
            own = folds == fold
            for index, rule in enumerate(rules):
                by_fold_rule = self._refit(rule, versions, self._scores[fold]).accepts(predictions)
                accepted[index, own] = _limit_departure(
                    by_final_rules[index], by_fold_rule, as_final.weighted_confidence
                )[own]
        return accepted & as_final.is_familiar

    @cached_property
    def cross_fitted(self) -> LabelledPredictions:
        """All predictions, each with its probabilities as the other folds calibrate them."""
        parts = [self._calibrated(self._folds == fold, without=fold) for fold in self._every_fold]
        joined = LabelledPredictions.concatenate(parts)
        return joined[np.argsort(joined.rows)]

    def _refit(self, final: Rule, versions: list[LabelledPredictions], score: str) -> Rule:
        """The rule that some of the calibration rows would give, were they as many as all.

        That the final rule accepts something, or nothing, is known and needs no estimate. So it
        stands where the two disagree about that.
        """
        rows = len(versions[0])
        if not (rows and final.accepts_any):
            return final
        answers = self._as_answers(versions, score, final.risk)
        bounds = tightest_bounds(answers, final.risk, self._is_calibrating.sum() / rows)
        if bounds.threshold == -np.inf:
            return final
        return final.with_bounds(bounds, score, versions[0].classes)

    def _versions(self, without: int) -> list[LabelledPredictions]:
        """The calibration rows outside a fold, in each version that a rule must be safe on.

        There is one version, unless the probabilities are recalibrated. That fit is optimistic in
        sample, so the rule must also be safe on the cross-fitted version. Nor would that one do
        alone: it gives rows with equal probabilities unequal scores, so that a threshold could pass
        on a part of them and then accept all such new rows.
        """
        rows = self._is_calibrating & self._is_outside(without)
        versions = [self._calibrated(rows, without=without)]
        if self._recalibrations:
            versions.append(self.cross_fitted[rows])
        return versions

    def _as_answers(
        self, versions: list[LabelledPredictions], score: str, risk: Risk
    ) -> list[Answers]:
        answers = [as_answers(version, score, risk) for version in versions]
        if Provenance.of(self._data.facts).periods:  # too few to test, and it is an estimate anyway
            return [replace(each, groups=None) for each in answers]
        return answers

    def _set_cutoffs(self, *, without: int) -> np.ndarray | None:
        """The lowest that any version needs. Novel classes stand for those not yet seen."""
        versions = self._versions(without)
        labels = versions[0].labels
        if not len(labels):
            return None
        is_novel = pd.Index(versions[0].classes).isin(self.novel_classes)[labels]
        cutoffs = [
            set_cutoffs(
                version.probabilities,
                np.where(is_novel, -1, labels),
                coverage=self._spec.coverage,
                by_class=self._spec.coverage_by_class,
            )
            for version in versions
        ]
        return np.min(cutoffs, axis=0)

    def _calibrated(self, rows: np.ndarray, *, without: int) -> LabelledPredictions:
        """Some predictions, with their probabilities as all folds but one calibrate them."""
        predictions = self._before_recalibration(rows, without=without)
        recalibration = self._recalibrations.get(without)
        return recalibration(predictions) if recalibration else predictions

    def _before_recalibration(self, rows: np.ndarray, *, without: int) -> LabelledPredictions:
        predictions = self._predictions[rows]
        if without not in self._answering_models or not len(predictions):
            return predictions
        assert self._data.given
        answers = self._data.given.at(predictions.rows)
        model = self._answering_models[without]
        return predictions.with_probabilities(given.probabilities_of(answers, model))

    @cached_property
    def _answering_models(self) -> dict[int, Trained]:
        """For mere answers, whose probabilities these rows fit: the model without each fold."""
        trained = self._uncalibrated.trained
        if not (self._data.has_answers and trained.spec.method == "given"):
            return {}
        rows = self._predictions.rows
        return {
            fold: given.refitted(self._data, trained, without=rows[~self._is_outside(fold)])
            for fold in self._every_fold
        }

    @cached_property
    def _recalibrations(self) -> dict[int, Recalibration]:
        """The recalibration without each fold, if one is asked for."""
        if not (self._spec.costs or self._spec.recalibrate):
            return {}
        costs = [self._spec.costs.get(name, 1.0) for name in self._predictions.classes]
        fitted = {}
        for fold in self._every_fold:
            rows = self._is_calibrating & self._is_outside(fold)
            others = self._before_recalibration(rows, without=fold)
            fitted[fold] = Recalibration.fit(others.probabilities, others.labels, costs)
        return fitted

    @cached_property
    def _scores(self) -> dict[int, str]:
        """The score to refer by, as it is chosen without each fold."""
        if self._spec.score or self._answering_models:
            return dict.fromkeys(self._every_fold, self._spec.score or "doubt")
        return {
            fold: best_score(self.cross_fitted[self._is_selecting & self._is_outside(fold)])
            for fold in self._every_fold
        }

    def _is_outside(self, fold: int) -> np.ndarray:
        return (self._folds != fold) | (fold == NO_FOLD)


def _limit_departure(
    by_final_rule: np.ndarray, by_fold_rule: np.ndarray, confidence: np.ndarray
) -> np.ndarray:
    """Which rows a fold's rule accepts, as far as that speaks for the final rule.

    One error can end a sequence of tests, so a fold's rule may accept far more or less than the
    final one. But the share that the final rule accepts is known without any label. So only the
    rows nearest to its boundary may change sides, as many as chance could move that share by.
    """
    share = by_final_rule.mean()
    standard_error = np.sqrt(max(share * (1 - share) * len(confidence), 1))  # in rows
    most = math.ceil(MOST_STANDARD_ERRORS * standard_error)
    gained = np.flatnonzero(by_fold_rule & ~by_final_rule)
    lost = np.flatnonzero(by_final_rule & ~by_fold_rule)
    accepted = by_final_rule.copy()
    accepted[gained[np.argsort(-confidence[gained], kind="stable")[:most]]] = True
    accepted[lost[np.argsort(confidence[lost], kind="stable")[:most]]] = False
    return accepted


def _is_in(splits: SplitNames, data: Dataset, predictions: LabelledPredictions) -> np.ndarray:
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


def _with_class_names(spec: RuleSpec, classes: list[str], dataset: str) -> RuleSpec:
    """The spec with its classes spelt as the model spells them."""

    def respelt(numbers: dict[str, float]) -> dict[str, float]:
        return {class_called(name, classes, dataset): numbers[name] for name in numbers}

    only = dict.fromkeys(class_called(name, classes, dataset) for name in spec.risk.only)
    risk = replace(spec.risk, by_class=respelt(spec.risk.by_class), only=list(only))
    return replace(spec, risk=risk, costs=respelt(spec.costs))
