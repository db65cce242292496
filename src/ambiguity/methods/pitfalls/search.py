"""The search for pitfalls: each kind in turn, allowing for those that were found before it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from ambiguity.methods.pitfalls import copies, groups, leaks, order, trial
from ambiguity.methods.pitfalls.trial import Outcome, TrialData

LEAST_ROWS = 40
LEAK_ROWS = 20_000  # a leak is sought in this many
MOST_TRIED = 2  # suspects of one kind that get a trial
MUCH_WORSE = 0.05  # in accuracy, on held-out values of a column
FAR_WORSE = 0.1  # likewise for a few values, as holding out one of those costs any feature a little
NAMING = 0.25  # a column with this many values for each set of copies may be their name
MIN_Z_SCORE_OF_DATE = 2  # lower, as a table has few dates and they often matter
LEAST_PERIODS = 20

Kind = Literal["leak", "strong", "group", "order", "time", "copies"]


@dataclass(frozen=True)
class Finding:
    kind: Kind
    column: str | None
    outcome: Outcome
    # A leak "restates" the label, or is "filled", "empty" or "named". A group may be a "stem",
    # and copies are "exact" or "near".
    how: str = ""


@dataclass(frozen=True)
class Clues:
    """What is known of the rows besides their features and labels."""

    label: str = ""  # the name of that column
    others: Mapping[str, pd.Series] = field(default_factory=dict)  # columns that are no features
    dates: Mapping[str, np.ndarray] = field(default_factory=dict)  # columns that say when
    counters: Mapping[str, np.ndarray] = field(default_factory=dict)  # and those that count rows
    missing_codes: Mapping[str, list[int]] = field(
        default_factory=dict
    )  # categories that mean "missing"
    kept: Collection[str] = ()  # features that are no suspects, as the user vouches for them
    # The features that stand for a date or a text's length. Only their missingness is tested.
    derived: Collection[str] = ()
    groups: np.ndarray | None = None  # as the user gave them
    time: str | None = None  # the one of `dates` that the user named
    independent: bool = False
    has_columns: bool = True  # unlike pixels and embeddings, whose features mean nothing alone


@dataclass
class Guards:
    """What the search has found so far, and how validation must allow for it."""

    table: TrialData  # less the columns that are left out
    groups: np.ndarray | None
    names: pd.Series | None = None  # of the groups, where a column gives them
    times: np.ndarray | None = None
    findings: list[Finding] = field(default_factory=list)


def search(table: TrialData, clues: Clues) -> Guards:
    """Return a table's pitfalls, with the columns, groups and times that guard against them."""
    table = table.without([clues.time])
    columns = {name: index for name, index in table.columns.items() if name not in clues.derived}
    plain = replace(table, columns=columns)
    guards = Guards(plain, clues.groups)
    can_try = len(table) >= LEAST_ROWS and plain.columns and np.ptp(table.labels) > 0
    if not can_try:
        if clues.time:
            _use_time(guards, clues.dates[clues.time])
        return guards
    suspects = _suspected_leaks(table, plain, clues) if clues.has_columns else {}
    guards.table = plain.without(suspects)
    seeks_dependence = clues.groups is None and not clues.independent
    if seeks_dependence:
        _find_copies(guards)
        _find_group(guards, plain, clues)
    if suspects and guards.names is not None:  # a person's height does not predict new people
        group = [guards.findings[0].column]
        by_group = replace(clues, groups=guards.groups)
        suspects = _suspected_leaks(table.without(group), plain.without(group), by_group)
        guards.table = plain.without([*group, *suspects])
    if seeks_dependence and guards.names is None and not clues.time:
        _find_order(guards)
    if seeks_dependence or clues.time:
        _find_time(guards, clues)
    if clues.has_columns:
        _measure_leaks(guards, table, suspects)
        _find_strong(guards, clues)
    return guards


