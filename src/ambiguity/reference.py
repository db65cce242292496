"""The config's keys for the manual, and its JSON schema for editors. `make schema` stores both."""

import json
import sys
from collections.abc import Iterator, Sequence
from inspect import cleandoc, get_annotations
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from ambiguity.datasets.config import Backbone, Data, Earlier, Pictures, Searched
from ambiguity.decisions.config import Uncertainty
from ambiguity.layers.plan import ProbedModel
from ambiguity.models.config import Model, Optimiser
from ambiguity.papers.plan import Dsc, Experiment, Gaussian, Transforms
from ambiguity.sleep.config import Epochs
from ambiguity.studies import AnyData, Config
from ambiguity.workflow.entries import Settings

HEADING = """# Config keys

This page is written by `make schema` from the config's models, so it lists every key.
[Configuration](configuration.md) explains how they fit together. Where a default is a list, one
value may stand in place of the list.
"""
LONGEST_DEFAULT = 80  # characters; a longer one is left to the key's description

Schema = dict[str, Any]


class _AsTyped(GenerateJsonSchema):
    """Admits the short forms that the config's validators expand."""

    def function_before_schema(self, schema: Any) -> Schema:
        found = super().function_before_schema(schema)
        return {"anyOf": [found["items"], found]} if "items" in found else found  # one, or a list

    def function_wrap_schema(self, schema: Any) -> Schema:
        return {"anyOf": [{"type": "string"}, super().function_wrap_schema(schema)]}  # just a name

    def tagged_union_schema(self, schema: Any) -> Schema:
        found = super().tagged_union_schema(schema)
        # Unless a key tells them apart, a name may be of several of the choices.
        return found if "discriminator" in found else {"anyOf": found["oneOf"]}

    def str_schema(self, schema: Any) -> Schema:
        return super().str_schema(schema) | {"type": ["string", "number"]}  # as in `rare_class: 3`

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def reference() -> str:
    sections = [
        _section("Top level", Config),
        _section("Every data set", Data),
        _section("Every table, array file and folder of images", Searched),
        _section("Every data set of image files", Pictures),
        _section("Every data set of nights", Epochs),
        *(_section(_kinds("Data set", model), model) for model in get_args(AnyData)),
        _section("`backbone`", Backbone),
        _section("`earlier`", Earlier),
        _section("`uncertainty`", Uncertainty),
        _section("`model`", Model, also=["weights"]),
        _section("`train`", Optimiser),
        _section("A described network of `layers`", ProbedModel),
        *(_section(f"`{key}`", model) for key, model in _further_studies()),
        _section("Every entry of `synthetic`", Experiment),
        *(_section(_kinds("Synthetic", model), model) for model in (Gaussian, Transforms, Dsc)),
    ]
    return "\n".join([HEADING, *sections])


def _further_studies() -> Iterator[tuple[str, type[Settings]]]:
    """Each key whose entries are of one model. The uncertainty study has sections of its own."""
    for key, field in Config.model_fields.items():
        for model in get_args(field.annotation):
            if isinstance(model, type) and issubclass(model, Settings) and model is not Uncertainty:
                yield key, model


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


def schema() -> Schema:
    found = Config.model_json_schema(schema_generator=_AsTyped)
    return {"$schema": _AsTyped.schema_dialect} | found


if __name__ == "__main__":
    print(reference() if sys.argv[1] == "keys" else json.dumps(schema(), indent=2) + "\n", end="")
