"""Rows dealt into parts of given shares, with each class in proportion and each group whole."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

GOLDEN = (5**0.5 - 1) / 2  # its multiples, modulo 1, spread evenly however few they are


def deal(rows: pd.DataFrame, shares: Mapping[str, float], seed: int) -> np.ndarray:
    """The name of each row's part. The units of a stratum are lined up, and the line is cut."""
    names = [name for name, share in shares.items() if share > 0]
    units = shuffled_units(rows, seed)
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
