"""Prints the config's JSON schema, which `make schema` stores for editors."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from ambiguity.config.root import Config

Schema = dict[str, Any]


class _AsTyped(GenerateJsonSchema):
    """Admits the short forms that the config's validators expand."""

    def function_before_schema(self, schema: Any) -> Schema:
        found = super().function_before_schema(schema)
        return {"anyOf": [found["items"], found]} if "items" in found else found  # one, or a list

    def function_wrap_schema(self, schema: Any) -> Schema:
        return {"anyOf": [{"type": "string"}, super().function_wrap_schema(schema)]}  # just a name

    def str_schema(self, schema: Any) -> Schema:
        return super().str_schema(schema) | {"type": ["string", "number"]}  # as in `rare_class: 3`

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema() -> Schema:
    found = Config.model_json_schema(schema_generator=_AsTyped)
    return {"$schema": _AsTyped.schema_dialect} | found


if __name__ == "__main__":
    print(json.dumps(schema(), indent=2))
