"""How the old rows were spread over each column, and how far some new rows depart from that.

A column is cut into bins. A *share* is that of the rows with a gap, of one category, or up to a
cut. The difference in a column is the largest change of a share, so no broken row counts for more
than any other row.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from ambiguity.methods.shift.columns import Column, commonest_levels, written

CUTS = 30  # at most, in a column of numbers; and the categories that are told apart
OTHER = CUTS  # the bin of numbers above the last cut, and of all other categories
GAP = CUTS + 1
QUANTILES = np.linspace(0, 1, CUTS - 1)
ROUNDED = 0.01  # a column with one value still has it when it is off by half this share
ROUNDING_OF_ZERO = 1e-6  # of the least value above it
LARGEST_VARIANCE = 0.25  # of anything between 0 and 1
SIZE_QUANTILES = (0.2, 0.5, 0.75, 0.9)
LEAST_FACTOR = (
    1.5  # between two units; and the most by which chance spreads that over the quantiles
)
COVERED = 5  # old rows speak for up to so many times their share of new ones
COVERED_IN_GROUPS = 40
UNDERESTIMATED = 0.1  # the chance that groups differ more than is assumed


@dataclass(frozen=True)
class Change:
    """One way in which a column differs."""

    column: str
    size: float  # a difference of shares, from 0 to 1
    variance: float  # at most, that chance alone gives such a difference
    words: str
    log_choices: float = 0  # the logarithm of how many differences this is the largest of
    summed: bool = False  # over several categories
    usual: float = 0  # as large a difference as the old groups showed


@dataclass(frozen=True)
class Profile:
    cuts: np.ndarray  # (D, CUTS): rising numbers, or indices of categories; NaN where unused
    shares: np.ndarray  # (D, CUTS + 2): of the rows in each bin
    medians: np.ndarray  # (D,)
    between: np.ndarray  # (D,): at most, the variance of a share from group to group
    rows: np.ndarray  # ()
    concentration: np.ndarray  # (): the sum of the groups' squared shares of the rows
    largest_group: np.ndarray  # ()
    # Format 2 lacks the rest.
    widest: np.ndarray = field(default_factory=lambda: np.zeros(0))  # (D,) difference of a group
    sizes: np.ndarray = field(default_factory=lambda: np.zeros(0))  # (D, 4): see `_sizes`

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        columns: Sequence[Column],
        groups: np.ndarray | None,
        *,
        numeric_cuts: Sequence[float] | None = None,
    ) -> "Profile":
        """Numbers are cut at their quantiles, unless `numeric_cuts` says where."""
        codes = np.arange(len(values))
        if groups is not None:
            codes = np.unique(groups, return_inverse=True)[1]
        sizes = np.bincount(codes)
        cuts = np.full((len(columns), CUTS), np.nan)
        shares = np.zeros((len(columns), GAP + 1))
        between, widest = np.zeros((2, len(columns)))
        for index, column in enumerate(columns):
            chosen = _cuts(values[:, index], column, numeric_cuts)
            cuts[index, : len(chosen)] = chosen
            bins = _bins(values[:, index], column, cuts[index])
            shares[index] = np.bincount(bins, minlength=GAP + 1) / len(bins)
            if sizes.max() > 1:
                between[index], widest[index] = _between_groups(bins, codes, column)
        return cls(
            cuts=cuts,
            shares=shares,
            medians=np.array([_median(column) for column in values.T]),
            between=between,
            rows=np.array(len(values)),
            concentration=np.array(np.sum((sizes / len(values)) ** 2)),
            largest_group=np.array(sizes.max()),
            widest=widest,
            sizes=np.array(list(map(_sizes, values.T, columns))),
        )

    def counts(self, values: np.ndarray, columns: Sequence[Column]) -> np.ndarray:
        """(D, bins): how many of the rows lie in each."""
        bins = map(_bins, values.T, columns, self.cuts)
        return np.array([np.bincount(each, minlength=GAP + 1) for each in bins], float)

    def uncovered(self, counts: np.ndarray) -> np.ndarray:
        """(D,): the share of the new rows that lie where too few old ones speak for them.

        The rows of one group or period may all lie in a bin, so then it must be nearly empty.
        """
        most = COVERED_IN_GROUPS if self.largest_group > 1 else COVERED
        return (counts / counts[0].sum() - most * self.shares).clip(0).sum(axis=1)

    def is_rescaled(self, index: int, values: np.ndarray, column: Column) -> bool:
        """Whether small and large values differ by one factor, as in another unit."""
        factors = np.log(_sizes(values, column) / self.sizes[index])
        return bool(
            np.abs(factors).min() > np.log(LEAST_FACTOR) and np.ptp(factors) < np.log(LEAST_FACTOR)
        )

    def changes(
        self,
        counts: np.ndarray,
        columns: Sequence[Column],
        *,
        groups: np.ndarray | None = None,
        values: np.ndarray | None = None,
    ) -> Iterator[Change]:
        """New rows without `groups` count as coming in groups as large as the largest old one.

        With their `values`, the words also give medians.
        """
        rows = counts[0].sum()
        concentration = min(1, self.largest_group.item() / rows)
        if groups is not None:
            concentration = np.sum((np.unique(groups, return_counts=True)[1] / len(groups)) ** 2)
        by_rows = 1 / rows + 1 / self.rows.item()
        by_groups = concentration + self.concentration.item()
        for index, column in enumerate(columns):
            between = self.between[index]
            variance = (LARGEST_VARIANCE - between) * by_rows + between * by_groups
            new = counts[index] / rows
            old = self.shares[index]
            words = _in_shares(column, "missing", new[GAP], old[GAP])
            found = [Change(column.name, abs(new[GAP] - old[GAP]), variance, words)]
            cuts = self.cuts[index][~np.isnan(self.cuts[index])]
            if column.levels is not None:
                found += _category_changes(column, cuts, new, old, variance)
            elif len(cuts):
                change = _number_change(column, cuts, new, old, variance)
                median = np.nan if values is None else _median(values[:, index])
                found.append(_with_medians(change, median, self.medians[index]))
            usual = self.widest[index] * concentration**0.5 if self.widest.any() else 0
            yield from (replace(each, usual=usual) for each in found) if usual else found


def _number_change(
    column: Column, cuts: np.ndarray, new: np.ndarray, old: np.ndarray, variance: float
) -> Change:
    """The largest gap between two distribution functions.

    It strays no further than one share does (the Dvoretzky–Kiefer–Wolfowitz inequality), so the
    choice among the cuts costs nothing.
    """
    new_below = np.cumsum(new)[: len(cuts)]
    old_below = np.cumsum(old)[: len(cuts)]
    moved = np.abs(new_below - old_below)
    most = moved.argmax()
    words = _in_shares(column, f"at most {written(cuts[most])}", new_below[most], old_below[most])
    return Change(column.name, moved[most], variance, words)


def _with_medians(change: Change, new: float, old: float) -> Change:
    if np.isnan(new) or written(new) == written(old):
        return change
    return replace(change, words=f"{change.words} (median {written(new)}, was {written(old)})")


def _category_changes(
    column: Column, levels: np.ndarray, new: np.ndarray, old: np.ndarray, variance: float
) -> Iterator[Change]:
    """That of the category that changed most, and that of all which grew, taken together."""
    moved = np.abs(new - old)
    most = moved[:GAP].argmax()
    level = column.level(int(levels[most])) if most < len(levels) else "a rare or new value"
    words = _in_shares(column, level, new[most], old[most])
    kinds = len(levels) + 1
    yield Change(column.name, moved[most], variance, words, log_choices=np.log(kinds))
    total = moved.sum() / 2
    words = f"{words}; over all its values, {total:.0%} of the rows have moved"
    yield Change(column.name, total, variance, words, log_choices=kinds * np.log(2), summed=True)


def _in_shares(column: Column, value: str, new: float, old: float) -> str:
    return f"{column.name} is {value} in {new:.0%} of the new rows and {old:.0%} of the old"


def _sizes(values: np.ndarray, column: Column) -> np.ndarray:
    """Some quantiles of the magnitudes of a column's numbers other than 0."""
    magnitudes = np.abs(values[np.isfinite(values) & (values != 0)])
    if column.levels is not None or not len(magnitudes):
        return np.full(len(SIZE_QUANTILES), np.nan)
    return _quantiles(magnitudes, SIZE_QUANTILES)


