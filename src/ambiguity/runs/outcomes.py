"""What a referral rule and the prediction sets are worth: overall, at other risks, in subgroups."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ambiguity.datasets.dealing import group_codes
from ambiguity.runs.referring import Rule, is_familiar
from ambiguity.runs.roles import Roles
from ambiguity.uncertainty import operating
from ambiguity.uncertainty.cases import Cases, Risk
from ambiguity.uncertainty.rates import error_interval, group_weighted_error

MOST_VALUES = 1000  # of one column in `subgroups`: the commonest


@dataclass(frozen=True)
class Outcome:
    """What a rule does on some predictions. Each field is a column of the `uncertainty` table."""

    referral_test_size: int
    accepted: float
    accepted_error: float
    accepted_error_by_group: float  # with each group weighing the same, as in a promise
    unfamiliar: float
    rarest_class: str
    rarest_size: int
    rarest_missed: int
    covered: float  # the share of prediction sets that hold the label
    covered_referred: float
    set_size: float


@dataclass(frozen=True)
class Prospects:
    """How much a rule owes to the size and luck of its calibration rows. These are columns too."""

    empty_draws: float  # the share of other draws of as many that would accept nothing
    more_needed: float | None  # labelled cases or groups, where too few kept it from a promise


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


def outcome(decided: pd.DataFrame, rarest: str) -> Outcome:
    decided = with_coverage(decided)
    accepted = ~decided["refer"]
    wrong = ~decided["correct"]
    is_rarest = decided["label"] == rarest
    by_group = np.nan
    if (groups := group_codes(decided)) is not None:
        by_group = group_weighted_error(wrong.to_numpy(), accepted.to_numpy(), groups)
    return Outcome(
        referral_test_size=len(decided),
        accepted=accepted.mean(),
        accepted_error=wrong[accepted].mean(),
        accepted_error_by_group=by_group,
        unfamiliar=(~is_familiar(decided)).mean(),
        rarest_class=rarest,
        rarest_size=int(is_rarest.sum()),
        rarest_missed=int((is_rarest & accepted & wrong).sum()),
        covered=decided["covered"].mean(),
        covered_referred=decided["covered"][~accepted].mean(),
        set_size=decided["set_size"].mean(),
    )


def prospects(roles: Roles, rule: Rule, risk: Risk, labelled: pd.DataFrame) -> Prospects:
    """`labelled` are all labelled rows of the data set, of which a share calibrates."""
    if not rule.calibration_size:
        return Prospects(empty_draws=np.nan, more_needed=None)
    held_out = _cases(roles.reported, rule)
    empty_draws = operating.empty_share(held_out, risk, rule.calibration_size)
    if rule.promised and rule.threshold > -np.inf:
        return Prospects(empty_draws, more_needed=None)
    needed = operating.units_needed(held_out, risk, rule.calibration_size)
    if needed is None:
        return Prospects(empty_draws, more_needed=None)
    groups = group_codes(labelled) if rule.calibration_unit == "group" else None
    at_hand = len(labelled) if groups is None else groups.max() + 1
    return Prospects(empty_draws, math.ceil(at_hand * (needed / rule.calibration_size - 1)))


def operating_points(roles: Roles, rule: Rule, risk: Risk, *, leaks: bool) -> pd.DataFrame:
    """A promise is measured on the rows that judge the rule, and an estimate on all reported."""
    can_promise = roles.has_calibration and not leaks
    calibration = _cases(roles.calibrating if can_promise else roles.calibrating[:0], rule)
    promises = operating.operating_points(calibration, _cases(roles.judging, rule), risk)
    estimates = operating.operating_points(calibration, _cases(roles.reported, rule), risk)
    points = pd.concat([promises[promises["promised"]], estimates[~estimates["promised"]]])
    return points.sort_index()


def subgroups(decided: pd.DataFrame, columns: Mapping[str, pd.Series]) -> pd.DataFrame:
    """A row for each value of each of `columns`, which give every prediction a value or none."""
    decided = with_coverage(decided)
    rows = []
    for column, values in columns.items():
        commonest = values.isin(values.value_counts().index[:MOST_VALUES])
        for value, members in decided[commonest].groupby(values[commonest], observed=True):
            accepted = members[~members["refer"]]
            wrong = ~accepted["correct"]
            low, high = error_interval(wrong.to_numpy(), group_codes(accepted))
            rows.append(
                {
                    "column": column,
                    "value": str(value),
                    "size": len(members),
                    "accuracy": members["correct"].mean(),
                    "accepted": len(accepted) / len(members),
                    "accepted_error": wrong.mean(),
                    "accepted_error_low": low,
                    "accepted_error_high": high,
                    "missed": int(wrong.sum()),
                    "covered": members["covered"].mean(),
                    "set_size": members["set_size"].mean(),
                }
            )
    return pd.DataFrame(rows)


def _cases(predictions: pd.DataFrame, rule: Rule) -> Cases:
    return Cases.of(
        predictions[rule.referral_score],
        predictions["correct"],
        predictions["label"],
        groups=group_codes(predictions),
        eligible=is_familiar(predictions),
    )
