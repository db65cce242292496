"""The figures of a run on one test set, which make its row of the table `uncertainty`."""

import json
import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.checks import counted
from ambiguity.core.alternatives import Alternative, alternatives
from ambiguity.core.batches import promise_verdict
from ambiguity.core.calibration import Calibrated
from ambiguity.core.decider import Decider
from ambiguity.core.predictions import LabelledPredictions, Outcomes
from ambiguity.core.rule import Rule, as_answers
from ambiguity.core.safeguards import ignoring_shift
from ambiguity.core.specs import RunKeys
from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.splits import Provenance, units_of
from ambiguity.methods.intervals import UNKNOWN, Estimate, proportion
from ambiguity.methods.referral import operating
from ambiguity.methods.referral.cases import group_weighted_error
from ambiguity.methods.scoring import evaluation
from ambiguity.methods.shift.batches import Shift, ShiftVerdict
from ambiguity.models.trained import Trained

AUGMENTATIONS = {"flip": "horizontal flips", "shift": "shifts"}
# Runs that agree in these columns differ only in their seed.
SETTING = ["name", "test_set", "dropout", "train_fraction", "class_fraction"]


@dataclass(frozen=True, kw_only=True)
class Performance(RunKeys):
    """How a run's model does on one test set."""

    train_size: int
    epochs: int
    trained_on: str
    passes: int
    bins: int
    folds: int
    test_size: int
    accuracy: float
    accuracy_low: float  # of a 95% interval, with groups as the independent units
    accuracy_high: float
    balanced_accuracy: float
    commonest_share: float
    nll: float
    brier: float
    ece: float
    test_split_accuracy: float
    unknown_labels: int
    # Where the data have a few recurring groups, and `accuracy` is for the known ones.
    new_site_accuracy: float = math.nan
    new_site_accuracy_low: float = math.nan
    new_site_accuracy_high: float = math.nan
    per: str = ""  # the column whose rows with one value are one case
    finetuning: str = ""  # how a pretrained network was trained on, in words
    learners: str = ""  # the kinds that have weight in a stack, with commas between them


@dataclass(frozen=True, kw_only=True)
class RuleValidation(Rule):
    """A rule, and what it does on some labelled rows. A share of no cases is None."""

    referral_test_size: int
    accepted: float | None
    accepted_error: float | None
    accepted_error_by_group: float | None  # with each group weighing the same
    unfamiliar: float | None
    rarest_class: str
    rarest_size: int
    rarest_missed: int
    covered: float | None  # the share of prediction sets that hold the label
    covered_referred: float | None
    set_size: float | None


@dataclass(frozen=True, kw_only=True)
class InternalValidation(RuleValidation):
    """On the run's own data set, with what the rule owes to the size and luck of that."""

    empty_draws: float | None  # the share of other draws of as many that would accept nothing
    more_needed: float | None  # labelled cases or groups, where too few kept it from a promise
    leaks: bool
    by_time: bool
    novel: float  # the share of cases whose class has no other
    costs: str | None  # in words
    alternatives: list[Alternative] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class ExternalValidation(RuleValidation):
    """On a further test set, whose rows are decided as `predict` decides them."""

    shift: ShiftVerdict
    shift_differences: str
    estimated_accuracy: float | None  # without the labels
    promise: str  # as they show it
    accepted_ignoring_shift: float | None
    accepted_error_ignoring_shift: float | None


@dataclass(frozen=True)
class RunSummary:
    """A run on one test set. A run that was trained on a part of the data has no rule."""

    run: Performance
    rule: InternalValidation | ExternalValidation | None

    def columns(self) -> dict[str, Any]:
        """As a row of the table `uncertainty`."""
        if not self.rule:
            return asdict(self.run)
        risk = self.rule.risk
        of_rule = {"risk": None, "risk_by_class": None} | vars(self.rule)
        of_rule |= {
            "risk": risk.overall,
            "risk_by_class": risk.classes_in_words or None,
            "protect_classes": risk.protects_classes,
            "on_average": risk.on_average,
            "capacity": risk.capacity,
            "only": json.dumps(risk.only, ensure_ascii=False) if risk.only else None,
        }
        of_rule.pop("alternatives", None)
        for name in ("cutoffs", "protected", "unprotected"):  # which the table `classes` has
            del of_rule[name]
        missing = {name: np.nan for name, value in of_rule.items() if value is None}
        return asdict(self.run) | of_rule | missing


def metrics(predictions: LabelledPredictions) -> dict[str, Any]:
    """The figures that need nothing but the predictions, by their names in `Performance`."""
    correct = predictions.correct
    by_class = pd.Series(correct).groupby(predictions.label_names)
    of_rows = evaluation.against_labels(predictions.probabilities, predictions.labels)
    return {
        "test_size": len(predictions),
        "accuracy": float(correct.mean()),
        "balanced_accuracy": float(by_class.mean().mean()),
        "commonest_share": float(by_class.size().max() / len(predictions)),
        "nll": evaluation.log_loss(of_rows["label_probability"]),
        "brier": float(of_rows["brier"].mean()),
        "ece": evaluation.calibration_error(predictions.confidence, correct),
    }


def rankings(predictions: LabelledPredictions) -> pd.DataFrame:
    """How well each score ranks the errors last, as rows of the table `rankings`."""
    scores = {name: predictions.scores[name] for name in predictions.scores.dtype.names or ()}
    return evaluation.compare_scores(scores, predictions.correct, predictions.groups)


