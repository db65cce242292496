"""A run's referral rule: a score chosen on validation rows, a threshold on calibration rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.checks import InputError
from ambiguity.runs.predictions import group_codes
from ambiguity.uncertainty.evaluation import ranking
from ambiguity.uncertainty.names import SCORES
from ambiguity.uncertainty.referral import calibrate

Risk = float | Mapping[str, float]


def best_score(validation: pd.DataFrame) -> str:
    """The score with the highest AUROC for errors; plain confidence where none can be told."""
    correct = validation["correct"].to_numpy()
    if correct.all() or not correct.any():
        return "doubt"
    usable = [name for name in reversed(SCORES) if validation[name].notna().all()]
    return max(usable, key=lambda name: ranking(validation[name].to_numpy(), correct).auroc())


def make_rule(
    validation: pd.DataFrame,
    calibration: pd.DataFrame,
    out_of_fold: pd.DataFrame | None,
    risk: Risk,
    score: str | None,
) -> dict[str, Any]:
    """The rule's columns of the `uncertainty` table.

    Without calibration rows the threshold is an estimate, from out-of-fold or validation rows.
    """
    score, rows = score or best_score(validation), calibration
    if calibration.empty:
        rows = validation if out_of_fold is None else out_of_fold
    if rows[score].isna().any():
        raise InputError(f"`score: {score}` needs the passes of all classes. Raise `kept_classes`.")
    rule = {
        "risk": _risk_column(risk),
        "risk_by_class": _by_class_column(risk),
        "referral_score": score,
        "calibration_unit": "case" if group_codes(rows) is None else "group",
    }
    if rows.empty:
        return rule | {
            "threshold": -np.inf,
            "promised": False,
            "calibration_size": 0,
            "calibration_needed": np.nan,
        }
    found = calibrate(
        rows[score], rows["correct"], rows["label"], risk=risk, groups=group_codes(rows)
    )
    return rule | {
        "threshold": found.threshold,
        "promised": found.promised and len(calibration) > 0,
        "calibration_size": found.units if len(calibration) else 0,
        "calibration_needed": float(found.needed or np.nan),
    }


def refers(predictions: pd.DataFrame, rule: Mapping[str, Any]) -> pd.Series:
    return predictions[rule["referral_score"]] > rule["threshold"]


def outcome(test: pd.DataFrame, rule: Mapping[str, Any], rarest: str) -> dict[str, Any]:
    """What the rule does on test rows, overall and to the rarest class."""
    accepted = test[~refers(test, rule)]
    return {
        "referral_test_size": len(test),
        "accepted": len(accepted) / len(test) if len(test) else np.nan,
        "accepted_error": 1 - accepted["correct"].mean() if len(accepted) else np.nan,
        "rarest_class": rarest,
        "rarest_size": int((test["label"] == rarest).sum()),
        "rarest_missed": int(((accepted["label"] == rarest) & ~accepted["correct"]).sum()),
    }


def _risk_column(risk: Risk) -> float:
    return np.nan if isinstance(risk, Mapping) else risk


def _by_class_column(risk: Risk) -> str | None:
    if not isinstance(risk, Mapping):
        return None
    return ", ".join(f"{100 * share:g}% of “{name}”" for name, share in risk.items())
