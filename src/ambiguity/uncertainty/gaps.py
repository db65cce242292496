"""Columns that have gaps, but never beside some category: a test result beside "was tested"."""

import numpy as np

from ambiguity.uncertainty.columns import commonest_levels
from ambiguity.uncertainty.limits import never
from ambiguity.uncertainty.rates import effective_rows

# The gaps that a category's rows would have by chance, for having none to mean something.
FEWEST_EXPECTED = 10
MOST_LEVELS = 20  # of a column, that are tried


def complete_beside(
    values: np.ndarray, categorical: np.ndarray, folds: np.ndarray, groups: np.ndarray | None
) -> np.ndarray:
    """(R, 3): a column, and the column and index of the commonest category in which it is complete.

    `categorical` are the indices of the columns of categories.
    """
    gapped = np.flatnonzero(np.isnan(values).any(axis=0))
    gaps = np.isnan(values[:, gapped])
    independent_gaps = np.array(
        [gap.mean() * effective_rows(gap.astype(float), groups) for gap in gaps.T]
    )
    rules = np.zeros((len(gapped), 3), dtype=np.int64)
    best_share = np.zeros(len(gapped))
    for other in categorical:
        for level in commonest_levels(values[:, other], MOST_LEVELS):
            members = values[:, other] == level
            share = members.mean()
            telling = (share * independent_gaps >= FEWEST_EXPECTED) & (gapped != other)
            # A rule with one exception is kept for now, to show `never` how often such rules fail.
            better = telling & (gaps[members].sum(axis=0) <= 1) & (share > best_share)
            rules[better, 1:] = (other, level)
            best_share[better] = share
    rules[:, 0] = gapped
    rules = rules[best_share > 0]
    return rules[never(breaches(values, rules), folds)]


def breaches(values: np.ndarray, rules: np.ndarray) -> np.ndarray:
    """(N, R): where a row has a gap that a rule of `complete_beside` rules out."""
    columns, others, levels = rules.T
    return np.isnan(values[:, columns]) & (values[:, others] == levels)
