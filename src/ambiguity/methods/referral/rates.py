"""Error rates of cases that may come in groups, and how many independent cases those are worth."""

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

TAIL = 0.025  # on each side of a 95% interval
MOST_WORTH = 3  # cases of a share, for one of the smaller side of an AUROC; so it is by chance


def error_interval(wrong: np.ndarray, groups: np.ndarray | None = None) -> tuple[float, float]:
    """A 95% interval of the share of cases that are `wrong`: Clopper and Pearson's.

    With `groups`, the cases count as the fewer independent ones that would vary as much, and as
    fewer still where the groups are too few to show that well. One group gives (0, 1), and no
    case gives NaN.
    """
    if not len(wrong):
        return np.nan, np.nan
    size = len(wrong) if groups is None else _size_for_interval(wrong, groups)
    return _interval(float(np.mean(wrong)), size)


def auroc_with_interval(
    scores: np.ndarray, is_member: np.ndarray, groups: np.ndarray | None = None
) -> tuple[float, float, float]:
    """The chance that a member scores above another case, and its 95% interval.

    The interval is that of a share with DeLong's variance, summed by group where there are groups.
    """
    members, others = scores[is_member], scores[~is_member]
    if not len(members) or not len(others):
        return np.nan, np.nan, np.nan
    wins = np.empty(len(scores))  # the share of its pairs that the member wins, for each case
    wins[is_member] = _share_below(members, others)
    wins[~is_member] = 1 - _share_below(others, members)
    auroc = float(wins[is_member].mean())
    units = np.arange(len(scores)) if groups is None else groups
    fewest = min(len(np.unique(units[side])) for side in (is_member, ~is_member))
    moves = np.bincount(units, (wins - auroc) / np.where(is_member, len(members), len(others)))
    size = float(fewest)  # where nothing shows the spread
    if fewest > 1 and moves.any():
        few_units = (ndtri(TAIL) / stdtrit(fewest - 1, TAIL)) ** 2
        size = auroc * (1 - auroc) / (moves @ moves) * few_units
        size = min(size, MOST_WORTH * min(len(members), len(others)))
    return auroc, *_interval(auroc, size)


def _share_below(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """A tie counts half."""
    among = np.sort(among)
    places = np.searchsorted(among, values) + np.searchsorted(among, values, side="right")
    return places / (2 * len(among))


def _interval(share: float, size: float) -> tuple[float, float]:
    hits = size * share
    rest = size - hits
    low = betaincinv(hits, rest + 1, TAIL) if hits > 0 else 0
    high = betaincinv(hits + 1, rest, 1 - TAIL) if rest > 0 else 1
    return float(low), float(high)


def group_weighted_error(wrong: np.ndarray, accepted: np.ndarray, groups: np.ndarray) -> float:
    """The error among accepted cases that a promise with groups is about: each group weighs 1."""
    if not accepted.any():
        return np.nan
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return float(np.average(wrong[accepted], weights=1 / sizes[codes[accepted]]))


def effective_rows(values: np.ndarray, groups: np.ndarray | None) -> float:
    """How many independent values these are worth: from the number of groups to that of values."""
    if groups is None:
        return len(values)
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < 2 or np.ptp(values) == 0:
        return len(values)
    worth = np.var(values) / _variance_of_mean(values, codes)
    return float(np.clip(worth, len(sizes), len(values)))


def _size_for_interval(wrong: np.ndarray, groups: np.ndarray) -> float:
    count = len(np.unique(groups))
    if count == len(wrong):
        return count
    if count == 1:
        return 0
    if np.all(wrong == wrong[0]):  # nothing shows how alike a group's cases are
        return count
    few_groups = (stdtrit(len(wrong) - 1, TAIL) / stdtrit(count - 1, TAIL)) ** 2
    return effective_rows(wrong.astype(float), groups) * few_groups


def _variance_of_mean(values: np.ndarray, codes: np.ndarray) -> float:
    """By the jackknife that leaves out a group at a time, which allows for uneven groups."""
    deviations = np.bincount(codes, values - values.mean())
    moves = deviations / (len(values) - np.bincount(codes))
    variance = (len(moves) - 1) * np.mean(moves**2)
    return max(variance, np.var(values) / len(values))
