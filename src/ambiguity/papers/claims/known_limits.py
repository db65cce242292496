"""Claims A1 to A6: what Metzner et al. find on data whose limit is known.

A2 to A5 are sweeps over the DSC model's dimensions D, separation S and correlation C. They are
judged on means over repeats, with the repair `absolute`.

A figure that the paper gives as "about" holds within 0.05. Two accuracies are "the same" within
0.02, or within three standard errors of a single test set where they rest on one.
"""

from collections.abc import Iterator
from math import sqrt

import numpy as np
import pandas as pd

from ambiguity.figures.section import Tables
from ambiguity.limit.names import CLASSIFIERS
from ambiguity.papers.claims.verdict import Claim, ClaimVerdict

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

LEAST_REPEATS = 20
LEAST_VALUES = 5  # in a sweep
KINK = 0.7  # the C at which the paper's accuracies level off
SINGULAR = 2  # the C at which all features are identical
# The values that a sweep must have. The first and the last are the ends of the paper's range.
NEEDED: dict[str, list[float]] = {
    "dimensions": [1, 10],
    "separation": [0, 5],
    "correlation": [0, KINK, SINGULAR],
}
SWEEPS = f"the DSC sweeps of {LEAST_REPEATS} repeats or more"

A2 = Claim(
    "A2",
    "GDV falls steadily with S; the RMS correlation rises almost linearly from 0 to 1 with C",
    "at D = 5, GDV falls at every step of S; the RMS correlation runs from 0 to 1 and follows its "
    "least-squares line, each within 0.05",
)
A3 = Claim(
    "A3",
    "Accuracy rises with D; at D = 1 it is about 0.5 (S = 0.1) and 0.6 (S = 1)",
    "for each classifier, a rank correlation with D of 0.9 or more, and both figures within 0.05",
)
A4 = Claim(
    "A4",
    "At C = 0 all classifiers agree; at C = 1 and S = 0, two reach 0.8 and naive Bayes does not",
    "within 0.02 of each other at every S; within 0.05 of 0.8, and naive Bayes of 0.5",
)
A5 = Claim(
    "A5",
    "At S = 0.1, accuracy levels off at 0.8 from C ≈ 0.7, and naive Bayes stays under about 0.55. "
    "At S = 1 all start near 0.75; naive Bayes declines, and the others rise past C = 0.7",
    "each figure within 0.05; naive Bayes ends below its start, and the others above their value "
    "at 0.7. C = 2 is left out, as its covariances are singular",
)

SAMPLE_SIZE = 10_000  # vectors in each of the paper's samples
TEST_SIZE = 2000
ABOUT = 0.05
SAME = 0.02
BY_CHANCE = 3 * sqrt(0.5 * 0.5 / TEST_SIZE)  # the standard error is largest at an accuracy of 0.5

USE_CORRELATIONS = ["perceptron", "gaussian-bayes"]
THREE_CLASSIFIERS = [*USE_CORRELATIONS, "naive-bayes"]


def judge(tables: Tables) -> Iterator[ClaimVerdict]:
    yield _gaussian(of_paper_size(tables, "gaussian"))
    yield from judge_dsc(of_paper_size(tables, "dsc"))
    yield _transforms(of_paper_size(tables, "transforms"))


def _gaussian(rows: pd.DataFrame) -> ClaimVerdict:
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


def _transforms(rows: pd.DataFrame) -> ClaimVerdict:
    means = mean_accuracies(rows, "transform", THREE_CLASSIFIERS)
    if means.empty:
        return A6.not_run("`transforms` at its default settings")
    published = {"sin": 0.69, "sgn": 0.69, "cos": 0.5}
    holds = all(near(means.loc[name], published[name], within=BY_CHANCE) for name in published)
    return A6.judged(holds, ", ".join(f"{name} {span(means.loc[name])}" for name in published))


def judge_dsc(rows: pd.DataFrame) -> Iterator[ClaimVerdict]:
    """In the names below, the classes are `close` at S = 0.1 and `apart` at S = 1."""
    close_by_d = _sweep(rows, "dimensions", separation=0.1, correlation=1)
    apart_by_d = _sweep(rows, "dimensions", separation=1, correlation=1)
    independent_by_s = _sweep(rows, "separation", dimensions=5, correlation=0)
    correlated_by_s = _sweep(rows, "separation", dimensions=5, correlation=1)
    close_by_c = _sweep(rows, "correlation", dimensions=5, separation=0.1)
    apart_by_c = _sweep(rows, "correlation", dimensions=5, separation=1)
    yield _controls(by_s=[independent_by_s, correlated_by_s], by_c=[close_by_c, apart_by_c])
    yield _dimensions(close_by_d, apart_by_d)
    yield _separations(independent_by_s, correlated_by_s)
    yield _correlations(close_by_c, apart_by_c)


def _sweep(rows: pd.DataFrame, along: str, **fixed: float) -> pd.DataFrame:
    """Mean accuracies, GDV and RMS correlation. Empty unless they span the paper's range."""
    if rows.empty:
        return rows
    needed = NEEDED[along]
    rows = rows[(rows["repair"] == "absolute") & rows[along].between(needed[0], needed[-1])]
    for column, value in fixed.items():
        rows = rows[rows[column] == value]
    repeats = rows.groupby(along)["repeat"].transform("nunique")
    rows = rows[repeats >= LEAST_REPEATS]
    accuracies = mean_accuracies(rows, along, THREE_CLASSIFIERS)
    if len(accuracies) < LEAST_VALUES or not set(needed) <= set(accuracies.index):
        return pd.DataFrame()
    return accuracies.join(rows.groupby(along)[["gdv", "rms_correlation"]].mean())


