"""The forms in which a program may pass new rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ambiguity.checks import InputError


def named_rows(data: Any) -> pd.DataFrame | None:
    """A frame, a list of dicts, a dict of lists, or one row as a dict or Series; or else None."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return pd.DataFrame([data.to_dict()], index=None if data.name is None else [data.name])
    if isinstance(data, Mapping):
        return _from_dict(data)
    if isinstance(data, Sequence) and all(isinstance(row, Mapping) for row in data):
        return pd.DataFrame(data)
    return None


def _from_dict(data: Mapping[str, Any]) -> pd.DataFrame:
    """A dict of nothing but lists holds columns. Any other is one row, which may hold a vector."""
    if not data or not all(map(pd.api.types.is_list_like, data.values())):
        return pd.DataFrame([data])
    try:
        return pd.DataFrame(dict(data))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"a dict of lists needs a list of one length for each column: {error}"
        ) from None
