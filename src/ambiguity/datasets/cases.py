"""Rows that are one case, as the photographs of a lesion are. A study names their column as `per`.

That column travels among the rows' metadata, in training and later alike.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, listing, no_such
from ambiguity.datasets.dataset import Source, metadata_name
from ambiguity.datasets.found import as_names
from ambiguity.datasets.tables.cells import folded
from ambiguity.datasets.tables.spellings import tidied

GROUPS_OF_ARRAYS = "groups"


def with_cases(source: Source, per: str, settings: Mapping[str, Any]) -> Source:
    """The source with each row's case, in a column of `rows` that is spelt as `per` is.

    `settings` are the data set's. A single new row needs no such column.
    """
    columns: dict[str, pd.Series] = {}
    for frame in (source.rows, source.unused, source.carried):
        columns |= {} if frame is None else dict(frame.items())
    groups = source.rows if source.known is None else source.known
    if "group" in groups:
        own_name = GROUPS_OF_ARRAYS if settings["kind"] == "arrays" else "group"
        columns[settings.get("group") or own_name] = groups["group"]
    by_name = {folded(name.removeprefix("metadata_")): name for name in columns}
    if folded(per) in by_name:
        values = columns[by_name[folded(per)]]
        names = tidied(values.astype("str") if values.dtype.kind in "iu" else as_names(values))
    elif len(source.rows) == 1:
        names = pd.Series([None], dtype="str")
    else:
        raise InputError(
            f"Each case is decided as one, by `per`: {no_such('column', per, columns)}"
        )
    others = [name for name in source.rows if folded(name) != folded(metadata_name(per))]
    rows = source.rows[others].assign(**{metadata_name(per): names.array})
    return replace(source, rows=rows)


def check_cases(rows: pd.DataFrame, per: str) -> None:
    for key, remedy in {"label": "one label", "group": "its rows in one group"}.items():
        counts = (
            rows[key].groupby(rows[metadata_name(per)]).nunique() if key in rows else pd.Series()
        )
        if (counts > 1).any():
            raise InputError(
                f"With `per`, a case has {remedy}, but these values of {per!r} have several: "
                f"{listing(counts.index[counts > 1])}."
            )


def kept_whole(source: Source, per: str) -> Source:
    """Labelled rows `with_cases`, in groups that divide no case. Each case must have one label."""
    rows = source.rows
    check_cases(rows, per)
    cases = rows[metadata_name(per)]
    groups = cases
    if "group" in rows:
        of_the_case = rows["group"].groupby(cases).transform("first")
        groups = rows["group"].fillna(of_the_case).fillna(f"{per} " + cases)
    return replace(source, rows=rows.assign(group=groups))


def as_new_cases(source: Source, per: str, settings: Mapping[str, Any]) -> Source:
    """New rows `with_cases`. Where they name no groups, the cases are their independent units."""
    source = with_cases(source, per, settings)
    known = pd.DataFrame() if source.known is None else source.known
    if "group" in known:
        return source
    return replace(source, known=known.assign(group=source.rows[metadata_name(per)].array))


def case_codes(rows: pd.DataFrame, per: str) -> np.ndarray:
    """Codes from 0 in the order of the cases' first rows. A row without a case is its own."""
    codes, _ = pd.factorize(rows[metadata_name(per)])
    return pd.factorize(np.where(codes < 0, len(codes) + np.arange(len(codes)), codes))[0]