def _controls(by_s: list[pd.DataFrame], by_c: list[pd.DataFrame]) -> ClaimVerdict:
    if any(sweep.empty for sweep in by_s + by_c):
        return A2.not_run(f"{SWEEPS} over S and C")
    falls = all((sweep["gdv"].diff().dropna() < 0).all() for sweep in by_s)
    curves = [sweep["rms_correlation"] for sweep in by_c]
    spans_all = all(near(curve.loc[[0, SINGULAR]], [0, 1], within=ABOUT) for curve in curves)
    bend = max(_distance_from_line(curve) for curve in curves)

    gdv = by_s[0]["gdv"]
    rms = curves[0]
    trend = "falling" if falls else "not falling"
    words = (
        f"GDV {gdv.iloc[0]:z.2f} to {gdv.iloc[-1]:.2f}, {trend} at every step; RMS correlation "
        f"{rms.iloc[0]:.2f} to {rms.iloc[-1]:.2f}, within {bend:.3f} of a straight line"
    )
    return A2.judged(falls and spans_all and bend <= ABOUT, words.replace("-", "−"))


def _distance_from_line(curve: pd.Series) -> float:
    """How far a curve gets from the least-squares line through it."""
    along = curve.index.to_numpy()
    line = np.polynomial.Polynomial.fit(along, curve, deg=1)
    return (curve - line(along)).abs().max()


def _dimensions(close: pd.DataFrame, apart: pd.DataFrame) -> ClaimVerdict:
    if close.empty or apart.empty:
        return A3.not_run(f"{SWEEPS} over D")
    trend = min(_weakest_trend(close), _weakest_trend(apart))
    close_start = close.loc[1, THREE_CLASSIFIERS]
    apart_start = apart.loc[1, THREE_CLASSIFIERS]
    holds = (
        trend >= 0.9
        and near(close_start, 0.5, within=ABOUT)
        and near(apart_start, 0.6, within=ABOUT)
    )
    return A3.judged(
        holds,
        f"rank correlations from {trend:.2f}; "
        f"at D = 1, {span(close_start)} and {span(apart_start)}",
    )


def _weakest_trend(sweep: pd.DataFrame) -> float:
    """The lowest rank correlation of a classifier's accuracy with the swept value."""
    return sweep[THREE_CLASSIFIERS].corrwith(sweep.index.to_series(), method="spearman").min()


def _separations(independent: pd.DataFrame, correlated: pd.DataFrame) -> ClaimVerdict:
    if independent.empty or correlated.empty:
        return A4.not_run(f"{SWEEPS} over S")
    accuracies = independent[THREE_CLASSIFIERS]
    spread = (accuracies.max(axis="columns") - accuracies.min(axis="columns")).max()
    others = correlated.loc[0, USE_CORRELATIONS]
    naive = correlated.loc[0, "naive-bayes"]
    holds = spread <= SAME and near(others, 0.8, within=ABOUT) and abs(naive - 0.5) <= ABOUT
    return A4.judged(holds, f"within {spread:.3f}; {span(others)}, naive Bayes {naive:.2f}")


def _correlations(close: pd.DataFrame, apart: pd.DataFrame) -> ClaimVerdict:
    if close.empty or apart.empty:
        return A5.not_run(f"{SWEEPS} over C")
    close = close[THREE_CLASSIFIERS].drop(index=SINGULAR)
    plateau = close.loc[KINK:, USE_CORRELATIONS]
    naive_best = close["naive-bayes"].max()

    apart = apart[THREE_CLASSIFIERS].drop(index=SINGULAR)
    start = apart.loc[0]
    at_kink = apart.loc[KINK, USE_CORRELATIONS]
    end = apart.iloc[-1]
    holds = (
        near(plateau, 0.8, within=ABOUT)
        and naive_best <= 0.55 + ABOUT
        and near(start, 0.75, within=ABOUT)
        and end["naive-bayes"] < start["naive-bayes"]
        and (end[USE_CORRELATIONS] > at_kink).all()
    )
    return A5.judged(
        holds,
        f"S = 0.1: {span(plateau)}, naive Bayes up to {naive_best:.2f}. "
        f"S = 1: from {span(start)}, naive Bayes to {end['naive-bayes']:.2f}, "
        f"the others through {span(at_kink)} to {span(end[USE_CORRELATIONS])}",
    )


def of_paper_size(tables: Tables, name: str) -> pd.DataFrame:
    if name not in tables:
        return pd.DataFrame()
    rows = tables[name]
    return rows[rows["size"] == SAMPLE_SIZE]


def mean_accuracies(rows: pd.DataFrame, along: str, classifiers: list[str]) -> pd.DataFrame:
    """A column for each classifier, and a row for each value at which all of them ran."""
    if rows.empty:
        return rows
    means = rows.pivot_table(values="accuracy", index=along, columns="classifier")
    return means.reindex(columns=classifiers).dropna()


def near(values: pd.DataFrame | pd.Series, target: object, *, within: float) -> bool:
    return bool(((values - target).abs() <= within).all(axis=None))


def span(values: pd.DataFrame | pd.Series) -> str:
    """As in 0.76–0.82, or one figure where both ends round to it."""
    lowest = f"{values.min(axis=None):.2f}"
    highest = f"{values.max(axis=None):.2f}"
    return lowest if lowest == highest else f"{lowest}–{highest}"
