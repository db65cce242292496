"""Claims A1 to A6: what Metzner et al. find on data whose limit is known."""

from collections.abc import Iterator

import pandas as pd

from ambiguity.limit.names import CLASSIFIERS
from ambiguity.report.claims.accuracies import (
    BY_CHANCE,
    SAME,
    THREE_CLASSIFIERS,
    mean_accuracies,
    near,
    of_paper_size,
    span,
)
from ambiguity.report.claims.dsc import judge_dsc
from ambiguity.report.claims.verdict import Claim, Verdict
from ambiguity.report.section import Tables

CORRELATION = 0.6  # of class 1 in the Gaussian example, by default

A1 = Claim(
    "A1",
    "The Gaussian example's limit runs from 0.62 (d = 0) to nearly 1 (d = 5); all classifiers "
    "reach it, naive Bayes at small d only with RDE",
    "the limit rises from 0.62 to 1, each within 0.02; accuracies are within three standard errors "
    "of it, but that of plain naive Bayes need be so only from d = 2.5, and is not at d = 0",
)
A6 = Claim(
    "A6",
    "sin and sgn keep an accuracy of 0.69; cos gives 0.5",
    "every classifier is within three standard errors of those",
)


def judge(tables: Tables) -> Iterator[Verdict]:
    yield _gaussian(of_paper_size(tables, "gaussian"))
    yield from judge_dsc(of_paper_size(tables, "dsc"))
    yield _transforms(of_paper_size(tables, "transforms"))


def _gaussian(rows: pd.DataFrame) -> Verdict:
    means = mean_accuracies(rows, "distance", list(CLASSIFIERS))
    has_both_ends = {0, 5} <= set(means.index)
    if not has_both_ends or (rows["correlation"] != CORRELATION).any():
        return A1.not_run("`gaussian` at its default settings")
    limit = rows.groupby("distance")["limit"].first()
    shortfalls = means.rsub(limit, axis="index")
    naive = shortfalls["naive-bayes"]
    others = shortfalls.drop(columns="naive-bayes")
    holds = (
        limit.is_monotonic_increasing
        and near(limit.loc[[0, 5]], [0.62, 1], within=SAME)
        and near(others, 0, within=BY_CHANCE)
        and near(naive.loc[2.5:], 0, within=BY_CHANCE)
        and naive.loc[0] > BY_CHANCE
    )
    largest = ", ".join(f"{name} {gap:.3f}" for name, gap in others.abs().max().items())
    return A1.judged(
        holds,
        f"{limit.loc[0]:.3f} to {limit.loc[5]:.3f}; naive Bayes is {naive.loc[0]:.3f} short at "
        f"d = 0; largest gaps: {largest}",
    )


def _transforms(rows: pd.DataFrame) -> Verdict:
    means = mean_accuracies(rows, "transform", THREE_CLASSIFIERS)
    if means.empty:
        return A6.not_run("`transforms` at its default settings")
    published = {"sin": 0.69, "sgn": 0.69, "cos": 0.5}
    holds = all(near(means.loc[name], published[name], within=BY_CHANCE) for name in published)
    return A6.judged(holds, ", ".join(f"{name} {span(means.loc[name])}" for name in published))