def performance(
    keys: RunKeys, decider: Decider, data: Dataset, predictions: LabelledPredictions, folds: int = 1
) -> Performance:
    facts = decider.trained.facts
    accuracy = proportion(predictions.correct, predictions.groups)
    is_own = keys.test_set == keys.dataset
    of_new_sites = (
        Estimate(*facts.new_site_accuracy) if facts.new_site_accuracy and is_own else UNKNOWN
    )
    is_test = data.rows["split"].iloc[predictions.rows] == "test"
    return Performance(
        **asdict(keys if facts.takes_dropout else replace(keys, dropout=None)),
        train_size=facts.train_size,
        epochs=facts.epochs,
        per=decider.sampling.per or "",
        finetuning=_finetuning_in_words(decider.trained),
        learners=", ".join(facts.learners),
        trained_on=facts.trained_on,
        passes=decider.sampling.passes,
        bins=decider.sampling.bins,
        folds=folds,
        **metrics(predictions),
        accuracy_low=accuracy.low,
        accuracy_high=accuracy.high,
        test_split_accuracy=proportion(predictions.correct[is_test.to_numpy()]).value,
        unknown_labels=int((predictions.labels < 0).sum()),
        new_site_accuracy=of_new_sites.value,
        new_site_accuracy_low=of_new_sites.low,
        new_site_accuracy_high=of_new_sites.high,
    )


def internal_validation(calibrated: Calibrated, data: Dataset) -> InternalValidation:
    decider, outcomes = calibrated.decider, calibrated.outcomes
    rule = decider.rule
    assert rule
    empty_draws = more_needed = None
    is_tested = not (rule.risk.on_average or rule.risk.capacity)
    if (
        is_tested
        and (risk := rule.risk.overall)
        and calibrated.calibration.scheme.basis != "estimate"
    ):
        answers = as_answers(outcomes.predictions, rule.referral_score, rule.risk)
        only_cutoffs = replace(rule.bounds(answers.classes), threshold=np.inf)
        cases = answers.cases(only_cutoffs.accepts(answers))
        empty_draws = operating.empty_share(cases, risk, rule.calibration_size)
        if not (rule.promised and rule.accepts_any):
            needed = operating.units_needed(cases, risk, rule.calibration_size)
            more_needed = _more_needed(needed, rule, data)
    provenance = Provenance.of(data.facts)
    is_novel = pd.Series(outcomes.predictions.label_names).isin(
        calibrated.calibration.novel_classes
    )
    return InternalValidation(
        **vars(_rule_validation(rule, outcomes, data)),
        empty_draws=empty_draws,
        more_needed=more_needed,
        leaks=provenance.leaks,
        by_time=provenance.by_time or provenance.drifts,
        novel=float(is_novel.mean()),
        costs=_costs_in_words(decider),
        alternatives=alternatives(calibrated),
    )


def external_validation(
    decider: Decider, outcomes: Outcomes, shift: Shift, own_data: Dataset
) -> ExternalValidation:
    """`outcomes` are of a further test set with this `shift`, and `own_data` trained the model."""
    rule = decider.rule
    assert rule
    estimate = decider.estimated_accuracy(outcomes.predictions, shift)
    decisions = decider.decide(ignoring_shift(outcomes.predictions))
    regardless = _rule_validation(rule, replace(outcomes, decisions=decisions), own_data)
    return ExternalValidation(
        **vars(_rule_validation(rule, outcomes, own_data)),
        shift=shift.verdict,
        shift_differences="; ".join(difference.words for difference in shift.differences),
        estimated_accuracy=estimate.value if estimate else None,
        promise=promise_verdict(rule, outcomes),
        accepted_ignoring_shift=regardless.accepted,
        accepted_error_ignoring_shift=regardless.accepted_error,
    )


def _rule_validation(rule: Rule, outcomes: Outcomes, own_data: Dataset) -> RuleValidation:
    predictions, accepted = outcomes.predictions, outcomes.accepted
    rarest = own_data.rows["label"].value_counts().sort_index().idxmin()
    is_rarest = predictions.label_names == rarest
    error_by_group = None
    if predictions.groups is not None and accepted.any():
        error_by_group = group_weighted_error(outcomes.missed, accepted, predictions.groups)
    return RuleValidation(
        **vars(rule),
        referral_test_size=len(outcomes),
        accepted=_mean(accepted),
        accepted_error=_mean(outcomes.missed[accepted]),
        accepted_error_by_group=error_by_group,
        unfamiliar=_mean(~predictions.is_familiar),
        rarest_class=rarest,
        rarest_size=int(is_rarest.sum()),
        rarest_missed=int(outcomes.missed[is_rarest].sum()),
        covered=_mean(outcomes.covered),
        covered_referred=_mean(outcomes.covered[~accepted]),
        set_size=_mean(outcomes.set_sizes),
    )


def _mean(values: np.ndarray) -> float | None:
    return None if np.isnan(values).all() else float(values.mean())


def _more_needed(needed: int | None, rule: Rule, data: Dataset) -> float | None:
    """The further labelled cases or groups that give `needed` to calibrate, as only some may."""
    if needed is None or not rule.calibration_size:
        return None
    labelled = data.rows.dropna(subset="label")
    at_hand = units_of(labelled).nunique() if rule.has_groups else len(labelled)
    return float(math.ceil(at_hand * (needed / rule.calibration_size - 1)))


def _finetuning_in_words(trained: Trained) -> str:
    if not trained.spec.model.finetune:
        return ""
    steps = [AUGMENTATIONS[name] for name in trained.spec.recipe.augment or []]
    augmentation = f"random {' and '.join(steps)}" if steps else "no augmentation"
    normalisation = "as given" if trained.spec.model.mean else "as in its pretraining"
    return (
        f"for {counted(trained.facts.epochs, 'epoch')} with {augmentation}, below a new head of "
        f"two hidden layers, on images that were normalised {normalisation}"
    )


def _costs_in_words(decider: Decider) -> str | None:
    return ", ".join(f"{cost:g} for “{name}”" for name, cost in decider.costs.items()) or None
