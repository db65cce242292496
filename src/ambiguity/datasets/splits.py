"""Train, validation, calibration and test: stratified, grouped, and fixed by a seed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, listing, no_such
from ambiguity.datasets.dataset import are_train_only
from ambiguity.methods.folds import assign_folds
from ambiguity.storage import parse

SHARES = {"train": 0.6, "test": 0.15, "validation": 0.1, "calibration": 0.15}
IN_TIME = ("train", "validation", "calibration", "test")
BESIDE_A_TEST_SET = {"train": 0.9, "validation": 0.05, "calibration": 0.05}
PLENTY = 20_000  # training rows, from which on a twentieth is enough to validate or calibrate
PLENTY_OF_A_CLASS = 3000  # rows or groups, of which a part is enough to protect it
LEAST_GROUPS = 10  # for validation and calibration to have groups of their own
WITHIN_TRAINING = {"train": 0.9, "validation": 0.1}
SPELLINGS = {name: name for name in SHARES} | {
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "dev": "validation",
    "cal": "calibration",
    "calib": "calibration",
    "testing": "test",
}

RARE_UNITS = 5  # a class with fewer is rare
LONG_TAIL = 3  # rare classes, from which on new cases will bring unseen ones
GOLDEN = (5**0.5 - 1) / 2  # its multiples, modulo 1, spread evenly however few they are


@dataclass(frozen=True)
class Provenance:
    """What the studies must know of how a data set's splits came about."""

    given_test: bool = False  # the test set is the user's own or an official one
    reserved_test: bool = False  # it is given, or the config asks for its share
    leaks: bool = False  # a group lies in several of the given splits
    by_time: bool = False  # the rows that calibrate and test are later than those that train
    periods: bool = False  # its groups are mere stretches of that time
    reserved_calibration: bool = False  # it is given, or the config asks for its share
    drifts: bool = False  # the results that these were adapted from went by time
    plentiful: bool = False  # a model loses little by the rows that calibrate and test
    given: list[str] = field(default_factory=list)  # the splits besides train that a column names
    notes: list[str] = field(default_factory=list)  # for the report

    @classmethod
    def of(cls, facts: Mapping[str, Any]) -> "Provenance":
        return parse(cls, facts.get("splits", {}))


@dataclass(frozen=True)
class Splits:
    names: pd.Series  # each row's; null for a row without a label
    provenance: Provenance


def assign_splits(
    rows: pd.DataFrame,
    shares: Mapping[str, float] | None,
    seed: int,
    times: pd.Series | None = None,
) -> Splits:
    """What a `split` column says is kept, and its train rows give the splits that it lacks.

    With the rows' `times`, the latest groups test, and those before them calibrate.
    """
    labelled = rows["label"].notna() if "label" in rows else pd.Series(False, rows.index)
    split = pd.Series(index=rows.index, dtype="str")
    split[labelled] = _spelt_out(rows["split"][labelled]) if "split" in rows else "train"
    given = set(split.dropna()) - {"train"}
    notes = []
    if unlabelled := (~labelled).sum():
        notes.append(
            "1 row has no label and is left out."
            if unlabelled == 1
            else f"{unlabelled:,} rows have no label and are left out."
        )
    if leak := _leak(rows, split):
        notes.append(leak)

    is_train_only = (split == "train") & are_train_only(rows)
    free = rows[(split == "train") & ~is_train_only]
    wanted = _complete(shares or {}, given, plenty=len(free) >= PLENTY)
    units = units_of(free)
    has_few_groups = units.nunique() < LEAST_GROUPS and units.duplicated().any()
    if has_few_groups and wanted.get("test") != 1:
        split[free.index] = _with_few_groups(free, wanted, given, seed, times)
    elif len(free) and times is not None:
        split[free.index] = _in_order_of_time(free, wanted, times)
    elif len(free):
        split[free.index] = deal(free, wanted, seed)
    split = joining_their_groups(rows, split.mask(is_train_only), is_train_only, "train")
    provenance = Provenance(
        given_test="test" in given,
        reserved_test="test" in given or "test" in (shares or {}) or times is not None,
        leaks=bool(leak),
        by_time=times is not None,
        reserved_calibration="calibration" in {*given, *(shares or {})},
        plentiful=_is_plentiful(free, units),
        given=sorted(given),
        notes=notes,
    )
    return Splits(split, provenance)


