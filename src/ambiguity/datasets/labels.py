"""Classes are stored by their names. Python gets them back in the type they were given in."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import numpy as np

LabelType = Literal["str", "int", "float", "bool"]

FLAGS = {"true": True, "false": False}
PARSERS: dict[LabelType, Callable[[str], Any]] = {
    "int": int,
    "float": float,
    "bool": lambda name: FLAGS[name.lower()],
}
# A number with leading zeros is a code, and stays text.
SPELLINGS: dict[LabelType, re.Pattern[str]] = {
    "int": re.compile(r"[-+]?(0|[1-9]\d*)"),
    "float": re.compile(r"[-+]?(0|[1-9]\d*)(\.\d+)?"),
    "bool": re.compile("true|false", re.IGNORECASE),
}
TYPE_OF_KIND: dict[str, LabelType] = {"i": "int", "u": "int", "f": "float", "b": "bool"}


def type_of_dtype(dtype: Any) -> LabelType:
    """The type of labels that came in a NumPy array or a pandas column of this dtype."""
    return TYPE_OF_KIND.get(dtype.kind, "str")


def type_of_spelling(names: Iterable[str]) -> LabelType:
    """The type of labels that came as text in a file, which is the one that pandas would read."""
    classes = set(names)
    fitting = (kind for kind, form in SPELLINGS.items() if all(map(form.fullmatch, classes)))
    return next(fitting, "str")


def typed_classes(names: Sequence[str], label_type: LabelType) -> np.ndarray:
    """The classes (K,) in that type, or as text if that would lose one or make two the same."""
    try:
        values = [PARSERS[label_type](name) for name in names]
    except (KeyError, ValueError):
        return np.array(names, object)
    return np.array(values) if len(set(values)) == len(names) else np.array(names, object)
