"""The types that all parts of the config share."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationInfo,
    model_validator,
)

from ambiguity.checks import InputError, check_choice

T = TypeVar("T")


class Settings(BaseModel):
    """A part of the config. A field's docstring is its description in the JSON schema."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _knows_every_key(cls, given: Any) -> Any:
        if isinstance(given, dict):
            for key in given:
                check_choice("key", key, cls.model_fields)
        return given

    @property
    def unused(self) -> set[str]:
        """The keys that play no part, given the others."""
        return set()

    def spec(self, *without: str) -> dict[str, Any]:
        """These settings as JSON, for a job."""
        return self.model_dump(mode="json", exclude=set(without))


class Study(Settings):
    """An entry that asks for a study of some data sets."""

    @property
    def datasets(self) -> list[str]:
        """The names of all that it reads."""
        return [dict(self)["dataset"]]

    @property
    def learns_from(self) -> list[str]:
        """And of those that it fits a model to."""
        return self.datasets

    def without(self, names: Collection[str]) -> Self | None:
        """What is left of it without some data sets."""
        return None if set(self.datasets) <= set(names) else self


def beside_config(path: Path, info: ValidationInfo) -> Path:
    folder = (info.context or {}).get("folder", Path.cwd())
    return (folder / path.expanduser()).resolve()


def _existing(path: Path, info: ValidationInfo) -> Path:
    if not (path.exists() or info.data.get("optional")):
        raise InputError(f"no file or folder {path}.")
    return path


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


def _distinct(values: list[T]) -> list[T]:
    return [value for index, value in enumerate(values) if value not in values[:index]]


# As JSON it is the last part alone, so that moving the data reruns nothing.
Location = Annotated[
    Path,
    AfterValidator(beside_config),
    AfterValidator(_existing),
    PlainSerializer(lambda path: path.name, when_used="json"),
]
Entries = Annotated[list[T], BeforeValidator(_listed)]  # a list, or one value in its place
Several = Annotated[Entries[T], AfterValidator(_distinct)]  # and without repeats
Some = Annotated[Several[T], Field(min_length=1)]  # and not empty
Name = Annotated[str, Field(min_length=1, max_length=200)]
Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Share = Annotated[float, Field(ge=0, le=1)]