def _quantiles(values: np.ndarray, levels: ArrayLike) -> np.ndarray:
    """NumPy's `lower` ones, without the checks that take most of the time for a short column."""
    return np.sort(values)[np.multiply(levels, len(values) - 1).astype(int)]


def _median(values: np.ndarray) -> float:
    present = values[~np.isnan(values)]
    return float(_quantiles(present, 0.5)) if len(present) else np.nan


def _cuts(values: np.ndarray, column: Column, numeric_cuts: Sequence[float] | None) -> np.ndarray:
    if column.levels is not None:
        return np.sort(commonest_levels(values, CUTS))
    if numeric_cuts is not None:
        return np.array(numeric_cuts)
    present = values[~np.isnan(values)]
    if not len(present):
        return present
    # A cut lies halfway to the next value, so that rounding moves no common value across it.
    distinct = np.unique(present).astype(float)
    steps = np.diff(distinct) if len(distinct) > 1 else [ROUNDED * max(abs(distinct[0]), 1)]
    halfway = distinct + np.append(steps, steps[-1]) / 2
    quantiles = _quantiles(present, QUANTILES)
    below_all = distinct[0] - steps[0] / 2
    cuts = np.append(below_all, halfway[np.unique(np.searchsorted(distinct, quantiles))])
    if distinct[0] == 0 < distinct[-1] and len(cuts) < CUTS:  # a wrong unit would pass for zeros
        cuts = np.sort(np.append(cuts, ROUNDING_OF_ZERO * distinct[1]))
    return cuts


