"""Mean accuracies on synthetic data, and when they agree with the figures of Metzner et al.

A figure that the paper gives as "about" holds within 0.05. Two accuracies are "the same" within
0.02, or within three standard errors of a single test set where they rest on one.
"""

from math import sqrt

import pandas as pd

from ambiguity.report.section import Tables

SIZE = 10_000  # vectors in each of the paper's samples
TEST_SIZE = 2000
ABOUT = 0.05
SAME = 0.02
BY_CHANCE = 3 * sqrt(0.5 * 0.5 / TEST_SIZE)  # the standard error is largest at an accuracy of 0.5

USE_CORRELATIONS = ["perceptron", "gaussian-bayes"]
THREE_CLASSIFIERS = [*USE_CORRELATIONS, "naive-bayes"]


def of_paper_size(tables: Tables, name: str) -> pd.DataFrame:
    if name not in tables:
        return pd.DataFrame()
    rows = tables[name]
    return rows[rows["size"] == SIZE]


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
