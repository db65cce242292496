"""Hidden grouping variables, such as a patient or a site: columns that the features predict."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import euclidean_distances

from ambiguity.methods.folds import class_counts
from ambiguity.methods.pitfalls import trial
from ambiguity.methods.pitfalls.stems import Key
from ambiguity.methods.pitfalls.trial import Outcome, TrialData

LEAST_GROUPS = 4  # to hold out one of fewer is to extrapolate, which fails for any strong feature
FEW_GROUPS = 30  # from this many on, a promise can be made for new groups
LEAST_SHARED = 0.1  # of the rows, in a group with others
MOST_MIXED = 0.1  # rows that differ in class from their group, as a share of those by chance
MIN_PREDICTABILITY = 0.05  # a κ, which is 0 at chance and 1 for a perfect prediction
MOST_NEAR_MISSES = 1 / 3  # rows whose neighbour has the next number, for one with the same
SCREENED_ROWS = 1000
MOST_SCREENED = 40  # columns
MOST_TRIED = 3  # of few values, and as many of many


@dataclass(frozen=True)
class Grouping:
    """A candidate's values as groups."""

    key: Key
    codes: np.ndarray  # (N,) from 0; each missing value is a group of its own
    count: int  # of its values
    is_pure: bool  # whether a group's rows have one class, as a patient's often do
    is_numeric: bool  # then the codes are in the numbers' order

    @property
    def are_small(self) -> bool:
        """Whether there are more groups than a group has rows."""
        return self.count**2 > len(self.codes)

    @property
    def are_few(self) -> bool:
        return self.count < FEW_GROUPS and not self.are_small

    @property
    def are_common(self) -> bool:
        return len(self.codes) >= trial.LEAST_GROUP_ROWS * self.count

    @property
    def can_be_memorised(self) -> bool:
        """Whether it is a number of many values, from which a model could learn each one's labels.

        For a category that is the purpose, and the check of new rows knows its values.
        """
        return self.is_numeric and not self.are_few

    def explains(self, near_copies: np.ndarray, labels: np.ndarray) -> bool:
        """Return whether a group's rows of one class form, on average, under two sets of copies."""
        rows = np.bincount(near_copies)[near_copies] > 1
        cells = class_counts(self.codes[rows], labels[rows]).count_nonzero()
        return 2 * cells > len(np.unique(near_copies[rows]))


def groupings(candidates: Mapping[Key, pd.Series], labels: np.ndarray) -> list[Grouping]:
    """Return the distinct candidates that can be groups. One that holds out classes cannot."""
    found = {}
    for key, values in candidates.items():
        codes, names = pd.factorize(values)
        sizes = np.bincount(codes[codes >= 0], minlength=1)
        if len(names) < LEAST_GROUPS or sizes[sizes > 1].sum() < LEAST_SHARED * len(codes):
            continue
        numbers = pd.to_numeric(names.to_numpy(), errors="coerce")  # ignored columns come as text
        if is_numeric := not pd.isna(numbers).any():
            codes = np.append(numbers.argsort().argsort(), -1)[codes]
        codes[codes < 0] = len(names) + np.arange(np.sum(codes < 0))
        content = hash(pd.factorize(codes)[0].tobytes())
        if content not in found and not trial.holds_out_classes(codes, labels):
            found[content] = Grouping(key, codes, len(names), _is_pure(codes, labels), is_numeric)
    return list(found.values())


def suspects(
    table: TrialData, found: list[Grouping], features: Collection[str], before: np.ndarray | None
) -> list[Grouping]:
    """Return the groupings that deserve a trial: those that the other features predict best.

    So does a feature from which labels could be memorised, and any other column of pure groups.
    """
    if len(found) > MOST_SCREENED:  # a rough screen, in which a feature may still predict itself
        rows = trial.sample_rows(len(table), SCREENED_ROWS)
        nearest = _nearest(table, rows, before)
        found = sorted(
            found,
            key=lambda each: (
                each.key.column in features,
                -_neighbour_kappa(each.codes[rows], nearest, table.labels[rows]),
            ),
        )[:MOST_SCREENED]
    kappas = {}
    for each in found:
        others = table.without([each.key.column])
        if not others.columns:
            continue
        rows = trial.sample_whole_groups(each.codes, SCREENED_ROWS)
        codes, nearest = each.codes[rows], _nearest(others, rows, before)
        if not (each.is_numeric and each.are_few and _is_a_measurement(codes, nearest)):
            kappa = _neighbour_kappa(codes, nearest, table.labels[rows])
            if each.key.column not in features:
                kappa += each.is_pure
            elif each.can_be_memorised and each.key.column in table.columns:
                kappa = max(kappa, _label_kappa(each, table.labels))
            kappas[each.key] = kappa
    likely = [each for each in found if kappas.get(each.key, 0) >= MIN_PREDICTABILITY]
    return sorted(likely, key=lambda each: -kappas[each.key])[:MOST_TRIED]


