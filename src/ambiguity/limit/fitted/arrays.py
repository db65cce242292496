"""Fitted objects as a flat map of numeric arrays, and back.

A key is the path to its array, such as `committees/0/views/1/learners/4/forest/cuts`: fields by
name, the items of a tuple by number, and before a step's or learner's fields its kind.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import fields
from types import UnionType
from typing import Any, get_args, get_origin

import numpy as np

from ambiguity.limit.fitted import learners, steps, trees

KINDS = {
    "selection": steps.Selection,
    "normal_scores": steps.NormalScores,
    "taming": steps.Taming,
    "scaling": steps.Scaling,
    "projection": steps.Projection,
    "network": learners.Network,
    "mixture": learners.Mixture,
    "kernel": learners.Kernel,
    "forest": trees.Forest,
    "boosted": trees.Boosted,
}
NAMES = {kind: name for name, kind in KINDS.items()}


def flattened(value: Any, path: tuple[str, ...] = ()) -> dict[str, np.ndarray]:
    """The arrays in `value`, which is an array, a tuple or a dataclass of those."""
    if isinstance(value, np.ndarray):
        return {"/".join(path): np.asarray(value, order="C")}
    if isinstance(value, tuple):
        parts = {str(number): item for number, item in enumerate(value)}
    else:
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
    if type(value) in NAMES:
        path = (*path, NAMES[type(value)])
    arrays: dict[str, np.ndarray] = {}
    for name, part in parts.items():
        arrays |= flattened(part, (*path, name))
    return arrays


def rebuilt(annotation: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The value of the type `annotation` that was flattened into `arrays`."""
    if annotation is np.ndarray:
        return arrays[""]
    parts: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for key, array in arrays.items():
        name, _, rest = key.partition("/")
        parts[name][rest] = array
    if get_origin(annotation) is tuple:
        item = get_args(annotation)[0]
        return tuple(rebuilt(item, parts[str(number)]) for number in range(len(parts)))
    if isinstance(annotation, UnionType):
        (kind,) = parts
        return rebuilt(KINDS[kind], parts[kind])
    values = {field.name: rebuilt(field.type, parts[field.name]) for field in fields(annotation)}
    return annotation(**values)
