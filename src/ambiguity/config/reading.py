"""A config file's YAML, with the place of whatever is wrong in it."""

import re
from pathlib import Path
from typing import Any

import yaml

from ambiguity.checks import InputError


class _Loader(yaml.SafeLoader):
    """Refuses what YAML would silently misread: a repeated key, or 010 and 1:30 as 8 and 90."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        value = super().construct_object(node, deep)
        if type(value) is int and re.fullmatch(r"0+[1-7]\d+|.*:.*", node.value):
            problem = f"{node.value} would be read as {value}. Put quotes around it"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
        return value

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_config(file: Path) -> dict[str, Any]:
    try:
        text = file.read_text("utf-8-sig")
        given = yaml.load(text, _Loader)
    except (UnicodeDecodeError, yaml.reader.ReaderError):
        raise InputError(f"{file.name}: not UTF-8 text. Save it with that encoding.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        hint = ""
        if "\\t" in str(error.problem):
            hint = " Indent with spaces, not tabs."
        elif "double-quoted" in str(error.context):
            hint = " Put a path with backslashes in single quotes."
        raise InputError(f"{file.name}, line {line + 1}: {error.problem}.{hint}") from None
    if not isinstance(given, dict):
        raise InputError(f"{file.name}: a config is a map with keys such as `datasets`.")
    return given
