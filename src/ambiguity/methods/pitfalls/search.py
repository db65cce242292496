"""The search for pitfalls: each kind in turn, under the guards of those found before it."""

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
FOR_A_DATE = 2  # standard errors, as a table has few dates and they often matter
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
    gaps: Mapping[str, list[int]] = field(default_factory=dict)  # categories that mean "missing"
    kept: Collection[str] = ()  # features that are no suspects, as the user vouches for them
    # The features that stand for a date or a text's length. Only their gaps are looked at.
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
    table = table.without([clues.time])
    columns = {name: place for name, place in table.columns.items() if name not in clues.derived}
    plain = replace(table, columns=columns)
    guards = Guards(plain, clues.groups)
    can_try = len(table) >= LEAST_ROWS and plain.columns and np.ptp(table.labels) > 0
    if not can_try:
        if clues.time:
            _use_time(guards, clues.dates[clues.time])
        return guards
    suspects = _leaks(table, plain, clues) if clues.has_columns else {}
    guards.table = plain.without(suspects)
    looks_further = clues.groups is None and not clues.independent
    if looks_further:
        _find_copies(guards)
        _find_group(guards, plain, clues)
    if suspects and guards.names is not None:  # a person's height tells nothing of new people
        group = [guards.findings[0].column]
        by_group = replace(clues, groups=guards.groups)
        suspects = _leaks(table.without(group), plain.without(group), by_group)
        guards.table = plain.without([*group, *suspects])
    if looks_further and guards.names is None and not clues.time:
        _find_order(guards)
    if looks_further or clues.time:
        _find_time(guards, clues)
    if clues.has_columns:
        _measure_leaks(guards, table, suspects)
        _find_strong(guards, clues)
    return guards


def _leaks(whole: TrialData, table: TrialData, clues: Clues) -> dict[str, str]:
    """The columns that give the label away, each with how it does. `whole` has the derived too."""
    some = whole.at(trial.some_rows(len(table), LEAK_ROWS))
    found = {}
    doubtful = {}  # unless they change the figure, and leave something to learn from
    for name in (name for name in leaks.worth_a_look(some) if name not in clues.kept):
        values = some.column(name)
        is_empty = np.isnan(values) | (name in clues.gaps and np.isin(values, clues.gaps[name]))
        errors = 1.0 if name in clues.derived else leaks.errors_alone(some, name)
        if leaks.told_by(~is_empty, some.labels) is not None:
            found[name] = "filled"
        elif leaks.tells_by_being_empty(is_empty, some.labels):
            found[name] = "empty"
        elif errors < 1 - leaks.RESTATING_CODE and leaks.is_a_code(some, name, errors):
            found[name] = "restates"
        elif errors <= leaks.RESTATING:
            doubtful[name] = "restates"
        elif errors <= leaks.STRONG and leaks.is_named_after(name, clues.label):
            doubtful[name] = "named"
    rest = table.without(found)
    if not rest.columns:  # then the classes are simply far apart
        return {}
    if doubtful and len(doubtful) < len(rest.columns):
        outcome = trial.by_columns(rest, doubtful, clues.groups)
        guessing = np.bincount(some.labels).max() / len(some)
        margin = 2 * (guessing * (1 - guessing) / len(outcome.guarded)) ** 0.5
        if outcome.drops(MUCH_WORSE) and outcome.guarded.mean() > guessing + margin:
            found |= doubtful
    return found


def _measure_leaks(guards: Guards, whole: TrialData, suspects: dict[str, str]) -> None:
    """Each leak is tried alone, as another would hide it. A group is no leak, though it tells."""
    taken = {finding.column for finding in guards.findings if finding.how != "stem"}
    names = [name for name in suspects if name not in taken]
    outcomes = trial.with_each(
        guards.table, {name: whole.columns[name] for name in names}, guards.groups
    )
    guards.findings[:0] = [Finding("leak", name, outcomes[name], suspects[name]) for name in names]


def _find_strong(guards: Guards, clues: Clues) -> None:
    table = guards.table
    some = table.at(trial.some_rows(len(table), LEAK_ROWS))
    errors = {name: leaks.errors_alone(some, name) for name in leaks.worth_a_look(some)}
    name = min(errors, key=errors.__getitem__)
    if errors[name] > leaks.STRONG or name in clues.kept or len(errors) < 2:
        return
    outcome = trial.by_columns(table, [name], guards.groups)
    if outcome.doubles_errors and outcome.drops():
        guards.findings.append(Finding("strong", name, outcome))