def _suspected_leaks(whole: TrialData, table: TrialData, clues: Clues) -> dict[str, str]:
    """Return the columns that give the label away, each with how it does so.

    `whole` is `table` with the derived features too.
    """
    sample = whole.at(trial.sample_rows(len(table), LEAK_ROWS))
    found = {}
    unconfirmed = {}  # leaks only if the accuracy drops without them, yet stays above chance
    for name in (name for name in leaks.candidate_columns(sample) if name not in clues.kept):
        values = sample.column(name)
        is_empty = np.isnan(values)
        if name in clues.missing_codes:
            is_empty |= np.isin(values, clues.missing_codes[name])
        errors = 1.0 if name in clues.derived else leaks.relative_error(sample, name)
        if leaks.class_of_flagged(~is_empty, sample.labels) is not None:
            found[name] = "filled"
        elif leaks.missingness_leaks(is_empty, sample.labels):
            found[name] = "empty"
        elif errors < 1 - leaks.RESTATING_CODE and leaks.encodes_label(sample, name, errors):
            found[name] = "restates"
        elif errors <= leaks.RESTATING:
            unconfirmed[name] = "restates"
        elif errors <= leaks.STRONG and leaks.is_named_after(name, clues.label):
            unconfirmed[name] = "named"
    rest = table.without(found)
    if not rest.columns:  # then the classes are simply far apart
        return {}
    if unconfirmed and len(unconfirmed) < len(rest.columns):
        outcome = trial.compare_without_columns(rest, unconfirmed, clues.groups)
        majority_accuracy = np.bincount(sample.labels).max() / len(sample)
        standard_error = (majority_accuracy * (1 - majority_accuracy) / len(outcome.guarded)) ** 0.5
        beats_majority = outcome.guarded.mean() > majority_accuracy + 2 * standard_error
        if outcome.drops(MUCH_WORSE) and beats_majority:
            found |= unconfirmed
    return found


def _measure_leaks(guards: Guards, whole: TrialData, suspects: dict[str, str]) -> None:
    """Add a finding for each leak, which is measured alone since another would mask it.

    A column that became the group is no leak, although it predicts the label.
    """
    taken = {finding.column for finding in guards.findings if finding.how != "stem"}
    names = [name for name in suspects if name not in taken]
    outcomes = trial.compare_with_each_column(
        guards.table, {name: whole.columns[name] for name in names}, guards.groups
    )
    guards.findings[:0] = [Finding("leak", name, outcomes[name], suspects[name]) for name in names]


def _find_strong(guards: Guards, clues: Clues) -> None:
    """Add a finding if the errors double without the single most predictive column."""
    table = guards.table
    sample = table.at(trial.sample_rows(len(table), LEAK_ROWS))
    errors = {name: leaks.relative_error(sample, name) for name in leaks.candidate_columns(sample)}
    name = min(errors, key=errors.__getitem__)
    if errors[name] > leaks.STRONG or name in clues.kept or len(errors) < 2:
        return
    outcome = trial.compare_without_columns(table, [name], guards.groups)
    if outcome.doubles_errors and outcome.drops():
        guards.findings.append(Finding("strong", name, outcome))


def _find_group(guards: Guards, whole: TrialData, clues: Clues) -> None:
    """Make a column the group if holding out its values lowers the accuracy.

    `whole` still has the leaks, since a person's name gives the label away too.
    """
    values = _possible_groups(whole, clues)
    suspects = {}
    seen = set()
    for key, column in values.items():
        codes = groups.as_groups(column)
        if codes is not None and (content := hash(codes.tobytes())) not in seen:
            suspects[key] = codes.astype(np.int32)
            seen.add(content)
    tried = {
        key: outcome
        for key in groups.most_predictable(guards.table, suspects)[:MOST_TRIED]
        if (outcome := _confirm_group(guards, key[0], suspects[key]))
    }
    if not tried:
        return
    # Of a person and their visit, which do about the same, the person is the safer choice.
    worst = max(outcome.drop for outcome in tried.values())
    near_worst = [key for key in tried if tried[key].drop > worst - trial.LEAST_DROP]
    name, stem = key = min(near_worst, key=lambda key: suspects[key].max())
    guards.table = guards.table.without([name])
    guards.groups = suspects[key]
    guards.names = values[key]
    guards.findings = [Finding("group", name, tried[key], "stem" if stem else "")]


