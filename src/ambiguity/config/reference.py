"""Prints the manual's reference of config keys, from the models. `make schema` stores it."""

import json
from collections.abc import Iterator, Sequence
from inspect import cleandoc, get_annotations
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from ambiguity.config.base import Settings
from ambiguity.config.layers import Layers
from ambiguity.config.limit import Limit
from ambiguity.config.networks import Backbone, Model, Optimiser
from ambiguity.config.root import AnyData, Config
from ambiguity.config.sleep import Epochs
from ambiguity.config.sources import Data, Pictures
from ambiguity.config.synthetic import Dsc, Experiment, Gaussian, Transforms
from ambiguity.config.uncertainty import Uncertainty

HEADING = """# Config keys

This page is written by `make schema` from the config's models, so it lists every key.
[Configuration](configuration.md) explains how they fit together. Where a default is a list, one
value may stand in place of the list.
"""
LONGEST_DEFAULT = 80  # characters; a longer one is left to the key's description


def reference() -> str:
    sections = [
        _section("Top level", Config),
        _section("Every data set", Data),
        _section("Every data set of image files", Pictures),
        _section("Every data set of nights", Epochs),
        *(_section(_kinds("Data set", model), model) for model in get_args(AnyData)),
        _section("`backbone`", Backbone),
        _section("`uncertainty`", Uncertainty),
        _section("`model`", Model, also=["weights"]),
        _section("`train`", Optimiser),
        _section("`limit`", Limit),
        _section("`layers`", Layers),
        _section("Every entry of `synthetic`", Experiment),
        *(_section(_kinds("Synthetic", model), model) for model in (Gaussian, Transforms, Dsc)),
    ]
    return "\n".join([HEADING, *sections])


def _kinds(title: str, model: type[Settings]) -> str:
    kinds = get_args(model.model_fields["kind"].annotation)
    return f"{title}: " + ", ".join(f"`{kind}`" for kind in kinds)


def _section(title: str, model: type[Settings], also: Sequence[str] = ()) -> str:
    """A table of the keys that the model itself declares. Inherited ones have their own section."""
    lines = [f"## {title}", "", cleandoc(model.__doc__ or ""), ""]
    own = [*get_annotations(model), *also]
    if "kind" in own and get_origin(model.model_fields["kind"].annotation) is Literal:
        own.remove("kind")  # the title names it
    rows = [
        f"| `{key}` | {_default(field)} | {_meaning(field)} |"
        for key, field in model.model_fields.items()
        if key in own
    ]
    if rows:
        lines += ["| Key | Default | Meaning |", "|---|---|---|", *rows, ""]
    return "\n".join(lines)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if (
        field.default_factory
        or field.default in (None, [], {})
        or isinstance(field.default, Settings)
    ):
        return ""
    default = field.default
    if isinstance(default, list) and isinstance(default[0], Model):
        default = [model.name for model in default]
    text = json.dumps(default)
    return f"`{text}`" if len(text) <= LONGEST_DEFAULT else ""


def _meaning(field: FieldInfo) -> str:
    words = " ".join((field.description or "").split())
    choices = [f"`{choice}`" for choice in _choices(field.annotation)]
    return f"{words} The choices are {', '.join(choices)}." if len(choices) > 1 else words


def _choices(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) is Literal:
        yield from get_args(annotation)
    elif get_origin(annotation) is not dict:
        for part in get_args(annotation):
            yield from _choices(part)


if __name__ == "__main__":
    print(reference(), end="")
