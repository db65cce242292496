"""The uncertainty study in plain words, for the first screen."""

from typing import Any

import numpy as np
import pandas as pd

from ambiguity.report.section import Section
from ambiguity.report.uncertainty.comparison import SETTING
from ambiguity.uncertainty.scores import SCORES, bins_warning

NEARLY_ALL = 0.9


def write(
    section: Section,
    runs: pd.DataFrame,
    rankings: pd.DataFrame,
    main: pd.DataFrame,
) -> None:
    """`runs` are those of one named study, and `main` the predictions of its first."""
    tests = runs[runs["run"] == main["run"].iloc[0]]
    run, *others = tests.itertuples()
    scores = rankings[
        (rankings["run"] == run.run) & (rankings["test_set"] == run.dataset)
    ].set_index("score")
    alike = runs.merge(tests[SETTING][:1])  # but for their seeds
    section.finding(run.dataset, f"{_accuracy(run, alike['accuracy'])} {_winner(scores)}")
    if pd.notna(getattr(run, "threshold", None)) and run.calibration_size + run.train_size:
        section.finding(run.dataset, _referral(run))
    for other in others:
        section.finding(run.dataset, _elsewhere(other))
    for test in tests[tests["unknown_labels"] > 0].itertuples():
        section.warning(
            run.dataset,
            f"{test.unknown_labels:,} samples of {test.test_set} have a class that {test.name} "
            "lacks, and count as errors.",
        )
    if warning := bins_warning(run.bins, run.passes):
        section.warning(run.dataset, f"{run.name}: {warning}")
    if "bc" in scores.index and scores.loc["bc", "tied"] >= NEARLY_ALL:
        section.warning(
            run.dataset,
            f"In {run.name}, {scores.loc['bc', 'tied']:.0%} of the BC values tie, so BC cannot "
            "rank those samples. Gaussian BC and plain confidence can.",
        )


def _accuracy(run: Any, over_seeds: pd.Series) -> str:
    tested = (
        "samples, each predicted by a fold that never saw it" if run.folds > 1 else "test samples"
    )
    words = (
        f"{run.name} is right on {run.accuracy:.1%} of {run.test_size:,} {tested}; always guessing "
        f"the commonest class gives {run.commonest_share:.1%}."
    )
    if abs(run.balanced_accuracy - run.accuracy) > 0.03:
        words += f" With all classes weighted equally it is right on {run.balanced_accuracy:.1%}."
    if len(over_seeds) > 1:
        low, high = over_seeds.min(), over_seeds.max()
        words += f" Its {len(over_seeds)} seeds range from {low:.1%} to {high:.1%}."
    return words


def _winner(scores: pd.DataFrame) -> str:
    auroc = scores["auroc"].dropna()
    if auroc.empty:
        return "As its answers are all right or all wrong, no score can be judged."
    best = str(auroc.idxmax())
    others = ", ".join(
        f"{SCORES[name].label} {auroc[name]:.3f}"
        for name in ("bc", "variance", "doubt")
        if name != best and name in auroc
    )
    return f"Its errors are found best by {SCORES[best].label} (AUROC {auroc[best]:.3f}; {others})."


def _referral(run: Any) -> str:
    aim = f"at most {100 * run.risk:g}% errors among them"
    if pd.isna(run.risk):
        aim = f"at most {run.risk_by_class} accepted wrongly"
    if run.threshold == -np.inf:
        return f"No case can be decided automatically with a promise of {aim}: {_lack(run)}."
    rule = f"those with {run.referral_score} ≤ {run.threshold:.3g}"
    status = "This is a promise with 95% confidence, void on shifted data."
    if not run.promised:
        status = f"This is an estimate, and no risk is promised: {_lack(run)}."
    if not run.referral_test_size:
        return f"Cases can be decided automatically with {aim} ({rule}). {status}"
    return (
        f"{run.accepted:.0%} of cases can be decided automatically with {aim} ({rule}). {status} "
        f"{_seen(run)} Of the {run.rarest_size:,.0f} test cases of the rarest class, "
        f"“{run.rarest_class}”, it accepts {run.rarest_missed:,.0f} wrongly."
    )


def _lack(run: Any) -> str:
    """Why there is no promise."""
    if not run.calibration_size:
        return "there is no calibration split"
    units = f"{run.calibration_size:,.0f} {run.calibration_unit}s"
    if pd.isna(run.calibration_needed):
        return f"the {units} of the calibration split show no threshold to be safe"
    return f"calibration has {units}, and it takes at least {run.calibration_needed:,.0f}"


def _seen(run: Any) -> str:
    if not run.accepted:
        return "The rule accepts no test case."
    return f"On the test set, {run.accepted_error:.1%} of the accepted are wrong."


def _elsewhere(run: Any) -> str:
    words = f"On {run.test_set}, {run.name} is right on {run.accuracy:.1%} of {run.test_size:,}."
    if pd.notna(getattr(run, "accepted_error", None)):
        words += (
            f" Its referral rule promises nothing there: it accepts {run.accepted:.0%}, "
            f"and {run.accepted_error:.1%} of those are wrong."
        )
    return words