def _possible_groups(whole: TrialData, clues: Clues) -> dict[tuple[str, int], pd.Series]:
    """Return the candidate grouping variables, by column name and number.

    The number is 0 for the column itself, and counts from 1 for its stems, which come last.
    """
    others = {name: column for name, column in clues.others.items() if name not in clues.dates}
    values = {(name, 0): column for name, column in others.items()}
    for name in whole.columns if clues.has_columns else ():
        if name not in clues.kept and name not in clues.dates:
            values[name, 0] = pd.Series(whole.column(name), copy=False)
    for name, column in others.items():
        if pd.api.types.is_string_dtype(column):
            values |= {(name, index): stem for index, stem in enumerate(groups.stems(column), 1)}
    return values


def _confirm_group(guards: Guards, name: str, codes: np.ndarray) -> Outcome | None:
    """Return the column's trial if held-out values do so much worse that it must be the group."""
    table = guards.table.without([name])
    is_feature = name in guards.table.columns
    count = codes.max() + 1
    min_drop = FAR_WORSE if count < groups.MANY_VALUES else MUCH_WORSE
    if groups.can_be_memorised(guards.table, name, codes):
        outcome = trial.compare_group_folds(guards.table, codes, without=name)
    else:
        outcome = trial.compare_group_folds(table, codes)
    needs_large_drop = is_feature or count < groups.MANY_VALUES
    if not outcome.drops(min_drop if needs_large_drop else trial.LEAST_DROP):
        return None
    if guards.groups is None:
        return outcome
    # Copies make any column look like a group. A name for near copies is one all the same.
    identifies_copies = count > NAMING * (guards.groups.max() + 1)
    if identifies_copies and not (is_feature and guards.findings[0].how == "exact"):
        return outcome
    beyond_copies = trial.compare_group_folds(table, codes, before=guards.groups)
    return outcome if beyond_copies.drops(min_drop) else None


def _find_copies(guards: Guards) -> None:
    if found := copies.find_duplicates(guards.table):
        how = "exact" if found.are_exact else "near"
        guards.groups = found.codes
        guards.findings.append(Finding("copies", None, found.outcome, how))


def _find_order(guards: Guards) -> None:
    found = order.compare_block_folds(guards.table, np.arange(len(guards.table)), guards.groups)
    if found and found[1].drops():
        guards.groups, outcome = found
        guards.findings.append(Finding("order", None, outcome))


def _find_time(guards: Guards, clues: Clues) -> None:
    """Make a date or a counter the time, if a split by it lowers the accuracy.

    A counter must lower it by more than the blocks of the rows' order already do.
    """
    # Periods replace blocks and copies, but named groups, such as people, stay whole.
    kept_groups = clues.groups if guards.names is None else guards.groups
    suspects = {**clues.dates, **({} if clues.time else clues.counters)}
    for name in [name for name in suspects if name not in clues.kept][:MOST_TRIED]:
        table = guards.table.without([name])
        times = suspects[name]
        time_order = np.argsort(times, kind="stable")
        if not table.columns or (name != clues.time and order.strata(table, time_order)[1]):
            continue
        is_date = name in clues.dates
        before = kept_groups if is_date else guards.groups
        outcome = order.compare_time_split(table, times, kept_groups, before=before)
        matters = outcome.drops(min_z_score=MIN_Z_SCORE_OF_DATE if is_date else trial.MIN_Z_SCORE)
        if is_date and kept_groups is None and not matters:
            matters = order.drifts(table, time_order)
        if name == clues.time or matters:
            earlier = [each for each in guards.findings if each.kind == "group"]
            guards.findings = [*earlier, Finding("time", name, outcome)]
            guards.table = table
            guards.groups = kept_groups
            _use_time(guards, times)
            return


def _use_time(guards: Guards, times: np.ndarray) -> None:
    """Record the times. Without other groups, periods become the groups, so no folds interleave."""
    guards.times = times
    if guards.groups is None:
        count = LEAST_PERIODS
        if guards.table.columns:
            time_order = np.argsort(times, kind="stable")
            one_stratum = np.zeros(len(times), int)
            count = max(count, order.block_count(guards.table.points, time_order, one_stratum))
        guards.groups = order.periods(times, count)
