"""From JSON back to a spec."""

from typing import Any, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")


def parse(kind: type[T], given: Any) -> T:
    """Keys that `kind` lacks are ignored, and its defaults fill in what older files lack."""
    return TypeAdapter(kind).validate_python(given)