def joining_their_groups(
    rows: pd.DataFrame, split: pd.Series, is_joining: np.ndarray | pd.Series, otherwise: str
) -> pd.Series:
    """The splits, with each joining row in that of its group, if the others have that group."""
    if "group" not in rows:
        return split.mask(is_joining, otherwise)
    of_groups = split[~is_joining].groupby(rows["group"][~is_joining]).first()
    return split.mask(is_joining, rows["group"].map(of_groups.to_dict().get).fillna(otherwise))


def row_folds(rows: pd.DataFrame, count: int, seed: int) -> np.ndarray:
    """The fold of each of a data set's labelled rows, which their order does not change."""
    order = np.argsort(hashed(rows["id"], seed), kind="stable")
    ordered = rows.iloc[order]
    labels, _ = pd.factorize(ordered["label"], sort=True)
    folds = np.empty(len(rows), np.intp)
    folds[order] = assign_folds(labels, group_codes(ordered), count=count, seed=seed)
    return folds


def fold_splits(rows: pd.DataFrame, folds: int, fold: int, seed: int) -> pd.Series:
    """Splits in which `fold` is the test set. Over all folds, each labelled row is tested once."""
    rows = rows[rows["label"].notna()]
    rest = rows[row_folds(rows, folds, seed) != fold]
    if units_of(rest).nunique() < LEAST_GROUPS:
        rest = rest.assign(group=None)
    split = pd.Series("test", rows.index)
    split[rest.index] = deal(rest, WITHIN_TRAINING, seed)
    return split


def thin(rows: pd.DataFrame, fractions: Mapping[str, float], seed: int) -> np.ndarray:
    """Which rows stay when each class keeps its fraction. Smaller subsets lie within larger ones.

    A fraction above 0 keeps at least one row of its class.
    """
    order = pd.Series(hashed(rows["id"], seed), rows.index).groupby(rows["label"])
    share = rows["label"].map(fractions).astype(float).fillna(1)
    kept = np.maximum((share * order.transform("size")).round(), share > 0)
    return (order.rank(method="first") <= kept).to_numpy()


def _is_plentiful(rows: pd.DataFrame, units: pd.Series) -> bool:
    return len(rows) >= PLENTY and bool(
        units.groupby(rows["label"]).nunique().min() >= PLENTY_OF_A_CLASS
    )


def _leak(rows: pd.DataFrame, split: pd.Series) -> str | None:
    """The note on the groups that the given splits divide, if there are any."""
    if "group" not in rows:
        return None
    divided = split.groupby(rows["group"]).nunique() > 1
    if not divided.any():
        return None
    groups = divided.index[divided]
    sides = set(split[rows["group"].isin(groups)])
    where = " and ".join(name for name in SHARES if name in sides)
    if "test" in sides:
        where += ", and so inside and outside the test set"
    return (
        f"The given split has groups in more than one of {where}: {listing(groups)}. That flatters "
        "the model, so no risk is promised. Put all rows of a group in one split."
    )


def _complete(shares: Mapping[str, float], given: set[str], *, plenty: bool) -> dict[str, float]:
    """The splits that `shares` does not name divide what it leaves, in their usual proportions."""
    usual = BESIDE_A_TEST_SET if "test" in given and plenty else SHARES
    unnamed = {name: share for name, share in usual.items() if name not in {*shares, *given}}
    left = round(1 - sum(shares.values()), 9)
    whole = {name: left * share / sum(unnamed.values()) for name, share in unnamed.items()}
    whole |= shares
    return {name: whole[name] for name in SHARES if name in whole}


