"""The referral rule: a threshold on a score and a cutoff for each class, and how they are set."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ambiguity.checks import InputError
from ambiguity.core.predictions import LabelledPredictions, Predictions
from ambiguity.core.specs import RuleSpec
from ambiguity.methods.referral.bounds import (
    ALPHA,
    GROUPS_TO_DECIDE,
    GROUPS_TO_PROMISE,
    Bounds,
    bounds_on_average,
    safe_bounds,
)
from ambiguity.methods.referral.capacity import bounds_for_capacity, risk_at_capacity
from ambiguity.methods.referral.cases import SMALLEST_SHARE, Answers, Risk
from ambiguity.methods.referral.cutoffs import rules_out_rivals
from ambiguity.methods.referral.evidence import min_sample_size
from ambiguity.methods.scoring.evaluation import ranking
from ambiguity.methods.scoring.scores import SCORES
from ambiguity.models.validation import Basis

LEAST_CONFIDENCE = 0.5  # an accepted answer is likelier right than wrong


@dataclass(frozen=True, kw_only=True)
class Rule:
    """It accepts a likely answer if its score is low enough and the other classes are ruled out.

    The defaults are those of formats 1 and 2.
    """

    risk: Risk
    referral_score: str
    threshold: float  # -inf accepts nothing
    cutoffs: dict[str, float] = field(default_factory=dict)  # below which a class is ruled out
    least_confidence: float = 0
    promised: bool
    basis: Basis = "held-out"
    protected: list[str] = field(default_factory=list)  # the classes whose misses are bounded
    unprotected: list[str] = field(default_factory=list)  # and those that are too small for that
    calibration_unit: str  # "case" or "group"
    calibration_size: int
    calibration_needed: float | None  # the fewest units that could do, where there were fewer
    coverage: float  # of the prediction sets
    coverage_by_class: bool

    @property
    def accepts_any(self) -> bool:
        return self.threshold > -np.inf

    @property
    def is_kept_on_average(self) -> bool:
        """Whether that was asked for, and the data allow more than an estimate."""
        return self.risk.on_average and self.basis != "estimate"

    @property
    def has_groups(self) -> bool:
        return self.calibration_unit == "group"

    def accepts(self, predictions: Predictions) -> np.ndarray:
        """Which of the predictions are sure enough. Their rows may still be unfamiliar."""
        cutoffs = self.bounds(predictions.classes).cutoffs
        return (
            (predictions.scores[self.referral_score] <= self.threshold)
            & (predictions.weighted_confidence >= self.least_confidence)
            & has_allowed_answer(predictions, self.risk)
            & rules_out_rivals(predictions.probabilities, predictions.predicted, cutoffs)
        )

    def bounds(self, classes: Sequence[str]) -> Bounds:
        cutoffs = np.array([self.cutoffs.get(name, np.inf) for name in classes])
        return Bounds(self.threshold, cutoffs, [classes.index(name) for name in self.protected])

    def with_bounds(self, bounds: Bounds, score: str, classes: Sequence[str]) -> "Rule":
        named = zip(classes, bounds.cutoffs.tolist(), strict=True)
        cutoffs = {name: cutoff for name, cutoff in named if cutoff < np.inf}
        return replace(self, referral_score=score, threshold=bounds.threshold, cutoffs=cutoffs)


def fit_rule(versions: Sequence[Answers], score: str, spec: RuleSpec, basis: Basis) -> Rule:
    """The widest rule that keeps the risk on the calibration rows, and what it can promise.

    `versions` are one or more scorings of those rows, as `tightest_bounds` takes them.
    """
    answers, risk = versions[0], spec.risk
    has_groups = answers.groups is not None
    units = answers.units
    units_to_decide = GROUPS_TO_DECIDE if has_groups and not risk.capacity else 1
    units_needed = GROUPS_TO_PROMISE if has_groups else _cases_needed(risk)

    if units >= units_to_decide:
        bounds = tightest_bounds(versions, risk)
    else:
        bounds = Bounds(-np.inf, np.full(len(answers.classes), np.inf), protected=[])
    covered = [answers.classes[label] for label in bounds.protected]
    if risk.capacity:
        risk = _highest([risk_at_capacity(version, risk) for version in versions])
        covered = list(risk.by_class)
    is_kept = bool(risk.overall or covered) and basis != "estimate" and units >= units_needed
    bounded = [name for name in answers.classes if risk.protects_classes or name in risk.by_class]
    protected = []
    if is_kept and bounds.threshold > -np.inf:
        protected = [name for name in bounded if name in covered or not risk.can_miss(name)]
    rule = Rule(
        risk=risk,
        referral_score=score,
        threshold=bounds.threshold,
        least_confidence=_least_confidence(risk),
        promised=is_kept and not risk.on_average,
        basis=basis if is_kept else "estimate",
        protected=protected,
        unprotected=[name for name in bounded if name not in protected],
        calibration_unit="group" if has_groups else "case",
        calibration_size=units,
        calibration_needed=float(units_needed) if units < units_needed else None,
        coverage=spec.coverage,
        coverage_by_class=spec.coverage_by_class,
    )
    return rule.with_bounds(bounds, score, answers.classes)


def _cases_needed(risk: Risk) -> int:
    """The fewest independent cases, all of them right, that could show the risk to be kept."""
    if not risk.overall:
        return 0
    return (
        math.ceil(1 / risk.overall) - 1 if risk.on_average else min_sample_size(risk.overall, ALPHA)
    )


def _highest(risks: Sequence[Risk]) -> Risk:
    """The highest of each error rate, for the classes that all of these bound."""
    names = [name for name in risks[0].by_class if all(name in each.by_class for each in risks)]
    return replace(
        risks[0],
        overall=max(each.overall or 1 for each in risks),
        by_class={name: max(each.by_class[name] for each in risks) for name in names},
    )


def tightest_bounds(versions: Sequence[Answers], risk: Risk, size_factor: float = 1) -> Bounds:
    """The bounds that are safe on each version of the same rows' answers.

    The first version has the scores that new rows will get. Any other only limits its threshold,
    to below the lowest score that is unsafe there.
    """
    if risk.capacity:
        return bounds_for_capacity(versions[0], risk.capacity)
    find_bounds = bounds_on_average if risk.on_average else safe_bounds
    bounds = find_bounds(versions[0], risk, size_factor)
    for answers in versions[1:]:
        other = find_bounds(answers, risk, size_factor)
        lowest_unsafe = answers.scores[answers.scores > other.threshold].min(initial=np.inf)
        limit = np.nextafter(lowest_unsafe, -np.inf) if other.threshold > -np.inf else -np.inf
        bounds = Bounds(
            threshold=float(min(bounds.threshold, limit)),
            cutoffs=np.minimum(bounds.cutoffs, other.cutoffs),
            protected=[label for label in bounds.protected if label in other.protected],
        )
    return bounds


def as_answers(predictions: LabelledPredictions, score: str, risk: Risk) -> Answers:
    """The predictions as the tests of a rule take them.

    A row that any rule with this aim would refer gets an infinite score, so that a promise covers
    the whole rule.
    """
    scores = predictions.scores[score]
    if np.isnan(scores).any():
        raise InputError(
            f"`score: {score}` needs passes that this run lacks. Choose `doubt` or `entropy`, or "
            "raise `passes` or `members`, and for a network's `bc_max` also `kept_classes`."
        )
    is_eligible = (
        predictions.is_familiar
        & (predictions.weighted_confidence >= _least_confidence(risk))
        & has_allowed_answer(predictions, risk)
    )
    return Answers(
        classes=predictions.classes,
        probabilities=predictions.probabilities,
        predicted=predictions.predicted,
        labels=predictions.labels,
        scores=np.where(is_eligible, scores, np.inf),
        groups=predictions.groups,
    )


def has_allowed_answer(predictions: Predictions, risk: Risk) -> np.ndarray:
    """Which rows have an answer that the aim allows to be given automatically."""
    if not risk.only:
        return np.ones(len(predictions), bool)
    return np.isin(predictions.predicted, [predictions.classes.index(name) for name in risk.only])


def _least_confidence(risk: Risk) -> float:
    """What people cannot take is decided however doubtful it is, if its answer is a class."""
    return SMALLEST_SHARE if risk.capacity else LEAST_CONFIDENCE


def best_score(predictions: LabelledPredictions) -> str:
    """The score with the highest AUROC for errors, or plain confidence if none can be judged."""
    correct = predictions.correct
    if correct.all() or not correct.any():
        return "doubt"
    usable = [name for name in reversed(SCORES) if not np.isnan(predictions.scores[name]).any()]
    return max(usable, key=lambda name: ranking(predictions.scores[name], correct).auroc())
