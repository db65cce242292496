"""The parts of names such as phon_R01_S01_1 or cats/p12a.png, in which a group may hide."""

from typing import NamedTuple

import numpy as np
import pandas as pd

MOST_PARTS = 6
PROBES = 1000  # names
PART = r"[^\W_]+"
JOINT = r"[\W_]+"
# By its name: what a stem takes of a path, or of a file's name without its extension.
OF_PATHS = {"folder": r"^(.*)/", "last folder": r"([^/]*)/[^/]*$"}
OF_NAMES = {}
for count in range(1, MOST_PARTS + 1):
    OF_NAMES[f"first {count}"] = rf"^[\W_]*({PART}(?:{JOINT}{PART}){{0,{count - 1}}})"
    OF_NAMES[f"part {count}"] = rf"^[\W_]*(?:{PART}{JOINT}){{{count - 1}}}({PART})"
OF_NAMES["unnumbered"] = r"^(.*?)[\W_]*(?:\d+|[A-Za-z])?\)?$"


class Key(NamedTuple):
    """A column, or one stem of the names in it. Results store it, so no stem may be renamed."""

    column: str
    stem: str = ""

    def values(self, names: pd.Series) -> pd.Series:
        if not self.stem:
            return names
        # pandas 3.0 gives text to Arrow's regular expressions, in which \w is ASCII only.
        names = names.astype(pd.StringDtype("python", na_value=np.nan)).str.replace("\\", "/")
        if self.stem in OF_PATHS:
            return names.str.extract(OF_PATHS[self.stem], expand=False)
        names = names.str.replace(r"^.*/|\.[A-Za-z]{3,4}$", "", regex=True)
        return names.str.extract(OF_NAMES[self.stem], expand=False)


def stems(column: str, names: pd.Series) -> dict[Key, pd.Series]:
    """Return the distinct stems of some names. Prose has none."""
    probes = names.dropna().drop_duplicates().iloc[:PROBES]
    if probes.str.replace(r"^.*/", "", regex=True).str.count(" ").mean() > 1:
        return {}
    keys: dict[tuple[str, ...], Key] = {}
    for key in (Key(column, stem) for stem in (*OF_PATHS, *OF_NAMES)):
        keys.setdefault(tuple(key.values(probes).dropna()), key)
    return {key: key.values(names) for values, key in keys.items() if values}
