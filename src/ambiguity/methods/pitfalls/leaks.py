"""Target leakage: columns that predict the label by themselves."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import bdtr

from ambiguity.methods.pitfalls.trial import TrialData

# Limits on a column's `relative_error`:
RESTATING = 0.02
RESTATING_CODE = 0.12  # where it has a value for each class, as a second copy of the label has
STRONG = 0.55
LEAST_GUESSING_ERRORS = 10  # with fewer, any column could seem predictive
MIN_CORRELATION_RATIO = 0.9  # η², the between-class share of variance, from which it is a code
LEAST_ROWS = 200  # to show that every class has one value only
CONTINUOUS_VALUES = 50  # distinct numbers, above which each counts once
PURE = 0.1  # the errors among the rows that have a value, as a share of those among all rows
LEAST_FILLED = 0.02  # of the rows
PURITY_ALPHA = 1e-6
MOST_COLUMNS = 1000
GENERAL_WORDS = {"label", "class", "target", "outcome", "status", "type", "group", "value"}


def candidate_columns(table: TrialData) -> list[str]:
    """Return the columns to screen for leaks, which are all unless there are very many.

    Then they are those with missing values or categories, and the numbers whose class means differ
    most.
    """
    if len(table.columns) <= MOST_COLUMNS:
        return list(table.columns)
    values = pd.DataFrame(
        table.values[:, list(table.columns.values())], columns=list(table.columns)
    )
    between_class_ratio = values.groupby(table.labels).mean().var() / values.var()
    leading = {*between_class_ratio.nlargest(MOST_COLUMNS).index, *table.categorical}
    return [
        name for name, has_missing in values.isna().any().items() if has_missing or name in leading
    ]


def relative_error(table: TrialData, name: str) -> float:
    """Return the nearest-neighbour error on this one column, relative to that of guessing.

    It is 0 for a perfect predictor, and about 1 for noise. Missing counts as a value. Ties are
    shuffled, so that a table that is sorted by label shows nothing.
    """
    values = np.nan_to_num(table.column(name), nan=np.inf)
    order = np.lexsort((_shuffled(len(table)), values))
    is_first = np.append(True, values[order][1:] != values[order][:-1])
    errors = _relative_neighbour_error(values[order], table.labels[order])
    if name in table.categorical or is_first.sum() <= CONTINUOUS_VALUES:
        return errors
    # With each value once, a person's height cannot predict their label from their own rows.
    return max(
        errors, _relative_neighbour_error(values[order][is_first], table.labels[order][is_first])
    )


@lru_cache(maxsize=1)
def _shuffled(count: int) -> np.ndarray:
    return pd.util.hash_array(np.arange(count))


def _relative_neighbour_error(values: np.ndarray, labels: np.ndarray) -> float:
    """Return the errors of predicting each label by a neighbour in the sorted `values`.

    They are divided by the expected errors of predicting the label of a random row.
    """
    sizes = np.bincount(labels)
    guessing_errors = len(labels) - (sizes**2).sum() / len(labels)
    if guessing_errors < LEAST_GUESSING_ERRORS:
        return 1.0
    previous = np.arange(len(labels)) - 1
    following = (previous + 2) % len(labels)
    neighbour = labels[np.where(values == values[previous], previous, following)]
    borders = np.count_nonzero(sizes)  # even a perfect column errs where one class ends
    return max(0, (neighbour != labels).sum() - borders) / guessing_errors


def encodes_label(table: TrialData, name: str, errors: float) -> bool:
    """Return whether the column is a recoding of the label, or of a coarser version of it.

    `errors` is the column's `relative_error`.
    """
    values = pd.Series(table.column(name))
    distinct = values.nunique(dropna=False)
    classes = len(np.unique(table.labels))
    if 1 < distinct <= classes:
        by_class = values.groupby(table.labels).nunique(dropna=False)
        is_common = values.value_counts(dropna=False).min() >= LEAST_GUESSING_ERRORS
        is_coarser_label = len(table) >= LEAST_ROWS and is_common and (by_class == 1).all()
        return errors <= RESTATING_CODE or is_coarser_label
    if errors > RESTATING:
        return False
    if name in table.categorical or values.hasnans:
        return True
    return (
        values.groupby(table.labels).transform("mean").var() >= MIN_CORRELATION_RATIO * values.var()
    )


def class_of_flagged(flags: np.ndarray, labels: np.ndarray) -> int | None:
    """Return the class that nearly all flagged rows have, or None if there is no such class.

    The other classes must be far rarer among those rows than overall, by a binomial test.
    """
    count = np.count_nonzero(flags)
    if not LEAST_FILLED * len(flags) <= count < len(flags):
        return None
    majority = np.bincount(labels[flags]).argmax()
    errors = np.count_nonzero(labels[flags] != majority)
    base_error_rate = np.mean(labels != majority)
    is_pure = errors <= PURE * base_error_rate * count
    is_significant = bdtr(errors, count, base_error_rate) < PURITY_ALPHA
    return int(majority) if is_pure and is_significant else None


def missingness_leaks(is_empty: np.ndarray, labels: np.ndarray) -> bool:
    """Return whether a missing value gives the class away.

    For the commonest class, most of its rows must lack the value. Otherwise the column is like a
    test that some of the healthy did not need, which says little.
    """
    majority = class_of_flagged(is_empty, labels)
    if majority is None:
        return False
    return majority != np.bincount(labels).argmax() or is_empty[labels == majority].mean() > 0.5


def is_named_after(name: str, label: str) -> bool:
    """Return whether the names share a specific word, as "Churn Score" and "Churn Label" do."""

    def words(text: str) -> set[str]:
        return {word.casefold() for word in re.findall(r"[^\W\d_][^\W\d_A-Z]{3,}|[A-Z]{4,}", text)}

    return bool(words(name) & words(label) - GENERAL_WORDS)