def confirmed(
    table: TrialData, suspect: Grouping, features: Collection[str], before: np.ndarray | None
) -> Outcome | None:
    """Return the trial of new groups against known ones, or None if it acquits the suspect.

    The forest has the column only if it has so many numbers that new ones should not matter.
    Small pure groups by a column that is no feature are plainly not independent rows, and to hold
    them out costs nothing. So they need no drop.
    """
    others = table.without([suspect.key.column])
    if suspect.are_few:  # a row that lacks the value may be of the group that is held out
        named = np.flatnonzero(suspect.codes < suspect.count)
        rows = named[trial.sample_whole_groups(suspect.codes[named])]
        outcome = trial.compare_group_folds(others, suspect.codes, before, rows=rows)
    else:
        seen = table if suspect.can_be_memorised and not suspect.key.stem else others
        # The commonest value may be a code for "unknown", and cannot make a case by itself.
        is_commonest = suspect.codes == np.bincount(suspect.codes).argmax()
        codes = pd.factorize(np.where(is_commonest, -np.arange(len(table)) - 1, suspect.codes))[0]
        outcome = trial.compare_group_folds(seen, trial.merged(codes, before), before)
    if suspect.are_small and suspect.key.column not in features:
        is_confirmed = len(outcome.guarded) > 0 and (suspect.is_pure or outcome.drops())
    elif suspect.are_common and _names_groups(suspect, table, features):
        is_confirmed = len(outcome.guarded) > 0
    else:  # of many numbers, a measurement's lose nothing when they are held out
        least = trial.LEAST_DROP if suspect.can_be_memorised else trial.LARGE_DROP
        is_confirmed = outcome.drops(least) and not _are_bands(
            others.without(table.categorical), suspect
        )
    return outcome if is_confirmed else None


def _names_groups(suspect: Grouping, table: TrialData, features: Collection[str]) -> bool:
    """Return whether a feature's numbers tell the label, and their order does not.

    A forest hardly learns such a number, but the real model may, and its own figures will show it.
    """
    is_possible = suspect.can_be_memorised and suspect.key.column in features
    return is_possible and _label_kappa(suspect, table.labels) >= 2 * MIN_PREDICTABILITY


def _are_bands(table: TrialData, suspect: Grouping) -> bool:
    """Return whether the groups merely cut one numeric feature into ranges, as age groups do."""
    rows = trial.sample_rows(len(table))
    rows = rows[suspect.codes[rows] < suspect.count]
    by_group = pd.DataFrame(table.values[rows][:, list(table.columns.values())]).groupby(
        suspect.codes[rows]
    )
    lows, highs = (np.sort(by_group.agg(end), axis=0) for end in ("min", "max"))
    return bool(np.any((lows[1:] >= highs[:-1]).all(axis=0) & ((highs > lows).mean(axis=0) > 0.5)))


def _is_pure(groups: np.ndarray, labels: np.ndarray) -> bool:
    def mixed_rows(labels: np.ndarray) -> float:
        return len(labels) - class_counts(groups, labels).max(axis=1).sum()

    by_chance = mixed_rows(np.random.default_rng(0).permutation(labels))
    return mixed_rows(labels) + 1 <= MOST_MIXED * by_chance


def _is_a_measurement(ranks: np.ndarray, nearest: np.ndarray) -> bool:
    """Return whether a number is rather a rounded measurement than a group's name.

    Then a row's nearest neighbour has the next number nearly as often as the same one. Both are
    counted beyond what chance would give.
    """
    shares = np.bincount(ranks, minlength=3) / len(ranks)
    shares_beside = np.convolve(shares, [1, 0, 1], "same")[ranks]
    steps = abs(ranks - ranks[nearest])
    near_misses = (steps == 1) - (steps > 0) * shares_beside / (1 - shares[ranks]).clip(1e-9)
    return near_misses.mean() > MOST_NEAR_MISSES * np.mean((steps == 0) - shares[ranks])


def _label_kappa(grouping: Grouping, labels: np.ndarray) -> float:
    """Return how much more often labels agree within a group than with the next group's."""
    rows = grouping.codes != np.bincount(grouping.codes).argmax()
    counts = class_counts(grouping.codes[rows], labels[rows])[: grouping.count]
    sizes = counts.sum(axis=1)
    within = (counts.power(2).sum() - sizes.sum()) / max(sizes @ (sizes - 1), 1)
    with_next = counts[1:].multiply(counts[:-1]).sum() / max(sizes[1:] @ sizes[:-1], 1)
    return float((within - with_next) / max(1 - with_next, 1e-9))


def _nearest(table: TrialData, rows: np.ndarray, before: np.ndarray | None) -> np.ndarray:
    """Return the nearest neighbour of each of some rows, outside the group that it had `before`.

    Jitter breaks ties, so that the order of the file does not choose among equally near rows.
    """
    distances = euclidean_distances(table.at(rows).points)
    distances += np.random.default_rng(0).random(distances.shape, np.float32) * 1e-3
    own = rows if before is None else before[rows]
    distances[own[:, None] == own] = np.inf
    return distances.argmin(axis=1)


def _neighbour_kappa(groups: np.ndarray, nearest: np.ndarray, labels: np.ndarray) -> float:
    """Return the chance-corrected rate at which a row's nearest neighbour is of its own group.

    The rate expected by chance is that of a random row of the neighbour's class.
    """
    _, groups = np.unique(groups, return_inverse=True)
    counts = class_counts(groups, labels).toarray()
    is_same_class = labels == labels[nearest]
    others = counts.sum(axis=0)[labels[nearest]] - is_same_class
    expected = (counts[groups, labels[nearest]] - is_same_class) / others.clip(1)
    is_in_shared_group = counts.sum(axis=1)[groups] > 1
    max_excess = (1 - expected)[is_in_shared_group].sum()
    excess = ((groups == groups[nearest]) - expected)[is_in_shared_group].sum()
    return float(excess / max(max_excess, 1))
