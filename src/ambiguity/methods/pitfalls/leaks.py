"""Target leakage: columns that predict the label by themselves, or by where they are empty."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import bdtr

from ambiguity.methods.pitfalls import trial
from ambiguity.methods.pitfalls.trial import Outcome, TrialData

# Limits on a column's `relative_error`:
RESTATING = 0.02
RESTATING_CODE = 0.12  # where it has a value for each class, as a second copy of the label has
STRONG = 0.55
MIN_CORRELATION_RATIO = 0.9  # from which a number is a code with some noise
LEAST_ROWS = 10  # of a value, or that guessing gets wrong; with fewer, any column seems predictive
PURE = 0.1  # the errors among the rows that have a value, as a share of those among all rows
PURITY_ALPHA = 1e-6
MOST_ROWS = 20_000  # in which a leak is sought
MOST_COLUMNS = 1000
GENERAL_WORDS = {"label", "class", "target", "outcome", "status", "type", "group", "value"}

# A column is "filled" or "empty" for one class alone, is a "code" for the label, "restates" it as a
# quantity, or predicts it well and is "named" after it.
How = Literal["filled", "empty", "code", "restates", "named"]


def suspects(
    table: TrialData, label: str, kept: Collection[str], derived: Collection[str]
) -> dict[str, How]:
    """Return the columns that seem to give the label away. Of `derived` ones, only gaps can."""
    sample = table.at(trial.sample_rows(len(table), MOST_ROWS))
    found: dict[str, How] = {}
    for name in (name for name in _candidates(sample) if name not in kept):
        is_empty = np.isnan(sample.column(name))
        errors = 1.0 if name in derived else relative_error(sample, name)
        if _class_of_flagged(~is_empty, sample.labels) is not None:
            found[name] = "filled"
        elif errors < 1 - RESTATING_CODE and _is_a_code(sample, name, errors):
            found[name] = "code"
        elif _gaps_tell_the_class(is_empty, sample.labels):
            found[name] = "empty"
        elif errors <= RESTATING:
            found[name] = "restates"
        elif errors <= STRONG and _words(name) & _words(label) - GENERAL_WORDS:
            found[name] = "named"
    # If nothing else is left, the classes are simply far apart.
    return found if table.without([*found, *derived]).columns else {}


def trials(
    table: TrialData,
    suspected: Mapping[str, How],
    derived: Collection[str],
    groups: np.ndarray | None,
) -> Iterator[tuple[str, Outcome, bool]]:
    """Yield each suspect, its trial, and whether it matters.

    Each is tried without the others, which would mask it. Codes are tried together, as each may
    be a part of the label.
    """
    if not suspected:
        return
    sample, folds = trial.sample_with_folds(table, groups)
    hidden = [name for name in suspected if suspected[name] == "empty" and name not in derived]
    rest = _with_gaps_hidden(sample, hidden).without([*suspected, *derived])
    guarded = trial.out_of_fold_correct(rest, folds)
    for name, how in suspected.items():
        together = [each for each in suspected if suspected[each] == how == "code"] or [name]
        own = {each: table.columns[each] for each in together}
        # Among other columns, a forest may not get to the bottom of one that has many values.
        versions = (replace(rest, columns=columns) for columns in (rest.columns | own, own))
        trusting = max((trial.out_of_fold_correct(each, folds) for each in versions), key=np.sum)
        outcome = Outcome(trusting, guarded)
        if how in ("filled", "empty"):  # the rows that it gives away may be few
            matters = outcome[np.isnan(sample.column(name)) == (how == "empty")].drops()
        elif how == "code":
            matters = outcome.drops()
        else:  # if nothing else beats guessing, it may be the one honest feature
            matters = outcome.drops(trial.LARGE_DROP) and outcome.beats_guessing(sample.labels)
        yield name, outcome, matters


def strongest(table: TrialData, groups: np.ndarray | None) -> tuple[str, Outcome] | None:
    """Return the most predictive column and its trial, if the errors double without it."""
    sample = table.at(trial.sample_rows(len(table), MOST_ROWS))
    errors = {name: relative_error(sample, name) for name in _candidates(sample)}
    name = min(errors, key=errors.__getitem__)
    if errors[name] > STRONG or len(errors) < 2:
        return None
    sample, folds = trial.sample_with_folds(table, groups)
    outcome = Outcome(
        *(trial.out_of_fold_correct(t, folds) for t in (sample, sample.without([name])))
    )
    return (name, outcome) if outcome.doubles_errors and outcome.drops() else None


def relative_error(table: TrialData, name: str) -> float:
    """Return the nearest-neighbour error on this one column, relative to that of guessing.

    It is 0 for a perfect predictor, and about 1 for noise. Missing counts as a value. Ties are
    shuffled, so that a table that is sorted by label shows nothing.
    """
    sizes = np.bincount(table.labels)
    guessing_errors = len(table) - (sizes**2).sum() / len(table)
    if guessing_errors < LEAST_ROWS:
        return 1.0
    values = np.nan_to_num(table.column(name), nan=np.inf)
    order = np.lexsort((pd.util.hash_array(np.arange(len(table))), values))
    values, labels = values[order], table.labels[order]
    neighbours = np.where(values == np.roll(values, 1), np.roll(labels, 1), np.roll(labels, -1))
    borders = np.count_nonzero(sizes)  # even a perfect column errs where one class ends
    return max(0, (neighbours != labels).sum() - borders) / guessing_errors


def _candidates(table: TrialData) -> list[str]:
    """Return all columns or, of very many, those with gaps or whose class means differ most."""
    if len(table.columns) <= MOST_COLUMNS:
        return list(table.columns)
    ratios = table.correlation_ratios
    leading = {*sorted(ratios, key=ratios.__getitem__)[-MOST_COLUMNS:], *table.categorical}
    return [name for name in table.columns if name in leading or np.isnan(table.column(name)).any()]


def _with_gaps_hidden(table: TrialData, names: list[str]) -> TrialData:
    """Return the table with a further column for each of these, whose gaps have random values."""
    filled = table.values[:, [table.columns[name] for name in names]]
    for values in filled.T:
        is_gap = np.isnan(values)
        values[is_gap] = np.random.default_rng(0).choice(
            np.append(values[~is_gap], 0), is_gap.sum()
        )
    added = {f"({name})": table.values.shape[1] + index for index, name in enumerate(names)}
    return replace(table, values=np.hstack([table.values, filled]), columns=table.columns | added)


def _is_a_code(table: TrialData, name: str, errors: float) -> bool:
    """Return whether the column is a recoding of the label, or of a coarser or finer version."""
    values = pd.Series(table.column(name))
    sizes = values.value_counts(dropna=False)
    if not 1 < len(sizes) <= len(np.unique(table.labels)):
        is_apart = table.correlation_ratios.get(name, 0) >= MIN_CORRELATION_RATIO
        return errors <= RESTATING and (is_apart or name in table.categorical)
    is_coarser = (values.groupby(table.labels).nunique(dropna=False) == 1).all()
    return errors <= RESTATING_CODE or (is_coarser and sizes.min() >= LEAST_ROWS)


def _class_of_flagged(flags: np.ndarray, labels: np.ndarray) -> int | None:
    """Return the class that nearly all flagged rows have, or None if there is no such class.

    The other classes must be far rarer among those rows than overall, by a binomial test.
    """
    count = np.count_nonzero(flags)
    if not 0 < count < len(flags):
        return None
    majority = np.bincount(labels[flags]).argmax()
    errors = np.count_nonzero(labels[flags] != majority)
    base_error_rate = np.mean(labels != majority)
    is_pure = errors <= PURE * base_error_rate * count
    return (
        int(majority) if is_pure and bdtr(errors, count, base_error_rate) < PURITY_ALPHA else None
    )


def _gaps_tell_the_class(is_empty: np.ndarray, labels: np.ndarray) -> bool:
    """Return whether the rows that lack a value are nearly all of one class.

    If that is the commonest class, most of its rows must lack it. Otherwise the column is like a
    test that some of the healthy did not need, which says little.
    """
    majority = _class_of_flagged(is_empty, labels)
    if majority is None:
        return False
    return majority != np.bincount(labels).argmax() or is_empty[labels == majority].mean() > 0.5


def _words(name: str) -> set[str]:
    return {word.casefold() for word in re.findall(r"[^\W\d_][^\W\d_A-Z]{3,}|[A-Z]{4,}", name)}
