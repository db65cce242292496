"""The search for pitfalls: each kind in turn, allowing for those that were found before it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from ambiguity.methods.folds import FOLDS
from ambiguity.methods.pitfalls import copies, groups, leaks, order, trial
from ambiguity.methods.pitfalls.groups import Grouping
from ambiguity.methods.pitfalls.stems import Key
from ambiguity.methods.pitfalls.trial import Outcome, TrialData

LEAST_ROWS = 40  # for a trial
LEAST_COPIES = 0.01  # of the rows; fewer cannot move an accuracy by a point
MOST_TIMES = 2  # that get a trial
MIN_Z_SCORE_OF_DATE = 2  # lower, as a table has few dates and they often matter

# A "group" is held out. A "site" is one of a few groups that recur, so new cases may be of either a
# known or a new one. "Gaps" are a leak that only a column's missing values make. "Names" are an
# order that only sorting files by name makes, which is reported and not acted on.
Kind = Literal["leak", "gaps", "strong", "group", "site", "order", "names", "time", "copies"]


@dataclass(frozen=True)
class Finding:
    kind: Kind
    column: str | None
    outcome: Outcome | None  # None where the rows are too few for a trial
    how: str = ""  # of a leak, a `leaks.How`; of a group or site, any stem


@dataclass(frozen=True)
class Clues:
    """What is known of the rows besides their features and labels."""

    label: str = ""  # the name of that column
    candidates: Mapping[Key, pd.Series] = field(default_factory=dict)  # that may name groups
    dates: Mapping[str, np.ndarray] = field(default_factory=dict)  # columns that say when
    counters: Mapping[str, np.ndarray] = field(default_factory=dict)  # and those that count rows
    copies: np.ndarray | None = None  # codes that true copies share
    kept: Collection[str] = ()  # features that are no suspects, as the user vouches for them
    derived: Collection[str] = ()  # the features that stand for a date or a text's length
    groups: np.ndarray | None = None  # as the user gave them
    time: str | None = None  # the one of `dates` that the user named
    independent: bool = False
    may_recur: bool = True  # false where a given test set shows that new groups are meant
    has_columns: bool = True  # unlike pixels and embeddings, whose features mean nothing alone
    has_own_order: bool = True  # unlike the files of a folder, which we sort by name


@dataclass
class Guards:
    """What the search has found so far, and how validation must allow for it."""

    table: TrialData  # less the columns that are left out or suspected
    groups: np.ndarray | None
    group: Grouping | None = None  # of the column that names them
    site: Grouping | None = None
    times: np.ndarray | None = None
    findings: list[Finding] = field(default_factory=list)

    def keep_whole(self, codes: np.ndarray, finding: Finding) -> None:
        self.groups = trial.merged(codes, self.groups)
        self.findings = [each for each in self.findings if each.kind != finding.kind] + [finding]


def search(table: TrialData, clues: Clues) -> Guards:
    """Return a table's pitfalls, with the columns, groups and times that guard against them."""
    table = table.without([clues.time])
    guards = Guards(table.without(clues.derived), clues.groups)
    can_try = len(table) >= LEAST_ROWS and bool(guards.table.columns) and np.ptp(table.labels) > 0
    seeks_leaks = can_try and clues.has_columns
    suspects = leaks.suspects(table, clues.label, clues.kept, clues.derived) if seeks_leaks else {}
    guards.table = guards.table.without(suspects)  # a leak would mask any other pitfall

    seeks_dependence = clues.groups is None and not clues.independent
    if seeks_dependence and clues.copies is not None:
        _keep_copies_together(guards, clues.copies, can_try=can_try)
    if can_try and seeks_dependence:
        _find_groups(guards, clues, features={*table.columns, *table.sketches})
        if not (guards.group or clues.time):
            _find_order(guards, clues)
    if can_try and (seeks_dependence or clues.time):
        _find_time(guards, clues)
    if clues.time and guards.times is None:
        _use_time(guards, clues.dates[clues.time])
    if seeks_leaks:
        _find_leaks(guards, table, suspects, clues)
    return guards


def _keep_copies_together(guards: Guards, codes: np.ndarray, *, can_try: bool) -> None:
    table = guards.table
    are_many = codes.max() + 1 < (1 - LEAST_COPIES) * len(codes)
    if are_many and not trial.holds_out_classes(codes, table.labels):
        outcome = trial.compare_group_folds(table, codes) if can_try else None
        guards.keep_whole(codes, Finding("copies", None, outcome))