def _find_group(guards: Guards, whole: TrialData, clues: Clues) -> None:
    """`whole` still has the leaks, since a person's name gives the label away too."""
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
        for key in groups.told_best(guards.table, suspects)[:MOST_TRIED]
        if (outcome := _as_group(guards, key[0], suspects[key]))
    }
    if not tried:
        return
    # Of a person and their visit, which do about the same, the person is the safer choice.
    worst = max(outcome.drop for outcome in tried.values())
    alike = [key for key in tried if tried[key].drop > worst - trial.LEAST_DROP]
    name, stem = key = min(alike, key=lambda key: suspects[key].max())
    guards.table = guards.table.without([name])
    guards.groups = suspects[key]
    guards.names = values[key]
    guards.findings = [Finding("group", name, tried[key], "stem" if stem else "")]


def _possible_groups(whole: TrialData, clues: Clues) -> dict[tuple[str, int], pd.Series]:
    """By column and number: 0 for the column itself, and more for its stems, which come last."""
    others = {name: column for name, column in clues.others.items() if name not in clues.dates}
    values = {(name, 0): column for name, column in others.items()}
    for name in whole.columns if clues.has_columns else ():
        if name not in clues.kept and name not in clues.dates:
            values[name, 0] = pd.Series(whole.column(name), copy=False)
    for name, column in others.items():
        if pd.api.types.is_string_dtype(column):
            values |= {(name, place): stem for place, stem in enumerate(groups.stems(column), 1)}
    return values


def _as_group(guards: Guards, name: str, codes: np.ndarray) -> Outcome | None:
    """Its trial, if held-out values do so much worse that the column must be the group."""
    table = guards.table.without([name])
    is_feature = name in guards.table.columns
    count = codes.max() + 1
    least = FAR_WORSE if count < groups.MANY_VALUES else MUCH_WORSE
    if groups.is_learnt_by_heart(guards.table, name, codes):
        outcome = trial.by_groups(guards.table, codes, without=name)
    else:
        outcome = trial.by_groups(table, codes)
    if not outcome.drops(least if is_feature or count < groups.MANY_VALUES else trial.LEAST_DROP):
        return None
    if guards.groups is None:
        return outcome
    # Copies make any column look like a group. A name for near copies is one all the same.
    names_them = count > NAMING * (guards.groups.max() + 1)
    if names_them and not (is_feature and guards.findings[0].how == "exact"):
        return outcome
    return outcome if trial.by_groups(table, codes, before=guards.groups).drops(least) else None


def _find_copies(guards: Guards) -> None:
    if found := copies.by_copies(guards.table):
        how = "exact" if found.are_exact else "near"
        guards.groups = found.codes
        guards.findings.append(Finding("copies", None, found.outcome, how))


def _find_order(guards: Guards) -> None:
    found = order.by_blocks(guards.table, np.arange(len(guards.table)), guards.groups)
    if found and found[1].drops():
        guards.groups, outcome = found
        guards.findings.append(Finding("order", None, outcome))


def _find_time(guards: Guards, clues: Clues) -> None:
    """A date is the time if it matters at all, and a counter if it does beyond the rows' order."""
    # Periods take the place of blocks and copies, but people stay whole.
    people = clues.groups if guards.names is None else guards.groups
    suspects = {**clues.dates, **({} if clues.time else clues.counters)}
    for name in [name for name in suspects if name not in clues.kept][:MOST_TRIED]:
        table = guards.table.without([name])
        times = suspects[name]
        in_time = np.argsort(times, kind="stable")
        if not table.columns or (name != clues.time and order.strata(table, in_time)[1]):
            continue
        is_date = name in clues.dates
        outcome = order.by_time(table, times, people, before=people if is_date else guards.groups)
        matters = outcome.drops(errors=FOR_A_DATE if is_date else trial.CLEARLY)
        if is_date and people is None and not matters:
            matters = order.drifts(table, in_time)
        if name == clues.time or matters:
            earlier = [each for each in guards.findings if each.kind == "group"]
            guards.findings = [*earlier, Finding("time", name, outcome)]
            guards.table = table
            guards.groups = people
            _use_time(guards, times)
            return


def _use_time(guards: Guards, times: np.ndarray) -> None:
    """Without other groups, periods are the groups, so that no fold's rows lie among another's."""
    guards.times = times
    if guards.groups is None:
        count = LEAST_PERIODS
        if guards.table.columns:
            in_time = np.argsort(times, kind="stable")
            one_line = np.zeros(len(times), int)
            count = max(count, order.block_count(guards.table.points, in_time, one_line))
        guards.groups = order.periods(times, count)
