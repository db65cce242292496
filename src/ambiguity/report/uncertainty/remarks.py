"""What a reader must know of a run's scores before looking at their figures."""

import pandas as pd

from ambiguity.report.words import joined, whole_percent
from ambiguity.uncertainty.scores import SCORES

NEARLY_ALL = 0.9


def best_score(rankings: pd.DataFrame) -> str:
    """`rankings` are those of one run on one test set."""
    auroc = (
        rankings.set_index("score")["auroc"].dropna().sort_values(ascending=False, kind="stable")
    )
    if auroc.empty:
        return "As its answers are all right or all wrong, no score can be judged."
    best, *others = (f"{SCORES[name].label} ({value:.3f})" for name, value in auroc.items())
    following = f", followed by {joined(others)}" if others else ""
    return f"By AUROC, its errors are found best by {best}{following}."


def ties(rankings: pd.DataFrame) -> str | None:
    is_tied = rankings["tied"] >= NEARLY_ALL
    if not is_tied.any():
        return None
    tied = [
        f"{SCORES[row.score].label} ({whole_percent(row.tied)})"
        for row in rankings[is_tied].itertuples()
    ]
    words = f"Most samples have the same value of {joined(tied)}, which cannot rank them."
    if usable := [SCORES[name].label for name in rankings["score"][~is_tied]]:
        words += f" Use {joined(usable, conjunction='or')}."
    return words
