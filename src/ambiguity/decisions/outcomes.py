"""What a referral rule and the prediction sets are worth, overall and in subgroups."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.splits import Provenance, group_codes
from ambiguity.decisions.calibrating import novel_classes
from ambiguity.decisions.decider import Decider
from ambiguity.decisions.roles import Roles
from ambiguity.decisions.rule import Rule, as_answers, is_familiar, promises_kept
from ambiguity.decisions.specs import RunKeys
from ambiguity.methods.intervals import proportion
from ambiguity.methods.referral import operating
from ambiguity.methods.referral.cases import Risk, group_weighted_error
from ambiguity.methods.shift.batches import Shift, ShiftVerdict

# A run whose other settings are these differs from another only in its seed.
SETTING = ["name", "test_set", "dropout", "train_fraction", "class_fraction"]
MOST_VALUES = 1000  # of one column in `subgroups`: the commonest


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


@dataclass(frozen=True, kw_only=True)
class Judged(Rule):
    """A rule, and what it does on some predictions. A share of no cases is None."""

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
class JudgedAtHome(Judged):
    """On its own data set, with what it owes to the size and luck of its calibration rows."""

    empty_draws: float | None  # the share of other draws of as many that would accept nothing
    more_needed: float | None  # labelled cases or groups, where too few kept it from a promise
    leaks: bool
    by_time: bool
    novel: float  # the share of cases whose class has no other
    costs: str | None  # in words


@dataclass(frozen=True, kw_only=True)
class JudgedElsewhere(Judged):
    shift: ShiftVerdict
    shift_differences: str
    estimated_accuracy: float | None  # without the labels
    promise: str  # as they show it
    accepted_ignoring_shift: float | None
    accepted_error_ignoring_shift: float | None


@dataclass(frozen=True)
class Tested:
    """A run on one test set. A run that was trained on a part of the data has no rule."""

    run: Performance
    rule: JudgedAtHome | JudgedElsewhere | None

    def columns(self) -> dict[str, Any]:
        """As a row of the table `uncertainty`."""
        if not self.rule:
            return asdict(self.run)
        risk = self.rule.risk
        of_the_rule = {"risk": None, "risk_by_class": None} | vars(self.rule)
        of_the_rule |= {
            "risk": risk.overall,
            "risk_by_class": risk.classes_in_words or None,
            "protect_classes": risk.protects_classes,
        }
        for name in ("cutoffs", "protected", "unprotected"):  # which `classes` has
            del of_the_rule[name]
        gaps = {name: np.nan for name, value in of_the_rule.items() if value is None}
        return asdict(self.run) | of_the_rule | gaps


@dataclass(frozen=True)
class Subgroup:
    """A row of `subgroups`. A share of no cases is NaN."""

    column: str
    value: str
    size: int
    accuracy: float
    accepted: float
    accepted_error: float
    accepted_error_low: float
    accepted_error_high: float
    missed: int
    covered: float
    set_size: float

    def exceeds(self, risk: Risk) -> bool:
        """Whether its whole 95% interval lies above the risk among accepted cases.

        A protected class is judged by its misses instead, as most of its cases may be referred.
        """
        if risk.overall is None or (self.column == "label" and risk.protects_classes):
            return False
        return self.accepted_error_low > risk.overall


@dataclass(frozen=True, kw_only=True)
class Watched:
    """A row of the table `monitor`. What cannot be told is NaN, or None."""

    batch: str
    size: int
    verdict: str | None
    differences: str
    accepted: float
    unfamiliar: float
    estimated_accuracy: float
    estimated_accuracy_low: float
    estimated_accuracy_high: float
    labelled: int = 0
    accuracy: float = np.nan
    accepted_error: float = np.nan
    promise: str | None = None


def at_home(decider: Decider, roles: Roles, decided: pd.DataFrame, data: Dataset) -> JudgedAtHome:
    """`decided` are the predictions that judge the rule."""
    rule = decider.rule
    assert rule
    provenance = Provenance.of(data.facts)
    classes = decider.trained.classes
    empty_draws = more_needed = None
    if rule.risk.overall and roles.basis != "estimate":
        answers = as_answers(decided, rule.referral_score, classes, decider.costs)
        held_out = answers.cases(replace(rule.bounds(classes), threshold=np.inf).accepts(answers))
        empty_draws = operating.empty_share(held_out, rule.risk.overall, rule.calibration_size)
        if not (rule.promised and rule.accepts_any):
            needed = operating.units_needed(held_out, rule.risk.overall, rule.calibration_size)
            more_needed = _more_needed(needed, rule, data.rows.dropna(subset="label"))
    costs = decider.costs.by_class
    return JudgedAtHome(
        **vars(_judged(rule, decided, data)),
        empty_draws=empty_draws,
        more_needed=more_needed,
        leaks=provenance.leaks,
        by_time=provenance.by_time,
        novel=float(decided["label"].isin(novel_classes(decider, data)).mean()),
        costs=", ".join(
            f"{cost:g} for “{name}”"
            for name, cost in zip(classes, costs, strict=False)
            if cost != 1
        )
        or None,
    )


def elsewhere(
    decider: Decider, decided: pd.DataFrame, regardless: pd.DataFrame, shift: Shift, own: Dataset
) -> JudgedElsewhere:
    """`regardless` are the same predictions, decided as if there were no shift."""
    rule = decider.rule
    assert rule
    estimate = decider.outlook(decided["doubt"].to_numpy(), shift)
    judged = decided[["label"]].assign(
        wrong=~decided["correct"], accepted=~decided["refer"], group=group_codes(decided)
    )
    ignoring = _judged(rule, regardless, own)
    return JudgedElsewhere(
        **vars(_judged(rule, decided, own)),
        shift=shift.verdict,
        shift_differences="; ".join(difference.words for difference in shift.differences),
        estimated_accuracy=estimate.accuracy if estimate else None,
        promise=promises_kept(rule, [judged])[0],
        accepted_ignoring_shift=ignoring.accepted,
        accepted_error_ignoring_shift=ignoring.accepted_error,
    )


def with_coverage(predictions: pd.DataFrame) -> pd.DataFrame:
    """The predictions with `covered` and `set_size`, which are NaN where there are no sets."""
    sets = predictions["prediction_set"]
    members = {text: set(json.loads(text)) for text in sets.dropna().unique()}
    covered = [
        label in members[text] if text in members else np.nan
        for label, text in zip(predictions["label"], sets, strict=True)
    ]
    sizes = sets.map({text: len(classes) for text, classes in members.items()})
    return predictions.assign(covered=np.array(covered, float), set_size=sizes.astype(float))


def _judged(rule: Rule, decided: pd.DataFrame, own: Dataset) -> Judged:
    decided = with_coverage(decided)
    accepted = ~decided["refer"]
    wrong = ~decided["correct"]
    rarest = own.rows["label"].value_counts().sort_index().idxmin()
    is_rarest = decided["label"] == rarest
    by_group = None
    if (groups := group_codes(decided)) is not None and accepted.any():
        by_group = group_weighted_error(wrong.to_numpy(), accepted.to_numpy(), groups)
    return Judged(
        **vars(rule),
        referral_test_size=len(decided),
        accepted=_mean(accepted),
        accepted_error=_mean(wrong[accepted]),
        accepted_error_by_group=by_group,
        unfamiliar=_mean(~is_familiar(decided)),
        rarest_class=rarest,
        rarest_size=int(is_rarest.sum()),
        rarest_missed=int((is_rarest & accepted & wrong).sum()),
        covered=_mean(decided["covered"]),
        covered_referred=_mean(decided["covered"][~accepted]),
        set_size=_mean(decided["set_size"]),
    )


def _mean(values: pd.Series) -> float | None:
    return float(values.mean()) if values.count() else None


def _more_needed(needed: int | None, rule: Rule, labelled: pd.DataFrame) -> float | None:
    """`labelled` are all labelled rows of the data set, of which a share may calibrate."""
    if needed is None or not rule.calibration_size:
        return None
    groups = group_codes(labelled) if rule.has_groups else None
    at_hand = len(labelled) if groups is None else groups.max() + 1
    return float(math.ceil(at_hand * (needed / rule.calibration_size - 1)))


def subgroups(decided: pd.DataFrame, columns: Mapping[str, pd.Series]) -> pd.DataFrame:
    """A row for each value of each of `columns`, which give every prediction a value or none."""
    decided = with_coverage(decided)
    rows = []
    for column, values in columns.items():
        commonest = values.isin(values.value_counts().index[:MOST_VALUES])
        for value, members in decided[commonest].groupby(values[commonest], observed=True):
            accepted = members[~members["refer"]]
            wrong = ~accepted["correct"]
            _, low, high = proportion(wrong.to_numpy(), group_codes(accepted))
            subgroup = Subgroup(
                column=column,
                value=str(value),
                size=len(members),
                accuracy=members["correct"].mean(),
                accepted=len(accepted) / len(members),
                accepted_error=wrong.mean(),
                accepted_error_low=low,
                accepted_error_high=high,
                missed=int(wrong.sum()),
                covered=members["covered"].mean(),
                set_size=members["set_size"].mean(),
            )
            rows.append(subgroup)
    return pd.DataFrame(rows)
