"""The referral rule: a threshold on a score and a cutoff for each class, and how they are set."""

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
    safe_bounds,
)
from ambiguity.methods.referral.cases import Answers, Risk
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
    protected: list[str] = field(default_factory=list)  # the classes that the promise covers
    unprotected: list[str] = field(default_factory=list)  # and those that are too small for it
    calibration_unit: str  # "case" or "group"
    calibration_size: int
    calibration_needed: float | None  # the fewest units that could do, where there were fewer
    coverage: float  # of the prediction sets
    coverage_by_class: bool

    @property
    def accepts_any(self) -> bool:
        return self.threshold > -np.inf

    @property
    def has_groups(self) -> bool:
        return self.calibration_unit == "group"

    def accepts(self, predictions: Predictions) -> np.ndarray:
        """Which of the predictions are sure enough. Their rows may still be unfamiliar."""
        cutoffs = self.bounds(predictions.classes).cutoffs
        return (
            (predictions.scores[self.referral_score] <= self.threshold)
            & (predictions.weighted_confidence >= self.least_confidence)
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
    if has_groups:
        units_to_decide, units_to_promise = GROUPS_TO_DECIDE, GROUPS_TO_PROMISE
    else:
        units_to_decide, units_to_promise = (
            1,
            min_sample_size(risk.overall, ALPHA) if risk.overall else 0,
        )

    if units >= units_to_decide:
        bounds = tightest_bounds(versions, risk)
    else:
        bounds = Bounds(-np.inf, np.full(len(answers.classes), np.inf), protected=[])
    has_a_tested_bound = bool(risk.overall or bounds.protected)
    is_promised = has_a_tested_bound and basis != "estimate" and units >= units_to_promise
    protected = []
    if is_promised and bounds.threshold > -np.inf:
        protected = [answers.classes[label] for label in bounds.protected]
    bounded = [name for name in answers.classes if risk.of_class(name)]
    rule = Rule(
        risk=risk,
        referral_score=score,
        threshold=bounds.threshold,
        least_confidence=LEAST_CONFIDENCE,
        promised=is_promised,
        basis=basis if is_promised else "estimate",
        protected=protected,
        unprotected=[name for name in bounded if name not in protected],
        calibration_unit="group" if has_groups else "case",
        calibration_size=units,
        calibration_needed=float(units_to_promise) if units < units_to_promise else None,
        coverage=spec.coverage,
        coverage_by_class=spec.coverage_by_class,
    )
    return rule.with_bounds(bounds, score, answers.classes)


def tightest_bounds(versions: Sequence[Answers], risk: Risk, size_factor: float = 1) -> Bounds:
    """The bounds that are safe on each version of the same rows' answers.

    The first version has the scores that new rows will get. Any other only limits its threshold,
    to below the lowest score that is unsafe there.
    """
    bounds = safe_bounds(versions[0], risk, size_factor)
    for answers in versions[1:]:
        other = safe_bounds(answers, risk, size_factor)
        lowest_unsafe = answers.scores[answers.scores > other.threshold].min(initial=np.inf)
        limit = np.nextafter(lowest_unsafe, -np.inf) if other.threshold > -np.inf else -np.inf
        bounds = Bounds(
            threshold=float(min(bounds.threshold, limit)),
            cutoffs=np.minimum(bounds.cutoffs, other.cutoffs),
            protected=[label for label in bounds.protected if label in other.protected],
        )
    return bounds


def as_answers(predictions: LabelledPredictions, score: str) -> Answers:
    """The predictions as the tests of a rule take them.

    A row that any rule would refer gets an infinite score, so that a promise covers the whole rule.
    """
    scores = predictions.scores[score]
    if np.isnan(scores).any():
        raise InputError(
            f"`score: {score}` needs passes that this run lacks. Choose `doubt` or `entropy`, or "
            "raise `passes` or `members`, and for a network's `bc_max` also `kept_classes`."
        )
    is_eligible = predictions.is_familiar & (predictions.weighted_confidence >= LEAST_CONFIDENCE)
    return Answers(
        classes=predictions.classes,
        probabilities=predictions.probabilities,
        predicted=predictions.predicted,
        labels=predictions.labels,
        scores=np.where(is_eligible, scores, np.inf),
        groups=predictions.groups,
    )


def best_score(predictions: LabelledPredictions) -> str:
    """The score with the highest AUROC for errors, or plain confidence if none can be judged."""
    correct = predictions.correct
    if correct.all() or not correct.any():
        return "doubt"
    usable = [name for name in reversed(SCORES) if not np.isnan(predictions.scores[name]).any()]
    return max(usable, key=lambda name: ranking(predictions.scores[name], correct).auroc())
