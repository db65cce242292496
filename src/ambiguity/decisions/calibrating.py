"""A decider's rule and prediction sets, and the decisions by which those are judged.

A row that helps to set them is decided by those that the other folds of such rows would set. So
every row can calibrate, and every row can judge.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.splits import Provenance, hashed, units_of
from ambiguity.decisions.decider import Decider
from ambiguity.decisions.roles import Roles
from ambiguity.decisions.rule import LIKELY, Rule, as_answers, best_score
from ambiguity.decisions.specs import RuleSpec
from ambiguity.methods.referral.bounds import (
    ALPHA,
    GROUPS_TO_DECIDE,
    GROUPS_TO_PROMISE,
    Bounds,
    safe_bounds,
)
from ambiguity.methods.referral.cases import Answers
from ambiguity.methods.referral.evidence import fewest
from ambiguity.methods.referral.sets import set_cutoffs

FOLDS = 10


def calibrated(
    decider: Decider, roles: Roles, spec: RuleSpec, data: Dataset
) -> tuple[Decider, pd.DataFrame]:
    """The decider with its rule and sets, and the reported predictions with their decisions."""
    rows = roles.calibrating
    score = spec.score or ("doubt" if data.has_answers else best_score(roles.choosing))
    answers = as_answers(rows, score, decider.trained.classes, decider.costs)
    if Provenance.of(
        data.facts
    ).periods:  # a few of those allow no test, and it is an estimate anyway
        answers = replace(answers, groups=None)
    is_novel = rows["label"].isin(novel_classes(decider, data)).to_numpy()

    def with_sets(decider: Decider, among: np.ndarray) -> Decider:
        if not among.any():
            return decider
        cutoffs = set_cutoffs(
            answers.probabilities[among],
            np.where(is_novel, -1, answers.labels)[among],
            coverage=spec.coverage,
            by_class=spec.coverage_by_class,
        )
        return replace(decider, safeguards=replace(decider.safeguards, cutoffs=cutoffs))

    rule = _rule(answers, score, spec, roles)
    whole = with_sets(replace(decider, rule=rule), np.ones(len(rows), bool))
    parts = [whole.decided(roles.reported.drop(rows.index, errors="ignore"))]
    folds = _folds(rows)
    for fold in np.unique(folds[rows.index.isin(roles.reported.index)]):
        others = folds != fold
        blind = replace(whole, rule=_nested(rule, answers, others))
        judged = roles.reported.index.intersection(rows.index[~others])
        parts.append(with_sets(blind, others).decided(roles.reported.loc[judged]))
    return whole, pd.concat([part for part in parts if len(part)]).sort_index()


def novel_classes(decider: Decider, data: Dataset) -> pd.Index:
    """Those of one row or group only. As many new cases will be of classes that no one has seen."""
    rows = data.rows.dropna(subset="label")
    units = units_of(rows).groupby(rows["label"]).nunique()
    return units.index[(units == 1) & (decider.trained.facts.train_size > 0)]


def _rule(answers: Answers, score: str, spec: RuleSpec, roles: Roles) -> Rule:
    risk = spec.risk
    has_groups = answers.groups is not None
    units = answers.units
    bounds = Bounds(-np.inf, np.full(len(answers.classes), np.inf), protected=[])
    if units >= (GROUPS_TO_DECIDE if has_groups else 1):
        bounds = safe_bounds(answers, risk)
    needed = GROUPS_TO_PROMISE if has_groups else fewest(risk.overall, ALPHA) if risk.overall else 0
    promises_something = bool(risk.overall or bounds.protected)
    is_promised = promises_something and roles.basis != "estimate" and units >= needed
    is_protecting = is_promised and bounds.threshold > -np.inf
    protected = [answers.classes[label] for label in bounds.protected if is_protecting]
    return Rule(
        risk=risk,
        referral_score=score,
        threshold=bounds.threshold,
        cutoffs=_named(bounds, answers),
        least_confidence=LIKELY,
        promised=is_promised,
        basis=roles.basis if is_promised else "estimate",
        protected=protected,
        unprotected=[
            name for name in answers.classes if risk.of_class(name) and name not in protected
        ],
        calibration_unit="group" if has_groups else "case",
        calibration_size=units,
        calibration_needed=float(needed) if units < needed else None,
        coverage=spec.coverage,
        coverage_by_class=spec.coverage_by_class,
    )


def _nested(rule: Rule, answers: Answers, among: np.ndarray) -> Rule:
    """The rule as some of the answers would set it, if they were as many as all.

    Whether anything is accepted at all is no matter of judging, so that stays as it is.
    """
    if not rule.accepts_any or not among.any():
        return rule
    bounds = safe_bounds(answers.at(among), rule.risk, stretch=1 / among.mean())
    if bounds.threshold == -np.inf:
        return rule
    return replace(rule, threshold=bounds.threshold, cutoffs=_named(bounds, answers))


def _named(bounds: Bounds, answers: Answers) -> dict[str, float]:
    cutoffs = zip(answers.classes, bounds.cutoffs.tolist(), strict=True)
    return {name: cutoff for name, cutoff in cutoffs if cutoff < np.inf}


def _folds(rows: pd.DataFrame) -> np.ndarray:
    """Of whole groups, whatever the order of the rows."""
    return np.unique(hashed(units_of(rows), seed=0), return_inverse=True)[1] % FOLDS
