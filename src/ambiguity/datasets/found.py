"""The groups that the search for pitfalls found in a column, as new rows are read for them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ambiguity.datasets.dataset import Source
from ambiguity.datasets.tables.cells import folded
from ambiguity.datasets.tables.spellings import known_spellings
from ambiguity.methods.pitfalls.stems import Key

NEW_SITE = "the rule holds for known ones only"


@dataclass(frozen=True)
class Found:
    """Where the rows name their group, and their *site*: one of a few groups that recur."""

    group: Key | None = None
    site: Key | None = None
    sites: list[str] = field(default_factory=list)  # the known ones; "" if some rows had none

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """From a data set's settings."""
        stored = settings.get("found") or {}
        keys = {name: Key(*stored[name]) for name in ("group", "site") if stored.get(name)}
        return cls(**keys, sites=stored.get("sites", []))

    @property
    def columns(self) -> list[str]:
        return [key.column for key in (self.group, self.site) if key]

    def applied(self, source: Source) -> Source:
        """New rows with their groups, and with those ruled out that are of no known site."""
        if self.group and (groups := _values(source, self.group)) is not None:
            known = pd.DataFrame() if source.known is None else source.known
            source = replace(source, known=known.assign(group=groups))
        if not self.site:
            return source
        sites = _values(source, self.site)
        if sites is not None:
            known = pd.DataFrame() if source.known is None else source.known
            source = replace(source, known=known.assign(site=sites))
        reasons = self._reasons(sites, len(source.rows))
        if source.unfamiliar is not None:
            reasons = np.where(source.unfamiliar == "", reasons, source.unfamiliar)
        return replace(source, unfamiliar=reasons)

    def with_columns(self, source: Source) -> Source:
        """New rows with these columns among their `unused` ones, lest a conversion drops them."""
        columns = {name: _values(source, Key(name)) for name in self.columns}
        unused = pd.DataFrame(index=source.rows.index) if source.unused is None else source.unused
        present = {name: values for name, values in columns.items() if values is not None}
        return replace(source, unused=unused.assign(**present))

    def _reasons(self, sites: pd.Series | None, count: int) -> np.ndarray:
        assert self.site
        name = in_words(self.site)
        if sites is None:
            return np.full(count, f"there is no {name} to tell its group, and {NEW_SITE}", object)
        sites = sites.fillna("").str.strip()
        is_known = sites.isin(known_spellings(sites.unique().tolist(), self.sites))
        return np.where(is_known, "", f"{name} is new or missing, and {NEW_SITE}").astype(object)


def are_of_new_sites(reasons: np.ndarray) -> np.ndarray:
    """Which of some reasons for ruling a row out say that it is of no known site."""
    return np.array([reason.endswith(NEW_SITE) for reason in reasons], bool)


def in_words(key: Key) -> str:
    return f"a part of “{key.column}”" if key.stem else f"“{key.column}”"


def as_names(values: pd.Series) -> pd.Series:
    """Groups as text, with no decimals after a whole number."""
    if pd.api.types.is_numeric_dtype(values):
        values = values.map("{:.15g}".format, na_action="ignore")
    return values.astype("str")


def _values(source: Source, key: Key) -> pd.Series | None:
    """From a feature, the ids, or another column. None if the rows have no such column."""
    layout = source.layout
    columns = {} if source.unused is None else dict(source.unused.items())
    if source.id_column:
        columns[source.id_column] = source.rows["id"]
    if key.column in (names := layout.names) and key.column not in layout.texts:
        values = np.concatenate([block[:, names.index(key.column)] for block in source.blocks()])
        columns[key.column] = layout.spelt(key.column, values)
    elif key.column in layout.texts and source.texts is not None:
        columns[key.column] = source.texts[key.column]
    found = {folded(name): values for name, values in columns.items()}.get(folded(key.column))
    return None if found is None else key.values(as_names(found)).reset_index(drop=True)