def _find_groups(guards: Guards, clues: Clues, features: Collection[str]) -> None:
    """Find many small groups, then a few recurring ones, and near copies that neither explains."""
    labels = guards.table.labels
    near = copies.near_copies(guards.table, guards.groups)
    found = groups.groupings(clues.candidates, labels)

    def kept_whole(suspect: Grouping) -> np.ndarray | None:
        """Copies would make any column look like a group."""
        if near is None or suspect.explains(near[0], labels):
            return guards.groups
        return trial.merged(near[0], guards.groups)

    for are_few in (False, True):
        candidates = [each for each in found if each.are_few == are_few and not guards.site]
        tried = [
            (suspect, outcome)
            for suspect in groups.suspects(guards.table, candidates, features, guards.groups)
            if (outcome := groups.confirmed(guards.table, suspect, features, kept_whole(suspect)))
        ]
        if tried:
            # Of a person and their visit, which do about the same, the person is the safer choice.
            worst = max(outcome.drop for _, outcome in tried)
            near_worst = [each for each in tried if each[1].drop > worst - trial.LEAST_DROP]
            grouping, outcome = min(near_worst, key=lambda each: each[0].count)
            may_recur = clues.may_recur and _may_recur(guards, grouping, outcome, features)
            _use_grouping(guards, grouping, outcome, may_recur=may_recur)
    named = filter(None, [guards.group, guards.site])
    if near and not any(each.explains(near[0], labels) for each in named):
        guards.keep_whole(near[0], Finding("copies", None, near[1]))


def _may_recur(
    guards: Guards, grouping: Grouping, outcome: Outcome, features: Collection[str]
) -> bool:
    """Return whether new cases may well be of the known groups.

    That is so for a few groups, and for the common values of a feature. But a group of one class
    needs no prediction once it is known, so a few such groups are held out. The exception is where
    a new one can only be guessed, as they may then be the kinds of which a class consists.
    """
    labels = guards.table.labels
    if grouping.is_pure:
        return grouping.are_few and bool(guards.group or not outcome.beats_guessing(labels))
    return grouping.are_few or (grouping.are_common and grouping.key.column in features)


def _use_grouping(guards: Guards, grouping: Grouping, outcome: Outcome, *, may_recur: bool) -> None:
    column, stem = grouping.key
    if may_recur:
        guards.site = grouping
        guards.findings.append(Finding("site", column, outcome, stem))
    else:
        guards.group = grouping
        guards.table = guards.table.without([column])
        guards.keep_whole(grouping.codes, Finding("group", column, outcome, stem))


def _find_order(guards: Guards, clues: Clues) -> None:
    sites = guards.site.codes if guards.site else None
    if found := order.confirmed_blocks(guards.table, guards.groups, sites):
        blocks, outcome = found
        guards.groups = blocks if clues.has_own_order else guards.groups
        guards.findings.append(Finding("order" if clues.has_own_order else "names", None, outcome))


def _find_time(guards: Guards, clues: Clues) -> None:
    """Make a date or a counter the time, if a split by it lowers the accuracy.

    A counter must lower it by more than the blocks of the rows' order already do, and must not
    just count the rows of a sorted file.
    """
    # Periods replace blocks and copies, but named groups, such as people, stay whole.
    kept_groups = guards.groups if guards.group else clues.groups
    suspects = {**clues.dates, **({} if clues.time else clues.counters)}
    for name in [name for name in suspects if name not in clues.kept][:MOST_TIMES]:
        table = guards.table.without([name])
        times = suspects[name]
        time_order = np.argsort(times, kind="stable")
        is_date = name in clues.dates
        fifths = np.argsort(time_order) * FOLDS // len(times)
        is_no_time = trial.holds_out_classes(fifths, table.labels) or (
            not is_date and order.sorted_runs(table, time_order).any()
        )
        if not table.columns or (is_no_time and name != clues.time):
            continue
        before = kept_groups if is_date else guards.groups
        outcome = order.compare_time_split(table, times, kept_groups, before=before)
        matters = outcome.drops(min_z_score=MIN_Z_SCORE_OF_DATE if is_date else trial.MIN_Z_SCORE)
        if is_date and kept_groups is None and not matters:
            matters = order.drifts(table, time_order)
        if name == clues.time or matters:
            earlier = [each for each in guards.findings if each.kind in ("group", "site")]
            guards.findings = [*earlier, Finding("time", name, outcome)]
            guards.table = table
            guards.groups = kept_groups
            _use_time(guards, times)
            return


def _use_time(guards: Guards, times: np.ndarray) -> None:
    """Record the times. Without other groups, periods become the groups, so no folds interleave."""
    guards.times = times
    if guards.groups is None:
        guards.groups = order.periods(guards.table, times)


def _find_leaks(
    guards: Guards, whole: TrialData, suspects: Mapping[str, leaks.How], clues: Clues
) -> None:
    """A column that became the group is no leak, although it predicts the label."""
    taken = [each.column for each in guards.findings if each.kind in ("group", "time")]
    table = whole.without(taken)
    suspects = {name: how for name, how in suspects.items() if name in table.columns}
    found = []
    for name, outcome, matters in leaks.trials(table, suspects, clues.derived, guards.groups):
        how = suspects[name]
        if matters:
            keeps_values = how == "empty" and name not in clues.derived
            found.append(Finding("gaps" if keeps_values else "leak", name, outcome, how))
        elif how == "code":  # it stays, but is odd enough to ask about
            found.append(Finding("strong", name, outcome))
    guards.findings[:0] = found
    rest = table.without([*clues.derived, *(each.column for each in found)])
    if (strong := leaks.strongest(rest, guards.groups)) and strong[0] not in clues.kept:
        guards.findings.append(Finding("strong", *strong))
