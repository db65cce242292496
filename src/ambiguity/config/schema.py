"""Prints the config's JSON schema, which `make schema` stores for editors."""

import json
from typing import Any

from ambiguity.config.root import Config


def schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | Config.model_json_schema()


if __name__ == "__main__":
    print(json.dumps(schema(), indent=2))
