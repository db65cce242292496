"""A config file's YAML, with the place of whatever is wrong in it."""

import re
from pathlib import Path
from typing import Any

import yaml

from ambiguity.checks import InputError

MOST_LEVELS = 50
MOST_CHARACTERS = 1_000_000  # of the file, and of its values once every alias is written out
OCTAL_OR_CLOCK = re.compile(r"0+[1-7]\d+|.*:.*")


class _Loader(yaml.SafeLoader):
    """Refuses what YAML would silently misread: a repeated key, or 010 and 1:30 as 8 and 90.

    It also refuses nesting and aliases past their limits.
    """

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._level = 0
        self._sizes: dict[yaml.Node, int] = {}  # with aliases written out
        self._depths: dict[yaml.Node, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        mark = self.peek_event().start_mark
        too_deep = f"lists and maps are nested more than {MOST_LEVELS} deep"
        if self._level > MOST_LEVELS:
            raise _problem(too_deep, mark)
        is_alias = self.check_event(yaml.AliasEvent)
        self._level += 1
        node: Any = super().compose_node(parent, index)
        self._level -= 1
        if not is_alias:
            self._measure(node)
        if node not in self._sizes:
            raise _problem("an alias stands within its own anchor", mark)
        if self._depths[node] > MOST_LEVELS:
            raise _problem(too_deep, mark)
        if self._sizes[node] > MOST_CHARACTERS:
            raise _problem(f"aliases make this longer than {MOST_CHARACTERS:,} characters", mark)
        return node

    def _measure(self, node: yaml.Node) -> None:
        if isinstance(node, yaml.ScalarNode):
            self._sizes[node] = 1 + len(node.value)
            self._depths[node] = 0
            return
        is_map = isinstance(node, yaml.MappingNode)
        children = [child for pair in node.value for child in pair] if is_map else node.value
        self._sizes[node] = 1 + sum(self._sizes[child] for child in children)
        self._depths[node] = 1 + max((self._depths[child] for child in children), default=0)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            value = super().construct_object(node, deep=deep)
        except ValueError as error:  # such as the date 2024-13-01
            raise _problem(f"{error}. Put quotes around text", node.start_mark) from None
        if type(value) is int and OCTAL_OR_CLOCK.fullmatch(node.value):
            problem = f"{node.value} would be read as {value}. Put quotes around it"
            raise _problem(problem, node.start_mark)
        return value

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise _problem(f"the key {key.value!r} is given twice", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep=deep)


def _problem(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def read_config(file: Path) -> dict[str, Any]:
    """It must be UTF-8, as Snakemake reads the same file."""
    if file.stat().st_size > MOST_CHARACTERS:
        raise InputError(f"{file.name}: a config may have {MOST_CHARACTERS:,} characters at most.")
    try:
        text = file.read_text("utf-8-sig")
        given = yaml.load(text, Loader=_Loader)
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
