"""Columns that tell the label by themselves."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import bdtr

from ambiguity.methods.pitfalls.trial import TrialData

# A column's errors, as a share of those of guessing:
RESTATING = 0.02
RESTATING_CODE = 0.12  # where it has a value for each class, as a second copy of the label has
STRONG = 0.55
LEAST_GUESSING_ERRORS = 10  # with fewer, any column could seem to tell
APART = 0.9  # the share of a column's variance between the classes, from which it is a mere code
LEAST_ROWS = 200  # to show that every class has one value only
FINE = 50  # distinct numbers, above which each counts once
PURE = 0.1  # the errors among the rows that have a value, as a share of those among all rows
LEAST_FILLED = 0.02  # of the rows
BY_CHANCE = 1e-6
MOST_COLUMNS = 1000
GENERAL_WORDS = {"label", "class", "target", "outcome", "status", "type", "group", "value"}


def worth_a_look(table: TrialData) -> list[str]:
    """Among very many columns: those with gaps or categories, and the numbers that differ most."""
    if len(table.columns) <= MOST_COLUMNS:
        return list(table.columns)
    values = pd.DataFrame(
        table.values[:, list(table.columns.values())], columns=list(table.columns)
    )
    apart = values.groupby(table.labels).mean().var() / values.var()
    leading = {*apart.nlargest(MOST_COLUMNS).index, *table.categorical}
    return [name for name, has_gaps in values.isna().any().items() if has_gaps or name in leading]


def errors_alone(table: TrialData, name: str) -> float:
    """How often a row's neighbour in this one column has another label, against any two rows.

    A gap is a value too. Rows are shuffled first, so that a table sorted by label shows nothing.
    """
    values = np.nan_to_num(table.column(name), nan=np.inf)
    order = np.lexsort((_shuffled(len(table)), values))
    is_first = np.append(True, values[order][1:] != values[order][:-1])
    errors = _neighbours_errors(values[order], table.labels[order])
    if name in table.categorical or is_first.sum() <= FINE:
        return errors
    # With each value once, a person's height cannot tell their label from their own rows.
    return max(errors, _neighbours_errors(values[order][is_first], table.labels[order][is_first]))


@lru_cache(maxsize=1)
def _shuffled(count: int) -> np.ndarray:
    return pd.util.hash_array(np.arange(count))


def _neighbours_errors(values: np.ndarray, labels: np.ndarray) -> float:
    sizes = np.bincount(labels)
    guessing_errors = len(labels) - (sizes**2).sum() / len(labels)
    if guessing_errors < LEAST_GUESSING_ERRORS:
        return 1.0
    before = np.arange(len(labels)) - 1
    neighbour = labels[np.where(values == values[before], before, (before + 2) % len(labels))]
    borders = np.count_nonzero(sizes)  # even a perfect column errs where one class ends
    return max(0, (neighbour != labels).sum() - borders) / guessing_errors


def is_a_code(table: TrialData, name: str, errors: float) -> bool:
    """Whether it spells the label another way, or a part of the label that each class fixes."""
    values = pd.Series(table.column(name))
    distinct = values.nunique(dropna=False)
    classes = len(np.unique(table.labels))
    if 1 < distinct <= classes:
        by_class = values.groupby(table.labels).nunique(dropna=False)
        is_common = values.value_counts(dropna=False).min() >= LEAST_GUESSING_ERRORS
        is_a_part = len(table) >= LEAST_ROWS and is_common and (by_class == 1).all()
        return errors <= RESTATING_CODE or is_a_part
    if errors > RESTATING:
        return False
    if name in table.categorical or values.hasnans:
        return True
    return values.groupby(table.labels).transform("mean").var() >= APART * values.var()


def told_by(flags: np.ndarray, labels: np.ndarray) -> int | None:
    """The class that nearly all the flagged rows are of, if that is far from usual."""
    count = np.count_nonzero(flags)
    if not LEAST_FILLED * len(flags) <= count < len(flags):
        return None
    told = np.bincount(labels[flags]).argmax()
    errors = np.count_nonzero(labels[flags] != told)
    usual = np.mean(labels != told)
    is_pure = errors <= PURE * usual * count and bdtr(errors, count, usual) < BY_CHANCE
    return int(told) if is_pure else None


def tells_by_being_empty(is_empty: np.ndarray, labels: np.ndarray) -> bool:
    """A test that some of the healthy did not need tells little, so those do not count."""
    told = told_by(is_empty, labels)
    if told is None:
        return False
    return told != np.bincount(labels).argmax() or is_empty[labels == told].mean() > 0.5


def is_named_after(name: str, label: str) -> bool:
    """As "Churn Score" is after "Churn Label"."""

    def words(text: str) -> set[str]:
        return {word.casefold() for word in re.findall(r"[^\W\d_][^\W\d_A-Z]{3,}|[A-Z]{4,}", text)}

    return bool(words(name) & words(label) - GENERAL_WORDS)
