"""The columns that a study breaks its results down `by`, and the subgroups that they make."""

from collections.abc import Iterable
from itertools import pairwise

import pandas as pd

from ambiguity.datasets.dataset import Dataset

MOST_NUMBERS = 8  # distinct values, up to which each is a subgroup
NOT_RECORDED = "not recorded"
RANGES = 4  # into which more are cut


def by_columns(data: Dataset, names: Iterable[str]) -> pd.DataFrame:
    """Those of the named columns that a data set has, for all its rows, under the names given."""
    found = {name: _column(data, name) for name in names}
    present = {name: values for name, values in found.items() if values is not None}
    return pd.DataFrame(present, index=data.rows.index)


def as_subgroups(values: pd.Series) -> pd.Series:
    """Text as it is, numbers as themselves if few and else as quartiles, and gaps as one more."""
    named = _named(values)
    if not named.isna().any():
        return named
    named = named.astype("category").cat.rename_categories(str)
    known = dict.fromkeys([*named.cat.categories, NOT_RECORDED])
    return named.cat.set_categories(list(known)).fillna(NOT_RECORDED)


def _named(values: pd.Series) -> pd.Series:
    if not pd.api.types.is_numeric_dtype(values) or pd.api.types.is_bool_dtype(values):
        return values
    if values.nunique() <= MOST_NUMBERS:
        return values.map("{:.15g}".format, na_action="ignore")
    ranges, edges = pd.qcut(values, RANGES, duplicates="drop", retbins=True)
    return ranges.cat.rename_categories(_range_names(edges[1:-1].tolist()))


def _range_names(cuts: list[float]) -> list[str]:
    """The outer ranges are open, as the lowest and the highest value are each one person's."""
    if not cuts:
        return ["any value"]
    between = [f"{low:g} to {high:g}" for low, high in pairwise(cuts)]
    return [f"up to {cuts[0]:g}", *between, f"over {cuts[-1]:g}"]


def _column(data: Dataset, name: str) -> pd.Series | None:
    """A metadata column, a feature or the group. Letter case counts only to tell two apart."""
    metadata = {column.removeprefix("metadata_"): column for column in data.metadata}
    metadata |= {column: column for column in data.metadata}
    if group := data.settings.get("group"):
        metadata.setdefault(group, "group")
    features = data.layout.features or []
    known = [*metadata, *features]
    alike = [column for column in known if column.casefold() == name.strip().casefold()]
    if name not in known and not alike:
        return None
    name = name if name in known else alike[0]
    return data.rows[metadata[name]] if name in metadata else data.feature(features.index(name))
