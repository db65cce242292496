"""Train, validation, calibration and test: stratified, grouped, and fixed by a seed."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, listing, no_such

SHARES = {"train": 0.6, "test": 0.15, "validation": 0.1, "calibration": 0.15}
BESIDE_A_TEST_SET = {"train": 0.9, "validation": 0.05, "calibration": 0.05}
LEAST_GROUPS = 10  # for validation and calibration to have groups of their own
VALIDATION_SHARE = 0.1  # of the training rows, where they must give it
SPELLINGS = {name: name for name in SHARES} | {
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "dev": "validation",
    "cal": "calibration",
    "calib": "calibration",
    "testing": "test",
}
_GOLDEN = (5**0.5 - 1) / 2


def assign_splits(
    rows: pd.DataFrame, shares: Mapping[str, float] | None, seed: int
) -> tuple[pd.Series, list[str]]:
    """Each labelled row's split, and notes for the report.

    What a `split` column says is kept, and its train rows give the splits that it lacks.
    """
    labelled = rows["label"].notna() if "label" in rows else pd.Series(False, rows.index)
    split = pd.Series(index=rows.index, dtype="str")
    split[labelled] = _spelt_out(rows["split"][labelled]) if "split" in rows else "train"
    free, given = rows[split == "train"], set(split.dropna()) - {"train"}
    notes = [f"{(~labelled).sum():,} rows have no label and are left out."] * (not labelled.all())
    if len(free):
        wanted = _complete(shares or {}, given, plenty=len(free) >= 20_000)
        groups = _units(free).nunique()
        if groups < LEAST_GROUPS and wanted.get("test") != 1 and _units(free).duplicated().any():
            split[free.index] = _with_few_groups(free, wanted.get("test", 0), seed)
            notes.append(
                f"With only {groups} groups, validation rows come from the training groups and "
                "there is no calibration split, so no risk is promised."
            )
        else:
            split[free.index] = deal(free, wanted, seed)
    if given and "group" in rows:
        sides = split.isin(["test"])[labelled].groupby(rows["group"]).nunique()
        if len(both := sides.index[sides > 1]):
            notes.append(
                f"The given split has groups inside and outside the test set: {listing(both)}."
            )
    return split, notes


def deal(rows: pd.DataFrame, shares: Mapping[str, float], seed: int) -> np.ndarray:
    """Deal whole groups out by `shares`, a stratum at a time, starting with the first name."""
    names = [name for name, share in shares.items() if share > 0]
    units = _shuffled_units(rows, seed)
    by_stratum = units.groupby("stratum")["size"]
    # Offsets that differ by stratum keep the rounding of many small classes from adding up.
    before = by_stratum.cumsum() - units["size"]
    offset = (0.5 + units["stratum"] * _GOLDEN) % 1 * (before > 0)
    position = (before + offset * units["size"]) / by_stratum.transform("sum")
    edges = np.cumsum([shares[name] for name in names])
    dealt = pd.Series(np.searchsorted(edges[:-1] / edges[-1], position, side="right"), units.index)
    for empty in sorted(set(range(len(names))) - set(dealt)):
        fullest = dealt.index[dealt == dealt.mode()[0]]
        if len(fullest) > 1:
            dealt[fullest[-1]] = empty
    return np.array(names)[dealt[_units(rows)].to_numpy()]


def cross_fit(rows: pd.DataFrame, folds: int, fold: int, seed: int) -> pd.Series:
    """Splits in which `fold` is the test set. Over all folds, each labelled row is tested once."""
    rows = rows[rows["label"].notna()]
    units = _shuffled_units(rows, seed).sort_values("stratum", kind="stable")
    tested = _units(rows).isin(units.index[fold::folds])
    rest, split = rows[~tested], pd.Series("test", rows.index)
    if _units(rest).nunique() < LEAST_GROUPS:
        rest = rest.assign(group=None)
    split[rest.index] = deal(
        rest, {"train": 1 - VALIDATION_SHARE, "validation": VALIDATION_SHARE}, seed
    )
    return split


def thin(rows: pd.DataFrame, fractions: Mapping[str, float], seed: int) -> np.ndarray:
    """Which rows stay when each class keeps its fraction. Smaller subsets lie within larger ones.

    A fraction above 0 keeps at least one row of its class.
    """
    order = pd.Series(_hashed(rows["id"], seed), rows.index).groupby(rows["label"])
    share = rows["label"].map(fractions).astype(float).fillna(1)
    kept = np.maximum((share * order.transform("size")).round(), share > 0)
    return (order.rank(method="first") <= kept).to_numpy()


def _complete(shares: Mapping[str, float], given: set[str], *, plenty: bool) -> dict[str, float]:
    """The splits that `shares` does not name divide what it leaves, in their usual proportions."""
    usual = BESIDE_A_TEST_SET if "test" in given and plenty else SHARES
    others = {name: share for name, share in usual.items() if name not in {*shares, *given}}
    left = round(1 - sum(shares.values()), 9)
    whole = {name: left * share / sum(others.values()) for name, share in others.items()} | dict(
        shares
    )
    return {name: whole[name] for name in SHARES if name in whole}


def _with_few_groups(rows: pd.DataFrame, test_share: float, seed: int) -> pd.Series:
    groups = _shuffled_units(rows, seed).index
    if test_share and len(groups) == 1:
        raise InputError(
            f"All rows are of one group, {groups[0]!r}, so none can be held out for testing. "
            "Add groups, or give `split: {test: 1}` to use this data set only as a test set."
        )
    count = int(np.clip(round(test_share * len(groups)), test_share > 0, len(groups) - 1))
    split = pd.Series("test", rows.index)
    rest = rows[~_units(rows).isin(groups[:count])].assign(group=None)
    split[rest.index] = deal(
        rest, {"train": 1 - VALIDATION_SHARE, "validation": VALIDATION_SHARE}, seed
    )
    return split


def _units(rows: pd.DataFrame) -> pd.Series:
    """What is never divided: a row's group, or the row itself where it has none."""
    alone = "row " + rows["id"].astype("str")
    return rows["group"].astype("str").fillna(alone) if "group" in rows else alone


def _shuffled_units(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each unit's size and stratum, its rarest class, in an order that row order cannot change."""
    counts = rows["label"].value_counts().sort_index().sort_values(kind="stable")
    rarity = pd.Series(counts.index.get_indexer(rows["label"]), rows.index)
    units = rarity.groupby(_units(rows), sort=False).agg(stratum="min", size="size")
    return units.iloc[np.argsort(_hashed(units.index, seed), kind="stable")]


def _hashed(names: pd.Series | pd.Index, seed: int) -> np.ndarray:
    return pd.util.hash_array(names.to_numpy(object), hash_key=f"{seed:016x}", categorize=False)


def _spelt_out(column: pd.Series) -> pd.Series:
    names = column.astype("str").str.strip().str.lower().map(SPELLINGS)
    if names.isna().any():
        raise InputError(
            f"In the split column: {no_such('split', column[names.isna()].iloc[0], SHARES)}"
        )
    return names