def _with_few_groups(
    rows: pd.DataFrame,
    shares: Mapping[str, float],
    given: set[str],
    seed: int,
    times: pd.Series | None,
) -> pd.Series:
    """Whole groups for testing. The others' rows train and, unless that is given, validate."""
    test_share = shares.get("test", 0)
    groups = shuffled_units(rows, seed).index
    wanted = round(test_share * len(groups))
    if times is not None:  # the latest may be small, and one alone shows nothing of the next
        sizes = _by_time(rows, times)[::-1]
        groups = sizes.index
        wanted = 1 + int(np.searchsorted(sizes.cumsum(), test_share * len(rows)))
        wanted = max(wanted, min(2, len(groups) // 2))
    if test_share and len(groups) == 1:
        raise InputError(
            f"All rows are of one group, {groups[0]!r}, so none can be held out for testing. "
            "Add groups, or give `split: {test: 1}` to use this data set only as a test set."
        )
    fewest = 1 if test_share else 0
    count = int(np.clip(wanted, fewest, len(groups) - 1))
    rest = rows[~units_of(rows).isin(groups[:count])].assign(group=None)
    split = pd.Series("test", rows.index)
    split[rest.index] = "train" if "validation" in given else deal(rest, WITHIN_TRAINING, seed)
    return split


def _by_time(rows: pd.DataFrame, times: pd.Series) -> pd.Series:
    """The size of each unit, from the earliest to the latest."""
    units = times[rows.index].groupby(units_of(rows)).agg(["median", "size"])
    return units.sort_values("median", kind="stable")["size"]


def _in_order_of_time(
    rows: pd.DataFrame, shares: Mapping[str, float], times: pd.Series
) -> pd.Series:
    names = [name for name in IN_TIME if shares.get(name)]
    sizes = _by_time(rows, times)
    ends = np.cumsum([shares[name] for name in names])
    middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
    firsts = np.searchsorted(middles, ends[:-1] / ends[-1])  # the first unit of each later part
    for part in reversed(range(len(firsts))):  # so that each part has a unit
        following = firsts[part + 1] if part + 1 < len(firsts) else len(sizes)
        firsts[part] = max(min(firsts[part], following - 1), 1)
    parts = np.searchsorted(firsts, np.arange(len(sizes)), side="right")
    return units_of(rows).map(pd.Series(np.array(names)[parts], sizes.index))


def _spelt_out(column: pd.Series) -> pd.Series:
    names = column.astype("str").str.strip().str.lower().map(SPELLINGS)
    if names.isna().any():
        raise InputError(
            f"In the split column: {no_such('split', column[names.isna()].iloc[0], SHARES)}"
        )
    return names


def deal(rows: pd.DataFrame, shares: Mapping[str, float], seed: int) -> np.ndarray:
    """The name of each row's part. The units of a stratum are lined up, and the line is cut."""
    names = [name for name, share in shares.items() if share > 0]
    units = shuffled_units(rows, seed)
    # Giving each rare class to training would leave none unseen, as some will be among new cases.
    is_rare = units.groupby("stratum")["size"].transform("size") < RARE_UNITS
    if units["stratum"][is_rare].nunique() >= LONG_TAIL:
        units["stratum"] = units["stratum"].mask(is_rare, -1)
    ends = np.cumsum([shares[name] for name in names])
    cuts = ends[:-1] / ends[-1]
    parts = pd.Series(np.searchsorted(cuts, _positions(units), side="right"), units.index)
    _fill_empty_parts(parts, len(names))
    return np.array(names)[parts[units_of(rows)].to_numpy()]


def units_of(rows: pd.DataFrame) -> pd.Series:
    """What is never divided: a row's group, or the row itself where it has none."""
    alone = "row " + rows["id"].astype("str")
    return rows["group"].astype("str").fillna(alone) if "group" in rows else alone


def group_codes(rows: pd.DataFrame) -> np.ndarray | None:
    """Groups as codes from 0, a row without one being its own; None where no rows share one."""
    codes, names = pd.factorize(rows["group"])
    alone = codes < 0
    codes[alone] = len(names) + np.arange(alone.sum())
    return codes if codes.max(initial=-1) + 1 < len(codes) else None


def shuffled_units(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each unit's size and stratum, its rarest class, in an order that row order cannot change."""
    counts = rows["label"].value_counts().sort_index().sort_values(kind="stable")
    rarity = pd.Series(counts.index.get_indexer(rows["label"]), rows.index)
    units = rarity.groupby(units_of(rows), sort=False).agg(stratum="min", size="size")
    return units.iloc[np.argsort(hashed(units.index, seed), kind="stable")]


def hashed(names: pd.Series | pd.Index, seed: int) -> np.ndarray:
    return pd.util.hash_array(names.to_numpy(object), hash_key=f"{seed:016x}", categorize=False)


def _positions(units: pd.DataFrame) -> pd.Series:
    """Where each unit stands in the line of its stratum, from 0 to 1.

    A unit covers a stretch of the line, and one point of that stretch decides its part. Were that
    always the middle, many small classes would all be rounded the same way, so it differs by
    stratum. The first unit stands at 0, which gives every class to the first part.
    """
    sizes = units["size"]
    by_stratum = sizes.groupby(units["stratum"])
    start = by_stratum.cumsum() - sizes
    point = (0.5 + units["stratum"] * GOLDEN) % 1
    point = point.where(start > 0, 0)
    return (start + point * sizes) / by_stratum.transform("sum")


def _fill_empty_parts(parts: pd.Series, count: int) -> None:
    """A part that got no unit takes the last one of the fullest part."""
    for empty in sorted(set(range(count)) - set(parts)):
        fullest = parts.index[parts == parts.mode()[0]]
        if len(fullest) > 1:
            parts[fullest[-1]] = empty