def _bins(values: np.ndarray, column: Column, cuts: np.ndarray) -> np.ndarray:
    cuts = cuts[~np.isnan(cuts)]
    bins = np.searchsorted(cuts, values)
    if column.levels is not None:
        bins[~np.isin(values, cuts)] = OTHER
    bins[np.isnan(values)] = GAP
    return bins


def _between_groups(bins: np.ndarray, codes: np.ndarray, column: Column) -> tuple[float, float]:
    """The variance of the share that varies most, and the largest difference of a group from all.

    The first is an upper estimate, by one-way analysis of variance.
    """
    sizes = np.bincount(codes)
    groups = len(sizes)
    rows = len(bins)
    if groups < 2:
        return LARGEST_VARIANCE, 0
    counts = np.bincount(codes * (GAP + 1) + bins, minlength=groups * (GAP + 1))
    counts = counts.reshape(groups, GAP + 1)
    if column.levels is None:
        counts[:, :GAP] = counts[:, :GAP].cumsum(axis=1)
    shares = counts / sizes[:, None]
    overall = counts.sum(axis=0) / rows
    among = sizes @ (shares - overall) ** 2 / chdtri(groups - 1, 1 - UNDERESTIMATED)
    within = sizes @ (shares * (1 - shares)) / (rows - groups)
    one_value_a_group = not within.any()  # as a patient's sex has, even if these few all share it
    widest = float(np.abs(shares - overall).max())
    if one_value_a_group:
        return LARGEST_VARIANCE, widest
    typical_size = (rows - sizes @ sizes / rows) / (groups - 1)
    return float(np.clip((among - within).max() / typical_size, 0, LARGEST_VARIANCE)), widest
