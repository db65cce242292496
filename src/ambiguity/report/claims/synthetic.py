"""Claims A1 to A6: what Metzner et al. find on data whose limit is known.

A figure that the paper gives as "about" holds within 0.05. Two accuracies are "the same" within
0.02, or within three standard errors of a single test set where they rest on one. The DSC claims
are judged on means over repeats, with the repair `absolute`.
"""

from collections.abc import Iterator
from math import sqrt

import pandas as pd

from ambiguity.limit.names import CLASSIFIERS
from ambiguity.report.claims.verdict import Claim, Verdict
from ambiguity.report.section import Tables

TABLES = ("gaussian", "transforms", "dsc")
ABOUT, SAME = 0.05, 0.02
SIZE, LEAST_REPEATS, LEAST_VALUES = 10_000, 20, 5
BY_CHANCE = 3 * sqrt(0.25 / (0.2 * SIZE))
SEEING = ["perceptron", "gaussian-bayes"]  # correlations
THREE = [*SEEING, "naive-bayes"]
RANGES = {"dimensions": (1, 10), "separation": (0, 5), "correlation": (0, 2)}
GRID = f"DSC sweeps of {LEAST_REPEATS} repeats or more"

A1 = Claim(
    "A1",
    "The Gaussian example's limit runs from 0.62 (d = 0) to nearly 1 (d = 5); all classifiers "
    "reach it, naive Bayes at small d only with RDE",
    "the limit rises from 0.62 to 1, each within 0.02; accuracies are within three standard errors "
    "of it, but that of plain naive Bayes need be so only from d = 2.5, and is not at d = 0",
)
A2 = Claim(
    "A2",
    "GDV falls steadily with S; the RMS correlation rises almost linearly from 0 to 1 with C",
    "at D = 5, GDV falls at every step of S, and the RMS correlation is within 0.05 of C / 2",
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
A6 = Claim(
    "A6",
    "sin and sgn keep an accuracy of 0.69; cos gives 0.5",
    "every classifier is within three standard errors of those",
)


def judge(tables: Tables) -> Iterator[Verdict]:
    yield _gaussian(_of_paper_size(tables, "gaussian"))
    dsc = _of_paper_size(tables, "dsc")
    by_d = [_sweep(dsc, "dimensions", separation=s, correlation=1) for s in (0.1, 1)]
    by_s = [_sweep(dsc, "separation", dimensions=5, correlation=c) for c in (0, 1)]
    by_c = [_sweep(dsc, "correlation", dimensions=5, separation=s) for s in (0.1, 1)]
    for claim, rule, sweeps, needs in [
        (A2, _controls, [*by_s, *by_c], "over S and C"),
        (A3, _dimensions, by_d, "over D"),
        (A4, _separations, by_s, "over S"),
        (A5, _correlations, by_c, "over C"),
    ]:
        complete = not any(sweep.empty for sweep in sweeps)
        yield claim.judged(*rule(sweeps)) if complete else claim.not_run(f"the {GRID} {needs}")
    yield _transforms(_of_paper_size(tables, "transforms"))


def _of_paper_size(tables: Tables, name: str) -> pd.DataFrame:
    return tables[name][tables[name]["size"] == SIZE] if name in tables else pd.DataFrame()


def _means(rows: pd.DataFrame, along: str, classifiers: list[str]) -> pd.DataFrame:
    """A column for each classifier, and a row for each value at which all of them ran."""
    if rows.empty:
        return rows
    return rows.pivot_table("accuracy", along, "classifier").reindex(columns=classifiers).dropna()


def _sweep(dsc: pd.DataFrame, along: str, **fixed: float) -> pd.DataFrame:
    """Mean accuracies, GDV and RMS correlation. Empty unless they span the paper's range."""
    if dsc.empty:
        return dsc
    rows = dsc[(dsc[list(fixed)] == pd.Series(fixed)).all(axis=1) & (dsc["repair"] == "absolute")]
    rows = rows[rows.groupby(along)["repeat"].transform("nunique") >= LEAST_REPEATS]
    rows = rows[rows[along].between(*RANGES[along])]
    means = _means(rows, along, THREE)
    needed = {*RANGES[along], *([0.7] if along == "correlation" else [])}
    if len(means) < LEAST_VALUES or not needed <= set(means.index):
        return pd.DataFrame()
    return means.join(rows.groupby(along)[["gdv", "rms_correlation"]].mean())


def _near(values: pd.DataFrame | pd.Series, target: object, tolerance: float = ABOUT) -> bool:
    return bool(((values - target).abs() <= tolerance).all(axis=None))


def _span(values: pd.DataFrame | pd.Series) -> str:
    ends = dict.fromkeys(f"{end:.2f}" for end in (values.min(axis=None), values.max(axis=None)))
    return "–".join(ends)


def _gaussian(rows: pd.DataFrame) -> Verdict:
    means = _means(rows, "distance", list(CLASSIFIERS))
    if not {0, 5} <= set(means.index) or (rows["correlation"] != 0.6).any():
        return A1.not_run("`gaussian` at its default settings")
    limit = rows.groupby("distance")["limit"].first()
    gaps = means.rsub(limit, axis=0)
    naive = gaps.pop("naive-bayes")
    holds = limit.is_monotonic_increasing and _near(limit.loc[[0, 5]], [0.62, 1], SAME)
    holds &= _near(gaps, 0, BY_CHANCE) and _near(naive.loc[2.5:], 0, BY_CHANCE)
    return A1.judged(
        holds and naive.loc[0] > BY_CHANCE,
        f"{limit.loc[0]:.3f} to {limit.loc[5]:.3f}; naive Bayes is {naive.loc[0]:.3f} short at "
        "d = 0; largest gaps: "
        + ", ".join(f"{n} {gap:.3f}" for n, gap in gaps.abs().max().items()),
    )


def _controls(sweeps: list[pd.DataFrame]) -> tuple[bool, str]:
    by_s, by_c = sweeps[:2], sweeps[2:]
    falls = all((sweep["gdv"].diff().dropna() < 0).all() for sweep in by_s)
    off = max((sweep["rms_correlation"] - sweep.index / 2).abs().max() for sweep in by_c)
    first, last = by_s[0]["gdv"].iloc[[0, -1]]
    words = f"GDV {first:z.2f} to {last:.2f}, {'' if falls else 'not '}falling at every step"
    words += f"; the RMS correlation is within {off:.3f} of C / 2"
    return falls and off <= ABOUT, words.replace("-", "−")


def _dimensions(sweeps: list[pd.DataFrame]) -> tuple[bool, str]:
    close, apart = (sweep[THREE] for sweep in sweeps)
    rank = min(
        means.corrwith(means.index.to_series(), method="spearman").min() for means in (close, apart)
    )
    holds = rank >= 0.9 and _near(close.loc[1], 0.5) and _near(apart.loc[1], 0.6)
    at_one = f"{_span(close.loc[1])} and {_span(apart.loc[1])}"
    return holds, f"rank correlations from {rank:.2f}; at D = 1, {at_one}"


def _separations(sweeps: list[pd.DataFrame]) -> tuple[bool, str]:
    independent, correlated = (sweep[THREE] for sweep in sweeps)
    spread = (independent.max(axis=1) - independent.min(axis=1)).max()
    seeing, naive = correlated.loc[0, SEEING], correlated.loc[0, "naive-bayes"]
    holds = spread <= SAME and _near(seeing, 0.8) and abs(naive - 0.5) <= ABOUT
    return holds, f"within {spread:.3f}; {_span(seeing)}, naive Bayes {naive:.2f}"


def _correlations(sweeps: list[pd.DataFrame]) -> tuple[bool, str]:
    close, apart = (sweep[THREE].drop(2) for sweep in sweeps)
    plateau, naive = close.loc[0.7:, SEEING], close["naive-bayes"].max()
    start, middle, end = apart.loc[0], apart.loc[0.7], apart.iloc[-1]
    holds = _near(plateau, 0.8) and naive <= 0.55 + ABOUT and _near(start, 0.75)
    holds &= end["naive-bayes"] < start["naive-bayes"] and (end > middle)[SEEING].all()
    return bool(holds), (
        f"S = 0.1: {_span(plateau)}, naive Bayes up to {naive:.2f}. S = 1: from {_span(start)}, "
        f"naive Bayes to {end['naive-bayes']:.2f}, the others through {_span(middle[SEEING])} to "
        f"{_span(end[SEEING])}"
    )


def _transforms(rows: pd.DataFrame) -> Verdict:
    means = _means(rows, "transform", THREE)
    if means.empty:
        return A6.not_run("`transforms` at its default settings")
    expected = {"sin": 0.69, "sgn": 0.69, "cos": 0.5}
    holds = all(_near(means.loc[name], value, BY_CHANCE) for name, value in expected.items())
    return A6.judged(holds, ", ".join(f"{name} {_span(means.loc[name])}" for name in expected))
