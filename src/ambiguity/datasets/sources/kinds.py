"""Which module of this package reads a kind of data set. Stored files name only the kind."""

from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

from ambiguity.specs.parsing import parse

# Any other kind has a module of its own name.
SHARED_MODULES = {
    "digits": "bundled",
    "breast-cancer": "bundled",
    "sleep-edf": "sleep",
    "simulated-sleep": "sleep",
}


def source_of(kind: str) -> ModuleType:
    name = SHARED_MODULES.get(kind, kind.replace("-", "_"))
    return import_module(f"ambiguity.datasets.sources.{name}")


def settings_for(source: ModuleType, given: Mapping[str, Any]) -> Any:
    """A data set's config entry, or its stored settings, as that source's `Settings`."""
    return parse(getattr(source, "Settings", dict), given)
