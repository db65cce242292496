"""A run's referral rule: a cutoff for each class, and a threshold on a score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ambiguity.checks import InputError
from ambiguity.datasets.splits import group_codes
from ambiguity.decisions.predictions import of_answers, probabilities_of
from ambiguity.decisions.roles import Basis
from ambiguity.methods.referral.bounds import Bounds
from ambiguity.methods.referral.cases import Answers, Risk
from ambiguity.methods.referral.costs import Costs
from ambiguity.methods.referral.cutoffs import rules_out_rivals
from ambiguity.methods.referral.watching import Trials, verdicts
from ambiguity.methods.scoring.evaluation import ranking
from ambiguity.methods.scoring.scores import SCORES

LIKELY = 0.5


@dataclass(frozen=True, kw_only=True)
class Rule:
    """Accept a familiar case if its answer is likely, and the other classes are ruled out.

    Its score must be at most the threshold, too. The defaults are those of formats 1 and 2.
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

    def is_sure(
        self, rows: Mapping[str, np.ndarray], classes: Sequence[str], costs: Costs
    ) -> np.ndarray:
        """For the columns of `scores_of`."""
        probabilities, places = rows["probabilities"], rows["place"]
        return (
            (rows[self.referral_score] <= self.threshold)
            & (of_answers(costs.stakes(probabilities), places) >= self.least_confidence)
            & rules_out_rivals(probabilities, places, self.bounds(classes).cutoffs)
        )

    def bounds(self, classes: Sequence[str]) -> Bounds:
        cutoffs = np.array([self.cutoffs.get(name, np.inf) for name in classes])
        return Bounds(self.threshold, cutoffs, [classes.index(name) for name in self.protected])


def as_answers(
    predictions: pd.DataFrame, score: str, classes: Sequence[str], costs: Costs
) -> Answers:
    """What any rule would refer is referred here too, so that a promise covers the whole rule."""
    if predictions[score].isna().any():
        raise InputError(
            f"`score: {score}` needs passes that this run lacks. Choose `doubt` or `entropy`, or "
            "for `bc_max` raise `kept_classes`."
        )
    probabilities = probabilities_of(predictions, len(classes))
    predicted = pd.Index(classes).get_indexer(predictions["predicted"])
    is_likely = of_answers(costs.stakes(probabilities), predicted) >= LIKELY
    eligible = is_familiar(predictions) & is_likely
    return Answers(
        classes=classes,
        probabilities=probabilities,
        predicted=predicted,
        labels=pd.Index(classes).get_indexer(predictions["label"]),
        scores=np.where(eligible, predictions[score], np.inf),
        groups=group_codes(predictions),
    )


def best_score(predictions: pd.DataFrame) -> str:
    """The score with the highest AUROC for errors; plain confidence where none can be told."""
    correct = predictions["correct"].to_numpy()
    if correct.all() or not correct.any():
        return "doubt"
    usable = [name for name in reversed(SCORES) if predictions[name].notna().all()]
    return max(usable, key=lambda name: ranking(predictions[name].to_numpy(), correct).auroc())


def is_familiar(predictions: pd.DataFrame) -> pd.Series:
    return predictions["unfamiliar_because"] == ""


def promises_kept(rule: Rule, parts: list[pd.DataFrame]) -> list[str]:
    """A verdict for each batch of rows with `label`, `wrong`, `accepted` and a `group` code.

    It is about the error among accepted rows, and the misses of each class that the rule bounds.
    """
    risk = rule.risk
    classes = list(risk.by_class) or rule.protected
    risks = [share for share in (risk.overall, *map(risk.of_class, classes)) if share]

    def trials(part: pd.DataFrame) -> list[Trials]:
        among = [part[part["accepted"]]] if risk.overall else []
        among += [part[part["label"] == name] for name in classes]
        return [
            Trials.of(
                (rows["wrong"] & rows["accepted"]).to_numpy(),
                None if rows["group"].hasnans else rows["group"].to_numpy(),
            )
            for rows in among
        ]

    return [each.value for each in verdicts(map(trials, parts), risks)]
