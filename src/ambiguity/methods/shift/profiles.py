"""Histograms of the old rows' columns, and two-sample statistics of new rows against them.

A column is cut into bins. A *share* is the proportion of rows with a missing value, in one
category, or up to a cut. A column's statistic is the largest change of a share, which for numbers
is the Kolmogorov–Smirnov distance. An extreme value thus counts for no more than any other.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from ambiguity.methods.shift.columns import Column, commonest_levels, format_number

CUTS = 30  # at most, in a column of numbers; and the categories that are told apart
OTHER = CUTS  # the bin of numbers above the last cut, and of all other categories
MISSING = CUTS + 1
QUANTILES = np.linspace(0, 1, CUTS - 1)
ROUNDED = 0.01  # a column with one value still has it when it is off by half this share
ROUNDING_OF_ZERO = 1e-6  # of the least value above it
LARGEST_VARIANCE = 0.25  # of anything between 0 and 1
MAGNITUDE_QUANTILES = (0.2, 0.5, 0.75, 0.9)
# The least ratio between two units, and the most by which that ratio may vary over the quantiles.
MIN_UNIT_FACTOR = 1.5
MAX_DENSITY_RATIO = 5  # a bin covers new rows up to so many times its share of the old ones
MAX_DENSITY_RATIO_IN_GROUPS = 40
VARIANCE_BOUND_ALPHA = 0.1  # the probability that the between-group variance exceeds its bound


class Change(NamedTuple):
    """One test statistic for a difference between the new and the old rows in a column."""

    column: str
    size: float  # a difference of shares, from 0 to 1
    variance: float  # an upper bound on its variance under the null hypothesis
    describe: Callable[[], str]  # most changes are never put into words, which takes long
    log_comparisons: float = 0  # the logarithm of how many differences this is the largest of
    is_total_variation: bool = False  # summed over all categories, and not of one share
    group_difference: float = 0  # how large a difference the old groups showed among themselves

    @property
    def words(self) -> str:
        return self.describe()


@dataclass(frozen=True)
class Profile:
    """The histograms of D columns. The names of the fields are those of stored arrays."""

    cuts: np.ndarray  # (D, CUTS): rising numbers, or indices of categories; NaN where unused
    shares: np.ndarray  # (D, CUTS + 2): of the rows in each bin
    medians: np.ndarray  # (D,)
    between: np.ndarray  # (D,): an upper bound on the between-group variance of a share
    rows: np.ndarray  # ()
    concentration: np.ndarray  # (): the sum of the groups' squared shares of the rows (Herfindahl)
    largest_group: np.ndarray  # ()
    # Format 2 lacks these two: the largest difference (D,) between one group's share and that of
    # all rows, and the `_magnitude_quantiles` (D, 4).
    widest: np.ndarray = field(default_factory=lambda: np.zeros(0))
    sizes: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        columns: Sequence[Column],
        groups: np.ndarray | None,
        *,
        numeric_cuts: Sequence[float] | None = None,
    ) -> "Profile":
        """Return the histograms of `values` (N, D), cut at quantiles or at the `numeric_cuts`."""
        codes = np.arange(len(values))
        if groups is not None:
            codes = np.unique(groups, return_inverse=True)[1]
        sizes = np.bincount(codes)
        cuts = np.full((len(columns), CUTS), np.nan)
        shares = np.zeros((len(columns), MISSING + 1))
        between, widest = np.zeros((2, len(columns)))
        for index, column in enumerate(columns):
            chosen = _choose_cuts(values[:, index], column, numeric_cuts)
            cuts[index, : len(chosen)] = chosen
            bins = _bin_indices(values[:, index], column, cuts[index])
            shares[index] = np.bincount(bins, minlength=MISSING + 1) / len(bins)
            if sizes.max() > 1:
                between[index], widest[index] = _between_group_variation(bins, codes, column)
        return cls(
            cuts=cuts,
            shares=shares,
            medians=np.array([_median(column) for column in values.T]),
            between=between,
            rows=np.array(len(values)),
            concentration=np.array(np.sum((sizes / len(values)) ** 2)),
            largest_group=np.array(sizes.max()),
            widest=widest,
            sizes=np.array(list(map(_magnitude_quantiles, values.T, columns))),
        )

    def binned(self, values: np.ndarray, columns: Sequence[Column]) -> np.ndarray:
        """Return the bin (D, N) of each of the values (N, D)."""
        return np.array(list(map(_bin_indices, values.T, columns, self.cuts)), np.uint8)

    def uncovered(self, counts: np.ndarray) -> np.ndarray:
        """Return the share (D,) of the new rows that lie outside the old rows' support.

        These are a bin's rows in excess of a largest density ratio of new to old. The rows of one
        group or period may all lie in one bin, so with groups a far larger ratio is allowed.
        """
        max_ratio = MAX_DENSITY_RATIO_IN_GROUPS if self.largest_group > 1 else MAX_DENSITY_RATIO
        new_shares = counts / counts[0].sum()
        excess = (new_shares - max_ratio * self.shares).clip(0)
        return excess.sum(axis=1)

    def are_excess(self, counts: np.ndarray, binned: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return which `binned` rows are more likely than not to be of those that `counts` add.

        That is so where the density ratio of new to old rows, over some `columns`, exceeds 2.
        """
        rows = counts[0].sum()
        log_ratios = np.log((counts + 1) / (rows * self.shares + 1))
        return np.take_along_axis(log_ratios, binned, axis=1)[columns].sum(axis=0) > np.log(2)

    def is_rescaled(self, index: int, values: np.ndarray, column: Column) -> bool:
        """Return whether all quantiles differ by about one factor, as after a change of unit."""
        log_ratios = np.log(_magnitude_quantiles(values, column) / self.sizes[index])
        is_large = np.abs(log_ratios).min() > np.log(MIN_UNIT_FACTOR)
        is_uniform = np.ptp(log_ratios) < np.log(MIN_UNIT_FACTOR)
        return bool(is_large and is_uniform)

    def changes(
        self,
        counts: np.ndarray,
        columns: Sequence[Column],
        *,
        groups: np.ndarray | None = None,
        values: np.ndarray | None = None,
    ) -> Iterator[Change]:
        """Yield the test statistics of each column, for new rows with these bin `counts`.

        New rows without `groups` are assumed to come in groups as large as the largest old one.
        With their `values`, the descriptions also give medians.
        """
        rows = counts[0].sum()
        concentration = min(1, self.largest_group.item() / rows)
        if groups is not None:
            concentration = np.sum((np.unique(groups, return_counts=True)[1] / len(groups)) ** 2)
        row_term = 1 / rows + 1 / self.rows.item()
        group_term = concentration + self.concentration.item()
        variances = (LARGEST_VARIANCE - self.between) * row_term + self.between * group_term
        shares = counts / rows
        distances, at_cuts = self._kolmogorov_smirnov(shares)
        has_groups = self.widest.any()

        def describe_numbers(index: int) -> str:
            column, cut = columns[index], at_cuts[index]
            new, old = shares[index].cumsum()[cut], self.shares[index].cumsum()[cut]
            value = f"at most {format_number(self.cuts[index, cut])}"
            median = np.nan if values is None else _median(values[:, index])
            words = _describe_shares(column, value, new, old)
            return _with_medians(words, median, self.medians[index])

        for index, (column, variance) in enumerate(zip(columns, variances.tolist(), strict=True)):
            new, old = shares[index], self.shares[index]
            describe = partial(_describe_shares, column, "missing", new[MISSING], old[MISSING])
            found = [Change(column.name, abs(new[MISSING] - old[MISSING]), variance, describe)]
            if column.levels is not None:
                levels = self.cuts[index][~np.isnan(self.cuts[index])]
                found += _category_changes(column, levels, new, old, variance)
            elif distances[index] >= 0:
                describe = partial(describe_numbers, index)
                found.append(Change(column.name, distances[index], variance, describe))
            if has_groups and (group_difference := self.widest[index] * concentration**0.5):
                found = [change._replace(group_difference=group_difference) for change in found]
            yield from found

    def _kolmogorov_smirnov(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each column's largest distance between the distribution functions, and its cut.

        By the Dvoretzky–Kiefer–Wolfowitz inequality it has the same tail bound as a single share,
        so taking the largest over the cuts needs no correction. A column without cuts gets −1.
        """
        distances = np.abs(shares.cumsum(axis=1) - self.shares.cumsum(axis=1))[:, :CUTS]
        distances[np.isnan(self.cuts)] = -1
        return distances.max(axis=1), distances.argmax(axis=1)


def histograms(binned: np.ndarray) -> np.ndarray:
    """Return how many of the `Profile.binned` rows lie in each bin of each column, as (D, bins)."""
    shape = len(binned), MISSING + 1
    cells = binned + shape[1] * np.arange(shape[0])[:, None]
    return np.bincount(cells.ravel(), minlength=math.prod(shape)).reshape(shape).astype(float)


def _with_medians(words: str, new: float, old: float) -> str:
    if np.isnan(new) or format_number(new) == format_number(old):
        return words
    return f"{words} (median {format_number(new)}, was {format_number(old)})"


def _category_changes(
    column: Column, levels: np.ndarray, new: np.ndarray, old: np.ndarray, variance: float
) -> Iterator[Change]:
    """Yield the largest change of one category's share, and the total variation distance."""
    differences = np.abs(new - old)
    most = differences[:MISSING].argmax()
    level = column.level(int(levels[most])) if most < len(levels) else "a rare or new value"
    describe = partial(_describe_shares, column, level, new[most], old[most])
    category_count = len(levels) + 1
    yield Change(
        column.name, differences[most], variance, describe, log_comparisons=math.log(category_count)
    )
    total = differences.sum() / 2
    yield Change(
        column.name,
        total,
        variance,
        lambda: f"{describe()}; over all its values, {total:.0%} of the rows have moved",
        log_comparisons=category_count * math.log(2),
        is_total_variation=True,
    )


def _describe_shares(column: Column, value: str, new: float, old: float) -> str:
    return f"{column.name} is {value} in {new:.0%} of the new rows and {old:.0%} of the old"


def _magnitude_quantiles(values: np.ndarray, column: Column) -> np.ndarray:
    """Return some quantiles of a column's absolute values other than 0; NaN for a category."""
    magnitudes = np.abs(values[np.isfinite(values) & (values != 0)])
    if column.levels is not None or not len(magnitudes):
        return np.full(len(MAGNITUDE_QUANTILES), np.nan)
    return _quantiles(magnitudes, MAGNITUDE_QUANTILES)


def _quantiles(values: np.ndarray, levels: ArrayLike) -> np.ndarray:
    """Return `np.quantile(method="lower")`, without its checks, which are slow for few values."""
    return np.sort(values)[np.multiply(levels, len(values) - 1).astype(int)]


def _median(values: np.ndarray) -> float:
    present = values[~np.isnan(values)]
    return float(_quantiles(present, 0.5)) if len(present) else np.nan


def _choose_cuts(
    values: np.ndarray, column: Column, numeric_cuts: Sequence[float] | None
) -> np.ndarray:
    """Return the upper bin edges of a column of numbers, or the codes of the main categories."""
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


def _bin_indices(values: np.ndarray, column: Column, cuts: np.ndarray) -> np.ndarray:
    """Return the index of each value's bin."""
    bins = cuts.searchsorted(values)  # an unused cut is NaN, which sorts above every number
    if column.levels is not None:
        bins[cuts.take(bins, mode="clip") != values] = OTHER
    bins[np.isnan(values)] = MISSING
    return bins


def _between_group_variation(
    bins: np.ndarray, codes: np.ndarray, column: Column
) -> tuple[float, float]:
    """Return the largest between-group variance of a share, and the largest deviation of a group.

    The variance is an upper confidence bound on the variance component of a one-way random-effects
    analysis of variance. The deviation is that of one group's share from the share of all rows.
    """
    sizes = np.bincount(codes)
    groups = len(sizes)
    rows = len(bins)
    if groups < 2:
        return LARGEST_VARIANCE, 0
    counts = np.bincount(codes * (MISSING + 1) + bins, minlength=groups * (MISSING + 1))
    counts = counts.reshape(groups, MISSING + 1)
    if column.levels is None:
        counts[:, :MISSING] = counts[:, :MISSING].cumsum(axis=1)
    shares = counts / sizes[:, None]
    overall = counts.sum(axis=0) / rows
    # A low quantile of χ² in place of the degrees of freedom makes this an upper bound.
    chi_squared = chdtri(groups - 1, 1 - VARIANCE_BOUND_ALPHA)
    between_mean_square = sizes @ (shares - overall) ** 2 / chi_squared
    within_mean_square = sizes @ (shares * (1 - shares)) / (rows - groups)
    largest_deviation = float(np.abs(shares - overall).max())
    if not within_mean_square.any():  # as for a patient's sex, even if these few all share it
        return LARGEST_VARIANCE, largest_deviation
    typical_size = (rows - sizes @ sizes / rows) / (groups - 1)
    variance_component = (between_mean_square - within_mean_square).max() / typical_size
    return float(np.clip(variance_component, 0, LARGEST_VARIANCE)), largest_deviation
